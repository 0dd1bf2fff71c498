//! `doctor --repo`: goes through all that a run would do in a repository on disk, with no model and no log.

use std::time::{Duration, Instant};

use serde_json::json;

use super::footing::{Footing, config_in};
use super::gating::OUTPUT_BYTES;
use super::sites::Seat;
use super::testing::run_script;
use super::{Engine, StepError, new_run_id};
use forgecrew_config::{RepoConfig, SandboxKind};
use forgecrew_crew::Run;
use forgecrew_crew::templates::render;
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::environment::{Environment, Mode, Source};
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::{Diagnosis, Origin};
use forgecrew_domain::gate::proof::is_documentation;
use forgecrew_domain::gate::{GateKind, Patterns};
use forgecrew_domain::ids::{RepoKey, ThreadId};
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::policy::{self, Decision, Permit};
use forgecrew_domain::projects::{Project, Projects, Suite};
use forgecrew_domain::run::{Base, Overrides, Person, Prepared, RunKind, RunStart, Task};
use forgecrew_domain::test_report::SuiteResult;
use forgecrew_domain::test_report::cases::Reading;
use forgecrew_domain::text::headline;
use forgecrew_gates::runners;
use forgecrew_git::TreeEdit;
use forgecrew_sandbox::{SandboxTarget, SandboxedWorkspace, Setup, ending};

/// How many files the formatters and linters are tried on, and how many of a failure's last lines are shown.
const SAMPLE: usize = 20;
const LAST_LINES: usize = 15;

pub struct Stage {
    pub name: &'static str,
    pub found: Vec<Diagnosis>,
    pub took: Duration,
}

type Found = Result<Vec<Diagnosis>, StepError>;

struct Rehearsal<'a> {
    engine: &'a Engine,
    run: Run,
    prepared: Prepared,
    place: SandboxTarget,
    files: Vec<String>,
    setup: Option<Setup>,
}

impl Engine {
    /// On the files of HEAD, with `settings` as `.crew/config.toml`. Gives that file with what was detected written in.
    pub async fn rehearse(
        &self,
        (repo, by): (RepoKey, Person),
        settings: &str,
        sandbox: Option<SandboxKind>,
        show: &mut dyn FnMut(Stage),
    ) -> Result<String, StepError> {
        let mut rehearsal = self.read_for_a_rehearsal(repo, by, settings, sandbox).await?;
        let (mut began, id) = (Instant::now(), rehearsal.run.start.run.clone());
        let mut end = |name, found: Found| {
            let found = found.unwrap_or_else(|error| vec![broken(error.to_string(), String::new())]);
            let is_sound = !found.iter().any(|it| matches!(it, Diagnosis::Broken { .. }));
            show(Stage { name, found, took: std::mem::replace(&mut began, Instant::now()).elapsed() });
            is_sound
        };
        let is_up = end("Environment", rehearsal.environment().await);
        if is_up && end("Services", rehearsal.services().await) && end("Setup", rehearsal.set_up().await) {
            end("Tests", rehearsal.tests().await);
            end("Hooks", rehearsal.hooks().await);
        }
        end("Signing", rehearsal.signing().await);
        self.sandboxes.clear(id.as_str(), rehearsal.run.environment()).await?;
        rehearsal.completed(settings)
    }

    async fn read_for_a_rehearsal(
        &self,
        repo: RepoKey,
        by: Person,
        settings: &str,
        sandbox: Option<SandboxKind>,
    ) -> Result<Rehearsal<'_>, StepError> {
        let operator = &self.config.sandbox;
        let sandbox =
            sandbox.unwrap_or(if operator.default_mode() == Mode::Host { operator.kind } else { SandboxKind::Docker });
        if operator.mode_of(sandbox) != Mode::Host {
            return Err(StepError::fatal(Origin::Infra, "A rehearsal runs on this machine. Give `--sandbox docker`."));
        }
        let mirror = self.open_mirror(&repo).await?;
        let head = mirror.fetch(&self.forge(&repo)?.remote(&repo.id).await?, "HEAD")?;
        let edit = TreeEdit::writing(&[NewFile { path: RepoConfig::FILE.into(), text: settings.into() }])?;
        let (tree, _) = mirror.edit_tree(&mirror.tree_of(&head)?, &edit)?;
        let base = Base { branch: "HEAD".into(), reference: "HEAD".into(), commit: head, tree };
        let mut run = Run::new(RunStart {
            run: new_run_id(),
            kind: RunKind::Review,
            repo,
            thread: ThreadId::Issue(0),
            markup: MarkupDialect::Github,
            task: Task::titled("A rehearsal", by.clone()),
            requester: by,
            co_author: None,
            overrides: Overrides { sandbox: Some(sandbox), skip: vec!["review".into()], ..Overrides::default() },
            chore: None,
            consent: false,
            numbering: 0,
            assignment: None,
            language: None,
            subject: None,
        });
        let mut prepared = self.prepare_on(&run, Some(Footing::Draft(base))).await?;
        // Some projects' tests look at the files, and would see a settings file that the repository does not have.
        prepared.base.tree = mirror.tree_of(&prepared.base.commit)?;
        run.apply(Event::Prepared(prepared.clone().into()));
        let (files, place) = (mirror.files(&prepared.base.tree)?, Seat::at(None).place(&run, &prepared, mirror));
        Ok(Rehearsal { engine: self, run, prepared, place, files, setup: None })
    }
}

impl Rehearsal<'_> {
    async fn environment(&mut self) -> Found {
        let services = std::mem::take(&mut self.place.order.confinement.services);
        let is_up = self.engine.sandboxes.bring_up(&self.place, false).await;
        self.place.order.confinement.services = services;
        let settings = &self.prepared.settings;
        if let (Err(error), Source::Proposed) = (&is_up, &settings.source) {
            let remedy = format!("That image is a guess. Name the right one with `image` in {}.", RepoConfig::FILE);
            return Ok(vec![broken(error.to_string(), remedy)]);
        }
        is_up?;
        Ok(vec![match (&settings.confinement.build, settings.environment.as_ref().and_then(Environment::image)) {
            (Some(build), _) => {
                Diagnosis::Good(format!("Commands run in Docker, in an image built from {}", build.dockerfile))
            }
            (None, Some(image)) => Diagnosis::Good(format!("Commands run in Docker, in {image}")),
            _ if settings.environment == Some(Environment::None) => {
                warning("Commands run with no sandbox".into(), String::new())
            }
            _ => Diagnosis::Good("Commands run under bubblewrap, with this machine's toolchains".into()),
        }])
    }

    async fn services(&self) -> Found {
        let services = &self.place.order.confinement.services;
        if !services.is_empty() {
            self.engine.sandboxes.bring_up(&self.place, false).await?;
        }
        Ok(services.iter().map(|it| Diagnosis::Good(format!("`{}` ({}) got ready", it.name, it.image))).collect())
    }

    async fn set_up(&mut self) -> Found {
        let Prepared { settings, base, .. } = &self.prepared;
        let (commands, build, tree) = (settings.setup.clone(), settings.build.clone(), base.tree.clone());
        let unavailable = self.engine.complete_checkout(&self.run, &self.prepared, &self.place.mirror, &tree).await?;
        let unavailable = unavailable.into_iter().map(|it| warning(it.cause.to_string(), String::new()));
        if !settings.has_setup_or_build() {
            return Ok(unavailable.chain([Diagnosis::Good("There is nothing to install".into())]).collect());
        }
        // One that was requested takes no earlier result, and leaves none.
        let action = Action::Setup { commands: commands.clone(), build, tree, requested: Some("A rehearsal".into()) };
        let setup = self.engine.setup_for(&self.run, &self.prepared, &self.permit(&action)?)?;
        let outcome = self.engine.sandboxes.set_up(&self.place, &setup).await?;
        let granted = setup.registries.iter().map(|name| Diagnosis::Good(format!("It has the credential of `{name}`")));
        let others = self.engine.config.sandbox.registries.keys().filter(|name| !setup.registries.contains(name));
        let remedy = format!("If it should, add `{}` to that registry's `repositories`.", self.run.start.repo);
        let others = others.map(|name| warning(format!("It does not have the credential of `{name}`"), remedy.clone()));
        let mut found: Vec<_> = unavailable.chain(granted).chain(others).collect();
        self.setup = Some(setup);
        found.extend(match outcome.filter(|it| !it.succeeded()) {
            Some(outcome) => vec![broken(format!("`setup` {}", ending(outcome.exit)), last_lines(&outcome))],
            None => commands.iter().map(|it| Diagnosis::Good(format!("`{}`", headline(it, 90)))).collect(),
        });
        Ok(found)
    }

    async fn tests(&self) -> Found {
        let (settings, mut found) = (&self.prepared.settings, Vec::new());
        for Project { name, paths, .. } in &settings.projects {
            if self.sample(paths).is_empty() {
                found.push(warning(format!("The project `{name}` has no files"), "Check its `paths`.".into()));
            } else if settings.test.is_none() && !Projects::new(&settings.projects).tested().contains(name.as_str()) {
                found.push(warning(format!("No tests would try a change to `{name}`"), "Give it a `test`.".into()));
            }
        }
        if !settings.has_tests() {
            return Ok(vec![broken(
                "No test command was found".into(),
                format!("Set `test` in {}.", RepoConfig::FILE),
            )]);
        }
        for suite in settings.projects.iter().filter_map(Project::suite).chain(settings.test.iter().map(Suite::whole)) {
            let (command, commit) = (suite.command.clone(), self.prepared.base.commit.clone());
            let permit = self.permit(&Action::Test { command, commit, suites: vec![suite.clone()] })?;
            let site = self.site().await?;
            let patterns = settings.report_patterns(&suite);
            let script = runners::script(&suite.command, patterns, &[]).text;
            let result = run_script(&site, &permit, &suite, patterns, &script).await;
            site.stop().await;
            found.extend(of_a_suite(&suite, &result?));
        }
        Ok(found)
    }

    /// In one checkout, so that the linters see what the formatters have left, as in a run.
    async fn hooks(&self) -> Found {
        let (Prepared { settings, base, .. }, mut found) = (&self.prepared, Vec::new());
        let linters: Vec<_> = settings.gates.iter().filter(|gate| gate.is_a_linter()).collect();
        let commands = settings.gates.iter().filter(|gate| gate.kind == GateKind::Command && !gate.optional);
        found.extend(commands.filter(|gate| self.sample(&gate.paths).is_empty()).map(|gate| Diagnosis::Warning {
            problem: format!(
                "The `paths` of the gate `{}` match no file, so it runs for no change to those that there are.",
                gate.name
            ),
            remedy: format!("Check them: {}", gate.paths.join(", ")),
        }));
        if settings.formatters.is_empty() && linters.is_empty() {
            found.push(Diagnosis::Good("No formatter or linter is set or detected".into()));
            return Ok(found);
        }
        let site = self.site().await?;
        let permit =
            self.permit(&Action::Format { formatters: settings.formatters.clone(), tree: base.tree.clone() })?;
        for formatter in settings.formatters.iter().filter(|it| !self.sample(&it.paths).is_empty()) {
            let outcome = site.exec_formatter(&permit, formatter, &self.sample(&formatter.paths), OUTPUT_BYTES).await?;
            let has_changed = site.workspace().checkpoint().await?.is_some();
            let outcome = outcome.map(|it| if has_changed { CommandOutcome { exit: Exit::Code(0), ..it } } else { it });
            found.extend(outcome.map(|it| of_a_hook("The formatter", &formatter.command, formatter.optional, &it)));
        }
        for gate in linters.into_iter().filter(|it| !self.sample(&it.paths).is_empty()) {
            let command = gate.command.clone().unwrap_or_default();
            let permit = self.permit(&Action::Gate {
                gate: gate.name.clone(),
                command: command.clone(),
                commit: base.commit.clone(),
            })?;
            let outcome = site.exec_gate(&permit, &self.sample(&gate.paths), None, gate.seconds, OUTPUT_BYTES).await?;
            found.extend(outcome.map(|it| of_a_hook("The linter", &command, gate.optional, &it)));
        }
        site.stop().await;
        Ok(found)
    }

    async fn signing(&self) -> Found {
        let (author, base) = (self.engine.author(&self.run.start.repo).await?, &self.prepared.base);
        author.commit(&self.place.mirror, &base.tree, std::slice::from_ref(&base.commit), "A rehearsal")?;
        let address = self.engine.config.commits.email.as_deref().unwrap_or("its no-reply address");
        let by_key = author.key.map(|key| {
            format!(
                "A commit was signed with {}. The bot's account on the forge needs that key, and {address}",
                key.fingerprint()
            )
        });
        let by_github = self
            .engine
            .config
            .commits
            .github_signs
            .then(|| "On GitHub, GitHub is to sign; that cannot be tried from here".into());
        let all: Vec<_> = by_key.into_iter().chain(by_github).map(Diagnosis::Good).collect();
        Ok(if all.is_empty() {
            vec![Diagnosis::Good(
                "Commits are not signed, as forgecrew.toml has no `ssh_key_file` under `[commits]`".into(),
            )]
        } else {
            all
        })
    }

    fn completed(&self, own: &str) -> Result<String, StepError> {
        let (Prepared { settings, trusted, .. }, mirror) = (&self.prepared, &self.place.mirror);
        let config = config_in(mirror, &trusted.tree)?;
        let detected = config.detect(&self.files, &|path| mirror.skim(&trusted.tree, path));
        let detected = detected.map_err(|error| StepError::fatal(Origin::Code, error))?;
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let image =
            settings.environment.as_ref().and_then(Environment::image).filter(|_| settings.source == Source::Proposed);
        let facts = json!({
            "test": detected.test.as_deref().filter(|_| config.test.is_none()).map(quoted),
            "setup": detected.setup.iter().filter(|_| config.setup.is_none()).map(|it| quoted(it)).collect::<Vec<_>>(),
            "build": detected.build.iter().filter(|_| config.setup.is_none() && config.build.is_none()).map(|it| quoted(it)).collect::<Vec<_>>(),
            "image": image.map(quoted),
            "format": detected.hooks.format,
            "lint": detected.hooks.lint,
            "own": own.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim(),
        });
        Ok(render("init#completed", facts).to_string())
    }

    /// Whoever rehearses has approved it.
    fn permit(&self, action: &Action) -> Result<Permit, StepError> {
        let context = super::tasks::needs(self.run.policy_context(Some(self.run.start.requester.role)))?;
        match policy::decide(action, &context) {
            Decision::Allow { permit, .. } => Ok(permit),
            Decision::Ask(ask) => Err(StepError::fatal(Origin::Policy, ask.reason)),
            Decision::Deny { reason } => Err(StepError::fatal(Origin::Policy, reason)),
        }
    }

    async fn site(&self) -> Result<SandboxedWorkspace, StepError> {
        Ok(self.engine.sandboxes.start(&self.place, "gate", &self.prepared.base.tree, self.setup.as_ref()).await?)
    }

    /// Files that a change might touch, code first.
    fn sample(&self, paths: &[String]) -> Vec<String> {
        let patterns = Patterns::new(paths);
        let mut files: Vec<_> = self.files.iter().filter(|path| paths.is_empty() || patterns.matches(path)).collect();
        files.sort_by_key(|path| is_documentation(path) || path.starts_with('.'));
        files.into_iter().take(SAMPLE).cloned().collect()
    }
}

fn of_a_suite(suite: &Suite, result: &SuiteResult) -> Vec<Diagnosis> {
    let project = suite.project.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
    let (subject, outcome) = (format!("`{}`{project}", headline(&suite.command, 90)), &result.outcome);
    let (failed, seconds) = (result.failed_cases().count(), outcome.millis as f64 / 1000.0);
    let tests = |count: u64| format!("{count} {}", if count == 1 { "test" } else { "tests" });
    let problem = match (&result.reading, result.tests_run()) {
        (None, _) => format!("`build` {}", ending(outcome.exit)),
        (Some(Reading::CannotStart { program }), _) => {
            let remedy = "Install it with `setup`, or in the image or on PATH.".into();
            return vec![broken(format!("{subject} cannot start, as `{program}` is not installed"), remedy)];
        }
        (_, Some(0)) if failed == 0 => format!("{subject} runs no tests"),
        _ if !outcome.succeeded() => format!("{subject} {}", ending(outcome.exit)),
        _ if failed > 0 => format!("{subject} exits with 0, but reports a failure of {}", tests(failed as u64)),
        (_, Some(count)) => {
            return vec![Diagnosis::Good(format!("{subject} passes {} in {seconds:.1} s", tests(count)))];
        }
        (_, None) => {
            let remedy = "Have it print TAP, or name its report with `test_report`.".into();
            let weak =
                warning("It names no tests, so only its exit code counts, and nothing can be proved".into(), remedy);
            return vec![Diagnosis::Good(format!("{subject} passes in {seconds:.1} s")), weak];
        }
    };
    vec![broken(problem, last_lines(outcome))]
}

fn of_a_hook(what: &str, command: &str, is_optional: bool, outcome: &CommandOutcome) -> Diagnosis {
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
    match lines[lines.len().saturating_sub(LAST_LINES)..].join("\n") {
        none if none.is_empty() => none,
        last => format!("It ended with:\n{last}"),
    }
}

fn broken(problem: String, remedy: String) -> Diagnosis {
    Diagnosis::Broken { problem, remedy }
}

fn warning(problem: String, remedy: String) -> Diagnosis {
    Diagnosis::Warning { problem, remedy }
}
