//! What a run's log gives the index: the team's own words in its thread, and a plan's artifacts.

use super::passages::cut;
use forgecrew_crew::Run;
use forgecrew_crew::flows::plan::{PlanState, documents};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::knowledge::Passage;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{RunKind, UserComment};
use forgecrew_domain::text::headline;

const TITLE_CHARS: usize = 200;

/// A confidential thread gives no passages, and neither does anything that a viewer wrote.
pub(super) fn passages(run: &Run) -> Vec<Passage> {
    let start = &run.start;
    let task = &start.task;
    if run.confidential || !matches!(start.kind, RunKind::Fix | RunKind::Plan | RunKind::Ask) {
        return Vec::new();
    }
    let mut collector = Collector { run, passages: Vec::new() };
    let is_by_the_team = task.author.role >= Role::Developer;
    if is_by_the_team && start.assignment.is_none() {
        collector.add(start.thread, "", &task.title, if task.body.is_empty() { &task.title } else { &task.body });
    }
    collector.add_comments(&if is_by_the_team { format!("{}: ", task.title) } else { String::new() });
    if is_by_the_team
        && let Some(published) = run.published()
        && let Some(candidate) = run.candidate()
    {
        let url = published.url.as_deref().unwrap_or_default();
        collector.add(ThreadId::Pull(published.pull), url, &candidate.title, &candidate.summary);
    }
    if let Some(plan) = run.plan()
        && plan.artifacts.brief().is_some()
    {
        collector.add_plan(plan);
    }
    collector.passages
}

struct Collector<'a> {
    run: &'a Run,
    passages: Vec<Passage>,
}

impl Collector<'_> {
    fn add(&mut self, thread: ThreadId, url: &str, title: &str, text: &str) {
        let start = &self.run.start;
        let thread = if start.repo.is_local() { None } else { Some(thread) };
        let place = Passage {
            path: thread.map_or_else(|| format!("run/{}", start.run), |thread| thread.to_string()),
            run: Some(start.run.clone()),
            thread,
            url: if url.is_empty() { None } else { Some(url.to_owned()) },
            title: headline(title, TITLE_CHARS),
            ..Passage::default()
        };
        self.passages.extend(cut(text, &place));
    }

    fn add_comments(&mut self, title_prefix: &str) {
        let run = self.run;
        let corrections = run.fix().map(|fix| &fix.corrections);
        let in_the_thread = run.thread.comments.iter().map(|received| (&received.comment, received.answers.as_ref()));
        let to_planners = run.plan().into_iter().flat_map(|plan| &plan.messages.read);
        let denials = corrections.into_iter().flat_map(|corrections| &corrections.sent_back);
        for (comment, question) in in_the_thread.chain(to_planners.chain(denials).map(|comment| (comment, None))) {
            if comment.is_from_outside() {
                continue;
            }
            let UserComment { from, text, url, .. } = comment;
            let text = question.map_or_else(|| text.to_string(), |question| format!("{question}\n\n{text}"));
            self.add(run.start.thread, url, &format!("{title_prefix}a comment by {from}"), &text);
        }
        for UserComment { from, text, .. } in corrections.into_iter().flat_map(|corrections| &corrections.asked_for) {
            self.add(run.subject(), "", &format!("{title_prefix}a review by {from}"), text);
        }
    }

    fn add_plan(&mut self, plan: &PlanState) {
        let own_thread = self.run.start.thread;
        for file in documents::all(self.run, plan).iter().filter(|file| file.path.ends_with(".md")) {
            self.add(own_thread, "", "", &file.text);
        }
        for story in plan.artifacts.backlog().into_iter().flat_map(|backlog| backlog.live()) {
            let thread = plan.issues.of(&story.id).map_or(own_thread, |issue| ThreadId::Issue(issue.number));
            let lines: Vec<_> = [&story.story].into_iter().chain(&story.acceptance).map(|line| line.as_str()).collect();
            self.add(thread, "", &format!("{} {}", story.id, story.title), &lines.join("\n"));
        }
    }
}
