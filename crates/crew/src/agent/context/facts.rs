//! The facts from which any agent's prompts are rendered. The fields have the names that the templates read.

use std::collections::BTreeSet;

use forgecrew_domain::environment::{Environment, Network};
use forgecrew_domain::event::Rejection;
use forgecrew_domain::gate::review::Concern;
use forgecrew_domain::gate::{Evidence, Gate};
use forgecrew_domain::instructions::Skill;
use forgecrew_domain::learning::{MOST_LESSONS, Memory, guidance_file};
use forgecrew_domain::listening::PlainMessage;
use forgecrew_domain::plan::{Criterion, Rule};
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Instructions, Prepared, RunKind, Task, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::{DIFF, INSTRUCTIONS, ISSUE, TEST_OUTPUT};
use crate::agent::{messages, news, tools};
use crate::flows::{fix, learn};
use crate::gating::view::{BaselineView, DiffView};
use crate::gating::{Candidate, panel, proof_evidence};
use crate::{Render, Run};

#[derive(Serialize)]
pub struct PromptFacts<'a> {
    agent: Agent,
    cap: u32,
    may_ask: &'a [Agent],
    room: Room,
    memory: MemoryFacts<'a>,
    #[serde(flatten)]
    repository: RepositoryFacts<'a>,
    #[serde(flatten)]
    task: TaskFacts<'a>,
    #[serde(flatten)]
    change: ChangeFacts<'a>,
}

/// The bytes that each of these layers may take.
#[derive(Serialize)]
struct Room {
    instructions: usize,
    issue: usize,
    test_output: usize,
}

#[derive(Serialize)]
struct MemoryFacts<'a> {
    /// The agent's own file of instructions, and its text.
    file: String,
    guidance: Option<&'a Text>,
    lessons: Vec<&'a Text>,
    all: &'a Memory,
    taught: Vec<Agent>,
}

#[derive(Serialize)]
struct RepositoryFacts<'a> {
    instructions: Option<&'a Instructions>,
    contributing: Option<&'a str>,
    skills: &'a [Skill],
    map: &'a Text,
    is_empty: bool,
    folders: FolderFacts<'a>,
    house: HouseStyle<'a>,
    settings: &'a Settings,
    sandboxed: bool,
    network: Network,
    is_set_up: bool,
}

#[derive(Serialize)]
struct FolderFacts<'a> {
    /// All files that hold a folder's instructions.
    files: Vec<&'a str>,
    /// The instructions that bear on the change.
    notes: Vec<Text>,
}

#[derive(Serialize)]
struct HouseStyle<'a> {
    template: Option<&'a Text>,
    is_typed: bool,
    linters: Vec<&'a Gate>,
}

#[derive(Serialize)]
struct TaskFacts<'a> {
    task: &'a Task,
    kind: RunKind,
    pull: &'static str,
    requester: &'a str,
    local: bool,
    #[serde(rename = "remarks")]
    comments: Text,
    /// Says whose comments were left out.
    left_out: Text,
    thread: Text,
    message: Option<&'a PlainMessage>,
    round: Text,
    assignment: Option<AssignmentFacts<'a>>,
    scaffolds: bool,
    may_conclude: bool,
    pictures: PictureNames<'a>,
}

#[derive(Serialize)]
struct AssignmentFacts<'a> {
    briefing: &'a Text,
    rules: &'a [Rule],
    is_an_acceptance: bool,
    criteria: Vec<Criterion>,
}

#[derive(Serialize)]
struct PictureNames<'a> {
    shown: Vec<&'a Text>,
    left_out: &'a [Text],
}

#[derive(Serialize)]
struct ChangeFacts<'a> {
    baseline: Option<BaselineView<'a>>,
    rejections: &'a [Rejection],
    sent_back: &'a [UserComment],
    #[serde(rename = "untold")]
    pending_feedback: Option<&'a Text>,
    candidate: Option<&'a Candidate>,
    diff: Option<DiffView<'a>>,
    /// The files in which the candidate differs from the one before it.
    reworked: Option<BTreeSet<&'a str>>,
    evidence: Option<&'a [Evidence]>,
    lacking_proof: Option<Evidence>,
    concerns: Option<Vec<Concern<'a>>>,
}

impl<'a> PromptFacts<'a> {
    pub(crate) fn of(agent: Agent, run: &'a Run, prepared: &'a Prepared) -> Self {
        let model = run.model_of(agent);
        Self {
            agent,
            cap: agent.cap(&prepared.settings.limits),
            may_ask: roles::of(agent).may_ask,
            room: Room {
                instructions: INSTRUCTIONS.bytes(model),
                issue: ISSUE.bytes(model),
                test_output: TEST_OUTPUT.bytes(model),
            },
            memory: MemoryFacts::of(agent, &prepared.memory),
            repository: RepositoryFacts::of(agent, run, prepared),
            task: TaskFacts::of(agent, run),
            change: ChangeFacts::of(agent, run, prepared),
        }
    }
}

impl<'a> MemoryFacts<'a> {
    fn of(agent: Agent, memory: &'a Memory) -> Self {
        let mut lessons: Vec<_> = memory.lessons.iter().filter(|it| it.agent == agent).map(|it| &it.advice).collect();
        lessons.drain(..lessons.len().saturating_sub(MOST_LESSONS));
        Self {
            file: guidance_file(agent.name()),
            guidance: memory.guidance.iter().find(|(owner, _)| *owner == agent).map(|(_, text)| text),
            lessons,
            all: memory,
            taught: learn::teachable_agents(),
        }
    }
}

impl<'a> RepositoryFacts<'a> {
    fn of(agent: Agent, run: &'a Run, prepared: &'a Prepared) -> Self {
        let settings = &prepared.settings;
        let changed: Vec<_> = run.candidate().iter().flat_map(|it| &it.files).map(|file| file.path.clone()).collect();
        Self {
            instructions: prepared.instructions.as_ref(),
            skills: &prepared.skills,
            contributing: prepared.thread.contributing.as_deref(),
            map: &prepared.map,
            is_empty: prepared.map.is_empty(),
            folders: FolderFacts {
                files: prepared.nested.iter().map(|it| it.file.as_str()).collect(),
                notes: news::instructions_of_folders(prepared, &changed, run.model_of(agent)),
            },
            house: HouseStyle {
                template: if run.pull().is_none() { run.pull_template() } else { None },
                is_typed: settings.style.is_typed(),
                linters: settings.gates.iter().filter(|gate| gate.is_a_linter() && !gate.optional).collect(),
            },
            settings,
            sandboxed: settings.environment != Some(Environment::None),
            network: run.network(),
            is_set_up: run.sandbox.is_set_up(),
        }
    }
}

impl<'a> TaskFacts<'a> {
    fn of(agent: Agent, run: &'a Run) -> Self {
        let start = &run.start;
        let outsiders: BTreeSet<_> = run.thread.excluded_comments.iter().map(|comment| comment.from.as_str()).collect();
        Self {
            task: &start.task,
            kind: start.kind,
            pull: start.markup.pull(),
            requester: &start.requester.login,
            local: start.repo.is_local(),
            comments: super::comments(run, run.comments_for_agents(), run.model_of(agent)),
            left_out: messages::CommentsLeftOut { writers: outsiders.into_iter().collect() }.render(),
            thread: super::about_the_thread(run, agent),
            message: start.message.as_deref(),
            round: fix::rounds::briefing(run, agent),
            assignment: start.assignment.as_ref().map(|it| AssignmentFacts {
                briefing: &it.briefing,
                rules: &it.rules,
                is_an_acceptance: it.is_an_acceptance(),
                criteria: run.criteria(),
            }),
            scaffolds: run.scaffolds(),
            may_conclude: tools::works_on_an_issue(run),
            pictures: PictureNames {
                shown: run.pictures_for(agent).iter().map(|picture| &picture.name).collect(),
                left_out: run.thread.pictures.as_ref().map_or(&[], |pictures| &pictures.names_left_out),
            },
        }
    }
}

impl<'a> ChangeFacts<'a> {
    fn of(agent: Agent, run: &'a Run, prepared: &'a Prepared) -> Self {
        let candidate = run.candidate();
        let earlier = run.change().and_then(|change| change.earlier.as_ref());
        Self {
            baseline: BaselineView::of(run),
            rejections: run.rejections_of_the_round(),
            sent_back: run.fix().map_or(&[], |fix| &fix.corrections.sent_back),
            pending_feedback: run.fix().and_then(|fix| fix.draft.pending_feedback.as_ref()),
            candidate,
            diff: candidate.map(|candidate| DiffView::within(DIFF.bytes(run.model_of(agent)), &candidate.files)),
            reworked: earlier.zip(candidate).map(|(earlier, now)| now.files_that_differ_from(earlier)),
            evidence: candidate.map(|candidate| candidate.evidence.as_slice()),
            lacking_proof: candidate.and_then(|candidate| proof_evidence::while_it_waits(run, prepared, candidate)),
            concerns: candidate.map(|candidate| panel::needs_of(prepared, candidate).concerns),
        }
    }
}
