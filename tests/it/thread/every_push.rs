//! Reviews that nobody asks for, and findings on their lines.

use serde_json::json;

use super::reviews::{MENDED, approving, leak};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, call, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(findings_land_on_their_lines_once);
on_one_forge!(
    each_push_is_reviewed_where_the_default_branch_says_so,
    a_push_stops_the_review_of_the_commit_before,
    a_strangers_pull_request_costs_nothing
);

const GREEN: [&str; 2] = ["crew/qa: success", "crew/security: success"];

async fn each_push_is_reviewed_where_the_default_branch_says_so(kind: Kind) {
    let Running { repo, bot, .. } = Scenario::new(kind, approving()).start().await;
    let (pull, _) = repo.propose("opt-in", &[MENDED, (".crew/config.toml", "reviews = 'team'")]).await;
    pull.settle().await;
    assert!(bot.runs().await.is_empty());
    repo.push("trunk", &[]).await;

    let (pull, commit) = repo.propose("theirs", &[("NEWS", "")]).await;
    repo.checks_become(&commit, GREEN).await;

    let commit = repo.push_to(&repo.developer, pull.id.number, &[("settings.py", &leak())]).await;
    repo.checks_become(&commit, ["crew/qa: success", "crew/security: failure"]).await;
}

async fn a_push_stops_the_review_of_the_commit_before(kind: Kind) {
    let hold = Hold::default();
    let held = verdict("approved", "Too late.").held(&hold);
    let script =
        Script::from_fn(
            move |it| if it.text().contains("b/NEWS") { verdict("approved", "Fine.") } else { held.clone() },
        );
    let scenario = Scenario::new(kind, script).file(".crew/config.toml", "reviews = 'team'");
    let Running { repo, bot, .. } = scenario.start().await;
    let (pull, old) = repo.propose("theirs", &[MENDED]).await;
    hold.reached().await;

    let new = repo.push_to(&repo.developer, pull.id.number, &[("NEWS", "")]).await;

    repo.checks_become(&new, GREEN).await;
    repo.checks_become(&old, ["crew/qa: failure", "crew/security: success"]).await;
    assert_eq!(bot.runs().await[0]["status"], "blocked");
}

async fn a_strangers_pull_request_costs_nothing(kind: Kind) {
    let settings = "reviews = 'everyone'\n[gates.spy]\ncommand = '! env | grep -e made-up -e WORK_'";
    let Running { repo, model, bot } =
        Scenario::new(kind, approving()).file(".crew/config.toml", settings).start().await;
    let commit = repo.push("theirs", &[MENDED, (".crew/config.toml", "gates.spy.command = 'false'")]).await;

    let pull = repo.thread(repo.open_pull(&repo.viewer, "theirs").await, true);

    repo.checks_become(&commit, GREEN).await;
    holds(&pull.reply_containing("only when someone with write access asks").await, &["spy"]);
    assert!(model.requests().is_empty() && bot.runs().await.len() == 1);
}

async fn findings_land_on_their_lines_once(kind: Kind) {
    let findings = json!([{ "path": "add.py", "line": 2, "message": "Ask @everyone about floats." }]);
    let objection = json!({ "verdict": "changes_requested", "summary": "One thing.", "findings": findings });
    let script = Script::from_fn(move |_| call("submit_verdict", objection.clone()));
    let Running { repo, .. } = &Scenario::new(kind, script).start().await;
    let (pull, _) = repo.propose("theirs", &[MENDED]).await;

    for _ in 0..2 {
        holds(&pull.say(&repo.developer, "/crew review").await, &["`add.py:2`"]);
    }
    pull.settle().await;

    let comments = repo.line_comments(pull.id.number).await;
    let found = async || repo.line_comments(pull.id.number).await.pop().ok_or("none".into());
    let (path, line, text) = until("a comment on a line", found).await;
    assert_eq!((path.as_str(), line, comments.len()), ("add.py", 2, 1));
    assert!(text.contains("about floats") && !text.contains("@everyone"), "{text}");
}
