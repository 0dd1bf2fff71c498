//! All that lies outside the bot and outlives its crashes: the forge's threads, the model's bill, and luck.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{Guard, Trial};
use forgecrew_domain::check::CheckState;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::people::{Account, Role};
use forgecrew_forge::{Comment, ForgeEvent, ForgeEventKind, Listing, ThreadText};
use forgecrew_store::test_hooks;
use forgecrew_testkit::project::Project;

pub(super) const BOT: &str = "bot";
pub(super) const TRUNK: &str = "trunk";
/// A seed has no more faults than this, so that it comes to an end.
const MOST_FAULTS: u64 = 40;

pub(super) type Shared = Arc<Mutex<World>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Crash,
    LostCaches,
    ExpiredLeases,
    DoubledDelivery,
    ReorderedDelivery,
    LostDelivery,
    LostReply,
    RateLimit,
    Outage,
}

impl Fault {
    pub(super) const KINDS: usize = 9;
}

#[derive(Clone, Debug, Default)]
pub(super) struct FaultCounts {
    pub boundaries: u64,
    pub faults: BTreeMap<Fault, u64>,
}

impl FaultCounts {
    pub(super) fn add(&mut self, other: Self) {
        self.boundaries += other.boundaries;
        other.faults.into_iter().for_each(|(fault, count)| *self.faults.entry(fault).or_default() += count);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Service {
    Forge,
    Model,
}

/// An issue or a pull request.
pub(super) struct Topic {
    pub id: ThreadId,
    pub author: Account,
    pub text: ThreadText,
    pub opened: i64,
    pub state: Openness,
    pub branch: Option<String>,
    pub comments: Vec<Comment>,
}

pub(super) struct Merged {
    pub head: CommitId,
    /// Of the target's files afterwards.
    pub fingerprint: String,
}

pub(super) struct World {
    pub trial: Trial,
    dice: TestRng,
    /// One in so many occasions has a fault. `None` while none may strike.
    pub odds: Option<u64>,
    pub counts: FaultCounts,
    /// When each `Service` is back from its outage.
    down_until: [i64; 2],
    pub project: Project,
    pub topics: Vec<Topic>,
    /// Every comment as it was first posted, deleted ones too.
    pub history: Vec<Comment>,
    pub reactions: HashSet<CommentId>,
    pub checks: Vec<(CommitId, String, CheckState)>,
    /// Whether the repository's own CI has passed each commit that it has judged.
    pub own_checks: Vec<(CommitId, bool)>,
    /// What the bot has had the forge merge.
    pub merges: Vec<Merged>,
    /// The commit that has been dropped from the target's history.
    pub purged: Option<CommitId>,
    pub undelivered: Vec<ForgeEvent>,
    /// How many replies the model has billed.
    pub billed: u64,
    /// Counts all that happens here, so that the schedule can tell when nothing does.
    pub changes: u64,
    pub trace: Vec<String>,
}

/// Each person is named after their role.
pub(super) fn person(role: Role) -> Account {
    account(&format!("{role:?}").to_lowercase())
}

pub(super) fn account(login: &str) -> Account {
    Account { id: AccountId::new(login), login: login.into() }
}

pub(super) fn role_of(account: &Account) -> Role {
    [Role::Developer, Role::Maintainer].into_iter().find(|role| person(*role) == *account).unwrap_or(Role::Viewer)
}

pub(super) fn listing() -> Listing {
    Listing { id: RepoId::new(1), name: "team/app".into() }
}

/// The key of a text's marker.
pub(super) fn marker_of(text: &str) -> Option<&str> {
    text.trim_end().lines().next_back()?.strip_prefix("<!-- forgecrew:")?.strip_suffix(" -->")
}

impl World {
    pub(super) fn new(trial: Trial, project: Project) -> Self {
        let mut world = Self {
            trial,
            dice: TestRng::from_seed(RngAlgorithm::ChaCha, &trial.seed.to_le_bytes().repeat(4)),
            odds: None,
            counts: FaultCounts::default(),
            down_until: [0; 2],
            project,
            topics: Vec::new(),
            history: Vec::new(),
            reactions: HashSet::new(),
            checks: Vec::new(),
            own_checks: Vec::new(),
            merges: Vec::new(),
            purged: None,
            undelivered: Vec::new(),
            billed: 0,
            changes: 0,
            trace: Vec::new(),
        };
        world.odds = Some([40, 100, 250][world.roll(3)]).filter(|_| trial.only_crash_at.is_none());
        world
    }

    pub(super) fn roll(&mut self, sides: usize) -> usize {
        self.dice.next_u64() as usize % sides
    }

    pub(super) fn one_in(&mut self, sides: usize) -> bool {
        self.roll(sides) == 0
    }

    /// `weight` makes it that much likelier than the odds.
    pub(super) fn strikes(&mut self, fault: Fault, weight: u64) -> bool {
        let odds = self.odds.filter(|_| self.counts.faults.values().sum::<u64>() < MOST_FAULTS);
        let strikes = odds.is_some_and(|odds| self.dice.next_u64() % odds < weight);
        if strikes {
            self.note(fault);
        }
        strikes
    }

    pub(super) fn note(&mut self, fault: Fault) {
        *self.counts.faults.entry(fault).or_default() += 1;
        self.changes += 1;
        self.trace.push(format!("! {fault:?}"));
    }

    /// Why a request is turned away: for how long it is limited, or else it is down.
    pub(super) fn turns_away(&mut self, service: Service) -> Option<Option<Duration>> {
        let now = test_hooks::NOW.get().unwrap();
        let weight = [1, 4][service as usize];
        if now < self.down_until[service as usize] && self.odds.is_some() {
            self.changes += 1;
        } else if self.strikes(Fault::RateLimit, weight) {
            return Some(Some(Duration::from_secs(30)));
        } else if self.one_in(3) && self.strikes(Fault::Outage, weight) {
            self.down_until[service as usize] = now + 20_000;
        } else {
            return None;
        }
        Some(None)
    }

    pub(super) fn topic(&mut self, thread: ThreadId) -> &mut Topic {
        &mut self.topics[thread.number() as usize - 1]
    }

    /// With a branch, it is a pull request.
    pub(super) fn open(&mut self, author: Account, text: ThreadText, branch: Option<String>) -> ThreadId {
        let number = self.topics.len() as u64 + 1;
        let id = if branch.is_some() { ThreadId::Pull(number) } else { ThreadId::Issue(number) };
        self.trace.push(format!("{} opens {id}: {}", author.login, text.title));
        let opened = Timestamp::now().as_second();
        self.topics.push(Topic { id, author, text, opened, state: Openness::Open, branch, comments: Vec::new() });
        id
    }

    pub(super) fn comment(&mut self, thread: ThreadId, author: Account, body: &str) -> Comment {
        let at = Moment { second: Timestamp::now().as_second(), order: self.history.len() as u64 + 1 };
        let id = CommentId::new(at.order);
        self.trace.push(format!("{} writes in {thread}: {}", author.login, marker_of(body).unwrap_or(body)));
        let comment = Comment {
            url: format!("https://forge.test/{id}"),
            id,
            author,
            body: body.into(),
            at,
            edited: false,
            updated: at.second,
        };
        self.history.push(comment.clone());
        self.topic(thread).comments.push(comment.clone());
        self.changes += 1;
        comment
    }

    /// As the bot reads them.
    pub(super) fn comments(&mut self, thread: ThreadId) -> Vec<Comment> {
        let mut comments = self.topic(thread).comments.clone();
        let is_blind = self.trial.removed == Some(Guard::MarkerLookUp);
        comments.retain(|comment| !is_blind || comment.author.login != BOT);
        comments
    }

    pub(super) fn announce(&mut self, thread: ThreadId, sender: Account, what: ForgeEventKind) {
        self.undelivered.push(ForgeEvent { repo: listing(), thread, sender, what, text: None });
    }

    pub(super) fn end(&mut self, thread: ThreadId, state: Openness, by: Account) {
        if self.topic(thread).state == Openness::Open {
            self.topic(thread).state = state;
            self.changes += 1;
            self.announce(thread, by, ForgeEventKind::ThreadStateChanged { key: "ended".into(), closed: true });
        }
    }

    /// It also closes the issue that the pull request names.
    pub(super) fn merge(&mut self, pull: ThreadId, by: Account) {
        let topic = self.topic(pull);
        let branch = topic.branch.clone().unwrap();
        let closes = topic.text.body.lines().find_map(|line| line.strip_prefix("Closes #")?.parse().ok());
        self.project.git(&["merge", "--no-ff", "--no-edit", &branch]);
        self.trace.push(format!("{pull} is merged"));
        self.end(pull, Openness::Merged, by.clone());
        closes.into_iter().for_each(|issue| self.end(ThreadId::Issue(issue), Openness::Closed, by.clone()));
        self.announce(ThreadId::NONE, by, ForgeEventKind::BranchMoved { key: pull.to_string() });
    }

    pub(super) fn open_pull(&self) -> Option<&Topic> {
        self.topics.iter().find(|it| it.branch.is_some() && it.state == Openness::Open)
    }

    pub(super) fn tip(&self, branch: &str) -> Option<CommitId> {
        forgecrew_git::resolve_in(self.project.path(), &format!("refs/heads/{branch}")).ok()
    }
}
