//! What a run's agents are told of the past.

use forgecrew_crew::Run;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{RepoKey, TreeId};
use forgecrew_domain::knowledge::{LONGEST_QUERY, NodeKind};
use forgecrew_domain::learning::{KnownItem, Memory, RecalledPassage};
use forgecrew_domain::outgoing;
use forgecrew_domain::plan::{DOCUMENTS_FOLDER, Product};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{RunKind, RunStatus, Task};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::{Text, clip};
use forgecrew_git::{read_in, resolve_in};

use crate::engine::runtime::logs::{lessons_of, load_known};
use crate::engine::steps::expected;
use crate::engine::{Engine, StepError};
use crate::knowledge;

/// A plan is compared with this many of the newest rules, and as many stories.
const MOST_KNOWN: usize = 200;
const KNOWN_ITEM_BYTES: usize = 500;

/// `guidance` and `tree` are the default branch's.
pub(super) async fn recall(
    engine: &Engine,
    run: &Run,
    settings: &Settings,
    mut guidance: Vec<(Agent, Text)>,
    tree: &TreeId,
) -> Result<Memory, StepError> {
    let store = &engine.store;
    let start = &run.start;
    let agents = run.agents();
    let is_of_interest = |agent: &Agent| run.spec().is_retrospective || agents.contains(agent);
    let mut lessons = lessons_of(store, &start.repo).await?;
    lessons.retain(|lesson| is_of_interest(&lesson.agent));
    guidance.retain(|(agent, _)| is_of_interest(agent));

    let mut memory = Memory { guidance, lessons, ..Memory::default() };
    let room = forgecrew_crew::agent::context::output_limit(settings);
    match (start.kind, &run.prepared) {
        (RunKind::Ask, _) => memory.recalled = passages_about_the_question(engine, run, tree).await,
        (RunKind::Plan, Some(earlier)) => memory.known = earlier.memory.known.clone(),
        (RunKind::Plan, None) => memory.known = known_rules_and_stories(engine, &start.repo).await?,
        (RunKind::Reflect, _) => {
            memory.run_digest =
                knowledge::run_digest(store, expected(start.subject.as_ref())?, settings.learning.deep_from, room)
                    .await?
        }
        (RunKind::Learn, _) => {
            let (mut history, seen) = knowledge::repo_history(store, &start.repo, &start.run, room).await?;
            engine
                .search
                .keep_the_readable(&start.repo, &mut history.observations, |observation| &observation.id)
                .await?;
            if history.has_news(&seen) {
                memory.repo_history = Some(history);
            }
        }
        _ => {}
    }
    if start.kind == RunKind::Plan {
        memory.product = product_of_other_plans(engine, run).await?;
    }
    Ok(memory)
}

async fn product_of_other_plans(engine: &Engine, run: &Run) -> Result<Option<Product>, StepError> {
    let repo = &run.start.repo;
    let mut plans = engine.store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Plan; 2], i64::MAX).await?;
    plans.retain(|other| other.run != run.start.run);
    let mut product = Product::default();
    for summary in plans.iter().rev() {
        let other = load_known(&engine.store, &summary.run).await?;
        if other.confidential {
            continue;
        }
        let Some(plan) = other.plan() else { continue };
        match (plan.merged_part_of_the_product(), plan.artifacts.brief()) {
            (Some(part), _) if has_reached_the_repository(&other, &part) => product.amend(part),
            (_, Some(brief)) if other.status() != RunStatus::Done && other.openness() == Openness::Open => {
                product.reserve_the_ids_of(brief)
            }
            _ => {}
        }
    }
    Ok(if product == Product::default() { None } else { Some(product) })
}

/// On disk, a plan ends on a branch of its own, which its person may never have merged.
fn has_reached_the_repository(plan: &Run, part: &Product) -> bool {
    if !plan.start.repo.is_local() {
        return true;
    }
    let path = format!("{DOCUMENTS_FOLDER}/brief.md");
    let folder = plan.start.repo.id.as_str().as_ref();
    let briefs = resolve_in(folder, "HEAD").and_then(|head| read_in(folder, &head, &path)).ok().flatten();
    briefs.is_some_and(|text| part.briefs.iter().all(|brief| text.contains(&outgoing::inline(&brief.title))))
}

async fn passages_about_the_question(engine: &Engine, run: &Run, tree: &TreeId) -> Vec<RecalledPassage> {
    let Task { title, body, request, .. } = &run.start.task;
    let question = if request.is_empty() { format!("{title}\n{body}") } else { request.to_string() };
    let query = &question[..question.floor_char_boundary(LONGEST_QUERY)];
    match engine.search.find_for_an_agent(run, Agent::Guide, query, Some(tree)).await {
        Ok(found) => found.hits.iter().map(|(_, hit)| (&hit.passage).into()).collect(),
        Err(error) => {
            tracing::warn!(run = %run.start.run, "it is answered from the code alone: {error}");
            Vec::new()
        }
    }
}

async fn known_rules_and_stories(engine: &Engine, repo: &RepoKey) -> Result<Vec<KnownItem>, StepError> {
    let store = &engine.store;
    // The first plan has no others, and should not wait for an index. On disk, a plan is prepared before it is stored.
    let plans = store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Plan; 2], 2).await?;
    if plans.len() > usize::from(!repo.is_local()) {
        knowledge::update_runs(store, repo, None).await?;
    }
    let mut known = Vec::new();
    for kind in [NodeKind::Rule, NodeKind::Story] {
        let mut nodes = store.nodes_of(repo, kind).await?;
        nodes.sort_by_key(|node| node.number);
        nodes.drain(..nodes.len().saturating_sub(MOST_KNOWN));
        engine.search.keep_the_readable(repo, &mut nodes, |node| &node.id).await?;
        for node in nodes {
            known.push(KnownItem {
                kind,
                text: clip(&node.text, KNOWN_ITEM_BYTES).as_ref().into(),
                name: node.name,
                number: node.number,
            });
        }
    }
    Ok(known)
}
