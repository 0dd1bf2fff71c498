//! `/crew merge`, and the branch policies.

use super::following::{GREEN, on_autopilot, opened};
use super::quick_fix;
use crate::support::host::{Kind, PullRequest};
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(only_the_commit_that_passed_the_gates_is_merged);
on_one_forge!(
    the_forges_rules_and_an_independent_approval_hold,
    gitflow_takes_work_through_its_stages_and_a_hotfix_back
);

async fn only_the_commit_that_passed_the_gates_is_merged(kind: Kind) {
    let Running { repo, bot, .. } = on_autopilot(kind, quick_fix()).start().await;
    let (old, pull) = opened(&repo).await;
    holds(&pull.say(&repo.viewer, "/crew merge").await, &["takes write access"]);
    holds(&pull.say(&repo.maintainer, "/crew merge after Friday").await, &["I did nothing"]);
    pull.comment(&repo.developer, "/crew merge").await;
    holds(&pull.card().await, &["`trunk` is protected", &old.head[..10], "/crew approve a101"]);

    let broken = repo.push_to(&repo.developer, old.number, &[("add.py", "def add(a, b):\n    return 0\n")]).await;
    repo.checks_become(&broken, ["crew/qa: failure", "crew/security: success"]).await;
    pull.reply_containing("The gates on").await;

    holds(&pull.say(&repo.maintainer, "/crew approve a101").await, &["Nothing was merged", "has changed"]);
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["The gates have not passed", &broken[..10]]);
    assert!(!repo.pull_request().await.merged);

    let mended = repo.push_to(&repo.developer, old.number, &[("add.py", "def add(a, b):\n    return b + a\n")]).await;
    pull.reply_containing(&format!("The gates on `{}`", &mended[..10])).await;
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["Merged", &mended[..10]]);
    holds(&repo.file("trunk", "add.py").await, &["b + a"]);
    bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
}

async fn the_forges_rules_and_an_independent_approval_hold(kind: Kind) {
    let settings = "autonomy = 'autopilot'\npulls.independent_approval = true";
    let Running { repo, .. } = &Scenario::new(kind, quick_fix()).file(".crew/config.toml", settings).start().await;
    repo.empower_the_bot().await;
    repo.protect("trunk", 3).await;
    let (old, pull) = opened(repo).await;
    let approval = async |state: &str| {
        let wanted = format!("crew/approval: {state}");
        until(&wanted, async || {
            Some(repo.statuses(&old.head).await).filter(|all| all.contains(&wanted)).ok_or(String::new())
        })
        .await
    };

    repo.review(&repo.developer, pull.id, "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["wants an approving review"]);
    approval("pending").await;
    repo.review(&repo.maintainer, pull.id, "").await;
    approval("success").await;
    holds(&pull.say(&repo.maintainer, "/crew merge").await, &["Nothing was merged. Could not merge"]);
    assert!(!repo.pull_request().await.merged);

    repo.review(&repo.owner, pull.id, "").await;
    holds(&pull.say(&repo.maintainer, "/crew merge squash").await, &["Merged"]);
    assert!(repo.bots_reviews(old.number).await.is_empty());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_merge_goes_through_the_queue_where_there_is_one() {
    for kind in [Kind::GithubToken, Kind::Gitlab] {
        let Running { repo, .. } = &on_autopilot(kind, quick_fix()).start().await;
        repo.fake().set_merge_queue();
        let (_, pull) = opened(repo).await;

        holds(&pull.say(&repo.maintainer, "/crew merge").await, &["is in the queue"]);
        assert!(!repo.pull_request().await.merged);
    }
}

async fn open_between(repo: &Repo, source: &str, target: &str) -> PullRequest {
    until(&format!("{source} into {target}"), async || {
        let all = repo.pull_requests().await;
        let shown = format!("{all:?}");
        all.into_iter().find(|pull| pull.branch.starts_with(source) && pull.base == target && !pull.merged).ok_or(shown)
    })
    .await
}

async fn gitflow_takes_work_through_its_stages_and_a_hotfix_back(kind: Kind) {
    let settings = "autonomy = 'autopilot'\nbranch_policy = 'gitflow'\npulls.promote_on_merge = true";
    let Running { repo, .. } = &Scenario::new(kind, quick_fix()).file(".crew/config.toml", settings).start().await;
    for branch in ["dev", "qa"] {
        let (url, options) = repo.remote().await;
        let refspec = format!("HEAD:refs/heads/{branch}");
        repo.clone.git(&options.iter().map(String::as_str).chain(["push", &url, &refspec]).collect::<Vec<_>>());
    }
    let (work, pull) = opened(repo).await;
    assert_eq!(work.base, "dev");
    pull.comment(&repo.developer, "/crew merge").await;
    holds(&pull.card().await, &["`dev` is protected"]);
    pull.comment(&repo.maintainer, "/crew approve a101").await;
    pull.reply_containing("**Merged").await;

    let promotion = open_between(repo, "dev", "qa").await;
    let thread = repo.thread(promotion.number, true);
    holds(&promotion.body, &["merge commit", "add() subtracts"]);
    holds(&thread.reply_containing("The gates on").await, &["a promotion to `qa`"]);
    holds(&thread.say(&repo.maintainer, "/crew merge squash").await, &["only a merge commit"]);
    holds(&thread.say(&repo.maintainer, "/crew merge").await, &["Merged"]);
    let parents = repo.checkout(&["qa", "dev"]).await.git(&["log", "-1", "--format=%P", "origin/qa"]);
    assert!(parents.trim().ends_with(&format!(" {}", promotion.head)), "{parents}");

    let issue = repo.open_issue(&repo.developer, "It is wrong in production", "").await;
    holds(&issue.say(&repo.developer, "/crew promote").await, &["promotes `qa` to `trunk`"]);
    issue.comment(&repo.developer, "/crew hotfix").await;
    let hotfix = open_between(repo, "crew/hotfix-", "trunk").await;
    issue.reply_containing("**Done.**").await;
    repo.checks_become(&hotfix.head, GREEN).await;
    repo.thread(hotfix.number, true).comment(&repo.maintainer, "/crew merge").await;
    for stage in ["dev", "qa"] {
        holds(&open_between(repo, "trunk", stage).await.title, &["Merge trunk back"]);
    }

    let (wrong, _) = repo.propose("feature", &[("NOTES.md", "x")]).await;
    holds(&wrong.reply_containing("The gates on").await, &["cannot go into `trunk`"]);
    holds(&wrong.say(&repo.maintainer, "/crew merge").await, &["Nothing was merged. Under gitflow"]);
}
