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
use crate::workspace::Query;
use crate::{SandboxSpec, Setup, as_base64};
use forgecrew_domain::checkout::Supplies;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::Manifest;
use forgecrew_git::lfs::Pointer;

/// Raise this when an older runner would misread a message.
pub const PROTOCOL: u32 = 2;
/// A reply of this size holds the largest checkpoint, in base64.
pub const MOST_REPLY_BYTES: usize = 80 << 20;

/// Something that a runner can do. A runner names its capabilities among its offers, beside its owner's labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Bubblewrap,
    Docker,
    /// Its owner has named a folder with `--mirror`, to which finished work is copied.
    Mirror,
    /// Its own settings have the credentials of private package registries.
    Registries,
}

impl Capability {
    const ALL: [Self; 4] = [Self::Bubblewrap, Self::Docker, Self::Mirror, Self::Registries];

    /// This name is sent in `Hello::offers`, stored, and shown to people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Docker => "docker",
            Self::Mirror => "mirror",
            Self::Registries => "registries",
        }
    }
}

/// A runner sends this at each start, and again until it is paired.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub name: Segment,
    /// The runner's labels and capabilities.
    pub offers: Vec<Segment>,
    pub session: Segment,
    /// The repository in which the runner may be paired, such as `owner/app`.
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
    /// The calls that the runner has taken. The server answers once its open calls differ, or after a few seconds.
    pub working: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Open(Vec<i64>),
    /// The run of a CI job has ended or waits for a person, so the job can end.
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
    /// Asks what of a manifest the runner lacks.
    #[serde(rename = "survey")]
    FindMissing {
        repo: Segment,
        /// If this is set, the request is about that submodule's mirror.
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
    /// Records which submodules and LFS files the run's workspaces on this tree get.
    Supply {
        repo: Segment,
        run: Segment,
        tree: TreeId,
        supplies: Supplies,
    },
    BringUp {
        #[serde(rename = "order")]
        spec: SandboxSpec,
        is_proven: bool,
    },
    SetUp {
        #[serde(rename = "order")]
        spec: SandboxSpec,
        setup: Setup,
    },
    CheckSetup {
        #[serde(rename = "order")]
        spec: SandboxSpec,
        name: Segment,
        setup: Setup,
    },
    /// Starts a sandbox. The reply has the workspace's path, and how its build has failed if it has.
    Open {
        #[serde(rename = "order")]
        spec: SandboxSpec,
        name: Segment,
        tree: TreeId,
        setup: Option<Setup>,
    },
    #[serde(rename = "in_site")]
    InSandbox {
        run: Segment,
        name: Segment,
        task: SandboxTask,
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
    /// Copies finished work to the folder that the runner's owner may have named.
    Copy {
        repo: Segment,
        tree: TreeId,
        folders: Vec<Segment>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SandboxTask {
    Run {
        command: String,
        output_bytes: usize,
        seconds: Option<u64>,
    },
    ReplaceTheServer {
        command: Option<String>,
        output_bytes: usize,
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
    reads_back::<forgecrew_git::MissingObjects>(message);
    reads_back::<super::workspace::Checkpoint>(message);
    reads_back::<super::workspace::WorkspaceError>(message);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::executor::docker::engine::ContainerStatus;
    use crate::workspace::Written;

    #[test]
    fn names_on_the_wire_do_not_follow_the_names_in_rust() {
        fn check<T: Serialize + serde::de::DeserializeOwned>(message: Value) {
            assert_eq!(json!(serde_json::from_value::<T>(message.clone()).unwrap()), message);
        }
        let spec = json!({
            "run": "r1", "repo": "app", "environment": null, "stamp": "", "base": "a",
            "confinement": forgecrew_domain::environment::Confinement::default(),
            "command_seconds": 1, "output_bytes": 1,
        });
        check::<Request>(json!({ "bring_up": { "order": spec, "is_proven": true } }));
        check::<Request>(json!({ "open": { "order": spec, "name": "work", "tree": "b", "setup": null } }));
        check::<Request>(json!({ "in_site": { "run": "r1", "name": "work", "task": "list" } }));
        check::<Written>(json!({ "created": true, "left_out": "Dropping" }));
        check::<ContainerStatus>(json!({ "id": "c", "site": "r1-work", "state": "running" }));
    }
}
