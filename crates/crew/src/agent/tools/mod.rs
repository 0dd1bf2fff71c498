//! The one table of tools.
//! Each row names the type of its arguments, which gives the tool's description, its schema and its parser.

mod arguments;
mod schema;

use std::sync::LazyLock;

use forgecrew_domain::arguments::fitted;
use forgecrew_domain::chat::{ToolCall, ToolSpec};
use forgecrew_domain::plan::{self, Artifact, ArtifactKind};
use forgecrew_domain::roles::Agent::{self, *};
use forgecrew_domain::tool::FileTool;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::arguments::*;
use crate::Run;
use crate::command_search::can_keep_the_commands;

pub(crate) const REPORT_DONE: &str = "report_done";
pub(crate) const REPORT_BLOCKED: &str = "report_blocked";

/// What a call asks for, once its arguments have been checked.
pub(crate) enum Tool {
    File(FileTool),
    Recall(Recall),
    RunCommand(RunCommand),
    LookAt(LookAt),
    AskUser(AskUser),
    RequestSetup(RequestSetup),
    TryCommands(TryCommands),
    KeepTheCommands(KeepTheCommands),
    ReportDone(Report),
    ReportBlocked(ReportBlocked),
    ReportNoChange(ReportNoChange),
    StartWork(StartWork),
    StayOut,
    Delegate(Delegate),
    SubmitVerdict(SubmitVerdict),
    SubmitHypotheses(SubmitHypotheses),
    Propose(ProposalArguments),
    Planning(PlanningTool),
}

/// The tools that a plan carries out itself, since they change the plan.
pub(crate) enum PlanningTool {
    File(Artifact),
    Keep,
    ReadArtifact(ArtifactKind),
    AskThePeople { question: String, is_still_waiting: bool },
    Reply(String),
    HandOver(HandOver),
}

const DEVELOPERS: &[Agent] = &[Developer, InfraEngineer, AcceptanceTester];
const REVIEWERS: &[Agent] = &[Reviewer, Auditor, QaLead];
/// The planners without whose artifacts a plan cannot go on.
const MAIN_PLANNERS: &[Agent] = &[Creative, ProductOwner, Architect, Infra, DevLead];
const PLANNERS: &[Agent] = &[Creative, ProductOwner, Architect, Infra, DevLead, Appsec, UxDesigner, StaffEngineer];

/// In the order in which a model is shown them.
static TABLE: LazyLock<Vec<ToolDefinition>> = LazyLock::new(|| {
    let readers = [DEVELOPERS, REVIEWERS, PLANNERS, &[Guide, Psychologist, SetupEngineer]];
    vec![
        filing::<plan::Brief>("submit_brief", Creative, Artifact::Brief),
        filing::<plan::Backlog>("write_backlog", ProductOwner, Artifact::Backlog),
        filing::<plan::Architecture>("submit_architecture", Architect, Artifact::Architecture),
        filing::<plan::Election>("elect_image", Infra, Artifact::Election),
        filing::<plan::Execution>("submit_plan", DevLead, Artifact::Execution),
        filing::<plan::Threats>("submit_threat_models", Appsec, Artifact::Threats),
        filing::<plan::Prototype>("submit_prototype", UxDesigner, Artifact::Prototype),
        filing::<plan::Rfcs>("submit_rfcs", StaffEngineer, Artifact::Rfcs),
        planning("keep", MAIN_PLANNERS, |_: Keep| PlanningTool::Keep),
        planning("read_artifact", PLANNERS, |it: ReadArtifact| PlanningTool::ReadArtifact(it.name)),
        planning("ask_user", PLANNERS, |it: AskThePeople| PlanningTool::AskThePeople {
            question: it.question,
            is_still_waiting: it.still_waiting == Some(true),
        })
        .ending_the_turn(),
        planning("reply", PLANNERS, |it: ReplyInTheThread| PlanningTool::Reply(it.text)).ending_the_turn(),
        planning("hand_over", &[ProductOwner, Architect, Infra, DevLead], PlanningTool::HandOver),
        row("read_file", &readers, |it| Tool::File(FileTool::Read(it))).offered_if(may_read_the_code),
        row("search", &readers, |it| Tool::File(FileTool::Search(it))).offered_if(may_read_the_code),
        row("recall", &[DEVELOPERS, PLANNERS, &[Reviewer, Guide]], Tool::Recall),
        row("edit_file", &[DEVELOPERS], |it| Tool::File(FileTool::Edit(it))),
        row("write_file", &[DEVELOPERS], |it| Tool::File(FileTool::Write(it))),
        row("run", &[DEVELOPERS, REVIEWERS, &[SetupEngineer]], Tool::RunCommand),
        row("look_at", &[&[AcceptanceTester]], Tool::LookAt).offered_if(can_see_pictures),
        row("ask_user", &[DEVELOPERS], Tool::AskUser).ending_the_turn(),
        row("request_setup", &[DEVELOPERS], Tool::RequestSetup),
        row("try_commands", &[&[SetupEngineer]], Tool::TryCommands),
        row("keep_the_commands", &[&[SetupEngineer]], Tool::KeepTheCommands)
            .ending_the_turn()
            .offered_if(can_keep_the_commands),
        row(REPORT_DONE, &[&[SetupEngineer]], |it: ReportTheCommands| Tool::ReportDone(Report::of(it.summary)))
            .ending_the_turn(),
        row(REPORT_DONE, &[&[Developer]], |it: ReportAChange| Tool::ReportDone(it.into())).ending_the_turn(),
        row(REPORT_DONE, &[&[InfraEngineer]], |it: ReportInfrastructure| Tool::ReportDone(it.into())).ending_the_turn(),
        row(REPORT_DONE, &[&[AcceptanceTester]], |it: plan::Walk| Tool::ReportDone(it.into())).ending_the_turn(),
        row(REPORT_DONE, &[&[Guide]], |it: ReportAnAnswer| Tool::ReportDone(Report::of(it.summary))).ending_the_turn(),
        row("report_no_change", &[&[Developer]], Tool::ReportNoChange).ending_the_turn().offered_if(works_on_an_issue),
        row("start_work", &[&[Guide]], Tool::StartWork).ending_the_turn().offered_if(|run| run.start.message.is_some()),
        row("stay_out", &[&[Guide]], |_: StayOut| Tool::StayOut).ending_the_turn().offered_if(may_stay_out),
        row(REPORT_BLOCKED, &[DEVELOPERS, MAIN_PLANNERS, &[Guide, SetupEngineer]], Tool::ReportBlocked)
            .ending_the_turn(),
        row("delegate", &[&[QaLead]], Tool::Delegate).ending_the_turn(),
        row("submit_verdict", &[REVIEWERS], Tool::SubmitVerdict).ending_the_turn(),
        row("submit_hypotheses", &[&[Psychologist]], Tool::SubmitHypotheses).ending_the_turn(),
        row("propose_instruction", &[&[Anamnesis]], |it: ProposeInstruction| Tool::Propose(it.into()))
            .ending_the_turn(),
        row("propose_parallelism", &[&[Anamnesis]], |it: ProposeParallelism| Tool::Propose(it.into()))
            .ending_the_turn()
            .offered_if(has_seen_approved_plans),
        row(REPORT_DONE, &[&[Anamnesis]], |it: ReportNoProposal| Tool::ReportDone(Report::of(it.summary)))
            .ending_the_turn(),
    ]
});

/// A light look at a finished run is at its log alone.
fn may_read_the_code(run: &Run) -> bool {
    run.prepared.as_ref().and_then(|prepared| prepared.memory.run_digest.as_ref()).is_none_or(|digest| digest.is_deep)
}

/// Only an issue that a person has written can be answered with no change.
pub(crate) fn works_on_an_issue(run: &Run) -> bool {
    let start = &run.start;
    !start.repo.is_local() && start.task.head.is_none() && start.assignment.is_none()
}

fn can_see_pictures(run: &Run) -> bool {
    run.model_of(run.author()).is_some_and(|model| model.vision)
}

fn may_stay_out(run: &Run) -> bool {
    run.start.message.as_ref().is_some_and(|message| !message.is_addressed)
}

fn has_seen_approved_plans(run: &Run) -> bool {
    let history = run.prepared.iter().flat_map(|prepared| &prepared.memory.repo_history);
    history.flat_map(|history| &history.observations).any(|observation| observation.parallelism.is_some())
}

type Parser = Box<dyn Fn(Value) -> serde_json::Result<Tool> + Send + Sync>;

pub struct ToolDefinition {
    pub spec: ToolSpec,
    agents: Vec<Agent>,
    /// It ends the agent's work or turn, so the router never takes it away.
    pub(crate) ends_turn: bool,
    /// It gives a `Tool::Planning`.
    pub(crate) is_for_planning: bool,
    pub(crate) is_offered: fn(&Run) -> bool,
    parser: Parser,
}

fn row<Arguments: JsonSchema + DeserializeOwned>(
    name: &str,
    agents: &[&[Agent]],
    into_tool: impl Fn(Arguments) -> Tool + Send + Sync + 'static,
) -> ToolDefinition {
    ToolDefinition {
        spec: schema::spec_of::<Arguments>(name),
        agents: agents.concat(),
        ends_turn: false,
        is_for_planning: false,
        is_offered: |_| true,
        parser: Box::new(move |arguments| serde_json::from_value(arguments).map(&into_tool)),
    }
}

fn planning<Arguments: JsonSchema + DeserializeOwned>(
    name: &str,
    agents: &[Agent],
    into_tool: impl Fn(Arguments) -> PlanningTool + Send + Sync + 'static,
) -> ToolDefinition {
    ToolDefinition {
        is_for_planning: true,
        ..row(name, &[agents], move |arguments| Tool::Planning(into_tool(arguments)))
    }
}

fn filing<Content: JsonSchema + DeserializeOwned + 'static>(
    name: &str,
    agent: Agent,
    into_artifact: fn(Content) -> Artifact,
) -> ToolDefinition {
    planning(name, &[agent], move |content| PlanningTool::File(into_artifact(content))).ending_the_turn()
}

impl ToolDefinition {
    fn ending_the_turn(self) -> Self {
        Self { ends_turn: true, ..self }
    }

    fn offered_if(self, is_offered: fn(&Run) -> bool) -> Self {
        Self { is_offered, ..self }
    }

    /// Whether a call with these arguments would be carried out.
    pub fn accepts(&self, written: &str) -> bool {
        self.parse_as_meant(written).is_ok()
    }

    pub(crate) fn parse(&self, arguments: Value) -> serde_json::Result<Tool> {
        (self.parser)(arguments)
    }

    /// Takes a value that was written in another type than the schema has, such as a number in quotes.
    pub(crate) fn parse_as_meant(&self, written: &str) -> serde_json::Result<Tool> {
        self.parse(fitted(written, &self.spec.parameters).parse()?)
    }
}

/// All that an agent can be offered.
pub fn of(agent: Agent) -> impl Iterator<Item = &'static ToolDefinition> {
    TABLE.iter().filter(move |tool| tool.agents.contains(&agent))
}

pub(crate) fn named(agent: Agent, name: &str) -> Option<&'static ToolDefinition> {
    of(agent).find(|tool| tool.spec.name == name)
}

/// `None` for a call that would be refused.
pub(crate) fn understood(agent: Agent, call: &ToolCall) -> Option<Tool> {
    named(agent, &call.name)?.parse_as_meant(&call.arguments).ok()
}

pub(crate) fn bytes_of_all(agent: Agent) -> u64 {
    of(agent).map(|tool| tool.spec.bytes()).sum()
}

#[cfg(test)]
mod tests {
    use forgecrew_domain::roles::ROLES;

    use super::*;

    #[test]
    fn every_agent_can_end_its_turn_and_has_no_two_tools_of_one_name() {
        for role in ROLES {
            assert!(of(role.agent).any(|tool| tool.ends_turn), "{}", role.name);
            for tool in of(role.agent) {
                assert!(std::ptr::eq(tool, named(role.agent, &tool.spec.name).unwrap()), "{}", tool.spec.name);
            }
            if let Some((_, filing_tool)) = role.delivers {
                assert!(named(role.agent, filing_tool).is_some_and(|tool| tool.is_for_planning), "{filing_tool}");
            }
        }
    }

    #[test]
    fn the_tools_as_a_model_sees_them() {
        let lines: Vec<_> = TABLE
            .iter()
            .map(|it| format!("{}: {}\n{}\n", it.spec.name, it.spec.description, it.spec.parameters))
            .collect();
        insta::assert_snapshot!(lines.join("\n"));
    }
}
