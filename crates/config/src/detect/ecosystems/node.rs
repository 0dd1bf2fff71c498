//! Node and bun projects. pnpm and Yarn are fetched through `npx`, so that Node is all that must be installed.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Commands, commands};
use crate::detect::files::{MAX_SAMPLED_FILES, RepoFiles};
use forgecrew_domain::paths::normalised_path;
use forgecrew_domain::text::regex;

/// Installs, but leaves the project's own install scripts, such as `prepare`, to `RUN_DEFERRED`.
const DEFER: &str = "node ~/.forgecrew/node_scripts.cjs defer";
const RUN_DEFERRED: &str = "node ~/.forgecrew/node_scripts.cjs run";
/// The usual folders of a build's output.
const OUTPUT_FOLDERS: [&str; 4] = ["dist", "build", "lib", "out"];

/// What a file loads, as in `require("x")`, `import("x")`, `import "x"` and `from "x"`.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| regex(r#"\b(?:require|import|from)\s*\(?\s*['"]([^'"\n]+)['"]"#));

pub(super) fn detect(repo: &RepoFiles) -> Option<Commands> {
    let manifest = repo.json("package.json");
    if test_script(&manifest).is_none() && !has_members_with_tests(repo, &manifest) {
        return None;
    }

    let (manager, version) = pinned_manager(&manifest).unwrap_or(if repo.has("pnpm-lock.yaml") {
        ("pnpm", "10")
    } else if repo.has("yarn.lock") {
        ("yarn", "1")
    } else {
        ("npm", "")
    });
    let (program, lockfile, frozen) = match manager {
        "pnpm" => (format!("pnpm@{version}"), "pnpm-lock.yaml", " --frozen-lockfile"),
        "yarn" if version.split('.').next() == Some("1") => {
            (format!("yarn@{version}"), "yarn.lock", " --frozen-lockfile")
        }
        "yarn" => (format!("--package @yarnpkg/cli-dist@{version} yarn"), "yarn.lock", " --immutable"),
        _ => {
            let is_locked = repo.has("package-lock.json") || repo.has("npm-shrinkwrap.json");
            let install = if is_locked { "npm ci" } else { "npm install --no-package-lock" };
            return with_manager(repo, &manifest, install, "npm");
        }
    };
    let install = format!("npx --yes {program} install{}", if repo.has(lockfile) { frozen } else { "" });
    with_manager(repo, &manifest, &install, &format!("npx --offline --yes {program}"))
}

fn with_manager(repo: &RepoFiles, manifest: &Value, install: &str, manager: &str) -> Option<Commands> {
    let run_build = format!("{manager} run build");
    let mut build = vec![RUN_DEFERRED];
    if has_build_that_nothing_runs(manifest) && tests_need_output(repo, manifest) {
        build.push(&run_build);
    }
    let arguments = match manager {
        _ if test_script(manifest).is_some() => "test",
        "npm" => "test --workspaces --if-present",
        _ if manager.contains("pnpm@") => "--recursive --no-bail test",
        _ if manager.contains("@yarnpkg") => "workspaces foreach --all run test",
        _ => "workspaces run test",
    };
    commands(&[&format!("{DEFER} {install}")], &build, format!("{manager} {arguments}"))
}

pub(super) fn with_bun(repo: &RepoFiles) -> Option<Commands> {
    let manifest = repo.json("package.json");
    let is_locked = repo.has("bun.lock") || repo.has("bun.lockb");
    let script = test_script(&manifest);
    let uses_bun = match pinned_manager(&manifest) {
        Some((manager, _)) => manager == "bun",
        None => is_locked || repo.has("bunfig.toml") || script.is_some_and(|script| script.starts_with("bun ")),
    };
    let test = match script {
        _ if !uses_bun => return None,
        // `bun run` would start bun by its own path, and so get round the hook that has it report each test.
        Some(script) if script.starts_with("bun test") && manifest["scripts"]["pretest"].is_null() => script,
        Some(_) => "bun run test",
        None if repo.paths().any(is_test) => "bun test",
        None => return None,
    };
    let needs_a_build = has_build_that_nothing_runs(&manifest) && tests_need_output(repo, &manifest);
    let install = if is_locked { "bun install --frozen-lockfile" } else { "bun install --no-save" };
    commands(&[install], if needs_a_build { &["bun run build"] } else { &[] }, test)
}

fn test_script(manifest: &Value) -> Option<&str> {
    let script = manifest["scripts"]["test"].as_str()?.trim();
    if script.is_empty() || script.contains("no test specified") { None } else { Some(script) }
}

fn has_members_with_tests(repo: &RepoFiles, manifest: &Value) -> bool {
    let is_a_workspace = !manifest["workspaces"].is_null() || repo.has("pnpm-workspace.yaml");
    let mut members = repo.paths().filter(|path| path.ends_with("/package.json")).take(MAX_SAMPLED_FILES);
    is_a_workspace && members.any(|path| test_script(&repo.json(path)).is_some())
}

fn has_build_that_nothing_runs(manifest: &Value) -> bool {
    let script = |name: &str| manifest["scripts"][name].as_str().unwrap_or_default().trim();
    let build = script("build");
    let runs_build = |text: &str| {
        let mut words = text.split(|c: char| c.is_whitespace() || "&;|\"'".contains(c));
        text.contains(build) || words.any(|word| word == "build")
    };
    !build.is_empty() && !["pretest", "test", "prepare", "postinstall"].into_iter().map(script).any(runs_build)
}

/// Whether the test script names a build's output, or a test loads it: by its path, or as a package's entry point.
fn tests_need_output(repo: &RepoFiles, manifest: &Value) -> bool {
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    let words = script.split(|c: char| c.is_whitespace() || "\"'".contains(c));
    if words.filter(|word| word.contains('/')).any(|word| is_output(repo, "", word)) {
        return true;
    }

    let built = built_packages(repo);
    for file in repo.paths().filter(|path| is_test(path)).take(MAX_SAMPLED_FILES) {
        let text = repo.text(file).unwrap_or_default();
        for import in IMPORT.captures_iter(&text) {
            let loaded = &import[1];
            let needs_output = if loaded.starts_with('.') {
                let path = normalised_path(folder_of(file), loaded);
                is_output(repo, folder_of(file), loaded) || built.iter().any(|it| path.as_ref() == Some(&it.folder))
            } else {
                built.iter().any(|it| loaded == it.name || loaded.starts_with(&format!("{}/", it.name)))
            };
            if needs_output {
                return true;
            }
        }
    }
    false
}

struct Package {
    name: String,
    folder: String,
}

/// The packages of the repository whose entry point is a build's output.
fn built_packages(repo: &RepoFiles) -> Vec<Package> {
    let manifests = repo.paths().filter(|path| path.rsplit('/').next() == Some("package.json"));
    let mut packages = Vec::new();
    for path in manifests.take(MAX_SAMPLED_FILES) {
        let manifest = repo.json(path);
        let entry_points = [strings_in(&manifest["main"]), strings_in(&manifest["exports"])].concat();
        if entry_points.iter().any(|entry| is_output(repo, folder_of(path), entry)) {
            let name = manifest["name"].as_str().unwrap_or_default().to_owned();
            packages.push(Package { name, folder: folder_of(path).to_owned() });
        }
    }
    packages
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(entries) => entries.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// Whether `path`, seen from `folder`, is in a folder that has an output's name and no file in git.
fn is_output(repo: &RepoFiles, folder: &str, path: &str) -> bool {
    let Some(path) = normalised_path(folder, path) else { return false };
    let mut prefix = String::new();
    for part in path.split('/').take_while(|part| *part != "node_modules") {
        // `./build` may also be `build.js`.
        let as_folder = format!("{prefix}{part}/");
        let as_file = format!("{prefix}{part}.");
        if OUTPUT_FOLDERS.contains(&part) && !repo.has_any_starting(&as_folder) && !repo.has_any_starting(&as_file) {
            return true;
        }
        prefix = as_folder;
    }
    false
}

fn is_test(path: &str) -> bool {
    let is_script = [".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"].iter().any(|it| path.ends_with(it));
    is_script && path.split(['/', '.']).any(|part| matches!(part, "test" | "tests" | "__tests__" | "spec"))
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

/// The name and version in `"packageManager": "pnpm@9.1.0+sha512..."`.
fn pinned_manager(manifest: &Value) -> Option<(&str, &str)> {
    let (name, version) = manifest["packageManager"].as_str()?.split('+').next()?.split_once('@')?;
    let is_version = !version.is_empty() && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if is_version { Some((name, version)) } else { None }
}
