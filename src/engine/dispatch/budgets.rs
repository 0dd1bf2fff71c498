//! `/crew budget`, and the option `budget=`.

use serde_json::{Value, json};

use super::{Dispatch, Effects};
use crate::engine::budgets::{day_of, today};
use crate::engine::{StepError, load_known};
use forgecrew_crew::Run;
use forgecrew_domain::budget::{BudgetUsage, Period, Scope};
use forgecrew_domain::command::BudgetCommand;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::ledger::sum_by;
use forgecrew_domain::money::Micros;
use forgecrew_domain::people::Role;
use forgecrew_domain::roles::AREAS;
use forgecrew_domain::run::{Input, Overrides, RunKind};
use forgecrew_store::{Address, LedgerAccount, LogId};

impl Dispatch<'_, '_> {
    pub(super) async fn about_budgets(&mut self, wish: &BudgetCommand) -> Result<Effects, StepError> {
        let run = match self.current() {
            Some(run) => Some(load_known(&self.engine.store, &run.run).await?),
            None => None,
        };
        match wish {
            BudgetCommand::Show => self.show_budgets(run.as_ref()).await,
            BudgetCommand::ByPerson => Ok(self.spend("people", json!({ "people": self.use_by_person().await? }))),
            BudgetCommand::Set { scope, amount } => {
                let paused_by = match &run {
                    Some(run) => self.pausing(run).await?,
                    None => None,
                };
                let scope = scope.as_ref().or(paused_by.as_ref()).unwrap_or(&Scope::Task);
                self.set_budget(scope, *amount, run.as_ref()).await
            }
        }
    }

    /// The budget that has paused a run, or a plan's tasks.
    async fn pausing(&self, run: &Run) -> Result<Option<Scope>, StepError> {
        Ok(match run.plan.children.iter().find(|child| child.news.is_paused) {
            Some(child) if run.paused_by().is_none() => {
                load_known(&self.engine.store, &child.news.run).await?.paused_by().cloned()
            }
            _ => run.paused_by().cloned(),
        })
    }

    /// Anyone who may start a run may give it less than it would have. `old` is the run, unless it is a new one.
    pub(super) async fn refuse_budget(
        &self,
        wanted: Option<Micros>,
        old: Option<&RunId>,
        role: Role,
    ) -> Result<Option<Effects>, StepError> {
        let (engine, Some(wanted)) = (self.engine, wanted) else { return Ok(None) };
        if role >= Role::Maintainer {
            return Ok(self.refuse_above_the_maximum(&Scope::Task, wanted));
        }
        let own = match old {
            Some(run) => {
                let run = load_known(&engine.store, run).await?;
                run.overrides.budget.or(run.prepared.map(|it| it.settings.budget))
            }
            None => None,
        };
        let usual = match own {
            Some(own) => own,
            None => engine.budget(engine.settings_or_defaults(&self.reader.address.repo).await?.budget)?,
        };
        Ok((wanted > usual).then(|| self.spend("only_lower", json!({ "usual": usual }))))
    }

    fn refuse_above_the_maximum(&self, scope: &Scope, wanted: Micros) -> Option<Effects> {
        let most = self.engine.config.maximum(scope).filter(|most| wanted > *most)?;
        Some(self.spend("above_the_maximum", json!({ "scope": scope, "most": most })))
    }

    pub(super) fn spend(&self, name: &str, facts: Value) -> Effects {
        self.reply_from("spend", name, facts)
    }

    async fn show_budgets(&self, run: Option<&Run>) -> Result<Effects, StepError> {
        let (engine, key, day) = (self.engine, &self.reader.address.repo, today());
        let (settings, repo, no_run) = (engine.settings_or_defaults(key).await?, key.to_string(), RunId::new(""));
        let of = LedgerAccount { repo: &repo, root: run.map_or(&no_run, Run::root), day: &day };
        let mut scopes: Vec<_> = AREAS.into_iter().flat_map(|area| Scope::shared(Some(area))).collect();
        // What the installation spends is the operator's business.
        scopes.retain(|scope| !matches!(scope, Scope::Installation { .. }) && (run.is_some() || *scope != Scope::Run));
        scopes.sort();
        scopes.dedup();
        let own = run.and_then(|run| Some((run.prepared.as_ref()?.settings.budget, run.spent)));
        let mut standings = Vec::from_iter(own.map(|(limit, spent)| BudgetUsage { scope: Scope::Task, limit, spent }));
        for limit in engine.limits(scopes, &settings.budgets, of).await? {
            let spent = engine.store.balance(&limit.scope, of).await?.spent;
            standings.push(BudgetUsage { scope: limit.scope, limit: limit.amount, spent });
        }
        let yours = self.use_by_person().await?.into_iter().find(|it| it["person"] == self.event.sender.login);
        let usual = own.is_none().then(|| engine.budget(settings.budget)).transpose()?;
        Ok(self.spend("budgets", json!({ "standings": standings, "yours": yours, "usual": usual })))
    }

    /// In this repository and month, the dearest first.
    async fn use_by_person(&self) -> Result<Vec<Value>, StepError> {
        let day = today();
        let month = self.engine.store.spend(Some(&self.reader.address.repo), &Period::Month.days(&day)).await?;
        let by_day = sum_by(&month, |payer| (payer.person.clone(), payer.day.clone()));
        let mut people = Vec::from_iter(sum_by(&month, |payer| payer.person.clone()));
        people.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.cost_micros));
        let facts = people.into_iter().map(|(person, month)| {
            let today = by_day.get(&(person.clone(), day.clone())).copied().unwrap_or_default();
            json!({ "person": person, "today": today, "month": month })
        });
        Ok(facts.collect())
    }

    async fn set_budget(&self, scope: &Scope, amount: Micros, run: Option<&Run>) -> Result<Effects, StepError> {
        let (by, day, no_run) = (self.event.sender.login.clone(), today(), RunId::new(""));
        if matches!(scope, Scope::Installation { .. }) {
            return Ok(self.spend("the_operators", json!({})));
        }
        if let Some(refusal) = self.refuse_above_the_maximum(scope, amount) {
            return Ok(refusal);
        }
        if run.is_none() && scope.period().is_none() {
            return Ok(self.spend("no_run", json!({})));
        }
        let (mut effects, root) = (Effects::default(), run.map_or(&no_run, Run::root));
        let mut paused = Vec::from_iter(run.map(|run| run.start.run.clone()));
        if let (Scope::Task, Some(run)) = (scope, run) {
            let overrides = Overrides { budget: Some(amount), ..Overrides::default() };
            effects.mail.push((run.start.run.clone(), Input::Choose { by: by.clone(), overrides }));
        } else {
            effects.repo_events.push(RepoEvent::BudgetRaised { key: scope.key(root, &day), amount, by: by.clone() });
            let log = self.engine.store.entries(&LogId::repo(&self.reader.address.repo), i64::MAX).await?;
            let is_current = |at| scope.key(root, &day_of(at)) == scope.key(root, &day);
            paused.extend(log.into_iter().filter_map(|entry| match entry.event {
                RepoEvent::BudgetReached { scope: reached, run } if reached == *scope && is_current(entry.at) => {
                    Some(run)
                }
                _ => None,
            }));
        }
        paused.sort();
        paused.dedup();
        let mut resumed = 0;
        for id in paused {
            let run = load_known(&self.engine.store, &id).await?;
            if (*scope != Scope::Run || run.root() == root) && self.can_go_on(&run, scope).await? {
                effects.mail.push((id, Input::Retry { by: by.clone(), overrides: Overrides::default() }));
                resumed += 1;
            }
        }
        let writes = self.spend("set", json!({ "scope": scope, "amount": amount, "resumed": resumed })).writes;
        Ok(Effects { writes, ..effects })
    }

    /// Nothing but this budget holds it up, and nothing has taken its place.
    async fn can_go_on(&self, run: &Run, scope: &Scope) -> Result<bool, StepError> {
        let (store, start) = (&self.engine.store, &run.start);
        if run.paused_by() != Some(scope) || run.openness() != Openness::Open {
            return Ok(false);
        }
        let in_its_thread = store.runs_in(&Address { repo: start.repo.clone(), thread: start.thread }).await?;
        let newest = in_its_thread.iter().rfind(|it| matches!(it.kind, RunKind::Fix | RunKind::Plan));
        let has_its_plan =
            start.assignment.is_none() || store.run(run.root()).await?.is_some_and(|it| !it.status.has_ended());
        Ok(has_its_plan && newest.is_some_and(|it| it.run == start.run))
    }
}
