//! Repositories that are not as tidy as the story's.

use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::reply::{Hold, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

on_each_forge!(
    broken_settings_are_reported_and_a_retry_reads_them_again,
    an_empty_repository_is_named_as_such,
    a_run_goes_on_through_a_rename_and_onto_a_branch_with_an_odd_name,
);

async fn broken_settings_are_reported_and_a_retry_reads_them_again(kind: Kind) {
    let scenario = Scenario::new(kind, quick_fix()).file(".crew/config.toml", "[permissions]\ndney = [\"curl\"]\n");
    let Running { repo, model, .. } = &scenario.start().await;
    let issue = repo.start_fix().await;

    holds(&issue.reply_containing("The run failed").await, &["origin `code`", ".crew/config.toml", "dney", "`deny`"]);
    assert!(model.requests().is_empty());

    repo.push("trunk", &[(".crew/config.toml", "\u{feff}[permissions]\r\ndeny = [\"curl\"]\r\n")]).await;
    issue.comment(&repo.developer, "/crew retry").await;
    issue.card().await;
}

async fn an_empty_repository_is_named_as_such(kind: Kind) {
    let Running { repo, .. } = &Scenario::new(kind, []).project(&[]).start().await;
    holds(&repo.start_fix().await.reply_containing("The run failed").await, &["has no commits yet"]);
}

async fn a_run_goes_on_through_a_rename_and_onto_a_branch_with_an_odd_name(kind: Kind) {
    let (hold, branch) = (Hold::default(), "fix/größe#2@(x)");
    let Running { repo, bot, .. } = Scenario::new(kind, [mend().held(&hold), report_done()]).start().await;
    repo.push(branch, &[("only-here.txt", "x")]).await;
    repo.set_default_branch(branch).await;
    let issue = repo.start_fix().await;
    hold.reached().await;

    repo.rename("renamed").await;
    hold.release();
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve").await;

    let pull = repo.pull_request().await;
    assert_eq!(pull.base, branch);
    assert_eq!(bot.runs().await[0]["repo"], repo.id().to_string());
    holds(&repo.tree(&pull.branch).await, &["only-here.txt"]);
}
