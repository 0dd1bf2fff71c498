//! `cargo test` and `go test`.

use super::*;

const LIBRARY: &str = r#"
/// ```
/// assert_eq!(1, 1);
/// ```
pub fn add() {}
mod inner;
#[test] fn fails() { println!("test printed ... ok\nfailures:\n    same"); panic!() }
#[test] #[ignore] fn later() {}
#[test] #[should_panic] fn same() { panic!() }
"#;

#[test]
fn slow_cargo_names_every_test_of_every_binary() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let project = Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'\n"),
        ("a/Cargo.toml", &manifest("a")),
        ("a/src/lib.rs", LIBRARY),
        ("a/src/inner.rs", "#[test] fn deep() {}"),
        ("b/Cargo.toml", &manifest("b")),
        ("b/src/lib.rs", "#[test] fn same() {}"),
    ]);
    let ran = project.run("cargo test -q --workspace");
    let expected = [
        "a/src/lib.rs - add: Passed",
        "fails (a/src/lib.rs): Behaviour",
        "inner::deep (a/src/lib.rs): Passed",
        "later (a/src/lib.rs): Skipped",
        "same (a/src/lib.rs): Passed",
        "same (b/src/lib.rs): Passed",
    ];
    assert_eq!(ran.shown(), expected);
    assert_eq!(ran.outcome.exit, Exit::Code(101));
    assert!(!ran.outcome.output.contains("\"reason\""));
    assert_eq!(ran.matching(&wanted("b/src/lib.rs", "same")), ["same (b/src/lib.rs)"]);
    assert_eq!(ran.matching(&wanted("a/src/inner.rs", "")), ["inner::deep (a/src/lib.rs)"]);

    let only = [wanted("a/src/inner.rs", "deep")];
    let ran = project.run_only("cargo test --workspace --lib -- --test-threads=1", &only);
    assert_eq!(ran.shown(), ["inner::deep (a/src/lib.rs): Passed"]);
    assert_eq!(ran.matching(&only[0]).len(), 1);

    let ran = project.run("echo '#[test] fn quits() { std::process::exit(0) }' > b/src/lib.rs; cargo test -p b --lib");
    assert_eq!(ran.reading, Reading::Silent { runner: "cargo test".into() });
    let ran = project.run("echo '#[test] fn new() { triple() }' > b/src/lib.rs; cargo test -p b --lib");
    assert_eq!(ran.shown(), ["b (lib test): NotLoaded", "incomplete"]);
    assert_eq!(project.run("cargo no-such test").reading, Reading::CannotStart { program: "no-such".into() });
}

const GO_SUITE: &str = r#"package a
import "testing"
func TestRows(t *testing.T) {
	t.Run("a b", func(t *testing.T) {})
	t.Run("wrong", func(t *testing.T) { t.Error(`got "1" <2>`) })
}
func TestLater(t *testing.T) { t.Skip() }
"#;

#[test]
#[ignore = "needs Go"]
fn slow_go_names_every_test() {
    let project = Project::new(&[
        ("go.mod", "module x.test/m\ngo 1.19\n"),
        ("a_test.go", GO_SUITE),
        ("b/b_test.go", "package b\nimport \"testing\"\nfunc TestNew(t *testing.T) { triple() }\n"),
    ]);
    let ran = project.run("go test ./...");
    let expected = [
        "x.test/m.TestLater: Skipped",
        "x.test/m.TestRows: Behaviour",
        "x.test/m.TestRows/a_b: Passed",
        "x.test/m.TestRows/wrong: Behaviour",
        "x.test/m/b: NotLoaded",
    ];
    assert_eq!(ran.shown(), expected);
    assert_eq!(ran.outcome.exit, Exit::Code(1));
    assert!(ran.outcome.output.contains("a_test.go:5: got \"1\" <2>\n"));
    assert_eq!(ran.matching(&wanted("b/b_test.go", "TestNew")), ["x.test/m/b"]);
    assert_eq!(ran.matching(&wanted("a_test.go", "")).len(), 4);

    let only = [wanted("a_test.go", "TestLater")];
    let ran = project.run_only("go test .", &only);
    assert_eq!(ran.shown(), ["x.test/m.TestLater: Skipped"]);
    assert_eq!(ran.matching(&only[0]).len(), 1);
}
