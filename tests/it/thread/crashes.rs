//! The whole story again, with the bot killed and its requests broken off along the way.

use std::collections::HashSet;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::story::{self, CALLS, place_of};
use super::{mend, quick_fix};
use crate::support::bot::{Bot, Database};
use crate::support::model::Model;
use crate::support::reply::{Hold, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::wire::{Passing, catcher, redeliver};

/// Kills are this many moments apart. With fewer, three would fall in one step, which rightly fails a run.
const STRIDE: usize = 11;

#[derive(Clone, Copy, Debug)]
enum Kills {
    /// Just before and just after requests that write: at this moment, and at every `STRIDE`th from it.
    AtWrites(usize),
    /// At times drawn from this seed.
    AtRandom(u8),
}

struct Killer<'a> {
    bot: &'a mut Bot,
    model: &'a Model,
    loses_caches: bool,
    /// At each kill, the replies in the log and the requests that the model had had.
    marks: Vec<(usize, usize)>,
}

impl Killer<'_> {
    async fn kill(&mut self) {
        self.bot.kill().await;
        if self.loses_caches {
            self.bot.lose_caches().await;
        }
        self.marks.push((self.bot.events("model_replied").await.len(), self.model.requests().len()));
        self.bot.serve().await;
    }

    async fn at_writes(&mut self, mut tap: UnboundedReceiver<Passing>, first: usize) {
        for moment in 0.. {
            let passing = tap.recv().await.unwrap();
            if moment % STRIDE != first {
                passing.let_through();
                continue;
            }
            println!("killed {} {}", if passing.served { "after" } else { "before" }, passing.line);
            self.kill().await;
        }
    }

    async fn at_random(&mut self, seed: u8) {
        const STEPS: [&str; 6] = ["prepared", "model_replied", "tool_finished", "tested", "committed", "published"];
        let (mut random, mut progress) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), None);
        loop {
            let events = self.bot.events("").await;
            let steps = events.iter().filter(|event| STEPS.iter().any(|step| event["type"] == *step)).count();
            tokio::time::sleep(Duration::from_millis(random.next_u64() % 120)).await;
            if progress.replace(steps) != Some(steps) {
                self.kill().await;
            }
        }
    }
}

async fn survives(database: Database, loses_caches: bool, kills: Kills) {
    println!("{database:?}, caches lost: {loses_caches}, {kills:?}");
    let ((tap, tapped), (webhook, caught)) = (mpsc::unbounded_channel(), catcher().await);
    let scenario = Scenario::new(story::script()).database(database).tapped(tap).webhook(webhook);
    let Running { repo, mut bot, model } = scenario.start().await;
    let url = bot.webhook_url();

    let mut killer = Killer { bot: &mut bot, model: &model, loses_caches, marks: Vec::new() };
    let killing = async {
        match kills {
            Kills::AtWrites(first) => killer.at_writes(tapped, first).await,
            Kills::AtRandom(seed) => {
                drop(tapped);
                killer.at_random(seed).await;
            }
        }
    };
    let (issue, _) = tokio::select! {
        played = story::play(&repo) => played,
        _ = async { tokio::join!(killing, redeliver(caught, url)) } => unreachable!(),
    };

    let marks = killer.marks;
    assert!(marks.len() >= 2, "it was killed {} times", marks.len());
    for (recorded, requests) in marks {
        assert!(model.requests()[requests..].iter().all(|request| place_of(request) >= recorded));
    }
    assert_eq!(bot.events("model_replied").await.len(), CALLS);
    story::check(&repo, &issue).await;
    bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn a_crash_costs_at_most_the_step_in_flight() {
    survives(Database::Sqlite, true, Kills::AtWrites(3)).await;
    survives(Database::Postgres, false, Kills::AtWrites(8)).await;
    survives(Database::Sqlite, false, Kills::AtRandom(0)).await;
    survives(Database::Postgres, true, Kills::AtRandom(1)).await;
}

async fn sweep(database: Database) {
    for loses_caches in [false, true] {
        for first in 0..STRIDE {
            survives(database, loses_caches, Kills::AtWrites(first)).await;
        }
        for seed in 0..5 {
            survives(database, loses_caches, Kills::AtRandom(seed)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_every_moment_on_sqlite() {
    sweep(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_every_moment_on_postgres() {
    sweep(Database::Postgres).await;
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_write_whose_answer_is_lost_is_not_made_twice() {
    let (tap, mut tapped) = mpsc::unbounded_channel::<Passing>();
    let scenario = Scenario::new(story::script()).tapped(tap).configure("limits.retry_seconds = [1, 1, 1, 1, 1, 1]");
    let Running { repo, .. } = &scenario.start().await;
    let losing = tokio::spawn(async move {
        let (mut lost, mut comments) = (HashSet::new(), 0);
        while let Some(passing) = tapped.recv().await {
            let is_comment = passing.served && passing.line.starts_with("POST") && passing.line.ends_with("/comments");
            comments += usize::from(is_comment);
            let is_publishing = ["/pulls", "/git-receive-pack"].iter().any(|end| passing.line.ends_with(end));
            if !(is_comment || passing.served && is_publishing && lost.insert(passing.line.clone())) {
                passing.let_through();
            }
            if (comments, lost.len()) == (4, 2) {
                break;
            }
        }
    });

    let (issue, _) = story::play(repo).await;

    story::check(repo, &issue).await;
    losing.await.unwrap();
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_shutdown_leaves_the_run_for_the_next_start_and_is_no_crash() {
    let hold = Hold::default();
    let Running { repo, mut bot, .. } = Scenario::new([mend(), report_done().held(&hold)]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    assert_eq!(bot.terminate().await, Some(0));
    hold.release();
    bot.serve().await;

    issue.card().await;
    assert_eq!(bot.events("interrupted").await.iter().map(|event| &event["crashed"]).collect::<Vec<_>>(), [false]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn a_card_can_be_answered_after_a_restart_with_no_caches() {
    let Running { repo, mut bot, .. } = Scenario::new(quick_fix()).start().await;
    let issue = repo.start_fix().await;
    issue.card().await;

    bot.kill().await;
    bot.lose_caches().await;
    // The branch has moved on meanwhile, and the work stays on the commit that was tested.
    repo.push("trunk", &[("later.txt", "later")]).await;
    bot.serve().await;
    issue.comment(&repo.developer, "/crew approve").await;

    let pull = repo.pull_request().await;
    assert_eq!(repo.file(&pull.branch, "add.py").await, "def add(a, b):\n    return a + b\n");
    assert!(!repo.tree(&pull.branch).await.contains("later.txt"));
}
