//! What the crew's pull request says of its change, as commits are added to it.

use forgecrew_domain::ids::{CommitId, ThreadId};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Description;
use serde::Serialize;

use super::{FixState, messages};
use crate::gating::Candidate;
use crate::run::view::RunView;
use crate::{Render, Run};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Account {
    pub summary: Text,
    /// The commits that were pushed after `summary` was written.
    pub later: Vec<LaterCommit>,
    /// The person's pull request whose commits it has too.
    pub copied_from: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LaterCommit {
    commit: CommitId,
    title: Text,
    summary: Text,
}

impl FixState {
    /// What the pull request is to say once the work at hand is delivered, with this commit or with none.
    pub(super) fn account_after(&self, candidate: Option<&Candidate>) -> Option<Account> {
        let round = self.rounds.current.as_ref();
        let Some(mut account) = self.pull_request.account.clone() else {
            let copied_from = round.map(|round| round.pull);
            return Some(Account { summary: candidate?.summary.clone(), later: Vec::new(), copied_from });
        };
        if let Some(description) = &self.draft.description {
            account.summary = description.clone();
            account.later.clear();
        } else if let Some(Candidate { commit, title, summary, .. }) = candidate
            && !round.is_some_and(|round| round.is_only_an_update())
        {
            account.later.push(LaterCommit { commit: commit.clone(), title: title.clone(), summary: summary.clone() });
        }
        Some(account)
    }
}

/// The whole description, with the evidence on the run's candidate.
pub fn of(run: &Run) -> Description {
    Description {
        key: format!("pull:{}", run.start.run),
        text: messages::PullDescription(RunView::of(run)).render_in(run.locale()),
        closes: if let ThreadId::Issue(number) = run.start.thread { Some(number) } else { None },
    }
}

/// For a round that has changed only the description. The evidence is still that on the commit before it.
pub(super) fn after_a_round_with_no_commit(run: &Run, fix: &FixState) -> Option<Description> {
    // There was no card, on which someone could have seen that it gives nothing away.
    if fix.draft.description.is_none() || run.confidential {
        return None;
    }
    let pushed =
        fix.change.earlier.clone().filter(|earlier| Some(&earlier.commit) == fix.pull_request.pushed.as_ref())?;
    let mut shown = run.clone();
    shown.with_change(|change| change.candidate = Some(pushed));
    Some(of(&shown))
}
