//! The toolchains that projects ask for, how to install them, and what a package manager's complaint calls for.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::text::regex;

/// A program that a project may need.
#[derive(Debug, PartialEq, Eq)]
pub struct Tool {
    pub program: &'static str,
    /// Its names in `.tool-versions` and `mise.toml`. mise installs it by the first.
    pub names: &'static [&'static str],
    /// The command that prints its version.
    pub version_command: &'static str,
}

pub const RUST: Tool = Tool { program: "cargo", names: &["rust"], version_command: "rustc --version" };
pub const PYTHON: Tool = Tool { program: "python3", names: &["python"], version_command: "python3 --version" };
pub const NODE: Tool = Tool { program: "node", names: &["node", "nodejs"], version_command: "node --version" };
pub const BUN: Tool = Tool { program: "bun", names: &["bun"], version_command: "bun --version" };
pub const GO: Tool = Tool { program: "go", names: &["go", "golang"], version_command: "go version" };
pub const JAVA: Tool = Tool { program: "java", names: &["java"], version_command: "java -version 2>&1 | grep version" };
pub const RUBY: Tool = Tool { program: "ruby", names: &["ruby"], version_command: "ruby --version" };
pub const PHP: Tool = Tool { program: "php", names: &["php"], version_command: "php --version" };
pub const DOTNET: Tool =
    Tool { program: "dotnet", names: &["dotnet", "dotnet-core"], version_command: "dotnet --version" };
pub const ELIXIR: Tool = Tool { program: "mix", names: &["elixir"], version_command: "elixir --short-version" };

/// The version of a tool that a repository names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedVersion {
    pub tool: &'static Tool,
    /// Up to three numbers, such as `20` or `3.12.4`.
    pub version: String,
    /// The file that names it.
    pub file: String,
}

impl WantedVersion {
    /// Whether the version that the tool has printed is the wanted one. Another patch release is.
    pub fn is_met_by(&self, printed: &str) -> bool {
        let Some(found) = version_in(printed) else { return false };
        // Java 8 calls itself 1.8, and each later one is known by its first number.
        let (found, numbers) = if *self.tool == JAVA { (found.trim_start_matches("1."), 1) } else { (found, 2) };
        self.version.split('.').zip(found.split('.')).take(numbers).all(|(wanted, found)| wanted == found)
    }

    pub fn install_command(&self) -> String {
        if *self.tool == RUST {
            format!("rustup toolchain install {}", self.version)
        } else {
            format!("mise use --global {}@{}", self.tool.names[0], self.version)
        }
    }
}

/// The first version number in a text.
pub fn version_in(text: &str) -> Option<&str> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9]{1,4}(?:\.[0-9]{1,4}){0,2}"));
    VERSION.find(text).map(|found| found.as_str())
}

/// What a person has to do about a command that has failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    Install { program: String, command: &'static str },
    InstallAnotherVersion { program: &'static str, command: String },
    UpdateTheLockFile { command: &'static str },
}

/// Programs, and the command that installs them: Debian's package where that is recent enough for most projects.
const INSTALL_COMMANDS: [(&[&str], &str); 16] = [
    (&["bun"], "mise use --global bun"),
    (&["bundle", "rake", "rspec", "ruby"], "apt install ruby-full bundler"),
    (&["cargo", "rustc"], "apt install rustup && rustup default stable"),
    (&["cc", "g++", "gcc", "make"], "apt install build-essential"),
    (&["cmake", "ctest"], "apt install cmake build-essential"),
    (&["composer", "php"], "apt install composer php-xml php-mbstring"),
    (&["dotnet"], "mise use --global dotnet"),
    (&["elixir", "mix"], "apt install elixir erlang-dev"),
    (&["go"], "mise use --global go"),
    (&["gradle"], "mise use --global gradle"),
    (&["java"], "apt install default-jdk"),
    (&["just"], "mise use --global just"),
    (&["meson", "ninja"], "apt install meson build-essential"),
    (&["mvn"], "apt install maven default-jdk"),
    (&["node", "npm", "npx"], "apt install nodejs npm"),
    (&["python3"], "apt install python3 python3-venv"),
];

/// How package managers say that a lock file does not fit its manifest, and the command that makes it fit.
const OUTDATED_LOCK_FILES: [(&str, &str); 10] = [
    ("because --locked was passed", "cargo update --workspace"),
    ("package-lock.json or npm-shrinkwrap.json are in sync", "npm install"),
    ("ERR_PNPM_OUTDATED_LOCKFILE", "pnpm install"),
    ("Your lockfile needs to be updated", "yarn install"),
    ("The lockfile would have been modified", "yarn install"),
    ("lockfile had changes, but lockfile is frozen", "bun install"),
    ("missing go.sum entry", "go mod tidy"),
    ("(?:frozen|deployment) mode", "bundle install"),
    ("is not present in the lock file|does not satisfy your constraint", "composer update"),
    ("NU1004", "dotnet restore --force-evaluate"),
];

/// How tools say that they are not of the version that the project needs. The group has that version.
const OTHER_VERSIONS: [(&str, &Tool); 10] = [
    (r"requires rustc ([0-9.]+)", &RUST),
    (r"(?:syncing channel updates for '?|toolchain ')([0-9.]+|beta|nightly(?:-[0-9]{4}-[0-9]{2}-[0-9]{2})?)-", &RUST),
    (r"requires a different Python: \S+ not in '(?:[^']*>=? ?)?([0-9.]+)", &PYTHON),
    (r"pyenv: version `([0-9.]+)' is not installed", &PYTHON),
    (r"requires go >= ([0-9.]+)", &GO),
    (r"(?:invalid (?:target|source) release: |release version )([0-9]+)", &JAVA),
    (r"but your Gemfile specified [^0-9]*([0-9.]+)", &RUBY),
    (r"requires php [^0-9]*([0-9]+\.[0-9]+).*your php version", &PHP),
    (r"Requested SDK version: ([0-9.]+)", &DOTNET),
    (r"supports only Elixir [^0-9]*([0-9.]+)", &ELIXIR),
];

impl Remedy {
    /// `None` unless the output has one of the complaints that are known.
    pub fn for_output(output: &str) -> Option<Self> {
        let for_a_version = OTHER_VERSIONS.iter().find_map(|(complaint, tool)| {
            let version = regex(complaint).captures(output)?[1].trim_end_matches('.').to_owned();
            let command = WantedVersion { tool, version, file: String::new() }.install_command();
            Some(Self::InstallAnotherVersion { program: tool.names[0], command })
        });
        let for_a_lock_file = || {
            let (_, command) = OUTDATED_LOCK_FILES.iter().find(|(complaint, _)| regex(complaint).is_match(output))?;
            Some(Self::UpdateTheLockFile { command })
        };
        let for_a_program = || {
            let not_found = regex(r"(?m)([\w+]+)['’]?: (?:(?:command )?not found|No such file or directory)$");
            not_found.captures_iter(output).find_map(|found| Self::for_a_missing(&found[1]))
        };
        for_a_version.or_else(for_a_lock_file).or_else(for_a_program)
    }

    pub fn for_a_missing(program: &str) -> Option<Self> {
        let (_, command) = INSTALL_COMMANDS.iter().find(|(programs, _)| programs.contains(&program))?;
        Some(Self::Install { program: program.into(), command })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_patch_release_meets_a_version() {
        for (tool, version, printed, is_met) in [
            (&NODE, "20", "v20.20.2", true),
            (&NODE, "2", "v20.20.2", false),
            (&PYTHON, "3.11.2", "Python 3.11.7", true),
            (&PYTHON, "3.1", "Python 3.11.7", false),
            (&JAVA, "8", "openjdk version \"1.8.0_412\"", true),
            (&JAVA, "17.2", "openjdk version \"17.0.15\"", true),
            (&GO, "1.22", "sh: go: not found", false),
        ] {
            let wanted = WantedVersion { tool, version: version.into(), file: String::new() };
            assert_eq!(wanted.is_met_by(printed), is_met, "{version} by {printed}");
        }
    }

    #[test]
    fn a_known_complaint_has_its_command() {
        for (output, command) in [
            (
                "$ sh ~/.forgecrew/maven_fetch.sh mvn\nmaven_fetch.sh: 9: mvn: not found",
                Some("apt install maven default-jdk"),
            ),
            ("bash: line 3: bun: command not found\n", Some("mise use --global bun")),
            (
                "error: cannot update the lock file Cargo.lock because --locked was passed",
                Some("cargo update --workspace"),
            ),
            (
                "info: syncing channel updates for '1.79.0-x86_64-unknown-linux-gnu'",
                Some("rustup toolchain install 1.79.0"),
            ),
            (
                "Package 'a' requires a different Python: 3.11.7 not in '<4,>=3.13'",
                Some("mise use --global python@3.13"),
            ),
            ("go: go.mod requires go >= 1.99.0 (running go 1.26.3)", Some("mise use --global go@1.99.0")),
            ("cat: notes: No such file or directory", None),
        ] {
            let found = Remedy::for_output(output).map(|remedy| crate::text::plain(&remedy)["command"].clone());
            assert_eq!(found, command.map(Into::into), "{output}");
        }
    }
}
