//! What a run's log gives the index: the team's own words in its thread, and a plan's artifacts.

use super::passages::cut;
use forgecrew_crew::{Run, plan};
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::knowledge::Passage;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{RunKind, UserComment};
use forgecrew_domain::text::headline;

/// Nothing of a confidential thread, and nothing that a viewer wrote.
pub fn passages(run: &Run) -> Vec<Passage> {
    let (start, task) = (&run.start, &run.start.task);
    if run.confidential || !matches!(start.kind, RunKind::Fix | RunKind::Plan | RunKind::Ask) {
        return Vec::new();
    }
    let mut all = Vec::new();
    let mut add = |thread: ThreadId, url: &str, title: &str, text: &str| {
        let thread = Some(thread).filter(|_| !start.repo.is_local());
        let path = thread.map_or_else(|| format!("run/{}", start.run), |thread| thread.to_string());
        let (run, url) = (Some(start.run.clone()), Some(url.to_owned()).filter(|url| !url.is_empty()));
        all.extend(cut(text, &Passage { path, run, thread, url, title: headline(title, 200), ..Passage::default() }));
    };
    let is_the_teams = task.author.role >= Role::Developer;
    let about = if is_the_teams { format!("{}: ", task.title) } else { String::new() };
    if is_the_teams && start.assignment.is_none() {
        add(start.thread, "", &task.title, if task.body.is_empty() { &task.title } else { &task.body });
    }
    let unread_messages = run.plan.heard.iter().chain(&run.sent_back).map(|user_comment| (user_comment, None));
    for (user_comment, question) in
        run.remarks.iter().map(|heard| (&heard.remark, heard.answers.as_ref())).chain(unread_messages)
    {
        let UserComment { from, text, url, included_by: None } = user_comment else { continue };
        let text = question.map_or_else(|| text.to_string(), |question| format!("{question}\n\n{text}"));
        add(start.thread, url, &format!("{about}a comment by {from}"), &text);
    }
    for UserComment { from, text, .. } in &run.asked_for {
        add(run.subject(), "", &format!("{about}a review by {from}"), text);
    }
    if let (Some(published), Some(candidate), true) = (&run.published, &run.candidate, is_the_teams) {
        add(
            ThreadId::Pull(published.pull),
            published.url.as_deref().unwrap_or_default(),
            &candidate.title,
            &candidate.summary,
        );
    }
    if start.kind == RunKind::Plan && run.plan.artifacts.brief().is_some() {
        let documents = plan::documents::all(run).into_iter().filter(|file| file.path.ends_with(".md"));
        documents.for_each(|file| add(start.thread, "", "", &file.text));
        for story in run.plan.artifacts.backlog().into_iter().flat_map(|backlog| backlog.live()) {
            let thread = run.plan.issues.get(&story.id).map_or(start.thread, |issue| ThreadId::Issue(issue.number));
            let lines = [&story.story].into_iter().chain(&story.acceptance).map(|line| line.as_str());
            add(thread, "", &format!("{} {}", story.id, story.title), &lines.collect::<Vec<_>>().join("\n"));
        }
    }
    all
}
