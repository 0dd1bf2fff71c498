//! The in-toto statement of a run. Released receipts must stay readable: add defaulted fields, and
//! give anything else a new `PREDICATE_TYPE`. Words are strings, so that an older `verify` can read a new one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use forgecrew_crew::event::{AgentEvent, ApprovalEvent, LifecycleEvent, SpendEvent};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::ids::{CommitId, RunId, ThreadId, TreeId};
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::{self, Choice, Prepared, RunKind};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{clip, plain};
use forgecrew_git::{Commit, Identity, Provenance};
use forgecrew_store::Entry;

pub(super) const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub(super) const PREDICATE_TYPE: &str = "urn:forgecrew:receipt:v1";
const MOST_COMMANDS: usize = 200;
const TEXT_BYTES: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: [Subject; 1],
    predicate_type: String,
    pub predicate: Predicate,
}

#[derive(Debug, Serialize, Deserialize)]
struct Subject {
    digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Digest {
    #[serde(rename = "gitCommit")]
    pub commit: CommitId,
    #[serde(rename = "gitTree")]
    pub tree: TreeId,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Predicate {
    pub run: RunId,
    kind: String,
    repository: Option<String>,
    thread: Option<Thread>,
    title: Option<String>,
    confidential: bool,
    requester: Person,
    pub change: Change,
    sandbox: Option<String>,
    autopilot: bool,
    models: Vec<Model>,
    /// Only the last commands are listed. `command_count` counts all.
    commands: Vec<Command>,
    command_count: usize,
    approvals: Vec<Approval>,
    gates: Vec<GateEvidence>,
    cost_micros: Micros,
    log: LogHead,
}

/// What lets a commit be known again after a squash or a rebase, when the original is gone.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub base: Digest,
    pub sha256: String,
    /// How many commits a rebase makes of it: those above the base that are no merges. 0 if that is not known.
    pub commits: usize,
    pub author: Identity,
    pub message_sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Thread {
    kind: String,
    number: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Person {
    login: String,
    role: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Model {
    name: String,
    replies: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Command {
    kind: String,
    command: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Approval {
    id: String,
    action: String,
    by: Person,
    at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
struct GateEvidence {
    gate: String,
    check: String,
    outcome: String,
    reason: String,
    summary: Option<String>,
    findings: usize,
}

#[derive(Debug, Serialize, Deserialize)]
struct LogHead {
    seq: i64,
    hash: String,
    at: Timestamp,
}

impl Change {
    pub(crate) fn read(git: &Provenance, base: &run::Base, commit: &Commit) -> forgecrew_git::Result<Self> {
        let commits = match commit.parents.as_slice() {
            [parent] if *parent == base.commit => 1,
            // The mirror of a repository on disk has only its last few commits.
            _ => git
                .range(&base.commit, &commit.id)
                .ok()
                .flatten()
                .map_or(0, |commits| commits.iter().filter(|commit| commit.parents.len() == 1).count()),
        };
        Ok(Self {
            base: Digest { commit: base.commit.clone(), tree: base.tree.clone() },
            sha256: git.change_digest(&base.tree, &commit.tree)?,
            commits,
            author: commit.author.clone(),
            message_sha256: message_digest(commit),
        })
    }
}

pub(super) fn message_digest(commit: &Commit) -> String {
    hex::encode(Sha256::digest(&commit.message))
}

impl Statement {
    /// `None` if the log is empty. `repository` is its address, where it has one.
    pub(crate) fn new(
        run: &Run,
        log: &[Entry<Event>],
        commit: &Commit,
        change: Change,
        repository: Option<String>,
        scrubber: &Scrubber,
    ) -> Option<Self> {
        let start = &run.start;
        let head = log.last()?;
        // All free text passes here. Characters go before secrets, since dropping one can join a secret's halves.
        let publishable = |text: &str| {
            if run.confidential {
                return None;
            }
            Some(clip(&scrubber.all(&for_terminal(text)), TEXT_BYTES).into_owned())
        };
        let mut commands = commands(log, &publishable);
        let command_count = commands.len();
        let predicate = Predicate {
            run: start.run.clone(),
            kind: name_in_the_log(&start.kind),
            repository,
            thread: thread_of(&run.start),
            title: publishable(&start.task.title),
            confidential: run.confidential,
            requester: person(&start.requester),
            change,
            sandbox: plain(&run.environment())["sandbox"].as_str().map(Into::into),
            autopilot: run.prepared.as_ref().is_some_and(|prepared| prepared.settings.autopilot),
            models: models(log),
            commands: commands.split_off(command_count.saturating_sub(MOST_COMMANDS)),
            command_count,
            approvals: approvals(log),
            gates: gates(run, &publishable),
            cost_micros: run.spend.spent,
            log: LogHead { seq: head.seq, hash: head.hash.clone(), at: head.at },
        };
        Some(Self {
            kind: STATEMENT_TYPE.into(),
            subject: [Subject { digest: Digest { commit: commit.id.clone(), tree: commit.tree.clone() } }],
            predicate_type: PREDICATE_TYPE.into(),
            predicate,
        })
    }

    pub(crate) fn subject(&self) -> &Digest {
        &self.subject[0].digest
    }

    pub(crate) fn is_about(&self, commit: &Commit) -> bool {
        (&self.subject().commit, &self.subject().tree) == (&commit.id, &commit.tree)
    }

    /// False if the crew only put someone else's commit through the gates.
    pub(crate) fn crew_wrote_it(&self) -> bool {
        [RunKind::Fix, RunKind::Chore].iter().any(|kind| self.predicate.kind == name_in_the_log(kind))
    }
}

fn thread_of(start: &run::RunStart) -> Option<Thread> {
    if start.repo.is_local() {
        return None;
    }
    Some(match start.thread {
        ThreadId::Issue(number) => Thread { kind: "issue".into(), number },
        ThreadId::Pull(number) => Thread { kind: "pull".into(), number },
    })
}

/// Gives the form in which a free text may stand in a receipt, or `None` if it may not.
type Publishable<'a> = &'a dyn Fn(&str) -> Option<String>;

fn gates(run: &Run, publishable: Publishable) -> Vec<GateEvidence> {
    let evidence = run.candidate().into_iter().flat_map(|candidate| &candidate.evidence);
    evidence
        .map(|it| GateEvidence {
            gate: it.gate.clone(),
            check: it.check.name().into(),
            outcome: name_in_the_log(&it.outcome),
            reason: it.reason.clone(),
            summary: publishable(&it.summary),
            findings: it.findings.len(),
        })
        .collect()
}

/// A retry may change the model.
fn models(log: &[Entry<Event>]) -> Vec<Model> {
    let mut models = Vec::<Model>::new();
    let mut current = None;
    for entry in log {
        match (&entry.event, &current) {
            (Event::Lifecycle(LifecycleEvent::Prepared(prepared)), _) => current = model_name(prepared),
            (Event::Spend(SpendEvent::ModelRequested { billing, .. }), _) => current = Some(billing.model.clone()),
            (Event::Agent(AgentEvent::ModelReplied { .. }), Some(name)) => {
                match models.iter_mut().find(|model| model.name == *name) {
                    Some(model) => model.replies += 1,
                    None => models.push(Model { name: name.clone(), replies: 1 }),
                }
            }
            _ => {}
        }
    }
    models
}

fn model_name(prepared: &Prepared) -> Option<String> {
    prepared.settings.model.as_ref().map(ToString::to_string)
}

fn commands(log: &[Entry<Event>], publishable: Publishable) -> Vec<Command> {
    let mut found = Vec::new();
    for entry in log {
        let Event::Approval(ApprovalEvent::ActionAllowed { action, .. }) = &entry.event else { continue };
        found.extend(
            action.commands().iter().map(|command| Command { kind: kind_of(action), command: publishable(command) }),
        );
    }
    found
}

fn approvals(log: &[Entry<Event>]) -> Vec<Approval> {
    let mut approvals = Vec::new();
    let mut asked = None;
    for Entry { event, at, .. } in log {
        match (event, asked) {
            (Event::Approval(ApprovalEvent::ActionAsked { action, .. }), _) => asked = Some(action),
            (Event::Approval(ApprovalEvent::ActionAnswered { id, answer }), Some(action))
                if matches!(answer.choice, Choice::Approve { .. }) =>
            {
                approvals.push(Approval {
                    id: id.to_string(),
                    action: kind_of(action),
                    by: person(&answer.by),
                    at: *at,
                });
            }
            _ => {}
        }
    }
    approvals
}

fn person(person: &run::Person) -> Person {
    Person { login: person.login.clone(), role: name_in_the_log(&person.role) }
}

fn kind_of(action: &Action) -> String {
    name_in_the_log(&plain(action)["kind"])
}

fn name_in_the_log(value: &impl Serialize) -> String {
    plain(value).as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_git::testing::Project;

    /// Receipts that have been signed stop being followed if this digest changes, as it may with libgit2.
    #[test]
    fn a_change_of_several_commits_has_a_digest_that_never_changes() {
        let project = Project::new("seq 30 > list; touch gone");
        let (commit, tree) = project.head();
        let base = run::Base { branch: "trunk".into(), reference: "HEAD".into(), commit, tree };
        project.commit("sed -i 's/^5$/five/; /^20$/d' list; printf end >> list");
        project.commit("rm gone; ln -s list link; printf 'a\\0' > image; chmod +x list");
        let (head, git) = (project.head().0, project.mirror.provenance().unwrap());

        let change = Change::read(&git, &base, &git.commit(&head).unwrap()).unwrap();

        assert_eq!(
            (change.commits, change.sha256.as_str()),
            (2, "ec7871ba2d8006b08780228854b92b48b2b79f2e461733ce6707e8ffcd42d071")
        );
    }
}
