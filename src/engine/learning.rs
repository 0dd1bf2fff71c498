//! The IO of remembering: what a run is told of the past, the runs that look back, and what comes of them.

use serde_json::json;

use super::merging::TITLE_BYTES;
use super::tasks::needs;
use super::{Engine, StepError, load, new_run_id};
use crate::knowledge;
use forgecrew_crew::{Run, view};
use forgecrew_domain::branches::LEARN;
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId, TreeId};
use forgecrew_domain::knowledge::{LONGEST_QUERY, NodeKind};
use forgecrew_domain::learning::{Hypothesis, KnownItem, Lesson, Memory, Proposal, guidance_file, lessons};
use forgecrew_domain::outgoing;
use forgecrew_domain::roles;
use forgecrew_domain::run::{Overrides, RunKind, RunStart, Task};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::{Text, clip};
use forgecrew_forge::NewPull;
use forgecrew_store::{Address, LogId, Store};

/// Of each kind, the newest.
const MOST_KNOWN: usize = 200;

/// The agent whose instructions a file of the repository holds.
pub(super) fn reader_of(path: &str) -> Option<Agent> {
    roles::named(path.to_lowercase().strip_prefix(".crew/agents/")?.strip_suffix(".md")?)
}

pub async fn lessons_of(store: &Store, repo: &RepoKey) -> forgecrew_store::Result<Vec<Lesson>> {
    Ok(lessons(store.events(&LogId::repo(repo)).await?))
}

/// The recent ones that nobody has accepted or dismissed.
pub async fn open_hypotheses(store: &Store, repo: &RepoKey) -> forgecrew_store::Result<Vec<Hypothesis>> {
    let mut all = Vec::new();
    for run in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Reflect; 2], 10).await? {
        all.extend(load(store, &run.run).await?.and_then(|run| run.hypotheses).unwrap_or_default());
    }
    for event in store.events(&LogId::repo(repo)).await? {
        if let RepoEvent::LessonAccepted(Lesson { id, .. }) | RepoEvent::HypothesisDismissed { id, .. } = event {
            all.retain(|it| it.id != id);
        }
    }
    Ok(all)
}

/// The hypothesis of this id, and the event that accepts or dismisses it.
pub async fn judge_hypothesis(
    store: &Store,
    repo: &RepoKey,
    id: &str,
    accepts: bool,
    by: &str,
) -> forgecrew_store::Result<Option<(Hypothesis, RepoEvent)>> {
    let run = RunId::new(id.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default());
    let all = load(store, &run).await?.filter(|run| run.start.repo == *repo).and_then(|run| run.hypotheses);
    Ok(all.into_iter().flatten().find(|it| it.id == id).map(|it| {
        let (id, by) = (it.id.clone(), by.to_owned());
        let event = match accepts {
            true => RepoEvent::LessonAccepted(Lesson { id, agent: it.agent, advice: it.advice.clone(), by }),
            false => RepoEvent::HypothesisDismissed { id, by },
        };
        (it, event)
    }))
}

impl Engine {
    /// `guidance` and `tree` are the default branch's.
    pub(super) async fn remember(
        &self,
        run: &Run,
        settings: &Settings,
        mut guidance: Vec<(Agent, Text)>,
        tree: &TreeId,
    ) -> Result<Memory, StepError> {
        let (store, start, agents) = (&self.store, &run.start, run.agents());
        let is_told = |agent: &Agent| start.kind.is_retrospective() || agents.contains(agent);
        let mut lessons = lessons_of(store, &start.repo).await?;
        lessons.retain(|it| is_told(&it.agent));
        guidance.retain(|(agent, _)| is_told(agent));
        let (mut memory, room) =
            (Memory { guidance, lessons, ..Memory::default() }, forgecrew_crew::output_limit(settings));
        match (start.kind, &run.prepared) {
            (RunKind::Ask, _) => {
                let Task { title, body, request, .. } = &start.task;
                let question = if request.is_empty() { format!("{title}\n{body}") } else { request.to_string() };
                let found = self.search_for(
                    run,
                    Agent::Guide,
                    &question[..question.floor_char_boundary(LONGEST_QUERY)],
                    Some(tree),
                );
                match found.await {
                    Ok(found) => memory.recalled = found.hits.iter().map(|(_, hit)| (&hit.passage).into()).collect(),
                    Err(error) => tracing::warn!(run = %start.run, "it is answered from the code alone: {error}"),
                }
            }
            (RunKind::Plan, Some(old)) => memory.known = old.memory.known.clone(),
            (RunKind::Plan, None) => memory.known = self.known(&start.repo).await?,
            (RunKind::Reflect, _) => {
                memory.run_digest =
                    knowledge::case(store, needs(start.subject.as_ref())?, settings.learning.deep_from, room).await?
            }
            (RunKind::Learn, _) => {
                let (mut repo_history, seen) = knowledge::repo_history(store, &start.repo, &start.run, room).await?;
                self.keep_the_open(&start.repo, &mut repo_history.observations, |observation| &observation.id).await?;
                memory.repo_history = Some(repo_history).filter(|it| it.has_news(&seen));
            }
            _ => {}
        }
        Ok(memory)
    }

    async fn known(&self, repo: &RepoKey) -> Result<Vec<KnownItem>, StepError> {
        let mut known = Vec::new();
        // The first plan has no others, and should not wait for an index.
        if self.store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Plan; 2], 2).await?.len()
            > usize::from(!repo.is_local())
        {
            knowledge::update_runs(&self.store, repo, None).await?;
        }
        for kind in [NodeKind::Rule, NodeKind::Story] {
            let mut nodes = self.store.nodes_of(repo, kind).await?;
            nodes.sort_by_key(|it| it.number);
            nodes.drain(..nodes.len().saturating_sub(MOST_KNOWN));
            self.keep_the_open(repo, &mut nodes, |node| &node.id).await?;
            known.extend(nodes.into_iter().map(|it| KnownItem {
                kind,
                name: it.name,
                text: clip(&it.text, 500).as_ref().into(),
                number: it.number,
            }));
        }
        Ok(known)
    }

    /// The runs that look back by themselves at one that has just ended.
    pub(super) async fn afterthoughts(&self, run: &Run) -> forgecrew_store::Result<Vec<RunStart>> {
        let (start, is_wanted) = (&run.start, run.prepared.as_ref().is_some_and(|it| it.settings.learning.automatic));
        let is_fit = matches!(start.kind, RunKind::Fix | RunKind::Plan) && !start.repo.is_local() && !run.confidential;
        if !(is_wanted && is_fit && run.signals.any) || self.breaker(&start.repo).await?.is_paused() {
            return Ok(Vec::new());
        }
        let here = self.store.runs_in(&Address { repo: start.repo.clone(), thread: run.reply_thread() }).await?;
        // Half of a thread's runs are kept for people.
        if here.len() >= self.config.limits.runs_per_thread.div_ceil(2) as usize {
            return Ok(Vec::new());
        }
        let reflects = run.signals.setback && here.iter().all(|it| it.kind != RunKind::Reflect);
        let others = here.iter().filter(|it| it.kind.is_on_the_side()).count() as u32;
        let kinds = reflects.then_some(RunKind::Reflect).into_iter().chain([RunKind::Learn]);
        let begin = |(place, kind): (u32, RunKind)| RunStart {
            run: new_run_id(),
            kind,
            thread: run.reply_thread(),
            task: Task { automatic: true, ..Task::titled(title_of(kind), start.requester.clone()) },
            overrides: Overrides { language: run.overrides.language.clone(), ..Overrides::default() },
            numbering: 100 * place,
            assignment: None,
            subject: (kind == RunKind::Reflect).then(|| start.run.clone()),
            ..start.clone()
        };
        Ok((others + 1..).zip(kinds).map(begin).collect())
    }

    /// It looks before each write, so it can be repeated after a crash.
    pub(super) async fn instruct(&self, run: &Run, proposal: &Proposal) -> Result<Event, StepError> {
        let (repo, locale, default) = (&run.start.repo, run.locale(), &needs(run.prepared.as_ref())?.trusted.branch);
        let (forge, git, branch) = (self.forge(repo)?, self.git(repo).await?, format!("{LEARN}{}", run.start.run));
        let title = self.line(&locale.render("titles#instruction", proposal), TITLE_BYTES);
        let opened = forge.find_pull(&repo.id, &branch).await?;
        if opened.is_none() && git.tip(&branch).await?.is_none() {
            let tip = git.tip(default).await?.ok_or_else(|| StepError::no_branch(default))?;
            let tree = git.mirror.tree_of(&tip)?;
            let path = git.mirror.files(&tree)?.into_iter().find(|path| reader_of(path) == Some(proposal.agent));
            let path = path.unwrap_or_else(|| guidance_file(proposal.agent.name()));
            let old = git
                .mirror
                .read_to_edit(&tree, &path)
                .map_err(|error| StepError::fatal(Origin::Code, error))?
                .unwrap_or_default();
            let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
            let text = format!(
                "{old}{}- {}{end}",
                if old.is_empty() || old.ends_with('\n') { "" } else { end },
                proposal.instruction
            );
            self.push_files(run, &git, &branch, &[NewFile { path, text: text.into() }], tip, title.as_str()).await?;
        }
        let mut facts = view::of(run);
        let pull = match opened {
            Some(pull) => pull,
            None => {
                facts["by"] = json!(run.decider().login);
                let body = outgoing::prepare(&locale.render("comments/learning#pull", &facts), &self.markdown(forge));
                self.await_branch(repo, &branch).await?;
                let styled = needs(run.prepared.as_ref())?.settings.style.title(forgecrew_crew::naming(
                    run,
                    title.as_str(),
                    &[],
                ));
                let title = self.line(&styled, TITLE_BYTES);
                let new = NewPull {
                    branch: branch.clone(),
                    base: default.clone(),
                    title,
                    body,
                    draft: false,
                    keeps_branch: false,
                };
                forge.open_pull(&repo.id, &new).await?
            }
        };
        (facts["number"], facts["branch"]) = (pull.number.into(), branch.into());
        Ok(Event::Reported { text: locale.render("comments/learning#opened", facts), is_whole: true })
    }
}

/// Of a run that looks back.
pub fn title_of(kind: RunKind) -> &'static str {
    if kind == RunKind::Reflect { "Look at what went wrong" } else { "Learn from recent runs" }
}
