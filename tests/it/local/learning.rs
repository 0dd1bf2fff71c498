//! The psychologist, anamnesis, near duplicates and the report, on a repository on disk.

use insta::assert_snapshot;
use regex::Regex;
use serde_json::{Value, json};

use super::mend;
use crate::support::crew::{Crew, GROWN, IDEA, brief};
use crate::support::desk::Desk;
use crate::support::model::{Request, Script};
use crate::support::reply::{Reply, call, report_done, run, verdict, write};
use crate::support::util::{holds, steady};

pub(crate) const ADVICE: &str = "Add a line to CHANGELOG.md for every fix.";

/// What stands in brackets before each line with these words.
pub(crate) fn cited(request: &Request, words: &str) -> Vec<String> {
    let line = Regex::new(&format!(r"(?m)^\[(\S+)\] .*{words}")).unwrap();
    line.captures_iter(&request.text()).map(|found| found[1].into()).collect()
}

pub(crate) fn hypothesis(agent: &str, events: Value) -> Reply {
    let it = json!({ "agent": agent, "claim": "It forgot the changelog.", "advice": ADVICE, "events": events });
    call("submit_hypotheses", json!({ "hypotheses": [it] }))
}

pub(crate) fn proposal(instruction: &str, clues: &[String]) -> Reply {
    call(
        "propose_instruction",
        json!({ "agent": "developer", "instruction": instruction, "why": "People ask for it each time.", "clues": clues }),
    )
}

/// The developer forgets the changelog until it is told.
fn forgetful(looking_back: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Script {
    Script::from_fn(move |request| match (request.agent().as_str(), request.turn()) {
        ("developer", 0) => mend().and(run("curl example.test")).and(report_done()),
        ("developer", _) => write("CHANGELOG.md", "- add() adds.\n").and(report_done()),
        ("reviewer", _) => verdict("approved", "Fine."),
        _ => looking_back(request),
    })
}

async fn corrected(desk: &Desk) -> String {
    desk.project.commit(&[(
        ".crew/config.toml",
        "test = 'sh test.sh'\npermissions.deny = ['curl']\nlearning.deep_from_usd = 0.03",
    )]);
    desk.run(&[]).await.says(3, &[]);
    desk.answer("deny", &["--reason", "Please note it in the changelog.", "--resume"]).await.says(3, &[]);
    desk.answer("approve", &["--resume"]).await.says(0, &[]);
    desk.bot.run_id().await
}

#[tokio::test]
async fn a_hypothesis_needs_real_events_and_reaches_prompts_only_while_it_is_accepted() {
    let desk = Desk::new(forgetful(|request| {
        let real = cited(request, "sent back by a person")[0].parse::<i64>().unwrap();
        match request.turn() {
            0 => hypothesis("developer", json!([real, 9999])),
            1 => hypothesis("developer", json!([])),
            2 => hypothesis("architect", json!([real])),
            _ => hypothesis("Developer", json!([real])),
        }
    }))
    .await;
    let subject = corrected(&desk).await;
    holds(
        &desk.model.requests().pop().unwrap().text(),
        &["dev sent an earlier version back", "note it in the changelog"],
    );
    desk.bot.cli(&["search", "changelog", "--repo", desk.repo()]).await.says(0, &["Please note it in the changelog."]);
    for path in ["add.sh", ".", &format!("{}/add.sh", desk.repo())] {
        desk.bot
            .cli(&["why", path, "--repo", desk.repo()])
            .await
            .says(0, &["dev sent it back", "dev approved publishing it"]);
    }
    let output = desk.bot.cli(&["reflect", &subject]).await;
    let (id, seen) = (desk.bot.run_id().await, desk.model.requests().pop().unwrap());
    let shown =
        steady(&format!("{}\n\n{}", seen.text(), output.stdout.lines().take(3).collect::<Vec<_>>().join("\n")), &id);
    assert_snapshot!(shown.replace(&subject, "SUBJECT"));
    assert!(!seen.offers("read_file"));

    let is_told = async || {
        desk.run(&[]).await;
        desk.model.requests().iter().rfind(|it| it.agent() == "developer").unwrap().text().contains(ADVICE)
    };
    let lessons = async |verb, id: &str| desk.bot.cli(&["lessons", "--repo", desk.repo(), verb, id]).await;
    assert!(!is_told().await);
    desk.bot.cli(&["lessons", "--repo", desk.repo()]).await.says(0, &[&format!("{id}-1"), "waits for --accept"]);
    lessons("--accept", &format!("{id}-2")).await.says(2, &["no hypothesis"]);
    lessons("--accept", &format!("{id}-1")).await.says(0, &[ADVICE]);
    assert!(is_told().await && !desk.model.requests().pop().unwrap().text().contains(ADVICE));
    lessons("--dismiss", &format!("{id}-1")).await.says(0, &["No lesson"]);
    assert!(!is_told().await);

    desk.project.commit(&[(".crew/config.toml", "learning.psychologist_usd = 0.05")]);
    desk.bot.cli(&["reflect", &subject]).await.says(1, &["Raise `psychologist_usd`"]);
    desk.project.commit(&[(".crew/config.toml", "learning.deep_from_usd = 0.01")]);
    desk.bot.cli(&["reflect", &subject]).await.says(0, &[]);
    let deep = desk.model.requests().pop().unwrap();
    assert!(deep.offers("read_file") && deep.text().contains("edit_file"));
}

#[tokio::test]
async fn with_nothing_to_learn_no_model_is_called_and_a_declined_proposal_is_not_made_again() {
    let desk = Desk::new(forgetful(|request| match (request.turn(), cited(request, "changelog")) {
        (0, clues) => proposal(ADVICE, &clues[..1]),
        (1, clues) => proposal(
            if request.text().contains("<proposals>") { "For every fix, add a CHANGELOG.md line!" } else { ADVICE },
            &clues,
        ),
        _ => call("report_done", json!({ "summary": "Nothing else recurs." })),
    }))
    .await;
    let learn = async || desk.bot.cli(&["learn", "--repo", desk.repo()]).await;
    let calls = || desk.model.requests().iter().filter(|it| it.agent() == "anamnesis agent").count();
    corrected(&desk).await;
    learn().await.says(0, &["nothing new to learn from"]);
    corrected(&desk).await;
    assert_eq!(calls(), 0);
    learn().await.says(3, &["from two runs or more", ".crew/agents/developer.md", ADVICE]);
    desk.answer("approve", &[]).await.says(2, &["is a ceiling"]);
    desk.answer("deny", &["--resume"]).await.says(0, &["will not be made again"]);
    corrected(&desk).await;
    learn().await.says(0, &["nothing new to learn from"]);
    assert_eq!(calls(), 2);
    corrected(&desk).await;
    learn().await.says(0, &["has been proposed before", "Nothing else recurs."]);
    learn().await.says(0, &["nothing new to learn from"]);
    assert_eq!((calls(), desk.branches().iter().any(|it| it.contains("learn"))), (5, false));

    let report = async |form: &[&str]| desk.bot.cli(&[&["report"], form].concat()).await;
    let both = format!("{}\n{}", report(&[]).await.stdout, report(&["--markdown"]).await.stdout);
    assert_snapshot!(Regex::new(r"\d{4}-\d\d-\d\d").unwrap().replace_all(&both, "DAY"));
    let json = report(&["--json"]).await.last_json();
    assert_eq!(
        [&json["funnel"]["published"], &json["lead_time_seconds"], &json["merges_per_week"]],
        [&json!(4), &Value::Null, &Value::Null]
    );
    assert_eq!(report(&["--json", "--to", "2020-01-01"]).await.last_json()["funnel"]["started"], 0);
}

#[tokio::test]
async fn plans_draw_warnings_for_near_duplicates_and_a_proposal_of_more_developers() {
    let crew = Crew::grown(&[(1, "core", &[]), (2, "cli", &[1])]).but(|request, _| match request.agent().as_str() {
        "creative" => {
            let mut brief = brief();
            brief["rules"][1]["text"] = "Negative bills are always refused.".into();
            Some(call("submit_brief", brief))
        }
        "anamnesis agent" => {
            let arguments = json!({ "developers": 2 + request.turn(), "why": "Tasks wait.", "clues": cited(request, "approved a plan") });
            Some(call("propose_parallelism", arguments))
        }
        _ => None,
    });
    let desk = Desk::with(&GROWN, crew).await;
    desk.project.commit(&[(".crew/agents/Dev-Lead.MD", "\u{feff}Keep tasks small.\r\nName them well.")]);
    for is_second in [false, true] {
        let output = desk.bot.cli(&["run", IDEA, "--plan", "--autopilot", "--repo", desk.repo(), "--json"]).await;
        output.says(3, &["! R3 is close to R2: Negative bills"]);
        assert_eq!(output.stderr.contains("R1 is close to R1 of an earlier plan"), is_second);
        let plan = output.last_json()["run"].as_str().unwrap().to_owned();
        let stories = desk.bot.cli(&["approve", &plan, "a1", "--resume"]).await;
        assert_eq!(stories.stderr.contains("S1 is close to S1 of an earlier plan"), is_second);
        desk.bot.cli(&["approve", &plan, "a2", "--resume"]).await.says(3, &[]);
        desk.bot.cli(&["approve", &plan, "a3", "--resume"]).await.says(0, &[]);
    }
    holds(
        &desk.model.requests().iter().find(|it| it.agent() == "dev lead").unwrap().text(),
        &["<instructions>\nKeep tasks small.\nName"],
    );
    desk.bot.cli(&["learn", "--repo", desk.repo()]).await.says(3, &["has to be above 2"]);
    desk.answer("approve", &["a1", "--resume"]).await.says(0, &["is on the branch `crew/learn-"]);
    let file = desk.project.file(&format!("crew/learn-{}", desk.bot.run_id().await), ".crew/agents/Dev-Lead.MD");
    assert!(
        file.starts_with("\u{feff}Keep tasks small.\r\nName them well.\r\n- Plans here may have up to 3 developers")
            && file.ends_with("\r\n")
    );
}
