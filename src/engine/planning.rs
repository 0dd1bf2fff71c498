//! The IO of a plan: its backlog's issues, its branch on disk, and the files that it gives a child.
//! Each part can be repeated after a crash.

use serde_json::json;

use super::merging::TITLE_BYTES;
use super::sites::Sites;
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking, new_run_id};
use forgecrew_config::RepoConfig;
use forgecrew_crew::Run;
use forgecrew_crew::plan::{PlanQuery, children};
use forgecrew_crew::templates::render;
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{ThreadId, short_hash};
use forgecrew_domain::outgoing::{self, Envelope, Marker, visible};
use forgecrew_domain::plan::{Coverage, Edit, PlanAction, PlanEvent, THREATS, Tooling};
use forgecrew_domain::text::Text;
use forgecrew_forge::{ForgeError, NewIssue, Thread};
use forgecrew_git::TreeEdit;
use forgecrew_store::LogId;

/// How far the forge's clock may be behind ours.
const CLOCK_SLACK_SECONDS: i64 = 3600;

impl Engine {
    pub(super) async fn run_errand(&self, run: &Run, errand: PlanQuery) -> Result<Outcome, StepError> {
        let (repo, mut events) = (&run.start.repo, Vec::new());
        match errand {
            // GitLab sends no webhook for a deleted comment.
            PlanQuery::CheckMessages => {
                let there = self.forge(repo)?.comments(&repo.id, run.start.thread).await?;
                let ids = run.plan.unread_messages.iter().filter_map(|message| message.comment.clone());
                let withdrawn = ids.filter(|id| there.iter().all(|comment| comment.id != *id)).collect();
                events.push(PlanEvent::MessagesChecked { withdrawn });
            }
            PlanQuery::ReadStories => {
                for story in &run.plan.ready {
                    self.read_issue(run, &story.id, &mut events).await?;
                }
                events.push(PlanEvent::StoriesRead);
            }
        }
        Ok(outcome(events))
    }

    pub(super) async fn take_plan_step(&self, run: &Run, step: &PlanAction) -> Result<Outcome, StepError> {
        Ok(outcome(match step {
            PlanAction::Confirm { .. } => vec![PlanEvent::Confirmed],
            PlanAction::Promote { .. } => vec![PlanEvent::Promoted],
            PlanAction::Execute { .. } => vec![PlanEvent::Approved { trunk: self.lay_the_trunk(run).await? }],
            PlanAction::WriteIssue { item } => self.write_issue(run, item).await?,
            PlanAction::Start { job } => self.start_child(run, job).await?,
            PlanAction::Integrate { job } => vec![self.integrate(run, job).await?],
        }))
    }

    /// Pull requests need a branch to go into. On disk that is one of the plan's own, whose name is given.
    async fn lay_the_trunk(&self, run: &Run) -> Result<Option<String>, StepError> {
        let (base, is_local) = (&needs(run.prepared.as_ref())?.base, run.start.repo.is_local());
        let branch = if is_local { forgecrew_crew::branch(run) } else { base.branch.clone() };
        if is_local || base.reference.is_empty() {
            let git = self.git(&run.start.repo).await?;
            match git.tip(&branch).await? {
                Some(_) => {}
                None if base.reference.is_empty() => git.push_a_first_commit(&branch).await?,
                None => git.push(&branch, &needs(git.tip("HEAD").await?)?, None).await?,
            }
        }
        Ok(is_local.then_some(branch))
    }

    async fn write_issue(&self, run: &Run, item: &str) -> Result<Vec<PlanEvent>, StepError> {
        let (repo, forge, marker) = (&run.start.repo.id, self.forge(&run.start.repo)?, issue_marker(run, item));
        let Edit { title, body } = children::issue(run, item);
        let body = outgoing::prepare(&body, &Envelope { marker: Some(&marker), ..self.markdown(forge) });
        let new = NewIssue { title: self.line(&title, TITLE_BYTES), body };
        let (digest, mut events) = (digest(new.title.as_str(), new.body.as_str()), Vec::new());

        let (number, digest) = if let Some(issue) = run.plan.issues.get(item) {
            let found = self.read_issue(run, item, &mut events).await?;
            let is_ours =
                found.is_some_and(|it| [&issue.digest, &digest].contains(&&self::digest(&it.title, &it.body)));
            if is_ours {
                forge.edit_issue(repo, issue.number, &new).await?;
            }
            if issue.is_retired {
                forge.reopen(repo, issue.number).await?;
            }
            (issue.number, is_ours.then_some(digest))
        } else {
            let earlier =
                if run.plan.attempts > 1 { self.find_issues(run, &marker).await?.into_iter().min() } else { None };
            let number = match earlier {
                Some(number) => number,
                None => forge.open_issue(repo, &new).await?,
            };
            match forge.link_issue(repo, children::parent_of(run, item), number).await {
                // Its text names its parent too.
                Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => {
                    tracing::warn!(run = %run.start.run, "{why}")
                }
                linked => linked?,
            }
            (number, Some(digest))
        };
        events.push(PlanEvent::IssueWritten { item: item.into(), number, digest });
        Ok(events)
    }

    /// Only the bot's own issues count.
    pub(super) async fn find_issues(&self, run: &Run, marker: &Marker) -> Result<Vec<u64>, StepError> {
        let (repo, forge) = (&run.start.repo.id, self.forge(&run.start.repo)?);
        let began = needs(self.store.entries::<Event>(&LogId::run(&run.start.run), 1).await?.pop())?.at;
        let (bot, all) = (forge.bot(repo).await?, forge.touched(repo, began.as_second() - CLOCK_SLACK_SECONDS).await?);
        Ok(all
            .iter()
            .filter(|it| it.author.id == bot.id && marker.is_on(&it.text.body))
            .map(|it| it.thread.number())
            .collect())
    }

    /// Notes what people have done to it. One that they have deleted counts as closed.
    async fn read_issue(
        &self,
        run: &Run,
        item: &str,
        events: &mut Vec<PlanEvent>,
    ) -> Result<Option<Thread>, StepError> {
        let (repo, Some(issue)) = (&run.start.repo, run.plan.issues.get(item)) else { return Ok(None) };
        let thread = match self.forge(repo)?.thread(&repo.id, ThreadId::Issue(issue.number)).await {
            Err(ForgeError::NotFound(_)) => None,
            thread => Some(thread?),
        };
        let open = thread.as_ref().is_some_and(Thread::is_open);
        let edit = thread.as_ref().filter(|it| digest(&it.title, &it.body) != issue.digest);
        let edit = edit.map(|it| Edit { title: visible(&it.title), body: visible(&it.body) });
        events.extend((open != issue.is_open).then(|| PlanEvent::IssueToggled { item: item.into(), open }));
        events.extend((edit != issue.edit).then(|| PlanEvent::IssueEdited { item: item.into(), edit }));
        Ok(thread)
    }

    /// A job starts from its issue and its story as they stand now, and not at all if either has been closed, or it is on hold.
    async fn start_child(&self, run: &Run, job: &str) -> Result<Vec<PlanEvent>, StepError> {
        let mut events = Vec::new();
        if job.starts_with(THREATS) {
            let (from, to) = (Agent::Architect, Agent::Appsec);
            events.extend([
                PlanEvent::HandoffOffered { from, to, note: Text::default() },
                PlanEvent::HandoffAccepted { agent: to },
            ]);
        }
        if self.read_issue(run, job, &mut events).await?.is_some_and(|thread| thread.held) {
            events.push(PlanEvent::IssueHeld { item: job.into(), held: true });
        }
        if let Some(task) = run.plan.task(job) {
            self.read_issue(run, &task.story, &mut events).await?;
        }
        if !events
            .iter()
            .any(|event| matches!(event, PlanEvent::IssueToggled { open: false, .. } | PlanEvent::IssueHeld { .. }))
        {
            events.push(PlanEvent::ChildStarted { job: job.into(), run: new_run_id() });
        }
        Ok(events)
    }

    async fn integrate(&self, run: &Run, job: &str) -> Result<PlanEvent, StepError> {
        let git = self.git(&run.start.repo).await?;
        let trunk = needs(run.plan.approved.as_ref().and_then(|it| it.trunk.as_deref()))?;
        let branch = needs(run.plan.child(job).and_then(|child| child.news.branch.as_deref()))?;
        let gone = |name: &str| StepError::fatal(Origin::Code, format!("The branch `{name}` has been deleted."));
        let (tip, work) =
            (git.tip(trunk).await?.ok_or_else(|| gone(trunk))?, git.tip(branch).await?.ok_or_else(|| gone(branch))?);
        if git.mirror.is_within(&tip, &work)? {
            git.push(trunk, &work, Some(&tip)).await?;
        } else if !git.mirror.is_within(&work, &tip)? {
            let merged = git.mirror.merge(&tip, &work, [trunk, branch])?;
            if !merged.conflicts.is_empty() {
                let facts = json!({ "trunk": trunk, "branch": branch, "paths": merged.conflicts });
                return Err(StepError::fatal(Origin::Code, run.locale().render("reasons#not_integrated", facts)));
            }
            let commit = git.commit(&merged.tree, &[tip.clone(), work], &format!("Merge {branch}"))?;
            git.push(trunk, &commit, Some(&tip)).await?;
        }
        Ok(PlanEvent::Integrated { job: job.into() })
    }

    /// Puts the files that a plan gave on the base.
    pub(super) async fn seed(&self, run: &Run, sites: &mut Sites) -> Result<Outcome, StepError> {
        let (prepared, assignment) = (needs(run.prepared.as_ref())?, needs(run.start.assignment.as_ref())?);
        let (mirror, base) = (self.mirror(run, prepared, sites).await?, prepared.base.tree.clone());
        let mut files = assignment.files.clone();
        if let Some(tooling) = assignment.tooling.as_ref().filter(|_| assignment.scaffolds()) {
            let old = mirror.read_to_edit(&base, RepoConfig::FILE)?.unwrap_or_default();
            files.push(NewFile { path: RepoConfig::FILE.into(), text: with_tooling(&old, tooling).into() });
        }
        let (tree, pack) = blocking(move || mirror.edit_tree(&base, &TreeEdit::writing(&files)?)).await?;
        Ok(Outcome { events: vec![Event::Seeded { tree }], packs: vec![pack] })
    }

    /// A test that QA names counts only if the commit has it.
    pub(super) async fn trace(&self, run: &Run, sites: &mut Sites) -> Result<Outcome, StepError> {
        let (candidate, mirror) =
            (needs(run.candidate.as_ref())?, self.mirror(run, needs(run.prepared.as_ref())?, sites).await?);
        let tree = mirror.tree_of(&candidate.commit)?;
        let is_there = |it: &Coverage| {
            // A runner's name for it may begin with a module's and a class's.
            let name = it.test.as_deref()?.rsplit([':', '.', '>']).map(str::trim).find(|part| !part.is_empty())?;
            Some(mirror.skim(&tree, it.path.as_deref()?)?.contains(name))
        };
        let checked = |it: &Coverage| match is_there(it) {
            Some(true) => it.clone(),
            _ => Coverage { rule: it.rule.clone(), path: None, test: None },
        };
        Ok(Event::Traced { coverage: needs(candidate.panel.opinion.as_ref())?.rules.iter().map(checked).collect() }
            .into())
    }
}

pub fn issue_marker(run: &Run, item: &str) -> Marker {
    Marker::new(&format!("issue:{}:{item}", run.start.run))
}

fn outcome(events: Vec<PlanEvent>) -> Outcome {
    Outcome { events: events.into_iter().map(Event::Plan).collect(), packs: Vec::new() }
}

/// Of what a person sees. A forge may store it with other white space.
fn digest(title: &str, body: &str) -> String {
    let words: String = [visible(title), visible(body)].iter().flat_map(|text| text.split_whitespace()).collect();
    short_hash(words, 12)
}

/// Adds what the settings lack, and leaves what they have.
fn with_tooling(old: &str, tooling: &Tooling) -> String {
    let (old, end) = (old.trim_start_matches('\u{feff}'), if old.contains("\r\n") { "\r\n" } else { "\n" });
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let facts = json!({
        "has": old.parse::<toml::Table>().unwrap_or_default().keys().collect::<Vec<_>>(),
        "old": old.replace("\r\n", "\n").trim(),
        "test": quoted(&tooling.test),
        "setup": tooling.setup.iter().map(|command| quoted(command)).collect::<Vec<_>>(),
        "image": tooling.image.as_deref().map(quoted),
        "tooling": tooling,
    });
    format!("{}\n", render("init#tooling", facts)).replace('\n', end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::environment::Resources;

    #[test]
    fn the_scaffold_adds_to_the_settings_and_overwrites_none() {
        let tooling = Tooling {
            test: "sh -c \"make test\"\n# x".into(),
            setup: vec!["pip install -e .".into()],
            image: Some("python:3.12-slim".into()),
            resources: Some(Resources { millicpus: 1500, memory_mib: 768, ..Resources::default() }),
            has_containers: true,
        };
        let read = |old: &str| RepoConfig::parse(&with_tooling(old, &tooling), "config").unwrap();
        let (new, environment) = (read(""), "[environment]\ncpus = 1.5\nmemory_mib = 768");
        assert_eq!((new.test.as_deref(), new.image.as_deref()), (Some(&*tooling.test), tooling.image.as_deref()));
        assert_eq!(new.environment, RepoConfig::parse(environment, "config").unwrap().environment);

        let kept = read(
            "\u{feff}image = 'own:1'\r\nsetup = []\r\n[environment]\r\ncpus = 4\r\n[permissions]\r\ndeny = ['curl']",
        );
        assert_eq!((kept.test, kept.setup, kept.image), (new.test, Some(Vec::new()), Some("own:1".into())));
        assert_eq!(kept.rules.deny, ["curl"]);
        assert_ne!(kept.environment, new.environment);
    }
}
