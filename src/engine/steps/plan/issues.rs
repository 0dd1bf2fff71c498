//! Writes and reads the issues of a plan's backlog.

use forgecrew_crew::Run;
use forgecrew_crew::event::PlanEvent;
use forgecrew_crew::flows::plan::{PlanState, children};
use forgecrew_domain::ids::{RepoId, ThreadId, short_hash};
use forgecrew_domain::outgoing::{Marker, visible};
use forgecrew_domain::plan::Edit;
use forgecrew_forge::{Forge, ForgeError, NewIssue, Thread};
use forgecrew_store::Store;

use crate::engine::outbound::envelopes;
use crate::engine::runtime::logs::start_time_of;
use crate::engine::{Engine, StepError};

/// How far the forge's clock may be behind ours.
const CLOCK_SLACK_SECONDS: i64 = 3600;

pub(super) async fn write(
    engine: &Engine,
    run: &Run,
    plan: &PlanState,
    item: &str,
) -> Result<Vec<PlanEvent>, StepError> {
    let repo = &run.start.repo.id;
    let forge = engine.forges.of(&run.start.repo)?;
    let Edit { title, body } = children::issue(run, plan, item);
    let new = NewIssue {
        title: envelopes::title(&engine.scrubber, &title),
        body: envelopes::marked(&engine.scrubber, forge, &body, &marker_of(run, item)),
    };
    let new_digest = digest(new.title.as_str(), new.body.as_str());

    if let Some(issue) = plan.issues.of(item) {
        let mut events = Vec::new();
        let found = read(forge, repo, plan, item, &mut events).await?;
        let is_unedited =
            found.is_some_and(|thread| [&issue.digest, &new_digest].contains(&&digest(&thread.title, &thread.body)));
        if is_unedited {
            forge.edit_issue(repo, issue.number, &new).await?;
        }
        if issue.is_retired {
            forge.reopen(repo, issue.number).await?;
        }
        events.push(PlanEvent::IssueWritten {
            item: item.into(),
            number: issue.number,
            digest: if is_unedited { Some(new_digest) } else { None },
        });
        return Ok(events);
    }

    let from_an_earlier_attempt =
        if plan.issues.attempts > 1 { find_issues_of(&engine.store, forge, run, item).await? } else { Vec::new() };
    let number = match from_an_earlier_attempt.into_iter().min() {
        Some(number) => number,
        None => forge.open_issue(repo, &new).await?,
    };
    let milestone = envelopes::title(&engine.scrubber, &children::milestone(run));
    let mut results = vec![
        forge.link_issue(repo, children::parent_of(run, plan, item), number).await,
        forge.set_label(repo, ThreadId::Issue(number), children::label_of(plan, item), true).await,
        forge.add_to_milestone(repo, number, &milestone).await,
    ];
    for (issue, blocker) in children::dependencies(plan, item, number) {
        results.push(forge.mark_as_blocked(repo, issue, blocker).await);
    }
    for result in results {
        match result {
            // The issue's text says what it is and names its parent too.
            Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => tracing::warn!(run = %run.start.run, "{why}"),
            other => other?,
        }
    }
    Ok(vec![PlanEvent::IssueWritten { item: item.into(), number, digest: Some(new_digest) }])
}

/// The issues on the forge that have this item's marker. Only the bot's own count.
pub(crate) async fn find_issues_of(
    store: &Store,
    forge: &dyn Forge,
    run: &Run,
    item: &str,
) -> Result<Vec<u64>, StepError> {
    let repo = &run.start.repo.id;
    let marker = marker_of(run, item);
    let since = start_time_of(store, &run.start.run).await?.as_second() - CLOCK_SLACK_SECONDS;
    let bot = forge.bot(repo).await?;
    let own = forge
        .touched(repo, since)
        .await?
        .into_iter()
        .filter(|touched| touched.author.id == bot.id && marker.is_on(&touched.text.body));
    Ok(own.map(|touched| touched.thread.number()).collect())
}

/// Adds to `events` what people have done to an item's issue. One that they have deleted counts as closed.
pub(super) async fn read(
    forge: &dyn Forge,
    repo: &RepoId,
    plan: &PlanState,
    item: &str,
    events: &mut Vec<PlanEvent>,
) -> Result<Option<Thread>, StepError> {
    let Some(issue) = plan.issues.of(item) else { return Ok(None) };
    let thread = match forge.thread(repo, ThreadId::Issue(issue.number)).await {
        Err(ForgeError::NotFound(_)) => None,
        thread => Some(thread?),
    };
    let open = thread.as_ref().is_some_and(Thread::is_open);
    if open != issue.is_open {
        events.push(PlanEvent::IssueToggled { item: item.into(), open });
    }
    let edited = thread.as_ref().filter(|thread| digest(&thread.title, &thread.body) != issue.digest);
    let edit = edited.map(|thread| Edit { title: visible(&thread.title), body: visible(&thread.body) });
    if edit != issue.edit {
        events.push(PlanEvent::IssueEdited { item: item.into(), edit });
    }
    Ok(thread)
}

fn marker_of(run: &Run, item: &str) -> Marker {
    Marker::new(&format!("issue:{}:{item}", run.start.run))
}

/// A hash of what a person sees. A forge may store the text with other white space.
fn digest(title: &str, body: &str) -> String {
    let words: String = [visible(title), visible(body)].iter().flat_map(|text| text.split_whitespace()).collect();
    short_hash(words, 12)
}
