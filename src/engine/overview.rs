//! The facts of the status page and of its API, each within what one viewer may see. `docs/openapi.json` describes them.

use std::collections::{BTreeMap, HashMap};

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::{Engine, StepError, load, timeline, today};
use forgecrew_crew::{Run, notices, view};
use forgecrew_domain::budget::{Period, Scope};
use forgecrew_domain::environment::EnvironmentState;
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{RunStatus, RunSummary};
use forgecrew_store::{Filter, LogId, Visibility};

type Result<T> = std::result::Result<T, StepError>;

const PAGE: usize = 50;
const MOST_JOBS: usize = 200;
const DAYS: i64 = 30;

impl Engine {
    /// `next` is the `before` of the next page.
    pub async fn list_runs(&self, sight: &Visibility, filter: &Filter<'_>) -> Result<Value> {
        let mut runs = self.store.listed(sight, filter, PAGE + 1).await?;
        let next = (runs.len() > PAGE).then(|| runs[PAGE - 1].summary.run.clone());
        runs.truncate(PAGE);
        if *sight != Visibility::All {
            let thread_of = |summary: &RunSummary| (summary.repo.clone(), summary.thread);
            let unreadable = self.unreadable_among(runs.iter().map(|it| thread_of(&it.summary)).collect()).await?;
            runs.retain(|it| !unreadable.contains(&thread_of(&it.summary)));
        }
        let logs: Vec<_> = runs.iter().map(|it| LogId::run(&it.summary.run)).collect();
        let (firsts, names) = (self.store.entries_of::<Event>(&logs, 1).await?, self.names(sight).await?);
        let runs = runs.into_iter().zip(firsts).filter_map(|(it, mut first)| {
            let (first, run) = (first.pop()?, it.summary);
            let Event::RunStarted(start) = first.event else { return None };
            let name = names.get(&run.repo).unwrap_or(&it.name);
            Some(json!({
                "run": run.run, "kind": run.kind, "status": run.status, "title": start.task.title.as_str(),
                "repository": self.spot(&run.repo, name, run.thread), "requester": start.requester.login,
                "started": first.at, "cost_micros": run.cost, "branch": run.branch,
                "pull_url": run.pull.and_then(|pull| self.link_to(&run.repo, name, ThreadId::Pull(pull))),
                "waits_for": it.waits.filter(|_| run.status == RunStatus::Waiting),
                "card_url": it.url.filter(|url| url.starts_with("https://") || url.starts_with("http://")),
            }))
        });
        Ok(json!({ "runs": runs.collect::<Vec<_>>(), "next": next }))
    }

    /// With the timeline from after that event. `None` for a run that is not there, or not theirs to see.
    pub async fn show_run(&self, sight: &Visibility, id: &str, after: i64) -> Result<Option<Value>> {
        let found = self.list_runs(sight, &Filter { run: Some(id), ..Filter::default() }).await?;
        let Some(mut facts) = found["runs"].get(0).cloned() else { return Ok(None) };
        let log = LogId::run(&RunId::new(id));
        let log = match self.store.length(&log).await? {
            last if last <= after => Vec::new(),
            last => self.store.entries::<Event>(&log, last).await?,
        };
        let run = Run::fold(log.iter().map(|entry| entry.event.clone()).collect::<Vec<_>>());
        if let Some(Run { start, .. }) = run.as_ref().filter(|_| *sight != Visibility::All)
            && !self.is_still_open(&start.repo, Some(start.thread).filter(|it| *it != ThreadId::NONE)).await?
        {
            return Ok(None);
        }
        facts["phase"] = json!(run.as_ref().filter(|run| run.status() == RunStatus::Running).map(view::phase));
        facts["budget_micros"] = json!(run.as_ref().and_then(|run| Some(run.prepared.as_ref()?.settings.budget)));
        facts["last"] = log.last().map_or(after, |entry| entry.seq).into();
        facts["timeline"] = json!(timeline::of(&log, after, &self.scrubber, *sight == Visibility::All));
        Ok(Some(facts))
    }

    pub async fn show_spend(&self, sight: &Visibility) -> Result<Value> {
        let today = today();
        let first = today.parse::<Date>().expect("it is a date").saturating_sub((DAYS - 1).days());
        let (month, days) =
            (Period::Month.of(&today), first.series(1.day()).take(DAYS as usize).map(|day| day.to_string()));
        let spent = self.store.spent(sight, first.to_string().as_str().min(month)).await?;
        let (repositories, raises) = (self.store.repositories(sight).await?, self.store.raises_in(month).await?);

        let mut days: BTreeMap<_, u64> = days.map(|day| (day, 0)).collect();
        let (mut agents, mut sums) = (BTreeMap::<_, u64>::new(), HashMap::<_, u64>::new());
        for it in &spent {
            if let Some(sum) = days.get_mut(&it.day) {
                *sum += it.cost.0;
                *agents.entry(&it.agent).or_default() += it.cost.0;
            }
            for period in
                [Period::Day, Period::Month].into_iter().filter(|period| it.day.starts_with(period.of(&today)))
            {
                for whose in [None, Some(it.repo.clone())] {
                    *sums.entry((whose, period.name())).or_default() += it.cost.0;
                }
            }
        }
        let standings = |whose: Option<String>, limit: &dyn Fn(Period) -> Option<Micros>| {
            let of = |period: Period| json!({ "spent_micros": sums.get(&(whose.clone(), period.name())).unwrap_or(&0), "limit_micros": limit(period) });
            json!({ "day": of(Period::Day), "month": of(Period::Month) })
        };
        let repositories = repositories.iter().map(|it| {
            let repo = it.key.to_string();
            let mut facts = standings(Some(repo.clone()), &|period| {
                let scope = Scope::Repository { period };
                let key = scope.key(&RunId::new(""), &today);
                let raise =
                    raises.iter().find(|raise| raise.0 == repo && raise.1 == key).map(|raise| Micros(raise.2 as u64));
                self.limit(&scope, raise, &it.limits)
            });
            facts["repository"] = self.spot(&it.key, &it.name, ThreadId::NONE);
            facts
        });
        let of_the_installation =
            |period| self.config.maximum(&Scope::Installation { period }).filter(|_| *sight == Visibility::All);
        Ok(json!({
            "days": days.iter().map(|(day, cost)| json!({ "day": day, "cost_micros": cost })).collect::<Vec<_>>(),
            "agents": agents.iter().map(|(agent, cost)| json!({ "agent": agent, "cost_micros": cost })).collect::<Vec<_>>(),
            "total": standings(None, &of_the_installation),
            "repositories": repositories.collect::<Vec<_>>(),
        }))
    }

    /// Only the environment of `check` is looked at. The others' `observed` is null.
    pub async fn show_environments(&self, sight: &Visibility, check: Option<&str>) -> Result<Value> {
        let repositories = self.store.repositories(sight).await?;
        let logs: Vec<_> = repositories.iter().map(|it| LogId::repo(&it.key)).collect();
        let mut environments = Vec::new();
        for (it, log) in repositories.iter().zip(self.store.entries_of::<RepoEvent>(&logs, i64::MAX).await?) {
            let environment_state = EnvironmentState::fold(log.into_iter().map(|entry| entry.event));
            let observed = if check == Some(&it.key.to_string()) {
                Some(self.observe(&it.key, &environment_state).await?)
            } else {
                None
            };
            let recorded = environment_state.record.as_ref().map(|record| {
                json!({
                    "mode": record.environment.mode(), "sandbox": json!(record.environment)["sandbox"], "image": record.environment.image(),
                    "network": record.confinement.network, "state": forgecrew_domain::text::plain(&environment_state.state),
                })
            });
            let repository = self.spot(&it.key, &it.name, ThreadId::NONE);
            environments.push(json!({ "repository": repository, "recorded": recorded, "observed": observed }));
        }

        let grants = self.store.grants().await?;
        let runners = self.store.runners().await?.into_iter().filter_map(|it| {
            let serves: Vec<_> = grants.iter().filter(|grant| grant.runner == it.id && sight.has(&grant.repo)).collect();
            (*sight == Visibility::All || !serves.is_empty()).then(|| {
                json!({
                    "id": it.id, "name": it.name, "offers": it.offers, "revoked": it.revoked, "online": it.online,
                    "paired_by": it.owner.as_ref().map(|(_, account)| &account.login),
                    "serves": serves.iter().map(|it| json!({ "name": it.name, "verified": it.verified.is_some() })).collect::<Vec<_>>(),
                })
            })
        });
        Ok(json!({ "environments": environments, "runners": runners.collect::<Vec<_>>() }))
    }

    pub async fn show_queues(&self, sight: &Visibility) -> Result<Value> {
        let (jobs, names) = (self.store.queued(sight, MOST_JOBS + 1).await?, self.names(sight).await?);
        let shown = jobs.iter().take(MOST_JOBS).map(|it| {
            json!({
                "queue": it.queue, "state": it.state, "attempts": it.attempts, "error": it.error, "age_seconds": it.age_seconds,
                "repository": self.spot(&it.repo, names.get(&it.repo).map_or("", String::as_str), it.thread),
            })
        });
        Ok(json!({ "jobs": shown.collect::<Vec<_>>(), "has_more": jobs.len() > MOST_JOBS }))
    }

    async fn names(&self, sight: &Visibility) -> Result<HashMap<RepoKey, String>> {
        Ok(self.store.repositories(sight).await?.into_iter().map(|it| (it.key, it.name)).collect())
    }

    fn spot(&self, repo: &RepoKey, name: &str, thread: ThreadId) -> Value {
        json!({
            "id": repo.to_string(), "name": if name.is_empty() { repo.to_string() } else { name.into() },
            "thread": (thread != ThreadId::NONE).then(|| thread.number()), "url": self.link_to(repo, name, thread),
        })
    }

    fn link_to(&self, repo: &RepoKey, name: &str, thread: ThreadId) -> Option<String> {
        let forge = self.config.forges.get(&repo.forge).filter(|_| !name.is_empty())?;
        Some(forgecrew_forge::page_of(forge, name, thread))
    }

    /// Until then, only the operator sees them on the status page.
    pub(super) async fn outline_old_runs(&self) {
        for id in self.store.runs_with_no_outline().await.unwrap_or_default() {
            let outline = async {
                let Some(run) = load(&self.store, &id).await? else { return Ok(()) };
                let mut tx = self.store.begin().await?;
                tx.outline_once(&id, &notices::outline(&run)).await?;
                tx.commit().await
            };
            if let Err(error) = outline.await {
                tracing::warn!(run = %id, "it cannot be listed: {error}");
            }
        }
    }
}
