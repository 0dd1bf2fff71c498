//! Chooses the commands that `/crew help` shows first.

use forgecrew_domain::command::{COMMANDS, CommandSpec};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::run::{RunKind, RunStatus};

use super::replies;
use super::thread_runs::ThreadRuns;

pub fn for_a_thread<'a>(runs: &ThreadRuns, thread: ThreadId, pull: &'a str) -> replies::Help<'a> {
    let verbs = verbs_that_matter(runs, thread);
    let named = |verb: &&str| COMMANDS.iter().find(|command| command.verb == *verb);
    let others: Vec<&CommandSpec> = COMMANDS.iter().filter(|command| !verbs.contains(&command.verb)).collect();
    replies::Help { first: verbs.iter().filter_map(named).collect(), others, pull }
}

fn verbs_that_matter(runs: &ThreadRuns, thread: ThreadId) -> [&'static str; 6] {
    match (runs.holder().map(|run| (run.kind, run.status)), thread) {
        (Some((_, RunStatus::Blocked | RunStatus::Failed)), _) => {
            ["retry", "fix", "publish", "ask", "budget", "status"]
        }
        (Some((RunKind::Plan, RunStatus::Running | RunStatus::Waiting)), _) => {
            ["approve", "deny", "to", "status", "budget", "stop"]
        }
        (Some((_, RunStatus::Running | RunStatus::Waiting)), _) => ["approve", "deny", "fix", "ask", "status", "stop"],
        (_, ThreadId::Pull(_)) => ["review", "fix", "ask", "merge", "status", "stop"],
        (_, ThreadId::Issue(_)) => ["fix", "ask", "plan", "approve", "status", "stop"],
    }
}
