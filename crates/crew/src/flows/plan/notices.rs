//! What a plan puts in its thread, and in its backlog's issues.

use forgecrew_domain::command::LABEL_WAITING;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::plan::{ArtifactKind, MOST_UNREAD_MESSAGES};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;

use super::view::PlanView;
use super::{PlanEvent, PlanState, PlannerQuestion, children, messages};
use crate::event::{ApprovalEvent, LifecycleEvent, ThreadEvent};
use crate::run::notices::{self, CommentKind, NOTABLE_PAUSE_SECONDS, StatusEdit};
use crate::{Event, Render, Run};

pub(super) fn comment(run: &Run, plan: &PlanState, kind: CommentKind) -> Text {
    let view = &PlanView::of(run, plan);
    match kind {
        CommentKind::Status => messages::Overview(view).render_in(run.locale()),
        CommentKind::Card => messages::CardComment(view).render_in(run.locale()),
        CommentKind::Ending => messages::EndingComment(view).render_in(run.locale()),
    }
}

/// `run` has the event applied.
pub(super) fn writes_after(run: &Run, plan: &PlanState, event: &PlanEvent) -> Vec<Write> {
    let id = &run.start.run;
    match event {
        PlanEvent::Said { agent, text } => {
            let said = messages::Words { agent: *agent, text };
            vec![post(run, format!("said:{id}:{}", plan.planners.comments_posted), messages::PlannerSaid { said })]
        }
        PlanEvent::Asked { .. } => Vec::from_iter(plan.open_questions.last().map(|question| ask(run, question))),
        PlanEvent::MessageRefused { message, .. } => {
            let key = format!("full:{id}:{}", message.comment.as_ref().map_or("", |comment| comment.as_str()));
            vec![post(
                run,
                key,
                messages::TooManyMessages { refused: messages::RefusedMessage { message, most: MOST_UNREAD_MESSAGES } },
            )]
        }
        PlanEvent::Filed { artifact, version, .. }
            if plan.artifacts.changed(artifact.kind()) == plan.artifacts.now() =>
        {
            Vec::from_iter(show_an_artifact(run, plan, artifact.kind(), *version))
        }
        PlanEvent::ChildChanged(news) if plan.last_threat_model().is_some_and(|child| child.news.run == news.run) => {
            let questions = plan.open_questions.iter().filter(|question| question.agent == Agent::Appsec);
            let mut writes: Vec<_> = questions.map(|question| ask(run, question)).collect();
            if news.status.has_ended() && news.threats.is_some() {
                writes.extend(show_an_artifact(run, plan, ArtifactKind::Threats, 0));
            }
            writes
        }
        // Its children ask in its thread.
        PlanEvent::ChildChanged(_) if plan.has_waiting_changed && plan.delivers_by_epic() && !run.is_waiting() => {
            vec![Write::Label { label: LABEL_WAITING.into(), present: plan.has_a_child_that_waits() }]
        }
        PlanEvent::CardWithdrawn => Vec::from_iter(notices::card(run)),
        PlanEvent::IssueWritten { item, number, digest: None } => {
            let key = format!("corrected:{id}:{item}:{}", plan.artifacts.now());
            vec![
                post(run, key, messages::IssueCorrected { version: children::issue(run, plan, item) })
                    .to(ThreadId::Issue(*number)),
            ]
        }
        PlanEvent::IssueRetired { item } => {
            Vec::from_iter(plan.issues.of(item).map(|issue| Write::Close.to(ThreadId::Issue(issue.number))))
        }
        _ => Vec::new(),
    }
}

fn post(run: &Run, key: String, message: impl Render) -> Write {
    Write::comment(key, message.render_in(run.locale()), None)
}

fn ask(run: &Run, question: &PlannerQuestion) -> Write {
    let text = messages::PlannerAsks { question }.render_in(run.locale());
    Write::comment(format!("question:{}:{}", run.start.run, question.number), text, Some(&run.start.requester.login))
}

fn show_an_artifact(run: &Run, plan: &PlanState, kind: ArtifactKind, version: u32) -> Option<Write> {
    let id = &run.start.run;
    let view = &PlanView::of(run, plan);
    Some(match kind {
        // Their cards show them.
        ArtifactKind::Brief | ArtifactKind::Backlog | ArtifactKind::Execution => return None,
        // All versions share one comment.
        ArtifactKind::Threats => post(run, format!("threats:{id}"), messages::ThreatsComment(view)),
        ArtifactKind::Architecture => {
            post(run, format!("architecture:{id}:{version}"), messages::ArchitectureComment(view))
        }
        // The only candidate is named on the execution plan's card.
        ArtifactKind::Election if plan.session(Agent::Infra).is_none() => return None,
        ArtifactKind::Election => post(run, format!("election:{id}:{version}"), messages::ElectionComment(view)),
        ArtifactKind::Rfcs => post(run, format!("rfcs:{id}:{version}"), messages::RfcsComment(view)),
        ArtifactKind::Prototype => {
            let prototype = plan.artifacts.prototype()?;
            let attached = messages::AttachedPage { page: messages::PrototypePage { prototype }.render() };
            post(run, format!("prototype:{id}:{version}"), messages::PrototypeComment { prototype, attached })
        }
    })
}

pub(super) fn status_edit(plan: &PlanState, event: &Event) -> Option<StatusEdit> {
    let can_wait = match event {
        Event::Lifecycle(
            LifecycleEvent::RunStarted(_) | LifecycleEvent::RetryRequested { .. } | LifecycleEvent::RunEnded(_),
        )
        | Event::Approval(ApprovalEvent::ActionAsked { .. })
        | Event::Thread(ThreadEvent::CommentExcluded(_) | ThreadEvent::ThreadChanged(_) | ThreadEvent::Parked)
        | Event::Plan(
            PlanEvent::Asked { .. } | PlanEvent::QuestionsKeptOpen { .. } | PlanEvent::ChangeRefused { .. },
        ) => false,
        Event::Lifecycle(LifecycleEvent::Paused { seconds }) if *seconds >= NOTABLE_PAUSE_SECONDS => false,
        Event::Plan(PlanEvent::ChildChanged(news)) => {
            news.status == RunStatus::Running || (news.status == RunStatus::Done && news.pull.is_none())
        }
        // People are not left looking at a wait that they have ended.
        Event::Plan(PlanEvent::Briefed { .. }) => plan.decisions.is_empty(),
        Event::Plan(PlanEvent::IssueWritten { .. }) => !plan.issues.unwritten.is_empty(),
        Event::Plan(
            PlanEvent::Rested { .. }
            | PlanEvent::IssueToggled { .. }
            | PlanEvent::IssueHeld { .. }
            | PlanEvent::ChildStarted { .. }
            | PlanEvent::Stacked { .. }
            | PlanEvent::ChildResumed { .. },
        ) => true,
        _ => return None,
    };
    Some(if can_wait { StatusEdit::CanWait } else { StatusEdit::Now })
}
