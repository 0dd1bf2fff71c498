//! Takes the local runs that the release left unfinished to their end.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::Value;

use super::recording;
use super::script::{ANSWER, MENDED, NEW_TEST};
use crate::support::bot::Bot;
use crate::support::project::Project;

/// A run knows a local repository by its path, which the hash chain covers.
const RECORDED_PATH: &str = "/tmp/forgecrew-5835b97-app";
const LOCK: &str = "/tmp/forgecrew-5835b97-app.lock";

/// A later version may show cards that the release did not, but not without end.
const MOST_CARDS: usize = 8;

const THE_FIX: [(&str, &str); 2] = [("add.sh", MENDED), ("tests/add.sh", NEW_TEST)];

struct Fix {
    title: &'static str,
    /// What `run --resume` is given at first.
    options: &'static [&'static str],
    /// Published beside `THE_FIX`.
    more_files: &'static [(&'static str, &'static str)],
}

impl Fix {
    const fn titled(title: &'static str) -> Self {
        Self { title, options: &[], more_files: &[] }
    }
}

const FIXES: &[Fix] = &[
    Fix::titled("Waits at the card to publish"),
    Fix::titled("Has an approval in its inbox"),
    Fix { more_files: &[("made.txt", "by a command\n")], ..Fix::titled("Waits at the card of a command") },
    Fix::titled("Waits at the card of a reviewer's command"),
    Fix { more_files: &[("packages.txt", "calc 2\n")], ..Fix::titled("Waits at the card to run setup") },
    Fix::titled("Waits at the card to waive the tests"),
    Fix { title: "Waits for an answer", options: &["--say", ANSWER], more_files: &[("answer.txt", ANSWER)] },
    Fix { options: &["--budget", "5"], ..Fix::titled("Is paused by its budget") },
    Fix::titled("Was killed in the tests of the base"),
    Fix::titled("Was killed in a call to the model"),
    Fix::titled("Was killed in the tests of its commit"),
    Fix::titled("Was killed in the proof"),
    Fix::titled("Was killed in the review"),
];

const PLAN: &str = "Waits at the card to carry out its plan";

/// Gives their ids.
pub(super) async fn finish_every_run(bot: &Bot) -> Vec<String> {
    let project = recording::repository();
    let _link = RecordedPath::link_to(project.path());
    let mut finished = Vec::new();

    for fix in FIXES {
        let run = recording::run_titled(fix.title);
        let branch = finish(bot, &project, &run, fix.options).await;
        let mut expected = [&THE_FIX, fix.more_files].concat();
        expected.sort();
        let paths: Vec<_> = expected.iter().map(|(path, _)| *path).collect();
        let changed = project.git(&["diff", "--name-only", "trunk", &branch]);
        assert_eq!(changed.lines().collect::<Vec<_>>(), paths, "{}", fix.title);
        for (path, content) in expected {
            assert_eq!(project.file(&branch, path), content, "{}", fix.title);
        }
        finished.push(run);
    }

    let plan = recording::run_titled(PLAN);
    let branch = finish(bot, &project, &plan, &[]).await;
    assert_eq!(project.file(&branch, "src/t1.sh"), "t1() { echo 1; }\n");
    assert_eq!(project.file(&branch, "src/t2.sh"), "t2() { echo 2; }\n");
    finished.push(plan);

    for run in bot.runs().await.iter().filter(|run| run["forge"] == "local") {
        assert!(run["status"] != "waiting" && run["status"] != "running", "{run} has not ended");
    }
    finished
}

/// Approves every card on the way, and gives the branch that the run has made.
async fn finish(bot: &Bot, project: &Project, run: &str, options: &[&str]) -> String {
    let mut result = resume(bot, run, options).await;
    for _ in 0..MOST_CARDS {
        let Some(action) = result["action"].as_str() else { break };
        bot.cli(&["approve", run, action]).await.says(0, &[]);
        result = resume(bot, run, &[]).await;
    }
    assert_eq!(result["status"], "done", "{result}");
    let branch = result["branch"].as_str().unwrap().to_owned();
    project.git(&["merge-base", "--is-ancestor", "trunk", &branch]);
    branch
}

async fn resume(bot: &Bot, run: &str, options: &[&str]) -> Value {
    bot.cli(&[&["run", "--resume", run, "--json"], options].concat()).await.last_json()
}

/// While it lasts, the recorded path leads to one test's repository. Other tests wait, in any process.
struct RecordedPath {
    _lock: File,
}

impl RecordedPath {
    fn link_to(repository: &Path) -> Self {
        let lock = File::options().create(true).append(true).open(LOCK).unwrap();
        lock.lock().unwrap();
        // A test that was killed has left its link.
        fs::remove_file(RECORDED_PATH).ok();
        symlink(repository, RECORDED_PATH).unwrap();
        Self { _lock: lock }
    }
}

impl Drop for RecordedPath {
    fn drop(&mut self) {
        fs::remove_file(RECORDED_PATH).ok();
    }
}
