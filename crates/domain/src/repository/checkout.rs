//! What a workspace needs besides its tree: submodules, the content of LFS files, and tags.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::environment::Segment;
use crate::ids::CommitId;
use crate::text::Text;

/// Something that `git clone --recurse-submodules` would give, and that a workspace lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unavailable {
    /// The path from the root of the workspace. For the repository's own tags it is `.`.
    pub path: String,
    pub kind: UnavailableKind,
    /// What is missing and why, and the remedy.
    pub cause: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnavailableKind {
    Submodule,
    LfsFile,
    Tags,
}

/// What was fetched for one tree of one run. A workspace gets the submodules that are listed here, and no others,
/// whatever else the mirror holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supplies {
    /// Each submodule comes before those that are nested in it.
    pub submodules: Vec<SuppliedSubmodule>,
    pub unavailable: Vec<Unavailable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuppliedSubmodule {
    /// The path from the root of the workspace.
    pub path: String,
    pub commit: CommitId,
    /// Names the mirror that holds it, among the submodules of the repository's mirror.
    pub store: Segment,
}

/// The people to whom a forge shows a repository or a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readers {
    Everyone,
    /// Accounts, and groups whose members the forge does not list. One name means the same people all over a forge.
    Only(BTreeSet<String>),
}

impl Readers {
    /// Whether all of `others` are known to be among these readers.
    pub fn include(&self, others: &Self) -> bool {
        match (self, others) {
            (Self::Everyone, _) => true,
            (Self::Only(_), Self::Everyone) => false,
            (Self::Only(these), Self::Only(others)) => these.is_superset(others),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_is_shown_only_where_each_reader_of_the_thread_can_read_it() {
        let readers = |names: &str| match names {
            "everyone" => Readers::Everyone,
            _ => Readers::Only(names.split(' ').map(Into::into).collect()),
        };
        for (of_the_submodule, of_the_thread, is_shown) in [
            ("everyone", "everyone", true),
            ("everyone", "ann", true),
            ("ann bob", "everyone", false),
            ("ann bob", "ann", true),
            ("ann bob", "ann bob", true),
            ("ann bob", "ann eve", false),
            ("ann", "ann hidden-team", false),
        ] {
            let found = readers(of_the_submodule).include(&readers(of_the_thread));
            assert_eq!(found, is_shown, "{of_the_submodule} for {of_the_thread}");
        }
    }
}
