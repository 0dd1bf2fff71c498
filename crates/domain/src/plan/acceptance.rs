//! The acceptance criteria of an epic's stories, and what the acceptance tester found when it used the product.
//! **The doc comments on `Walk` and its parts are what a model reads.**

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Coverage, SCREENSHOTS_FOLDER, Story};
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criterion {
    /// The story's id and the criterion's number there, as in `S1.2`.
    pub id: String,
    pub story: String,
    pub story_title: Text,
    pub text: Text,
    /// `None` until it has been tried.
    pub walked: Option<WalkedCriterion>,
}

/// Hand in what you found, and your tests. They are run in a fresh checkout, and reviewed; if they are rejected, the result says why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Walk {
    /// For the commit's body: what your tests do, in a sentence or two
    pub summary: Text,
    /// The command of the product's own instructions with which you started it, as you ran it
    pub started_with: Text,
    /// For a person with a fresh clone, in Markdown: the few commands that install and start the product, and where it then is
    pub how_to_run: Text,
    /// One for each criterion
    pub criteria: Vec<WalkedCriterion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WalkedCriterion {
    pub id: String,
    /// Where a user meets it
    pub surface: Surface,
    pub result: WalkResult,
    /// What you did and what you saw. For a failure, the steps with which a developer sees it too
    pub seen: Text,
    /// If it passed: the file of the test that walks it
    pub path: Option<String>,
    /// That test's name, as the file has it
    pub test: Option<String>,
    /// If it passed on a page: the path of a screenshot that shows it
    pub screenshot: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Page,
    Api,
    Command,
    Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WalkResult {
    Passed,
    Failed,
    NoBrowser,
    CannotBeTried,
}

/// How a criterion stands on one commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CriterionState {
    /// The tester saw it hold, and its test has passed on this commit.
    Holds,
    /// The tester saw it hold, and no test bears that out.
    Unproved,
    Failed,
    NoBrowser,
    NotTried,
}

impl Criterion {
    /// None of them has been tried.
    pub fn all_of(story: &Story) -> impl Iterator<Item = Self> {
        story.acceptance.iter().zip(1..).map(|(text, number)| Self {
            id: format!("{}.{number}", story.id),
            story: story.id.clone(),
            story_title: story.title.clone(),
            text: text.clone(),
            walked: None,
        })
    }

    /// The test that the tester has named for it.
    pub fn claim(&self) -> Option<Coverage> {
        let walked = self.walked.as_ref().filter(|walked| walked.result == WalkResult::Passed)?;
        Some(Coverage { rule: self.id.clone(), path: walked.path.clone(), test: walked.test.clone(), partly: None })
    }

    pub fn has_failed(&self) -> bool {
        self.walked.as_ref().is_some_and(|walked| walked.result == WalkResult::Failed)
    }

    /// `passed` has the tests that have passed on the commit.
    pub fn state_with(&self, passed: &[Coverage]) -> CriterionState {
        match self.walked.as_ref().map(|walked| walked.result) {
            Some(WalkResult::Passed) if self.claim().is_some_and(|claim| passed.contains(&claim)) => {
                CriterionState::Holds
            }
            Some(WalkResult::Passed) => CriterionState::Unproved,
            Some(WalkResult::Failed) => CriterionState::Failed,
            Some(WalkResult::NoBrowser) => CriterionState::NoBrowser,
            Some(WalkResult::CannotBeTried) | None => CriterionState::NotTried,
        }
    }
}

impl Walk {
    /// What is missing, as sentences for the model. `commands` are those that the tester has run with success.
    pub fn problems(&self, criteria: &[Criterion], commands: &[String]) -> Vec<String> {
        let mut problems = Vec::new();
        for Criterion { id, .. } in criteria {
            match Vec::from_iter(self.criteria.iter().filter(|walked| walked.id == *id))[..] {
                [walked] => problems.extend(walked.problem()),
                _ => problems.push(format!("`criteria` needs exactly one entry for {id}.")),
            }
        }
        let command = self.started_with.trim();
        let was_started = !command.is_empty() && commands.iter().any(|run| run.contains(command));
        if !was_started && self.criteria.iter().any(|walked| walked.result == WalkResult::Passed) {
            problems.push(
                "No command that you ran with success holds `started_with`. Start the product by its own instructions, \
                 in a command that exits with 0 as a whole."
                    .into(),
            );
        }
        problems
    }

    /// The criteria, each with what was found.
    pub fn applied_to(&self, criteria: &[Criterion]) -> Vec<Criterion> {
        let with_its_result = |criterion: &Criterion| Criterion {
            walked: self.criteria.iter().find(|walked| walked.id == criterion.id).cloned(),
            ..criterion.clone()
        };
        criteria.iter().map(with_its_result).collect()
    }
}

impl WalkedCriterion {
    fn problem(&self) -> Option<String> {
        let id = &self.id;
        let is_given = |part: &Option<String>| part.as_ref().is_some_and(|text| !text.trim().is_empty());
        if self.seen.trim().is_empty() {
            Some(format!("Say in `seen` what you saw of {id}."))
        } else if self.result != WalkResult::Passed {
            None
        } else if !is_given(&self.path) || !is_given(&self.test) {
            Some(format!("{id} has passed, so it needs the `path` and the name of its `test`."))
        } else if self.surface == Surface::Page && self.picture().is_none() {
            Some(format!(
                "{id} is on a page, so it needs a `screenshot` from the browser: a .png in {SCREENSHOTS_FOLDER}, named with letters, \
                 digits, `-`, `_` and `.`."
            ))
        } else {
            None
        }
    }

    /// The path of its screenshot, if that is one that may stand in an address.
    pub fn picture(&self) -> Option<&str> {
        self.screenshot.as_deref().filter(|path| is_a_screenshot(path))
    }
}

pub fn is_a_screenshot(path: &str) -> bool {
    let name = path.strip_prefix(SCREENSHOTS_FOLDER).and_then(|name| name.strip_suffix(".png"));
    name.is_some_and(|name| {
        name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problems_of(entries: Value, started_with: &str) -> String {
        let criterion = json!({ "id": "S1.1", "story": "S1", "story_title": "Delete", "text": "It has a button." });
        let walk = json!({ "summary": "", "started_with": started_with, "how_to_run": "", "criteria": entries });
        let walk: Walk = serde_json::from_value(walk).unwrap();
        walk.problems(&[serde_json::from_value(criterion).unwrap()], &["flask run & sleep 1".into()]).join(" ")
    }

    #[test]
    fn a_pass_needs_its_evidence() {
        let passed = json!({ "id": "S1.1", "surface": "page", "result": "passed", "seen": "It is gone.", "path": "t.py", "test": "t",
            "screenshot": "docs/plans/screenshots/delete.png" });
        let with = |field: &str, value: Value| {
            let mut entry = passed.clone();
            entry[field] = value;
            json!([entry])
        };
        assert_eq!(problems_of(json!([passed]), "flask run"), "");
        assert_eq!(problems_of(with("result", json!("no_browser")), ""), "");
        for (entries, started_with, problem) in [
            (json!([]), "flask run", "exactly one entry for S1.1"),
            (json!([passed, passed]), "flask run", "exactly one entry for S1.1"),
            (json!([passed]), "python app.py", "Start the product"),
            (json!([passed]), " ", "Start the product"),
            (with("test", json!("")), "flask run", "its `test`"),
            (with("seen", json!(" ")), "flask run", "`seen`"),
            (with("screenshot", Value::Null), "flask run", "needs a `screenshot`"),
            (with("screenshot", json!("docs/plans/screenshots/a) [b](c.png")), "flask run", "needs a `screenshot`"),
        ] {
            assert!(problems_of(entries.clone(), started_with).contains(problem), "{entries}");
        }
    }
}
