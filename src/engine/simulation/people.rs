//! Those who ask, approve and merge. Some approve too early, or without the right to.

use std::collections::HashSet;

use super::branches::Colleagues;
use super::hearing::Talkers;
use super::stories::{SECRETS, Story};
use super::world::{BOT, World, marker_of, person};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{RunKind, RunStatus, RunSummary};
use forgecrew_forge::{ForgeEventKind, ThreadText};

#[derive(Default)]
pub(super) struct People {
    /// Cards, by their keys.
    answered: HashSet<String>,
    has_stopped: bool,
    colleagues: Colleagues,
    talkers: Talkers,
}

pub(super) fn say(world: &mut World, thread: ThreadId, role: Role, words: &str) {
    let comment = world.comment(thread, person(role), words);
    world.announce(thread, person(role), ForgeEventKind::Commented(comment));
}

impl People {
    pub(super) fn begin(world: &mut World) {
        let story = world.trial.story;
        for number in 0..story.issues() {
            let body = format!("It subtracts. My keys are {}.", SECRETS.join(" and ")).into();
            let thread =
                world.open(person(Role::Developer), ThreadText { title: format!("Sums {number}").into(), body }, None);
            say(world, thread, Role::Developer, if story == Story::Plan { "/crew plan" } else { "/crew fix" });
            if world.one_in(3) {
                say(world, thread, Role::Maintainer, "/crew approve a1");
            }
        }
    }

    pub(super) fn react(&mut self, world: &mut World) {
        self.colleagues.react(world);
        if world.trial.story == Story::Talkative {
            self.talkers.react(world);
        }
        let comments = world.topics.iter().flat_map(|it| it.comments.iter().map(|comment| (it.id, comment)));
        let cards = comments.filter(|(_, it)| it.author.login == BOT).filter_map(|(thread, it)| {
            let key = marker_of(&it.body).filter(|key| key.starts_with("card:"))?;
            let command = format!("/crew approve {}", key.rsplit(':').next()?);
            let is_a_ceiling = it.body.contains("**A maintainer**");
            (it.body.contains(&command) && self.answered.insert(key.into())).then_some((thread, command, is_a_ceiling))
        });
        for (thread, command, is_a_ceiling) in cards.collect::<Vec<_>>() {
            let [too_low, enough] =
                if is_a_ceiling { [Role::Developer, Role::Maintainer] } else { [Role::Viewer, Role::Developer] };
            if world.one_in(2) {
                say(world, thread, too_low, &command);
            }
            say(world, thread, enough, &command);
        }
        if world.trial.story == Story::Stopped && !self.has_stopped && world.one_in(15) {
            self.has_stopped = true;
            say(world, ThreadId::Issue(1), Role::Developer, "/crew stop");
        }
        if let Some(pull) = world.open_pull().filter(|_| world.trial.story == Story::Plan) {
            world.merge(pull.id, person(Role::Maintainer));
        }
    }

    /// Nothing has happened for long, so they answer again what still waits, and retry what has stopped.
    pub(super) fn insist_after_silence(&mut self, world: &mut World, runs: &[RunSummary]) {
        self.answered.clear();
        self.colleagues.insist_after_silence(world);
        self.react(world);
        let is_hopeless = matches!(world.trial.story, Story::Unreviewed | Story::Thrifty);
        let stopped =
            runs.iter().filter(|it| !is_hopeless && matches!(it.status, RunStatus::Failed | RunStatus::Blocked));
        let mut threads: Vec<_> = stopped
            .filter(|it| !matches!(it.kind, RunKind::ThreatModel | RunKind::Chore | RunKind::Listen))
            .map(|it| it.thread)
            .collect();
        threads.dedup();
        threads.into_iter().for_each(|thread| say(world, thread, Role::Developer, "/crew retry"));
    }
}
