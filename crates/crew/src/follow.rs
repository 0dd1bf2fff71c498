//! Follow-through: when a fix that has ended goes on, and what a round adds to the `fix` flow.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::stages::{self, Stage, record};
use super::templates::render;
use super::{Candidate, Run, Step, context, end, results};
use forgecrew_domain::action::Action;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Checks, DiscussionReply, FollowUpReason, Openness, Round};
use forgecrew_domain::run::{Ending, RunKind, RunStatus};

pub fn after_the_end(run: &Run) -> Step {
    let (follow, is_done) = (&run.follow, run.status() == RunStatus::Done);
    match wanted(run) {
        _ if run.openness() != Openness::Open => Step::Finish,
        _ if !follow.wishes.is_empty() && (is_done || follow.has_news) => Step::Record(vec![Event::Reopened]),
        Some(wish) if is_done && !run.is_held() && !is_paused_for(run, &wish) => {
            Step::Record(vec![Event::FollowUpRequested(wish), Event::Reopened])
        }
        _ => Step::Finish,
    }
}

/// What the last look at the pull request calls for.
pub fn wanted(run: &Run) -> Option<FollowUpReason> {
    let (follow, mends) = (&run.follow, run.prepared.as_ref()?.settings.pulls.mend);
    let sight = follow.sight.as_ref()?;
    // Whoever pushed on top of the crew's work sees to their own commit.
    let is_unchased = follow.pushed.as_ref() == Some(&sight.head) && follow.chased != follow.pushed;
    // Work that was published unfinished waits for a person.
    let mends = mends && follow.salvaging.is_none();
    match &sight.checks {
        // No round comes of it, but people are told.
        _ if sight.holds_a_dropped_commit => Some(FollowUpReason::Overtaken),
        _ if mends && sight.conflicts => Some(FollowUpReason::Conflict),
        Checks::Failed { own, .. } if mends && is_unchased && !own.is_empty() => {
            Some(FollowUpReason::Checks { names: own.clone() })
        }
        Checks::Passed if follow.is_draft => Some(FollowUpReason::Ready),
        _ => None,
    }
}

pub fn is_paused_for(run: &Run, wish: &FollowUpReason) -> bool {
    !matches!(wish, FollowUpReason::Ready | FollowUpReason::Overtaken)
        && run.follow.sight.as_ref().is_some_and(|sight| sight.paused)
}

/// A merge or a close ends the work.
pub fn cut_off(run: &Run) -> Option<Step> {
    Some(end(match run.openness() {
        Openness::Open => return None,
        Openness::Merged if run.start.kind == RunKind::Fix => Event::RunEnded(Ending::Done { answer: None }),
        state => run.blocked(
            Origin::Policy,
            "closed",
            json!({ "state": state, "what": if run.pull().is_some() { run.start.markup.pull() } else { "issue" } }),
        ),
    }))
}

/// What stands between wishes and their round.
pub fn begin(run: &Run) -> Stage {
    let follow = &run.follow;
    if !follow.must_gather {
        return Continue(());
    }
    if let ([FollowUpReason::Ready], Some(pull)) = (follow.wishes.as_slice(), run.pull()) {
        return stages::require_action(run, Action::MarkReady { pull });
    }
    let cap = run.limits().corrections;
    let is_spent = |wish: &&FollowUpReason| match wish {
        FollowUpReason::Checks { .. } => follow.rounds_for_checks >= cap,
        FollowUpReason::Conflict => follow.rounds_for_conflicts >= cap,
        _ => false,
    };
    match follow.wishes.iter().find(is_spent) {
        Some(wish) if follow.wishes.iter().all(|wish| wish.asker().is_none()) => {
            record([run.blocked(Origin::Model, "rounds", json!({ "wish": wish, "cap": cap }))])
        }
        _ => Break(Step::Gather),
    }
}

/// A developer that has worked before hears of the round after its last calls have their results.
pub fn brief(run: &Run) -> Stage {
    let Some(developer) = run.lead.as_ref().filter(|_| !run.follow.is_briefed) else { return Continue(()) };
    let agent = run.author();
    let results = developer.open_calls.iter().map(|open| Event::ToolFinished {
        agent,
        output: render("prompts/round#left_open", json!({ "name": open.call.name })),
        is_error: false,
    });
    record(results.chain([Event::AgentTold { agent, text: context::round(run, agent) }, Event::Briefed]))
}

/// Keeps the replies of a `report_done`, and refuses it while a discussion has none.
pub fn take_replies(run: &Run, round: &Round, mut replies: Vec<DiscussionReply>) -> Stage {
    let (known, numbers) = (&run.follow.replies, 1..=round.discussions.len());
    replies.retain(|reply| numbers.contains(&reply.thread) && !reply.text.trim().is_empty());
    if !replies.is_empty() && !run.follow.has_replies {
        return record([Event::RepliesGiven { replies }]);
    }
    let missing: Vec<_> = numbers.filter(|number| !known.contains_key(number)).collect();
    match missing.is_empty() {
        true => Continue(()),
        false => record([results::refusal(run.author(), "no_replies", json!({ "missing": missing }))]),
    }
}

/// The files that git marked, and in which the marks are still there.
pub fn unresolved<'a>(run: &Run, candidate: &'a Candidate) -> Vec<&'a str> {
    let of_the_round = run.follow.round.iter().flat_map(|round| &round.conflicts);
    let conflicts: Vec<_> = of_the_round.chain(run.follow.carried.iter().flat_map(|it| &it.conflicts)).collect();
    let is_mark = |text: &str| text.starts_with("<<<<<<< ") || text.starts_with(">>>>>>> ");
    let conflicted = candidate.files.iter().filter(|file| conflicts.contains(&&file.path));
    let marked = conflicted.filter(|file| file.lines().any(|line| line.sign == '+' && is_mark(line.text)));
    marked.map(|file| file.path.as_str()).collect()
}
