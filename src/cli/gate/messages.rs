//! What `forgecrew gate` prints and publishes.

use serde_json::Value;

use forgecrew_domain::gate::Gate;

forgecrew_crew::messages! {
    /// Holds `Report::facts`, which are JSON because secrets have been scrubbed from them.
    pub struct TerminalReport<'a> = "terminal/gate#report" (&'a Value = super::report::sample_facts());
    /// Holds the same facts as `TerminalReport`.
    pub struct StepSummary<'a> = "comments/summary" (&'a Value = super::report::sample_facts());
    pub struct GateList<'a> = "terminal/gate#list" { gates: &'a [Gate], width: Option<usize> = Some(20) }
    pub struct NobodyApproves = "terminal/gate#nobody";
}
