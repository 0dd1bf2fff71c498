//! What a repository's maintainers have written for agents, and their template for pull requests.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use forgecrew_domain::ids::TreeId;
use forgecrew_domain::instructions::{Skill, imports_of};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Instructions;
use forgecrew_domain::text::{Text, clip};
use forgecrew_domain::{pull_template, roles};
use forgecrew_git::{Mirror, RepoError, Result};

/// In a folder that has both, the first counts.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// These stand for the top folder's where that has none.
const TOP_NAMES: [&str; 2] = [".claude/CLAUDE.md", ".github/copilot-instructions.md"];
/// For one file of instructions, with all that its imports import.
const MOST_IMPORTS: usize = 20;
const MOST_SKILLS: usize = 50;
/// The shallowest ones are taken.
const MOST_NESTED: usize = 100;
const MOST_BYTES: usize = 16_000;

pub(crate) struct Texts {
    pub instructions: Option<Instructions>,
    /// Outer folders come first.
    pub nested: Vec<Instructions>,
    pub imported: Vec<String>,
    pub skills: Vec<Skill>,
    pub guidance: Vec<(Agent, Text)>,
    pub pull_template: Option<Text>,
}

impl Texts {
    /// Blocking. `files` are the tree's.
    pub(crate) fn read(mirror: &Mirror, tree: &TreeId, files: &[String]) -> Result<Self> {
        let mut reader = Reader { mirror, tree, files, imported: BTreeSet::new() };
        let mut by_folder = BTreeMap::new();
        for (wanted, path) in NAMES.iter().flat_map(|name| files.iter().map(move |path| (name, path))) {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            if name.eq_ignore_ascii_case(wanted) {
                by_folder.entry((path.matches('/').count(), folder)).or_insert(path);
            }
        }
        let elsewhere = || TOP_NAMES.iter().find_map(|name| files.iter().find(|path| path.eq_ignore_ascii_case(name)));
        let instructions = match by_folder.remove(&(0, "")).or_else(elsewhere) {
            Some(file) => reader.with_its_imports(file, reader.text(file)?)?,
            None => None,
        };
        let mut nested = Vec::new();
        for file in by_folder.into_values() {
            if nested.len() < MOST_NESTED && instructions.as_ref().is_none_or(|top| top.file != *file) {
                nested.extend(reader.with_its_imports(file, reader.short_text(file)?)?);
            }
        }
        let mut skills = Vec::new();
        for file in files.iter().filter(|path| Skill::is_at(path)).take(MOST_SKILLS) {
            skills.extend(reader.short_text(file)?.map(|text| Skill::of(file, &text)));
        }
        let mut guidance = Vec::new();
        for (agent, path) in files.iter().filter_map(|path| Some((reader_of(path)?, path))) {
            guidance.extend(reader.text(path)?.map(|text| (agent, text)));
        }
        let pull_template = pull_template::find(files).map(|path| reader.short_text(path)).transpose()?.flatten();
        Ok(Self { instructions, nested, imported: Vec::from_iter(reader.imported), skills, guidance, pull_template })
    }
}

struct Reader<'a> {
    mirror: &'a Mirror,
    tree: &'a TreeId,
    files: &'a [String],
    imported: BTreeSet<String>,
}

impl Reader<'_> {
    fn text(&self, path: &str) -> Result<Option<Text>> {
        Ok(self.mirror.read(self.tree, path)?.map(|text| text.replace("\r\n", "\n").trim().into()))
    }

    /// No run fails for the length of these. But instructions that cannot be read must not be dropped unsaid.
    fn short_text(&self, path: &str) -> Result<Option<Text>> {
        match self.text(path) {
            Err(RepoError::FileTooLarge { .. }) => Ok(None),
            read => Ok(read?.map(|text| Text::from(&*clip(&text, MOST_BYTES))).filter(|text| !text.is_empty())),
        }
    }

    /// Each imported file follows once, under its path. The nearest come first.
    fn with_its_imports(&mut self, file: &str, text: Option<Text>) -> Result<Option<Instructions>> {
        let Some(text) = text else { return Ok(None) };
        let mut whole = text.to_string();
        let mut taken = vec![file.to_owned()];
        let mut wanted = VecDeque::from(imports_of(file, &text));
        while let Some(path) = wanted.pop_front() {
            if taken.len() > MOST_IMPORTS || taken.contains(&path) || !self.files.contains(&path) {
                continue;
            }
            // People also point at pictures in this way.
            let imported = match self.short_text(&path) {
                Err(RepoError::NotText(_)) => None,
                read => read?,
            };
            if let Some(imported) = imported {
                wanted.extend(imports_of(&path, &imported));
                whole.push_str(&format!("\n\n@{path}:\n{imported}"));
                self.imported.insert(path.clone());
            }
            taken.push(path);
        }
        Ok(Some(Instructions { file: file.to_owned(), text: whole.into() }))
    }
}

/// The agent whose instructions a file of the repository holds.
pub(crate) fn reader_of(path: &str) -> Option<Agent> {
    roles::named(path.to_lowercase().strip_prefix(".crew/agents/")?.strip_suffix(".md")?)
}
