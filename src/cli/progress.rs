//! Live progress on standard error: a line for each thing that happens, and on a terminal a spinner with the spend.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use console::{StyledObject, style};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::tell;
use forgecrew_crew::templates::render;
use forgecrew_crew::{Run, plan, view};
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::gate::review::{Delegated, Delegation};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::secrets::Scrubber;

#[derive(Default)]
pub struct Progress {
    spinner: Mutex<Option<ProgressBar>>,
    asking: AtomicBool,
    is_quiet: bool,
    /// A CI job's log may be public, and an agent may quote a secret that the change holds.
    scrubber: Scrubber,
}

impl Progress {
    pub fn quiet() -> Self {
        Self { is_quiet: true, ..Self::default() }
    }

    pub fn show(&self, run: &Run, event: &Event) {
        let mut spinner = self.spinner();
        let spinner = spinner.get_or_insert_with(|| {
            let look = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let spinner = ProgressBar::new_spinner().with_style(look);
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        if !spinner.is_hidden() {
            let budget = run.prepared.as_ref().map(|prepared| prepared.settings.budget);
            let facts = json!({ "phase": view::phase(run), "spent": run.spent, "budget": budget });
            spinner.set_message(render("terminal/run#doing", facts).to_string());
        }
        if self.is_quiet {
            return;
        }
        for line in self.scrubber.all(&for_terminal(&lines(run, event))).lines() {
            spinner.suspend(|| tell(&coloured(line).for_stderr().to_string()));
        }
    }

    /// Takes the spinner away until the next event.
    pub fn rest(&self) {
        if let Some(spinner) = self.spinner().take() {
            spinner.finish_and_clear();
        }
    }

    pub async fn asking<T>(&self, question: impl Future<Output = T>) -> T {
        self.rest();
        self.asking.store(true, Ordering::Relaxed);
        let answer = question.await;
        self.asking.store(false, Ordering::Relaxed);
        answer
    }

    pub fn is_asking(&self) -> bool {
        self.asking.load(Ordering::Relaxed)
    }

    fn spinner(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.spinner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn coloured(line: &str) -> StyledObject<&str> {
    match line.trim_start().chars().next() {
        Some('✓') => style(line).green(),
        Some('✗') => style(line).red(),
        Some('!') => style(line).yellow(),
        _ if line.starts_with(' ') => style(line).dim(),
        _ => style(line),
    }
}

fn lines(run: &Run, event: &Event) -> String {
    let facts = match event {
        Event::ModelReplied { agent, turn, .. } => {
            let calls: Vec<_> = turn.calls.iter().map(|made| view::describe(&made.call)).collect();
            let is_back = *agent == Agent::QaLead && run.candidate.as_ref().is_some_and(|it| it.panel.briefed);
            json!({ "event": event, "calls": calls, "is_back": is_back })
        }
        // A rejection has been shown as its gate's verdict.
        Event::ToolFinished { agent, is_error: true, .. }
            if run.conversation(*agent).is_some_and(|it| !it.was_just_sent_back()) =>
        {
            json!({ "event": event })
        }
        // A review ends with a report of all its gates.
        Event::GateFinished(_) if run.start.kind == RunKind::Fix => json!({ "event": event }),
        Event::Plan(_) => {
            let mut facts = plan::view::of(run);
            facts["event"] = json!(event);
            return render("terminal/plan#event", facts).to_string();
        }
        // A desk's heading comes when it is briefed, and a plan's children are prepared as it was.
        Event::AgentStarted { agent, .. } if agent.plans() => return String::new(),
        Event::Prepared(_) if run.start.kind == RunKind::ThreatModel || run.plan.approved.is_some() => {
            return String::new();
        }
        Event::Paused { .. } if run.stall.is_some() => return String::new(),
        Event::Stalled { .. } if run.stall.as_ref().is_some_and(|stall| !stall.is_news) => return String::new(),
        Event::Prepared(_)
        | Event::Stalled { .. }
        | Event::AgentStarted { .. }
        | Event::ActionDenied { .. }
        | Event::SetupFinished { .. }
        | Event::Tested { .. }
        | Event::BaseTestsStarted
        | Event::BaseTestsFinished(_)
        | Event::Formatted(_)
        | Event::Rejected(_)
        | Event::Delegated(Delegation { state: Delegated::Failed { .. }, .. })
        | Event::Compacted { .. }
        | Event::FellBack { .. }
        | Event::BudgetWarned { .. }
        | Event::Paused { .. }
        | Event::Interrupted { crashed: true } => json!({ "event": event, "run": view::of(run) }),
        _ => return String::new(),
    };
    render("terminal/run#event", facts).to_string()
}
