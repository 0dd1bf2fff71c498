//! One task or one verdict, in a repository that is made for it and then deleted.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::cases::{Bench, Expected, Package, Settings, Source, Task, VerdictCase, test_paths};
use super::messages::NobodyAnswers;
use super::sources::Sources;
use crate::cli::session::Session;
use crate::cli::{local_key, prompt};
use crate::engine::repositories::settings::settings_at;
use crate::engine::steps::chore::environment::forget_repository;
use forgecrew_config::RepoConfig;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::action::{Action, Exit};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::dependencies::is_manifest;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, RepoKey, RunId, TreeId, short_hash};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Choice, Ending, Head, Input, Overrides, RunKind, UserComment};
use forgecrew_domain::test_report::Verdict;
use forgecrew_domain::text::{Text, shell_quoted};
use forgecrew_git::{Mirror, NewCommit, Past, Remote, TreeEdit};

/// The name of each trial's folder begins with this.
pub(super) const SCRATCH: &str = "forgecrew-trial-";
/// This file of a judged commit lists the tests to run, with a NUL after each. It also makes the commit differ from
/// its base.
const JUDGED_TESTS_FILE: &str = ".crew/judged-tests";
const PASSED: Exit = Exit::Code(0);
const PYTEST: &str = "python3 -m pytest -q";

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Failed,
    /// The trial says nothing about the model.
    #[default]
    NotJudged,
    /// A commit of the history whose tests do not tell the fix from the bug.
    Skipped,
}

#[derive(Default, Serialize)]
pub(super) struct Score {
    pub outcome: Outcome,
    pub why: String,
    /// This and the fields below are about the model's run, and not about the runs that check it.
    pub run: Option<RunId>,
    pub model: Option<String>,
    pub cost_micros: Micros,
    pub seconds: u64,
}

pub(super) struct Trial<'a> {
    session: &'a Session<'a>,
    overrides: &'a Overrides,
    interrupted: &'a CancellationToken,
    folder: TempDir,
    mirror: Mirror,
    repo: RepoKey,
    environment: Option<Environment>,
    score: Score,
}

/// A task, made ready for a trial.
struct Layout {
    /// The agents start from these files.
    tree: TreeId,
    check: HiddenCheck,
    /// The files with the real fix, if that is known.
    fixed: Option<TreeId>,
}

/// Judges a fix, with tests that the agents do not see.
struct HiddenCheck {
    tree: TreeId,
    /// Whether the check takes a path from `tree`, in the place of what the agents left there.
    takes: Box<dyn Fn(&str) -> bool>,
    tests: Vec<String>,
    /// `None` stands for the repository's test command.
    command: Option<Text>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        session: &'a Session<'a>,
        overrides: &'a Overrides,
        parent: &Path,
        interrupted: &'a CancellationToken,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(parent)?;
        let mirror = Mirror::open(folder.path())?;
        let repo = local_key(&folder.path().canonicalize()?)?;
        Ok(Self { session, overrides, interrupted, folder, mirror, repo, environment: None, score: Score::default() })
    }

    pub(super) async fn end(self, result: Result<(Outcome, String)>) -> Result<Score> {
        forget_repository(&self.session.engine, &self.repo, self.environment.as_ref()).await?;
        let result = if self.interrupted.is_cancelled() { Err(anyhow!("interrupted")) } else { result };
        let (outcome, why) = result.unwrap_or_else(|error| (Outcome::NotJudged, error.to_string()));
        Ok(Score { outcome, why, ..self.score })
    }

    /// `root` is the repository that a task from the history is taken from.
    pub(super) async fn solve(&mut self, task: &Task, sources: &Sources, root: &Path) -> Result<(Outcome, String)> {
        let Layout { tree, check: hidden, fixed } =
            self.interrupted.run_until_cancelled(self.lay_out(task, sources, root)).await.context("interrupted")??;
        let base = self.commit(&tree, None)?;
        self.mirror.set_head(&base)?;
        let unfit = if matches!(task.source, Source::History(_)) { Outcome::Skipped } else { Outcome::NotJudged };
        match self.check(&base, &tree, &hidden).await? {
            PASSED => return Ok((unfit, "its check passes with no fix".into())),
            // These are a shell's codes for a program that is missing or not executable.
            Exit::Code(126 | 127) if fixed.is_none() => {
                return Ok((unfit, "its check names a program that cannot be run".into()));
            }
            _ => {}
        }
        if let Some(fixed) = fixed
            && self.check(&base, &fixed, &hidden).await? != PASSED
        {
            return Ok((unfit, "its tests fail here even with the real fix".into()));
        }
        let run = self.measure(RunKind::Fix, None, &task.text, self.overrides.clone()).await?;
        let (Some(candidate), Some(_)) = (run.candidate(), run.published()) else { return blame(&run) };
        Ok(match self.check(&base, &self.mirror.tree_of(&candidate.commit)?, &hidden).await? {
            PASSED => (Outcome::Passed, String::new()),
            _ => (Outcome::Failed, "it passed the gates, and fails the check".into()),
        })
    }

    pub(super) async fn review(&mut self, case: &VerdictCase) -> Result<(Outcome, String)> {
        let before = self.with_files(&self.mirror.empty_tree()?, &case.before)?;
        let before = self.with_settings(&before, &Settings { test: Some(case.test.clone()), ..Settings::default() })?;
        let base = self.commit(&before, None)?;
        self.mirror.set_head(&base)?;
        let head = self.head(&base, &self.with_files(&before, &case.after)?)?;
        let run = self
            .measure(RunKind::Review, Some(head), &case.task, Overrides { test: None, ..self.overrides.clone() })
            .await?;
        let Some(opinion) = run.candidate().and_then(|it| it.panel.opinion.as_ref()) else { return blame(&run) };
        Ok(match (case.verdict, opinion.approved) {
            (Expected::Approved, false) => (Outcome::Failed, "it rejected a sound change".into()),
            (Expected::ChangesRequested, true) => (Outcome::Failed, "it approved a faulty change".into()),
            _ => (Outcome::Passed, String::new()),
        })
    }

    async fn lay_out(&self, task: &Task, sources: &Sources, root: &Path) -> Result<Layout> {
        match &task.source {
            Source::Package(package) => self.lay_out_package(package, &task.settings, sources).await,
            Source::Bench(bench) => self.lay_out_bench(bench, &task.settings, sources).await,
            Source::History(fix) => self.lay_out_past_fix(fix, root),
        }
    }

    async fn lay_out_package(&self, package: &Package, settings: &Settings, sources: &Sources) -> Result<Layout> {
        let archive = sources.archive(package).await?;
        let tree = self.with_settings(&self.mirror.unpack(&archive)?, settings)?;
        let check = HiddenCheck {
            tree: tree.clone(),
            takes: Box::new(|_| false),
            tests: Vec::new(),
            command: Some(package.check.as_str().into()),
        };
        Ok(Layout { tree, check, fixed: None })
    }

    async fn lay_out_bench(&self, bench: &Bench, settings: &Settings, sources: &Sources) -> Result<Layout> {
        // Many tasks share a repository, which is downloaded once.
        let url = sources.git(&bench.repo);
        let commit = CommitId::new(bench.base_commit.trim());
        let cache = self.folder.path().with_file_name(short_hash(&url, 12));
        let shared = Mirror::open(&cache)?;
        let wanted = commit.clone();
        tokio::task::spawn_blocking(move || shared.fetch_commit(&Remote { url, login: None }, "HEAD", &wanted))
            .await??;
        let tree = self.fetch_tree(&cache, &commit)?;

        let with_tests = self
            .mirror
            .patched(&tree, &bench.test_patch)
            .map_err(|error| anyhow!("`test_patch` does not apply: {error}"))?;
        let paths: Vec<_> =
            self.mirror.changes(&tree, &with_tests)?.iter().flat_map(|file| file.paths()).cloned().collect();
        let test = self.overrides.test.as_deref().or(settings.test.as_deref()).unwrap_or(PYTEST);
        let command =
            format!("xargs -0 sh -c {} sh < {JUDGED_TESTS_FILE}", shell_quoted(&format!("{} \"$@\"", test.trim())));

        let tree = self.with_settings(&tree, &Settings { test: Some(test.into()), ..settings.clone() })?;
        let fixed = bench.patch.as_ref().map(|patch| self.mirror.patched(&tree, patch)).transpose();
        let fixed = fixed.map_err(|error| anyhow!("`patch` does not apply: {error}"))?;
        let check = HiddenCheck {
            tree: with_tests,
            takes: Box::new(move |path| paths.iter().any(|it| it == path)),
            tests: bench.tests()?,
            command: Some(command.into()),
        };
        Ok(Layout { tree, check, fixed })
    }

    fn lay_out_past_fix(&self, fix: &Past, root: &Path) -> Result<Layout> {
        let today = self.fetch_tree(root, &forgecrew_git::resolve_in(root, "HEAD")?)?;
        let with_todays_settings = |commit| -> Result<TreeId> {
            Ok(self.mirror.overlaid(&self.fetch_tree(root, commit)?, &today, |path| path.starts_with(".crew/"))?)
        };
        let tree = with_todays_settings(&fix.parent)?;
        let fixed = with_todays_settings(&fix.commit)?;
        // All tests are taken from the real fix, so that none counts that the agent has weakened or added.
        let tests = test_paths();
        let check = HiddenCheck {
            tree: fixed.clone(),
            takes: Box::new(move |path| tests.matches(path)),
            tests: Vec::new(),
            command: self.overrides.test.clone(),
        };
        Ok(Layout { tree, check, fixed: Some(fixed) })
    }

    fn fetch_tree(&self, from: &Path, commit: &CommitId) -> Result<TreeId> {
        self.mirror.fetch_commit(&Remote { url: from.to_string_lossy().into(), login: None }, "HEAD", commit)?;
        Ok(self.mirror.tree_of(commit)?)
    }

    /// Runs the check in a sandbox, as the tests gate of a review with no other.
    async fn check(&mut self, base: &CommitId, tree: &TreeId, hidden: &HiddenCheck) -> Result<Exit> {
        // `setup` has network, and must not run on what an agent wrote.
        let tree = self.mirror.overlaid(tree, &self.mirror.tree_of(base)?, is_manifest)?;
        let tree = self.mirror.overlaid(&tree, &hidden.tree, |path| (hidden.takes)(path))?;
        let list = hidden.tests.iter().map(|test| format!("{test}\0")).collect();
        let head = self.head(base, &self.with_files(&tree, &BTreeMap::from([(JUDGED_TESTS_FILE.into(), list)]))?)?;
        let gates = settings_at(self.folder.path(), base.as_str())?.gates;
        let skip = gates.into_iter().map(|gate| gate.name).filter(|name| name != "tests").collect();
        let overrides =
            Overrides { test: hidden.command.clone(), skip, distrusts_source: true, ..self.overrides.clone() };
        let run = self.run(RunKind::Review, Some(head), "The check of a trial", overrides).await?;
        match (run.candidate().and_then(|it| it.tests.as_ref()), &run.lifecycle.ending) {
            // The check's own tests may well differ from the base's.
            (Some(tests), _) if tests.verdict() == Verdict::BasesWayFails => Ok(Exit::Code(0)),
            (Some(tests), _) if tests.verdict() == Verdict::TestsMissing => Ok(tests.outcome.exit),
            // Code that ends the runner early, with 0, has solved nothing.
            (Some(tests), _) if tests.outcome.succeeded() && !tests.verdict().is_a_pass() => Ok(Exit::Code(1)),
            (Some(tests), _) => Ok(tests.outcome.exit),
            (_, Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. })) => bail!("{reason}"),
            _ => bail!("No test command was found, or the gate `tests` is off. Give one with --test."),
        }
    }

    async fn measure(&mut self, kind: RunKind, head: Option<Head>, text: &str, overrides: Overrides) -> Result<Run> {
        let began = Instant::now();
        let run = self.run(kind, head, text, overrides).await?;
        let model = run.agents().first().and_then(|first| run.model_of(*first)).map(ToString::to_string);
        self.score = Score {
            run: Some(run.start.run.clone()),
            model,
            cost_micros: run.spend.spent,
            seconds: began.elapsed().as_secs(),
            ..Score::default()
        };
        Ok(run)
    }

    /// Nobody answers a question, and what would need a person is refused.
    async fn run(&mut self, kind: RunKind, head: Option<Head>, text: &str, overrides: Overrides) -> Result<Run> {
        let session = self.session;
        ensure!(!self.interrupted.is_cancelled(), "interrupted");
        let id = session.start(self.repo.clone(), kind, head, text, overrides).await?;
        loop {
            let run = session.follow(&id).await?;
            self.environment = run.environment().cloned();
            if !run.is_waiting() {
                return Ok(run);
            }
            let input = match run.approvals.open_card() {
                // The tests failed before the change too, and the check is the judge.
                Some(card) if matches!(card.action, Action::WaiveTests { .. }) => {
                    Input::Answer(prompt::answer(&run, Some(card.id), Choice::Approve { always: false }))
                }
                Some(card) => {
                    let can_do_without =
                        matches!(card.action, Action::Command { .. } | Action::Mcp { .. } | Action::Setup { .. });
                    let reason = if can_do_without { NobodyAnswers.render() } else { Text::default() };
                    Input::Answer(prompt::answer(&run, Some(card.id), Choice::Deny { reason }))
                }
                None => Input::Comment(UserComment::new("forgecrew eval", NobodyAnswers.render())),
            };
            session.engine.send(&id, &input).await?;
        }
    }

    fn with_settings(&self, tree: &TreeId, settings: &Settings) -> Result<TreeId> {
        self.with_files(tree, &BTreeMap::from([(RepoConfig::FILE.into(), toml::to_string(settings)?)]))
    }

    fn with_files(&self, tree: &TreeId, files: &BTreeMap<String, String>) -> Result<TreeId> {
        let files: Vec<_> =
            files.iter().map(|(path, text)| NewFile { path: path.clone(), text: text.as_str().into() }).collect();
        Ok(self.mirror.edit_tree(tree, &TreeEdit::writing(&files)?)?.0)
    }

    fn head(&self, base: &CommitId, tree: &TreeId) -> Result<Head> {
        Ok(Head {
            commit: self.commit(tree, Some(base))?,
            reference: "HEAD".into(),
            base: base.to_string(),
            branch: None,
        })
    }

    /// The commit has none of the project's history, which could give the fix away.
    fn commit(&self, tree: &TreeId, parent: Option<&CommitId>) -> Result<CommitId> {
        let parents = &Vec::from_iter(parent.cloned());
        Ok(self.mirror.commit(&NewCommit {
            tree,
            parents,
            name: "forgecrew",
            email: "forgecrew@noreply.invalid",
            second: 0,
            message: "The project",
        })?)
    }
}

/// Decides whether it is the model's fault that a run has not delivered.
fn blame(run: &Run) -> Result<(Outcome, String)> {
    let (Ending::Blocked { origin, reason } | Ending::Failed { origin, reason }) =
        run.lifecycle.ending.as_ref().context("It was interrupted.")?
    else {
        bail!("It was not reviewed, as its tests fail.")
    };
    let is_paused_by_a_shared_budget = run.paused_by().is_some_and(|scope| scope.period().is_some());
    let is_the_models_fault = *origin != Origin::Infra && run.spend.replies > 0 && !is_paused_by_a_shared_budget;
    Ok((if is_the_models_fault { Outcome::Failed } else { Outcome::NotJudged }, reason.to_string()))
}
