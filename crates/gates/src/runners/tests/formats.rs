//! Each format, and each judgement about text, as a table.

use super::*;

fn roots() -> Roots {
    Roots(vec!["/work".into()])
}

fn check_file(text: &str, expected: &[&str]) {
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let reading = read_report_file(&text, &roots()).map(|run| Reading::Named(combine(vec![run], &roots())));
        assert_eq!(show(&reading.unwrap_or(Reading::Unknown)), expected, "{text}");
    }
}

fn read_output(command: &str, code: i32, output: &str) -> Reading {
    read(command, &[], &CommandOutcome { exit: Exit::Code(code), output: output.into(), millis: 0 }, None, "/work")
}

#[test]
fn reads_tap() {
    let from_perl = "ok 1 - issue \\#3\nnot ok 2 - adds\n#   Failed test 'adds'\nok 3 # skip no net\n\
                     not ok 4 - soon # TODO x\n# Subtest: rows\n    ok 1 - one\n    ok 2\n    1..2\nok 5 - rows\n1..5\n";
    let cases: &[(&str, &[&str])] = &[
        (
            from_perl,
            &[
                "adds: Behaviour",
                "issue #3: Passed",
                "rows > one: Passed",
                "rows > test 2: Passed",
                "soon: Skipped",
                "test 3: Skipped",
            ],
        ),
        ("1..2\nok 1 fixes #4\nnoise\nok 2 fixes #4\n", &["fixes #4: Passed", "fixes #4 #2: Passed"]),
        ("1..1\nok 1 a\n1..1\nnot ok 1 b\n# t.sh: 3: triple: not found\n", &["a: Passed", "b: MissingName"]),
        ("not ok 1 a\n  ---\n  out: |\n    ok 1 quoted\n  ...\n1..1\n", &["a: Behaviour"]),
        ("1..2\nok 1 a\n", &["a: Passed", "incomplete"]),
        ("1..1\nok 1 a\nok 2 b\n", &["a: Passed", "b: Passed", "incomplete"]),
        ("1..1\nok 1 a\nBail out! no database\n", &["a: Passed", "incomplete"]),
        ("TAP version 13\nok 1 a\n", &["a: Passed", "incomplete"]),
        ("1..0 # SKIP nothing here\n", &[]),
        ("ok so far\nokay\n1..5 are numbers\n", &["Unknown"]),
    ];
    for (text, expected) in cases {
        check_file(text, expected);
    }
}

#[test]
fn reads_junit() {
    let from_pytest = r#"<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">
        <testsuite name="pytest" errors="0" failures="1" skipped="1" tests="3" time="0.068">
        <testcase classname="test_j" name="test_p[a b]" time="0.004" />
        <testcase classname="test_j" name="test_n" time="0.001">
        <failure message="ModuleNotFoundError: No module named 'nothing'">E   ModuleNotFoundError</failure></testcase>
        <testcase classname="test_j" name="test_x" time="0.000"><skipped type="pytest.xfail" message="" /></testcase>
        </testsuite></testsuites>"#;
    check_file(from_pytest, &["test_j.test_n: MissingName", "test_j.test_p[a b]: Passed", "test_j.test_x: Skipped"]);
    assert_eq!(read_report_file(from_pytest, &roots()).unwrap().cases[0].function, "test_j.test_p");

    let coloured = "<testsuite name='s'><testcase name='a'><error>\x1b[31mno</error></testcase></testsuite>";
    check_file(coloured, &["s.a: Behaviour"]);
    check_file("<testsuite><testcase name='a'/><testc", &["incomplete"]);
    check_file(&format!("<testsuite>{}", "<a>".repeat(100_000)), &["incomplete"]);
    check_file("<project><testcase name='a'/></project>", &["Unknown"]);
}

#[test]
fn reads_trx() {
    let report = r#"<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
        <UnitTestResult testId="1" testName="Adds" outcome="Passed" />
        <UnitTestResult testId="2" testName="Calc.Sums.Rows(a: 1)" outcome="Failed" />
        <UnitTestResult testId="3" testName="Later" outcome="NotExecuted" /></Results><TestDefinitions>
        <UnitTest id="1"><TestMethod className="Calc.Sums" name="Adds" /></UnitTest>
        <UnitTest id="2"><TestMethod className="Calc.Sums" name="Rows" /></UnitTest>
        </TestDefinitions><ResultSummary outcome="Failed" /></TestRun>"#;
    let results = ["Calc.Sums.Adds: Passed", "Calc.Sums.Rows(a: 1): Behaviour", "Later: Skipped"];
    check_file(report, &results);
    let aborted = report.replace(r#"Summary outcome="Failed""#, r#"Summary outcome="Aborted""#);
    check_file(&aborted, &[&results[..], &["incomplete"]].concat());
}

#[test]
fn reads_the_events_of_go() {
    let event = |action: &str, test: &str| format!("{{\"Action\":\"{action}\",\"Package\":\"m\"{test}}}\n");
    let (first, second) = (r#","Test":"TestA""#, r#","Test":"TestB""#);
    let start = event("run", first) + &event("pass", first);
    check_file(&(start.clone() + &event("pass", "")), &["m.TestA: Passed"]);
    check_file(
        &(start.clone() + "FAIL\tn [build failed]\n" + &event("pass", "")),
        &["m.TestA: Passed", "n: NotLoaded"],
    );
    let died = start + &event("run", second) + &event("fail", "");
    check_file(&died, &["m.TestA: Passed", "m.TestB: Behaviour", "incomplete"]);
}

#[test]
fn checks_the_text_of_libtest_against_its_counts() {
    let passed = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n";
    let failed =
        "test a ... FAILED\n\nfailures:\n    a\n\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured\n";
    let cases: &[(String, &[&str])] = &[
        (format!("test a ... noise\nok\n{passed}"), &["a (t.rs): Passed"]),
        (format!("running 1 test\ntest inner ... ok\n{passed}test a ... ok\n{passed}"), &["a (t.rs): Passed"]),
        (format!("test printed ... ok\ntest a ... ok\n{passed}"), &["incomplete"]),
        (format!("test a ... FAILED\n\nfailures:\n{passed}"), &["a (t.rs): Behaviour", "incomplete"]),
        (format!("{failed}\nerror: test failed, to rerun pass `--lib`\n"), &["a (t.rs): Behaviour", "incomplete"]),
        ("\nerror: test failed, to rerun pass `--lib`\n".into(), &["t.rs: Behaviour", "incomplete"]),
    ];
    for (rest, expected) in cases {
        let output = format!("     Running t.rs (target/debug/deps/t-1f)\n\nrunning 1 test\n{rest}");
        assert_eq!(show(&read_output("/opt/cargo test", 0, &output)), *expected, "{rest}");
    }
}

#[test]
fn a_cargo_within_a_failed_test_is_not_ours() {
    let log = "/work\n{\"executable\":\"/t/a-1\",\"target\":{\"src_path\":\"/work/a/lib.rs\"}}\n     \
               Running unittests lib.rs (/t/a-1)\nrunning 1 test\ntest a ... FAILED\nfailures:\n---- a stdout ----\n     \
               Running unittests lib.rs (/t/b-2)\nrunning 1 test\ntest b ... ok\n\
               test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n\
               failures:\n    a\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured\n";
    assert_eq!(show(&Reading::Named(libtest::read_log(log, &roots()))), ["a (a/lib.rs): Behaviour"]);
}

#[test]
fn tells_a_missing_name_from_wrong_behaviour() {
    let missing = [
        "ImportError: cannot import name 'triple' from 'calc'",
        "AttributeError: module 'calc' has no attribute 'triple'",
        "AttributeError: 'Number' object has no attribute 'triple'",
        "TypeError: add() got an unexpected keyword argument 'base'",
        "TypeError: add() takes 2 positional arguments but 3 were given",
        "TypeError: calc.triple is not a function",
        "Error: Cannot find module './triple'",
    ];
    let wrong = [
        "AttributeError: 'NoneType' object has no attribute 'real'",
        "AttributeError: 'str' object has no attribute 'decode'",
        "AssertionError: 'ImportError: no' != ''",
        "Failed: DID NOT RAISE <class 'ImportError'>",
        "TypeError: unsupported operand type(s) for +: 'int' and 'str'",
        "UnboundLocalError: cannot access local variable 'total'",
        "",
    ];
    for (reasons, kind) in [(missing, FailureKind::MissingName), (wrong, FailureKind::Behaviour)] {
        for reason in reasons {
            assert_eq!(reasons::failed_with(reason), Status::Failed(kind), "{reason}");
        }
    }
}

#[test]
fn says_why_there_is_no_report() {
    let cannot_start = |program: &str| Reading::CannotStart { program: program.into() };
    let silent = |runner: &str| Reading::Silent { runner: runner.into() };
    let cases = [
        ("pytest", 127, "bash: line 90: pytest: command not found\n", cannot_start("pytest")),
        ("make test", 2, "make: pytest: No such file or directory\n", cannot_start("pytest")),
        ("make test", 2, "/usr/bin/python3: No module named pytest\n", cannot_start("pytest")),
        ("npm test", 127, "sh: 1: jest: not found\n", cannot_start("jest")),
        ("./t.js", 127, "/usr/bin/env: ‘node’: No such file or directory\n", cannot_start("node")),
        ("cargo nextest run", 101, "error: no such command: `nextest`\n", cannot_start("nextest")),
        ("uv run pytest", 2, "error: Failed to spawn: `pytest`\n", cannot_start("pytest")),
        ("make test", 2, "make: ./run.sh: No such file or directory\n", Reading::Unknown),
        ("python3 -m checks", 1, "/usr/bin/python3: No module named checks\n", Reading::Unknown),
        ("make test", 0, "sh: 1: gcc: not found\n", Reading::Unknown),
        ("cd a && A=1 uv run --frozen python -m pytest", 0, "3 passed in 0.1s\n", silent("pytest")),
        ("timeout 60 go test ./...", 0, "", silent("go test")),
        ("uv pip install pytest && cat pytest.ini && ./check", 0, "", Reading::Unknown),
    ];
    for (command, code, output, expected) in cases {
        assert_eq!(read_output(command, code, output), expected, "{command}: {output}");
    }
}

#[test]
fn output_with_its_middle_cut_is_incomplete() {
    let output = forgecrew_domain::text::clip(&format!("1..1\n{}ok 1 a\n", "#\n".repeat(100)), 40).into_owned();
    assert_eq!(show(&read_output("sh t.sh", 0, &output)), ["a: Passed", "incomplete"]);
}

#[test]
fn names_hold_nothing_of_the_checkout() {
    let name = "test[/work/data-/home/work/x-<Row at 0x7f00c0ffee10>]";
    assert_eq!(roots().stable_name(name), "test[data-/home/work/x-<Row>]");
}

#[test]
fn matches_wanted_tests() {
    // The wanted file and function; the case's function and file; whether they match.
    let ran = [
        ("t/a.py", "test_x", "t/a.py::test_x", "t/a.py", true),
        ("t/a.py", "test_x", "t/a.py::test_xy", "t/a.py", false),
        ("t/a.py", "test_x", "t/b.py::test_x", "t/b.py", false),
        ("t/a.py", "t/a.py::A::test_x", "t/a.py::B::test_x", "t/a.py", false),
        ("t/base.py", "Base::test_x", "t/a.py::A::test_x", "t/base.py", true),
        ("t/a.py", "", "t/a.py::A::test_x", "t/base.py", true),
        ("t/test_a.py", "", "test_a.A.test_x", "t/base.py", true),
        ("t/test_a.py", "A::test_x", "test_a.A.test_x", "t/test_a.py", true),
        ("t/test_a.py", "", "test_b.A.test_x", "t/test_b.py", false),
        ("src/test/java/a/SumTest.java", "", "a.SumTest.adds", "", true),
        ("src/test/java/a/SumTest.java", "adds", "a.SumTest.adds", "", true),
        ("a.test.js", "adds %i", "a.test.js > sum > adds 3", "a.test.js", true),
        ("a.test.js", "adds", "a.test.js > sum > adds up", "a.test.js", false),
        ("src/a/mod.rs", "adds", "a::tests::adds::case_1 (src/lib.rs)", "src/lib.rs", true),
        ("src/b.rs", "", "a::tests::adds (src/lib.rs)", "src/lib.rs", false),
    ];
    let not_loaded = [
        ("t/a.py", "test_x", "t/a.py", "t/a.py", true),
        ("t/b.py", "test_x", "t/a.py", "t/a.py", false),
        ("", "t/a.py::test_x", "t/a.py", "t/a.py", true),
        ("t/a.py", "", "t/conftest.py", "t/conftest.py", true),
        ("a_test.go", "TestA", "m", ".", true),
        ("a/b/b_test.go", "TestB", "m/a", "a", false),
        ("src/a.rs", "adds", "calc (lib test)", "", true),
    ];
    for (cases, status) in [(&ran[..], Status::Passed), (&not_loaded[..], Status::Failed(FailureKind::NotLoaded))] {
        for &(wanted_file, wanted_function, function, file, expected) in cases {
            let case = TestCase {
                name: function.into(),
                function: function.into(),
                file: wanted(file, "").file,
                status,
                failed_parts: 0,
            };
            assert_eq!(wanted(wanted_file, wanted_function).matches(&case), expected, "{wanted_function}: {function}");
        }
    }
}
