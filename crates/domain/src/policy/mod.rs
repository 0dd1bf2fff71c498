//! The one gate for actions. `decide` judges each, and executors take only the `Permit` it gives.

mod ceilings;
mod commands;
mod heredoc;
mod rules;
mod script;
mod syntax;
#[cfg(test)]
mod tests;
mod word;
mod workspace;
mod wrappers;

use serde::{Deserialize, Serialize};

pub(crate) use ceilings::guards;
pub use commands::is_restricted;
pub use rules::check_rule;

use super::action::{Action, Push};
use super::chore::Chore;
use super::outgoing;
use super::people::Role;
use super::plan::PlanAction;
use super::project_commands::ProjectCommands;
use super::settings::Rules;
use super::text::Text;

/// How many paths, and how many characters of a path or a command, a reason repeats.
const MAX_NAMED_PATHS: usize = 5;
const MAX_SHOWN_CHARS: usize = 80;

/// Proof that `decide` allowed an action. Nothing else can make one.
#[derive(Debug)]
pub struct Permit {
    action: Action,
}

impl Permit {
    pub fn action(&self) -> &Action {
        &self.action
    }
}

/// All that the policy knows besides the action.
#[derive(Clone, Debug)]
pub struct Context<'a> {
    /// The role of the person who started the run.
    pub role: Role,
    pub rules: &'a Rules,
    /// Rules saved by `/crew approve always`: approvals given in advance, never for a ceiling.
    pub saved: &'a [String],
    pub sandboxed: bool,
    pub autopilot: bool,
    /// The task, or a comment that its agents have read, was written by someone who may not start runs.
    pub viewers_task: bool,
    /// The workspace's absolute path, as commands see it.
    pub workspace: &'a str,
    /// Symlinks that lead out of the workspace, as paths within it.
    pub links_out: &'a [String],
    /// The files that the agents' instructions import.
    pub imported: &'a [String],
    /// The role of the person who approved this very action, if one did.
    pub approved_by: Option<Role>,
}

/// The policy's answer: the action may be performed, has to wait for a person, or is refused.
#[derive(Debug)]
pub enum Decision {
    Allow { permit: Permit, reason: String },
    Ask(Ask),
    Deny { reason: String },
}

/// Why an action waits, and who can answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// Why the action needs approval, in one sentence.
    pub reason: Text,
    /// The least role that may approve the action.
    pub approver: Role,
    /// No setting can allow the action: it always needs a maintainer's approval.
    pub ceiling: bool,
    /// The rules that `approve always` would save. There are none where `approve always` would be refused.
    pub always: Vec<String>,
}

/// Judges an action. A denial beats a question, and a question beats an allowance.
pub fn decide(action: &Action, context: &Context) -> Decision {
    let allow = |reason: &str| Decision::Allow { permit: Permit { action: action.clone() }, reason: reason.into() };
    let ask = match judge(action, context) {
        Assessment::Allow(reason) => return allow(reason),
        Assessment::Deny(reason) => return Decision::Deny { reason },
        Assessment::Ask { reason, always } => {
            Ask { reason: reason.into(), approver: Role::Developer, ceiling: false, always }
        }
        Assessment::Ceiling(reason) => {
            Ask { reason: reason.into(), approver: Role::Maintainer, ceiling: true, always: Vec::new() }
        }
    };
    match context.approved_by {
        Some(role) if role >= ask.approver => allow("It was approved."),
        _ => Decision::Ask(ask),
    }
}

/// What the policy makes of an action before any approval.
enum Assessment {
    Allow(&'static str),
    Ask { reason: String, always: Vec<String> },
    Ceiling(String),
    Deny(String),
}

impl Assessment {
    fn ask(reason: impl Into<String>) -> Self {
        Self::Ask { reason: reason.into(), always: Vec::new() }
    }
}

fn judge(action: &Action, context: &Context) -> Assessment {
    if context.role < Role::Developer {
        return Assessment::Deny("This takes write access; someone who has it must start the run.".into());
    }
    match action {
        Action::Command { command, .. } => commands::judge(command, context),
        Action::Format { .. } => commands::restriction("format", &action.commands(), context)
            .unwrap_or(Assessment::Allow("It is the repository's formatter.")),
        Action::Test { .. } => commands::restriction("test", &action.commands(), context)
            .unwrap_or(Assessment::Allow("It is the repository's test command.")),
        Action::Gate { gate, command, .. } => {
            commands::restriction(&format!("gates.{gate}"), std::slice::from_ref(command), context)
                .unwrap_or(Assessment::Allow("It is one of the repository's gates."))
        }
        Action::Attest { .. } => Assessment::Allow("A receipt changes no branch, and says only what the log does."),
        Action::AdoptImage { .. } if context.autopilot => Assessment::Allow("Autopilot is on."),
        Action::AdoptImage { .. } => {
            Assessment::ask("The repository names no image, so a person decides what its code runs in.")
        }
        Action::TryCommands { commands, has_leave_for_the_network, .. } => {
            judge_a_trial(commands, *has_leave_for_the_network, context)
        }
        Action::AdoptCommands { .. } => {
            Assessment::Ceiling("These commands would judge every later change, so a maintainer decides.".into())
        }
        Action::StartJob { .. } => Assessment::Allow("The repository's settings name this job."),
        Action::Chore { chore: Chore::DiscardEnvironment } => {
            Assessment::Ceiling("Discarding a repository's environment always needs a maintainer's approval.".into())
        }
        Action::Chore { chore: Chore::Convert { .. } } if context.role < Role::Maintainer => {
            Assessment::Deny("Only a maintainer decides where a repository's commands run.".into())
        }
        Action::Chore { chore: Chore::Merge(merge) } if !merge.blockers.is_empty() => {
            Assessment::Ceiling("Only a maintainer can overrule what stands against a merge.".into())
        }
        Action::Chore { chore: Chore::Merge(merge) } if merge.is_protected => Assessment::Ceiling(format!(
            "{} is protected, so merging into it always takes a maintainer.",
            shown(&merge.target)
        )),
        Action::Chore { chore: Chore::Merge(_) } => Assessment::ask("Only a person decides what is merged."),
        Action::Chore { chore: Chore::Adopt(_) } => {
            Assessment::Ceiling("Changing a repository's set-up always needs a maintainer's approval.".into())
        }
        Action::Chore { chore: Chore::Instruct(_) } => {
            Assessment::Ceiling("A change to an agent's instructions always needs a maintainer's approval.".into())
        }
        Action::MarkReady { .. } => {
            Assessment::Allow("The repository's settings made it a draft until its checks pass.")
        }
        Action::Chore { .. } => Assessment::Allow("Someone who may do this asked for it."),
        Action::Setup { commands, requested, .. } => commands::restriction("setup", &action.commands(), context)
            .unwrap_or_else(|| match requested {
                Some(_) if !commands.is_empty() => {
                    Assessment::ask("Setup has network access, and would run on files that no person has approved.")
                }
                _ => Assessment::Allow("It is the repository's setup, on its base branch."),
            }),
        Action::WaiveTests { .. } => {
            Assessment::ask("The tests cannot vouch for this change, so only a person can accept it.")
        }
        Action::Publish { paths, confidential, push, .. } => judge_publish(paths, *confidential, *push, context),
        Action::Mcp { allowed: true, .. } => Assessment::Allow("The operator allows this tool."),
        Action::Mcp { .. } => {
            Assessment::ask("It acts outside the sandbox, and the operator has not allowed it for good.")
        }
        Action::Plan(step) => judge_plan(step),
    }
}

/// An agent has written the commands, so each is judged as any other of an agent's is, and the strictest answer counts.
fn judge_a_trial(commands: &ProjectCommands, has_leave_for_the_network: bool, context: &Context) -> Assessment {
    let strictness = |assessment: &Assessment| match assessment {
        Assessment::Allow(_) => 0,
        Assessment::Ask { .. } => 1,
        Assessment::Ceiling(_) => 2,
        Assessment::Deny(_) => 3,
    };
    let mut assessments: Vec<_> = commands.all().iter().map(|command| commands::judge(command, context)).collect();
    if !context.sandboxed && !context.autopilot {
        assessments.push(Assessment::ask("There is no sandbox, and an agent has written these commands."));
    }
    if !commands.setup.is_empty() && !has_leave_for_the_network {
        assessments.push(Assessment::ask("Setup has network access, and an agent has written its commands."));
    }
    match assessments.into_iter().max_by_key(strictness) {
        Some(Assessment::Ask { reason, .. }) => Assessment::ask(reason),
        strictest => strictest.expect("there is a test command"),
    }
}

fn judge_plan(step: &PlanAction) -> Assessment {
    match step {
        PlanAction::Confirm { .. } => Assessment::ask("All later work rests on this, so a person confirms it."),
        PlanAction::Promote { by_itself: true, .. } => Assessment::Allow("The repository's settings promote stories."),
        PlanAction::Promote { .. } => Assessment::ask("A person decides which stories are ready."),
        PlanAction::Execute { .. } => Assessment::Ceiling(
            "It sets a budget and the number of developers, which always takes a maintainer.".into(),
        ),
        PlanAction::WriteIssue { .. } => Assessment::Allow("It is in the promoted backlog or the approved plan."),
        PlanAction::Start { .. } => Assessment::Allow("It is the plan's own work."),
        PlanAction::Integrate { .. } => Assessment::Allow("The work was published, and the branch is the plan's own."),
    }
}

fn judge_publish(paths: &[String], confidential: bool, push: Push, context: &Context) -> Assessment {
    let guarded: Vec<_> = paths.iter().filter(|path| guards(path) || context.imported.contains(path)).collect();
    if !guarded.is_empty() {
        let mut names = guarded.iter().take(MAX_NAMED_PATHS).map(|path| shown(path)).collect::<Vec<_>>().join(", ");
        if guarded.len() > MAX_NAMED_PATHS {
            names = format!("{names} and {} more", guarded.len() - MAX_NAMED_PATHS);
        }
        return Assessment::Ceiling(format!(
            "Publishing changes to CI, the bot's settings or agent instructions always needs a maintainer's approval: \
             {names}."
        ));
    }
    match push {
        Push::Theirs => return Assessment::ask("The branch is a person's, so each push to it is approved."),
        Push::Copy => return Assessment::ask("This brings someone else's commits to a branch of the repository."),
        Push::Unfinished => return Assessment::ask("The work has not passed the gates."),
        Push::AskedToWait => {
            return Assessment::ask(
                "Something that was said here may mean that this should wait, so a person decides.",
            );
        }
        Push::Granted if !confidential => return Assessment::Allow("Publishing this branch was approved."),
        Push::Usual | Push::Granted | Push::BeyondTheGrant => {}
    }
    if context.autopilot {
        if confidential {
            return Assessment::ask("The issue is confidential, so autopilot does not publish its fix.");
        }
        if context.viewers_task {
            return Assessment::ask(
                "Someone without write access wrote this task or a part of it, so autopilot does not publish it.",
            );
        }
        return Assessment::Allow("Autopilot is on.");
    }
    if push == Push::BeyondTheGrant {
        return Assessment::ask(
            "This work began with no person asking for it, and it changes files that no card has shown.",
        );
    }
    Assessment::ask("Autopilot is off, so a person decides what is published.")
}

/// Formats someone else's text for use within a reason: short, and as inline code.
fn shown(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => outgoing::code(&format!("{}…", &text[..end])),
        None => outgoing::code(text),
    }
}
