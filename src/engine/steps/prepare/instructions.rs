//! What a repository's maintainers have written for agents, and their template for pull requests.

use std::collections::BTreeMap;

use forgecrew_domain::ids::TreeId;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Instructions;
use forgecrew_domain::text::{Text, clip};
use forgecrew_domain::{pull_template, roles};
use forgecrew_git::{Mirror, RepoError, Result};

/// In a folder that has both, the first counts.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The shallowest ones are taken.
const MOST_NESTED: usize = 100;
const MOST_BYTES: usize = 16_000;

pub(crate) struct Texts {
    pub instructions: Option<Instructions>,
    /// Outer folders come first.
    pub nested: Vec<Instructions>,
    pub guidance: Vec<(Agent, Text)>,
    pub pull_template: Option<Text>,
}

impl Texts {
    /// Blocking. `files` are the tree's.
    pub(crate) fn read(mirror: &Mirror, tree: &TreeId, files: &[String]) -> Result<Self> {
        let text = |path: &str| {
            let tidy = |text: String| Text::from(text.replace("\r\n", "\n").trim());
            mirror.read(tree, path).map(|text| text.map(tidy))
        };
        // No run fails for the length of these. But instructions that cannot be read must not be dropped unsaid.
        let short = |path: &str| match text(path) {
            Err(RepoError::FileTooLarge { .. }) => Ok(None),
            read => read.map(|text| text.map(|it| Text::from(&*clip(&it, MOST_BYTES))).filter(|it| !it.is_empty())),
        };
        let mut by_folder = BTreeMap::new();
        for (wanted, path) in NAMES.iter().flat_map(|name| files.iter().map(move |path| (name, path))) {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            if name.eq_ignore_ascii_case(wanted) {
                by_folder.entry((path.matches('/').count(), folder)).or_insert(path);
            }
        }
        let instructions = match by_folder.remove(&(0, "")) {
            Some(file) => text(file)?.map(|text| Instructions { file: file.clone(), text }),
            None => None,
        };
        let mut nested = Vec::new();
        for file in by_folder.into_values() {
            if nested.len() < MOST_NESTED {
                nested.extend(short(file)?.map(|text| Instructions { file: file.clone(), text }));
            }
        }
        let mut guidance = Vec::new();
        for (agent, path) in files.iter().filter_map(|path| Some((reader_of(path)?, path))) {
            guidance.extend(text(path)?.map(|text| (agent, text)));
        }
        let pull_template = pull_template::find(files).map(|path| short(path)).transpose()?.flatten();
        Ok(Self { instructions, nested, guidance, pull_template })
    }
}

/// The agent whose instructions a file of the repository holds.
pub(crate) fn reader_of(path: &str) -> Option<Agent> {
    roles::named(path.to_lowercase().strip_prefix(".crew/agents/")?.strip_suffix(".md")?)
}
