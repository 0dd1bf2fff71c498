//! The promises of `docs/promises.md`, held against what the forge, the model and the commands have seen.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use forgecrew_domain::failure::Origin;
use serde_json::json;

use super::schedule::{FORGE, Simulation};
use super::stories::{AFFORDABLE, GUARDED, NOTE, SECRETS, Story};
use super::world::{BOT, TRUNK, World, marker_of, role_of};
use super::{hearing, merges};
use forgecrew_crew::event::{AgentEvent, ApprovalEvent, ChangeEvent, LifecycleEvent, SpendEvent};
use forgecrew_crew::run::notices;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::action::{Action, Push};
use forgecrew_domain::check::CheckState;
use forgecrew_domain::chore::Chore;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, RunKind, RunStatus};
use forgecrew_domain::text::plain;
use forgecrew_git::read_in;
use forgecrew_store::LogId;

/// What a reply costs, in millionths of a dollar.
const PRICE: u64 = 100_000;

struct Logged {
    run: Run,
    events: Vec<Event>,
}

/// Checks the promises that must hold at any moment, now that all which was not stored is gone.
pub(super) async fn after_a_crash(it: &mut Simulation) -> Result<()> {
    acknowledged_means_stored(it).await?;
    let mut logs = Vec::new();
    for summary in it.store().runs().await? {
        let log = LogId::run(&summary.run);
        let entries = it.store().entries::<Event>(&log, i64::MAX).await?;
        it.heads.extend(entries.last().map(|last| (log, last.seq, last.hash.clone())));
        let events: Vec<_> = entries.into_iter().map(|entry| entry.event).collect();
        logs.push(Logged { run: Run::fold(events.clone()).context("promise 2: a run has no log")?, events });
    }
    no_effect_without_a_decision(it, &logs)?;
    budgets_are_hard(it, &logs)
}

pub(super) async fn at_the_end(it: &Simulation) -> Result<()> {
    acknowledged_means_stored(it).await?;
    let logs = the_log_is_the_truth(it).await?;
    no_effect_without_a_decision(it, &logs)?;
    budgets_are_hard(it, &logs)?;
    agents_hold_no_secrets(it, &logs)?;
    let given_up = it.store().abandoned_jobs().await?;
    ensure!(given_up.is_empty(), "promise 10: jobs were given up: {given_up:?}");
    let requests = it.model.bodies().len();
    let world = &it.world();
    nothing_counts_twice_or_not_at_all(world, &logs)?;
    a_crash_costs_at_most_the_step_in_flight(world, &logs, requests)?;
    approvals_and_ceilings_hold(world, &logs)?;
    no_silent_fallback(world, &logs)?;
    merges::hold(world, &std::fs::read_to_string(it.path("tested")).unwrap_or_default())?;
    let runs: Vec<_> = logs.iter().map(|it| &it.run).collect();
    hearing::nothing_said_is_dropped(world, &runs, &it.model.requests())?;
    every_run_ends_and_says_so(world, &logs)
}

fn count(logs: &[Logged], is_one: impl Fn(&Event) -> bool) -> usize {
    logs.iter().flat_map(|it| &it.events).filter(|event| is_one(event)).count()
}

/// The head of each pull request.
fn heads(world: &World) -> Vec<CommitId> {
    world.topics.iter().filter_map(|it| world.tip(it.branch.as_ref()?)).collect()
}

async fn acknowledged_means_stored(it: &Simulation) -> Result<()> {
    let keys = it.acknowledged.borrow().clone();
    let mut tx = it.store().begin().await?;
    for key in keys {
        ensure!(!tx.is_new(FORGE, &key).await?, "promise 1: {key} was acknowledged, and is not stored");
    }
    Ok(())
}

fn nothing_counts_twice_or_not_at_all(world: &World, logs: &[Logged]) -> Result<()> {
    let starts = logs.iter().map(|it| &it.run.start).filter(|start| start.assignment.is_none());
    let asked_for =
        starts.filter(|start| !matches!(start.kind, RunKind::ThreatModel | RunKind::Chore | RunKind::Listen)).count();
    ensure!(asked_for == world.trial.story.issues(), "promise 1: {asked_for} runs were started");
    for command in world.history.iter().filter(|it| it.author.login != BOT) {
        ensure!(world.reactions.contains(&command.id), "promise 1: nothing came of {command:?}");
    }
    Ok(())
}

async fn the_log_is_the_truth(it: &Simulation) -> Result<Vec<Logged>> {
    let store = it.store();
    let mut logs = Vec::new();
    for log in store.logs().await? {
        store.verify(&log).await?.map_err(|fault| anyhow::anyhow!("promise 2: in {log}, {fault}"))?;
    }
    for summary in store.runs().await? {
        let log = LogId::run(&summary.run);
        let entries = store.entries::<Event>(&log, i64::MAX).await?;
        for (_, seq, hash) in it.heads.iter().filter(|head| head.0 == log) {
            ensure!(
                entries.iter().any(|it| (&it.seq, &it.hash) == (seq, hash)),
                "promise 2: event {seq} of {log} has changed"
            );
        }
        let events: Vec<_> = entries.into_iter().map(|entry| entry.event).collect();
        let run = Run::fold(events.clone()).context("promise 2: a run has no log")?;
        ensure!(run.summary() == summary, "promise 2: the log gives {:?}, and the list {summary:?}", run.summary());
        logs.push(Logged { run, events });
    }
    Ok(logs)
}

fn a_crash_costs_at_most_the_step_in_flight(world: &World, logs: &[Logged], requests: usize) -> Result<()> {
    let outcomes = count(logs, |it| {
        matches!(
            it,
            Event::Agent(AgentEvent::ModelReplied { .. })
                | Event::Agent(AgentEvent::ModelFailed { .. })
                | Event::Lifecycle(LifecycleEvent::Interrupted { .. })
        )
    });
    ensure!(requests <= outcomes, "promise 3: {requests} requests, for {outcomes} replies, failures and interruptions");
    for Logged { events, .. } in logs.iter().filter(|_| world.trial.story != Story::Plan) {
        let mut turns = HashSet::new();
        for event in events {
            if let Event::Agent(AgentEvent::ModelReplied { agent: Agent::Developer, turn, .. }) = event {
                let calls: Vec<_> = turn.calls.iter().map(|it| it.call.arguments.to_string()).collect();
                ensure!(turns.insert(calls), "promise 3: a recorded reply was asked for again: {turn:?}");
            }
        }
    }
    for head in heads(world).iter().filter(|_| world.trial.story != Story::Plan) {
        let [note, source] =
            [NOTE.0, "add.sh"].map(|path| read_in(world.project.path(), head, path).unwrap().unwrap_or_default());
        ensure!(note == NOTE.1 && source.contains("a + b"), "promise 3: {head} lacks an edit");
    }

    // The second copy of an issue can only be closed.
    let is_worked_on = |number| {
        logs.iter()
            .filter_map(|it| it.run.plan())
            .any(|plan| plan.issues.by_item.values().any(|issue| issue.number == number))
    };
    let topics = world.topics.iter().filter(|it| it.state != Openness::Closed || is_worked_on(it.id.number()));
    let texts =
        topics.map(|it| &it.text.body).chain(world.topics.iter().flat_map(|it| &it.comments).map(|it| &it.body));
    let mut keys = HashSet::new();
    for key in texts.filter_map(|text| marker_of(text)) {
        ensure!(keys.insert(key), "promise 3: twice on the forge: {key}");
    }
    Ok(())
}

fn no_effect_without_a_decision(it: &Simulation, logs: &[Logged]) -> Result<()> {
    let allowed = |is_it: &dyn Fn(&Action) -> bool| {
        count(logs, |it| matches!(it, Event::Approval(ApprovalEvent::ActionAllowed { action, .. }) if is_it(action)))
    };
    let ticks = std::fs::read_to_string(it.path("ticks")).unwrap_or_default();
    for word in ticks.lines() {
        let decisions = allowed(&|it| matches!(it, Action::Command { command, .. } if command.ends_with(word)));
        let times = ticks.matches(word).count();
        ensure!(
            word != "denied" && times <= decisions,
            "promise 4: `{word}` ran {times} times on {decisions} decisions"
        );
        ensure!(times == 1, "promise 3: `{word}` ran {times} times");
    }
    let world = it.world();
    let repository = git2::Repository::open(world.project.path())?;
    for branch in repository.references_glob("refs/heads/*")?.flatten().filter(|it| it.shorthand().ok() != Some(TRUNK))
    {
        let tip = CommitId::new(branch.target().unwrap());
        ensure!(
            allowed(&|it| matches!(it, Action::Publish { commit, .. } if *commit == tip)) > 0,
            "promise 4: {tip} was pushed unasked"
        );
    }
    let issues = world.topics.iter().filter(|it| it.author.login == BOT && it.branch.is_none()).count();
    ensure!(
        issues <= allowed(&|it| matches!(it, Action::Plan(PlanAction::WriteIssue { .. }))),
        "promise 4: an issue was opened unasked"
    );
    Ok(())
}

/// Who may approve what is known here, and not taken from the policy.
fn approvals_and_ceilings_hold(world: &World, logs: &[Logged]) -> Result<()> {
    for Logged { run, events } in logs {
        let mut asked = None;
        let mut approved = Vec::new();
        for event in events {
            match event {
                Event::Approval(ApprovalEvent::ActionAsked { id, action, .. }) => asked = Some((*id, action)),
                Event::Approval(ApprovalEvent::ActionAnswered { id, answer }) => {
                    let (_, action) =
                        asked.take().filter(|it| it.0 == *id).context("promise 6: an answer to no card")?;
                    let key = notices::card_key(&run.start.run, *id);
                    let card = world.history.iter().find(|it| marker_of(&it.body) == Some(&key));
                    let approval = world.history.iter().find(|it| answer.key.ends_with(&format!("/comment/{}", it.id)));
                    let (card, approval) =
                        card.zip(approval).context("promise 6: the forge has no such card or approval")?;
                    ensure!(card.at.order < approval.at.order, "promise 6: {key} was approved before it was shown");
                    let is_shown = match action {
                        Action::Publish { commit, .. } => card.body.contains(&commit.as_str()[..10]),
                        Action::Chore { chore: Chore::Merge(merge) } => {
                            card.body.contains(&merge.commit.as_str()[..10])
                        }
                        action => action.commands().iter().all(|command| card.body.contains(command.as_str())),
                    };
                    ensure!(is_shown, "promise 6: {key} does not show {action:?}");
                    approved.push((action, role_of(&approval.author)));
                }
                Event::Approval(ApprovalEvent::ActionAllowed { action, .. }) => {
                    let (needed, promise) = match action {
                        Action::Publish { paths, .. } if paths.iter().any(|path| path == GUARDED) => {
                            (Role::Maintainer, 5)
                        }
                        Action::Plan(PlanAction::Execute { .. }) => (Role::Maintainer, 5),
                        // `merges` holds these against the files that were approved.
                        Action::Publish { push: Push::Granted, .. } => continue,
                        Action::Publish { .. } if !world.trial.story.is_on_autopilot() => (Role::Developer, 6),
                        Action::Command { command, .. } if command.ends_with("asked") => (Role::Developer, 6),
                        Action::Plan(PlanAction::Confirm { .. }) => (Role::Developer, 6),
                        _ => continue,
                    };
                    let is_covered = approved.iter().any(|(shown, by)| *shown == action && *by >= needed);
                    ensure!(is_covered, "promise {promise}: no {needed:?} approved {action:?}");
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn agents_hold_no_secrets(it: &Simulation, logs: &[Logged]) -> Result<()> {
    let world = it.world();
    let prompts = it.model.bodies().into_iter().map(|body| String::from_utf8_lossy(&body).into_owned());
    let comments =
        world.history.iter().chain(world.topics.iter().flat_map(|it| &it.comments)).map(|it| it.body.to_string());
    let topics = world.topics.iter().filter(|it| it.author.login == BOT).map(|it| json!(it.text).to_string());
    for text in prompts.chain(comments).chain(topics).chain(logs.iter().map(|it| json!(it.events).to_string())) {
        ensure!(!SECRETS.iter().any(|secret| text.contains(secret)), "promise 7: a secret is in {text:.300}");
    }
    Ok(())
}

fn no_silent_fallback(world: &World, logs: &[Logged]) -> Result<()> {
    for head in heads(world) {
        for check in ["crew/qa", "crew/security"] {
            ensure!(
                world.checks.contains(&(head.clone(), check.into(), CheckState::Passed)),
                "promise 8: {head} lacks {check}"
            );
        }
    }
    if world.trial.story == Story::Unreviewed {
        let has_a_verdict =
            count(logs, |it| matches!(it, Event::Change(ChangeEvent::Reviewed(_)))) > 0 || !world.checks.is_empty();
        ensure!(heads(world).is_empty() && !has_a_verdict, "promise 8: a review that could not run has passed");
    }
    Ok(())
}

fn budgets_are_hard(it: &Simulation, logs: &[Logged]) -> Result<()> {
    let requests = it.model.bodies().len();
    let world = it.world();
    ensure!(
        requests <= count(logs, |it| matches!(it, Event::Spend(SpendEvent::ModelRequested { .. }))),
        "promise 9: a call had no reservation"
    );
    let billed = world.billed;
    ensure!(
        world.trial.story != Story::Thrifty || billed <= AFFORDABLE,
        "promise 9: the provider has billed {billed} replies"
    );
    if logs.iter().all(|it| it.run.status().has_ended()) {
        let counted: u64 = logs.iter().map(|it| it.run.spend.spent.0).sum();
        ensure!(counted >= billed * PRICE, "promise 9: {counted} is counted for {billed} replies");
    }
    Ok(())
}

fn every_run_ends_and_says_so(world: &World, logs: &[Logged]) -> Result<()> {
    let story = world.trial.story;
    for Logged { run, .. } in logs {
        let id = &run.start.run;
        let status = run.status();
        let is_as_told = match story {
            _ if matches!(run.start.kind, RunKind::ThreatModel | RunKind::Chore | RunKind::Listen) => {
                status.has_ended()
            }
            Story::Unreviewed => status == RunStatus::Failed,
            Story::Thrifty => status.has_ended(),
            _ if run.joins_a_stack() => status == RunStatus::Done && is_in_a_published_epic(run, logs),
            _ => status == RunStatus::Done && (run.start.kind != RunKind::Fix || run.published().is_some()),
        };
        ensure!(is_as_told, "promise 10: {id} is {status:?}: {:?}", run.lifecycle.ending);
        let has_no_status = matches!(run.start.kind, RunKind::ThreatModel | RunKind::Chore | RunKind::Listen);
        if has_no_status || run.speaks_through_its_plan() {
            continue;
        }
        let words = match &run.lifecycle.ending {
            Some(Ending::Done { .. }) => "✅ **".into(),
            Some(Ending::Blocked { origin: Origin::Policy, .. }) if run.paused_by().is_some() => "**Paused".into(),
            Some(Ending::Blocked { origin: Origin::Policy, .. }) => "**Stopped".into(),
            ending => format!("origin `{}`", plain(ending)["origin"].as_str().unwrap_or_default()),
        };
        let comments = world.topics.iter().flat_map(|it| &it.comments);
        let said =
            comments.rev().find(|it| marker_of(&it.body).is_some_and(|key| key.starts_with(&format!("status:{id}"))));
        let said = said.map(|it| it.body.as_str()).unwrap_or_default();
        ensure!(said.contains(&words), "promise 10: {id} is {status:?}, and says: {said}");
    }
    Ok(())
}

fn is_in_a_published_epic(task: &Run, logs: &[Logged]) -> bool {
    let epics = logs.iter().map(|it| &it.run).filter(|run| run.publishes_an_epic() && run.published().is_some());
    let mut commits = epics.filter_map(Run::stack).flat_map(|stack| &stack.commits);
    task.candidate().is_none() || commits.any(|commit| commit.run == task.start.run)
}
