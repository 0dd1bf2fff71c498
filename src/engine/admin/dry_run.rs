//! `doctor --repo`: goes through all that a run would do in a repository on disk, with no model and no log.

use std::time::{Duration, Instant};

use super::messages::CompletedSettings;
use crate::engine::repositories::settings::quoted;
use crate::engine::runtime::logs::new_run_id;
use crate::engine::sandboxes::checkout::complete_checkout;
use crate::engine::sandboxes::requests::setup_for;
use crate::engine::sandboxes::workspaces::Placement;
use crate::engine::steps::gates::OUTPUT_BYTES;
use crate::engine::steps::gates::suites::run_script;
use crate::engine::steps::prepare::prepare;
use crate::engine::{Engine, StepError};
use forgecrew_config::{Detected, RepoConfig, SandboxKind};
use forgecrew_crew::command_search::messages::WhatTheSuiteNeeds;
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::run::messages::WhatToDo;
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::environment::{Environment, Mode, Source};
use forgecrew_domain::failure::{Diagnosis, Origin};
use forgecrew_domain::gate::proof::is_documentation;
use forgecrew_domain::gate::{GateKind, Patterns};
use forgecrew_domain::ids::{RepoKey, ThreadId};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::policy::{self, Decision, Permit};
use forgecrew_domain::projects::{Project, Projects, Suite};
use forgecrew_domain::run::{Base, Overrides, Person, Prepared, RunKind, RunStart, Task};
use forgecrew_domain::suite_needs::SuiteNeed;
use forgecrew_domain::test_report::SuiteResult;
use forgecrew_domain::test_report::cases::Reading;
use forgecrew_domain::text::{headline, shell_word};
use forgecrew_domain::toolchains::{Remedy, version_in};
use forgecrew_gates::runners;
use forgecrew_git::TreeEdit;
use forgecrew_sandbox::{SandboxTarget, SandboxedWorkspace, Setup, ending};

/// The formatters and linters are tried on this many files.
const SAMPLE_FILES: usize = 20;
/// This many of a failed command's last lines are shown.
const LAST_LINES: usize = 15;
const TITLE: &str = "A rehearsal";
const SETUP_STAGE: &str = "Setup";
const NAMES_NO_TESTS: &str = "It names no tests, so only its exit code counts, and nothing can be proved";
const MOST_NAMED_FAILURES: usize = 10;
const TESTS_STAGE: &str = "Tests";

pub(crate) struct DryRunStage {
    pub name: &'static str,
    pub found: Vec<Diagnosis>,
    pub took: Duration,
}

impl DryRunStage {
    /// What is wrong with the project's commands, in the words that were shown. What has a known remedy is left out.
    pub(crate) fn trouble_with_the_commands(&self, counts_unnamed_tests: bool) -> Vec<String> {
        let is_about_the_commands = [SETUP_STAGE, TESTS_STAGE].contains(&self.name);
        let words_of = |diagnosis: &Diagnosis| match diagnosis {
            Diagnosis::Broken { problem, remedy } if is_about_the_commands && Remedy::for_output(remedy).is_none() => {
                Some(format!("{problem}. {remedy}"))
            }
            Diagnosis::Warning { problem, .. } if counts_unnamed_tests && problem == NAMES_NO_TESTS => {
                Some(format!("The test command passes. {problem}. It may not run the tests at all."))
            }
            _ => None,
        };
        self.found.iter().filter_map(words_of).collect()
    }
}

type StageResult = Result<Vec<Diagnosis>, StepError>;

struct DryRun<'a> {
    engine: &'a Engine,
    run: Run,
    prepared: Prepared,
    target: SandboxTarget,
    files: Vec<String>,
    config: RepoConfig,
    detected: Detected,
    setup: Option<Setup>,
}

pub(crate) struct DryRunResult {
    /// The settings file, with what was detected added.
    pub completed_settings: String,
    /// No person has chosen the commands, so the setup engineer may look for others.
    pub may_search_for_commands: bool,
}

/// Works on the files of HEAD, with `settings` as `.crew/config.toml`.
pub(crate) async fn dry_run(
    engine: &Engine,
    (repo, by): (RepoKey, Person),
    settings: &str,
    sandbox: Option<SandboxKind>,
    show: &mut dyn FnMut(DryRunStage),
) -> Result<DryRunResult, StepError> {
    let mut dry_run = DryRun::new(engine, repo, by, settings, sandbox).await?;
    let mut began = Instant::now();
    // This shows a stage, and gives whether nothing in it is broken.
    let mut end_stage = |name, result: StageResult| {
        let found = result.unwrap_or_else(|error| vec![broken(error.to_string(), String::new())]);
        let is_sound = !found.iter().any(|it| matches!(it, Diagnosis::Broken { .. }));
        let took = began.elapsed();
        began = Instant::now();
        show(DryRunStage { name, found, took });
        is_sound
    };
    let is_ready = end_stage("Environment", dry_run.environment().await)
        && end_stage("Services", dry_run.services().await)
        && end_stage(SETUP_STAGE, dry_run.set_up().await);
    if is_ready {
        end_stage(TESTS_STAGE, dry_run.tests().await);
        end_stage("Hooks", dry_run.hooks().await);
    }
    end_stage("Signing", dry_run.signing().await);
    engine.environments.sandboxes.clear(dry_run.run.start.run.as_str(), dry_run.run.environment()).await?;
    Ok(DryRunResult {
        completed_settings: dry_run.completed_settings(settings),
        may_search_for_commands: dry_run.config.names_no_commands() && dry_run.detected.broken_manifest.is_none(),
    })
}

impl<'a> DryRun<'a> {
    async fn new(
        engine: &'a Engine,
        repo: RepoKey,
        by: Person,
        settings: &str,
        sandbox: Option<SandboxKind>,
    ) -> Result<Self, StepError> {
        let operator = &engine.config.sandbox;
        let default_sandbox = if operator.default_mode() == Mode::Host { operator.kind } else { SandboxKind::Docker };
        let sandbox = sandbox.unwrap_or(default_sandbox);
        if operator.mode_of(sandbox) != Mode::Host {
            return Err(StepError::fatal(Origin::Infra, "A rehearsal runs on this machine. Give `--sandbox docker`."));
        }
        let mirror = engine.repositories.mirror(&repo).await?;
        let head = mirror.fetch(&engine.repositories.remote(&repo).await?, "HEAD")?;
        let edit = TreeEdit::writing(&[NewFile { path: RepoConfig::FILE.into(), text: settings.into() }])?;
        let (tree, _) = mirror.edit_tree(&mirror.tree_of(&head)?, &edit)?;
        let base = Base { branch: "HEAD".into(), reference: "HEAD".into(), commit: head, tree };

        let task = Task::titled(TITLE, by.clone());
        let mut run = Run::new(RunStart {
            overrides: Overrides { sandbox: Some(sandbox), skip: vec!["review".into()], ..Overrides::default() },
            ..RunStart::new(new_run_id(), RunKind::Review, repo, ThreadId::Issue(0), MarkupDialect::Github, by, task)
        });
        let mut prepared = prepare(engine, &run, BaseSelector::Draft(base)).await?;
        // Some projects' tests look at the files, and would see a settings file that the repository does not have.
        prepared.base.tree = mirror.tree_of(&prepared.base.commit)?;
        run.apply(LifecycleEvent::Prepared(prepared.clone().into()));

        let files = mirror.files(&prepared.base.tree)?;
        let trusted = &prepared.trusted.tree;
        let config = engine.repositories.settings_in(&run.start.repo, &mirror, trusted).await?;
        let detected = config.detect(&files, &|path| mirror.skim(trusted, path)).map_err(StepError::in_the_code)?;
        let target = Placement::on(None).target(&run, &prepared, mirror);
        Ok(Self { engine, run, prepared, target, files, config, detected, setup: None })
    }

    async fn environment(&mut self) -> StageResult {
        // The services are a stage of their own, so they are left out for now.
        let services = std::mem::take(&mut self.target.spec.confinement.services);
        let is_up = self.engine.environments.sandboxes.bring_up(&self.target, false).await;
        self.target.spec.confinement.services = services;
        let settings = &self.prepared.settings;
        if let (Err(error), Source::Proposed) = (&is_up, &settings.source) {
            let remedy = format!("That image is a guess. Name the right one with `image` in {}.", RepoConfig::FILE);
            return Ok(vec![broken(error.to_string(), remedy)]);
        }
        is_up?;
        let diagnosis = if let Some(build) = &settings.confinement.build {
            Diagnosis::Good(format!("Commands run in Docker, in an image built from {}", build.dockerfile))
        } else if let Some(image) = settings.environment.as_ref().and_then(Environment::image) {
            Diagnosis::Good(format!("Commands run in Docker, in {image}"))
        } else if settings.environment == Some(Environment::None) {
            warning("Commands run with no sandbox".into(), String::new())
        } else {
            Diagnosis::Good("Commands run under bubblewrap, with this machine's toolchains".into())
        };
        Ok([vec![diagnosis], self.toolchain_versions().await?].concat())
    }

    /// Holds the versions that the repository names against those that its commands get.
    async fn toolchain_versions(&self) -> StageResult {
        let mut found = Vec::new();
        for wanted in &self.detected.versions {
            let command = format!("cd \"$(dirname {})\" && {}", shell_word(&wanted.file), wanted.tool.version_command);
            let commit = self.prepared.base.commit.clone();
            let permit = self.permit(&Action::Gate { gate: "version".into(), command: command.into(), commit })?;
            let workspace = self.start_workspace().await?;
            let outcome = workspace.exec_gate(&permit, &[], None, None, OUTPUT_BYTES).await;
            workspace.stop().await;
            let printed = outcome?.filter(CommandOutcome::succeeded).map(|it| it.output).unwrap_or_default();
            let asked = format!("{} names {} {}", wanted.file, wanted.tool.names[0], wanted.version);
            found.push(match version_in(&printed) {
                Some(version) if wanted.is_met_by(&printed) => {
                    Diagnosis::Good(format!("{asked}, and commands get {version}"))
                }
                version => warning(
                    format!("{asked}, but commands get {}", version.unwrap_or("none")),
                    format!("`{}` installs it.", wanted.install_command()),
                ),
            });
        }
        Ok(found)
    }

    async fn services(&self) -> StageResult {
        let services = &self.target.spec.confinement.services;
        if !services.is_empty() {
            self.engine.environments.sandboxes.bring_up(&self.target, false).await?;
        }
        Ok(services.iter().map(|it| Diagnosis::Good(format!("`{}` ({}) got ready", it.name, it.image))).collect())
    }

    async fn set_up(&mut self) -> StageResult {
        let Prepared { settings, base, .. } = &self.prepared;
        let unavailable =
            complete_checkout(self.engine, &self.run, &self.prepared, &self.target.mirror, &base.tree).await?;
        let mut found: Vec<_> =
            unavailable.into_iter().map(|it| warning(it.cause.to_string(), String::new())).collect();
        if !settings.has_setup_or_build() {
            found.push(Diagnosis::Good("There is nothing to install".into()));
            return Ok(found);
        }
        // A setup that was requested neither takes a cached result nor leaves one.
        let action = Action::Setup {
            commands: settings.setup.clone(),
            build: settings.build.clone(),
            tree: base.tree.clone(),
            requested: Some(TITLE.into()),
        };
        let setup = setup_for(&self.engine.config, &self.run, &self.prepared, &self.permit(&action)?)?;
        let outcome = self.engine.environments.sandboxes.set_up(&self.target, &setup).await?;

        for name in &setup.registries {
            found.push(Diagnosis::Good(format!("It has the credential of `{name}`")));
        }
        for name in self.engine.config.sandbox.registries.keys().filter(|name| !setup.registries.contains(name)) {
            let remedy = format!("If it should, add `{}` to that registry's `repositories`.", self.run.start.repo);
            found.push(warning(format!("It does not have the credential of `{name}`"), remedy));
        }
        match outcome.filter(|it| !it.succeeded()) {
            Some(failure) => found.push(broken(format!("`setup` {}", ending(failure.exit)), last_lines(&failure))),
            None => found.extend(settings.setup.iter().map(|it| Diagnosis::Good(format!("`{}`", headline(it, 90))))),
        }
        self.setup = Some(setup);
        Ok(found)
    }

    async fn tests(&self) -> StageResult {
        let settings = &self.prepared.settings;
        let mut found = Vec::new();
        for Project { name, paths, .. } in &settings.projects {
            if self.sample_files(paths).is_empty() {
                found.push(warning(format!("The project `{name}` has no files"), "Check its `paths`.".into()));
            } else if settings.test.is_none() && !Projects::new(&settings.projects).tested().contains(name.as_str()) {
                found.push(warning(format!("No tests would try a change to `{name}`"), "Give it a `test`.".into()));
            }
        }
        if !settings.has_tests() {
            let (problem, remedy) = match self.detected.broken_manifest.clone() {
                Some(fault) => (fault, "Mend it, or set"),
                None => ("No test command was found".into(), "Set"),
            };
            return Ok(vec![broken(problem, format!("{remedy} `test` in {}.", RepoConfig::FILE))]);
        }
        for suite in settings.projects.iter().filter_map(Project::suite).chain(settings.test.iter().map(Suite::whole)) {
            let command = suite.command.clone();
            let commit = self.prepared.base.commit.clone();
            let permit = self.permit(&Action::Test { command, commit, suites: vec![suite.clone()] })?;
            let workspace = self.start_workspace().await?;
            let patterns = settings.report_patterns(&suite);
            let script = runners::script(&suite.command, patterns, &[]).text;
            let result = run_script(&workspace, &permit, &suite, patterns, &script).await;
            workspace.stop().await;
            found.extend(diagnose_suite(&suite, &result?));
        }
        Ok(found)
    }

    /// All hooks run in one checkout, so that the linters see what the formatters have left, as in a run.
    async fn hooks(&self) -> StageResult {
        let Prepared { settings, base, .. } = &self.prepared;
        let mut found = Vec::new();
        let linters: Vec<_> = settings.gates.iter().filter(|gate| gate.is_a_linter()).collect();
        let commands = settings.gates.iter().filter(|gate| gate.kind == GateKind::Command && !gate.optional);
        found.extend(commands.filter(|gate| self.sample_files(&gate.paths).is_empty()).map(|gate| {
            Diagnosis::Warning {
                problem: format!(
                    "The `paths` of the gate `{}` match no file, so it runs for no change to those that there are.",
                    gate.name
                ),
                remedy: format!("Check them: {}", gate.paths.join(", ")),
            }
        }));
        if settings.formatters.is_empty() && linters.is_empty() {
            found.push(Diagnosis::Good("No formatter or linter is set or detected".into()));
            return Ok(found);
        }
        let workspace = self.start_workspace().await?;
        let permit =
            self.permit(&Action::Format { formatters: settings.formatters.clone(), tree: base.tree.clone() })?;
        for formatter in settings.formatters.iter().filter(|it| !self.sample_files(&it.paths).is_empty()) {
            let outcome = workspace
                .exec_formatter(&permit, formatter, &self.sample_files(&formatter.paths), OUTPUT_BYTES)
                .await?;
            let has_changed = workspace.workspace().checkpoint().await?.is_some();
            // Some formatters exit with an error to say that they have changed a file.
            let outcome = outcome.map(|it| if has_changed { CommandOutcome { exit: Exit::Code(0), ..it } } else { it });
            found.extend(outcome.map(|it| diagnose_hook("The formatter", &formatter.command, formatter.optional, &it)));
        }
        for gate in linters.into_iter().filter(|it| !self.sample_files(&it.paths).is_empty()) {
            let command = gate.command.clone().unwrap_or_default();
            let permit = self.permit(&Action::Gate {
                gate: gate.name.clone(),
                command: command.clone(),
                commit: base.commit.clone(),
            })?;
            let outcome =
                workspace.exec_gate(&permit, &self.sample_files(&gate.paths), None, gate.seconds, OUTPUT_BYTES).await?;
            found.extend(outcome.map(|it| diagnose_hook("The linter", &command, gate.optional, &it)));
        }
        workspace.stop().await;
        Ok(found)
    }

    async fn signing(&self) -> StageResult {
        let author = self.engine.repositories.author(&self.run.start.repo).await?;
        let base = &self.prepared.base;
        author.commit(&self.target.mirror, &base.tree, std::slice::from_ref(&base.commit), TITLE)?;

        let commits = &self.engine.config.commits;
        let mut found = Vec::new();
        if let Some(key) = &author.key {
            let fingerprint = key.fingerprint();
            let address = commits.email.as_deref().unwrap_or("its no-reply address");
            found.push(format!(
                "A commit was signed with {fingerprint}. The bot's account on the forge needs that key, and {address}"
            ));
        }
        if commits.github_signs {
            found.push("On GitHub, GitHub is to sign; that cannot be tried from here".into());
        }
        if found.is_empty() {
            found.push("Commits are not signed, as forgecrew.toml has no `ssh_key_file` under `[commits]`".into());
        }
        Ok(found.into_iter().map(Diagnosis::Good).collect())
    }

    fn completed_settings(&self, own: &str) -> String {
        let settings = &self.prepared.settings;
        let Self { config, detected, .. } = self;

        let own = without_bom(own).replace("\r\n", "\n");
        let mut completed = CompletedSettings {
            test: None,
            setup: Vec::new(),
            build: Vec::new(),
            test_report: config.found_test_report().iter().map(|pattern| quoted(pattern)).collect(),
            image: None,
            projects: detected.projects.iter().map(|it| it.project.name.as_str()).collect(),
            format: detected.hooks.format.as_deref(),
            lint: detected.hooks.lint.as_deref(),
            own: own.trim(),
        };
        if config.test.is_none() {
            completed.test = detected.test.as_deref().map(quoted);
        }
        if config.setup.is_none() {
            completed.setup = detected.setup.iter().map(|command| quoted(command)).collect();
            if config.build.is_none() {
                completed.build = detected.build.iter().map(|command| quoted(command)).collect();
            }
        }
        if settings.source == Source::Proposed {
            completed.image = settings.environment.as_ref().and_then(Environment::image).map(quoted);
        }
        completed.render().to_string()
    }

    /// Asking for a dry run counts as approving what it does.
    fn permit(&self, action: &Action) -> Result<Permit, StepError> {
        let approver = self.run.start.requester.role;
        let context = self.run.policy_context(Some(approver)).expect("`DryRun::new` has prepared the run");
        match policy::decide(action, &context) {
            Decision::Allow { permit, .. } => Ok(permit),
            Decision::Ask(ask) => Err(StepError::fatal(Origin::Policy, ask.reason)),
            Decision::Deny { reason } => Err(StepError::fatal(Origin::Policy, reason)),
        }
    }

    async fn start_workspace(&self) -> Result<SandboxedWorkspace, StepError> {
        Ok(self
            .engine
            .environments
            .sandboxes
            .start(&self.target, "gate", &self.prepared.base.tree, self.setup.as_ref())
            .await?)
    }

    /// Picks files that a change might touch, code first.
    fn sample_files(&self, paths: &[String]) -> Vec<String> {
        let patterns = Patterns::new(paths);
        let mut files: Vec<_> = self.files.iter().filter(|path| paths.is_empty() || patterns.matches(path)).collect();
        files.sort_by_key(|path| is_documentation(path) || path.starts_with('.'));
        files.into_iter().take(SAMPLE_FILES).cloned().collect()
    }
}

fn diagnose_suite(suite: &Suite, result: &SuiteResult) -> Vec<Diagnosis> {
    let project = suite.project.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
    let subject = format!("`{}`{project}", headline(&suite.command, 90));
    let outcome = &result.outcome;
    let need = SuiteNeed::of(result).map(|need| format!("{}\n", WhatTheSuiteNeeds { need: &need }.render().trim_end()));
    let details = [need.unwrap_or_default(), names_of_failures(result), last_lines(outcome)].concat();
    let failure = |problem| vec![broken(problem, details.clone())];
    let Some(reading) = &result.reading else { return failure(format!("`build` {}", ending(outcome.exit))) };
    if let Reading::CannotStart { program } = reading {
        let remedy = match Remedy::for_a_missing(program) {
            Some(remedy) => WhatToDo { remedy }.render().to_string(),
            None => "Install it with `setup`, or in the image or on PATH.".into(),
        };
        return vec![broken(format!("{subject} cannot start, as `{program}` is not installed"), remedy)];
    }

    let tests = |count: u64| format!("{count} {}", if count == 1 { "test" } else { "tests" });
    let failed = result.failed_cases().count();
    if result.tests_run() == Some(0) && failed == 0 {
        return failure(format!("{subject} runs no tests"));
    }
    if !outcome.succeeded() {
        return failure(format!("{subject} {}", ending(outcome.exit)));
    }
    if failed > 0 {
        return failure(format!("{subject} exits with 0, but reports a failure of {}", tests(failed as u64)));
    }

    let seconds = outcome.millis as f64 / 1000.0;
    if let Some(count) = result.tests_run() {
        return vec![Diagnosis::Good(format!("{subject} passes {} in {seconds:.1} s", tests(count)))];
    }
    let remedy = "Have it print TAP, or name its report with `test_report`.";
    vec![Diagnosis::Good(format!("{subject} passes in {seconds:.1} s")), warning(NAMES_NO_TESTS.into(), remedy.into())]
}

fn names_of_failures(result: &SuiteResult) -> String {
    let names: Vec<_> = result.failed_cases().map(|case| format!("  {}\n", headline(&case.name, 200))).collect();
    if names.is_empty() {
        return String::new();
    }
    let shown = names[..names.len().min(MOST_NAMED_FAILURES)].concat();
    format!("Failures: {}. A run does not hold those of its base against a change.\n{shown}", names.len())
}

fn diagnose_hook(what: &str, command: &str, is_optional: bool, outcome: &CommandOutcome) -> Diagnosis {
    let subject = format!("{what} `{}`", headline(command, 90));
    match outcome.exit {
        Exit::Code(0) => Diagnosis::Good(format!("{subject} works")),
        Exit::Code(127) if is_optional => {
            warning(format!("{subject} was detected, but could not be installed, and will not run"), String::new())
        }
        Exit::Code(127) => {
            broken(format!("{subject} is not installed"), "Install it with `setup`, or in the image.".into())
        }
        _ => warning(
            format!("{subject} {} on a sample of the files, of all types", ending(outcome.exit)),
            last_lines(outcome),
        ),
    }
}

fn last_lines(outcome: &CommandOutcome) -> String {
    let lines: Vec<_> =
        outcome.output.lines().filter(|line| !line.trim().is_empty()).map(|line| headline(line, 200)).collect();
    let last = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
    let remedy = Remedy::for_output(&outcome.output).map(|remedy| format!("{}\n", WhatToDo { remedy }.render()));
    if last.is_empty() { last } else { format!("{}It ended with:\n{last}", remedy.unwrap_or_default()) }
}

fn broken(problem: String, remedy: String) -> Diagnosis {
    Diagnosis::Broken { problem, remedy }
}

fn warning(problem: String, remedy: String) -> Diagnosis {
    Diagnosis::Warning { problem, remedy }
}
