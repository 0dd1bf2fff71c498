//! `/crew language`, and the one offer to switch.

use serde_json::json;

use super::listen::Words;
use super::{Dispatch, Effects};
use crate::engine::{StepError, load_known};
use forgecrew_crew::{Locale, notices};
use forgecrew_domain::command::{Command, LanguageCommand};
use forgecrew_domain::language::{Languages, Speaker};
use forgecrew_domain::run::{Input, Overrides, RunStatus};
use forgecrew_domain::write::Write;

impl Dispatch<'_, '_> {
    pub(super) async fn about_language(&mut self, wish: &LanguageCommand) -> Result<Effects, StepError> {
        self.languages.repository = self.engine.settings_or_defaults(&self.reader.address.repo).await?.language;
        let (mut effects, by) = (Effects::default(), &self.event.sender.login);
        if let LanguageCommand::Set { is_own, language } = wish {
            if *is_own {
                self.languages.speaker.language = language.clone();
                effects.speaker = Some(self.languages.speaker.clone());
            } else {
                self.languages.thread = language.clone();
                effects.language = Some(language.clone());
            }
            let of_others = Languages { speaker: Speaker::default(), ..self.languages.clone() };
            for run in self.runs.iter().filter(|run| run.status != RunStatus::Done || run.watched.is_some()) {
                let is_the_senders = load_known(&self.engine.store, &run.run).await?.asker() == by;
                if is_the_senders || !is_own {
                    let language = Some(if is_the_senders { &self.languages } else { &of_others }.in_use());
                    let overrides = Overrides { language, ..Overrides::default() };
                    effects.mail.push((run.run.clone(), Input::Choose { by: by.clone(), overrides }));
                }
            }
        }
        let (it, in_use) = (&self.languages, self.languages.in_use());
        let facts = json!({
            "tag": in_use,
            "thread": it.thread,
            "own": it.speaker.language,
            "repository": it.repository,
            "has_no_catalog": Locale::of(Some(&in_use)) == Locale::default() && in_use.primary() != "en",
        });
        Ok(Effects { writes: self.reply("language", facts).writes, ..effects })
    }

    /// Counts only what reaches an agent.
    pub(super) fn mind_the_language(&mut self, effects: &mut Effects) {
        let text = match &self.said.words {
            Words::Comment { body: text, .. }
            | Words::Changes(text)
            | Words::Command(
                Command::Fix { text }
                | Command::Plan { text }
                | Command::Ask { text }
                | Command::Review { text }
                | Command::To { text, .. },
            ) => text,
            _ => return,
        };
        let is_read =
            |input: &Input| matches!(input, Input::Comment(_) | Input::PlannerMessage { .. } | Input::FollowUp(_));
        if effects.start.is_none() && !effects.mail.iter().any(|(_, input)| is_read(input)) {
            return;
        }
        let before = self.languages.speaker.clone();
        if let Some(language) = self.languages.hear(text) {
            let facts = json!({ "tag": language, "name": language.name(), "login": self.event.sender.login });
            let offer = Locale::of(Some(&language)).render("comments/replies#language_offer", facts);
            effects.writes.push(Write::comment(
                notices::reply_key(&format!("language:{}", self.said.key)),
                offer,
                None,
            ));
        }
        effects.speaker = Some(self.languages.speaker.clone()).filter(|now| *now != before);
    }
}
