//! A fix's rounds and its part in a plan, as the templates read them.

use std::collections::BTreeSet;

use forgecrew_domain::follow::{CarriedWork, Conclusion, FollowUpReason, Openness, Round};
use forgecrew_domain::plan::{Coverage, Criterion, CriterionState, Rule, StackedCommit};
use forgecrew_domain::pull_template::{self, Section};
use forgecrew_domain::run::Person;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::FixState;
use super::description::Account;
use crate::Run;
use crate::run::ReminderState;

#[derive(Serialize)]
pub(crate) struct FollowUpView<'a> {
    round: Option<&'a Round>,
    /// What people have asked for, and no round has taken up.
    requests_not_begun: Vec<&'a FollowUpReason>,
    unread_from: BTreeSet<&'a str>,
    replies: Vec<&'a Text>,
    left_as_it_is: Option<&'a Text>,
    conclusion: Option<Conclusion>,
    /// What the pull request says, or is about to say, of the whole change.
    account: Option<Account>,
    new_description: Option<&'a Text>,
    /// The round ends with a comment of its own.
    has_an_ending_comment: bool,
    salvaging: bool,
    can_be_salvaged: bool,
    carried: Option<&'a CarriedWork>,
    is_draft: bool,
    is_theirs: bool,
    openness: Openness,
    is_held: bool,
    #[serde(rename = "patience")]
    reminder: ReminderState,
}

impl<'a> FollowUpView<'a> {
    pub(crate) fn of(run: &'a Run) -> Self {
        let fix = run.fix();
        Self {
            round: fix.filter(|fix| !fix.rounds.is_quiet).and_then(|fix| fix.rounds.current.as_ref()),
            requests_not_begun: fix
                .into_iter()
                .flat_map(|fix| fix.rounds.stopped.iter().flatten().chain(&fix.rounds.reasons))
                .filter(|reason| reason.asker().is_some() && !reason.only_points_to_comments())
                .collect(),
            unread_from: fix.map(FixState::writers_of_unread_comments).unwrap_or_default(),
            replies: fix.into_iter().flat_map(|fix| fix.rounds.replies.values()).collect(),
            left_as_it_is: fix.and_then(|fix| fix.draft.left_as_it_is.as_ref()),
            conclusion: run.conclusion(),
            account: fix
                .and_then(|fix| fix.pull_request.account.clone().or_else(|| fix.account_after(run.candidate()))),
            new_description: fix.and_then(|fix| fix.draft.description.as_ref()),
            has_an_ending_comment: fix.is_some_and(|fix| super::notices::ending_post(run, fix).is_some()),
            salvaging: fix.is_some_and(|fix| fix.draft.salvaging.is_some()),
            can_be_salvaged: run.can_be_salvaged() && !run.start.repo.is_local(),
            carried: fix.and_then(|fix| fix.draft.carried.as_ref()),
            is_draft: fix.is_some_and(|fix| fix.pull_request.is_draft),
            is_theirs: fix.is_some_and(|fix| fix.pull_request.is_theirs),
            openness: run.openness(),
            is_held: run.is_held(),
            reminder: run.thread.reminder,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct AssignmentView<'a> {
    job: &'a str,
    /// The number of the plan's issue.
    parent: u64,
    approver: Option<&'a Person>,
    #[serde(rename = "is_as_given")]
    uses_plan_files: bool,
    rules: &'a [Rule],
    coverage: &'a [Coverage],
    /// The number of its own issue, if it asks in the plan's.
    issue: Option<u64>,
    joins_a_stack: bool,
    epic: Option<EpicView<'a>>,
}

#[derive(Serialize)]
struct EpicView<'a> {
    commits: &'a [StackedCommit],
    criteria: Vec<CriterionView>,
    how_to_run: &'a Text,
    contradicted: &'a [String],
    /// A developer has changed the work since it was walked.
    was_changed: bool,
}

#[derive(Serialize)]
pub(crate) struct CriterionView {
    #[serde(flatten)]
    criterion: Criterion,
    state: CriterionState,
    /// The address of its screenshot, once the commit is pushed.
    picture_url: Option<String>,
}

impl CriterionView {
    pub(crate) fn new(criterion: Criterion, passed: &[Coverage], files_url: Option<&str>) -> Self {
        let state = criterion.state_with(passed);
        let picture = criterion.walked.as_ref().and_then(|walked| walked.picture());
        let picture = if state == CriterionState::Holds { picture } else { None };
        let picture_url = files_url.zip(picture).map(|(folder, path)| format!("{folder}/{path}"));
        Self { criterion, state, picture_url }
    }
}

impl<'a> EpicView<'a> {
    fn of(run: &'a Run, passed: &[Coverage]) -> Option<Self> {
        let epic = run.start.assignment.as_ref()?.epic.as_ref()?;
        let all_files = run.prepared.as_ref().and_then(|prepared| prepared.files_url.as_ref());
        let files_url = all_files.zip(run.candidate()).map(|(url, candidate)| format!("{url}{}", candidate.commit));
        let view_of = |criterion| CriterionView::new(criterion, passed, files_url.as_deref());
        Some(Self {
            commits: &run.stack()?.commits,
            criteria: run.criteria().into_iter().map(view_of).collect(),
            how_to_run: &epic.how_to_run,
            contradicted: &epic.contradicted,
            was_changed: run.lead().is_some(),
        })
    }
}

impl<'a> AssignmentView<'a> {
    pub(crate) fn of(run: &'a Run) -> Option<Self> {
        let assignment = run.start.assignment.as_ref()?;
        let coverage = run.change().map_or(&[][..], |change| &change.coverage);
        Some(Self {
            job: &assignment.job,
            parent: assignment.parent.number(),
            approver: assignment.approver.as_ref(),
            uses_plan_files: run.uses_plan_files() && !run.publishes_an_epic(),
            rules: assignment.epic.as_ref().map_or(&assignment.rules, |epic| &epic.rules),
            coverage,
            issue: if run.asking_thread() == run.reply_thread() { None } else { Some(run.start.thread.number()) },
            joins_a_stack: run.joins_a_stack(),
            epic: EpicView::of(run, coverage),
        })
    }
}

/// The repository's template with the developer's words in it.
pub(crate) fn filled_template(run: &Run) -> Vec<Section> {
    match (run.pull_template(), run.fix()) {
        (Some(template), Some(fix)) if fix.change.candidate.is_some() && !is_on_a_persons_branch(run, fix) => {
            pull_template::fill(template, &fix.draft.template)
        }
        _ => Vec::new(),
    }
}

fn is_on_a_persons_branch(run: &Run, fix: &FixState) -> bool {
    fix.pull_request.is_theirs && run.round().is_some_and(|round| round.head.branch.is_some())
}
