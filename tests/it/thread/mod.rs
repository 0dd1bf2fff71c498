//! `forgecrew serve` in a forge's threads.

/// For a scenario that a forge can change: makes each `async fn(Kind)` a test on the real Gitea, and on the fakes of
/// GitHub and GitLab.
macro_rules! on_each_forge {
    ($($name:ident),* $(,)?) => { forge_tests!(gitea, gitlab: $($name),*); };
}

/// For any other scenario: it runs on GitHub's fake, and on the other two in `.ci/full`.
macro_rules! on_one_forge {
    ($($name:ident),* $(,)?) => { forge_tests!(slow_gitea, slow_gitlab: $($name),*); };
}

macro_rules! forge_tests {
    ($gitea:ident, $gitlab:ident: $($name:ident),*) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "needs Gitea and bubblewrap"]
            async fn $gitea() {
                super::$name(super::Kind::Gitea).await;
            }

            #[tokio::test]
            #[ignore = "needs bubblewrap"]
            async fn github() {
                super::$name(super::Kind::Github).await;
            }

            #[tokio::test]
            #[ignore = "needs bubblewrap"]
            async fn $gitlab() {
                super::$name(super::Kind::Gitlab).await;
            }
        }
    )*};
}

mod adopting;
mod approvals;
mod backup;
mod broker;
mod browser;
mod budgets;
mod catching_up;
mod checkouts;
mod choices;
mod commands;
mod comments;
mod company;
mod compose;
mod control;
mod conversing;
mod crashes;
mod environment;
mod epics;
mod every_push;
mod following;
mod github;
mod gitlab;
mod gitlab_set_ups;
mod hearing;
mod hearing_in_each_state;
mod hindrances;
mod house;
mod jobs;
mod learning;
mod long_work;
mod looking_after;
mod manners;
mod merge_queue;
mod merging;
mod objections;
mod observing;
mod operators;
mod organisations;
mod planning;
mod polling_cost;
mod publishing;
mod receipts;
mod remembering;
mod replicas;
mod reporters;
mod repositories;
mod reviews;
mod runners;
mod sandboxed;
mod second_thoughts;
mod set_up;
mod status;
mod story;
mod unsticking;
mod webhooks;

use crate::support::reply::{Reply, edit, report_done};

fn mend() -> Reply {
    edit("add.py", "a - b", "a + b")
}

/// The shortest way to a card.
fn quick_fix() -> [Reply; 2] {
    [mend(), report_done()]
}
