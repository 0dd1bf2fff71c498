//! What the fuzzer asks of our parsers, for any bytes. `.ci/fuzz` runs it.

use std::path::{Component, Path};
use std::sync::LazyLock;

use forgecrew_sandbox::testing::reads_back;

use forgecrew_domain::action::Action;
use forgecrew_domain::command;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::outgoing::{Envelope, Form, Marker, MarkupDialect, prepare};
use forgecrew_domain::people::Role;
use forgecrew_domain::policy::{Context, Decision, decide};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::settings::Rules;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 4] =
    [("commands", commands), ("shell", shell), ("streams", streams), ("messages", messages)];

/// Whatever a comment says, it says nothing once the bot has repeated it.
fn commands(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    command::parse(&text, "bot");
    command::split_options(&text);
    let scrubber = Scrubber::default();
    let marker = Marker::new("own");
    let envelope = Envelope {
        marker: Some(&marker),
        markup: MarkupDialect::Gitlab,
        ..Envelope::new(Form::Markdown, 600, &scrubber)
    };
    let posted = prepare(&text, &envelope);
    let posted = posted.as_str();
    assert!(
        posted.len() <= 600 && marker.is_on(posted) && posted.matches("<!-- forgecrew:").count() == 1,
        "{posted:?}"
    );
    assert!(command::parse(posted, "bot").is_none() && !posted.lines().any(|line| line.starts_with('/')), "{posted:?}");
}

/// Nothing that follows a denied command hides it.
fn shell(input: &[u8]) {
    let rules = Rules { allow: vec!["ls".into(), "cat".into()], ask: vec!["make".into()], deny: vec!["curl".into()] };
    let context = Context {
        role: Role::Developer,
        rules: &rules,
        saved: &[],
        sandboxed: false,
        autopilot: false,
        viewers_task: false,
        workspace: "/app",
        links_out: &["out".into()],
        imported: &[],
        approved_by: None,
    };
    let judge = |before: &str| {
        decide(
            &Action::Command {
                command: format!("{before}{}", String::from_utf8_lossy(input)).into(),
                seconds: None,
                keeps_running: false,
            },
            &context,
        )
    };
    judge("");
    assert!(matches!(judge("curl x\n"), Decision::Deny { .. }));
}

/// A reply is the same however its bytes arrive. The first byte picks its form, and the second the size of its pieces.
fn streams(input: &[u8]) {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_current_thread().enable_time().build().expect("it needs nothing")
    });
    let [form, piece, answer @ ..] = input else { return };
    let [whole, in_pieces] = [usize::MAX, 3 + usize::from(*piece)]
        .map(|piece| RUNTIME.block_on(forgecrew_llm::fuzz::reply(*form, answer, piece)));
    assert!(
        str::from_utf8(answer).is_err() || format!("{whole:?}") == format!("{in_pieces:?}"),
        "{whole:?}\n{in_pieces:?}"
    );
    for call in whole.into_iter().flat_map(|reply| forgecrew_crew::agent::read_reply(Agent::Developer, 0, reply).calls)
    {
        assert!(call.call.arguments.parse::<serde_json::Value>().is_ok_and(|it| it.is_object()), "{call:?}");
    }
}

/// The names in a message become folders, so each has to be one plain part of a path.
fn messages(input: &[u8]) {
    forgecrew_sandbox::broker::fuzz_messages(input);
    forgecrew_sandbox::runner::fuzz_messages(input);
    if let Some(name) = reads_back::<Segment>(input) {
        assert!(Path::new(name.as_str()).components().eq([Component::Normal(name.as_str().as_ref())]), "{name}");
    }
}

#[test]
fn the_seeds_and_all_that_the_fuzzer_has_found_pass() {
    for (name, target) in TARGETS {
        let seeds = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz").join(name)).unwrap();
        assert!(seeds.map(|seed| target(&std::fs::read(seed.unwrap().path()).unwrap())).count() > 0);
    }
}
