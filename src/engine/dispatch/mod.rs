//! Turns a stored delivery into its effects: a new run, mail for a run, or a reply. The effects of
//! each thing that a person said are stored in one transaction, with a note that it has counted.

mod budgets;
mod commands;
mod environment;
mod follow;
mod knowledge;
mod language;
mod listen;
mod models;
mod plan;
mod reader;
mod runners;
mod starts;
mod upkeep;

use serde_json::{Value, json};

use self::listen::{Said, Words, listen};
use self::reader::Reader;
use self::runners::Regrant;
use super::look::stir;
use super::{Engine, StepError};
use forgecrew_crew::{Locale, Run, notices};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::knowledge::SearchEvent;
use forgecrew_domain::language::{Language, Languages, Speaker};
use forgecrew_domain::learning::Profile;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::{Input, RunKind, RunStart, RunStatus, RunSummary};
use forgecrew_domain::text::sentence;
use forgecrew_domain::write::Write;
use forgecrew_forge::{ForgeEvent, ForgeEventKind};
use forgecrew_store::{Address, Job};

#[derive(Default)]
struct Effects {
    start: Option<(RunStart, Vec<Input>)>,
    mail: Vec<(RunId, Input)>,
    writes: Vec<Write>,
    repo_events: Vec<RepoEvent>,
    regrant: Option<Regrant>,
    language: Option<Option<Language>>,
    speaker: Option<Speaker>,
    vote: Option<SearchEvent>,
    profile: Option<Profile>,
}

impl Engine {
    pub(super) async fn dispatch(&self, job: &Job) -> Result<(), StepError> {
        let (event, address): (ForgeEvent, _) = (job.payload()?, &job.address);
        let is_lost = matches!(event.what, ForgeEventKind::Access { granted: false, .. });
        let is_served = !is_lost && self.serves(&address.repo.forge, &event.repo.name).await?;
        let mut stirred = Vec::new();
        match &event.what {
            _ if is_lost => {
                tracing::info!(repo = event.repo.name, "the bot has lost access; its runs there are stopped")
            }
            // A warning for each push and each check would bury those for what somebody asked.
            ForgeEventKind::Checked { .. }
            | ForgeEventKind::BranchMoved { .. }
            | ForgeEventKind::ThreadStateChanged { .. }
                if !is_served => {}
            _ if !is_served => tracing::warn!(
                repo = event.repo.name,
                "ignored: to serve it, add it to `allow` of [forges.{}]",
                address.repo.forge
            ),
            ForgeEventKind::Access { .. } => tracing::info!(repo = event.repo.name, "the bot has been given access"),
            ForgeEventKind::Checked { .. } | ForgeEventKind::BranchMoved { .. } => {
                stirred = self.store.watching(&address.repo.forge, Some(&address.repo.id)).await?;
                match &event.what {
                    ForgeEventKind::Checked { commit, .. } => {
                        stirred.retain(|run| run.watched.as_ref() == Some(commit))
                    }
                    _ => self.stale.add(&address.repo),
                }
            }
            _ => self.hear(address, &event).await?,
        }

        let unfinished = if is_lost { self.store.unfinished_runs(&address.repo).await? } else { Vec::new() };
        let mut tx = self.store.begin().await?;
        for run in unfinished {
            tx.send(&run.run, &Input::Stop { by: event.sender.login.clone() }).await?;
        }
        stir(&mut tx, &stirred, false).await?;
        if is_lost {
            tx.drop_cursor(&address.repo).await?;
        } else if is_served {
            tx.start_cursor_with_the_forges(&address.repo).await?;
        }
        tx.finish(job).await?;
        Ok(self.commit(tx).await?)
    }

    async fn hear(&self, address: &Address, event: &ForgeEvent) -> Result<(), StepError> {
        let mut reader = Reader::new(self.forge(&address.repo)?, address).await?;
        for said in listen(&reader, event).await? {
            let runs = self.store.runs_in(address).await?;
            let languages = self.store.languages(address, &event.sender.id).await?;
            let mut dispatch = Dispatch { engine: self, reader: &mut reader, event, said: &said, runs, languages };
            let mut effects = match dispatch.effects().await {
                Err(error @ StepError::Fatal { .. }) => {
                    tracing::error!(repo = event.repo.name, thread = %address.thread, "{error}");
                    match said.words {
                        // Nobody has spoken to the bot.
                        Words::ThreadStateChanged | Words::Merged => Effects::default(),
                        _ => dispatch.reply("trouble", json!({ "message": sentence(&error.to_string()) })),
                    }
                }
                effects => effects?,
            };
            dispatch.mind_the_language(&mut effects);
            self.store_effects(address, &event.sender, said, effects).await?;
        }
        Ok(())
    }

    async fn store_effects(
        &self,
        address: &Address,
        by: &Account,
        said: Said,
        effects: Effects,
    ) -> Result<(), StepError> {
        let mut tx = self.store.begin().await?;
        if !tx.is_new(&address.repo.forge, &format!("said:{}", said.key)).await? {
            return Ok(());
        }
        tx.write(address, said.receipt.as_slice()).await?;
        if let Some((start, history)) = effects.start {
            let fresh = Run::new(start.clone());
            let heard = history.into_iter().filter_map(|input| forgecrew_crew::admit(&fresh, input)).collect();
            tracing::info!(run = %start.run, repo = %start.repo, thread = %start.thread, kind = ?start.kind, "started");
            self.create_run(&mut tx, start, heard).await?;
        }
        for (run, input) in &effects.mail {
            tx.send(run, input).await?;
        }
        if let Some(regrant) = effects.regrant {
            regrant.store(&mut tx, &address.repo).await?;
        }
        if let Some(language) = &effects.language {
            tx.set_language(address, language.as_ref()).await?;
        }
        if let Some(speaker) = &effects.speaker {
            tx.set_speaker(&address.repo.forge, &by.id, speaker).await?;
        }
        if let Some(vote) = effects.vote {
            tx.log_search(&address.repo, vote).await?;
        }
        if let Some(wish) = &effects.profile {
            tx.keep_profile(&address.repo.forge, by, wish).await?;
        }
        tx.write(address, &effects.writes).await?;
        tx.append_for_repo(&address.repo, &effects.repo_events).await?;
        Ok(self.commit(tx).await?)
    }
}

struct Dispatch<'a, 'r> {
    engine: &'a Engine,
    reader: &'a mut Reader<'r>,
    event: &'a ForgeEvent,
    said: &'a Said,
    /// The thread's runs, oldest first.
    runs: Vec<RunSummary>,
    languages: Languages,
}

impl Dispatch<'_, '_> {
    /// The thread's newest run of a kind: the only fix or review that can still be under way.
    fn newest(&self, kind: RunKind) -> Option<&RunSummary> {
        self.runs.iter().rfind(|run| run.kind == kind)
    }

    /// A thread has at most one fix or plan under way, and that is its newest.
    fn last_writer(&self) -> Option<&RunSummary> {
        self.runs.iter().rfind(|run| matches!(run.kind, RunKind::Fix | RunKind::Plan))
    }

    /// The run whose agents can be waiting for an approval or an answer.
    fn at_work(&self) -> Option<&RunSummary> {
        self.runs
            .iter()
            .rfind(|run| matches!(run.kind, RunKind::Fix | RunKind::Plan | RunKind::Review) && !run.status.has_ended())
    }

    /// The run to which a choice of model or budget goes: the one at work, or else one that can go on.
    fn current(&self) -> Option<&RunSummary> {
        self.at_work().or(self.last_writer().filter(|run| run.status != RunStatus::Done || run.watched.is_some()))
    }

    fn reply(&self, name: &str, facts: Value) -> Effects {
        self.reply_from("replies", name, facts)
    }

    fn reply_from(&self, file: &str, name: &str, mut facts: Value) -> Effects {
        facts["pull"] = self.reader.forge.capabilities().markup.pull().into();
        let text = Locale::of(Some(&self.languages.in_use())).render(&format!("comments/{file}#{name}"), facts);
        Effects { writes: vec![Write::comment(notices::reply_key(&self.said.key), text, None)], ..Effects::default() }
    }
}

fn mail(to: &RunSummary, inputs: impl IntoIterator<Item = Input>) -> Effects {
    Effects { mail: inputs.into_iter().map(|input| (to.run.clone(), input)).collect(), ..Effects::default() }
}
