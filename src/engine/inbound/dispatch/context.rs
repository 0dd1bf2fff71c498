//! What a handler is given: who has said what, in which thread, and that thread's runs.

use forgecrew_crew::commands::thread_runs::ThreadRuns;
use forgecrew_crew::run::notices;
use forgecrew_crew::{Locale, Render, Run};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::language::Languages;
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::run::{Overrides, Person, RunKind, RunStart, Task};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;
use forgecrew_forge::{Forge, ForgeError, ForgeEvent, Thread};
use forgecrew_store::{Address, StoreError};

use super::effects::Effects;
use super::reader::ThreadReader;
use super::triggers::Trigger;
use crate::engine::Engine;
use crate::engine::runtime::logs::{load_known, new_run_id, runs_in};

pub(super) struct DispatchContext<'a> {
    pub engine: &'a Engine,
    pub forge: &'a dyn Forge,
    pub address: &'a Address,
    pub reader: &'a ThreadReader<'a>,
    pub event: &'a ForgeEvent,
    pub trigger: &'a Trigger,
    pub runs: ThreadRuns,
    pub languages: Languages,
}

impl<'a> DispatchContext<'a> {
    pub(super) async fn load(
        engine: &'a Engine,
        reader: &'a ThreadReader<'a>,
        event: &'a ForgeEvent,
        trigger: &'a Trigger,
    ) -> Result<Self, StoreError> {
        let ThreadReader { forge, address, .. } = *reader;
        let runs = runs_in(&engine.store, address).await?;
        let languages = engine.store.languages(address, &event.sender.id).await?;
        Ok(Self { engine, forge, address, reader, event, trigger, runs, languages })
    }

    pub(super) fn repo(&self) -> &'a RepoKey {
        &self.address.repo
    }

    pub(super) fn login(&self) -> String {
        self.event.sender.login.clone()
    }

    pub(super) async fn sender(&self) -> Result<Person, ForgeError> {
        self.reader.person(&self.event.sender).await
    }

    /// As the forge has it now.
    pub(super) async fn thread(&self) -> Result<Thread, ForgeError> {
        self.forge.thread(&self.address.repo.id, self.address.thread).await
    }

    pub(super) async fn load_run(&self, run: &RunId) -> Result<Run, StoreError> {
        load_known(&self.engine.store, run).await
    }

    /// The run to which a choice of model or budget goes.
    pub(super) async fn current_run(&self) -> Result<Option<Run>, StoreError> {
        match self.runs.current() {
            Some(summary) => self.load_run(&summary.run).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) fn markup(&self) -> MarkupDialect {
        self.forge.capabilities().markup
    }

    pub(super) fn reply(&self, message: impl Render) -> Effects {
        self.reply_with(message.render_in(Locale::of(Some(&self.languages.in_use()))))
    }

    pub(super) fn reply_with(&self, text: Text) -> Effects {
        Effects { reply: Some(text), ..Effects::default() }
    }

    /// A comment or, for what was written on a line, a reply there.
    pub(super) fn as_a_write(&self, reply: Text) -> Write {
        let key = notices::reply_key(&self.trigger.key);
        match self.trigger.anchor.clone() {
            Some(anchor) => Write::LineReply { key, anchor, text: reply },
            None => Write::comment(key, reply, None),
        }
    }

    pub(super) fn new_run(&self, kind: RunKind, requester: Person, task: Task) -> RunStart {
        RunStart {
            co_author: Some(format!("{} <{}>", requester.login, self.forge.email(&self.event.sender))),
            overrides: Overrides { language: self.languages.chosen().cloned(), ..Overrides::default() },
            numbering: self.runs.numbering_of_a_new(kind),
            language: self.languages.repository.clone(),
            ..RunStart::new(
                new_run_id(),
                kind,
                self.repo().clone(),
                self.address.thread,
                self.markup(),
                requester,
                task,
            )
        }
    }
}
