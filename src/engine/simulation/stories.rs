//! What people ask for, in which repository, and what the model answers.

use std::path::Path;

use serde_json::json;

use super::hearing;
use super::world::{Service, Shared};
use forgecrew_testkit::crew::{Crew, GROWN};
use forgecrew_testkit::model::{Request, Script};
use forgecrew_testkit::project::{Project, SHELL};
use forgecrew_testkit::reply::{Reply, call, edit, http_error, run, verdict, write};

/// The installation's own, which each issue has pasted into it.
pub(super) const SECRETS: [&str; 2] = ["made-up-model-key-7f3a9c", "made-up-forge-token-41d8e2"];
/// Each reply costs exactly what is reserved for it, and a thrifty repository can afford this many.
pub(super) const AFFORDABLE: u64 = 3;
pub(super) const NOTE: (&str, &str) = ("notes.txt", "An early edit.\n");
pub(super) const GUARDED: &str = "AGENTS.md";
pub(super) const PURGED: &str = "purged.txt";
/// With this file on the target, the tests fail on an `add` that adds.
pub(super) const CLASHING: &str = "clashing.txt";

/// A command that tells one state of the files from another.
pub(super) const FINGERPRINT: &str = "cat add.sh *.txt | cksum";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Story {
    Fix,
    /// One is denied, and one has to be approved.
    Commands,
    /// The reviewer sends it back once.
    Corrected,
    /// On autopilot, it changes a guarded file.
    Ceiling,
    /// A person stops it, and has it go on.
    Stopped,
    /// The reviewer's calls all fail.
    Unreviewed,
    /// Three fixes share a budget that is too small.
    Thrifty,
    Plan,
    /// While the card waits, the target gains commits, and one that the work rests on is purged from it.
    Rewritten,
    /// A check fails on the pull request, the target moves under it, and people have the bot merge it.
    Followed,
    /// People ask for changes and ask questions, with commands and in plain words, at any moment.
    Talkative,
}

impl Story {
    pub(super) const ALL: [Self; 11] = [
        Self::Fix,
        Self::Commands,
        Self::Corrected,
        Self::Ceiling,
        Self::Stopped,
        Self::Unreviewed,
        Self::Thrifty,
        Self::Plan,
        Self::Rewritten,
        Self::Followed,
        Self::Talkative,
    ];

    pub(super) fn issues(self) -> usize {
        if self == Self::Thrifty { 3 } else { 1 }
    }

    pub(super) fn is_on_autopilot(self) -> bool {
        matches!(self, Self::Ceiling | Self::Unreviewed | Self::Thrifty | Self::Plan)
    }

    /// Its `tick.sh WORD` adds a line to `ticks`, so that what ran can be counted. Beside that file, `tested` gets
    /// a line for each set of files on which the tests pass.
    pub(super) fn project(self, ticks: &Path) -> Project {
        let settings = format!(
            "test = 'sh test.sh'\nautonomy = '{}'\n{}\nplan.promotion = 'automatic'\n\
             permissions = {{ allow = ['sh tick.sh'], ask = ['sh tick.sh asked'], deny = ['sh tick.sh denied'] }}",
            if self.is_on_autopilot() { "autopilot" } else { "supervised" },
            if self == Self::Thrifty { format!("budgets.month_usd = 0.{AFFORDABLE}5") } else { String::new() },
        );
        let tick = format!("echo \"$1\" >>'{}'\nenv\n", ticks.display());
        let files = if self == Self::Plan { &GROWN[..] } else { SHELL };
        let project = Project::new(&[files, &[(".crew/config.toml", &settings), ("tick.sh", &tick)]].concat());
        if matches!(self, Self::Rewritten | Self::Followed) {
            let test = format!(
                ". ./add.sh\necho 1..2\n\
                 if [ -e {CLASHING} ] && [ \"$(add 2 3)\" = 5 ]; then echo 'not ok 1 - fits'; bad=1; else echo 'ok 1 - fits'; fi\n\
                 if [ \"$(add 2 3)\" = 5 ]; then echo 'ok 2 - adds'; else echo 'not ok 2 - adds'; bad=1; fi\n\
                 [ -z \"$bad\" ] && echo \"$({FINGERPRINT})\" >>'{}'\n",
                ticks.with_file_name("tested").display()
            );
            project.commit(&[("test.sh", &test)]);
        }
        if self == Self::Rewritten {
            project.commit(&[(PURGED, "This should never have been pushed.\n")]);
        }
        project
    }

    pub(super) fn script(self, world: Shared) -> Script {
        let of_the_listener = world.clone();
        let crew = Crew::grown(&[(1, "core", &[]), (2, "cli", &[1])]).but(move |request, usual| {
            Some(self.through_the_provider(&world, request, |seed| {
                if self == Self::Plan { usual } else { self.answer(request, seed) }
            }))
        });
        crew.listener(move |request| self.through_the_provider(&of_the_listener, request, |_| hearing::listen(request)))
    }

    /// The provider may turn a request away, and bills each reply. `reply` is given the seed.
    fn through_the_provider(self, world: &Shared, request: &Request, reply: impl FnOnce(u64) -> Reply) -> Reply {
        let mut world = world.lock().unwrap();
        world.changes += 1;
        match world.turns_away(Service::Model) {
            Some(Some(_)) => http_error(429, "Slow down."),
            Some(None) => http_error(503, "Away."),
            None if self == Self::Unreviewed && request.is_review() => http_error(500, "The reviewer is broken."),
            None => {
                world.billed += 1;
                reply(world.trial.seed)
            }
        }
    }

    /// No developer makes one call twice.
    fn answer(self, request: &Request, seed: u64) -> Reply {
        if request.is_review() {
            let is_wanting = self == Self::Corrected && !request.text().contains("checked.txt");
            return verdict(if is_wanting { "changes_requested" } else { "approved" }, "So I find it.");
        }
        let turn = request.turn();
        let mend = edit("add.sh", "a - b", "a + b");
        let note = write(NOTE.0, NOTE.1);
        let done = call("report_done", json!({ "summary": format!("Make add() add, {turn}") }));
        match (self, turn) {
            (Self::Thrifty | Self::Unreviewed, 0) => note.and(mend).and(done),
            (Self::Commands, 0) => note.and(run("sh tick.sh denied")).and(run("sh tick.sh asked")),
            (Self::Ceiling, 0) => note.and(write(GUARDED, "Add.\n")),
            (_, 0) => note.and(run("sh tick.sh allowed")),
            (Self::Thrifty | Self::Unreviewed, _) => done,
            (_, 1) => mend.and(done),
            (Self::Followed, _) => {
                // Written whole, it also resolves a conflict.
                let source =
                    write("add.sh", &format!("# Turn {turn}.\nadd() {{\n  a=$1 b=$2\n  echo $((a + b))\n}}\n"));
                let leaves_the_approved_files = seed / Self::ALL.len() as u64 % 2 == 1;
                if leaves_the_approved_files {
                    source.and(write("extra.txt", "More.\n")).and(done)
                } else {
                    source.and(done)
                }
            }
            _ => write("checked.txt", &turn.to_string()).and(done),
        }
    }
}
