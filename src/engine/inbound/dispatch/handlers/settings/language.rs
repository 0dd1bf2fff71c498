//! `/crew language`, and the one offer to switch.

use forgecrew_crew::commands::replies;
use forgecrew_crew::commands::thread_runs::can_go_on;
use forgecrew_crew::run::notices;
use forgecrew_crew::{Locale, Render};
use forgecrew_domain::command::{Command, LanguageCommand};
use forgecrew_domain::language::{Languages, Speaker};
use forgecrew_domain::run::{Input, Overrides};
use forgecrew_domain::write::Write;

use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::{Effects, Update};
use crate::engine::inbound::dispatch::triggers::TriggerKind;

pub(crate) async fn handle(context: &DispatchContext<'_>, command: &LanguageCommand) -> Result<Effects, StepError> {
    let mut languages = context.languages.clone();
    languages.repository = context.engine.repositories.settings_or_defaults(context.repo()).await?.language;
    let mut effects = Effects::default();
    if let LanguageCommand::Set { is_own, language } = command {
        if *is_own {
            languages.speaker.language = language.clone();
            effects.updates.push(Update::Speaker(languages.speaker.clone()));
        } else {
            languages.thread = language.clone();
            effects.updates.push(Update::ThreadLanguage(language.clone()));
        }
        let of_others = Languages { speaker: Speaker::default(), ..languages.clone() };
        for summary in context.runs.all().filter(|run| can_go_on(run)) {
            let is_the_senders = context.load_run(&summary.run).await?.asker() == context.login();
            if is_the_senders || !is_own {
                let language = if is_the_senders { languages.in_use() } else { of_others.in_use() };
                let overrides = Overrides { language: Some(language), ..Overrides::default() };
                effects.mail.push((summary.run.clone(), Input::Choose { by: context.login(), overrides }));
            }
        }
    }

    let in_use = languages.in_use();
    let locale = Locale::of(Some(&in_use));
    let reply = replies::LanguagesInUse {
        tag: &in_use,
        thread: languages.thread.as_ref(),
        own: languages.speaker.language.as_ref(),
        repository: languages.repository.as_ref(),
        has_no_catalog: locale == Locale::default() && in_use.primary() != "en",
    };
    Ok(Effects { reply: Some(reply.render_in(locale)), ..effects })
}

/// Only what reaches an agent counts towards the offer.
pub(crate) fn offer_to_switch(context: &DispatchContext<'_>, effects: &mut Effects) {
    let text = match &context.trigger.kind {
        // These words have counted when they were first read.
        _ if context.trigger.understood.is_some() => return,
        TriggerKind::Comment(words) => &words.body,
        TriggerKind::ChangesRequested(text) => text,
        TriggerKind::Command(
            Command::Fix { text }
            | Command::Plan { text }
            | Command::Ask { text }
            | Command::Review { text }
            | Command::To { text, .. },
        ) => text,
        _ => return,
    };
    let is_for_an_agent =
        |input: &Input| matches!(input, Input::Comment(_) | Input::PlannerMessage { .. } | Input::FollowUp(_));
    if effects.start.is_none() && !effects.mail.iter().any(|(_, input)| is_for_an_agent(input)) {
        return;
    }
    let mut languages = context.languages.clone();
    if let Some(language) = languages.hear(text) {
        let offer = replies::LanguageOffer { tag: &language, name: language.name(), login: &context.login() }
            .render_in(Locale::of(Some(&language)));
        effects.writes.push(Write::comment(
            notices::reply_key(&format!("language:{}", context.trigger.key)),
            offer,
            None,
        ));
    }
    if languages.speaker != context.languages.speaker {
        effects.updates.push(Update::Speaker(languages.speaker));
    }
}
