//! What each thing that can be said does, once its speaker's role is known.

use serde_json::json;

use super::listen::Words;
use super::{Dispatch, Effects, mail};
use crate::engine::{StepError, load_known, rules_of};
use forgecrew_crew::notices;
use forgecrew_domain::command::{COMMANDS, Command, Options, split_options};
use forgecrew_domain::event::{AnswerRefusal, RepoEvent};
use forgecrew_domain::ids::{ActionId, CommitId};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Answer, Choice, Input, Overrides, RunKind, RunStatus};
use forgecrew_domain::write::Write;

impl Dispatch<'_, '_> {
    pub(super) async fn effects(&mut self) -> Result<Effects, StepError> {
        let needed = match &self.said.words {
            // An answer goes to its run whoever gave it, so that a refusal leaves a trace there.
            Words::Command(Command::Approve { .. } | Command::Deny { .. }) => Role::Viewer,
            Words::Command(command) => command.role(),
            Words::Rerun(_) => Role::Developer,
            _ => Role::Viewer,
        };
        if needed > Role::Viewer && self.reader.person(&self.event.sender).await?.role < needed {
            let is_unsure = self.reader.forge.may_hide_the_role(&self.event.repo.id, &self.event.sender).await?;
            return Ok(self.reply(if is_unsure { "role_unseen" } else { "not_allowed" }, json!({ "needed": needed })));
        }
        match &self.said.words {
            Words::Command(command) => self.obey(command).await,
            Words::Edited => Ok(self.reply("edited", json!({}))),
            Words::Comment { body, url } => self.pass_on(body, url).await,
            Words::Approval(commit) => {
                let mut effects = self.approve_by_review(commit).await?;
                effects.mail.extend(self.look());
                Ok(effects)
            }
            Words::Changes(text) => self.make_changes(text).await,
            Words::ThreadStateChanged => self.tell_its_state().await,
            Words::Merged => self.after_a_merge().await,
            Words::Rerun(commit) => self.start(RunKind::Review, "", Some(commit)).await,
            Words::Pushed(commit) => self.start_unasked(commit).await,
            Words::Queued(head) => self.start_for_the_queue(head).await,
        }
    }

    async fn obey(&mut self, command: &Command) -> Result<Effects, StepError> {
        let by = self.event.sender.login.clone();
        let (store, repo) = (&self.engine.store, &self.reader.address.repo);
        Ok(match command {
            Command::Fix { text }
            | Command::Hotfix { text }
            | Command::Plan { text }
            | Command::Ask { text }
            | Command::Review { text } => self.set_to_work(command, text).await?,
            Command::Budget(wish) => self.about_budgets(wish).await?,
            Command::Model(None) => self.show_models().await?,
            Command::Model(Some(name)) => self.choose_model(name).await?,
            Command::Language(wish) => self.about_language(wish).await?,
            Command::Knowledge(wish) => self.about_knowledge(wish).await?,
            Command::To { agent, text } => self.speak_to(*agent, text).await?,
            Command::Publish => self.salvage().await?,
            Command::Merge(method) => self.merge(*method).await?,
            Command::Promote(target) => self.promote(target.as_deref()).await?,
            Command::Init(policy) => self.init(*policy).await?,
            Command::Rearm => self.rearm().await?,
            Command::Approve { id, always } => self.answer(*id, Choice::Approve { always: *always }).await?,
            Command::Deny { id, reason } => self.answer(*id, Choice::Deny { reason: visible(reason) }).await?,
            Command::Stop => {
                let active = self.runs.iter().filter(|run| !run.status.has_ended());
                let mail: Vec<_> = active.map(|run| (run.run.clone(), Input::Stop { by: by.clone() })).collect();
                if mail.is_empty() { self.reply("no_run", json!({})) } else { Effects { mail, ..Effects::default() } }
            }
            Command::Retry => self.retry().await?,
            Command::Status => match self
                .runs
                .iter()
                .rfind(|run| run.kind != RunKind::ThreatModel && !run.status.has_ended())
                .or(self.last_writer())
            {
                Some(run) => {
                    let run = load_known(store, &run.run).await?;
                    let status = Write::comment(notices::reply_key(&self.said.key), notices::status(&run), None);
                    // This puts back a card that was deleted, or that could not be posted.
                    let card = run.open_card().and_then(|_| notices::card(&run));
                    Effects { writes: [status].into_iter().chain(card).collect(), ..Effects::default() }
                }
                None => self.reply("no_run", json!({})),
            },
            Command::Rules => self.reply("rules", json!({ "rules": rules_of(store, repo).await? })),
            Command::Revoke { rule } if rules_of(store, repo).await?.iter().any(|saved| saved.rule == *rule) => {
                Effects {
                    repo_events: vec![RepoEvent::RuleRevoked { rule: rule.as_str().into(), by }],
                    ..self.reply("revoked", json!({ "rule": rule }))
                }
            }
            Command::Revoke { rule } => self.reply("no_such_rule", json!({ "rule": rule })),
            Command::Env(wish) => self.about_the_environment(wish).await?,
            Command::Runner(wish) => self.about_runners(wish).await?,
            Command::Help => self.reply("help", json!({ "commands": COMMANDS })),
            Command::Unknown { word, suggestion } => {
                self.reply("unknown", json!({ "word": word, "suggestion": suggestion }))
            }
            Command::Malformed { usage } => self.reply("malformed", json!({ "usage": usage })),
        })
    }

    async fn set_to_work(&mut self, command: &Command, text: &str) -> Result<Effects, StepError> {
        let Some((Options { budget, model }, text)) = split_options(text) else {
            return Ok(self.reply_from("spend", "bad_option", json!({})));
        };
        let mut effects = match command {
            Command::Fix { .. } => self.fix(text).await?,
            Command::Hotfix { .. } => self.hotfix(text).await?,
            Command::Plan { .. } => self.plan(text).await?,
            Command::Ask { .. } => self.start(RunKind::Ask, text, None).await?,
            _ => self.start(RunKind::Review, text, None).await?,
        };
        // Words for a run that is busy with something else do not change what that may spend.
        let is_a_fix = |id: &_| self.runs.iter().any(|run| run.run == *id && run.kind == RunKind::Fix);
        let old = effects.mail.first().map(|(run, _)| run.clone());
        let old = old.filter(|run| matches!(command, Command::Fix { .. }) && is_a_fix(run));
        if (budget.is_none() && model.is_none()) || (old.is_none() && effects.start.is_none()) {
            return Ok(effects);
        }
        let role = self.reader.person(&self.event.sender).await?.role;
        if let Some(refusal) = self.refuse_budget(budget, old.as_ref(), role).await? {
            return Ok(refusal);
        }
        if let Some(refusal) = self.refuse_model(model.as_deref(), role).await? {
            return Ok(refusal);
        }
        let (by, overrides) = (self.event.sender.login.clone(), Overrides { budget, model, ..Overrides::default() });
        effects.start.iter_mut().for_each(|(start, _)| start.overrides = overrides.over(&start.overrides));
        effects.mail.splice(0..0, old.map(|run| (run, Input::Choose { by, overrides })));
        Ok(effects)
    }

    /// A comment also goes to a fix that has stopped or has an open pull request, since it may go on.
    pub(super) async fn pass_on(&mut self, body: &str, url: &str) -> Result<Effects, StepError> {
        let unfinished = self
            .last_writer()
            .filter(|fix| fix.status != RunStatus::Done || fix.watched.is_some() || self.author().is_some());
        let Some(run) = self.at_work().or(unfinished).cloned() else { return Ok(Effects::default()) };
        if run.kind == RunKind::Plan {
            return self.write_to(&run, None, body, url).await;
        }
        Ok(mail(&run, self.reader.hear(&self.event.sender, body, url).await?))
    }

    async fn approve_by_review(&mut self, commit: &CommitId) -> Result<Effects, StepError> {
        let Some(summary) = self.at_work() else { return Ok(Effects::default()) };
        let run = load_known(&self.engine.store, &summary.run).await?;
        match run.open_card().and(run.candidate.as_ref()).is_some_and(|shown| shown.commit == *commit) {
            true => self.answer(None, Choice::Approve { always: false }).await,
            false => Ok(Effects::default()),
        }
    }

    async fn answer(&mut self, id: Option<ActionId>, choice: Choice) -> Result<Effects, StepError> {
        let (engine, address) = (self.engine, self.reader.address);
        let (mut waiting, mut elsewhere) = (Vec::new(), Vec::new());
        for run in self.runs.iter().filter(|run| !run.status.has_ended()) {
            let loaded = load_known(&engine.store, &run.run).await?;
            let card = loaded.open_card().map(|card| (run.clone(), card.id));
            if loaded.reply_thread() == address.thread { &mut waiting } else { &mut elsewhere }.extend(card);
        }
        if waiting.is_empty() {
            waiting = elsewhere;
        }
        if waiting.iter().any(|(_, card)| Some(*card) == id) {
            waiting.retain(|(_, card)| Some(*card) == id);
        }
        let (run, card) = match (waiting.as_slice(), self.at_work()) {
            ([(run, card)], _) => (run.clone(), Some(*card)),
            ([], Some(run)) => (run.clone(), None),
            ([], None) => return Ok(self.reply("refused", json!({ "why": AnswerRefusal::NothingWaits }))),
            (several, _) => {
                let ids: Vec<_> = several.iter().map(|(_, card)| card).collect();
                return Ok(self.reply("refused", json!({ "why": AnswerRefusal::SeveralWait, "ids": ids })));
            }
        };
        let mut seen = None;
        if let Some(card) = card {
            let key = notices::card_key(&run.run, card);
            let posted = match engine.store.posted(&address.repo.forge, &key).await? {
                // The outbox may not have noted it yet.
                None => engine.look_up(address, &key).await?,
                posted => posted,
            };
            seen = posted.filter(|posted| posted.at < self.said.at).map(|_| card);
        }
        let by = self.reader.person(&self.event.sender).await?;
        Ok(mail(&run, [Input::Answer(Answer { by, id, seen, choice, key: self.said.key.clone() })]))
    }
}
