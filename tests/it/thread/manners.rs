//! Rate limits, outages, and the lengths of lists.

use super::quick_fix;
use crate::support::fake::world::now;
use crate::support::host::Kind;
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

#[tokio::test]
async fn a_limited_installation_is_left_alone_and_stalls_no_other() {
    let Running { repo, .. } = &Scenario::new(Kind::Github, []).configure("forges.work.allow = '*'").start().await;
    let (fake, other) = (repo.fake(), Repo::on(repo.fake().neighbour(), &[]).await);
    let limited = fake.world().projects[0].installation.as_ref().unwrap().id;
    let requests = || fake.world().requests.iter().filter(|request| request.account == limited).count();
    fake.world().limited.insert(limited, now() + 3000);
    repo.open_issue(&repo.developer, "First", "/crew help").await;
    until("the limit to be met", async || (requests() > 0).then_some(()).ok_or(String::new())).await;

    // More threads than there are lanes.
    for _ in 0..12 {
        repo.open_issue(&repo.developer, "More", "/crew help").await;
    }
    other.open_issue(&other.developer, "Elsewhere", "").await.settle().await;

    assert_eq!(requests(), 1);
}

#[tokio::test]
async fn retry_after_is_waited_out_and_nothing_is_lost() {
    for kind in [Kind::Github, Kind::GithubToken, Kind::Gitlab] {
        let Running { repo, bot, .. } = Scenario::new(kind, []).start().await;
        let issue = repo.open_issue(&repo.developer, "A question", "").await;
        issue.settle().await;
        {
            let mut world = repo.fake().world();
            let account = world.projects[0].installation.as_ref().map_or(0, |installation| installation.id);
            world.limited.insert(account, now() + 5);
        }

        holds(&issue.say(&repo.developer, "/crew status").await, &["not working on anything"]);

        assert_eq!(
            repo.fake().world().requests.iter().filter(|request| [403, 429].contains(&request.status)).count(),
            1
        );
        holds(&bot.log(), &["rate limit"]);
    }
}

#[tokio::test]
async fn a_flood_of_commands_stays_within_the_limits_on_writing() {
    for (kind, answers) in [(Kind::Github, 40), (Kind::Gitlab, 60)] {
        let Running { repo, bot, .. } = Scenario::new(kind, []).start().await;
        let issue = repo.open_issue(&repo.viewer, "A flood", "").await;
        for _ in 0..70 {
            issue.comment(&repo.viewer, "/crew status").await;
        }

        until("the bot to hold back", async || bot.log().contains("rate limit").then_some(()).ok_or(String::new()))
            .await;

        assert_eq!(issue.replies().await.len(), answers);
        assert!(repo.fake().world().requests.iter().all(|request| request.status < 400));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn reads_are_tried_again_and_short_pages_are_read_to_the_end() {
    for kind in [Kind::Github, Kind::Gitlab] {
        let Running { repo, bot, model } = Scenario::new(kind, quick_fix()).start().await;
        let issue = repo.open_issue(&repo.developer, "add() subtracts", "").await;
        for (person, words) in [(&repo.developer, "One."), (&repo.maintainer, "Two."), (&repo.owner, "Three.")] {
            issue.comment(person, words).await;
        }
        issue.settle().await;
        repo.fake().world().largest_page = 1;
        repo.fake().world().flaky_reads = 2;

        issue.comment(&repo.developer, "/crew fix").await;

        issue.card().await;
        holds(&model.requests()[0].text(), &["One.", "Two.", "Three."]);
        assert!(!bot.log().contains("WARN"), "{}", bot.log());
    }
}
