//! What was said while the bot was down, or where no webhook can reach it.

use super::{quick_fix, story};
use crate::support::host::Kind;
use crate::support::reply::say;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(polling_finds_labels_and_reviews_and_trusts_no_edit);
on_one_forge!(a_command_and_an_approval_from_the_downtime_take_effect_once, the_whole_story_by_polling);

/// Returns once the forge has tried its webhooks in vain.
async fn miss_the_deliveries(Running { repo, bot, .. }: &Running, count: usize) {
    if repo.kind != Kind::Gitea {
        let is_tried = || repo.fake().world().deliveries.iter().all(|delivery| delivery.status.is_some());
        return until("the deliveries to fail", async || is_tried().then_some(()).ok_or(String::new())).await;
    }
    let listener = tokio::net::TcpListener::bind(bot.url().trim_start_matches("http://")).await.unwrap();
    for _ in 0..count {
        listener.accept().await.unwrap();
    }
}

async fn a_command_and_an_approval_from_the_downtime_take_effect_once(kind: Kind) {
    let mut running = Scenario::new(kind, quick_fix()).start().await;
    let waiting = running.repo.start_fix().await;
    waiting.card().await;
    let other = running.repo.open_issue(&running.repo.developer, "Another", "").await;
    other.settle().await;
    running.bot.terminate().await;

    tokio::join!(miss_the_deliveries(&running, 2), async {
        waiting.comment(&running.repo.developer, "/crew approve").await;
        other.comment(&running.repo.developer, "/crew fix").await;
    });
    let Running { repo, bot, .. } = &mut running;
    bot.serve().await;
    waiting.reply_containing("ready for your review").await;
    other.card().await;

    // The same are found again, now and at every start.
    bot.terminate().await;
    bot.configure("forges.work.poll_seconds = 1");
    bot.serve().await;
    tokio::join!(waiting.settle(), other.settle());
    assert_eq!((bot.runs().await.len(), repo.pull_requests().await.len()), (2, 1));
    assert_eq!([waiting.replies().await.len(), other.replies().await.len()], [3, 4]);
}

async fn the_whole_story_by_polling(kind: Kind) {
    let Running { repo, bot, .. } = Scenario::new(kind, story::script()).polled().start().await;
    let (issue, _) = story::play(&repo).await;
    story::check(&repo, &issue).await;
    holds(&bot.log(), &["polling `work` every 1s"]);
}

async fn polling_finds_labels_and_reviews_and_trusts_no_edit(kind: Kind) {
    let kind = if kind == Kind::Github { Kind::GithubToken } else { kind };
    let Running { repo, mut bot, .. } = Scenario::new(kind, [say("It subtracts.")]).polled().start().await;
    let issue = repo.open_issue(&repo.developer, "A question", "/crew ask").await;
    holds(&issue.next_reply().await, &["It subtracts."]);
    let (pull, _) = repo.propose("theirs", &[("new.txt", "new")]).await;
    bot.terminate().await;

    let harmless = issue.comment(&repo.developer, "Thanks.").await;
    repo.edit_comment(&repo.maintainer, issue.id, harmless.id, Some("/crew fix")).await;
    issue.label(&repo.developer, "crew:approve").await;
    repo.review(&repo.maintainer, pull.id, "/crew status").await;
    bot.serve().await;

    issue.reply_containing("in an edited text does not count").await;
    issue.reply_containing("Nothing is waiting").await;
    pull.reply_containing("not working on anything").await;
    assert_eq!(bot.runs().await.len(), 1);
}

#[tokio::test]
async fn nothing_from_before_the_first_start_is_acted_on() {
    let Running { repo, mut bot, .. } = Scenario::new(Kind::Gitlab, []).polled().start().await;
    bot.terminate().await;
    let issue = repo.start_fix().await;
    let at = repo.fake().at(issue.id);
    let note = repo.comments(issue.id).await[0].id;
    repo.fake()
        .world()
        .note_mut(at, note)
        .into_iter()
        .for_each(|note| (note.created, note.updated) = (note.created - 30, note.created - 30));

    bot.serve().await;

    issue.settle().await;
    assert_eq!(issue.replies().await.len(), 1);
}
