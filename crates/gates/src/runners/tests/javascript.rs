//! `node --test`, jest and mocha, on one suite.

use super::*;

const SUITE: &str = r#"
const assert = require("assert");
describe("add", () => {
  it("adds up", () => console.log("ok 9 - printed"));
  it("adds up", () => assert.equal(1, 2));
  it("is new", () => assert.triple());
  it.skip("later", () => {});
});
"#;

const RESULTS: [&str; 4] = [
    "test/a.test.js > add > adds up: Passed",
    "test/a.test.js > add > adds up #2: Behaviour",
    "test/a.test.js > add > is new: MissingName",
    "test/a.test.js > add > later: Skipped",
];
const BROKEN: &str = "test/b.test.js: NotLoaded";

fn project(imports: &str) -> Project {
    Project::new(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("test/a.test.js", &format!("{imports}{SUITE}")),
        ("test/b.test.js", "require('./nothing');\n"),
    ])
}

#[test]
#[ignore = "needs Node.js 20 and npm"]
fn node_names_every_test() {
    let project = project(r#"const { describe, it } = require("node:test");"#);
    for command in ["npm test", "node --test --test-reporter=dot"] {
        assert_eq!(project.run(command).shown(), [&RESULTS[..], &[BROKEN]].concat(), "{command}");
    }
    let only = [wanted("test/a.test.js", "is new")];
    let ran = project.run_only("node --test", &only);
    assert_eq!(ran.shown(), RESULTS);
    assert_eq!(ran.matching(&only[0]), ["test/a.test.js > add > is new"]);

    let as_tap = project.run("node --test-reporter=tap test/a.test.js").shown();
    assert_eq!(as_tap, RESULTS.map(|line| line.replace("test/a.test.js > ", "")));
}

#[test]
#[ignore = "needs jest"]
fn slow_jest_names_every_test() {
    assert_eq!(project("").run("jest").shown(), [&RESULTS[..], &[BROKEN]].concat());
}

#[test]
#[ignore = "needs mocha"]
fn slow_mocha_names_every_test() {
    let project = project("");
    assert_eq!(project.run("mocha test/a.test.js").shown(), RESULTS);
    assert_eq!(
        project.run("mocha --no-warnings --bail test/a.test.js").shown(),
        [RESULTS[0], RESULTS[1], "incomplete"]
    );
    assert_eq!(project.run("mocha").shown(), [BROKEN, "incomplete"]);
}
