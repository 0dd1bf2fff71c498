//! The IO of each step. A task reads the run and returns events; only the worker records them.

use serde_json::json;

use super::gating::Gating;
use super::site_request::Purpose;
use super::sites::Sites;
use super::{Engine, StepError, blocking};
use forgecrew_crew::plan::PlanQuery;
use forgecrew_crew::{ModelCall, Run, results};
use forgecrew_domain::action::Action;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::Gate;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::outgoing::{self, Envelope, Form};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::{Text, sentence};
use forgecrew_domain::tool::FileTool;
use forgecrew_gates::ignored;
use forgecrew_git::Mirror;
use forgecrew_sandbox::SandboxedWorkspace;
use forgecrew_sandbox::workspace::WorkspaceError;

const COMMIT_MESSAGE_BYTES: usize = 8000;

pub enum Task {
    Prepare,
    Gather,
    Provision,
    LookAtTheThread,
    OpenSite(Agent),
    CallModel(ModelCall),
    UseFiles { agent: Agent, tool: FileTool },
    Recall { agent: Agent, query: String },
    Act { agent: Agent, permit: Permit },
    Commit { title: Text, summary: Text },
    Inspect,
    Scan(Gate),
    CheckDependencies,
    Probe(Gate),
    Diff(TreeId),
    Seed,
    Trace,
    QueryForPlan(PlanQuery),
}

#[derive(Default)]
pub struct Outcome {
    pub events: Vec<Event>,
    /// New git objects, stored in the same transaction as the events that name them.
    pub packs: Vec<Vec<u8>>,
}

impl From<Event> for Outcome {
    fn from(event: Event) -> Self {
        Self { events: vec![event], packs: Vec::new() }
    }
}

impl Engine {
    pub(super) async fn perform(&self, run: &Run, sites: &mut Sites, task: Task) -> Result<Outcome, StepError> {
        let prepared = || needs(run.prepared.as_ref());
        match task {
            Task::Prepare => {
                sites.close().await;
                let prepared = self.prepare_on(run, None).await?;
                let pictures = self.fetch_pictures(run, &prepared).await?;
                Ok(Outcome {
                    events: [Event::Prepared(prepared.into())].into_iter().chain(pictures).collect(),
                    packs: Vec::new(),
                })
            }
            Task::Gather => {
                sites.close().await;
                self.gather(run).await
            }
            Task::Provision => self.provision(run, prepared()?, sites).await,
            Task::LookAtTheThread => {
                Ok(self.ending_for_a_lost_thread(run).await?.map(Outcome::from).unwrap_or_default())
            }
            Task::OpenSite(agent) => {
                if agent.reviews() {
                    let commit = &needs(run.candidate.as_ref())?.commit;
                    let tree = self.mirror(run, prepared()?, sites).await?.tree_of(commit)?;
                    self.open_gate_site(
                        run,
                        prepared()?,
                        sites,
                        Purpose::Examine(&tree),
                        Some((commit.clone(), agent)),
                    )
                    .await?;
                } else {
                    self.open_work_site(run, prepared()?, sites).await?;
                }
                let lost_files = needs(run.conversation(agent))?.has_run_commands || run.unsaved.is_some();
                Ok(if lost_files { Event::WorkspaceRestored { agent }.into() } else { Outcome::default() })
            }
            Task::CallModel(call) => self.call_model(run, call).await,
            Task::UseFiles { agent, tool } => {
                let site = needs(sites.of(agent, run))?;
                let output = forgecrew_tools::perform(
                    site.workspace(),
                    &tool,
                    forgecrew_crew::output_limit(&prepared()?.settings),
                )
                .await;
                site.workspace().check()?;
                let result = Event::ToolFinished { agent, output: output.text.into(), is_error: output.is_error };
                if tool.writes() { with_checkpoint(run, site, result).await } else { Ok(result.into()) }
            }
            Task::Recall { agent, query } => Ok(self.recall(run, sites, agent, &query).await?.into()),
            Task::Act { agent, permit } => self.act(run, sites, agent, permit).await,
            Task::Commit { title, summary } => self.commit_work(run, prepared()?, sites, title, summary).await,
            Task::Inspect => {
                let (mirror, task) = (self.mirror(run, prepared()?, sites).await?, &run.start.task);
                let commit = needs(task.head.as_ref())?.commit.clone();
                let tree = mirror.tree_of(&commit)?;
                // Or the reviewer and the secret scan would see only the pointers of files in LFS.
                self.complete_checkout(run, prepared()?, &mirror, &tree).await?;
                let files = changes(mirror, prepared()?, tree.clone()).await?;
                let committed = Event::Committed {
                    commit,
                    title: task.title.clone(),
                    summary: Text::default(),
                    files,
                    delta: Vec::new(),
                    ignored: Vec::new(),
                };
                Ok(Outcome { events: vec![Event::Checkpointed { tree }, committed], packs: Vec::new() })
            }
            Task::Scan(gate) => Ok(self.gating(run, prepared()?, sites).scan(&gate).await?.into()),
            Task::CheckDependencies => Ok(self.check_dependencies(run, prepared()?, sites).await?.into()),
            Task::Probe(gate) => self.gating(run, prepared()?, sites).probe(gate).await,
            Task::Seed => self.seed(run, sites).await,
            Task::Trace => self.trace(run, sites).await,
            Task::QueryForPlan(errand) => self.run_errand(run, errand).await,
            Task::Diff(tree) => {
                let mirror = self.mirror(run, prepared()?, sites).await?;
                Ok(Event::Diffed { files: changes(mirror, prepared()?, tree.clone()).await?, tree }.into())
            }
        }
    }

    fn gating<'a>(&'a self, run: &'a Run, prepared: &'a Prepared, sites: &'a mut Sites) -> Gating<'a> {
        Gating { engine: self, run, prepared, sites }
    }

    async fn act(&self, run: &Run, sites: &mut Sites, agent: Agent, owned: Permit) -> Result<Outcome, StepError> {
        let (prepared, permit) = (|| needs(run.prepared.as_ref()), &owned);
        match permit.action() {
            Action::MarkReady { pull } => {
                self.forge(&run.start.repo)?.mark_ready(&run.start.repo.id, *pull).await?;
                Ok(Event::MarkedReady.into())
            }
            Action::Command { seconds, .. } => {
                let settings = &prepared()?.settings;
                let site = needs(sites.of(agent, run))?;
                let result = results::command(
                    agent,
                    &site.exec(permit, forgecrew_crew::output_limit(settings)).await?,
                    *seconds,
                    settings,
                );
                if agent.develops() { with_checkpoint(run, site, result).await } else { Ok(result.into()) }
            }
            Action::Test { commit, .. } => self.gating(run, prepared()?, sites).test(&commit.clone(), owned).await,
            Action::Format { formatters, tree } => {
                self.gating(run, prepared()?, sites).format(formatters, tree, permit).await
            }
            Action::Gate { gate, .. } => Ok(self.gating(run, prepared()?, sites).command(gate, permit).await?.into()),
            Action::Attest { commit } => {
                let mirror = self.mirror(run, prepared()?, sites).await?;
                Ok(self.attest(run, mirror, commit).await?.into())
            }
            Action::Setup { .. } => Ok(self.set_up(run, prepared()?, sites, permit).await?.into()),
            Action::AdoptImage { .. } => Ok(Event::ImageAdopted.into()),
            Action::StartJob { workflow } => self.start_job(run, workflow).await.map(|()| Event::JobStarted.into()),
            Action::Chore { chore } => {
                // The gates may be about to judge another commit.
                sites.close().await;
                self.do_chore(run, chore).await
            }
            Action::Mcp { server, tool, arguments, allowed, .. } => {
                // The run has its tools from the settings of the day on which it began.
                let Some(config) = self.config.mcp.get(server).filter(|it| it.offers(agent, tool, *allowed)) else {
                    return Ok(results::refusal(agent, "mcp_withdrawn", json!({})).into());
                };
                let key = (agent.name(), server.clone());
                let mut session = sites.sessions.remove(&key).filter(|session| !session.is_closed());
                let has_lost_a_session = session.is_none() && run.has_used(agent, server);
                let answer =
                    forgecrew_tools::mcp::Server { name: server, config }.call(&mut session, tool, arguments).await;
                sites.sessions.extend(session.map(|session| (key, session)));
                Ok(results::mcp(agent, server, answer, has_lost_a_session, &prepared()?.settings).into())
            }
            Action::Plan(step) => self.take_plan_step(run, step).await,
            Action::WaiveTests { .. } => Ok(Event::TestsWaived.into()),
            Action::Publish { branch, .. } => {
                let mirror = self.mirror(run, prepared()?, sites).await?;
                if let Some(outcome) = self.follow_the_target(run, prepared()?, &mirror, branch).await? {
                    sites.close().await;
                    return Ok(outcome);
                }
                match self.have_it_signed(run, &mirror, permit).await? {
                    Some(signed) => Ok(signed),
                    None => {
                        Ok(Outcome { events: self.publish(run, prepared()?, mirror, permit).await?, packs: Vec::new() })
                    }
                }
            }
        }
    }

    /// One commit on the base, or on the round's head, however many corrections there were: a secret that a gate caught is
    /// then in no published history.
    async fn commit_work(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
        title: Text,
        summary: Text,
    ) -> Result<Outcome, StepError> {
        let mirror = self.mirror(run, prepared, sites).await?;
        let (author, style, tree) =
            (self.author(&run.start.repo).await?, &prepared.settings.style, needs(run.checkpoint.clone())?);
        let files = changes(mirror.clone(), prepared, tree.clone()).await?;
        let facts = json!({ "title": style.subject(forgecrew_crew::naming(run, &title, &files)), "summary": style.body(&summary) });
        let (co_author, sign_off) = (run.start.co_author.as_deref(), style.sign_off.then(|| author.signature()));
        let envelope = Envelope::new(Form::Plain, COMMIT_MESSAGE_BYTES, &self.scrubber);
        let envelope = Envelope { co_author, sign_off: sign_off.as_deref(), ..envelope };
        let message = outgoing::prepare(&run.locale().render("gates#commit", facts), &envelope);
        let round = run.follow.round.as_ref();
        let parents: Vec<_> = match round {
            Some(round) => [&round.head.commit].into_iter().chain(&round.merging).cloned().collect(),
            None => vec![prepared.base.commit.clone()],
        };
        let ignored = match sites.of(run.author(), run) {
            Some(site) => ignored::may_be_needed(site.workspace().ignored_files().await?, &files),
            // The workspace is gone, and the change may miss them as much as before.
            None => run.earlier.as_ref().map(|earlier| earlier.ignored.clone()).unwrap_or_default(),
        };
        let start = round.map(|round| round.start.clone());
        blocking(move || {
            let commit = author.commit(&mirror, &tree, &parents, message.as_str())?;
            let pack = mirror.pack_commit(&commit)?;
            let delta = start.map(|start| mirror.changes(&start, &tree)).transpose()?.unwrap_or_default();
            Ok(Outcome {
                events: vec![Event::Committed { commit, title, summary, files, delta, ignored }],
                packs: vec![pack],
            })
        })
        .await
    }
}

async fn changes(mirror: Mirror, prepared: &Prepared, tree: TreeId) -> Result<Vec<FileChange>, StepError> {
    let base = prepared.base.tree.clone();
    Ok(blocking(move || mirror.changes(&base, &tree)).await?)
}

/// A tool's result, together with whatever it changed in the workspace.
async fn with_checkpoint(run: &Run, site: &SandboxedWorkspace, mut result: Event) -> Result<Outcome, StepError> {
    match site.workspace().checkpoint().await {
        Ok(None) if run.unsaved.is_none() => Ok(result.into()),
        Ok(None) => {
            let tree = run.checkpoint.as_ref().unwrap_or(&needs(run.prepared.as_ref())?.base.tree).clone();
            Ok(Outcome { events: vec![Event::Checkpointed { tree }, result], packs: Vec::new() })
        }
        Ok(Some(new)) => {
            Ok(Outcome { events: vec![Event::Checkpointed { tree: new.tree }, result], packs: vec![new.pack] })
        }
        Err(error @ (WorkspaceError::TooLarge { .. } | WorkspaceError::Io { .. })) => {
            let reason = sentence(&error.to_string());
            if let Event::ToolFinished { output, is_error, .. } = &mut result {
                (*output, *is_error) = (format!("{output}\n\n{reason}").into(), true);
            }
            Ok(Outcome { events: vec![Event::CheckpointFailed { reason: reason.into() }, result], packs: Vec::new() })
        }
        Err(error) => Err(error.into()),
    }
}

/// Something that `next` guarantees for the step it chose.
pub fn needs<T>(part: Option<T>) -> Result<T, StepError> {
    part.ok_or_else(|| {
        StepError::fatal(Origin::Infra, "The run's log does not fit its next step, which is a bug in forgecrew.")
    })
}
