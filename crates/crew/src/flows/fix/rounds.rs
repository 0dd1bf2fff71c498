//! When a fix that has ended goes on, and what a round on its pull request adds to its story.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Checks, DiscussionReply, FollowUpReason, Openness, Round};
use forgecrew_domain::gate::review::stated;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::text::Text;

use super::{FixEvent, FixState, messages};
use crate::agent::results::{refusal, success};
use crate::agent::{AgentEvent, context};
use crate::gating::Candidate;
use crate::step::{Effect, Stage, Step, perform, record, record_all, report_a_bug, require_action};
use crate::{Render, Run};

pub(super) fn after_the_end(run: &Run, fix: &FixState) -> Step {
    if run.openness() != Openness::Open {
        return Step::Finish;
    }
    let is_done = run.status() == RunStatus::Done;
    if !fix.rounds.reasons.is_empty() && (is_done || fix.rounds.has_new_reasons) {
        return Step::record(FixEvent::Reopened);
    }
    match called_for(run, fix) {
        Some(reason) if is_done && !run.is_held() && !is_paused_for(fix, &reason) => {
            Step::Record(vec![FixEvent::FollowUpRequested(reason).into(), FixEvent::Reopened.into()])
        }
        _ => Step::Finish,
    }
}

/// What the pull request's last status calls for.
pub(super) fn called_for(run: &Run, fix: &FixState) -> Option<FollowUpReason> {
    let pull_request = &fix.pull_request;
    let status = pull_request.status.as_ref()?;
    // Work that was published unfinished waits for a person.
    let mends = run.prepared.as_ref()?.settings.pulls.mend && fix.draft.salvaging.is_none();
    // No round comes of this, but people are told.
    if status.holds_a_dropped_commit {
        return Some(FollowUpReason::Overtaken);
    }
    if mends && status.conflicts {
        return Some(FollowUpReason::Conflict);
    }
    // Whoever pushed on top of the crew's work sees to their own commit.
    let is_the_crews_to_mend = pull_request.pushed.as_ref() == Some(&status.head)
        && fix.rounds.unasked.last_commit_mended != pull_request.pushed;
    match &status.checks {
        Checks::Failed { own, .. } if mends && is_the_crews_to_mend && !own.is_empty() => {
            Some(FollowUpReason::Checks { names: own.clone() })
        }
        Checks::Passed if pull_request.is_draft => Some(FollowUpReason::Ready),
        Checks::Passed | Checks::Open if mends && status.needs_an_update => Some(FollowUpReason::Behind { by: None }),
        _ => None,
    }
}

/// Whether the pause of the repository's automatic work holds this follow-up back.
pub(super) fn is_paused_for(fix: &FixState, reason: &FollowUpReason) -> bool {
    let needs_no_work = matches!(reason, FollowUpReason::Ready | FollowUpReason::Overtaken);
    !needs_no_work && fix.pull_request.status.as_ref().is_some_and(|status| status.paused)
}

/// What stands between follow-ups and their round.
pub(super) fn begin(run: &Run, fix: &FixState) -> Stage {
    let rounds = &fix.rounds;
    if !rounds.must_gather {
        return Continue(());
    }
    let Some(pull) = run.pull() else { return report_a_bug(run) };
    if rounds.reasons == [FollowUpReason::Ready] {
        return require_action(run, Action::MarkReady { pull });
    }
    let cap = run.limits().corrections;
    let is_at_the_cap = |reason: &&FollowUpReason| match reason {
        FollowUpReason::Checks { .. } => rounds.unasked.for_checks >= cap,
        FollowUpReason::Conflict => rounds.unasked.for_conflicts >= cap,
        _ => false,
    };
    let has_a_person_asked = rounds.reasons.iter().any(|reason| reason.asker().is_some());
    match rounds.reasons.iter().find(is_at_the_cap) {
        Some(reason) if !has_a_person_asked => {
            record(run.blocked(Origin::Model, messages::OutOfRounds { reason, cap }))
        }
        _ => perform(Effect::GatherRound { pull }),
    }
}

/// A developer that has worked before hears of the round after its last calls have their results.
pub(super) fn brief_the_developer(run: &Run, fix: &FixState) -> Stage {
    let Some(developer) = &fix.draft.developer else { return Continue(()) };
    if fix.rounds.progress.is_briefed || fix.is_updating_alone() {
        return Continue(());
    }
    let agent = developer.agent;
    let results =
        developer.open_calls.iter().map(|open| success(agent, messages::CallWasLeftOpen { name: &open.call.name }));
    let text = format!("{}\n\n{}", context::about_the_thread(run, agent), briefing(run, agent)).trim().into();
    record_all(results.chain([AgentEvent::AgentTold { agent, text }.into(), FixEvent::Briefed.into()]))
}

/// What the round is about, as an agent reads it. Empty outside a round.
pub(crate) fn briefing(run: &Run, agent: Agent) -> Text {
    let Some(round) = run.round() else { return Text::default() };
    let parts = (round.reasons.len() + round.discussions.len()).max(1);
    let room = context::COMMENTS.bytes(run.model_of(agent)) / parts;
    messages::RoundBriefing { round, pull: run.start.markup.pull(), is_developer: agent.develops(), room }.render()
}

/// Keeps the new description that a `report_done` gives the crew's own pull request.
pub(super) fn take_the_description(fix: &FixState, description: Option<String>) -> Stage {
    let is_the_crews = fix.pull_request.published.is_some() && !fix.pull_request.is_theirs;
    match stated(description) {
        Some(text) if is_the_crews && !fix.draft.taken.description => record(FixEvent::Described { text }),
        _ => Continue(()),
    }
}

/// Keeps the replies of a `report_done`, and refuses it while a discussion has none.
pub(super) fn take_replies(run: &Run, fix: &FixState, round: &Round, mut replies: Vec<DiscussionReply>) -> Stage {
    let numbers = 1..=round.discussions.len();
    replies.retain(|reply| numbers.contains(&reply.thread) && !reply.text.trim().is_empty());
    if !replies.is_empty() && !fix.draft.taken.replies {
        return record(FixEvent::RepliesGiven { replies });
    }
    let missing: Vec<_> = numbers.filter(|number| !fix.rounds.replies.contains_key(number)).collect();
    if !missing.is_empty() {
        return record(refusal(run.author(), messages::RepliesMissing { missing }));
    }
    Continue(())
}

/// The files that git marked, and in which the marks are still there.
pub(super) fn files_with_conflict_markers<'a>(fix: &FixState, candidate: &'a Candidate) -> Vec<&'a str> {
    let of_the_round = fix.rounds.current.iter().flat_map(|round| &round.conflicts);
    let conflicts: Vec<_> =
        of_the_round.chain(fix.draft.carried.iter().flat_map(|carried| &carried.conflicts)).collect();
    let is_a_marker = |text: &str| text.starts_with("<<<<<<< ") || text.starts_with(">>>>>>> ");
    let conflicted = candidate.files.iter().filter(|file| conflicts.contains(&&file.path));
    let marked = conflicted.filter(|file| file.lines().any(|line| line.sign == '+' && is_a_marker(line.text)));
    marked.map(|file| file.path.as_str()).collect()
}
