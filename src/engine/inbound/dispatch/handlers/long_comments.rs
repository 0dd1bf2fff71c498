//! Tells the writer of a comment that is longer than an agent can be given.

use forgecrew_crew::agent::context::comment_room;
use forgecrew_crew::commands::replies;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::run::Input;
use forgecrew_store::StoreError;

use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::inbound::dispatch::triggers::TriggerKind;

const KILOBYTE: usize = 1000;

pub(crate) async fn say_what_is_cut(context: &DispatchContext<'_>, effects: &mut Effects) -> Result<(), StoreError> {
    let words = match &context.trigger.kind {
        TriggerKind::Comment(words) => &words.body,
        TriggerKind::CommentOnALine(words) => &words.body,
        TriggerKind::ChangesRequested(words) => words,
        TriggerKind::Command(command) if context.trigger.understood.is_none() => command.words().unwrap_or_default(),
        _ => return Ok(()),
    };
    let length = visible(words).len();
    let is_for_an_agent = |input: &Input| !matches!(input, Input::ExcludedComment(_));
    let reaches_an_agent = effects.start.is_some() || effects.mail.iter().any(|(_, input)| is_for_an_agent(input));
    if length <= KILOBYTE || !reaches_an_agent {
        return Ok(());
    }
    let prepared = context.current_run().await?.and_then(|run| run.prepared);
    let room = comment_room(prepared.as_ref().map(|prepared| &prepared.settings));
    if length > room {
        let note =
            replies::TooLongToReadWhole { kilobytes: length.div_ceil(KILOBYTE), most_kilobytes: room / KILOBYTE };
        let note = context.reply(note).reply;
        let parts: Vec<_> = effects.reply.iter().chain(&note).map(|text| text.as_str()).collect();
        effects.reply = Some(parts.join("\n\n").into());
    }
    Ok(())
}
