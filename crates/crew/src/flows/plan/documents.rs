//! A plan's documents. They are made from its log alone, and nothing reads them back.

use forgecrew_domain::chore::NewFile;
use forgecrew_domain::text::Text;

use super::view::PlanView;
use super::{PlanState, messages};
use crate::flows::fix::naming::slug;
use crate::{Render, Run};

const FILLER_WORDS: &str = "a an and for i my of our that the to want we with";

/// Each plan has a folder of its own, so that it overwrites neither another's documents nor a person's.
pub fn folder(run: &Run) -> String {
    let start = &run.start;
    let number = if start.repo.is_local() { start.run.to_string() } else { start.thread.number().to_string() };
    let is_filler = |word: &&str| FILLER_WORDS.split(' ').any(|filler| word.eq_ignore_ascii_case(filler));
    let words: Vec<_> = start.task.title.split_whitespace().filter(|word| !is_filler(word)).collect();
    format!("docs/plans/{}", [vec![number], slug(&words.join(" "))].concat().join("-"))
}

pub fn all(run: &Run, plan: &PlanState) -> Vec<NewFile> {
    let artifacts = &plan.artifacts;
    let view = &PlanView::of(run, plan);
    let locale = run.locale();
    let mut files = Vec::new();
    let mut add = |name: &str, text: Text| {
        files.push(NewFile { path: format!("{}/{name}", folder(run)), text: format!("{text}\n").into() })
    };
    if artifacts.brief().is_some() {
        add("brief.md", messages::BriefDocument(view).render_in(locale));
        add("rules.md", messages::RulesDocument(view).render_in(locale));
    }
    if artifacts.architecture().is_some() {
        add("architecture.md", messages::ArchitectureDocument(view).render_in(locale));
    }
    let has_records = artifacts.architecture().is_some_and(|design| !design.decisions.is_empty());
    if has_records || artifacts.rfcs().is_some() || plan.all_decisions().next().is_some() {
        add("decisions.md", messages::DecisionsDocument(view).render_in(locale));
    }
    if artifacts.threats().is_some() {
        add("threats.md", messages::ThreatsDocument(view).render_in(locale));
    }
    if let Some(prototype) = artifacts.prototype() {
        add("prototype.html", messages::PrototypePage { prototype }.render());
    }
    files
}
