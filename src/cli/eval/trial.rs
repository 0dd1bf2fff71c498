//! One task or one verdict, in a repository that is made for it and then deleted.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::cases::{Expected, Golden, Settings, Source, Task, test_paths};
use super::sources::Sources;
use crate::cli::session::Session;
use crate::cli::{local_key, prompt};
use forgecrew_config::RepoConfig;
use forgecrew_crew::Run;
use forgecrew_crew::templates::render;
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
use forgecrew_git::{Mirror, NewCommit, Remote, TreeEdit};

/// How the folder of each such repository begins.
pub const SCRATCH: &str = "forgecrew-trial-";
/// In a commit that is judged: the tests to run, with a NUL after each. It also makes that commit differ from its base.
const LIST: &str = ".crew/judged-tests";
const PASSED: Exit = Exit::Code(0);
const PYTEST: &str = "python3 -m pytest -q";

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    /// It says nothing of the model.
    #[default]
    NotJudged,
    /// A commit of the history whose tests do not tell the fix from the bug.
    Skipped,
}

#[derive(Default, Serialize)]
pub struct Score {
    pub outcome: Outcome,
    pub why: String,
    /// The model's run, what it cost and how long it took.
    pub run: Option<RunId>,
    pub model: Option<String>,
    pub cost_micros: Micros,
    pub seconds: u64,
}

pub struct Trial<'a> {
    session: &'a Session<'a>,
    overrides: &'a Overrides,
    interrupted: &'a CancellationToken,
    folder: TempDir,
    mirror: Mirror,
    repo: RepoKey,
    environment: Option<Environment>,
    score: Score,
}

/// What the agents do not see.
struct Hidden {
    tree: TreeId,
    /// Whether a path is taken from that.
    takes: Box<dyn Fn(&str) -> bool>,
    tests: Vec<String>,
    /// With none, the repository's test command.
    command: Option<Text>,
}

impl<'a> Trial<'a> {
    pub fn new(
        session: &'a Session<'a>,
        overrides: &'a Overrides,
        within: &Path,
        interrupted: &'a CancellationToken,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(within)?;
        let (mirror, repo) = (Mirror::open(folder.path())?, local_key(&folder.path().canonicalize()?)?);
        Ok(Self { session, overrides, interrupted, folder, mirror, repo, environment: None, score: Score::default() })
    }

    pub async fn end(self, result: Result<(Outcome, String)>) -> Result<Score> {
        self.session.engine.forget(&self.repo, self.environment.as_ref()).await?;
        let result = if self.interrupted.is_cancelled() { Err(anyhow!("interrupted")) } else { result };
        let (outcome, why) = result.unwrap_or_else(|error| (Outcome::NotJudged, error.to_string()));
        Ok(Score { outcome, why, ..self.score })
    }

    /// `root` is the repository whose history it may be from.
    pub async fn solve(&mut self, task: &Task, sources: &Sources, root: &Path) -> Result<(Outcome, String)> {
        let (tree, hidden, fixed) =
            self.interrupted.run_until_cancelled(self.lay_out(task, sources, root)).await.context("interrupted")??;
        let base = self.commit(&tree, None)?;
        self.mirror.set_head(&base)?;
        let unfit = if matches!(task.source, Source::History(_)) { Outcome::Skipped } else { Outcome::NotJudged };
        match self.check(&base, &tree, &hidden).await? {
            PASSED => return Ok((unfit, "its check passes with no fix".into())),
            // A shell's codes for a program that is missing or not executable.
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
        let Some(candidate) = run.candidate.as_ref().filter(|_| run.published.is_some()) else { return blame(&run) };
        Ok(match self.check(&base, &self.mirror.tree_of(&candidate.commit)?, &hidden).await? {
            PASSED => (Outcome::Passed, String::new()),
            _ => (Outcome::Failed, "it passed the gates, and fails the check".into()),
        })
    }

    pub async fn review(&mut self, case: &Golden) -> Result<(Outcome, String)> {
        let before = self.writing(&self.mirror.empty_tree()?, &case.before)?;
        let before = self.configured(&before, &Settings { test: Some(case.test.clone()), ..Settings::default() })?;
        let base = self.commit(&before, None)?;
        self.mirror.set_head(&base)?;
        let head = self.head(&base, &self.writing(&before, &case.after)?)?;
        let run = self
            .measure(RunKind::Review, Some(head), &case.task, Overrides { test: None, ..self.overrides.clone() })
            .await?;
        let Some(opinion) = run.candidate.as_ref().and_then(|it| it.panel.opinion.as_ref()) else { return blame(&run) };
        Ok(match (case.verdict, opinion.approved) {
            (Expected::Approved, false) => (Outcome::Failed, "it rejected a sound change".into()),
            (Expected::ChangesRequested, true) => (Outcome::Failed, "it approved a faulty change".into()),
            _ => (Outcome::Passed, String::new()),
        })
    }

    /// The files to start from, the check, and the real fix if that is known.
    async fn lay_out(&self, task: &Task, sources: &Sources, root: &Path) -> Result<(TreeId, Hidden, Option<TreeId>)> {
        let mirror = &self.mirror;
        let fetch = |from: &Path, commit: &CommitId| {
            mirror.fetch_commit(&Remote { url: from.to_string_lossy().into(), login: None }, "HEAD", commit)?;
            mirror.tree_of(commit)
        };
        match &task.source {
            Source::Package(it) => {
                let tree = self.configured(&mirror.unpack(&sources.archive(it).await?)?, &task.settings)?;
                Ok((
                    tree.clone(),
                    Hidden {
                        tree,
                        takes: Box::new(|_| false),
                        tests: Vec::new(),
                        command: Some(it.check.as_str().into()),
                    },
                    None,
                ))
            }
            Source::Bench(it) => {
                // Many tasks share a repository, which is downloaded once.
                let (url, commit) = (sources.git(&it.repo), CommitId::new(it.base_commit.trim()));
                let cache = self.folder.path().with_file_name(short_hash(&url, 12));
                let (shared, wanted) = (Mirror::open(&cache)?, commit.clone());
                tokio::task::spawn_blocking(move || shared.fetch_commit(&Remote { url, login: None }, "HEAD", &wanted))
                    .await??;
                let tree = fetch(&cache, &commit)?;
                let patched = mirror
                    .patched(&tree, &it.test_patch)
                    .map_err(|error| anyhow!("`test_patch` does not apply: {error}"))?;
                let paths: Vec<_> =
                    mirror.changes(&tree, &patched)?.iter().flat_map(|file| file.paths()).cloned().collect();
                let test = self.overrides.test.as_deref().or(task.settings.test.as_deref()).unwrap_or(PYTEST);
                let command =
                    format!("xargs -0 sh -c {} sh < {LIST}", shell_quoted(&format!("{} \"$@\"", test.trim())));
                let settings = Settings {
                    test: Some(test.into()),
                    setup: task.settings.setup.clone(),
                    image: task.settings.image.clone(),
                };
                let tree = self.configured(&tree, &settings)?;
                let fixed = it.patch.as_ref().map(|patch| mirror.patched(&tree, patch)).transpose();
                let fixed = fixed.map_err(|error| anyhow!("`patch` does not apply: {error}"))?;
                Ok((
                    tree,
                    Hidden {
                        tree: patched,
                        takes: Box::new(move |path| paths.iter().any(|it| it == path)),
                        tests: it.tests()?,
                        command: Some(command.into()),
                    },
                    fixed,
                ))
            }
            Source::History(it) => {
                let (today, tests) = (fetch(root, &forgecrew_git::resolve_in(root, "HEAD")?)?, test_paths());
                let with_todays_settings =
                    |commit| mirror.overlaid(&fetch(root, commit)?, &today, |path| path.starts_with(".crew/"));
                let (tree, fixed) = (with_todays_settings(&it.parent)?, with_todays_settings(&it.commit)?);
                // All tests, so that none that the agent has weakened or added counts.
                let takes = Box::new(move |path: &str| tests.matches(path));
                Ok((
                    tree,
                    Hidden { tree: fixed.clone(), takes, tests: Vec::new(), command: self.overrides.test.clone() },
                    Some(fixed),
                ))
            }
        }
    }

    /// Runs the check in a sandbox, as the tests gate of a review with no other.
    async fn check(&mut self, base: &CommitId, tree: &TreeId, hidden: &Hidden) -> Result<Exit> {
        // `setup` has network, and must not run on what an agent wrote.
        let tree = self.mirror.overlaid(tree, &self.mirror.tree_of(base)?, is_manifest)?;
        let tree = self.mirror.overlaid(&tree, &hidden.tree, |path| (hidden.takes)(path))?;
        let list = hidden.tests.iter().map(|test| format!("{test}\0")).collect();
        let head = self.head(base, &self.writing(&tree, &BTreeMap::from([(LIST.into(), list)]))?)?;
        let gates = crate::engine::settings_at(self.folder.path(), base.as_str())?.gates;
        let skip = gates.into_iter().map(|gate| gate.name).filter(|name| name != "tests").collect();
        let overrides =
            Overrides { test: hidden.command.clone(), skip, distrusts_source: true, ..self.overrides.clone() };
        let run = self.run(RunKind::Review, Some(head), "The check of a trial", overrides).await?;
        match (run.candidate.and_then(|it| it.tests), run.ending) {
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
            cost_micros: run.spent,
            seconds: began.elapsed().as_secs(),
            ..Score::default()
        };
        Ok(run)
    }

    /// Nobody answers a question, and what would need a person is refused.
    async fn run(&mut self, kind: RunKind, head: Option<Head>, text: &str, overrides: Overrides) -> Result<Run> {
        let (session, nobody) = (self.session, || render("prompts/notes#nobody", ()));
        ensure!(!self.interrupted.is_cancelled(), "interrupted");
        let id = session.start(self.repo.clone(), kind, head, text, overrides).await?;
        loop {
            let run = session.follow(&id).await?;
            self.environment = run.environment().cloned();
            let input = match run.open_card() {
                _ if !run.is_waiting() => return Ok(run),
                // The tests failed before the change too, and the check is the judge.
                Some(card) if matches!(card.action, Action::WaiveTests { .. }) => {
                    Input::Answer(prompt::answer(&run, Some(card.id), Choice::Approve { always: false }))
                }
                Some(card) => {
                    let can_do_without =
                        matches!(card.action, Action::Command { .. } | Action::Mcp { .. } | Action::Setup { .. });
                    let reason = if can_do_without { nobody() } else { Text::default() };
                    Input::Answer(prompt::answer(&run, Some(card.id), Choice::Deny { reason }))
                }
                None => Input::Comment(UserComment::new("forgecrew eval", nobody())),
            };
            session.engine.send(&id, &input).await?;
        }
    }

    fn configured(&self, tree: &TreeId, settings: &Settings) -> Result<TreeId> {
        self.writing(tree, &BTreeMap::from([(RepoConfig::FILE.into(), toml::to_string(settings)?)]))
    }

    fn writing(&self, tree: &TreeId, files: &BTreeMap<String, String>) -> Result<TreeId> {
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

    /// With no history, which could give the fix away.
    fn commit(&self, tree: &TreeId, parent: Option<&CommitId>) -> Result<CommitId> {
        let (parents, email) = (&Vec::from_iter(parent.cloned()), "forgecrew@noreply.invalid");
        Ok(self.mirror.commit(&NewCommit {
            tree,
            parents,
            name: "forgecrew",
            email,
            second: 0,
            message: "The project",
        })?)
    }
}

/// For a run that has not delivered.
fn blame(run: &Run) -> Result<(Outcome, String)> {
    let (Ending::Blocked { origin, reason } | Ending::Failed { origin, reason }) =
        run.ending.as_ref().context("It was interrupted.")?
    else {
        bail!("It was not reviewed, as its tests fail.")
    };
    let is_short_elsewhere = run.paused_by().is_some_and(|scope| scope.period().is_some());
    let is_the_models = *origin != Origin::Infra && run.replies > 0 && !is_short_elsewhere;
    Ok((if is_the_models { Outcome::Failed } else { Outcome::NotJudged }, reason.to_string()))
}
