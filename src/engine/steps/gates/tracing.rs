//! Holds the tests that agents have named, for rules and for acceptance criteria, against what really
//! passed on the commit.

use forgecrew_crew::event::ChangeEvent;
use forgecrew_domain::plan::Coverage;

use super::suites::key_on_the_change;
use crate::engine::StepError;
use crate::engine::steps::prepare::pictures::media_type;
use crate::engine::steps::{Outcome, StepContext};

pub(crate) async fn trace(step: &mut StepContext<'_>, named: Vec<Coverage>) -> Result<Outcome, StepError> {
    let mirror = step.mirror().await?;
    let candidate = step.candidate()?;
    let tree = mirror.tree_of(&candidate.commit)?;
    let mut results = Vec::new();
    for run in candidate.tests.iter().flat_map(|tests| &tests.suites).filter(|_| !named.is_empty()) {
        match step.workspaces.test_results.get(&key_on_the_change(&run.suite, &run.inputs, &candidate.commit)) {
            Some(result) => results.push(result),
            None => return Ok(Outcome::of(ChangeEvent::TestResultsLost)),
        }
    }
    let cases: Vec<_> = results.iter().flat_map(|result| result.cases()).collect();

    let criteria = step.run.criteria();
    let lacks_its_screenshot = |claim: &Coverage| {
        let walked = criteria.iter().filter(|criterion| criterion.id == claim.rule).find_map(|it| it.walked.as_ref());
        let picture = walked.and_then(|walked| walked.picture());
        picture.is_some_and(|path| mirror.bytes(&tree, path).ok().and_then(|bytes| media_type(&bytes)).is_none())
    };
    let checked = |claim: Coverage| {
        let source = claim.path.as_deref().and_then(|path| mirror.skim(&tree, path));
        if source.is_some_and(|source| claim.has_passed(&source, &cases)) && !lacks_its_screenshot(&claim) {
            claim
        } else {
            Coverage { path: None, test: None, partly: None, ..claim }
        }
    };
    Ok(Outcome::of(ChangeEvent::Traced { coverage: named.into_iter().map(checked).collect() }))
}
