//! What is published or merged is what was shown and gated. All of it is read from git, the threads and what the tests
//! wrote down, and none from the bot's own records.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::stories::{CLASHING, Story};
use super::world::{BOT, TRUNK, World, marker_of, role_of};
use forgecrew_domain::check::CheckState;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::people::Role;

/// `tested` has the fingerprint of each set of files on which the tests have passed.
pub(super) fn hold(world: &World, tested: &str) -> Result<()> {
    if matches!(world.trial.story, Story::Rewritten | Story::Followed) {
        for branch in world.topics.iter().filter_map(|it| it.branch.as_ref()) {
            each_commit_was_shown_or_granted(world, branch)?;
        }
    }
    if world.trial.story == Story::Followed {
        only_what_has_passed_is_merged(world, tested)?;
    }
    Ok(())
}

fn is_on_a_card(world: &World, commit: &str) -> bool {
    let is_a_card = |text: &str| marker_of(text).is_some_and(|key| key.starts_with("card:"));
    world.history.iter().any(|it| it.author.login == BOT && is_a_card(&it.body) && it.body.contains(&commit[..10]))
}

fn each_commit_was_shown_or_granted(world: &World, branch: &str) -> Result<()> {
    let git = |arguments: &[&str]| world.project.git(arguments);
    // As it was before the merge, if there has been one.
    let target = if world.merges.is_empty() { TRUNK.to_owned() } else { format!("{TRUNK}^") };
    let mut approved_files = BTreeSet::new();
    for commit in git(&["rev-list", "--reverse", "--topo-order", &format!("{target}..{branch}")]).lines() {
        ensure!(world.purged != Some(CommitId::new(commit)), "promise 6: the purged commit is back, in {branch}");
        let changed = git(&["diff", "--name-only", &format!("{target}...{commit}")]);
        let files: BTreeSet<_> = changed.lines().map(str::to_owned).collect();
        if is_on_a_card(world, commit) {
            approved_files.extend(files);
        } else {
            ensure!(files.is_subset(&approved_files), "promise 6: {commit} is on no card, and changes {files:?}");
        }
        let pass = (CommitId::new(commit), "crew/qa".into(), CheckState::Passed);
        ensure!(world.checks.contains(&pass), "promise 12: {commit} is in {branch}, and has not passed the gates");
    }
    Ok(())
}

fn only_what_has_passed_is_merged(world: &World, tested: &str) -> Result<()> {
    let clashes = world.project.path().join(CLASHING).exists();
    ensure!(world.merges.len() == usize::from(!clashes), "promise 12: {} merges, clash: {clashes}", world.merges.len());
    for merged in &world.merges {
        let head = &merged.head;
        ensure!(tested.contains(&merged.fingerprint), "promise 12: the tests never passed on the merge of {head}");
        ensure!(
            world.own_checks.contains(&(head.clone(), true)),
            "promise 12: {head} is merged, and its CI is not green"
        );
        let mut by_maintainers = world.history.iter().filter(|it| role_of(&it.author) == Role::Maintainer);
        let is_decided = by_maintainers.any(|it| {
            it.body.as_str() == "/crew merge"
                || (it.body.starts_with("/crew approve") && is_on_a_card(world, head.as_str()))
        });
        ensure!(is_decided, "promise 5: no maintainer wanted {head} merged");
    }
    Ok(())
}
