//! Node projects. pnpm and Yarn are fetched through `npx`, so that Node is all that must be installed.

use serde_json::Value;

use super::{Detected, Project, found};

const IMAGE: &str = "node:22-bookworm";

pub fn detect(project: &Project) -> Option<Detected> {
    let manifest: Value = serde_json::from_str(&project.text("package.json")?).ok()?;
    let script = manifest["scripts"]["test"].as_str()?;
    if script.trim().is_empty() || script.contains("no test specified") {
        return None;
    }

    let (manager, version) = pinned_manager(&manifest).unwrap_or(if project.has("pnpm-lock.yaml") {
        ("pnpm", "10")
    } else if project.has("yarn.lock") {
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
        _ => return found("npm test", npm_setup(project, &manifest), IMAGE),
    };
    let install = format!("npx --yes {program} install{}", if project.has(lockfile) { frozen } else { "" });
    found(format!("npx --offline --yes {program} test"), vec![install], IMAGE)
}

/// The name and version in `"packageManager": "pnpm@9.1.0+sha512..."`.
fn pinned_manager(manifest: &Value) -> Option<(&str, &str)> {
    let (name, version) = manifest["packageManager"].as_str()?.split('+').next()?.split_once('@')?;
    let is_version = !version.is_empty() && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    is_version.then_some((name, version))
}

fn npm_setup(project: &Project, manifest: &Value) -> Vec<String> {
    let needs = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "workspaces"];
    if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        vec!["npm ci".into()]
    } else if needs.iter().any(|key| manifest.get(key).is_some()) {
        vec!["npm install --no-package-lock".into()]
    } else {
        Vec::new()
    }
}
