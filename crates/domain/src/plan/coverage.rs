//! The test that an agent names for a rule or an acceptance criterion, and whether a runner's report bears that out.

use serde::{Deserialize, Serialize};

use crate::test_report::cases::{Status, TestCase, WantedTest};

// A reviewer writes this, and reads the doc comments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Coverage {
    /// Its id
    pub rule: String,
    /// The file of a test that checks it. Leave out if none does
    pub path: Option<String>,
    /// That test's name, as the file has it
    pub test: Option<String>,
    /// True if it checks only a part of the rule
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partly: Option<bool>,
}

impl Coverage {
    /// Whether `source`, the text of its file, has the test, and every case of that test has passed.
    pub fn has_passed(&self, source: &str, cases: &[&TestCase]) -> bool {
        let (Some(path), Some(test)) = (&self.path, &self.test) else { return false };
        // A runner's name for a test may begin with a module's and a class's, and end with its parameters.
        let function = test.split('[').next().unwrap_or(test);
        let Some(name) = function.rsplit([':', '.', '>']).map(str::trim).find(|part| !part.is_empty()) else {
            return false;
        };
        let wanted = [test, name].map(|it| WantedTest { file: Some(path.clone()), function: Some(it.to_owned()) });
        // Some runners know nothing smaller than a file.
        let is_its_own = |case: &&&TestCase| {
            case.name == *test || case.name == *path || wanted.iter().any(|wanted| wanted.matches(case))
        };
        let own: Vec<_> = cases.iter().filter(is_its_own).collect();
        (source.contains(name) || test == path)
            && !own.is_empty()
            && own.iter().all(|case| case.status == Status::Passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_report::cases::FailureKind;

    #[test]
    fn a_test_counts_only_if_it_is_in_its_file_and_has_passed() {
        let case = |name: &str, status| TestCase {
            name: name.into(),
            function: name.split('[').next().unwrap().into(),
            file: name.split_once("::").map(|(file, _)| file.into()),
            status,
            failed_parts: 0,
        };
        let cases = [
            case("t/test_a.py::test_adds", Status::Passed),
            case("t/test_a.py::Sums::test_rounds[1]", Status::Passed),
            case("t/test_a.py::test_skipped", Status::Skipped),
            case("t/test_a.py::test_mixed[1]", Status::Passed),
            case("t/test_a.py::test_mixed[2]", Status::Failed(FailureKind::Behaviour)),
            case("t/test_b.py::test_elsewhere", Status::Passed),
            case("t/whole.sh", Status::Passed),
        ];
        let source = "test_adds test_rounds test_skipped test_mixed test_never_run test_elsewhere checks";
        for (path, test, has_passed) in [
            ("t/test_a.py", "test_adds", true),
            ("t/test_a.py", "t/test_a.py::test_adds", true),
            ("t/test_a.py", "Sums.test_rounds", true),
            ("t/test_a.py", "Sums::test_rounds[1]", true),
            ("t/whole.sh", "checks", true),
            ("t/whole.sh", "t/whole.sh", true),
            ("t/whole.sh", "made_up", false),
            ("t/test_a.py", "test_skipped", false),
            ("t/test_a.py", "test_mixed", false),
            ("t/test_a.py", "test_never_run", false),
            ("t/test_a.py", "test_elsewhere", false),
            ("t/test_a.py", "", false),
        ] {
            let claim = Coverage { rule: "R1".into(), path: Some(path.into()), test: Some(test.into()), partly: None };
            assert_eq!(claim.has_passed(source, &Vec::from_iter(&cases)), has_passed, "{test} in {path}");
        }
    }
}
