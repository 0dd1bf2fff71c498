//! A handler for each thing that can be said.
//! It reads the facts, asks the crew for the decision, and gives the effects.

mod answers;
mod follow_up;
mod knowledge;
pub(super) mod listening;
pub(super) mod long_comments;
mod messages;
mod objections;
mod plan;
mod runs;
pub(super) mod settings;
mod starts;
mod thread_state;
mod unasked_reviews;
mod upkeep;

use forgecrew_crew::commands::{help, replies};
use forgecrew_domain::command::Command;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Choice, RunKind};

use self::settings::{budgets, environment, language, models};
use super::context::DispatchContext;
use super::effects::Effects;
use super::triggers::TriggerKind;
use crate::engine::StepError;

pub(super) async fn effects_of(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    objections::heed(context, handle(context).await?).await
}

async fn handle(context: &DispatchContext<'_>) -> Result<Effects, StepError> {
    let needed = role_needed_for(&context.trigger.kind);
    if needed > Role::Viewer && context.sender().await?.role < needed {
        // A reporter may end their answer with the command that the bot has named to the maintainers.
        if let TriggerKind::Command(command) = &context.trigger.kind
            && let Some(effects) =
                listening::take_if_it_is_awaited(context, command.words().unwrap_or_default()).await?
        {
            return Ok(effects);
        }
        if context.forge.may_hide_the_role(&context.repo().id, &context.event.sender).await? {
            return Ok(context.reply(replies::RoleUnseen));
        }
        return Ok(context.reply(replies::NotAllowed { needed }));
    }
    match &context.trigger.kind {
        TriggerKind::Command(command) => run_command(context, command).await,
        TriggerKind::EditedCommand => Ok(context.reply(replies::Edited)),
        TriggerKind::FurtherCommand => Ok(context.reply(replies::OnlyTheFirstCommand)),
        TriggerKind::Comment(words) => listening::hear(context, words).await,
        TriggerKind::CommentOnALine(words) => listening::hear_on_a_line(context, words).await,
        TriggerKind::Approval(commit) => answers::approve_by_review(context, commit).await,
        TriggerKind::ChangesRequested(text) => follow_up::make_the_requested_changes(context, text).await,
        TriggerKind::ThreadStateChanged => thread_state::tell_the_runs(context).await,
        TriggerKind::Merged => upkeep::after_a_merge(context).await,
        TriggerKind::RerunAsked(commit) => starts::start(context, RunKind::Review, "", Some(commit)).await,
        TriggerKind::Pushed(commit) => unasked_reviews::of_a_push(context, commit).await,
        TriggerKind::Queued(head) => unasked_reviews::for_the_merge_queue(context, head).await,
    }
}

fn role_needed_for(trigger: &TriggerKind) -> Role {
    match trigger {
        // An answer goes to its run whoever gave it, so that a refusal leaves a trace there.
        TriggerKind::Command(Command::Approve { .. } | Command::Deny { .. }) => Role::Viewer,
        TriggerKind::Command(command) => command.role(),
        TriggerKind::RerunAsked(_) => Role::Developer,
        _ => Role::Viewer,
    }
}

async fn run_command(context: &DispatchContext<'_>, command: &Command) -> Result<Effects, StepError> {
    match command {
        Command::Fix { text } => {
            let base = starts::base_named_in(context, text);
            starts::with_options(context, text, |text| follow_up::fix(context, text, base)).await
        }
        Command::Hotfix { text } => starts::with_options(context, text, |text| upkeep::hotfix(context, text)).await,
        Command::Plan { text } => starts::with_options(context, text, |text| plan::start(context, text)).await,
        Command::Ask { text } => {
            starts::with_options(context, text, |text| starts::start(context, RunKind::Ask, text, None)).await
        }
        Command::Review { text } => {
            starts::with_options(context, text, |text| starts::start(context, RunKind::Review, text, None)).await
        }
        Command::To { agent, text } => plan::speak_to(context, *agent, text).await,
        Command::Approve { id, always } => answers::answer(context, *id, Choice::Approve { always: *always }).await,
        Command::ApproveAll => answers::approve_all(context).await,
        Command::Deny { id, reason } => answers::answer(context, *id, Choice::Deny { reason: visible(reason) }).await,
        Command::Rules => answers::show_the_saved_rules(context).await,
        Command::Revoke { rule } => answers::revoke_a_rule(context, rule).await,
        Command::Stop => runs::stop(context).await,
        Command::Status => runs::show_the_status(context).await,
        Command::Retry { hint } => runs::retry(context, hint).await,
        Command::Autopilot { is_on } => runs::set_autopilot(context, *is_on).await,
        Command::Update => follow_up::update(context).await,
        Command::Publish => follow_up::offer_unfinished_work(context).await,
        Command::Rearm => follow_up::rearm(context).await,
        Command::Merge { method, when_green } => upkeep::merge(context, *method, *when_green).await,
        Command::Promote(target) => upkeep::promote(context, target.as_deref()).await,
        Command::Init(policy) => upkeep::init(context, *policy).await,
        Command::Budget(command) => budgets::handle(context, command).await,
        Command::Model(None) => models::show(context).await,
        Command::Model(Some(name)) => models::choose(context, name).await,
        Command::Language(command) => language::handle(context, command).await,
        Command::Knowledge(command) => knowledge::handle(context, command).await,
        Command::Env(command) => environment::handle(context, command).await,
        Command::Runner(command) => environment::handle_runners(context, command).await,
        Command::Help => {
            Ok(context.reply(help::for_a_thread(&context.runs, context.address.thread, context.markup().pull())))
        }
        Command::Unknown { word, suggestion } => {
            Ok(context.reply(replies::UnknownCommand { word, suggestion: *suggestion }))
        }
        Command::Malformed { usage } => Ok(context.reply(replies::Malformed { usage })),
    }
}
