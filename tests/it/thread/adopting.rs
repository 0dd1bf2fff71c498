//! `/crew init` and `forgecrew init`.

use std::process::Stdio;

use tokio::sync::mpsc::unbounded_channel;

use crate::local::finding_commands::{UNDETECTED, offer, try_commands, with_an_engineer};
use crate::support::desk::Desk;
use crate::support::host::Kind;
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

on_each_forge!(init_changes_nothing_until_it_is_approved_and_then_plans_nothing);

on_one_forge!(init_has_the_commands_found_where_none_is_detected_and_proposes_them);

const TEMPLATE_AND_SETTINGS: &str = "Set up forgecrew";

/// All that `init` may change.
async fn state(repo: &Repo) -> String {
    let (mut branches, mut pulls) = (Vec::new(), Vec::new());
    for branch in repo.branches().await {
        branches.push((repo.is_protected(&branch).await, repo.tree(&branch).await, branch));
    }
    for pull in repo.pull_requests().await {
        pulls.push((pull.title, pull.branch, pull.base));
    }
    format!("{:?}\n{branches:#?}\n{pulls:?}", repo.all_labels().await)
}

async fn init_changes_nothing_until_it_is_approved_and_then_plans_nothing(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, []).start().await;
    repo.empower_the_bot().await;
    repo.protect("trunk", 2).await;
    let issue = repo.open_issue(&repo.developer, "Set up", "").await;
    holds(&issue.say(&repo.developer, "/crew init").await, &["takes a maintainer"]);

    issue.comment(&repo.maintainer, "/crew init GitFlow").await;

    let card = issue.card().await;
    holds(&card, &["`crew:hold`", "Create the branch `dev`", "Protect `qa`", "test = \"python3 -m unittest"]);
    assert!(!card.contains("Protect `trunk`") && repo.branches().await == ["trunk"], "{card}");
    holds(&issue.say(&repo.developer, "/crew approve a101").await, &["takes a maintainer"]);
    assert!(!issue.say(&repo.maintainer, "/crew approve a101").await.contains('❌'));
    let pull = repo.pull_request().await;
    assert_eq!((pull.title.as_str(), pull.base.as_str()), (TEMPLATE_AND_SETTINGS, "trunk"));
    holds(&repo.file(&pull.branch, ".crew/config.toml").await, &["branch_policy = \"gitflow\""]);
    assert!(
        repo.is_protected("dev").await && repo.is_protected("qa").await && !repo.tree("trunk").await.contains(".crew")
    );
    for again in ["/crew init gitflow", "/crew init"] {
        holds(&issue.say(&repo.maintainer, again).await, &["nothing to do"]);
    }
}

async fn init_has_the_commands_found_where_none_is_detected_and_proposes_them(kind: Kind) {
    let script = with_an_engineer(vec![try_commands(&["true"], "sh ci/check", "add.sh"), offer()]);
    let Running { repo, .. } = &Scenario::new(kind, script).project(UNDETECTED).start().await;
    let issue = repo.open_issue(&repo.maintainer, "Set up", "").await;

    issue.comment(&repo.maintainer, "/crew init").await;
    holds(
        &issue.reply_containing("Approval needed: try commands").await,
        &["# setup\ntrue\n# test\nsh ci/check\n", "**with network access**", "later trials"],
    );
    issue.comment(&repo.developer, "/crew approve").await;
    let card = issue.reply_containing("Approval needed: use these commands").await;
    holds(&card, &["test = \"sh ci/check\"", "1 test passes", "With `add.sh` broken on purpose", "**A maintainer**"]);
    issue.comment(&repo.maintainer, "/crew approve a102").await;
    issue.reply_containing("The commands are in use").await;

    holds(&issue.say(&repo.maintainer, "/crew env").await, &["The tests are run with `sh ci/check`"]);
    issue.comment(&repo.maintainer, "/crew init").await;
    holds(&issue.reply_containing("set this repository up").await, &["test = \"sh ci/check\"", "setup = [\"true\"]"]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_init_killed_at_each_write_ends_in_the_same_state() {
    let mut states = Vec::new();
    // Never, just before each write, and just after each.
    for kills_when_served in [None, Some(false), Some(true)] {
        let (tap, mut passing) = unbounded_channel();
        let Running { repo, mut bot, .. } = Scenario::new(Kind::Gitea, []).tapped(tap).start().await;
        bot.kill().await;
        let (name, mut kills, mut writes, mut next) = (repo.name().await, 0, 0, 1);
        let arguments = ["init", &name, "--policy=gitflow", "--yes"];
        loop {
            let mut child =
                bot.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
            let ended = loop {
                tokio::select! {
                    status = child.wait() => break Some(status.unwrap()),
                    Some(request) = passing.recv() => {
                        let counts = !request.line.ends_with("git-upload-pack") && kills_when_served == Some(request.served);
                        writes += usize::from(counts);
                        if counts && writes == next {
                            // One that was not served comes again, and then passes.
                            next += if request.served { 1 } else { 2 };
                            break None;
                        }
                        request.let_through();
                    }
                }
            };
            match ended {
                Some(status) if status.success() => break,
                Some(status) => panic!("{status}"),
                None => child.kill().await.unwrap(),
            }
            kills += 1;
        }
        assert!(kills_when_served.is_none() || kills >= 13, "{kills}");
        tokio::spawn(async move {
            while let Some(request) = passing.recv().await {
                request.let_through();
            }
        });
        bot.cli(&arguments).await.says(0, &["nothing to do"]);
        states.push(state(&repo).await);
    }
    holds(&states[0], &["crew:hold", TEMPLATE_AND_SETTINGS, "pull_request_template.md"]);
    assert!(states.iter().all(|state| *state == states[0]), "{states:#?}");
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn init_starts_an_empty_repository_or_creates_one() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Gitea, []).project(&[]).start().await;
    let name = repo.name().await;
    bot.cli(&["init", &name]).await.says(3, &["a commit that has no files", "--yes"]);
    assert!(repo.branches().await.is_empty());
    bot.cli(&["init", &name, "--yes"]).await.says(0, &["✅ Protect `trunk`"]);
    assert_eq!(repo.pull_request().await.base, "trunk");
    bot.cli(&["init", &format!("{}/new", repo.bot.login), "--create", "--yes"]).await.says(1, &["`write:user`"]);

    for kind in [Kind::GithubToken, Kind::Gitlab] {
        let Running { repo, bot, .. } = Scenario::new(kind, []).start().await;
        let name = format!("{}/new", repo.bot.login);
        bot.cli(&["init", &name]).await.says(2, &["--create"]);
        bot.cli(&["init", &name, "--create", "--yes"]).await.says(0, &["✅ Create the private repository"]);
        bot.cli(&["init", &name]).await.says(0, &["nothing to do"]);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_step_that_the_bot_may_not_take_is_named_and_the_rest_are_done() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Github, []).start().await;
    bot.cli(&["init", &repo.name().await, "--yes"])
        .await
        .says(1, &["❌ Protect `trunk`", "administration=write", "✅ Open a"]);
}

#[tokio::test]
async fn init_on_disk_makes_a_branch_and_keeps_the_settings_as_they_were_saved() {
    let desk = Desk::new([]).await;
    desk.project
        .commit(&[(".crew/config.toml", "\u{feff}test = 'sh test.sh'\r\n[permissions]\r\ndeny = ['curl']\r\n")]);
    let arguments = ["init", "--repo", desk.repo(), "--policy", "gitflow", "--yes"];

    desk.bot.cli(&arguments).await.says(0, &["✅ Create the branch `crew/init-"]);

    let branch = desk.project.git(&["branch", "--list", "crew/init-*"]);
    let settings = desk.project.file(branch.trim(), ".crew/config.toml");
    assert_eq!(settings, "branch_policy = \"gitflow\"\r\ntest = 'sh test.sh'\r\n[permissions]\r\ndeny = ['curl']\r\n");
    assert_eq!(desk.project.git(&["status", "--porcelain"]), "");
    desk.bot.cli(&arguments).await.says(0, &["nothing to do"]);
}
