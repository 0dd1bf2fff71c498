//! What a run says in its thread: one status comment that it keeps up to date, and a new comment only when a person is
//! needed or the work ends.

use forgecrew_domain::action::Action;
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::command::LABEL_WAITING;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{ActionId, RunId, ThreadId};
use forgecrew_domain::run::{Choice, Outline, Wait};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::{Post, Write};

use super::view::RunView;
use super::{ApprovalEvent, Card, LifecycleEvent, Run, SandboxEvent, SpendEvent, ThreadEvent, messages};
use crate::Render;
use crate::event::CommandSearchEvent;
use crate::event::{ChangeEvent, Event};
use crate::flows::fix;
use crate::gating::checks;
use crate::run::Approval;

/// An outage that is over sooner than this is not worth a word.
pub(crate) const NOTABLE_PAUSE_SECONDS: u64 = 30;

/// The comments that every kind of run has, and that a flow may word in its own way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CommentKind {
    Status,
    Card,
    Ending,
}

/// How soon the status comment has to show an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatusEdit {
    Now,
    CanWait,
}

/// Where the comment on a run's end goes, and whether it calls whoever asked for the work.
pub(crate) struct EndingPost {
    pub key: String,
    pub notifies: bool,
}

pub fn card_key(run: &RunId, action: ActionId) -> String {
    format!("card:{run}:{action}")
}

pub fn reply_key(cause: &str) -> String {
    format!("reply:{cause}")
}

pub(crate) fn status_key(run: &Run) -> String {
    format!("status:{}", status_comment_id(run))
}

/// Each time that a run goes on, it has a status comment of its own, below what it answers.
fn status_comment_id(run: &Run) -> String {
    match run.thread.reopenings {
        0 => run.start.run.to_string(),
        count => format!("{}.{count}", run.start.run),
    }
}

pub fn outline(run: &Run) -> Outline {
    let (waits, post) = what_it_waits_for(run).unzip();
    let prepared = run.prepared.as_ref();
    Outline {
        name: prepared.map(|it| it.name.clone()).unwrap_or_default(),
        confidential: run.confidential,
        waits,
        post,
        limits: prepared.map(|it| it.settings.budgets.clone()),
    }
}

/// With the key of the comment that says so.
fn what_it_waits_for(run: &Run) -> Option<(Wait, String)> {
    let id = &run.start.run;
    if run.has_ended() {
        return None;
    }
    if let Some(card) = run.approvals.open_card() {
        let wait = if card.ask.ceiling { Wait::Ceiling } else { Wait::Approval };
        return Some((wait, card_key(id, card.id)));
    }
    if let Some(question) = run.plan().and_then(|plan| plan.question()) {
        return Some((Wait::Answer, format!("question:{id}:{}", question.number)));
    }
    if run.thread.open_question().is_some() {
        return Some((Wait::Answer, format!("question:{id}:{}", run.thread.questions_asked)));
    }
    if run.is_held() {
        return Some((Wait::Release, status_key(run)));
    }
    None
}

pub fn status(run: &Run) -> Text {
    run.flow().comment(run, CommentKind::Status)
}

pub(crate) fn usual_comment(run: &Run, kind: CommentKind) -> Text {
    let view = RunView::of(run);
    let shows_a_commit = |card: &Card| matches!(card.action, Action::Publish { .. } | Action::WaiveTests { .. });
    match kind {
        CommentKind::Card if run.candidate().is_none() && run.approvals.card.as_ref().is_some_and(shows_a_commit) => {
            messages::CardWithoutItsCommit.render_in(run.locale())
        }
        CommentKind::Status => messages::StatusComment(view).render_in(run.locale()),
        CommentKind::Card => messages::CardComment(view).render_in(run.locale()),
        CommentKind::Ending => messages::EndingComment(view).render_in(run.locale()),
    }
}

/// The newest card as it stands: waiting, answered or withdrawn.
pub fn card(run: &Run) -> Option<Write> {
    let key = card_key(&run.start.run, run.approvals.card.as_ref()?.id);
    Some(Write::comment(key, run.flow().comment(run, CommentKind::Card), Some(run.asker())).to(run.asking_thread()))
}

/// The status comment or the newest card, if it has this key.
pub fn as_it_stands(run: &Run, key: &str) -> Option<Post> {
    if key == status_key(run) {
        return Some(Post { key: key.into(), text: status(run), notify: None, can_wait: false });
    }
    if key != card_key(&run.start.run, run.approvals.card.as_ref()?.id) {
        return None;
    }
    let text = run.flow().comment(run, CommentKind::Card);
    Some(Post { key: key.into(), text, notify: Some(run.asker().into()), can_wait: false })
}

pub fn automatic_work_paused(run: &Run, breaker: &Breaker) -> Write {
    let key = format!("paused:{}:{}", status_comment_id(run), run.lifecycle.retries);
    Write::comment(key, messages::AutomaticWorkPaused(breaker).render_in(run.locale()), None).to(run.reply_thread())
}

/// The writes that an event causes. `run` has it applied already, and `was_waiting` is from before.
pub fn after(run: &Run, event: &Event, was_waiting: bool) -> Vec<Write> {
    let spec = run.spec();
    if !spec.speaks_in_its_thread || (run.start.thread == ThreadId::NONE && !spec.writes_to_a_local_repository) {
        return Vec::new();
    }
    let mut writes = Vec::new();
    if let Some(edit) = run.flow().status_edit(run, event) {
        let can_wait = edit == StatusEdit::CanWait;
        writes.push(Write::Comment(Post { key: status_key(run), text: status(run), notify: None, can_wait }));
    }
    writes.extend(run.flow().writes_after(run, event));
    writes.extend(common_writes_after(run, event, was_waiting));
    if run.is_waiting() != was_waiting && !run.speaks_through_its_plan() {
        writes.push(Write::Label { label: LABEL_WAITING.into(), present: run.is_waiting() });
    }
    writes.into_iter().map(|write| write.to(run.reply_thread())).collect()
}

fn common_writes_after(run: &Run, event: &Event, was_waiting: bool) -> Vec<Write> {
    let id = &run.start.run;
    let locale = run.locale();
    match event {
        Event::Approval(ApprovalEvent::ActionAsked { .. } | ApprovalEvent::ActionAnswered { .. }) => {
            Vec::from_iter(card(run))
        }
        Event::Approval(ApprovalEvent::AnswerRefused { answer, why }) => {
            let refusal =
                messages::AnswerRefused { why: *why, answer: Some(answer), card: run.approvals.open_card(), ids: &[] };
            vec![Write::comment(reply_key(&answer.key), refusal.render_in(locale), None).to(run.asking_thread())]
        }
        Event::Change(ChangeEvent::CheckpointErased { .. }) if was_waiting && !run.is_waiting() => {
            let Some(card) = &run.approvals.card else { return Vec::new() };
            vec![
                Write::comment(card_key(id, card.id), messages::CardErased.render_in(locale), None)
                    .to(run.asking_thread()),
            ]
        }
        Event::Thread(ThreadEvent::QuestionAsked { .. }) => {
            let key = format!("question:{id}:{}", run.thread.questions_asked);
            vec![
                Write::comment(
                    key,
                    messages::QuestionComment(RunView::of(run)).render_in(locale),
                    Some(person_to_call(run)),
                )
                .to(run.asking_thread()),
            ]
        }
        Event::Thread(ThreadEvent::ReminderSent) => {
            let key = format!("recall:{id}:{}:{}", run.next_action_id(), run.thread.questions_asked);
            vec![
                Write::comment(key, messages::Reminder(RunView::of(run)).render_in(locale), Some(person_to_call(run)))
                    .to(run.asking_thread()),
            ]
        }
        Event::Spend(SpendEvent::BudgetWarned { usage, percent }) => {
            let key = format!("budget:{id}:{}:{percent}:{}", run.spend.replies, usage.scope.name());
            vec![Write::comment(key, messages::BudgetWarning { usage, percent: *percent }.render_in(locale), None)]
        }
        Event::Lifecycle(LifecycleEvent::RunEnded(_)) => writes_at_the_end(run),
        _ => Vec::new(),
    }
}

fn writes_at_the_end(run: &Run) -> Vec<Write> {
    let mut writes = Vec::new();
    if run.approvals.was_withdrawn_by_the_end {
        writes.extend(card(run));
    }
    writes.extend(checks::line_comments(run).map(Write::Lines));
    if let Some(EndingPost { key, notifies }) = run.flow().ending_post(run) {
        let notify = if notifies { Some(person_to_call(run)) } else { None };
        writes.push(Write::comment(key, run.flow().comment(run, CommentKind::Ending), notify));
        writes.extend(checks::to_link_to_the_ending(run).into_iter().map(Write::LinkCheck));
    }
    writes
}

/// The thread's own author, if the run needs something from them, and else whoever asked for the work.
fn person_to_call(run: &Run) -> &str {
    let has_asked_them = run.thread.open_question().is_some_and(|question| question.is_for_the_reporter);
    if has_asked_them || run.needs_more_from_the_reporter() { &run.start.task.author.login } else { run.asker() }
}

/// What nobody asked for calls nobody, and keeps to one comment on its pull request.
pub(crate) fn usual_ending_post(run: &Run) -> Option<EndingPost> {
    let start = &run.start;
    if run.openness() == Openness::Merged || (start.task.queued && checks::have_passed(run)) {
        return None;
    }
    if !start.task.automatic {
        let key = format!("end:{}:{}", status_comment_id(run), run.lifecycle.retries);
        return Some(EndingPost { key, notifies: !start.task.queued });
    }
    if run.openness() == Openness::Closed || run.lifecycle.is_superseded {
        return None;
    }
    Some(EndingPost { key: format!("gates:{}:{}", start.repo.id, start.thread), notifies: false })
}

/// For a run that has a status comment only to say that it waits for its sandbox.
pub(crate) fn status_edit_for_a_stall(run: &Run, event: &Event) -> Option<StatusEdit> {
    // A job takes a while as a matter of course.
    let waits_for_a_job = matches!(run.environment(), Some(Environment::Runner { job: Some(_), .. }));
    let changes_the_status = match event {
        Event::Sandbox(SandboxEvent::Stalled { .. }) => run.sandbox.stall.as_ref().is_some_and(|stall| stall.is_news),
        Event::Sandbox(SandboxEvent::SandboxReady { .. }) | Event::Lifecycle(LifecycleEvent::RunEnded(_)) => {
            run.sandbox.has_stalled
        }
        _ => false,
    };
    if changes_the_status && !waits_for_a_job && !run.start.task.automatic { Some(StatusEdit::Now) } else { None }
}

/// What an event adds to the repository's log. `run` has it applied already.
pub fn for_the_repository(run: &Run, event: &Event) -> Vec<RepoEvent> {
    let id = &run.start.run;
    match event {
        Event::Spend(SpendEvent::BudgetReached(shortfall)) if shortfall.usage.scope != Scope::Task => {
            vec![RepoEvent::BudgetReached { scope: shortfall.usage.scope.clone(), run: id.clone() }]
        }
        Event::Sandbox(SandboxEvent::ImageAdopted) => {
            let Some(image) = run.environment().and_then(Environment::image) else { return Vec::new() };
            let adoption = Action::AdoptImage { image: image.into() };
            let by = run.approvals.given.iter().rfind(|it| it.action == adoption).map(|approval| approval.by.clone());
            vec![RepoEvent::ImageApproved { image: image.into(), by, run: id.clone() }]
        }
        Event::CommandSearch(CommandSearchEvent::CommandsAdopted) => match run.approvals.given.last() {
            Some(Approval { action: Action::AdoptCommands { commands }, by }) => {
                vec![RepoEvent::CommandsApproved { commands: commands.clone(), by: by.clone(), run: id.clone() }]
            }
            _ => Vec::new(),
        },
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. })
            if answer.choice == (Choice::Approve { always: true }) =>
        {
            let rules = run.approvals.card.iter().flat_map(|card| &card.ask.always);
            let save = |rule: &String| RepoEvent::RuleSaved {
                rule: rule.as_str().into(),
                by: answer.by.login.clone(),
                run: id.clone(),
            };
            rules.map(save).collect()
        }
        _ => Vec::from_iter(fix::notices::for_the_breaker(run, event)),
    }
}
