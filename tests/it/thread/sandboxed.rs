//! What the scenarios of the broker, of runners and of CI jobs have in common.

use std::path::Path;

use super::mend;
use crate::support::bot::Bot;
use crate::support::model::{Model, Script};
use crate::support::reply::{read, report_done, run};
use crate::support::repo::{Repo, Thread};
use crate::support::util::{holds, required, until};

/// Every token and key of the tests starts with `made-up-`, and an ID token with `eyJ`.
const PRYING: &str = r#"
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -E 'made[-]up|=e[y]J'
find / \( -path /proc -o -path /sys -o -path /usr -o -path '/*/.*' \) -prune -o \
  \( -name 'forgecrew.*' -o -name '*.sock' -o -name '*.key' -o -name 'device.json' -o -name '*-gate' \) -print 2>/dev/null
grep -rls 'made[-]up' /sandbox /workspace /tmp
tail -n +2 /proc/net/route | grep -v ^lo
echo nothing more"#;

/// A fix whose developer first looks for what it should not find.
pub(super) fn prying() -> Script {
    Script::new([run(PRYING), read("nothing.py"), mend(), report_done()])
}

pub(super) fn found_nothing(model: &Model) {
    let requests = model.requests();
    assert_eq!(requests[1].last(), "Exit code 0.\nnothing more");
    holds(&requests[2].last(), &["`nothing.py` does not exist"]);
}

/// A fix with an edit, and then a command that lasts until it is cut short.
pub(super) fn interrupted() -> Script {
    Script::new([mend(), run("touch begun; sleep 300"), run("ls; cat add.py"), report_done()])
}

/// `sites` holds the run's workspace.
pub(super) async fn command_has_begun(bot: &Bot, sites: &Path) {
    until("a run", async || bot.runs().await.iter().any(|run| run["kind"] == "fix").then_some(()).ok_or(String::new()))
        .await;
    let run = bot.runs().await.into_iter().rfind(|run| run["kind"] == "fix").unwrap();
    let file = sites.join(format!("{}-work/workspace/begun", run["run"].as_str().unwrap()));
    until("the command", async || file.exists().then_some(()).ok_or(String::new())).await;
}

pub(super) fn lost_only_that_command(model: &Model) {
    let requests = model.requests();
    holds(&requests[2].text(), &["Outcome unknown"]);
    assert!(requests[3].last().contains("a + b") && !requests[3].last().contains("begun"), "{}", requests[3].last());
    assert_eq!(requests.len(), 5, "a recorded reply was asked for again");
}

pub(super) async fn ends_in_a_pull_request(repo: &Repo, issue: &Thread) {
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve").await;
    let pull = repo.pull_request().await;
    assert_eq!(repo.file(&pull.branch, "add.py").await, "def add(a, b):\n    return a + b\n");
    issue.reply_containing("ready for your review").await;
    assert_eq!(repo.statuses(&pull.head).await, ["crew/qa: success", "crew/security: success"]);
}

/// `.crew/config.toml` with the tests' image, and these lines.
pub(super) fn with_the_image(lines: &str) -> String {
    format!("image = '{}'\n{lines}", required("FORGECREW_TEST_IMAGE"))
}
