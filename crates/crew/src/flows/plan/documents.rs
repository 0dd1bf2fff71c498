//! A product's documents. They are made from the logs of its plans alone, and nothing reads them back.

use forgecrew_domain::chore::NewFile;
use forgecrew_domain::plan::{Artifacts, DOCUMENTS_FOLDER, Product, Story, ThreatsToAStory};
use forgecrew_domain::text::Text;

use super::view::PlanView;
use super::{PlanState, messages};
use crate::{Render, Run};

impl PlanState {
    /// What it has added to the product. `None` until some of its work is merged.
    pub fn merged_part_of_the_product(&self) -> Option<Product> {
        let basis = &self.approved.as_ref()?.basis;
        let has_merged_work = self.children.iter().any(|child| child.is_merged && !child.models_threats());
        if has_merged_work { Some(self.part_of_the_product(&basis.artifacts, &basis.ready)) } else { None }
    }

    fn part_of_the_product(&self, artifacts: &Artifacts, stories: &[Story]) -> Product {
        let mut threats = Vec::new();
        for model in self.artifacts.threats().into_iter().flat_map(|threats| &threats.models) {
            if let Some(story) = stories.iter().find(|story| story.id == model.story) {
                threats.push(ThreatsToAStory { title: story.title.clone(), threats: model.threats.clone() });
            }
        }
        Product {
            briefs: Vec::from_iter(artifacts.brief().cloned()),
            architecture: artifacts.architecture().cloned(),
            election: artifacts.election().cloned(),
            threats,
            decisions: self.all_decisions().cloned().collect(),
            rfcs: self.artifacts.rfcs().map(|all| all.rfcs.clone()).unwrap_or_default(),
            ..Product::default()
        }
    }
}

/// What earlier plans have built, with all that this one has filed.
pub(super) fn product(run: &Run, plan: &PlanState) -> Product {
    let mut product = run.prepared.as_ref().and_then(|prepared| prepared.memory.product.clone()).unwrap_or_default();
    product.amend(plan.part_of_the_product(&plan.artifacts, &plan.ready));
    product
}

pub fn all(run: &Run, plan: &PlanState) -> Vec<NewFile> {
    let product = product(run, plan);
    let view = &PlanView::of(run, plan);
    let locale = run.locale();
    let mut files = Vec::new();
    let mut add = |name: &str, text: Text| {
        files.push(NewFile { path: format!("{DOCUMENTS_FOLDER}/{name}"), text: format!("{text}\n").into() })
    };
    if plan.artifacts.brief().is_none() {
        return Vec::new();
    }
    add("brief.md", messages::BriefDocument(view).render_in(locale));
    add("rules.md", messages::RulesDocument(view).render_in(locale));
    if plan.artifacts.architecture().is_some() {
        add("architecture.md", messages::ArchitectureDocument(view).render_in(locale));
    }
    let has_records = product.architecture.as_ref().is_some_and(|design| !design.decisions.is_empty());
    if has_records || !product.rfcs.is_empty() || !product.decisions.is_empty() {
        add("decisions.md", messages::DecisionsDocument(view).render_in(locale));
    }
    if !product.threats.is_empty() {
        add("threats.md", messages::ThreatsDocument(view).render_in(locale));
    }
    if let Some(prototype) = plan.artifacts.prototype() {
        add("prototype.html", messages::PrototypePage { prototype }.render());
    }
    files
}
