//! The projects of a monorepo, which of them a change touches, and the commands that go by a change's paths.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::gate::Patterns;
use crate::gate::proof::is_documentation;
use crate::text::Text;

/// One part of a monorepo, with its own paths and test command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    pub paths: Vec<String>,
    /// The names of the projects that this one depends on. A change to one of them is a change to this one too.
    pub needs: Vec<String>,
    pub test: Option<Text>,
    /// Patterns, from the repository's root, of the files in which `test` reports each test's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_report: Vec<String>,
    /// The time limit of the project's commands, if it has its own.
    pub seconds: Option<u64>,
    /// It was detected beside the repository's own `test`, which runs for any change all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_side_project: bool,
}

/// One test command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suite {
    /// The project that the command belongs to, or `None` for the repository's own test command.
    pub project: Option<String>,
    pub command: Text,
    pub seconds: Option<u64>,
}

/// A command that rewrites files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Formatter {
    pub command: Text,
    /// Patterns of the files whose change makes the formatter run. With none, any change does.
    pub paths: Vec<String>,
    pub seconds: Option<u64>,
    /// The formatter was detected and nobody asked for it, so its failure is not reported.
    pub optional: bool,
}

/// What the formatters made of the developer's work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Formatted {
    pub tree: crate::ids::TreeId,
    /// The files that the formatters changed.
    pub paths: Vec<String>,
    pub failure: Option<Text>,
}

impl Suite {
    /// The suite of the repository's own test command.
    pub fn whole(command: &Text) -> Self {
        Self { project: None, command: command.clone(), seconds: None }
    }
}

impl Project {
    pub fn suite(&self) -> Option<Suite> {
        Some(Suite { project: Some(self.name.clone()), command: self.test.clone()?, seconds: self.seconds })
    }
}

impl Formatter {
    /// Those of the paths that the formatter is for.
    pub fn concerns(&self, paths: &[String]) -> Vec<String> {
        let patterns = Patterns::new(&self.paths);
        paths.iter().filter(|path| self.paths.is_empty() || patterns.matches(path)).cloned().collect()
    }
}

/// A monorepo's projects, with their path patterns compiled.
pub struct Projects<'a>(Vec<(&'a Project, Patterns)>);

impl<'a> Projects<'a> {
    pub fn new(all: &'a [Project]) -> Self {
        Self(all.iter().map(|project| (project, Patterns::new(&project.paths))).collect())
    }

    /// The names of the projects that a path belongs to. More than one is a fault in the settings.
    pub fn owners(&self, path: &str) -> Vec<&'a str> {
        self.0.iter().filter(|(_, patterns)| patterns.matches(path)).map(|(project, _)| project.name.as_str()).collect()
    }

    /// The name of this project, and those of all that it needs, however indirectly.
    pub fn inputs(&self, name: &'a str) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                let own = self.0.iter().filter(|(project, _)| project.name == name);
                pending.extend(own.flat_map(|(project, _)| &project.needs).map(String::as_str));
            }
        }
        found
    }

    /// The names of the projects that have tests, and of all that they need.
    pub fn tested(&self) -> BTreeSet<&'a str> {
        let with_tests = self.0.iter().filter(|(project, _)| project.test.is_some());
        with_tests.flat_map(|(project, _)| self.inputs(&project.name)).collect()
    }

    /// The suites that a change to these paths has to pass. A file that no project's tests cover calls for the
    /// repository's own `test`. If there is none, such a file calls for every project's, unless it is documentation.
    pub fn suites<'p>(&self, test: Option<&Text>, paths: impl IntoIterator<Item = &'p String>) -> Vec<Suite> {
        let tested = self.tested();
        let mut touched = BTreeSet::new();
        let mut uncovered_paths = Vec::new();
        for path in paths {
            let owners = self.owners(path);
            if !owners.iter().any(|owner| tested.contains(owner)) {
                uncovered_paths.push(path);
            }
            touched.extend(owners);
        }
        let calls_for_all = test.is_none() && uncovered_paths.iter().any(|path| !is_documentation(path));
        let mut suites = Vec::new();
        for (project, _) in &self.0 {
            if calls_for_all || !self.inputs(&project.name).is_disjoint(&touched) {
                suites.extend(project.suite());
            }
        }
        if !uncovered_paths.is_empty() || self.0.iter().all(|(project, _)| project.is_a_side_project) {
            suites.extend(test.map(Suite::whole));
        }
        suites
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn project(name: &str, needs: &[&str]) -> Project {
        let needs = needs.iter().map(ToString::to_string).collect();
        Project {
            name: name.into(),
            paths: vec![format!("/{name}")],
            needs,
            test: Some(name.into()),
            test_report: Vec::new(),
            seconds: None,
            is_a_side_project: false,
        }
    }

    fn run(all: &[Project], test: Option<&str>, paths: &[&str]) -> String {
        let test = test.map(Text::from);
        let paths = Vec::from_iter(paths.iter().map(ToString::to_string));
        Vec::from_iter(Projects::new(all).suites(test.as_ref(), &paths).iter().map(|it| it.command.as_str())).join(" ")
    }

    #[test]
    fn a_change_calls_for_its_projects_and_those_that_need_them() {
        let all = [project("core", &[]), project("api", &["core"]), project("web", &["api"]), project("cli", &[])];
        assert_eq!(run(&all, None, &["web/src/api/x.js"]), "web");
        assert_eq!(run(&all, None, &["core/a.py", "README.md"]), "core api web");
        assert_eq!(run(&all, None, &["README.md"]), "");
        assert_eq!(run(&all, None, &["Makefile"]), "core api web cli");
        assert_eq!(run(&all, Some("rest"), &["Makefile", "cli/a"]), "cli rest");
        assert_eq!(run(&all, Some("rest"), &["cli/a"]), "cli");
        assert_eq!(run(&[], Some("rest"), &[]), "rest");
    }

    #[test]
    fn a_side_project_runs_besides_the_repositorys_own_tests() {
        let all = [Project { is_a_side_project: true, ..project("web", &[]) }];
        assert_eq!(run(&all, Some("rest"), &["web/a.js"]), "web rest");
        assert_eq!(run(&all, Some("rest"), &["a.py"]), "rest");
        assert_eq!(run(&all, Some("rest"), &[]), "rest");
    }

    #[test]
    fn a_project_with_no_tests_does_not_turn_tests_off() {
        let untested = |name| Project { test: None, ..project(name, &[]) };
        let all = [untested("core"), untested("tools"), project("api", &["core"]), project("cli", &[])];
        assert_eq!(run(&all, Some("rest"), &["tools/a.py"]), "rest");
        assert_eq!(run(&all, None, &["tools/a.py"]), "api cli");
        assert_eq!(run(&all, Some("rest"), &["core/a.py"]), "api");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(10),
            ..ProptestConfig::default()
        })]

        /// The projects may need each other in any way, cycles included.
        #[test]
        fn whatever_needs_a_project_that_runs_runs_too(
            needs in [0..5_usize, 0..5, 0..5, 0..5, 0..5],
            changed in 0..5_usize,
        ) {
            let names = ["a", "b", "c", "d", "e"];
            let all = Vec::from_iter(names.iter().zip(needs).map(|(name, need)| project(name, &[names[need]])));
            let ran = run(&all, None, &[&format!("{}/x", names[changed])]);
            prop_assert!(ran.contains(names[changed]));
            for (place, need) in needs.into_iter().enumerate().filter(|(place, _)| *place != changed) {
                prop_assert_eq!(ran.contains(names[place]), ran.contains(names[need]));
            }
        }
    }
}
