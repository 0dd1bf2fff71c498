//! The red/green proof.

use serde_json::json;

use super::branch_off;
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::reply::{call, report_blocked, report_done, write};
use crate::support::util::holds;

const BUGGY: (&str, &str) = ("add.py", "def add(a, b):\n    return abs(a) + b\n");
const MENDED: (&str, &str) = ("add.py", "def add(a, b):\n    return a + b\n");
const OLD: &str =
    "    def test_old(self):\n        self.assertEqual(add(1, 1), 2)\n        self.assertTrue(add(2, 0))\n";
const TELLING: &str = "    def test_negative(self):\n        self.assertEqual(add(-1, 1), 0)\n";
const VACUOUS: &str = "    def test_zero(self):\n        self.assertEqual(add(0, 1), 1)\n";

fn suite(tests: &[&str]) -> String {
    format!("import unittest\nfrom add import add\n\nclass T(unittest.TestCase):\n{}", tests.concat())
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_check_says_how_strong_the_evidence_is() {
    let desk = branch_off(&[BUGGY, ("test_add.py", &suite(&[OLD]))]).await;
    let new_name = ("add.py", "def add(a, b):\n    return a + b\nplus = add\n");
    let skipped = format!("    @unittest.skip('later')\n{OLD}");
    let weakened = OLD.rsplit_once("        self").unwrap().0;
    let commented = ("add.py", "def add(a, b):\n    \"\"\"Adds.\"\"\"\n    return abs(a) + b  # For now.\n");
    let on_one_platform = format!("    @unittest.skipIf(__import__('os').name == 'nt', 'POSIX')\n{OLD}");
    let skipped_new = format!("    @unittest.skip('later')\n{TELLING}");
    let cases: [(_, _, _, &[&str]); 12] = [
        (MENDED, suite(&[OLD, TELLING, VACUOUS]), "passed: proved", &[]),
        (MENDED, suite(&[OLD, VACUOUS]), "warned: vacuous", &["test_add.py:8 proves-nothing"]),
        (MENDED, suite(&[OLD]), "warned: untested", &[]),
        (MENDED, suite(&[OLD, &skipped_new]), "warned: not_tried", &[]),
        (new_name, suite(&[OLD, VACUOUS]).replace("import add", "import add, plus"), "passed: new_code", &[]),
        (MENDED, suite(&[TELLING]), "passed: proved", &["test_add.py:0 deleted"]),
        (MENDED, suite(&[TELLING, &skipped]), "passed: proved", &["test_add.py:0 skipped"]),
        (MENDED, suite(&[TELLING, &on_one_platform]), "passed: proved", &[]),
        (MENDED, suite(&[TELLING, &OLD.replace("test_old", "test_renamed")]), "passed: proved", &[]),
        (MENDED, suite(&[weakened, TELLING]), "warned: proved", &["test_add.py:5 weakened"]),
        (BUGGY, suite(&[OLD, VACUOUS]), "not_applicable: only_tests", &[]),
        (commented, suite(&[OLD]), "not_applicable: only_comments", &[]),
    ];
    for (code, tests, verdict, findings) in cases {
        desk.start_again();
        let output = desk.propose(&[code, ("test_add.py", &tests)]).await;

        assert_eq!((output.code, output.verdict("proof")), (Some(0), verdict.into()), "{tests}");
        assert_eq!([output.findings("tests"), output.findings("proof")].concat(), findings, "{tests}");
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn data_stays_for_the_proof_and_only_the_changed_tests_are_run() {
    let notes = tempfile::TempDir::new().unwrap();
    let noting = format!("    def test_other(self):\n        open({:?}, 'a').write('x')\n", notes.path().join("ran"));
    let reading = "    def test_cases(self):\n        for a, b, total in eval(open('cases.json').read()):\n            \
                   self.assertEqual(add(a, b), total)\n";
    let desk = branch_off(&[BUGGY, ("test_add.py", &suite(&[&noting]))]).await;
    let change = async |cases| {
        desk.propose(&[MENDED, ("test_add.py", &suite(&[&noting, reading])), ("cases.json", cases)]).await
    };

    assert_eq!(change("[[2, 0, 2]]").await.verdict("proof"), "warned: vacuous");
    assert_eq!(change("[[-1, 1, 0]]").await.verdict("proof"), "passed: proved");

    // On the base and on each change, and once to see whether the new data makes an old test fail.
    assert!(std::fs::read(notes.path().join("ran")).unwrap().len() <= 4);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_repository_can_hold_people_to_the_proof_too() {
    let desk =
        branch_off(&[BUGGY, ("test_add.py", &suite(&[OLD])), (".crew/config.toml", "gates.proof.mode = 'block'")])
            .await;

    desk.propose(&[(".crew/config.toml", ""), ("README.md", "")]).await.says(0, &[]);
    desk.propose(&[MENDED]).await.says(1, &["✗ proof: Nothing is proved"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn tests_inside_a_rust_file_are_run_on_the_old_code_where_they_can_be() {
    let source = |code: &str, test: &str| {
        format!("{code}\n\n#[cfg(test)]\nmod tests {{\n    use super::*;\n\n    #[test]\n    fn {test}\n}}\n")
    };
    let manifest = ("Cargo.toml", "[package]\nname = 'add'\nedition = '2021'\n");
    let old = source("pub fn add(a: i8, b: i8) -> i8 { a - b }", "adds() {\n        add(0, 0);\n    }");
    let settings = (".crew/config.toml", "test = 'cargo test --offline --lib'\nsetup = []");
    let desk = branch_off(&[manifest, settings, ("src/lib.rs", &old)]).await;
    let code = "mod more;\npub fn add(a: i8, b: i8) -> i8 { a + b }";
    let new = source(code, "adds() {\n        assert_eq!(add(2, 3), 5);\n    }");
    desk.project
        .commit(&[("src/lib.rs", &new), ("src/more.rs", &source("fn more() {}", "runs() {\n        more();\n    }"))]);

    let output = desk.gate(&["--json", "--sandbox", "bubblewrap"]).await;

    output.says(
        0,
        &[
            "1 test fails without the change and passes with it, three times each: `tests::adds (src/lib.rs)`",
            "did not run on the base",
        ],
    );
    assert_eq!(output.findings("proof"), ["src/more.rs:8 not-proved"]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn an_agents_fix_needs_a_test_that_fails_first() {
    let script = [
        write(MENDED.0, MENDED.1).and(write("test_add.py", &suite(&[OLD, VACUOUS]))),
        report_done(),
        write("test_add.py", &suite(&[OLD, TELLING])),
        report_done(),
    ];
    let desk = Desk::with(&[BUGGY, ("test_add.py", &suite(&[OLD]))], script).await;

    desk.run(&["--autopilot"]).await.says(0, &["1 test fails without the change"]);

    holds(&desk.results()[1], &["Not accepted", "Nothing is proved", "`T::test_zero` passes without the change"]);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_reviewer_can_record_why_no_test_can_fail_first() {
    for (reason, status) in [("It only renames a variable.", "done"), ("N/A", "blocked")] {
        let verdict = json!({ "verdict": "approved", "summary": "Fine.", "no_test_reason": reason });
        let script = Script::new([write(MENDED.0, MENDED.1), report_done(), report_blocked("No test.")])
            .reviewer(move |_| call("submit_verdict", verdict.clone()));
        let desk = Desk::with(&[BUGGY, ("test_add.py", &suite(&[OLD]))], script).await;

        let output = desk.run(&["--autopilot"]).await;

        assert_eq!(output.last_json()["status"], status);
        assert_eq!(output.stderr.contains("why no test can fail first: It only renames"), status == "done");
    }
}
