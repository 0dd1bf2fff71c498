//! What others do meanwhile: they move and rewrite the target, their CI judges each head, and they ask for the merge.

use super::people::say;
use super::stories::{CLASHING, Story};
use super::world::{TRUNK, World, marker_of, person};
use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::people::Role;
use forgecrew_forge::ForgeEventKind;

/// Enough for one that comes too early, and for those that an outage costs.
const MOST_MERGE_COMMANDS: usize = 4;

#[derive(Default)]
pub(super) struct Colleagues {
    harmless_pushes: usize,
    has_considered_a_conflict: bool,
    /// The pull request will get a head after this one, which conflicts.
    conflicting_head: Option<CommitId>,
    merge_commands: usize,
}

impl Colleagues {
    pub(super) fn react(&mut self, world: &mut World) {
        match world.trial.story {
            Story::Rewritten => self.rewrite(world),
            Story::Followed => self.follow(world),
            _ => {}
        }
    }

    /// Asks again for a merge that has not come about.
    pub(super) fn insist_after_silence(&mut self, world: &mut World) {
        if (1..MOST_MERGE_COMMANDS).contains(&self.merge_commands)
            && let Some(pull) = world.open_pull().map(|it| it.id)
        {
            self.ask_for_the_merge(world, pull);
        }
    }

    /// The purge comes before the first approval. One between the bot's last look and its push is out of its reach.
    fn rewrite(&mut self, world: &mut World) {
        let has_a_card = world.history.iter().filter_map(|it| marker_of(&it.body)).any(|key| key.starts_with("card:"));
        if world.purged.is_none() && (has_a_card || world.one_in(40)) {
            world.purged = world.tip(TRUNK);
            world.project.git(&["reset", "--hard", "HEAD^"]);
            announce_the_move(world, "rewritten");
        } else if world.purged.is_some() && self.harmless_pushes < 2 && world.one_in(10) {
            self.push_something_harmless(world);
        }
    }

    fn follow(&mut self, world: &mut World) {
        let Some((pull, head)) = world.open_pull().map(|it| (it.id, world.tip(it.branch.as_ref().unwrap()).unwrap()))
        else {
            return;
        };
        match world.own_checks.iter().find(|(judged, _)| *judged == head).map(|(_, has_passed)| *has_passed) {
            None => {
                let has_passed = !world.own_checks.is_empty();
                world.own_checks.push((head.clone(), has_passed));
                world.trace.push(format!("CI on {head}: {has_passed}"));
                world.changes += 1;
                let checked = ForgeEventKind::Checked { key: head.to_string(), commit: head };
                world.announce(ThreadId::NONE, person(Role::Maintainer), checked);
            }
            Some(false) => {}
            Some(true) if self.merge_commands > 0 || self.conflicting_head.as_ref() == Some(&head) => {}
            Some(true) if !std::mem::replace(&mut self.has_considered_a_conflict, true) && world.one_in(2) => {
                self.conflicting_head = Some(head);
                world.project.commit(&[("add.sh", "add() {\n  a=$1 b=$2\n  echo $((0 + a - b))\n}\n")]);
                announce_the_move(world, "conflicting");
            }
            // The target is left alone from here on: a forge cannot be told onto which of its commits to merge.
            Some(true) => {
                match world.roll(4) {
                    0 => {}
                    1 => {
                        world.project.commit(&[(CLASHING, "Something relies on the old behaviour.\n")]);
                        announce_the_move(world, "clashing");
                    }
                    _ => self.push_something_harmless(world),
                }
                self.ask_for_the_merge(world, pull);
            }
        }
    }

    fn ask_for_the_merge(&mut self, world: &mut World, pull: ThreadId) {
        self.merge_commands += 1;
        let role = if world.one_in(2) { Role::Developer } else { Role::Maintainer };
        say(world, pull, role, "/crew merge");
    }

    fn push_something_harmless(&mut self, world: &mut World) {
        self.harmless_pushes += 1;
        let name = format!("neighbour-{}.txt", self.harmless_pushes);
        world.project.commit(&[(&name, &name)]);
        announce_the_move(world, &name);
    }
}

fn announce_the_move(world: &mut World, how: &str) {
    world.trace.push(format!("{TRUNK} moves: {how}"));
    world.changes += 1;
    world.announce(ThreadId::NONE, person(Role::Maintainer), ForgeEventKind::BranchMoved { key: how.into() });
}
