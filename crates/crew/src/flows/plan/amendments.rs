//! A change of mind after a plan has been approved: what it changes, and how it is taken back if people refuse it.

use forgecrew_domain::plan::{ArtifactKind, Artifacts, Execution, PlannedTask, Rule, Story};
use forgecrew_domain::run::UserComment;
use forgecrew_domain::text::Text;
use serde::Serialize;

use super::PlanState;
use super::state::{Milestones, PlanStage};

/// The plan as it stood when it was last approved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ApprovedBasis {
    pub artifacts: Artifacts,
    pub ready: Vec<Story>,
    pub milestones: Milestones,
    /// How many messages the planners had read by then, or have since dealt with and changed nothing.
    pub messages_read: usize,
}

/// How the plan now differs from that.
#[derive(Serialize)]
pub struct Amendment<'a> {
    /// What people have written to the planners since.
    pub words: &'a [UserComment],
    pub rules: Vec<RuleChange>,
    /// Those that are new or have changed.
    stories: Vec<&'a Story>,
    stories_removed: Vec<&'a Story>,
    earlier_criteria: Vec<&'a Text>,
    tasks: Vec<&'a PlannedTask>,
    tasks_removed: Vec<&'a PlannedTask>,
    has_a_new_architecture: bool,
    /// The budget, the developers, the scaffold, the environment or what can be built.
    has_new_terms: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RuleChange {
    pub id: String,
    /// `None` for a new rule.
    pub before: Option<Text>,
    /// `None` for one that is gone.
    pub after: Option<Text>,
}

fn rules_of(artifacts: &Artifacts) -> &[Rule] {
    artifacts.brief().map_or(&[], |brief| &brief.rules)
}

fn terms_of(execution: &Execution) -> impl PartialEq {
    let not_buildable: Vec<_> = execution.stories.iter().filter(|story| !story.buildable).collect();
    (execution.budget(), execution.parallelism, &execution.scaffold, not_buildable)
}

fn changes_between(before: &[Rule], after: &[Rule]) -> Vec<RuleChange> {
    let text_in = |rules: &[Rule], id: &str| rules.iter().find(|rule| rule.id == id).map(|rule| rule.text.clone());
    let gone = before.iter().filter(|rule| text_in(after, &rule.id).is_none());
    let all = after.iter().chain(gone).map(|Rule { id, .. }| RuleChange {
        id: id.clone(),
        before: text_in(before, id),
        after: text_in(after, id),
    });
    all.filter(|change| change.before != change.after).collect()
}

impl PlanState {
    pub(super) fn is_being_amended(&self) -> bool {
        self.approved.is_some() && self.stage() != PlanStage::Building
    }

    pub fn approved_rules(&self) -> Option<&[Rule]> {
        Some(rules_of(&self.approved.as_ref()?.basis.artifacts))
    }

    pub fn amendment(&self) -> Option<Amendment<'_>> {
        if !self.is_being_amended() {
            return None;
        }
        let approved = self.approved.as_ref()?;
        let basis = &approved.basis;
        let tasks = self.artifacts.execution().map_or(&[][..], |execution| &execution.tasks);
        Some(Amendment {
            words: self.words_behind_a_change(),
            rules: changes_between(rules_of(&basis.artifacts), rules_of(&self.artifacts)),
            stories: self.ready.iter().filter(|story| !basis.ready.contains(story)).collect(),
            stories_removed: basis.ready.iter().filter(|story| self.ready_story(&story.id).is_none()).collect(),
            earlier_criteria: basis.ready.iter().flat_map(|story| &story.acceptance).collect(),
            tasks: tasks.iter().filter(|task| !approved.execution.tasks.contains(task)).collect(),
            tasks_removed: approved
                .execution
                .tasks
                .iter()
                .filter(|old| tasks.iter().all(|it| it.id != old.id))
                .collect(),
            has_a_new_architecture: self.artifacts.architecture() != Some(&approved.design),
            has_new_terms: self.election() != approved.election.as_ref()
                || self.artifacts.architecture().is_some_and(|design| design.egress != approved.design.egress)
                || self
                    .artifacts
                    .execution()
                    .is_some_and(|execution| terms_of(execution) != terms_of(&approved.execution)),
        })
    }

    pub(super) fn words_behind_a_change(&self) -> &[UserComment] {
        self.approved.as_ref().map_or(&[], |approved| &self.messages.read[approved.basis.messages_read..])
    }

    /// A question that a planner has merely answered is no reason for a later change.
    pub(super) fn forget_words_that_changed_nothing(&mut self) {
        let is_settled = self.is_being_built()
            && self.awake().is_none()
            && self.planners.handoffs.is_empty()
            && self.question().is_none();
        if let Some(approved) = self.approved.as_mut()
            && is_settled
        {
            approved.basis.messages_read = self.messages.read.len();
        }
    }

    pub(super) fn basis_for_an_approval(&self) -> ApprovedBasis {
        ApprovedBasis {
            artifacts: self.artifacts.clone(),
            ready: self.ready.clone(),
            milestones: self.milestones.clone(),
            messages_read: self.messages.read.len(),
        }
    }

    pub(super) fn go_back_to_what_was_approved(&mut self) {
        use ArtifactKind::{Architecture, Backlog, Brief, Election, Execution};

        let Some(basis) = self.approved.as_mut().map(|approved| &mut approved.basis) else { return };
        for kind in [Brief, Backlog, Architecture, Election, Execution] {
            self.artifacts.restore(kind, &basis.artifacts);
        }
        self.issues.unwritten.retain(|item| self.ready.iter().all(|story| story.id != *item));
        self.ready.clone_from(&basis.ready);
        self.milestones = Milestones {
            documents_written_at: self.milestones.documents_written_at,
            decisions_documented: self.milestones.decisions_documented,
            ..basis.milestones.clone()
        };
        basis.messages_read = self.messages.read.len();
        self.planners.sent_back = None;
        for session in &mut self.planners.sessions {
            session.handed_to = None;
            session.has_a_change_been_refused = true;
        }
    }
}
