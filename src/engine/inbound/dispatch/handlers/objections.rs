//! A committer may mean "wait" by words that start or stop nothing: a question, a denial with no card, a
//! command that is refused.
//! What the crew would otherwise do with nobody's further consent gives way to them.

use forgecrew_crew::flows::fix::inbox::is_approved_and_not_pushed;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::command::{self, Command};
use forgecrew_domain::follow::Round;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, UserComment};
use forgecrew_forge::ForgeEventKind;

use super::runs;
use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::Effects;
use crate::engine::inbound::dispatch::triggers::TriggerKind;

/// With no more words than `/crew` and a verb, there is nothing for a developer to read.
const WORDS_OF_A_BARE_COMMAND: usize = 2;

/// Adds to `effects` that a waiting merge is called off, and that a fix that needs no card reads the
/// words before it pushes.
pub(super) async fn heed(context: &DispatchContext<'_>, mut effects: Effects) -> Result<Effects, StepError> {
    // A merge that waits for checks has to look at once whether this is an objection.
    let asks_for_work = |input: &Input| matches!(input, Input::FollowUp(_));
    if effects.start.as_ref().is_some_and(|start| start.message.is_some())
        || effects.mail.iter().any(|(_, it)| asks_for_work(it))
    {
        effects.mail.extend(context.runs.chores_under_way().map(|chore| (chore.run.clone(), Input::Wake)));
    }

    let body = match &context.event.what {
        ForgeEventKind::Commented(comment) | ForgeEventKind::CommentEdited(comment) => comment.body.as_str(),
        ForgeEventKind::Reviewed(review) => &review.body,
        ForgeEventKind::DescriptionEdited { added, .. } => added,
        ForgeEventKind::LabelsChanged { .. } => "",
        _ => return Ok(effects),
    };
    let was_refused = effects.start.is_none() && effects.mail.is_empty() && effects.reply.is_some();
    let wants_a_card = matches!(
        context.trigger.kind,
        TriggerKind::Command(Command::Deny { .. } | Command::Autopilot { is_on: false })
    );
    let is_a_command = match &context.trigger.kind {
        TriggerKind::Command(
            Command::Ask { .. } | Command::Deny { .. } | Command::Unknown { .. } | Command::Malformed { .. },
        )
        | TriggerKind::EditedCommand => true,
        TriggerKind::Command(command) if was_refused && (wants_a_card || command.words().is_some()) => true,
        TriggerKind::Comment(words) if command::mentions(&words.body, &context.reader.bot.login) => false,
        _ => return Ok(effects),
    };
    let mut under_way: Vec<_> = context.runs.writing_to_the_repository().cloned().collect();
    if is_a_command {
        under_way.extend(runs::chores_on_its_pull_requests(context).await?);
    }
    if under_way.is_empty() || context.sender().await?.role < Role::Developer {
        return Ok(effects);
    }

    let has_words = body.split_whitespace().count() > WORDS_OF_A_BARE_COMMAND;
    for summary in under_way {
        let run = context.load_run(&summary.run).await?;
        if run.approvals.open_card().is_some() || run.thread.open_question().is_some() {
            continue;
        }
        let is_a_waiting_merge = matches!(&run.start.chore, Some(Chore::Merge(_)));
        let is_on_autopilot = run.fix().is_some() && run.prepared.as_ref().is_some_and(|it| it.settings.autopilot);
        let pushes_with_no_card =
            is_on_autopilot || run.round().is_some_and(Round::was_asked_for) || is_approved_and_not_pushed(&run);
        // In a round that nobody has asked for, the developer reads no comment.
        let is_an_unasked_round = run.round().is_some_and(|round| !round.was_asked_for());
        if is_an_unasked_round || (pushes_with_no_card && wants_a_card) {
            effects = effects.and_mail_to(&summary.run, [Input::AskBeforePushing]);
        }
        // A merge waits for the guide's reading of a mention.
        if is_a_waiting_merge && is_a_command {
            effects = effects.and_mail_to(&summary.run, [Input::Stop { by: context.login() }]);
        } else if pushes_with_no_card && has_words {
            let words = Input::Comment(UserComment::new(context.login(), visible(body)));
            effects = effects.and_mail_to(&summary.run, [words, Input::MustBeRead { by: context.login() }]);
        }
    }
    Ok(effects)
}
