//! What waits for a person, what it asks, and since when.

use jiff::Timestamp;

use super::messages::{WaitingPage, WaitingRow, WhatIsAsked};
use super::overview::Overview;
use super::timeline::masked;
use crate::engine::StepError;
use forgecrew_crew::event::{ApprovalEvent, FixEvent, PlanEvent, ThreadEvent};
use forgecrew_crew::{Event, Render, Run};
use forgecrew_domain::run::{RunKind, RunStatus, Wait};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{Text, plain};
use forgecrew_store::{Entry, Filter, LogId};

impl Overview<'_> {
    pub(super) async fn waiting(&self, filter: Filter<'_>) -> Result<WaitingPage, StepError> {
        let filter = Filter { status: Some(RunStatus::Waiting), with_open_pull_requests: true, ..filter };
        let list = self.runs(&filter).await?;
        let mut runs = Vec::new();
        let has_a_child_here = |plan: &_| list.runs.iter().flat_map(|row| &row.part_of).any(|link| link.run == *plan);
        let only_wait_for_children: Vec<_> = list
            .runs
            .iter()
            .filter(|row| row.kind == RunKind::Plan && row.waits_for.is_none() && has_a_child_here(&row.run))
            .map(|row| row.run.clone())
            .collect();
        for row in list.runs.into_iter().filter(|row| !only_wait_for_children.contains(&row.run)) {
            let log = self.engine.store.entries::<Event>(&LogId::run(&row.run), i64::MAX).await?;
            let since = log.iter().rfind(|entry| begins_the_wait(entry, row.waits_for)).map_or(row.started, |it| it.at);
            let run = Run::fold(log.into_iter().map(|entry| entry.event));
            let asks = run.and_then(|run| what_is_asked(&run, &self.engine.scrubber));
            runs.push(WaitingRow { row, asks, waited_seconds: Timestamp::now().as_second() - since.as_second() });
        }
        Ok(WaitingPage { runs, next: list.next })
    }
}

fn begins_the_wait(entry: &Entry<Event>, wait: Option<Wait>) -> bool {
    let event = &entry.event;
    match wait {
        Some(Wait::Approval | Wait::Ceiling) => matches!(event, Event::Approval(ApprovalEvent::ActionAsked { .. })),
        Some(Wait::Answer) => {
            matches!(event, Event::Thread(ThreadEvent::QuestionAsked { .. }) | Event::Plan(PlanEvent::Asked { .. }))
        }
        Some(Wait::Release) => matches!(event, Event::Thread(ThreadEvent::ThreadChanged(_))),
        Some(Wait::Merge) => matches!(event, Event::Fix(FixEvent::Published { .. })),
        None => true,
    }
}

fn what_is_asked(run: &Run, scrubber: &Scrubber) -> Option<Text> {
    if let Some(card) = run.approvals.open_card() {
        return Some(WhatIsAsked { action: masked(&plain(&card.action), scrubber) }.render());
    }
    let of_a_planner = run.plan().and_then(|plan| plan.question()).map(|question| &question.text);
    let question = of_a_planner.or(run.thread.open_question().map(|question| &question.text))?;
    Some(scrubber.all(question).as_ref().into())
}
