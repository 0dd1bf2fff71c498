//! What a made-up forge holds, and how people and the bot change it. The dialects put it into their own words.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::super::host::{Kind, Number};
use super::super::util::unique;

/// GitLab's numbers. On GitHub they are triage, write, maintain and admin.
pub const VIEWER: u64 = 20;
pub const DEVELOPER: u64 = 30;
pub const MAINTAINER: u64 = 40;
pub const OWNER: u64 = 50;

/// On GitLab, a title that starts so makes a draft.
pub const DRAFT: &str = "Draft: ";

pub struct World {
    pub kind: Kind,
    pub url: String,
    pub folder: tempfile::TempDir,
    pub clock: i64,
    pub last_id: u64,
    /// A deleted account is not here.
    pub users: HashMap<u64, String>,
    pub bot: u64,
    pub projects: Vec<Project>,
    pub tokens: Vec<Token>,
    pub app: Option<App>,
    pub deliveries: Vec<Delivery>,
    pub requests: Vec<Logged>,
    /// Until when an installation, or with 0 a plain token, is rate-limited.
    pub limited: HashMap<u64, i64>,
    /// So many of the next reads fail with 502.
    pub flaky_reads: u32,
    pub largest_page: usize,
    pub quirks: super::quirks::Quirks,
    /// What a real forge would have punished, and where we differ from its description.
    pub violations: Vec<String>,
}

#[derive(Default)]
pub struct Project {
    pub id: u64,
    pub name: String,
    pub old_names: Vec<String>,
    pub default_branch: String,
    pub members: HashMap<u64, u64>,
    pub installation: Option<Installation>,
    pub topics: Vec<Topic>,
    pub labels: Vec<String>,
    /// Their titles. The first has the number 1.
    pub milestones: Vec<String>,
    pub hooks: Vec<Hook>,
    pub checks: Vec<Check>,
    pub pipelines: Vec<super::gitlab::pipelines::Pipeline>,
    /// The CI jobs that were started: the workflow or the branch, and the run.
    pub jobs: Vec<(String, String)>,
    /// The protected branches, each with the approvals that a merge takes.
    pub protected: BTreeMap<String, u64>,
    pub has_merge_queue: bool,
    /// The branches into which nothing is merged that is behind them.
    pub require_updates: Vec<String>,
    /// Files that were put into issues, by the secret part of their addresses.
    pub uploads: HashMap<String, Vec<u8>>,
    /// How GitHub's merges ended, by their `uuid`.
    pub merges: HashMap<String, Value>,
}

impl Project {
    /// The last of each name in each suite, among the check runs or among the statuses.
    pub fn last_checks(&self, commit: &str, runs: bool) -> Vec<&Check> {
        let checks = self.checks.iter().filter(|check| check.commit == commit && check.is_run == runs);
        checks.map(|check| ((&check.name, check.suite), check)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn log(&self, job: &str) -> Option<Arc<str>> {
        self.checks.iter().find(|check| check.id.to_string() == job)?.log.clone()
    }
}

#[derive(Clone)]
pub struct Installation {
    pub id: u64,
    pub permissions: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Token {
    pub text: String,
    pub user: u64,
    pub scopes: String,
    /// An installation's token has the permissions that it was minted with, on one project or on all.
    pub installation: Option<Installation>,
    pub only_for: Option<u64>,
}

pub struct App {
    pub id: u64,
    pub owner: u64,
    pub hook: Option<Hook>,
    pub permissions: BTreeMap<String, String>,
    /// The code that its credentials can still be had for.
    pub code: Option<String>,
}

#[derive(Clone, Default)]
pub struct Hook {
    pub id: u64,
    pub url: String,
    pub secret: String,
    pub signs: bool,
    pub events: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Topic {
    pub id: u64,
    pub number: u64,
    pub pull: Option<Pull>,
    pub title: String,
    pub body: String,
    pub author: u64,
    pub closed: bool,
    pub closed_at: Option<i64>,
    pub confidential: bool,
    pub locked: bool,
    /// The number of the issue that it is a sub-issue of, or linked from, or else 0.
    pub parent: u64,
    pub milestone: Option<u64>,
    /// The numbers of the issues that it waits for.
    pub blockers: Vec<u64>,
    pub created: i64,
    pub updated: i64,
    pub labels: Vec<String>,
    pub notes: Vec<Note>,
    pub marks: Vec<Mark>,
    pub reviews: Vec<Note>,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub head: String,
    /// Its heads before that one, oldest first.
    pub earlier: Vec<String>,
    pub draft: bool,
    pub from_a_fork: bool,
    /// On GitHub, the branch at the bottom of the stack that it is in.
    pub stack: Option<String>,
    pub merged: bool,
    pub requested_reviewers: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct Note {
    pub id: u64,
    pub author: u64,
    pub body: String,
    pub created: i64,
    pub updated: i64,
    pub system: bool,
    pub internal: bool,
    pub reactions: Vec<String>,
    /// Those who have given it a 👍.
    pub thumbs: Vec<u64>,
    /// Set for a comment on a line: its path and number.
    pub place: Option<(String, u64)>,
    /// Set for a reply on a line: the first comment of its thread.
    pub reply_to: Option<u64>,
    /// Set for a review: `APPROVE`, `REQUEST_CHANGES` or `COMMENT`.
    pub verdict: String,
}

/// One file of a pull request's diff.
pub struct FileDiff {
    pub from: String,
    pub path: String,
    /// From its first hunk on.
    pub patch: String,
    /// The new file's lines that are in the patch, each with whether it is added.
    pub lines: BTreeMap<u64, bool>,
}

/// A label that was added or removed, or with no label the bot's assignment.
#[derive(Clone)]
pub struct Mark {
    pub id: u64,
    pub by: u64,
    pub label: Option<String>,
    pub added: bool,
    pub at: i64,
}

#[derive(Clone, Default)]
pub struct Check {
    pub id: u64,
    pub commit: String,
    pub name: String,
    /// `pending`, `success` or `failure`.
    pub state: String,
    /// All that was sent for it, the annotations of each request appended.
    pub sent: Value,
    /// Whether it is one of GitHub's check runs, and no status.
    pub is_run: bool,
    /// Set for a job of the forge's own CI.
    pub log: Option<Arc<str>>,
    /// GitHub's check suite or GitLab's pipeline, or else 0.
    pub suite: u64,
    /// For a job of GitHub Actions: its workflow, and the event that started that.
    pub workflow: Option<(u64, &'static str)>,
}

pub enum Change {
    Opened,
    Commented(Note),
    Edited(Note),
    /// The thread's own text was this before.
    Described(String),
    Marked(Mark),
    Reviewed(Note),
    Pushed,
    /// It became a draft, or ready.
    Drafted,
    /// It was closed, or reopened.
    Toggled,
}

#[derive(Clone)]
pub struct Delivery {
    pub id: u64,
    pub hook: Hook,
    pub event: String,
    pub payload: Value,
    pub at: i64,
    /// `None` until it has been tried, and 0 if nobody answered.
    pub status: Option<u16>,
}

pub struct Logged {
    pub method: String,
    pub path: String,
    pub status: u16,
    pub account: u64,
    pub at: i64,
}

/// A topic's place: its project's index, and its own.
pub type At = (usize, usize);

pub fn time(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

pub fn now() -> i64 {
    Timestamp::now().as_second()
}

impl World {
    pub fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Each thing happens in a second of its own, so that no test waits for the clock.
    pub fn tick(&mut self) -> i64 {
        self.clock = now().max(self.clock + 1);
        self.clock
    }

    pub fn sign_up(&mut self, login: String) -> u64 {
        let id = self.id();
        self.users.insert(id, login);
        id
    }

    pub fn token_for(&mut self, user: u64, scopes: &str) -> String {
        let text = format!("made-up-{}", unique());
        self.tokens.push(Token { text: text.clone(), user, scopes: scopes.into(), ..Token::default() });
        text
    }

    pub fn topic(&self, (project, topic): At) -> &Topic {
        &self.projects[project].topics[topic]
    }

    pub fn topic_mut(&mut self, (project, topic): At) -> &mut Topic {
        &mut self.projects[project].topics[topic]
    }

    /// GitHub has one series of numbers for both kinds, and GitLab two.
    pub fn find(&self, project: usize, Number { number, is_pull }: Number) -> Option<At> {
        let is_it =
            |topic: &Topic| topic.number == number && (self.kind != Kind::Gitlab || topic.pull.is_some() == is_pull);
        Some((project, self.projects[project].topics.iter().position(is_it)?))
    }

    pub fn level(&self, project: usize, user: u64) -> u64 {
        self.projects[project].members.get(&user).copied().unwrap_or(0)
    }

    pub fn git_dir(&self, project: usize) -> PathBuf {
        self.folder.path().join(format!("{}.git", self.projects[project].id))
    }

    pub fn git(&self, project: usize, arguments: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").arg("--git-dir").arg(self.git_dir(project)).args(arguments);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "Forge").env(format!("GIT_{role}_EMAIL"), "forge@example.test");
        }
        let output = git.output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().into())
    }

    pub fn head_of(&self, project: usize, branch: &str) -> Option<String> {
        self.git(project, &["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")])
    }

    /// Moves a pull request's own ref.
    pub fn point_at(&self, project: usize, pull: u64, commit: &str) {
        let series = if self.kind == Kind::Gitlab { "merge-requests" } else { "pull" };
        self.git(project, &["update-ref", &format!("refs/{series}/{pull}/head"), commit]).unwrap();
    }

    pub fn merge_base(&self, at: At, commit: &str) -> Option<String> {
        self.git(at.0, &["merge-base", &format!("refs/heads/{}", self.topic(at).pull.as_ref()?.base), commit])
    }

    /// `None` unless the commit is or was the pull request's head.
    pub fn diff(&self, at: At, commit: &str) -> Option<Vec<FileDiff>> {
        let pull = self.topic(at).pull.as_ref()?;
        pull.earlier.iter().chain([&pull.head]).find(|head| *head == commit)?;
        let base = self.merge_base(at, commit)?;
        let listed = self.git(at.0, &["diff", "-M", "-z", "--name-status", &base, commit])?;
        let (mut words, mut files) = (listed.split_terminator('\0'), Vec::new());
        while let Some(status) = words.next() {
            let from = words.next()?;
            let path = if status.starts_with('R') { words.next()? } else { from };
            let whole = self.git(at.0, &["--literal-pathspecs", "diff", "-M", &base, commit, "--", from, path])?;
            let patch = whole.find("\n@@ ").map_or("", |start| &whole[start + 1..]).to_owned();
            let (mut lines, mut number) = (BTreeMap::new(), 0);
            for row in patch.lines().filter(|row| !row.starts_with(['-', '\\'])) {
                if row.starts_with("@@ ") {
                    number = row.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
                } else {
                    lines.insert(number, row.starts_with('+'));
                    number += 1;
                }
            }
            files.push(FileDiff { from: from.into(), path: path.into(), patch, lines });
        }
        Some(files)
    }

    pub fn open(&mut self, project: usize, author: u64, title: &str, body: &str, pull: Option<Pull>) -> At {
        let is_sibling = |topic: &&Topic| self.kind != Kind::Gitlab || topic.pull.is_some() == pull.is_some();
        let number = self.projects[project].topics.iter().filter(is_sibling).count() as u64 + 1;
        if let Some(pull) = &pull {
            self.point_at(project, number, &pull.head);
        }
        let (id, created, title, body) = (self.id(), self.tick(), title.into(), body.into());
        let topics = &mut self.projects[project].topics;
        topics.push(Topic { id, number, pull, title, body, author, created, updated: created, ..Topic::default() });
        let at = (project, topics.len() - 1);
        self.announce(at, author, Change::Opened);
        at
    }

    pub fn note(&mut self, author: u64, body: &str) -> Note {
        let (id, created) = (self.id(), self.tick());
        Note { id, author, body: body.into(), created, updated: created, ..Note::default() }
    }

    pub fn add_note(&mut self, at: At, note: Note) -> Note {
        self.topic_mut(at).notes.push(note.clone());
        self.topic_mut(at).updated = note.created;
        // On GitHub, it is the review that is announced.
        if !note.system && (note.place.is_none() || self.kind == Kind::Gitlab) {
            self.announce(at, note.author, Change::Commented(note.clone()));
        }
        note
    }

    pub fn comment(&mut self, at: At, author: u64, body: &str) -> Note {
        let note = self.note(author, body);
        self.add_note(at, note)
    }

    pub fn comment_on_line(&mut self, at: At, author: u64, (path, line): (&str, u64), body: &str) -> Note {
        let note = Note { place: Some((path.into(), line)), ..self.note(author, body) };
        self.add_note(at, note)
    }

    /// `None` unless `first` begins a thread on a line.
    pub fn reply(&mut self, at: At, author: u64, first: u64, body: &str) -> Option<Note> {
        let place = self.note_mut(at, first).filter(|note| note.reply_to.is_none())?.place.clone()?;
        let note = Note { place: Some(place), reply_to: Some(first), ..self.note(author, body) };
        Some(self.add_note(at, note))
    }

    pub fn set_open(&mut self, at: At, by: u64, open: bool) {
        if self.topic(at).closed == open {
            let second = self.tick();
            let topic = self.topic_mut(at);
            (topic.closed, topic.closed_at) = (!open, (!open).then_some(second));
            self.touch(at, by, Change::Toggled);
        }
    }

    pub fn set_draft(&mut self, at: At, by: u64, draft: bool) {
        if self.kind == Kind::Gitlab {
            let title = &mut self.topic_mut(at).title;
            *title = format!("{}{}", if draft { DRAFT } else { "" }, title.trim_start_matches(DRAFT));
        }
        self.topic_mut(at).pull.as_mut().unwrap().draft = draft;
        self.touch(at, by, Change::Drafted);
    }

    pub fn review(&mut self, at: At, author: u64, verdict: &str, body: &str) -> Note {
        let review = Note { verdict: verdict.into(), ..self.note(author, body) };
        self.topic_mut(at).reviews.push(review.clone());
        self.touch(at, author, Change::Reviewed(review.clone()));
        review
    }

    /// On GitHub, a single comment on a line comes as a review with no words.
    pub fn wrap_in_a_review(&mut self, at: At, author: u64) {
        if self.kind != Kind::Gitlab {
            self.review(at, author, "COMMENT", "");
        }
    }

    /// Dates a change that has been made, and announces it.
    pub fn touch(&mut self, at: At, by: u64, change: Change) {
        self.topic_mut(at).updated = self.clock.max(now());
        self.announce(at, by, change);
    }

    /// GitLab's record of something that a person did.
    pub fn system_note(&mut self, at: At, author: u64, body: &str) {
        if self.kind == Kind::Gitlab {
            let note = Note { system: true, ..self.note(author, body) };
            self.add_note(at, note);
        }
    }

    pub fn note_mut(&mut self, at: At, id: u64) -> Option<&mut Note> {
        self.topic_mut(at).notes.iter_mut().find(|note| note.id == id)
    }

    pub fn edit_note(&mut self, at: At, by: u64, id: u64, body: &str) -> Option<Note> {
        let updated = self.tick();
        let note = self.note_mut(at, id)?;
        (note.body, note.updated) = (body.into(), updated);
        let note = note.clone();
        self.topic_mut(at).updated = updated;
        self.announce(at, by, Change::Edited(note.clone()));
        Some(note)
    }

    /// False if it was so already.
    pub fn mark(&mut self, at: At, by: u64, label: Option<&str>, added: bool) -> bool {
        if let Some(label) = label {
            if self.topic(at).labels.iter().any(|known| known == label) == added {
                return false;
            }
            let labels = &mut self.topic_mut(at).labels;
            labels.retain(|known| known != label);
            labels.extend(added.then(|| label.into()));
            if !self.projects[at.0].labels.iter().any(|known| known == label) {
                self.projects[at.0].labels.push(label.into());
            }
        }
        let mark = Mark { id: self.id(), by, label: label.map(Into::into), added, at: self.tick() };
        self.topic_mut(at).marks.push(mark.clone());
        self.topic_mut(at).updated = mark.at;
        self.announce(at, by, Change::Marked(mark));
        true
    }

    pub fn announce(&mut self, at: At, by: u64, change: Change) {
        let (event, payload) = match self.kind {
            Kind::Gitlab => super::gitlab::hooks::of(self, at, by, &change),
            _ => super::github::hooks::of(self, at, by, &change),
        };
        self.deliver(at.0, event, payload);
    }

    pub fn deliver(&mut self, project: usize, event: &str, payload: Value) {
        let app = self.app.as_ref().and_then(|app| app.hook.clone());
        let hooks =
            self.projects[project].hooks.iter().cloned().chain(app.filter(|_| !payload["installation"].is_null()));
        for hook in hooks.filter(|hook| hook.events.iter().any(|wanted| wanted == event)).collect::<Vec<_>>() {
            let (id, event, payload) = (self.id(), event.into(), payload.clone());
            self.deliveries.push(Delivery { id, hook, event, payload, at: now(), status: None });
        }
    }

    /// The last of each name.
    pub fn checks(&self, project: usize, commit: &str) -> BTreeMap<&str, &Check> {
        let checks = self.projects[project].checks.iter().filter(|check| check.commit == commit);
        checks.map(|check| (check.name.as_str(), check)).collect()
    }
}
