//! Reads which version of a toolchain a project names.
//! The least version that a manifest allows is left to the tools to enforce.

use super::files::RepoFiles;
use forgecrew_domain::text::regex;
use forgecrew_domain::toolchains::{
    BUN, DOTNET, GO, JAVA, NODE, PHP, PYTHON, RUBY, RUST, Tool, WantedVersion, version_in,
};

/// A tool, a file that names its version, and a pattern whose group has that. The first that fits counts.
const SOURCES: [(&Tool, &str, &str); 19] = [
    (&RUST, "rust-toolchain.toml", r#"(?m)^\s*channel\s*=\s*["']([0-9.]+)["']"#),
    (&RUST, "rust-toolchain", r#"(?m)^\s*(?:channel\s*=\s*["'])?([0-9]\.[0-9.]+)"#),
    (&PYTHON, ".python-version", r"(?m)^\s*(?:c?python[-@]?)?([0-9]\.[0-9.]+)"),
    (&NODE, ".nvmrc", r"(?m)^\s*v?([0-9.]+)"),
    (&NODE, ".node-version", r"(?m)^\s*v?([0-9.]+)"),
    (&NODE, "package.json", r#""node"\s*:\s*"[\^~]?v?([0-9]+)(?:\.[0-9x]+)*""#),
    (&BUN, ".bun-version", r"(?m)^\s*v?([0-9.]+)"),
    (&BUN, "package.json", r#""packageManager"\s*:\s*"bun@([0-9.]+)"#),
    (&GO, ".go-version", r"(?m)^\s*([0-9.]+)"),
    (&GO, "go.mod", r"(?m)^toolchain go([0-9.]+)"),
    (&JAVA, ".java-version", r"(?m)^\s*(?:[a-z0-9]+-)?(?:1\.)?([0-9]+)"),
    (&JAVA, ".sdkmanrc", r"(?m)^\s*java\s*=\s*([0-9]+)"),
    (&JAVA, "build.gradle.kts", r"(?:JavaLanguageVersion\.of|jvmToolchain)\(([0-9]+)\)"),
    (&JAVA, "build.gradle", r"(?:JavaLanguageVersion\.of|jvmToolchain)\(([0-9]+)\)"),
    (&RUBY, ".ruby-version", r"(?m)^\s*(?:ruby-)?([0-9.]+)"),
    (&RUBY, "Gemfile", r#"(?m)^ruby\s+["'](?:~>\s*)?([0-9.]+)"#),
    (&PHP, ".php-version", r"(?m)^\s*([0-9.]+)"),
    (&PHP, "composer.json", r#""platform"\s*:\s*\{[^}]*"php"\s*:\s*"([0-9]+\.[0-9]+)"#),
    (&DOTNET, "global.json", r#""sdk"\s*:\s*\{[^}]*"version"\s*:\s*"([0-9]+\.[0-9]+)"#),
];

/// What the project's own folder says comes before what the top of the repository does.
pub(super) fn wanted(repo: &RepoFiles, folder: &str, tool: &'static Tool) -> Option<WantedVersion> {
    named_in(&repo.within(folder), tool).or_else(|| named_in(repo, tool))
}

fn named_in(files: &RepoFiles, tool: &'static Tool) -> Option<WantedVersion> {
    let names = tool.names.join("|");
    // A vendor may come first, as in `java temurin-21.0.2`.
    let in_a_list = format!(r#"(?m)^\s*(?:{names})(?:\s+|\s*=\s*["'])(?:[a-z]+-)?([0-9][0-9.]*)"#);
    let of_its_own = SOURCES.iter().filter(|(of, ..)| *of == tool).map(|(_, file, pattern)| (*file, *pattern));
    let mut sources = [".tool-versions", "mise.toml", ".mise.toml"]
        .map(|file| (file, in_a_list.as_str()))
        .into_iter()
        .chain(of_its_own);
    sources.find_map(|(file, pattern)| {
        let text = files.text(file)?;
        let version = version_in(regex(pattern).captures(&text)?.get(1)?.as_str())?.to_owned();
        Some(WantedVersion { tool, version, file: files.full_path(file) })
    })
}
