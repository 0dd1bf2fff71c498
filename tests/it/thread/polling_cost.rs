//! What polling costs of GitHub's hourly limit while nothing happens.

use super::following::{on_autopilot, opened};
use super::quick_fix;
use crate::support::host::Kind;
use crate::support::repo::Repo;
use crate::support::scenario::Running;
use crate::support::util::until;

const REPOSITORIES: usize = 50;
const ROUNDS_AN_HOUR: usize = 120;

/// The requests that count, as `(for the whole forge, for the one repository)`, from now until the threads have been
/// listed and the pull request has been looked at, each twice. That is at least one whole round.
async fn count_a_round(repo: &Repo, from: usize) -> (usize, usize) {
    until("two rounds", async || {
        let world = repo.fake().world();
        let requests = &world.requests[from..];
        let times = |end: &str| requests.iter().filter(|request| request.path.ends_with(end)).count();
        if times("/issues") < 2 || times("/status") < 2 {
            return Err(String::new());
        }
        let counted: Vec<_> = requests.iter().filter(|it| it.status != 304).map(|it| it.path.as_str()).collect();
        let shared = counted.iter().filter(|path| path.ends_with("/app/installations")).count();
        Ok((shared.min(1), counted.len() - shared))
    })
    .await
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_fifty_quiet_repositories_with_a_pull_request_each_cost_under_1000_requests_an_hour() {
    for kind in [Kind::Github, Kind::GithubToken] {
        let Running { repo, .. } = &on_autopilot(kind, quick_fix()).polled().start().await;
        let (pull, thread) = opened(repo).await;
        repo.report_check(&pull.head, "lint", "success", "").await;
        thread.settle().await;
        let so_far = || repo.fake().world().requests.len();
        repo.fake().world().projects[0].topics.iter_mut().for_each(|topic| topic.updated -= 2 * 3600);
        count_a_round(repo, so_far()).await;

        let (shared, each) = count_a_round(repo, so_far()).await;
        let from = so_far();
        repo.fake().world().quirks.etag_salt += 1;
        let (_, each_with_new_tokens) = count_a_round(repo, from).await;

        // Each repository has an installation of its own, whose two tokens are minted every 45 minutes. The list of its
        // threads has a new address every hour. A plain token is reckoned alike, which more than covers its hourly try
        // at the check runs.
        let renewals = REPOSITORIES * (each_with_new_tokens + 2) * 60 / 45 + REPOSITORIES;
        let hourly = ROUNDS_AN_HOUR * (shared + REPOSITORIES * each) + renewals;
        println!("{kind:?}: {shared} + {each} a round, {each_with_new_tokens} with new tokens, {hourly} an hour");
        assert!(hourly < 1000, "{hourly}");
    }
}
