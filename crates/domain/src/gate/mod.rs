//! The registry of gates. Each gives evidence about one commit, and counts towards one of two checks.

mod evidence;
pub mod proof;
pub mod review;
pub mod trial;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

pub use self::evidence::{Evidence, Finding, GateOutcome, Scan, ScanFault};
use super::change::{FileChange, FileStatus};
use super::check::{CheckName, Level};
use super::text::Text;

/// One check that a commit has to pass, as the built-in registry and the repository's settings define it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub kind: GateKind,
    pub check: CheckName,
    pub mode: GateMode,
    pub about: Text,
    /// Patterns of the files whose change makes the gate run. With none, any change does.
    /// For the proof gate, these are the files that count as tests.
    #[serde(default)]
    pub paths: Vec<String>,
    pub command: Option<Text>,
    #[serde(default)]
    pub format: Format,
    /// The lowest level at which a finding fails the gate.
    #[serde(default)]
    pub level: Level,
    /// Files that the command gets as the default branch has them, whatever the change does to them.
    #[serde(default)]
    pub trusted: Vec<String>,
    /// Nobody asked for the gate, so it is no fault if its program is not installed.
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub allow: Vec<Allowance>,
    /// The time limit of the monorepo project that the gate belongs to, if that has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    Secrets,
    Migrations,
    Branch,
    Tests,
    Proof,
    Command,
    Review,
    /// Holds an epic's acceptance criteria against its tests. Only a plan's runs have it.
    Acceptance,
}

impl GateKind {
    /// Whether the gate runs the change's code, and so needs its dependencies.
    pub fn needs_a_workspace(self) -> bool {
        matches!(self, Self::Tests | Self::Proof | Self::Command | Self::Review)
    }
}

/// What a gate's failure does: it blocks the change, or only warns. A gate that is off does not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateMode {
    Block,
    Warn,
    Off,
}

/// How a command gives its verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    ExitCode,
    /// The command prints a SARIF report on standard output.
    Sarif,
}

/// A false positive that the default branch's settings let through. A finding has to match every field that is set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub finding: Option<String>,
    pub rule: Option<String>,
    pub paths: Vec<String>,
    pub reason: Text,
}

/// The built-in gates, in the order in which they run.
pub fn built_in() -> Vec<Gate> {
    #[derive(Deserialize)]
    struct Registry {
        gate: Vec<Gate>,
    }
    toml::from_str::<Registry>(include_str!("../../../../templates/gates.toml")).expect("gates.toml is valid").gate
}

/// The proof gate, whose `paths` say which files are tests. If it is turned off, its built-in definition is used.
pub fn proof_among(gates: &[Gate]) -> Gate {
    let proof = gates.iter().cloned().chain(built_in()).find(|gate| gate.kind == GateKind::Proof);
    proof.expect("the proof is built in")
}

/// The name of the gate that the `lint` setting makes. That of a monorepo project is named `lint-PROJECT`.
pub const LINT: &str = "lint";

impl Gate {
    /// A gate that the repository defines itself, and that blocks by its command's exit code.
    pub fn of_command(name: &str, command: Option<Text>) -> Self {
        Self {
            name: name.into(),
            kind: GateKind::Command,
            check: CheckName::Qa,
            mode: GateMode::Block,
            about: Text::default(),
            paths: Vec::new(),
            command,
            format: Format::ExitCode,
            level: Level::Warning,
            trusted: Vec::new(),
            optional: false,
            allow: Vec::new(),
            seconds: None,
        }
    }

    pub fn of_acceptance() -> Self {
        Self { kind: GateKind::Acceptance, ..Self::of_command("acceptance criteria", None) }
    }

    pub fn is_a_linter(&self) -> bool {
        self.name.split('-').next() == Some(LINT)
    }

    /// The gate as it applies to the crew's own changes, which are held to a stricter standard than people's.
    pub fn for_the_crew(self) -> Self {
        match (self.kind, self.mode) {
            (GateKind::Secrets | GateKind::Tests | GateKind::Review, _) | (GateKind::Proof, GateMode::Warn) => {
                Self { mode: GateMode::Block, ..self }
            }
            _ => self,
        }
    }

    /// The changed files that match the gate's `paths`.
    pub fn concerns<'a>(&self, files: &'a [FileChange]) -> Vec<&'a FileChange> {
        let patterns = Patterns::new(&self.paths);
        let matches = |file: &&FileChange| file.paths().any(|path| self.paths.is_empty() || patterns.matches(path));
        files.iter().filter(matches).collect()
    }

    pub fn applies_to(&self, files: &[FileChange]) -> bool {
        match self.kind {
            GateKind::Migrations => !self.concerns(files).is_empty(),
            // A command that is handed files has nothing to do if they are all gone.
            GateKind::Command if self.takes_files() => {
                self.concerns(files).iter().any(|file| file.status != FileStatus::Deleted)
            }
            GateKind::Command => !self.concerns(files).is_empty(),
            GateKind::Secrets
            | GateKind::Branch
            | GateKind::Tests
            | GateKind::Proof
            | GateKind::Review
            | GateKind::Acceptance => true,
        }
    }

    /// Whether the gate's command is handed the changed files as arguments.
    pub fn takes_files(&self) -> bool {
        self.command.as_ref().is_some_and(|command| command.contains("$@"))
    }

    /// Marks each finding that an allowance covers with that allowance's reason.
    pub fn excuse(&self, findings: &mut [Finding]) {
        for allowance in &self.allow {
            let patterns = Patterns::new(&allowance.paths);
            let fits = |wanted: &Option<String>, actual: &str| {
                wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(actual))
            };
            for finding in findings.iter_mut() {
                let matches_path = finding.path.as_ref().is_some_and(|path| patterns.matches(path));
                if fits(&allowance.finding, &finding.id)
                    && fits(&allowance.rule, &finding.rule)
                    && (allowance.paths.is_empty() || matches_path)
                {
                    finding.allowed = Some(allowance.reason.clone());
                }
            }
        }
    }
}

/// Patterns of paths, as in `.gitignore`.
pub struct Patterns(Gitignore);

impl Patterns {
    /// Compiles patterns that have passed `check`. If one is invalid all the same, nothing matches.
    pub fn new(patterns: &[String]) -> Self {
        Self(Self::build(patterns).unwrap_or_else(|_| Gitignore::empty()))
    }

    pub fn check(pattern: &str) -> Result<(), String> {
        if pattern.starts_with('#') || pattern.contains(['\n', '\\']) {
            return Err("write one pattern, with `/` between folders".into());
        }
        Self::build(&[pattern.to_owned()]).map(drop).map_err(|error| error.to_string())
    }

    fn build(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            let line = match pattern.strip_prefix("./") {
                Some(from_root) => format!("/{from_root}"),
                None => pattern.clone(),
            };
            builder.add_line(None, &line)?;
        }
        builder.build()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.matched_path_or_any_parents(path.trim_start_matches('/'), false).is_ignore()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_gates_know_their_files() {
        let check = |name: &str, ours: &str, others: &str| {
            let patterns = Patterns::new(&built_in().into_iter().find(|gate| gate.name == name).unwrap().paths);
            ours.split(' ').for_each(|path| assert!(patterns.matches(path), "{name} misses {path}"));
            others.split(' ').for_each(|path| assert!(!patterns.matches(path), "{name} takes {path}"));
        };
        check(
            "proof",
            "test.sh tests/a/data.json src/a/tests.rs pkg/a_test.go web/a.spec.ts test_a.py src/test/java/A.java",
            "src/testing.py latest.py contest/a.py .github/workflows/test.yml pyproject.toml",
        );
        check("migrations", "migrations/1.sql a/db/migrate/1.sql prisma/migrations/1/m.sql V2__x.sql", "db/schema.sql");
        check("hadolint", "Dockerfile a/Dockerfile.dev a/web.Dockerfile", "Dockerfile.dockerignore docs/Dockerfile.md");
        check("compose", "compose.yaml a/docker-compose.prod.yml", "composer.yml .github/workflows/compose.yml");
        check("actionlint", ".github/workflows/ci.yml", "a/.github/workflows/ci.yml .github/workflows/a/b.yml");
    }
}
