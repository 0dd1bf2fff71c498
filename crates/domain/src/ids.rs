//! Identifiers, each a type of its own.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::environment::Segment;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl ToString) -> Self {
                Self(id.to_string())
            }

            #[allow(dead_code, reason = "not every id is ever needed as text")]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id!(
    /// A run's id. It has only lower-case letters and digits, so it is safe in a path, a branch and a container name.
    RunId
);
text_id!(
    /// The forge's own id of a repository, which outlives a rename. On the local forge, its path.
    RepoId
);
text_id!(AccountId);
text_id!(CommentId);
text_id!(CommitId);
text_id!(TreeId);

impl RunId {
    pub fn segment(&self) -> Segment {
        self.0.parse().expect("a run's id has only letters and digits")
    }
}

/// A repository, across all forges of an installation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RepoKey {
    /// The `NAME` of `[forges.NAME]`, or `local`.
    pub forge: String,
    pub id: RepoId,
}

impl RepoKey {
    /// The name of the forge that is a repository on disk.
    pub const LOCAL: &str = "local";

    /// Names the repository in a folder or a label, where its id might not be safe.
    pub fn segment(&self) -> Segment {
        short_hash(self.to_string(), 12).try_into().expect("hexadecimal digits make a segment")
    }

    pub fn is_local(&self) -> bool {
        self.forge == Self::LOCAL
    }
}

impl fmt::Display for RepoKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.forge, self.id)
    }
}

/// An issue or a pull request. Some forges number the two separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadId {
    Issue(u64),
    Pull(u64),
}

impl ThreadId {
    /// Stands in for a thread where there is none: in a local run, and in what concerns a repository as a whole.
    pub const NONE: Self = Self::Issue(0);

    pub fn number(self) -> u64 {
        match self {
            Self::Issue(number) | Self::Pull(number) => number,
        }
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Issue(number) => write!(f, "issue/{number}"),
            Self::Pull(number) => write!(f, "pull/{number}"),
        }
    }
}

/// An action that waited for a person, numbered within its run and written `a1`, `a2`, ...
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ActionId(pub u32);

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a{}", self.0)
    }
}

impl FromStr for ActionId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.strip_prefix(['a', 'A'])
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok())
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not an action's id, which looks like `a1`"))
    }
}

impl From<ActionId> for String {
    fn from(id: ActionId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ActionId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// When something happened, by the forge's clock. Forges date to the second, so `order` (the
/// forge's running number for entries of a thread, or 0) breaks a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub second: i64,
    pub order: u64,
}

impl Moment {
    pub const FIRST: Self = Self::unordered(i64::MIN);
    pub const LAST: Self = Self::unordered(i64::MAX);

    /// The moment of something that the forge does not number along with comments. Within the same second, it counts as
    /// earlier than any comment, such as an approval card.
    pub const fn unordered(second: i64) -> Self {
        Self { second, order: 0 }
    }
}

/// The first `bytes` bytes of the data's SHA-256, in hexadecimal.
pub fn short_hash(data: impl AsRef<[u8]>, bytes: usize) -> String {
    hex::encode(&Sha256::digest(data)[..bytes])
}
