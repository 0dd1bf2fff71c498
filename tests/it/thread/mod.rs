//! `forgecrew serve` in a forge's threads.

mod approvals;
mod commands;
mod comments;
mod crashes;
mod repositories;
mod story;
mod webhooks;

use crate::support::reply::{Reply, edit, report_done};

fn mend() -> Reply {
    edit("add.py", "a - b", "a + b")
}

/// The shortest way to a card.
fn quick_fix() -> [Reply; 2] {
    [mend(), report_done()]
}
