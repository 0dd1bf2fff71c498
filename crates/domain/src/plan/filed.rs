//! The current version of each artifact, and the order in which things happened to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::artifacts::{Architecture, Backlog, Brief, Election, Execution, Prototype, Rfcs, Threats};

macro_rules! artifacts {
    ($($name:ident: $kind:ident),* $(,)?) => {
        /// A document that one of a plan's agents delivers.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        pub enum Artifact { $($kind($kind)),* }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum ArtifactKind { $($kind),* }

        impl Artifact {
            pub fn kind(&self) -> ArtifactKind {
                match self { $(Self::$kind(_) => ArtifactKind::$kind),* }
            }

            pub fn parse(kind: ArtifactKind, value: serde_json::Value) -> serde_json::Result<Self> {
                match kind { $(ArtifactKind::$kind => serde_json::from_value(value).map(Self::$kind)),* }
            }
        }

        impl Artifacts {$(
            pub fn $name(&self) -> Option<&$kind> {
                match &self.get(ArtifactKind::$kind)?.artifact {
                    Artifact::$kind(it) => Some(it),
                    _ => None,
                }
            }
        )*}
    };
}

artifacts! {
    brief: Brief,
    backlog: Backlog,
    architecture: Architecture,
    election: Election,
    execution: Execution,
    threats: Threats,
    prototype: Prototype,
    rfcs: Rfcs,
}

/// The current version of each of a plan's artifacts. A logical clock orders what happens to them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Artifacts {
    entries: BTreeMap<ArtifactKind, FiledArtifact>,
    clock: u32,
}

/// An artifact with its version, which counts from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FiledArtifact {
    pub artifact: Artifact,
    pub version: u32,
    /// When the artifact was last filed, by the clock of `Artifacts`.
    pub filed: u32,
    /// When a filing last changed the artifact, by the same clock.
    pub changed: u32,
}

impl Artifacts {
    pub fn get(&self, kind: ArtifactKind) -> Option<&FiledArtifact> {
        self.entries.get(&kind)
    }

    pub fn all(&self) -> impl Iterator<Item = &FiledArtifact> {
        self.entries.values()
    }

    /// The current version, or 0 if no such artifact has been filed.
    pub fn version(&self, kind: ArtifactKind) -> u32 {
        self.get(kind).map_or(0, |entry| entry.version)
    }

    pub fn filed(&self, kind: ArtifactKind) -> u32 {
        self.get(kind).map_or(0, |entry| entry.filed)
    }

    pub fn changed(&self, kind: ArtifactKind) -> u32 {
        self.get(kind).map_or(0, |entry| entry.changed)
    }

    /// The version that this artifact would get. Filing the same content again makes no new version.
    pub fn version_of(&self, artifact: &Artifact) -> u32 {
        self.get(artifact.kind()).map_or(1, |old| old.version + u32::from(old.artifact != *artifact))
    }

    pub fn file(&mut self, artifact: Artifact, version: u32) {
        let kind = artifact.kind();
        let now = self.tick();
        let changed = if version == self.version(kind) { self.changed(kind) } else { now };
        self.entries.insert(kind, FiledArtifact { artifact, version, filed: now, changed });
    }

    /// Makes an artifact what it was at an earlier time. Its version only goes up.
    pub fn restore(&mut self, kind: ArtifactKind, earlier: &Self) {
        match earlier.get(kind) {
            Some(entry) => {
                let version = self.version_of(&entry.artifact);
                self.entries.insert(kind, FiledArtifact { version, ..entry.clone() });
            }
            None => drop(self.entries.remove(&kind)),
        }
    }

    pub fn now(&self) -> u32 {
        self.clock
    }

    pub fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }
}
