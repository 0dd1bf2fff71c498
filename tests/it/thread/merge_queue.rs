//! The crew's own pull request in GitHub's merge queue.

use super::following::opened;
use super::quick_fix;
use crate::support::fake::github::hooks;
use crate::support::host::Kind;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::until;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_queues_commit_gets_the_independent_approval_of_the_head() {
    let settings = "autonomy = 'autopilot'\npulls.independent_approval = true";
    let Running { repo, .. } =
        &Scenario::new(Kind::Github, quick_fix()).file(".crew/config.toml", settings).start().await;
    let (_, pull) = opened(repo).await;
    let enqueue = async |file, expected: &str| {
        let (commit, at) = (repo.push("queue", &[(file, "")]).await, repo.fake().at(pull.id));
        hooks::enqueue(&mut repo.fake().world(), at, repo.developer.id, &commit);
        until(expected, async || match repo.statuses(&commit).await {
            found if found.iter().any(|status| status == expected) => Ok(()),
            found => Err(format!("{found:?}")),
        })
        .await;
    };

    enqueue("first.txt", "crew/approval: pending").await;
    repo.review(&repo.maintainer, pull.id, "").await;
    enqueue("second.txt", "crew/approval: success").await;
}
