//! The status page's read model. It gathers what each page shows, within what one viewer may see.

use std::collections::{BTreeMap, HashMap};

use jiff::ToSpan;
use jiff::civil::Date;

use super::messages::{
    AgentSpend, CurrentSpend, DaySpend, EnvironmentRow, EnvironmentsPage, JobRow, PeriodSpend, PlanLink, QueuesPage,
    RecordedEnvironment, RepositoryLink, RepositorySpend, RunList, RunPage, RunRow, RunnerRow, ServedRepository,
    SpendPage,
};
use super::readable::{self, ReadableThreads};
use super::timeline;
use crate::engine::runtime::budgets::today;
use crate::engine::{Engine, StepError};
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::flows::plan::summary::PlanSummary;
use forgecrew_crew::run::view;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::budget::{Period, Scope};
use forgecrew_domain::environment::{Environment, EnvironmentState};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{RunKind, RunStatus, RunSummary, Wait};
use forgecrew_domain::text::plain;
use forgecrew_store::{Filter, Listed, LogId, Visibility};

type Result<T> = std::result::Result<T, StepError>;

const RUNS_PER_PAGE: usize = 50;
const MOST_JOBS: usize = 200;
const DAYS_OF_SPEND: i64 = 30;

pub(super) struct Overview<'a> {
    pub engine: &'a Engine,
    pub readable_threads: &'a ReadableThreads,
    pub visibility: &'a Visibility,
}

impl Overview<'_> {
    /// One page of the runs that the viewer may see, and the `before` of the next.
    async fn visible(&self, filter: &Filter<'_>) -> Result<(Vec<Listed>, Option<RunId>)> {
        let mut listed = self.engine.store.listed(self.visibility, filter, RUNS_PER_PAGE + 1).await?;
        let mut next = None;
        if listed.len() > RUNS_PER_PAGE {
            listed.truncate(RUNS_PER_PAGE);
            next = listed.last().map(|it| it.summary.run.clone());
        }
        if !self.is_the_operator() {
            let thread_of = |summary: &RunSummary| (summary.repo.clone(), summary.thread);
            let threads = listed.iter().map(|it| thread_of(&it.summary)).collect();
            let unreadable = self.readable_threads.unreadable_among(&self.engine.forges, threads).await?;
            listed.retain(|it| !unreadable.contains(&thread_of(&it.summary)));
        }
        Ok((listed, next))
    }

    pub(super) async fn runs(&self, filter: &Filter<'_>) -> Result<RunList> {
        let store = &self.engine.store;
        let (listed, next) = self.visible(filter).await?;
        let logs: Vec<_> = listed.iter().map(|it| LogId::run(&it.summary.run)).collect();
        let first_entries = store.entries_of::<Event>(&logs, 1).await?;
        let names = self.repository_names().await?;
        let mut runs = Vec::new();
        for (listed, mut entries) in listed.into_iter().zip(first_entries) {
            let Some(first) = entries.pop() else { continue };
            let Event::Lifecycle(LifecycleEvent::RunStarted(start)) = first.event else { continue };
            let summary = listed.summary;
            let name = names.get(&summary.repo).unwrap_or(&listed.name);
            runs.push(RunRow {
                run: summary.run,
                kind: summary.kind,
                status: summary.status,
                title: start.task.title.to_string(),
                repository: self.link(&summary.repo, name, summary.thread),
                requester: start.requester.login.clone(),
                started: first.at,
                cost_micros: summary.cost,
                branch: summary.branch,
                pull_url: summary.pull.and_then(|pull| self.url(&summary.repo, name, ThreadId::Pull(pull))),
                waits_for: match summary.status {
                    RunStatus::Waiting => listed.waits,
                    RunStatus::Done if summary.watched.is_some() => Some(Wait::Merge),
                    _ => None,
                },
                part_of: start.assignment.as_ref().map(|it| PlanLink { run: it.plan.clone(), title: String::new() }),
                card_url: listed.url.filter(|url| url.starts_with("https://") || url.starts_with("http://")),
            });
        }
        self.name_their_plans(&mut runs).await?;
        Ok(RunList { runs, next })
    }

    /// A run whose plan the viewer may not see stands alone.
    async fn name_their_plans(&self, runs: &mut [RunRow]) -> Result<()> {
        let among: Vec<_> = runs.iter().flat_map(|row| &row.part_of).map(|link| link.run.clone()).collect();
        if among.is_empty() {
            return Ok(());
        }
        let (plans, _) = self.visible(&Filter { among: &among, ..Filter::default() }).await?;
        let logs: Vec<_> = plans.iter().map(|plan| LogId::run(&plan.summary.run)).collect();
        let mut titles = HashMap::new();
        for entry in self.engine.store.entries_of::<Event>(&logs, 1).await?.into_iter().flatten() {
            if let Event::Lifecycle(LifecycleEvent::RunStarted(start)) = entry.event {
                titles.insert(start.run, start.task.title.to_string());
            }
        }
        for row in runs {
            row.part_of =
                row.part_of.take().and_then(|link| Some(PlanLink { title: titles.get(&link.run)?.clone(), ..link }));
        }
        Ok(())
    }

    /// The list still shows only those of them that the viewer may see.
    pub(super) async fn plan_and_its_children(&self, id: &str) -> Result<Vec<RunId>> {
        let id = RunId::new(id);
        let log = self.engine.store.entries::<Event>(&LogId::run(&id), i64::MAX).await?;
        let run = Run::fold(log.into_iter().map(|entry| entry.event));
        let children = run.iter().filter_map(Run::plan).flat_map(|plan| &plan.children);
        Ok(children.map(|child| child.news.run.clone()).chain([id]).collect())
    }

    /// The timeline starts after the event numbered `after`. A run that the viewer may not see is `None`.
    pub(super) async fn run(&self, id: &str, after: i64) -> Result<Option<RunPage>> {
        let Engine { store, forges, scrubber, .. } = self.engine;
        let found = self.runs(&Filter { run: Some(id), ..Filter::default() }).await?;
        let Some(row) = found.runs.into_iter().next() else { return Ok(None) };
        let log_id = LogId::run(&RunId::new(id));
        let length = store.length(&log_id).await?;
        let log = if length > after { store.entries::<Event>(&log_id, length).await? } else { Vec::new() };
        let run = Run::fold(log.iter().map(|entry| entry.event.clone()));
        // The list relied on a cached answer, which is too old for showing a run's contents.
        if let Some(run) = &run
            && !self.is_the_operator()
            && !readable::ask_the_forge(forges, &run.start.repo, run.start.thread).await?
        {
            return Ok(None);
        }
        Ok(Some(RunPage {
            plan: run
                .as_ref()
                .filter(|_| row.kind == RunKind::Plan)
                .and_then(|run| Some(timeline::masked(&plain(&PlanSummary::of(run, run.plan()?)), scrubber))),
            row,
            phase: run.as_ref().filter(|run| run.status() == RunStatus::Running).map(view::phase),
            budget_micros: run.as_ref().and_then(|run| Some(run.prepared.as_ref()?.settings.budget)),
            last: log.last().map_or(after, |entry| entry.seq),
            timeline: timeline::of(&log, after, scrubber, self.is_the_operator()),
        }))
    }

    pub(super) async fn spend(&self) -> Result<SpendPage> {
        let Engine { store, config, budgets, .. } = self.engine;
        let today = today();
        let month = Period::Month.of(&today);
        let first_day = today.parse::<Date>().expect("it is a date").saturating_sub((DAYS_OF_SPEND - 1).days());
        let spent = store.spent(self.visibility, first_day.to_string().as_str().min(month)).await?;
        let raises = store.raises_in(month).await?;

        let days = first_day.series(1.day()).take(DAYS_OF_SPEND as usize);
        let mut by_day: BTreeMap<_, u64> = days.map(|day| (day.to_string(), 0)).collect();
        let mut by_agent = BTreeMap::<_, u64>::new();
        // The key `None` stands for all visible repositories together.
        let mut by_repository = BTreeMap::<(Option<String>, Period), u64>::new();
        for row in &spent {
            if let Some(sum) = by_day.get_mut(&row.day) {
                *sum += row.cost.0;
                *by_agent.entry(row.agent.clone()).or_default() += row.cost.0;
            }
            for period in [Period::Day, Period::Month] {
                if row.day.starts_with(period.of(&today)) {
                    *by_repository.entry((None, period)).or_default() += row.cost.0;
                    *by_repository.entry((Some(row.repo.clone()), period)).or_default() += row.cost.0;
                }
            }
        }

        let mut repositories = Vec::new();
        for repository in store.repositories(self.visibility).await? {
            let id = repository.key.to_string();
            let spend = current_spend(|period| {
                let scope = Scope::Repository { period };
                let budget_key = scope.key(&RunId::new(""), &today);
                let raise = raises.iter().find(|(repo, key, _)| *repo == id && *key == budget_key);
                let raise = raise.map(|(_, _, micros)| Micros(*micros as u64));
                PeriodSpend {
                    spent_micros: by_repository.get(&(Some(id.clone()), period)).copied().unwrap_or(0),
                    limit_micros: budgets.limit(&scope, raise, &repository.limits),
                }
            });
            let repository = self.link(&repository.key, &repository.name, ThreadId::NONE);
            repositories.push(RepositorySpend { repository, spend });
        }
        let total = current_spend(|period| PeriodSpend {
            spent_micros: by_repository.get(&(None, period)).copied().unwrap_or(0),
            limit_micros: if self.is_the_operator() { config.maximum(&Scope::Installation { period }) } else { None },
        });
        Ok(SpendPage {
            days: by_day.into_iter().map(|(day, cost_micros)| DaySpend { day, cost_micros }).collect(),
            agents: by_agent.into_iter().map(|(agent, cost_micros)| AgentSpend { agent, cost_micros }).collect(),
            total,
            repositories,
        })
    }

    /// Only the environment of the repository `to_observe` is looked at. The others are shown as they were recorded.
    pub(super) async fn environments(&self, to_observe: Option<&str>) -> Result<EnvironmentsPage> {
        let repositories = self.engine.store.repositories(self.visibility).await?;
        let log_ids: Vec<_> = repositories.iter().map(|it| LogId::repo(&it.key)).collect();
        let logs = self.engine.store.entries_of::<RepoEvent>(&log_ids, i64::MAX).await?;
        let mut environments = Vec::new();
        for (repository, log) in repositories.iter().zip(logs) {
            let state = EnvironmentState::fold(log.into_iter().map(|entry| entry.event));
            let mut observed = None;
            if to_observe == Some(&repository.key.to_string()) {
                observed = Some(self.engine.environments.observe(&repository.key, &state).await?);
            }
            environments.push(EnvironmentRow {
                repository: self.link(&repository.key, &repository.name, ThreadId::NONE),
                recorded: recorded_environment(state),
                observed,
            });
        }
        Ok(EnvironmentsPage { environments, runners: self.runners().await? })
    }

    async fn runners(&self) -> Result<Vec<RunnerRow>> {
        let grants = self.engine.store.grants().await?;
        let mut rows = Vec::new();
        for runner in self.engine.store.runners().await? {
            let serves: Vec<_> = grants
                .iter()
                .filter(|grant| grant.runner == runner.id && self.visibility.has(&grant.repo))
                .map(|grant| ServedRepository { name: grant.name.clone(), verified: grant.verified.is_some() })
                .collect();
            if serves.is_empty() && !self.is_the_operator() {
                continue;
            }
            rows.push(RunnerRow {
                id: runner.id,
                name: runner.name,
                offers: runner.offers,
                revoked: runner.revoked,
                online: runner.online,
                paired_by: runner.owner.map(|(_, account)| account.login),
                serves,
            });
        }
        Ok(rows)
    }

    pub(super) async fn queues(&self) -> Result<QueuesPage> {
        let queued = self.engine.store.queued(self.visibility, MOST_JOBS + 1).await?;
        let names = self.repository_names().await?;
        let has_more = queued.len() > MOST_JOBS;
        let jobs = queued.into_iter().take(MOST_JOBS).map(|job| JobRow {
            repository: self.link(&job.repo, names.get(&job.repo).map_or("", String::as_str), job.thread),
            queue: job.queue,
            state: job.state,
            attempts: job.attempts,
            error: job.error,
            age_seconds: job.age_seconds,
        });
        Ok(QueuesPage { jobs: jobs.collect(), has_more })
    }

    fn is_the_operator(&self) -> bool {
        *self.visibility == Visibility::All
    }

    async fn repository_names(&self) -> Result<HashMap<RepoKey, String>> {
        let repositories = self.engine.store.repositories(self.visibility).await?;
        Ok(repositories.into_iter().map(|it| (it.key, it.name)).collect())
    }

    fn link(&self, repo: &RepoKey, name: &str, thread: ThreadId) -> RepositoryLink {
        RepositoryLink {
            id: repo.to_string(),
            name: if name.is_empty() { repo.to_string() } else { name.into() },
            thread: if thread == ThreadId::NONE { None } else { Some(thread.number()) },
            url: self.url(repo, name, thread),
        }
    }

    fn url(&self, repo: &RepoKey, name: &str, thread: ThreadId) -> Option<String> {
        if name.is_empty() {
            return None;
        }
        let forge = self.engine.config.forges.get(&repo.forge)?;
        Some(forgecrew_forge::page_of(forge, name, thread))
    }
}

fn current_spend(spend_in: impl Fn(Period) -> PeriodSpend) -> CurrentSpend {
    CurrentSpend { day: spend_in(Period::Day), month: spend_in(Period::Month) }
}

fn recorded_environment(state: EnvironmentState) -> Option<RecordedEnvironment> {
    let record = state.record?;
    let sandbox = match record.environment {
        Environment::Bubblewrap => "bubblewrap",
        Environment::Docker { .. } => "docker",
        Environment::None => "none",
        Environment::Broker { .. } => "broker",
        Environment::Runner { .. } => "runner",
    };
    Some(RecordedEnvironment {
        mode: record.environment.mode(),
        sandbox,
        image: record.environment.image().map(Into::into),
        network: record.confinement.network,
        state: state.state,
    })
}
