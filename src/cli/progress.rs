//! Live progress on standard error: a line for each thing that happens, and on a terminal a spinner with the spend.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use console::{StyledObject, style};
use indicatif::{ProgressBar, ProgressStyle};

use super::messages::{PlanProgress, RunProgress, SpinnerText};
use super::tell;
use forgecrew_crew::agent::compaction::describe;
use forgecrew_crew::event::{
    AgentEvent, ApprovalEvent, ChangeEvent, CommandSearchEvent, FixEvent, LifecycleEvent, SandboxEvent, SpendEvent,
};
use forgecrew_crew::flows::plan::view::PlanView;
use forgecrew_crew::run::view::{RunView, phase};
use forgecrew_crew::{Event, Render, Run};
use forgecrew_domain::gate::review::{Delegated, Delegation};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::Text;
use forgecrew_plumbing::lock;

#[derive(Default)]
pub(super) struct Progress {
    spinner: Mutex<Option<ProgressBar>>,
    asking: AtomicBool,
    is_quiet: bool,
    /// A CI job's log may be public, and an agent may quote a secret that the change holds.
    scrubber: Scrubber,
}

impl Progress {
    pub(super) fn quiet() -> Self {
        Self { is_quiet: true, ..Self::default() }
    }

    pub(super) fn show(&self, run: &Run, event: &Event) {
        let mut spinner = lock(&self.spinner);
        let spinner = spinner.get_or_insert_with(|| {
            let spinner_style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let spinner = ProgressBar::new_spinner().with_style(spinner_style);
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        if !spinner.is_hidden() {
            let budget = run.prepared.as_ref().map(|prepared| prepared.settings.budget);
            let text = SpinnerText { phase: phase(run), spent: run.spend.spent, budget }.render();
            spinner.set_message(text.to_string());
        }
        if self.is_quiet {
            return;
        }
        for line in self.scrubber.all(&for_terminal(&progress_text(run, event).unwrap_or_default())).lines() {
            spinner.suspend(|| tell(&coloured(line).for_stderr().to_string()));
        }
    }

    /// Takes the spinner away until the next event.
    pub(super) fn hide_spinner(&self) {
        if let Some(spinner) = lock(&self.spinner).take() {
            spinner.finish_and_clear();
        }
    }

    pub(super) async fn asking<T>(&self, question: impl Future<Output = T>) -> T {
        self.hide_spinner();
        self.asking.store(true, Ordering::Relaxed);
        let answer = question.await;
        self.asking.store(false, Ordering::Relaxed);
        answer
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking.load(Ordering::Relaxed)
    }
}

pub(super) fn coloured(line: &str) -> StyledObject<&str> {
    match line.trim_start().chars().next() {
        Some('✓') => style(line).green(),
        Some('✗') => style(line).red(),
        Some('!') => style(line).yellow(),
        _ if line.starts_with(' ') => style(line).dim(),
        _ => style(line),
    }
}

fn progress_text(run: &Run, event: &Event) -> Option<Text> {
    if !is_worth_showing(run, event) {
        return None;
    }
    let mut progress = RunProgress { event, run: None, calls: Vec::new(), is_back: false };
    match event {
        Event::Plan(_) => return Some(PlanProgress { event, plan: PlanView::of(run, run.plan()?) }.render()),
        Event::Agent(AgentEvent::ModelReplied { agent, turn, .. }) => {
            progress.calls = turn.calls.iter().map(|made| describe(&made.call)).collect();
            progress.is_back = *agent == Agent::QaLead && run.candidate().is_some_and(|it| it.panel.briefed);
        }
        _ => progress.run = Some(RunView::of(run)),
    }
    Some(progress.render())
}

fn is_worth_showing(run: &Run, event: &Event) -> bool {
    match event {
        // A rejection has been shown as its gate's verdict.
        Event::Agent(AgentEvent::ToolFinished { agent, is_error: true, .. }) => {
            run.conversation(*agent).is_some_and(|it| !it.was_just_sent_back())
        }
        // A review ends with a report of all its gates.
        Event::Change(ChangeEvent::GateFinished(_)) => run.start.kind == RunKind::Fix,
        // A planner gets its heading when it is briefed.
        Event::Agent(AgentEvent::AgentStarted { agent, .. }) => !agent.plans(),
        // A plan's settings have been shown already, and its threat model has the same.
        Event::Lifecycle(LifecycleEvent::Prepared(_)) => {
            run.start.kind != RunKind::ThreatModel && run.plan().is_none_or(|plan| plan.approved.is_none())
        }
        Event::Lifecycle(LifecycleEvent::Paused { .. }) => run.sandbox.stall.is_none(),
        Event::Sandbox(SandboxEvent::Stalled { .. }) => run.sandbox.stall.as_ref().is_none_or(|stall| stall.is_news),
        Event::Plan(_)
        | Event::CommandSearch(CommandSearchEvent::CommandsTried(_))
        | Event::Agent(AgentEvent::ModelReplied { .. } | AgentEvent::Compacted { .. })
        | Event::Approval(ApprovalEvent::ActionDenied { .. })
        | Event::Sandbox(SandboxEvent::SetupFinished { .. })
        | Event::Change(
            ChangeEvent::Tested { .. }
            | ChangeEvent::BaseTestsStarted
            | ChangeEvent::BaseTestsFinished(_)
            | ChangeEvent::Formatted(_)
            | ChangeEvent::Delegated(Delegation { state: Delegated::Failed { .. }, .. }),
        )
        | Event::Fix(FixEvent::Rejected(_))
        | Event::Spend(SpendEvent::FellBack { .. } | SpendEvent::BudgetWarned { .. })
        | Event::Lifecycle(LifecycleEvent::Interrupted { crashed: true }) => true,
        _ => false,
    }
}
