//! Reads what a run needs from its repository. Settings and instructions always come from the
//! default branch, never from the code under discussion.

use super::{Engine, StepError, blocking};
use crate::config::{self, DEFAULT_BUDGET, Detected, RepoConfig};
use crate::crew::{self, Run};
use crate::domain::event::Event;
use crate::domain::failure::Origin;
use crate::domain::ids::TreeId;
use crate::domain::money::Micros;
use crate::domain::run::{Base, Head, Instructions, Kind, Prepared};
use crate::domain::settings::Settings;
use crate::domain::text::Text;
use crate::repo::{Mirror, Remote, RepoError};

const CONFIG_FILE: &str = RepoConfig::FILE;
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// Which commit is a run's base.
enum Footing {
    DefaultBranch,
    /// A pull request's head.
    Head(Head),
    /// Where a pull request left its target branch.
    Before(Head),
    /// Once there is work on a base, a retry keeps it.
    Same(Base),
}

struct Found {
    base: Base,
    files: Vec<String>,
    config: RepoConfig,
    detected: Detected,
    instructions: Option<Instructions>,
}

impl Engine {
    pub async fn prepare(&self, run: &Run) -> Result<Event, StepError> {
        let (start, overrides) = (&run.start, &run.overrides);
        let model =
            self.models.choose(overrides.model.as_deref()).map_err(|error| StepError::fatal(Origin::Infra, error))?;
        let forge = self.forge(&start.repo)?;
        let repository = forge.repository(&start.repo.id).await?;
        if repository.empty {
            return Err(no_commits(&repository.name));
        }
        let (mirror, remote) = (self.open_mirror(&start.repo).await?, forge.remote(&start.repo.id).await?);
        let branch = repository.default_branch;
        let default = if start.repo.is_local() { branch.clone() } else { format!("refs/heads/{branch}") };
        let from = match (&run.prepared, start.task.head.clone()) {
            (Some(old), _) if run.lead.is_some() => Footing::Same(old.base.clone()),
            (_, Some(head)) if start.kind == Kind::Review => Footing::Before(head),
            (_, Some(head)) => Footing::Head(head),
            (_, None) => Footing::DefaultBranch,
        };
        let found = blocking(move || read(&mirror, &remote, branch, default, from)).await?;

        let Found { base, files, config, detected, instructions } = found;
        let test = overrides.test.clone().or(config.test.or(detected.test).map(Text::from));
        let environment = match start.kind {
            Kind::Ask => None,
            _ if test.is_none() => {
                let flag = if start.repo.is_local() { "Give one with `--test`, or set" } else { "Set" };
                let message = format!(
                    "No test command was found, and `crew/qa` cannot pass without tests. {flag} `test` in `{CONFIG_FILE}`."
                );
                return Err(StepError::fatal(Origin::Code, message));
            }
            Kind::Fix | Kind::Review => {
                let kind = overrides.sandbox.unwrap_or(self.config.sandbox.kind);
                Some(self.sandboxes.choose(kind, config.image.as_deref(), detected.image.as_deref()).await?)
            }
        };
        let settings = Settings {
            budget: self.budget(overrides.budget.or(config.budget))?,
            autopilot: overrides.autopilot || config.autopilot,
            test,
            setup: config.setup.unwrap_or(detected.setup).into_iter().map(Text::from).collect(),
            environment,
            rules: config.rules,
            limits: self.config.limits.clone(),
            model,
        };
        let map = crew::map(&files, &settings.model);
        Ok(Event::Prepared(Box::new(Prepared { settings, base, instructions, map })))
    }

    fn budget(&self, wanted: Option<Micros>) -> Result<Micros, StepError> {
        match (wanted, self.config.max_budget) {
            (Some(wanted), Some(most)) if wanted > most => Err(StepError::fatal(
                Origin::Policy,
                format!("A budget of {wanted} is above this installation's `max_budget_usd` of {most}. Ask for less."),
            )),
            (Some(wanted), _) => Ok(wanted),
            (None, most) => Ok(most.map_or(DEFAULT_BUDGET, |most| most.min(DEFAULT_BUDGET))),
        }
    }
}

fn read(mirror: &Mirror, remote: &Remote, branch: String, default: String, from: Footing) -> Result<Found, StepError> {
    let base_at = |branch: &str, reference: String, commit| -> Result<Base, StepError> {
        Ok(Base { branch: branch.to_owned(), reference, tree: mirror.tree_of(&commit)?, commit })
    };
    let trusted = match mirror.fetch(remote, &default) {
        Err(RepoError::NoSuchReference { .. }) => return Err(no_commits(&format!("The branch `{branch}`"))),
        commit => base_at(&branch, default, commit?)?,
    };
    let text = |path: &str| mirror.read(&trusted.tree, path).map_err(|error| StepError::fatal(Origin::Code, error));
    let config = match text(CONFIG_FILE)? {
        Some(text) => RepoConfig::parse(&text, CONFIG_FILE).map_err(|error| StepError::fatal(Origin::Code, error))?,
        None => RepoConfig::default(),
    };
    let trusted_files = mirror.files(&trusted.tree)?;
    refuse_a_misspelt_config(&trusted_files)?;
    let named = |name: &&str| trusted_files.iter().find(|path| path.eq_ignore_ascii_case(name));
    let instructions = match INSTRUCTION_FILES.iter().find_map(named) {
        Some(file) => text(file)?.map(|text| Instructions { file: file.clone(), text: tidy(&text) }),
        None => None,
    };
    let detected = detect(mirror, &trusted.tree, &trusted_files);

    let base = match from {
        Footing::DefaultBranch => trusted.clone(),
        Footing::Same(base) => mirror.fetch_commit(remote, &base.reference, &base.commit).map(|()| base)?,
        Footing::Head(Head { commit, reference, base }) => {
            mirror.fetch_commit(remote, &reference, &commit)?;
            base_at(&base, reference, commit)?
        }
        Footing::Before(Head { commit, reference, base }) => {
            mirror.fetch_commit(remote, &reference, &commit)?;
            let target = if base == branch {
                trusted.commit.clone()
            } else {
                mirror.fetch(remote, &format!("refs/heads/{base}"))?
            };
            let unrelated = || StepError::fatal(Origin::Code, format!("The change shares no history with `{base}`."));
            base_at(&base, reference, mirror.merge_base(&target, &commit)?.ok_or_else(unrelated)?)?
        }
    };
    let files = if base.tree == trusted.tree { trusted_files } else { mirror.files(&base.tree)? };
    Ok(Found { base, files, config, detected, instructions })
}

fn no_commits(place: &str) -> StepError {
    StepError::fatal(Origin::Code, format!("{place} has no commits yet. Push a first one."))
}

/// Ignoring `.Crew/Config.toml` would drop its rules without a word.
fn refuse_a_misspelt_config(files: &[String]) -> Result<(), StepError> {
    match files.iter().find(|path| path.eq_ignore_ascii_case(CONFIG_FILE) && *path != CONFIG_FILE) {
        Some(path) => Err(StepError::fatal(
            Origin::Code,
            format!("`{path}` is read only under the name `{CONFIG_FILE}`. Rename it."),
        )),
        None => Ok(()),
    }
}

fn detect(mirror: &Mirror, tree: &TreeId, files: &[String]) -> Detected {
    config::detect(files, &|path| mirror.read(tree, path).ok().flatten())
}

fn tidy(text: &str) -> Text {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().into()
}
