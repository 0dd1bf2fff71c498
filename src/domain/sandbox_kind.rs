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
    None,
}

impl SandboxKind {
    const ALL: [Self; 4] = [Self::Auto, Self::Bubblewrap, Self::Docker, Self::None];

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Bubblewrap => "bubblewrap",
            Self::Docker => "docker",
            Self::None => "none",
        }
    }
}

impl FromStr for SandboxKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const REMEDY: &str = "use `auto`, `bubblewrap`, `docker` or `none`";
        let name = text.trim().to_ascii_lowercase();
        if let Some(kind) = Self::ALL.into_iter().find(|kind| kind.name() == name) {
            return Ok(kind);
        }
        let near = Self::ALL.into_iter().find(|kind| strsim::damerau_levenshtein(kind.name(), &name) <= 2);
        Err(match (name.as_str(), near) {
            ("broker" | "runner", _) => format!("the `{name}` sandbox is not supported yet; {REMEDY}"),
            (_, Some(kind)) => format!("there is no such sandbox; did you mean `{kind}`?"),
            (_, None) => format!("there is no such sandbox; {REMEDY}"),
        })
    }
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
