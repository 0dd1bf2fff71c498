//! The whole story again, with the bot killed and its requests broken off along the way.

use std::collections::HashSet;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::story::{self, CALLS, place_of};
use super::{mend, quick_fix};
use crate::support::bot::{Bot, Database};
use crate::support::host::Kind;
use crate::support::model::Model;
use crate::support::reply::{Hold, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::wire::{Passing, catcher, redeliver};

on_one_forge!(
    a_write_whose_answer_is_lost_is_not_made_twice,
    a_shutdown_leaves_the_run_for_the_next_start_and_is_no_crash,
    a_card_can_be_answered_after_a_restart_with_no_caches
);

/// Kills are this many moments apart.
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
    marks: Vec<Mark>,
}

/// How things stood at a kill.
struct Mark {
    progress: usize,
    recorded_replies: usize,
    requests: usize,
}

impl Killer<'_> {
    async fn kill(&mut self) {
        self.bot.kill().await;
        if self.loses_caches {
            self.bot.lose_caches().await;
        }
        let recorded_replies = self.bot.events("model_replied").await.len();
        self.marks.push(Mark {
            progress: self.progress().await,
            recorded_replies,
            requests: self.model.requests().len(),
        });
        self.bot.serve().await;
    }

    async fn at_writes(&mut self, mut tap: UnboundedReceiver<Passing>, first: usize) {
        for moment in 0.. {
            let passing = tap.recv().await.unwrap();
            if moment % STRIDE != first || self.deaths_at_this_step().await >= 2 {
                passing.let_through();
                continue;
            }
            println!("killed {} {}", if passing.served { "after" } else { "before" }, passing.line);
            self.kill().await;
        }
    }

    async fn at_random(&mut self, seed: u8) {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        loop {
            let deaths = self.deaths_at_this_step().await;
            tokio::time::sleep(Duration::from_millis(random.next_u64() % 120)).await;
            if deaths == 0 {
                self.kill().await;
            }
        }
    }

    /// A third would rightly fail the run.
    async fn deaths_at_this_step(&self) -> usize {
        let progress = self.progress().await;
        self.marks.iter().filter(|mark| mark.progress == progress).count()
    }

    async fn progress(&self) -> usize {
        const STEPS: [&str; 7] =
            ["prepared", "model_replied", "tool_finished", "tested", "committed", "action_answered", "published"];
        self.bot.events("").await.iter().filter(|event| STEPS.iter().any(|step| event["type"] == *step)).count()
    }
}

async fn survives(kind: Kind, database: Database, loses_caches: bool, kills: Kills) {
    println!("{kind:?}, {database:?}, caches lost: {loses_caches}, {kills:?}");
    let ((tap, tapped), (webhook, caught)) = (mpsc::unbounded_channel(), catcher().await);
    let scenario = Scenario::new(kind, story::script()).database(database).tapped(tap).webhook(webhook);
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
    for Mark { recorded_replies, requests, .. } in marks {
        assert!(model.requests()[requests..].iter().all(|request| place_of(request) >= recorded_replies));
    }
    assert_eq!(bot.events("model_replied").await.len(), CALLS);
    story::check(&repo, &issue).await;
    bot.cli(&["log", "--verify"]).await.says(0, &["every chain is whole"]);
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn a_crash_costs_at_most_the_step_in_flight() {
    survives(Kind::Gitea, Database::Sqlite, true, Kills::AtWrites(3)).await;
    survives(Kind::Gitea, Database::Postgres, false, Kills::AtWrites(8)).await;
    survives(Kind::Gitea, Database::Sqlite, false, Kills::AtRandom(0)).await;
    survives(Kind::Gitea, Database::Postgres, true, Kills::AtRandom(1)).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_crashes_cost_no_more_on_github_and_gitlab() {
    survives(Kind::Github, Database::Sqlite, true, Kills::AtWrites(5)).await;
    survives(Kind::Gitlab, Database::Sqlite, true, Kills::AtWrites(6)).await;
}

async fn sweep(database: Database) {
    for loses_caches in [false, true] {
        for first in 0..STRIDE {
            survives(Kind::Gitea, database, loses_caches, Kills::AtWrites(first)).await;
        }
        for seed in 0..5 {
            survives(Kind::Gitea, database, loses_caches, Kills::AtRandom(seed)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_every_moment_on_sqlite() {
    sweep(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_every_moment_on_github_and_gitlab() {
    for first in 0..STRIDE {
        survives(Kind::Github, Database::Sqlite, true, Kills::AtWrites(first)).await;
        survives(Kind::Gitlab, Database::Sqlite, true, Kills::AtWrites(first)).await;
    }
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_every_moment_on_postgres() {
    sweep(Database::Postgres).await;
}

async fn a_write_whose_answer_is_lost_is_not_made_twice(kind: Kind) {
    let (tap, mut tapped) = mpsc::unbounded_channel::<Passing>();
    let scenario =
        Scenario::new(kind, story::script()).tapped(tap).configure("limits.retry_seconds = [1, 1, 1, 1, 1, 1]");
    let Running { repo, .. } = &scenario.start().await;
    let losing = tokio::spawn(async move {
        let (mut lost, mut comments) = (HashSet::new(), 0);
        while let Some(passing) = tapped.recv().await {
            let ends_with = |ends: &[&str]| ends.iter().any(|end| passing.line.ends_with(end));
            let is_comment = passing.served && ends_with(&["/comments", "/notes"]);
            comments += usize::from(is_comment);
            let is_publishing = ends_with(&["/pulls", "/merge_requests", "/git-receive-pack"]);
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

async fn a_shutdown_leaves_the_run_for_the_next_start_and_is_no_crash(kind: Kind) {
    let hold = Hold::default();
    let Running { repo, mut bot, .. } = Scenario::new(kind, [mend(), report_done().held(&hold)]).start().await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    assert_eq!(bot.terminate().await, Some(0));
    hold.release();
    bot.serve().await;

    issue.card().await;
    assert_eq!(bot.events("interrupted").await.iter().map(|event| &event["crashed"]).collect::<Vec<_>>(), [false]);
}

async fn a_card_can_be_answered_after_a_restart_with_no_caches(kind: Kind) {
    let Running { repo, mut bot, .. } = Scenario::new(kind, quick_fix()).start().await;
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
