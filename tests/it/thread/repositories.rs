//! Repositories that are not as tidy as the story's.

use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::reply::{Hold, report_done, run};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

on_each_forge!(a_run_goes_on_through_a_rename_and_onto_a_branch_with_an_odd_name);
on_one_forge!(
    broken_settings_are_reported_and_a_retry_reads_them_again,
    an_empty_repository_is_named_as_such,
    odd_files_arrive_as_they_are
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

async fn odd_files_arrive_as_they_are(kind: Kind) {
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 912345678\n", "4d".repeat(32));
    let change = "echo soup > 'café menu.txt' && cp add.py copy.py && chmod +x copy.py && ln -s copy.py link";
    let scenario = Scenario::new(kind, [mend(), run(change), report_done()]);
    let Running { repo, .. } =
        &scenario.file(".gitattributes", "*.bin filter=lfs -text\n").file("big.bin", &pointer).start().await;
    repo.stage_a_submodule("vendor");
    repo.push("trunk", &[]).await;
    let issue = repo.start_fix().await;
    issue.card().await;

    issue.comment(&repo.developer, "/crew approve").await;

    let (before, after) = (repo.tree("trunk").await, repo.tree(&repo.pull_request().await.branch).await);
    holds(&before, &["160000 commit", "big.bin"]);
    assert!(before.lines().all(|entry| entry.ends_with("\tadd.py") || after.contains(entry)), "{after}");
    let entry = |path: &str| after.lines().find_map(|entry| entry.strip_suffix(&format!("\t{path}"))).unwrap();
    assert_eq!(entry("copy.py"), entry("add.py").replacen("100644", "100755", 1));
    assert!(entry("link").starts_with("120000") && entry("café menu.txt").starts_with("100644"));
    assert_eq!(after.lines().count(), before.lines().count() + 3);
}
