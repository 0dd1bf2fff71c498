//! The sandbox that a person asks for, in `forgecrew.toml` or with `--sandbox`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    #[default]
    Auto,
    Bubblewrap,
    Docker,
    Broker,
    Runner,
    None,
}

impl SandboxKind {
    const ALL: [Self; 6] = [Self::Auto, Self::Bubblewrap, Self::Docker, Self::Broker, Self::Runner, Self::None];

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Bubblewrap => "bubblewrap",
            Self::Docker => "docker",
            Self::Broker => "broker",
            Self::Runner => "runner",
            Self::None => "none",
        }
    }
}

impl FromStr for SandboxKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const REMEDY: &str = "use `auto`, `bubblewrap`, `docker`, `broker`, `runner` or `none`";
        let name = text.trim().to_ascii_lowercase();
        if let Some(kind) = Self::ALL.into_iter().find(|kind| kind.name() == name) {
            return Ok(kind);
        }
        let distances = Self::ALL.into_iter().map(|kind| (strsim::damerau_levenshtein(kind.name(), &name), kind));
        match distances.min_by_key(|(distance, _)| *distance) {
            Some((..=2, nearest)) => Err(format!("there is no such sandbox; did you mean `{nearest}`?")),
            _ => Err(format!("there is no such sandbox; {REMEDY}")),
        }
    }
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
