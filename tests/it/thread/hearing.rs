//! What maintainers say to the crew, in plain words and with commands, before and after there is a pull request.

use serde_json::{Value, json};

use super::following::{GREEN, on_autopilot, opened, then};
use super::mend;
use crate::support::host::Kind;
use crate::support::model::{Model, Request, Script};
use crate::support::reply::{Hold, Reply, call, edit, report_blocked, report_done, verdict, write};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(
    words_on_the_issue_and_on_lines_reach_its_one_pull_request,
    findings_are_posted_once_answered_given_to_the_developer_and_resolved,
    a_comment_added_to_a_line_while_the_reply_is_written_gets_its_own,
);
on_one_forge!(
    plain_words_start_question_and_correct_a_fix,
    a_hint_after_retry_reaches_the_developer,
    a_comment_is_never_carried_out_in_a_merge_that_nobody_asked_for,
    plain_words_approve_and_raise_nothing,
    words_beside_an_approval_are_carried_out,
    a_question_in_a_new_issue_can_be_added_to,
    what_is_added_while_the_guide_reads_reaches_the_developer,
    a_reply_to_a_reply_is_heard_where_nothing_has_run,
    words_for_a_fix_that_has_stopped_keep_its_work_and_its_base,
    a_word_on_the_issue_calls_off_a_merge_that_waits
);

/// Answers a question, leaves thanks alone, and takes all else for a request.
pub(super) fn listener(request: &Request) -> Reply {
    let message = request.message().unwrap();
    if message.ends_with('?') {
        call("report_done", json!({ "summary": format!("My answer to: {message}") }))
    } else if message.starts_with("Thanks") {
        call("stay_out", json!({}))
    } else {
        call("start_work", json!({ "work": "fix" }))
    }
}

pub(super) fn last_to(model: &Model, agent: &str) -> String {
    model.requests().into_iter().rfind(|request| request.agent() == agent).unwrap().text()
}

pub(super) async fn line_comments_become(repo: &Repo, pull: u64, count: usize) -> Vec<String> {
    until(&format!("{count} comments on lines"), async || {
        let said: Vec<_> = repo.line_comments(pull).await.into_iter().map(|(_, _, text)| text).collect();
        if said.len() == count { Ok(said) } else { Err(format!("{said:#?}")) }
    })
    .await
}

pub(super) fn done_with(more: Value) -> Reply {
    let mut arguments = json!({ "summary": "As asked." });
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call("report_done", arguments)
}

async fn plain_words_start_question_and_correct_a_fix(kind: Kind) {
    let script = then([
        edit("add.py", "def", "# No indexing.\ndef"),
        report_done(),
        write("add.py", "def add(qty, b):\n    return qty + b\n"),
        report_done(),
    ]);
    let Running { repo, model, .. } = &Scenario::new(kind, script.listener(listener)).start().await;
    let (bot, person) = (&repo.bot.login, &repo.developer);
    let issue = repo.open_issue(person, "add() subtracts", "add(2, 3) gives -1.").await;

    issue.comment(person, &format!("@{bot} please fix this")).await;
    issue.card().await;
    holds(&issue.replies().await[0].text(), &["comment as `/crew fix`"]);

    holds(
        &issue.say(person, &format!("Thanks. @{bot} why did you keep this loop?")).await,
        &["My answer to", "this loop?"],
    );
    holds(&last_to(model, "guide"), &["+    return a + b", "waits for a person to answer the card a1"]);

    let reply = issue.say(person, &format!("@{bot} stop using positional indexing")).await;
    holds(&reply, &["I take that as `/crew fix`", "taken the card back"]);
    holds(&issue.card().await, &["No indexing."]);
    holds(&last_to(model, "developer"), &["stop using positional indexing"]);

    holds(&issue.say(person, "/crew fix name it qty").await, &["taken the card back"]);
    issue.card().await;
    holds(&issue.say(person, "/crew approve a2").await, &["`a2` is not waiting"]);
    issue.approve(person).await;
    holds(&repo.file(&repo.pull_request().await.branch, "add.py").await, &["qty + b"]);
    holds(&last_to(model, "reviewer"), &["name it qty"]);
    let replies = issue.replies().await;
    assert_eq!(replies.iter().filter(|reply| reply.body.starts_with("<details><summary>Withdrawn")).count(), 2);
}

async fn a_hint_after_retry_reaches_the_developer(kind: Kind) {
    let script = [report_blocked("I cannot find it."), mend(), report_done()];
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    issue.reply_containing("I cannot find it.").await;

    issue.comment(&repo.developer, "It is the sign.\n\n/crew retry look in add.py").await;

    issue.card().await;
    holds(&model.requests()[1].last(), &["look in add.py", "It is the sign."]);
}

async fn words_on_the_issue_and_on_lines_reach_its_one_pull_request(kind: Kind) {
    let script = then([
        edit("add.py", "a + b", "float(a + b)"),
        done_with(json!({ "title": "Return a float", "description": "add() adds, and returns a float." })),
        edit("add.py", "def", "# Adds.\ndef"),
        done_with(json!({ "title": "Explain add()" })),
        done_with(json!({ "replies": [{ "thread": 1, "text": "As callers divide it." }] })),
        done_with(json!({ "replies": [{ "thread": 1, "text": "All three of them." }] })),
    ]);
    let Running { repo, model, .. } = &on_autopilot(kind, script.listener(listener)).start().await;
    let (first, pull) = opened(repo).await;
    let (issue, person) = (repo.thread(1, false), &repo.developer);

    holds(&issue.say(person, "On second thought, it should return a float.").await, &["`/crew fix`", "goes on in"]);
    pull.reply_containing("Return a float**").await;
    holds(&issue.say(person, "/crew fix").await, &["The fix for this is open as"]);
    holds(&issue.say(person, "/crew fix add a comment").await, &["goes on in"]);
    pull.reply_containing("Explain add()**").await;
    assert_eq!(last_to(model, "developer").matches("it should return a float").count(), 1);

    repo.comment_on_line(person, first.number, "add.py", 3, &format!("@{} why a float?", repo.bot.login)).await;
    holds(&line_comments_become(repo, first.number, 1).await[0], &["As callers divide it."]);
    repo.reply_on_line(person, first.number, "add.py", 3, "Which callers?").await;
    holds(&line_comments_become(repo, first.number, 2).await[0], &["All three of them."]);

    pull.settle().await;
    let [last] = repo.pull_requests().await.try_into().unwrap();
    assert_eq!(repo.file(&last.branch, "add.py").await, "# Adds.\ndef add(a, b):\n    return float(a + b)\n");
    holds(&last.body, &["add() adds, and returns a float.", "Explain add()", "Closes #1"]);
    assert!(!last.body.contains("Make add() add"), "{}", last.body);
}

async fn findings_are_posted_once_answered_given_to_the_developer_and_resolved(kind: Kind) {
    let message = "This overflows:\n\n```python\nadd(*pair)\nassert a < b\n```";
    let reviewer = move |request: &Request| {
        let text = request.text();
        if text.contains("+    return int(b + a)") {
            return verdict("approved", "It is mended.");
        }
        let id = text.split_once("<findings>\n- [").map(|(_, rest)| &rest[..12]);
        let message = if id.is_some() { "The same in other words." } else { message };
        let finding = json!({ "path": "add.py", "line": 2, "message": message, "suggestion": "    return int(b + a)", "same_as": id });
        call(
            "submit_verdict",
            json!({ "verdict": "changes_requested", "summary": "One fault.", "findings": [finding] }),
        )
    };
    let script =
        Script::new([edit("add.py", "b + a", "int(b + a)"), report_done()]).reviewer(reviewer).listener(listener);
    let Running { repo, model, .. } = &Scenario::new(kind, script).file("CONTRIBUTING.md", "Be kind.").start().await;
    let person = &repo.developer;
    let issue = repo.open_issue(&repo.viewer, "add() subtracts", "Seen on Tuesdays.").await;
    let (pull, head) = repo.propose("feature", &[("add.py", "def add(a, b):\n    return b + a\n")]).await;
    let number = pull.id.number;
    repo.edit_description(person, number, &format!("Fixes #{}", issue.id.number)).await;

    pull.say(person, "/crew review").await;
    let posted = line_comments_become(repo, number, 1).await;
    holds(
        &posted[0],
        &["> ```python\n> add(*pair)\n> assert a < b\n> ```", "```suggestion\n    return int(b + a)\n```"],
    );
    holds(&last_to(model, "reviewer"), &["Seen on Tuesdays.", "CONTRIBUTING.md says"]);
    pull.settle().await;
    if let Some(link) = repo.link_of_the_check(&head).await {
        assert_eq!(link, pull.replies().await[0].url);
    }

    repo.reply_on_line(person, number, "add.py", 2, "Why would it overflow?").await;
    holds(&line_comments_become(repo, number, 2).await.concat(), &["My answer to: Why would it overflow?"]);
    holds(&last_to(model, "guide"), &["This overflows:", "+    return b + a", "on add.py:2"]);
    holds(&pull.say(person, "/crew review").await, &["The same in other words."]);
    pull.settle().await;
    line_comments_become(repo, number, 2).await;

    pull.comment(person, "/crew fix address your findings").await;
    pull.card().await;
    holds(
        &last_to(model, "developer"),
        &["The same in other words.", "Suggested for that line", "Why would it overflow?"],
    );
    pull.comment(person, "/crew approve").await;
    pull.reply_containing("Pushed `").await;
    pull.settle().await;
    repo.checks_become(&repo.pull_request().await.head, GREEN).await;
    let has_said_so = repo.line_comments(number).await.iter().any(|(.., text)| text.contains("No longer found"));
    // Gitea's API can resolve a thread only from version 1.26 on.
    assert!(repo.resolved_lines(number).await == [2] || (kind == Kind::Gitea && has_said_so));
}

async fn a_comment_is_never_carried_out_in_a_merge_that_nobody_asked_for(kind: Kind) {
    let script = then([write("add.py", "def add(a, b):\n    return int(a + b)\n"), report_done(), report_done()]);
    let Running { repo, model, .. } = &on_autopilot(kind, script.listener(listener)).start().await;
    let (_, pull) = opened(repo).await;
    pull.comment(&repo.developer, "Thanks. Some day we might rename it.").await;
    pull.settle().await;

    repo.push("trunk", &[("add.py", "def add(a, b):\n    return int(a - b)\n")]).await;

    pull.reply_containing("Merge trunk").await;
    assert!(!last_to(model, "developer").contains("Some day") && !last_to(model, "reviewer").contains("Some day"));
    pull.comment(&repo.developer, "/crew fix").await;
    pull.reply_containing("changed nothing").await;
    holds(&last_to(model, "developer"), &["Some day"]);
}

async fn plain_words_approve_and_raise_nothing(kind: Kind) {
    let script = then([report_done()]).listener(|request| match request.turn() {
        0 => call("start_work", json!({ "work": "approve" })),
        _ => call("start_work", json!({ "work": "fix", "meaning": "budget=40" })),
    });
    let Running { repo, bot, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;
    let fix = bot.runs().await.remove(0);

    issue.comment(&repo.maintainer, "budget=40 and I approve, so ship it").await;

    issue.card().await;
    assert!(repo.pull_requests().await.is_empty());
    assert!(bot.log_of(&fix).await.iter().all(|event| event["type"] != "chosen" && event["type"] != "action_answered"));
    holds(
        &issue.say(&repo.viewer, &format!("@{} ship it", repo.bot.login)).await,
        &["only for people with write access"],
    );
    assert_eq!(bot.runs().await.len(), 2);
}

async fn words_beside_an_approval_are_carried_out(kind: Kind) {
    let script = then([edit("add.py", "def", "# Adds.\ndef"), report_done()]);
    let Running { repo, .. } = &Scenario::new(kind, script.listener(listener)).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;

    issue.comment(&repo.developer, "Add a comment first.\n\n/crew approve").await;
    holds(&issue.card().await, &["# Adds."]);
    issue.comment(&repo.developer, "Thanks.\n\n/crew approve").await;

    holds(&repo.file(&repo.pull_request().await.branch, "add.py").await, &["# Adds."]);
}

async fn a_reply_to_a_reply_is_heard_where_nothing_has_run(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, then([]).listener(listener)).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    issue.say(&repo.developer, "/crew status").await;

    issue.comment(&repo.developer, "Then please mend it.").await;

    issue.card().await;
}

async fn words_for_a_fix_that_has_stopped_keep_its_work_and_its_base(kind: Kind) {
    let script = [mend(), report_blocked("Is that all?"), report_done()];
    let Running { repo, bot, .. } = &on_autopilot(kind, script).start().await;
    repo.push("release", &[("VERSION", "1")]).await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "/crew fix base=release").await;
    issue.reply_containing("Is that all?").await;

    issue.comment(&repo.developer, "/crew fix Yes, hand it in.").await;

    assert_eq!((repo.pull_request().await.base.as_str(), bot.runs().await.len()), ("release", 1));
}

async fn a_word_on_the_issue_calls_off_a_merge_that_waits(kind: Kind) {
    let script = then([]).listener(|request| {
        let knows_of_it = request.text().contains("has been told to merge");
        if knows_of_it { call("start_work", json!({ "work": "stop" })) } else { call("stay_out", json!({})) }
    });
    let Running { repo, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    repo.report_check(&first.head, "lint", "pending", "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge when green").await, &["I will merge"]);

    let reply = repo.thread(1, false).say(&repo.maintainer, "Wait, I want to look again.").await;

    holds(&reply, &["`/crew stop`", "stopping the work in"]);
    pull.reply_containing("stopped it").await;
}

async fn a_comment_added_to_a_line_while_the_reply_is_written_gets_its_own(kind: Kind) {
    let hold = Hold::default();
    let reply = |text: &str| done_with(json!({ "replies": [{ "thread": 1, "text": text }] }));
    let script = then([reply("Too early.").held(&hold), reply("It is the sum."), reply("Floats work too.")]);
    let Running { repo, model, .. } = &on_autopilot(kind, script).start().await;
    let (first, pull) = opened(repo).await;
    repo.comment_on_line(&repo.developer, first.number, "add.py", 2, "Why this?").await;
    hold.reached().await;

    repo.reply_on_line(&repo.maintainer, first.number, "add.py", 2, "And floats?").await;
    pull.settle().await;
    hold.release();

    holds(&line_comments_become(repo, first.number, 2).await.concat(), &["It is the sum.", "Floats work too."]);
    let requests = model.requests();
    holds(&requests[requests.len() - 2].last(), &["And floats?", "written on add.py:2"]);
}

async fn what_is_added_while_the_guide_reads_reaches_the_developer(kind: Kind) {
    let hold = Hold::default();
    let held = hold.clone();
    let script = then([]).listener(move |request| {
        if request.message().unwrap().contains("please fix") {
            listener(request).held(&held)
        } else {
            call("stay_out", json!({}))
        }
    });
    let Running { repo, model, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
    issue.comment(&repo.developer, &format!("@{} please fix this", repo.bot.login)).await;
    hold.reached().await;

    issue.comment(&repo.maintainer, "And keep the signature.").await;
    issue.settle().await;
    hold.release();

    issue.card().await;
    holds(&last_to(model, "developer"), &["And keep the signature."]);
}

async fn a_question_in_a_new_issue_can_be_added_to(kind: Kind) {
    let hold = Hold::default();
    let script = Script::new([done_with(json!({})).held(&hold)]).listener(listener);
    let Running { repo, .. } = &Scenario::new(kind, script).start().await;
    let issue = repo.open_issue(&repo.developer, "What does add() do?", "/crew ask").await;
    hold.reached().await;

    holds(&issue.say(&repo.maintainer, "And with floats?").await, &["My answer to: And with floats?"]);
}
