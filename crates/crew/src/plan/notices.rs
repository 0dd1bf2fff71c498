//! What a plan's own events put in its thread, and in its backlog's issues.

use serde_json::{Value, json};

use super::state::Question;
use super::{children, view};
use crate::templates::render;
use crate::{Run, notices};
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::plan::{ArtifactKind, MOST_UNREAD_MESSAGES, PlanEvent};
use forgecrew_domain::run::RunStatus;
use forgecrew_domain::write::Write;

/// `run` has the event applied.
pub fn after(run: &Run, event: &PlanEvent) -> Vec<Write> {
    let (plan, id) = (&run.plan, &run.start.run);
    let comment = |key: String, name: &str, it: Value, notify: bool| {
        let mut facts = view::of(run);
        facts["it"] = it;
        let text = run.locale().render(&format!("comments/plan#{name}"), facts);
        Write::comment(key, text, notify.then_some(run.start.requester.login.as_str()))
    };
    let question = |it: &Question| comment(format!("question:{id}:{}", it.number), "question", json!(it), true);
    let threats = || comment(format!("threats:{id}"), "threats", json!({}), false);
    let issue = |item: &str| plan.issues.get(item).map(|issue| ThreadId::Issue(issue.number));
    match event {
        PlanEvent::Said { .. } => vec![comment(format!("said:{id}:{}", plan.remarks), "said", json!(event), false)],
        PlanEvent::Asked { .. } => Vec::from_iter(plan.questions.last().map(question)),
        PlanEvent::MessageRefused { message, .. } => {
            let key = format!("full:{id}:{}", message.comment.as_ref().map_or("", |comment| comment.as_str()));
            vec![comment(key, "too_many_letters", json!({ "letter": message, "most": MOST_UNREAD_MESSAGES }), false)]
        }
        PlanEvent::Filed { artifact, version, .. }
            if plan.artifacts.changed(artifact.kind()) == plan.artifacts.now() =>
        {
            let name = match artifact.kind() {
                // Their cards show them.
                ArtifactKind::Brief | ArtifactKind::Backlog | ArtifactKind::Execution => return Vec::new(),
                ArtifactKind::Threats => return vec![threats()],
                ArtifactKind::Architecture => "architecture",
                ArtifactKind::Election => "election",
                ArtifactKind::Prototype => "prototype",
                ArtifactKind::Rfcs => "rfcs",
            };
            let page = plan.artifacts.prototype().map(|it| render("pages/prototype", json!({ "prototype": it })));
            vec![comment(format!("{name}:{id}:{version}"), name, json!({ "page": page }), false)]
        }
        PlanEvent::ChildChanged(news) if plan.last_study().is_some_and(|study| study.news.run == news.run) => {
            let asked = plan.questions.iter().filter(|it| it.agent == Agent::Appsec).map(question);
            asked.chain((news.status.has_ended() && news.threats.is_some()).then(threats)).collect()
        }
        PlanEvent::CardWithdrawn => Vec::from_iter(notices::card(run)),
        PlanEvent::IssueWritten { item, number, digest: None } => {
            let key = format!("corrected:{id}:{item}:{}", plan.artifacts.now());
            vec![comment(key, "corrected", json!(children::issue(run, item)), false).to(ThreadId::Issue(*number))]
        }
        PlanEvent::IssueRetired { item } => Vec::from_iter(issue(item).map(|thread| Write::Close.to(thread))),
        _ => Vec::new(),
    }
}

/// Whether the edit can wait, if the event changes the overview at all.
pub fn overview_change(run: &Run, event: &Event) -> Option<bool> {
    match event {
        Event::RunStarted(_)
        | Event::ActionAsked { .. }
        | Event::RetryRequested { .. }
        | Event::CommentExcluded(_)
        | Event::ThreadChanged(_)
        | Event::Parked
        | Event::RunEnded(_)
        | Event::Plan(PlanEvent::Asked { .. }) => Some(false),
        Event::Paused { seconds } => (*seconds >= notices::NOTABLE_PAUSE_SECONDS).then_some(false),
        Event::Plan(PlanEvent::ChildChanged(news)) => Some(news.status == RunStatus::Running),
        // People are not left looking at a wait that they have ended.
        Event::Plan(PlanEvent::Briefed { .. }) => Some(run.plan.decisions.is_empty()),
        Event::Plan(PlanEvent::IssueWritten { .. }) => Some(!run.plan.unwritten.is_empty()),
        Event::Plan(
            PlanEvent::Rested { .. }
            | PlanEvent::IssueToggled { .. }
            | PlanEvent::IssueHeld { .. }
            | PlanEvent::ChildStarted { .. }
            | PlanEvent::ChildResumed { .. },
        ) => Some(true),
        _ => None,
    }
}
