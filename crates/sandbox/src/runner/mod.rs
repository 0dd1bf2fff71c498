//! Runners: sandboxes on other people's machines. A runner only ever connects outwards. It asks which calls are
//! open for it, carries them out, and posts the replies. No message has a place for a token, a key or a path.

mod client;
mod copy;
mod delivery;
mod link;
mod remote;
mod worker;

use serde::{Deserialize, Serialize};

pub use self::client::{Connection, Ended};
pub use self::link::Link;
pub use self::worker::Worker;
use super::workspace::Query;
use super::{SandboxSpec, Setup, as_base64};
use forgecrew_domain::checkout::Supplies;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::Manifest;
use forgecrew_git::lfs::Pointer;

/// Raised when an older runner would misread a message.
pub const PROTOCOL: u32 = 2;
/// A checkpoint of the largest size fits, in base64.
pub const MOST_REPLY_BYTES: usize = 80 << 20;

/// Sent at each start, and again until the runner is paired.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub name: Segment,
    /// Its labels and capabilities.
    pub offers: Vec<Segment>,
    pub session: Segment,
    /// The repository in which it may be paired, such as `owner/app`.
    pub target: String,
    pub job: Option<Job>,
}

/// What a CI job has in place of a pairing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub run: Segment,
    pub id_token: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Welcome {
    Unpaired { code: String },
    Paired { id: String, repos: Vec<String> },
}

#[derive(Serialize, Deserialize)]
pub struct Poll {
    pub session: Segment,
    /// The calls that it has taken. The answer comes when the open ones are others, or after a few seconds.
    pub working: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Open(Vec<i64>),
    /// For a CI job: its run has ended, or waits for a person.
    Done,
}

/// All that a runner still has reason to keep.
#[derive(Serialize, Deserialize)]
pub struct Holdings {
    pub repos: Vec<Segment>,
    pub runs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// Gives what the runner lacks.
    Survey {
        repo: Segment,
        /// With this, it is about that submodule's mirror.
        submodule: Option<Segment>,
        manifest: Manifest,
    },
    Import {
        repo: Segment,
        submodule: Option<Segment>,
        #[serde(with = "as_base64")]
        pack: Vec<u8>,
    },
    ImportLfs {
        repo: Segment,
        submodule: Option<Segment>,
        run: Segment,
        pointer: Pointer,
        offset: u64,
        #[serde(with = "as_base64")]
        piece: Vec<u8>,
    },
    /// What the run's workspaces on this tree get.
    Supply {
        repo: Segment,
        run: Segment,
        tree: TreeId,
        supplies: Supplies,
    },
    BringUp {
        order: SandboxSpec,
        is_proven: bool,
    },
    SetUp {
        order: SandboxSpec,
        setup: Setup,
    },
    CheckSetup {
        order: SandboxSpec,
        name: Segment,
        setup: Setup,
    },
    /// Gives the workspace's path, and how its build has failed if it has.
    Open {
        order: SandboxSpec,
        name: Segment,
        tree: TreeId,
        setup: Option<Setup>,
    },
    InSite {
        run: Segment,
        name: Segment,
        task: SiteTask,
    },
    Clear {
        run: Segment,
    },
    Discard {
        repo: Segment,
    },
    Observe {
        repo: Segment,
    },
    /// Finished work, for the folder that the runner's owner may have named.
    Copy {
        repo: Segment,
        tree: TreeId,
        folders: Vec<Segment>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SiteTask {
    Run {
        command: String,
        output_bytes: usize,
        #[serde(default)]
        seconds: Option<u64>,
    },
    Read {
        path: String,
    },
    Write {
        path: String,
        #[serde(with = "as_base64")]
        content: Vec<u8>,
    },
    List,
    Search(Query),
    Checkpoint,
    LinksOut,
    IgnoredFiles,
    Close,
}

#[cfg(any(test, feature = "testing"))]
pub fn fuzz_messages(message: &[u8]) {
    use crate::testing::reads_back;
    reads_back::<Hello>(message);
    reads_back::<Welcome>(message);
    reads_back::<Poll>(message);
    reads_back::<Work>(message);
    reads_back::<Holdings>(message);
    reads_back::<Request>(message);
    reads_back::<forgecrew_git::Lacks>(message);
    reads_back::<super::workspace::Checkpoint>(message);
    reads_back::<super::workspace::WorkspaceError>(message);
}
