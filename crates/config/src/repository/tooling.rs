//! A repository's commands: those of its settings, and those that are detected where the settings are silent.

use crate::detect::{Detected, Hooks, detect, hooks};
use crate::reader::Value;
use crate::{ConfigError, RepoConfig};
use forgecrew_domain::gate::{Gate, GateKind, GateMode, LINT, Patterns};
use forgecrew_domain::policy;
use forgecrew_domain::project_commands::ProjectCommands;
use forgecrew_domain::projects::{Formatter, Project, Projects};
use forgecrew_domain::text::Text;

/// The setting `format` or `lint`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hook {
    #[default]
    Detect,
    Off,
    Command(String),
}

impl Hook {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        match value.flag() {
            Ok(detects) => Ok(if detects { Self::Detect } else { Self::Off }),
            Err(_) => value.text().map(Self::Command),
        }
    }

    fn command(&self) -> Option<&String> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

impl RepoConfig {
    /// Whether the settings leave all of the project's commands to detection.
    pub fn names_no_commands(&self) -> bool {
        self.test.is_none() && self.setup.is_none() && self.build.is_none() && self.projects.is_empty()
    }

    /// Commands that an agent has found count only while the settings name none.
    pub fn with_found_commands(mut self, found: Option<ProjectCommands>) -> Self {
        if let Some(found) = found
            && self.names_no_commands()
        {
            self.test_report.extend(found.test_report.iter().cloned());
            self.found = Some(found);
        }
        self
    }

    /// The `test_report` that belongs to commands which an agent has found.
    pub fn found_test_report(&self) -> &[String] {
        self.found.as_ref().map_or(&[], |found| &found.test_report)
    }

    /// Detects what the settings leave open. It also checks that no file among `files` belongs to two projects.
    pub fn detect(&self, files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Result<Detected, ConfigError> {
        let all = self.projects();
        let projects = Projects::new(&all);
        if let Some((path, owners)) =
            files.iter().map(|path| (path, projects.owners(path))).find(|(_, it)| it.len() > 1)
        {
            return Err(ConfigError::new(format!(
                "In `{}`, the `paths` of the projects `{}` and `{}` overlap: both have `{path}`. Give each file to one \
                 project, as with a pattern that starts with `!`, and name it in the other's `needs`.",
                Self::FILE,
                owners[0],
                owners[1]
            )));
        }
        let mut detected = detect(files, read);
        if !all.is_empty() {
            // Each project of a monorepo has its own commands.
            detected = Detected { image: detected.image, versions: detected.versions, ..Detected::default() };
        }
        if let Some(found) = &self.found {
            detected = Detected {
                test: Some(found.test.to_string()),
                setup: found.setup.iter().map(Text::to_string).collect(),
                build: found.build.iter().map(Text::to_string).collect(),
                image: detected.image,
                versions: detected.versions,
                ..Detected::default()
            };
        }
        // `init` and `doctor` write the detected commands down, which makes them no choice of a person's.
        if self.test.is_some() && self.test != detected.test {
            detected.projects.clear();
            detected.languages.clear();
        }
        if self.setup.as_ref().is_some_and(|own| *own != detected.setup) {
            detected.projects.iter_mut().for_each(|project| project.setup.clear());
        }
        detected.hooks = self.wanted_hooks(hooks(files, read));
        Ok(detected)
    }

    /// Drops the detected hooks that the settings replace, turn off or restrict.
    fn wanted_hooks(&self, mut hooks: Hooks) -> Hooks {
        // Nobody asked for these commands, so they give way to the repository's rules.
        let is_restricted = |command: &Option<String>| {
            command.as_ref().is_some_and(|command| policy::is_restricted(command, &self.rules))
        };
        if is_restricted(&hooks.setup) {
            return Hooks::default();
        }
        if self.format != Hook::Detect || is_restricted(&hooks.format) {
            hooks.format = None;
        }
        let has_lint_gate = self.gates.iter().any(|gate| gate.name == LINT);
        if self.lint != Hook::Detect || has_lint_gate || is_restricted(&hooks.lint) {
            hooks.lint = None;
        }
        // `setup = []` says that nothing is to be installed.
        if self.setup == Some(Vec::new()) || (hooks.format.is_none() && hooks.lint.is_none()) {
            hooks.setup = None;
        }
        hooks
    }

    pub fn projects(&self) -> Vec<Project> {
        self.projects.iter().map(|it| it.project.clone()).collect()
    }

    /// Those of the settings, or else those that were detected.
    pub fn projects_with(&self, detected: &Detected) -> Vec<Project> {
        self.projects().into_iter().chain(detected.projects.iter().map(|it| it.project.clone())).collect()
    }

    /// All the `setup` commands, in order. `planned` is what a plan chose for a new repository.
    pub fn setup_with(&self, planned: Option<Vec<Text>>, detected: &Detected) -> Vec<Text> {
        let own = self.setup.as_deref().map(texts).or(planned).unwrap_or_else(|| texts(&detected.setup));
        let projects = self.projects.iter().flat_map(|it| texts(&it.setup));
        let detected_projects = detected.projects.iter().flat_map(|it| texts(&it.setup));
        own.into_iter().chain(projects).chain(detected_projects).chain(texts(detected.hooks.setup.as_slice())).collect()
    }

    /// All the `build` commands, in order. The detected build relies on what the detected setup installs, so it counts
    /// only where that setup is used.
    pub fn build_with(&self, has_planned_setup: bool, detected: &Detected) -> Vec<Text> {
        let uses_detected_setup = self.setup.is_none() && !has_planned_setup;
        let mut commands = match &self.build {
            Some(own) => texts(own),
            None if uses_detected_setup => texts(&detected.build),
            None => Vec::new(),
        };
        for project in &self.projects {
            commands.extend(texts(&project.build));
        }
        commands
    }

    pub fn formatters_with(&self, detected: &Detected) -> Vec<Formatter> {
        let formatter = |command: &String, optional| Formatter {
            command: command.as_str().into(),
            paths: Vec::new(),
            seconds: None,
            optional,
        };
        let projects = self.projects.iter().filter_map(|it| {
            Some(Formatter {
                paths: it.project.paths.clone(),
                seconds: it.project.seconds,
                ..formatter(it.format.as_ref()?, false)
            })
        });
        let own = self.format.command().map(|it| formatter(it, false));
        projects.chain(own.or(detected.hooks.format.as_ref().map(|it| formatter(it, true)))).collect()
    }

    /// All the gates, with a detected linter among them. That only warns, since it may fail on the code as it is.
    pub fn gates_with(&self, detected: &Detected) -> Vec<Gate> {
        let as_gate = |command: &String| Gate { mode: GateMode::Warn, optional: true, ..linter(LINT, command) };
        before_the_tests(self.gates.clone(), detected.hooks.lint.as_ref().map(as_gate))
    }

    /// Makes a gate of each `lint`.
    pub(crate) fn with_linters(self, root: &Value) -> Result<Self, ConfigError> {
        let projects = self.projects.iter().filter_map(|it| {
            let gate = linter(&format!("{LINT}-{}", it.project.name), it.lint.as_ref()?);
            Some(Gate { paths: it.project.paths.clone(), seconds: it.project.seconds, ..gate })
        });
        let linters: Vec<_> = self.lint.command().map(|it| linter(LINT, it)).into_iter().chain(projects).collect();
        match linters.iter().find(|new| self.gates.iter().any(|old| old.name == new.name)) {
            Some(Gate { name, .. }) => {
                Err(root.at("gates").error(format!("has `{name}`, which a `lint` makes too; remove one of the two")))
            }
            None => Ok(Self { gates: before_the_tests(self.gates.clone(), linters), ..self }),
        }
    }
}

/// Reads `test_report`. The files are read outside the sandbox, so no pattern may lead out of the workspace.
pub(crate) fn report_patterns(value: &Value) -> Result<Vec<String>, ConfigError> {
    value.list(|value| {
        let written = value.text()?;
        if written.starts_with(['/', '~']) || written.split('/').any(|part| part == "..") {
            return Err(value.error("must stay inside the repository; write it from the root, as in `reports/*.xml`"));
        }
        let pattern = written.trim_start_matches("./");
        if matches!(pattern, "" | ".") || pattern.starts_with(['/', '!']) {
            return Err(value.error("must name the report files, as in `reports/*.xml`"));
        }
        Patterns::check(pattern).map_err(|reason| value.refused(reason))?;
        Ok(pattern.to_owned())
    })
}

fn texts(commands: &[String]) -> Vec<Text> {
    commands.iter().map(|command| Text::from(command.as_str())).collect()
}

fn linter(name: &str, command: &str) -> Gate {
    Gate {
        about: "The repository's linter passes".into(),
        trusted: vec!["/.pre-commit-config.yaml".into()],
        ..Gate::of_command(name, Some(command.into()))
    }
}

fn before_the_tests(mut gates: Vec<Gate>, new: impl IntoIterator<Item = Gate>) -> Vec<Gate> {
    let place = gates.iter().position(|gate| gate.kind == GateKind::Tests).unwrap_or_default();
    gates.splice(place..place, new);
    gates
}
