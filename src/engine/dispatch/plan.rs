//! `/crew plan` and `/crew to`, and what happens in the issues of a plan's backlog.

use serde_json::json;

use super::{Dispatch, Effects, mail};
use crate::engine::{StepError, load_known};
use forgecrew_crew::Run;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::roles;
use forgecrew_domain::run::{Input, RunKind, RunStatus, RunSummary};
use forgecrew_forge::ForgeEventKind;

impl Dispatch<'_, '_> {
    pub(super) async fn plan(&mut self, text: &str) -> Result<Effects, StepError> {
        let (forge, address) = (self.reader.forge, self.reader.address);
        if matches!(address.thread, ThreadId::Pull(_)) {
            return Ok(self.reply_from("plan", "on_a_pull", json!({})));
        }
        if forge.is_confidential(&address.repo.id, address.thread).await? {
            return Ok(self.reply_from("plan", "confidential", json!({})));
        }
        self.start(RunKind::Plan, text, None).await
    }

    pub(super) async fn speak_to(&mut self, agent: Option<Agent>, text: &str) -> Result<Effects, StepError> {
        let Some(plan) =
            self.last_writer().filter(|run| run.kind == RunKind::Plan && run.status != RunStatus::Done).cloned()
        else {
            return Ok(self.reply_from("plan", "no_plan", json!({})));
        };
        if agent.is_none() {
            let names: Vec<_> = roles::planners().map(|role| role.name).collect();
            return Ok(self.reply_from("plan", "no_such_agent", json!({ "names": names })));
        }
        self.write_to(&plan, agent, text, "").await
    }

    pub(super) async fn write_to(
        &mut self,
        plan: &RunSummary,
        to: Option<Agent>,
        body: &str,
        url: &str,
    ) -> Result<Effects, StepError> {
        let comment = if let ForgeEventKind::Commented(comment) = &self.event.what { Some(&comment.id) } else { None };
        let message = |input| match input {
            Input::Comment(user_comment) => Input::PlannerMessage { to, user_comment, comment: comment.cloned() },
            other => other,
        };
        Ok(mail(plan, self.reader.hear(&self.event.sender, body, url).await?.into_iter().map(message)))
    }

    /// The unfinished plan whose backlog has this issue.
    pub(super) async fn owning_plan(&self) -> Result<Option<Run>, StepError> {
        let (store, address) = (&self.engine.store, self.reader.address);
        let ThreadId::Issue(number) = address.thread else { return Ok(None) };
        for plan in store.undone_plans(&address.repo).await? {
            let run = load_known(store, &plan.run).await?;
            if run.plan.item(number).is_some() {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// A second run on a plan's task would do the work twice. Closing the plan's issue sets its backlog free.
    pub(super) async fn leave_to_its_plan(&self) -> Result<Option<Effects>, StepError> {
        let own = self.last_writer();
        if own.is_some_and(|run| !run.status.has_ended()) {
            return Ok(None);
        }
        let plan = self.owning_plan().await?.filter(|plan| plan.openness() == Openness::Open);
        Ok(plan.map(|plan| {
            let facts = json!({ "number": plan.start.thread.number(), "status": own.map(|run| run.status) });
            self.reply_from("plan", "in_a_plan", facts)
        }))
    }
}
