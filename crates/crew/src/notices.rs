//! What a run says in its thread: one status comment that it keeps up to date, and a new comment
//! only when a person is needed or the work ends.

use serde_json::json;

use super::{Run, checks, follow, plan, view};
use forgecrew_domain::action::Action;
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::command::LABEL_WAITING;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Checks, FollowUpReason, Openness, PullRequestStatus};
use forgecrew_domain::ids::{ActionId, RunId, ThreadId};
use forgecrew_domain::run::{Answer, Choice, Ending, Outline, RunKind, RunStatus, Wait};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::{Post, Write};

/// While an agent works, the status comment is refreshed once in this many replies.
const REPLIES_PER_REFRESH: u32 = 10;
/// An outage that is over sooner than this is not worth a word.
pub(crate) const NOTABLE_PAUSE_SECONDS: u64 = 30;

pub fn card_key(run: &RunId, action: ActionId) -> String {
    format!("card:{run}:{action}")
}

pub fn outline(run: &Run) -> Outline {
    let id = &run.start.run;
    let asked = run.plan.question().map(|it| it.number).or(run.open_question().map(|_| run.questions));
    let waits = match (run.open_card(), asked) {
        _ if run.ending.is_some() => None,
        (Some(card), _) => Some((if card.ask.ceiling { Wait::Ceiling } else { Wait::Approval }, card_key(id, card.id))),
        (None, Some(number)) => Some((Wait::Answer, format!("question:{id}:{number}"))),
        (None, None) => run.is_held().then(|| (Wait::Release, format!("status:{}", sitting(run)))),
    };
    let ((waits, post), prepared) = (waits.unzip(), run.prepared.as_ref());
    Outline {
        name: prepared.map(|it| it.name.clone()).unwrap_or_default(),
        confidential: run.confidential,
        waits,
        post,
        limits: prepared.map(|it| it.settings.budgets.clone()),
    }
}

pub fn reply_key(cause: &str) -> String {
    format!("reply:{cause}")
}

pub fn status(run: &Run) -> Text {
    write_up(run, "status")
}

/// A plan has its own way with each of the comments that all runs have.
fn write_up(run: &Run, name: &str) -> Text {
    match run.start.kind {
        RunKind::Plan => run.locale().render(&format!("comments/plan#{name}"), plan::view::of(run)),
        RunKind::Learn if name == "card" => run.locale().render("comments/learning#card", view::of(run)),
        RunKind::Reflect | RunKind::Learn if name == "ending" => {
            run.locale().render("comments/learning#ending", view::of(run))
        }
        _ => run.locale().render(&format!("comments/{name}"), view::of(run)),
    }
}

/// The newest card as it stands: waiting, answered or withdrawn.
pub fn card(run: &Run) -> Option<Write> {
    let key = card_key(&run.start.run, run.card.as_ref()?.id);
    Some(Write::comment(key, write_up(run, "card"), Some(run.asker())).to(run.reply_thread()))
}

/// The status comment or the newest card, if it has this key.
pub fn as_it_stands(run: &Run, key: &str) -> Option<Post> {
    let (text, notify) = match run.card.as_ref() {
        _ if key == format!("status:{}", sitting(run)) => (status(run), None),
        Some(card) if key == card_key(&run.start.run, card.id) => (write_up(run, "card"), Some(run.asker().into())),
        _ => return None,
    };
    Some(Post { key: key.into(), text, notify, can_wait: false })
}

pub fn paused(run: &Run, breaker: &Breaker) -> Write {
    let key = format!("paused:{}:{}", sitting(run), run.retries);
    Write::comment(key, run.locale().render("comments/follow#paused", breaker), None).to(run.reply_thread())
}

/// Each time that a run goes on, it has a status comment of its own, below what it answers.
fn sitting(run: &Run) -> String {
    match run.follow.reopenings {
        0 => run.start.run.to_string(),
        count => format!("{}.{count}", run.start.run),
    }
}

/// The writes that an event causes. `run` has it applied already, and `was_waiting` is from before.
pub fn after(run: &Run, event: &Event, was_waiting: bool) -> Vec<Write> {
    // A terminal shows the log itself, and a study speaks through its plan.
    let is_in_a_terminal = run.start.thread == ThreadId::NONE
        && (matches!(run.start.kind, RunKind::Chore | RunKind::Plan) || run.start.kind.is_retrospective());
    if is_in_a_terminal || run.start.kind == RunKind::ThreatModel {
        return Vec::new();
    }
    let (id, requester) = (&run.start.run, Some(run.asker()));
    let comment = |key, template, notify| Write::comment(key, run.locale().render(template, view::of(run)), notify);

    let mut writes = Vec::new();
    writes.extend(status_change(run, event).map(|can_wait| {
        Write::Comment(Post { key: format!("status:{}", sitting(run)), text: status(run), notify: None, can_wait })
    }));
    if run.start.kind == RunKind::Review {
        writes.extend(checks_after(run, event));
    }
    match event {
        Event::ActionAsked { .. } | Event::ActionAnswered { .. } => writes.extend(card(run)),
        Event::CheckpointErased { .. } if was_waiting && !run.is_waiting() => {
            let key = run.card.as_ref().map(|card| card_key(id, card.id));
            writes.extend(key.map(|key| Write::comment(key, run.locale().render("comments/follow#erased", ()), None)));
        }
        Event::QuestionAsked { .. } => {
            writes.push(comment(format!("question:{id}:{}", run.questions), "comments/question", requester));
        }
        Event::BudgetWarned { usage: standing, percent } => {
            let text = run.locale().render("comments/spend#warning", json!({ "it": standing, "percent": percent }));
            let key = format!("budget:{id}:{}:{percent}", run.replies);
            writes.push(Write::comment(format!("{key}:{}", standing.scope.name()), text, None));
        }
        Event::Recalled => {
            let key = format!("recall:{id}:{}:{}", run.next_action_id(), run.questions);
            writes.push(comment(key, "comments/follow#recall", requester));
        }
        Event::Committed { .. } if run.start.kind == RunKind::Chore => {
            writes.push(comment(format!("result:{id}"), "comments/upkeep#judging_the_result", None));
        }
        Event::Published { .. } | Event::LeftAsItIs { .. } => writes.extend(line_replies(run)),
        Event::Plan(event) => writes.extend(plan::notices::after(run, event)),
        Event::PullRequestPolled(sight) => writes.extend(about_the_sight(run, sight)),
        Event::AnswerRefused { answer, why } => {
            let text = run
                .locale()
                .render("comments/replies#refused", json!({ "why": why, "answer": answer, "card": run.open_card() }));
            writes.push(Write::comment(reply_key(&answer.key), text, None));
        }
        Event::RunEnded(_) => {
            if run.has_withdrawn {
                writes.extend(card(run));
            }
            writes.extend(checks::line_comments(run).map(Write::Lines));
            writes.extend(ending(run));
        }
        _ => {}
    }
    if run.is_waiting() != was_waiting {
        writes.push(Write::Label { label: LABEL_WAITING.into(), present: run.is_waiting() });
    }
    writes.into_iter().map(|write| write.to(run.reply_thread())).collect()
}

fn line_replies(run: &Run) -> Vec<Write> {
    let Some(round) = &run.follow.round else { return Vec::new() };
    let commit = run.candidate.as_ref().map(|candidate| &candidate.commit);
    // With no commit there was no card, on which someone could have seen that a reply gives nothing away.
    let replies =
        round.discussions.iter().zip(run.follow.replies.values()).filter(|_| commit.is_some() || !run.confidential);
    replies
        .map(|(discussion, text)| {
            let text = run.locale().render("comments/follow#reply", json!({ "text": text, "commit": commit }));
            let (key, anchor) = (format!("answer:{}", discussion.last), discussion.anchor.clone());
            Write::LineReply { key, anchor, text }.to(ThreadId::Pull(round.pull))
        })
        .collect()
}

fn about_the_sight(run: &Run, sight: &PullRequestStatus) -> Vec<Write> {
    let Some(pull) = run.pull() else { return Vec::new() };
    let mut writes = Vec::from_iter(checks::approval(run, &sight.head, sight.approver.as_deref()).map(Write::Check));
    let mut say = |name: &str, facts| {
        let key = format!("{name}:{}", run.start.run);
        writes.push(Write::comment(key, run.locale().render(&format!("comments/follow#{name}"), facts), None));
    };
    if let Checks::Failed { inherited, .. } = &sight.checks
        && !inherited.is_empty()
    {
        let base = run.prepared.as_ref().map(|prepared| &prepared.base.branch);
        say(
            "inherited",
            json!({ "names": inherited, "commit": sight.head, "base": base, "is_draft": run.follow.is_draft }),
        );
    }
    if let Some(wish) = follow::wanted(run).filter(|wish| follow::is_paused_for(run, wish)) {
        say("not_mended", json!({ "wish": wish }));
    }
    writes.into_iter().map(|write| write.to(ThreadId::Pull(pull))).collect()
}

/// What nobody asked for calls nobody, and keeps to one comment on its pull request.
fn ending(run: &Run) -> Option<Write> {
    let (start, task) = (&run.start, &run.start.task);
    let was_asked = |wishes: &[FollowUpReason]| wishes.iter().any(|wish| wish.asker().is_some());
    let is_unasked = run.follow.is_quiet || run.follow.round.as_ref().is_some_and(|round| !was_asked(&round.wishes));
    let (key, notify) = match (task.queued, task.automatic) {
        // Unasked, it speaks only if it has found something. A refused proposal's card says enough.
        (_, unasked) if start.kind.is_retrospective() => {
            let has_found = run.report.is_some() || run.hypotheses.as_ref().is_some_and(|all| !all.is_empty());
            let is_silent = if run.proposal.is_some() { run.status() == RunStatus::Done } else { unasked };
            (has_found || !is_silent).then(|| (format!("end:{}", start.run), (!unasked).then_some(run.asker())))?
        }
        // The status comment says all there is to say.
        _ if run.openness() == Openness::Merged || (is_unasked && run.status() == RunStatus::Done) => return None,
        (_, true) if run.openness() == Openness::Closed => return None,
        (true, _) if checks::have_passed(run) => return None,
        (_, automatic) if run.is_superseded && (automatic || start.kind == RunKind::Chore) => return None,
        _ if start.kind == RunKind::Chore && run.status() == RunStatus::Done => (format!("end:{}", start.run), None),
        (_, true) => (format!("gates:{}:{}", start.repo.id, start.thread), None),
        (queued, _) => (format!("end:{}:{}", sitting(run), run.retries), (!queued).then_some(run.asker())),
    };
    Some(Write::comment(key, write_up(run, "ending"), notify))
}

/// Whether the edit can wait, if the event changes the status at all.
fn status_change(run: &Run, event: &Event) -> Option<bool> {
    if run.start.kind == RunKind::Plan {
        return plan::notices::overview_change(run, event);
    }
    let is_by_job = matches!(run.environment(), Some(Environment::Runner { job: Some(_), .. }));
    let (changes, can_wait) = match event {
        // What reaches a fix that is done shows once it goes on.
        Event::CommentReceived(_) | Event::CommentExcluded(_) if run.status() == RunStatus::Done => (false, false),
        Event::RunEnded(_) if run.follow.is_quiet => (run.follow.has_status, false),
        Event::ThreadChanged(_) => (run.ending.is_none() && run.start.kind == RunKind::Fix, false),
        Event::Reopened => (run.is_held(), false),
        // A job takes a while as a matter of course.
        _ if run.start.kind != RunKind::Fix && (is_by_job || run.start.task.automatic) => (false, false),
        Event::Stalled { .. } => (run.stall.as_ref().is_some_and(|stall| stall.is_news), false),
        Event::SandboxReady { .. } => (run.has_stalled, false),
        // Other runs have a status comment only to say what they wait for.
        _ if run.start.kind != RunKind::Fix => (run.has_stalled && matches!(event, Event::RunEnded(_)), false),
        Event::RunStarted(_)
        | Event::RoundBegan(_)
        | Event::Carried(_)
        | Event::Parked
        | Event::FellBack { .. }
        | Event::CommentExcluded(_)
        | Event::QuestionAsked { .. }
        | Event::RetryRequested { .. }
        | Event::ActionAsked { .. }
        | Event::RunEnded(_) => (true, false),
        Event::Paused { seconds } => (*seconds >= NOTABLE_PAUSE_SECONDS, false),
        Event::CommentReceived(remark) => {
            (run.candidate.is_some() || remark.included_by.is_some() || run.question.is_some(), false)
        }
        // The ending follows an approved publishing within seconds.
        Event::ActionAnswered { answer, .. } => {
            let is_publishing = run.card.as_ref().is_some_and(|card| matches!(card.action, Action::Publish { .. }));
            (true, is_publishing && matches!(answer.choice, Choice::Approve { .. }))
        }
        Event::Prepared(_) | Event::AgentStarted { .. } | Event::Committed { .. } => (true, true),
        Event::BaseTestsFinished(_) | Event::SetupFinished { .. } | Event::Probed(_) => (true, true),
        Event::ModelReplied { .. } => (run.replies.is_multiple_of(REPLIES_PER_REFRESH), true),
        Event::ToolFinished { agent, .. } => (run.conversation(*agent).is_some_and(|it| it.was_just_sent_back()), true),
        _ => (false, false),
    };
    changes.then_some(can_wait)
}

/// A review shows its progress as checks, and leaves none of them running.
fn checks_after(run: &Run, event: &Event) -> impl Iterator<Item = Write> {
    let has_changed = |check: &CheckName| {
        let given = run.candidate.as_ref().map_or(&[][..], |candidate| &candidate.evidence);
        let is_over_after = |given| checks::standing_after(run, *check, given, true).passed.is_some();
        let is_over = is_over_after(given);
        match event {
            Event::GateFinished(_) => is_over && !is_over_after(&given[..given.len().saturating_sub(1)]),
            // A check can have no gates.
            Event::Committed { .. } => is_over,
            Event::RunStarted(_) | Event::RunEnded(_) => !is_over,
            _ => false,
        }
    };
    CheckName::ALL.into_iter().filter(has_changed).filter_map(|check| checks::report(run, check)).map(Write::Check)
}

/// What an event adds to the repository's log.
pub fn for_the_repository(run: &Run, event: &Event) -> Vec<RepoEvent> {
    let (is_a_task, id) = (run.start.kind == RunKind::Fix && !run.start.repo.is_local(), run.start.run.clone());
    match event {
        Event::Published { .. } if is_a_task && run.follow.round.is_none() && run.follow.salvaging.is_none() => {
            return vec![RepoEvent::TaskDelivered { run: id }];
        }
        Event::RunEnded(Ending::Blocked { origin, .. } | Ending::Failed { origin, .. })
            if is_a_task && matches!(origin, Origin::Model | Origin::Code) =>
        {
            return vec![RepoEvent::TaskBlocked { run: id }];
        }
        Event::BudgetReached(it) if it.usage.scope != Scope::Task => {
            return vec![RepoEvent::BudgetReached { scope: it.usage.scope.clone(), run: id }];
        }
        _ => {}
    }
    if let (Event::ImageAdopted, Some(image)) = (event, run.environment().and_then(Environment::image)) {
        let approval = run.approvals.iter().rfind(|it| it.action == Action::AdoptImage { image: image.into() });
        let by = approval.map(|approval| approval.by.clone());
        return vec![RepoEvent::ImageApproved { image: image.into(), by, run: run.start.run.clone() }];
    }
    let (Event::ActionAnswered { answer: Answer { choice: Choice::Approve { always: true }, by, .. }, .. }, Some(card)) =
        (event, &run.card)
    else {
        return Vec::new();
    };
    let saved = |rule: &String| RepoEvent::RuleSaved {
        rule: rule.as_str().into(),
        by: by.login.clone(),
        run: run.start.run.clone(),
    };
    card.ask.always.iter().map(saved).collect()
}
