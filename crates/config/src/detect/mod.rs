//! Works out how to set up, build and test a repository that does not say.
//!
//! Only `setup` has network, so it must fetch all that `build` and the tests need, into the workspace or the
//! sandbox's private home. The same commands run on every tree, so they name no dependency: the scripts of
//! `templates/sandbox/`, which every sandbox has in `~/.forgecrew/`, read the manifests.

mod ecosystems;
mod files;
mod hooks;
#[cfg(test)]
mod script_tests;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::BTreeSet;

use self::ecosystems::{Commands, ECOSYSTEMS, Ecosystem, Reach};
use self::files::RepoFiles;
pub(crate) use self::hooks::{Hooks, hooks};
use forgecrew_domain::dependencies::{is_in_a_side_folder, is_manifest};
use forgecrew_domain::projects::Project;
use forgecrew_domain::source_language::SourceLanguage;
use forgecrew_domain::toolchains::WantedVersion;

/// A project's folder lies at most this many levels below the top.
const MOST_LEVELS: usize = 2;
const MOST_PROJECTS: usize = 12;
/// What these hold is not the repository's own product.
const FOLDERS_OF_OTHERS: [&str; 12] = [
    "bench",
    "benchmarks",
    "deps",
    "external",
    "fuzz",
    "node_modules",
    "samples",
    "templates",
    "test",
    "tests",
    "third_party",
    "vendor",
];

/// The commands and the image that a repository's files suggest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    pub test: Option<String>,
    /// The commands that install the dependencies. They have network access, and build nothing of the project.
    pub setup: Vec<String>,
    /// The commands that build the project from the tree, without network access.
    pub build: Vec<String>,
    /// An image that has the toolchain, for when Docker is the only sandbox.
    pub image: Option<String>,
    /// The languages that `test` is for. Empty where it may run anything.
    pub languages: Vec<SourceLanguage>,
    /// The projects that `test` does not try: those of other ecosystems, and those in folders of their own.
    pub projects: Vec<DetectedProject>,
    pub versions: Vec<WantedVersion>,
    /// What is wrong with a manifest that cannot be read.
    pub broken_manifest: Option<String>,
    /// The formatter and the linter, which only `RepoConfig::detect` fills in.
    pub hooks: Hooks,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DetectedProject {
    /// Its `test` builds it first, so that only a change to it takes that time.
    pub project: Project,
    pub setup: Vec<String>,
}

/// One ecosystem's project in one folder, which is empty for the top.
struct Found {
    ecosystem: &'static Ecosystem,
    folder: String,
    commands: Commands,
}

/// `files` are all tracked paths, and `read` gives the decoded text of one.
pub fn detect(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Detected {
    let repo = RepoFiles::new(files, read);
    let mut found = projects_in(&repo);
    let Some(first) = found.first() else {
        return Detected { broken_manifest: ecosystems::broken_manifest(&repo), ..Detected::default() };
    };
    let version_of = |found: &Found| versions::wanted(&repo, &found.folder, found.ecosystem.tool?);
    let mut detected = Detected {
        image: Some((first.ecosystem.image)(version_of(first).as_ref().map(|wanted| wanted.version.as_str()))),
        broken_manifest: ecosystems::broken_manifest(&repo),
        ..Detected::default()
    };
    for wanted in found.iter().filter_map(version_of) {
        if !detected.versions.contains(&wanted) {
            detected.versions.push(wanted);
        }
    }
    if first.folder.is_empty() {
        let Found { ecosystem, commands, .. } = found.remove(0);
        detected.test = Some(commands.test);
        detected.setup = commands.setup;
        detected.build = commands.build;
        detected.languages = ecosystem.languages.to_vec();
    }
    let has_a_main_project = detected.test.is_some();
    detected.projects = found.iter().map(|one| as_a_project(one, &found, has_a_main_project)).collect();
    detected
}

/// Those at the top come first, in the order of `ECOSYSTEMS`.
fn projects_in(repo: &RepoFiles) -> Vec<Found> {
    let try_in = |folder: &str, files: &RepoFiles, ecosystem: &'static Ecosystem| {
        Some(Found { ecosystem, folder: folder.to_owned(), commands: (ecosystem.detect)(files)? })
    };
    let reaching = |reach: Reach| ECOSYSTEMS.iter().filter(move |ecosystem| ecosystem.reach == reach);

    let mut found: Vec<Found> = Vec::new();
    for ecosystem in ECOSYSTEMS.iter().filter(|ecosystem| ecosystem.reach != Reach::LooseFiles) {
        // Beside another project, a Makefile only wraps that project's commands.
        let is_of_use =
            if ecosystem.reach == Reach::Anything { found.is_empty() } else { !is_covered(ecosystem, &found) };
        if is_of_use {
            found.extend(try_in("", repo, ecosystem));
        }
        if found.iter().any(|one| one.ecosystem.reach == Reach::Anything) {
            return found;
        }
    }

    let at_the_top = found.len();
    for folder in folders_with_a_manifest(repo) {
        let files = repo.within(folder);
        for ecosystem in &ECOSYSTEMS {
            let is_around =
                |one: &&Found| one.folder.is_empty() || format!("{folder}/").starts_with(&format!("{}/", one.folder));
            let is_open = match ecosystem.reach {
                Reach::Subfolders => !is_covered(ecosystem, found.iter().filter(is_around)),
                Reach::OneModule => true,
                Reach::Anything | Reach::LooseFiles => false,
            };
            // Rust keeps its tests in any file.
            let has_tests = || ecosystem.name == "cargo" || files.paths().any(is_named_like_a_test);
            if is_open && found.len() < MOST_PROJECTS && has_tests() {
                found.extend(try_in(folder, &files, ecosystem));
            }
        }
    }

    let outside_of_the_projects = repo.without(found[at_the_top..].iter().map(|one| one.folder.as_str()));
    for ecosystem in reaching(Reach::LooseFiles) {
        if !is_covered(ecosystem, &found[..at_the_top]) {
            found.splice(at_the_top..at_the_top, try_in("", &outside_of_the_projects, ecosystem));
        }
    }
    found
}

fn is_named_like_a_test(path: &str) -> bool {
    let path = path.to_lowercase();
    path.contains("test") || path.contains("spec")
}

/// Whether one of these projects is in the ecosystem's language already.
fn is_covered<'a>(ecosystem: &Ecosystem, projects: impl IntoIterator<Item = &'a Found>) -> bool {
    projects.into_iter().any(|one| one.ecosystem.languages.first() == ecosystem.languages.first())
}

fn folders_with_a_manifest<'a>(repo: &RepoFiles<'a>) -> BTreeSet<&'a str> {
    let is_of_the_product = |folder: &str| {
        let is_plain = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
        let is_ours = |name: &str| {
            !name.starts_with(['.', '-', '_']) && !FOLDERS_OF_OTHERS.contains(&name.to_lowercase().as_str())
        };
        folder.split('/').count() <= MOST_LEVELS
            && folder.split('/').all(|name| is_plain(name) && is_ours(name))
            && !is_in_a_side_folder(folder)
    };
    let marks_a_project = |name: &str| is_manifest(name) || name.ends_with(".sln") || name.ends_with(".slnx");
    let in_folders = repo.paths().filter_map(|path| path.rsplit_once('/'));
    in_folders.filter(|(folder, name)| is_of_the_product(folder) && marks_a_project(name)).map(|it| it.0).collect()
}

fn as_a_project(found: &Found, all: &[Found], has_a_main_project: bool) -> DetectedProject {
    let Found { ecosystem, folder, commands } = found;
    let shares_its_folder = all.iter().filter(|other| other.folder == *folder).count() > 1;
    let name = match (folder.replace(['/', '.'], "-").to_lowercase(), shares_its_folder) {
        (folder, _) if folder.is_empty() => ecosystem.name.to_owned(),
        (folder, true) => format!("{folder}-{}", ecosystem.name),
        (folder, false) => folder,
    };
    let paths = if folder.is_empty() {
        let of_sources = ecosystem.languages[0].extensions().iter().map(|extension| format!("*.{extension}"));
        let of_others =
            all.iter().filter(|other| !other.folder.is_empty()).map(|other| format!("!/{}/**", other.folder));
        of_sources.chain(ecosystem.own_files.iter().map(ToString::to_string)).chain(of_others).collect()
    } else {
        vec![format!("/{folder}")]
    };
    let in_its_folder = |steps: &[String]| {
        if folder.is_empty() { steps.join(" && ") } else { format!("(cd {folder} && {})", steps.join(" && ")) }
    };

    let mut steps = Vec::new();
    if !commands.build.is_empty() {
        steps.push(format!("(. ~/.forgecrew/offline.sh && {})", commands.build.join(" && ")));
    }
    steps.push(commands.test.clone());
    let mut setup = Vec::new();
    if !commands.setup.is_empty() {
        // Work on the main project does not wait for a toolchain that it does not need.
        let excuse = if has_a_main_project {
            format!(" || echo 'The project {name} could not be set up.'")
        } else {
            String::new()
        };
        setup.push(format!("{}{excuse}", in_its_folder(&commands.setup)));
    }
    let project = Project {
        name,
        paths,
        needs: Vec::new(),
        test: Some(in_its_folder(&steps).into()),
        test_report: Vec::new(),
        seconds: None,
        is_a_side_project: has_a_main_project,
    };
    DetectedProject { project, setup }
}
