use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::runtime::{Builder, Runtime};

use super::*;
use forgecrew_git::testing::{Project, sh};
use forgecrew_sandbox::testing::workspace_of;
use forgecrew_sandbox::workspace::Folder;

const CODE: &str =
    r"mkdir src; printf 'def add(a, b):\n    return a - b\n\n\ndef sub(a, b):\n    return a - b\n' > src/calc.py";

struct Fixture {
    folder: Folder,
    dir: PathBuf,
    limit: usize,
    runtime: Runtime,
    _project: Project,
}

impl Fixture {
    fn new(script: &str) -> Self {
        let project = Project::new("");
        let (folder, dir) = workspace_of(&project);
        sh(&dir, script);
        Self {
            folder,
            dir,
            limit: 32 << 10,
            runtime: Builder::new_current_thread().build().unwrap(),
            _project: project,
        }
    }

    /// The outputs, one after another.
    fn check(&self, tools: impl IntoIterator<Item = FileTool>) -> String {
        let outputs = tools.into_iter().map(|tool| {
            let output = self.runtime.block_on(perform(&self.folder, &tool, self.limit));
            assert!(output.text.len() <= self.limit);
            format!("{}: {}", if output.is_error { "error" } else { "ok" }, output.text.replace('\t', "→"))
        });
        outputs.collect::<Vec<_>>().join("\n")
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap()
    }
}

fn read(path: &str) -> FileTool {
    FileTool::Read(ReadFile { path: path.into(), start_line: None, end_line: None })
}

fn read_lines(path: &str, start: usize, end: usize) -> FileTool {
    FileTool::Read(ReadFile { path: path.into(), start_line: Some(start), end_line: Some(end) })
}

fn write(path: &str, content: &str) -> FileTool {
    FileTool::Write(WriteFile { path: path.into(), content: content.into() })
}

fn edit(path: &str, old: &str, new: &str) -> FileTool {
    FileTool::Edit(EditFile { path: path.into(), old: old.into(), new: new.into(), replace_all: None })
}

fn edit_all(path: &str, old: &str, new: &str) -> FileTool {
    FileTool::Edit(EditFile { path: path.into(), old: old.into(), new: new.into(), replace_all: Some(true) })
}

fn search(pattern: &str, path: Option<&str>) -> FileTool {
    FileTool::Search(Search { pattern: pattern.into(), path: path.map(Into::into), ignore_case: None, context: None })
}

#[test]
fn a_long_file_comes_in_pages_and_a_match_with_its_neighbours() {
    let fixture = Fixture::new("seq 1000 > n");
    assert!(fixture.check([read("n")]).ends_with("400→400\n[Lines 1 to 400 of 1000. Read on with start_line=401.]"));
    assert!(fixture.check([read_lines("n", 1, 1000)]).ends_with("1000→1000"));
    let near =
        FileTool::Search(Search { pattern: "^(1|500)$".into(), path: None, ignore_case: None, context: Some(1) });
    assert_eq!(fixture.check([near]), "ok: n:1\n1→1\n2→2\nn:500\n499→499\n500→500\n501→501");
}

#[test]
fn a_read_is_numbered_and_says_how_to_go_on() {
    let fixture = Fixture { limit: 320, ..Fixture::new("seq 100 > n") };
    let reads = [
        read("n"),
        read_lines("./n", 0, 1),
        read_lines("/workspace/n", 99, 500),
        read_lines("n", 101, 102),
        read_lines("n", 5, 4),
    ];
    assert_snapshot!(fixture.check(reads), @r"
    ok: 1→1
    2→2
    3→3
    4→4
    5→5
    [Lines 1 to 5 of 100. Read on with start_line=6.]
    ok: 1→1
    [Lines 1 to 1 of 100. Read on with start_line=2.]
    ok: 99→99
    100→100
    [Lines 99 to 100 of 100.]
    error: start_line is 101, but the last line is 100.
    error: end_line (4) must not be less than start_line (5).
    ");
}

#[test]
fn what_is_no_plain_text_is_explained() {
    let fixture = Fixture::new(
        r"mkdir d; touch empty; printf 'a\0' > bin; printf 'caf\351' > latin; printf '\357\273\277a\r\n' > dos; ln -s d link",
    );
    fs::File::create(fixture.dir.join("huge")).unwrap().set_len(12_000_000).unwrap();
    let paths = ["/workspace", "d/", "empty", "bin", "latin", "dos", "huge", "/workspaces/a", "dos/a"];
    assert_snapshot!(fixture.check(paths.map(read)), @r"
    ok: `.` is a folder:
    .git/
    bin
    d/
    dos
    empty
    huge
    latin
    link -> d
    ok: `d/` is an empty folder.
    ok: `empty` is empty.
    error: `bin` is a binary file of 2 bytes. Use a command such as `file` or `od` on it.
    ok: 1→caf�
    [The file is not UTF-8: � stands for other bytes, and only a command can change it.]
    ok: 1→a
    error: `huge` has 12 MB, more than the 10 MB that a file tool handles. Use a command such as `head`, `grep` or `sed` on it.
    error: `/workspaces/a` leads outside the workspace; use a path inside it, such as `src/main.py`.
    error: `dos/a` cannot exist, because one of its folders is a file.
    ");
}

#[test]
fn a_missing_file_gets_near_names() {
    let paths = ["calc.py", "src/Clac.py", "src/calc.rs", "scr", "nothing.txt"];
    assert_snapshot!(Fixture::new(CODE).check(paths.map(read)), @r"
    error: `calc.py` does not exist. Did you mean `src/calc.py`?
    error: `src/Clac.py` does not exist. Did you mean `src/calc.py`?
    error: `src/calc.rs` does not exist. Did you mean `src/calc.py`?
    error: `scr` does not exist. Did you mean `src`?
    error: `nothing.txt` does not exist. Read `.` or another folder to list it, or use search.
    ");
}

#[test]
fn long_lines_are_clipped_and_the_limit_always_holds() {
    let mut fixture = Fixture::new("");
    fs::write(fixture.dir.join("long"), format!("{0}needle{0}", "é".repeat(3000))).unwrap();
    let output = fixture.check([read("long"), search("needle", None)]);
    assert_snapshot!(output.replace(&"é".repeat(20), ""), @r"
    ok: 1→[5006 characters cut]
    ok: long:1:[2960 characters cut]needleééééééééééééééééé[2923 characters cut]
    ");
    for limit in [0, 1, 20, 21, 22, 23, 400] {
        fixture.limit = limit;
        fixture.check([read("long"), search("needle", None), edit("long", "x", "y")]);
    }
}

#[test]
fn a_write_says_when_it_will_not_be_published() {
    let fixture = Fixture::new(r"echo '*.log' > .gitignore; printf '\357\273\277a\r\n' > dos; mkdir d");
    let paths = ["new/a.py", "new/a.py", "dos", "a.log", "node_modules/a.js", ".git/config", "d", "../a", "dos/a"];
    assert_snapshot!(fixture.check(paths.map(|path| write(path, "x\ny\n"))), @r"
    ok: Created `new/a.py` (2 lines).
    ok: Replaced `new/a.py` (2 lines).
    ok: Replaced `dos` (2 lines, with CRLF line endings as before).
    ok: Created `a.log` (2 lines). This file will not be published: a .gitignore covers it. If it belongs in the change, edit that .gitignore.
    ok: Created `node_modules/a.js` (2 lines). This file will not be published: it counts as a tool's cache or an installed package.
    error: `.git/config` belongs to git's own data, which cannot be written; change the project's files instead.
    error: `d` is a folder; give the path of a file.
    error: `../a` leads outside the workspace; use a path inside it, such as `src/main.py`.
    error: `dos/a` cannot exist, because one of its folders is a file.
    ");
    assert_eq!(fixture.text("dos"), "\u{feff}x\r\ny\r\n");
}

#[test]
fn an_edit_shows_its_result_and_keeps_the_mode() {
    let fixture = Fixture::new(&format!("{CODE}; chmod +x src/calc.py"));
    let edits = [
        edit("src/calc.py", "add(a, b):\n    return a - b", "add(a, b):\n    return a + b"),
        edit_all("src/calc.py", "(a, b)", "(\n    a, b)"),
    ];
    assert_snapshot!(fixture.check(edits), @r"
    ok: Edited `src/calc.py`.
    1→def add(a, b):
    2→    return a + b
    3→
    4→
    ok: Edited `src/calc.py` in 2 places.
    1→def add(
    2→    a, b):
    --
    4→
    5→
    6→def sub(
    7→    a, b):
    ");
    sh(&fixture.dir, "test -x src/calc.py");
}

#[test]
fn an_edit_that_cannot_be_made_says_why() {
    let fixture = Fixture::new(&format!(r"{CODE}; printf 'caf\351' > latin; echo aaa > a"));
    let before = fixture.text("src/calc.py");
    let olds = [
        "a - b",
        "def sub(a, b):\n\treturn a-b",
        "1\tdef add(a, b):",
        "def sub(x, y):\n    return x - y",
        "import os",
        "",
        "new",
    ];
    let others = [
        edit("src/calc.py", "def plus(a, b):", "def add(a, b):"),
        edit("a", "aa", "b"),
        edit("latin", "caf", "tea"),
        edit("src", "a", "b"),
    ];
    assert_snapshot!(fixture.check(olds.map(|old| edit("src/calc.py", old, "new")).into_iter().chain(others)), @r"
    error: `src/calc.py` was not changed: `old` occurs 2 times. Quote more of the lines around the one you mean, or set replace_all.
    1→def add(a, b):
    2→    return a - b
    3→
    --
    4→
    5→def sub(a, b):
    6→    return a - b
    error: `src/calc.py` was not changed: `old` differs from this passage only in white space. The file is indented with spaces. Copy it exactly:
    5→def sub(a, b):
    6→    return a - b
    error: `src/calc.py` was not changed: `old` starts its lines with line numbers, which are not part of the file. Leave out each number and the tab after it, in `new` as well.
    error: `src/calc.py` was not changed: `old` is not in it. The nearest passage is:
    5→def sub(a, b):
    6→    return a - b
    error: `src/calc.py` was not changed: `old` is not in it, nor is anything like it. Read the file again, or use search.
    error: `src/calc.py` was not changed: `old` is empty. To add text, quote a line beside the place; or use write_file.
    error: `src/calc.py` was not changed: `old` and `new` are the same.
    error: `src/calc.py` was not changed: `old` is not in it. `new` is, so the edit may have been made already. The nearest passage is:
    1→def add(a, b):
    error: `a` was not changed: `old` occurs 2 times. Quote more of the lines around the one you mean, or set replace_all.
    1→aaa
    error: `latin` was not changed: it is not UTF-8 text, so an edit could corrupt it. Use a command that keeps its encoding.
    error: `src` is a folder; give the path of a file.
    ");
    assert_eq!(fixture.text("src/calc.py"), before);
}

#[test]
fn an_edit_keeps_each_lines_ending() {
    let fixture = Fixture::new("");
    for (before, old, new, after) in [
        ("a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"),
        ("a\nb\r\nc\n", "b\n", "x\ny\n", "a\nx\r\ny\r\nc\n"),
        ("a\r\nb", "b", "x\ny", "a\r\nx\r\ny"),
        ("a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"),
        ("a\rb\n", "b", "x", "a\rx\n"),
        ("a\r\nb\n3\r\nc\nd\r\n", "a\nb\n3\nc\nd", "a\nb\n4\n5\nc\nd", "a\r\nb\n4\r\n5\r\nc\nd\r\n"),
    ] {
        fs::write(fixture.dir.join("f"), before).unwrap();
        fixture.check([edit("f", old, new)]);
        assert_eq!(fixture.text("f"), after);
    }
    fs::write(fixture.dir.join("f"), "a\r\nb\n3\r\nc\nd\r\n").unwrap();
    fixture.check([FileTool::Write(WriteFile { path: "f".into(), content: "z\na\nb\n4\nc\nd\n".into() })]);
    assert_eq!(fixture.text("f"), "z\r\na\r\nb\n4\r\nc\nd\r\n");
}

#[test]
fn a_search_covers_the_project_or_what_is_named() {
    let fixture = Fixture::new(
        r"mkdir .ci out src; echo out > .gitignore; printf 'hit\r\n' | tee z.py .ci/run out/a.py src/b.py src/a.rs; printf 'hit\0' > bin",
    );
    let paths =
        [None, Some("./src/"), Some("*.py"), Some("/workspace/src/*.{rs,go}"), Some("out"), Some("*.c"), Some("srcs")];
    assert_snapshot!(fixture.check(paths.map(|path| search("^hit$", path))), @r"
    ok: .ci/run:1:hit
    src/a.rs:1:hit
    src/b.py:1:hit
    z.py:1:hit
    ok: src/a.rs:1:hit
    src/b.py:1:hit
    ok: src/b.py:1:hit
    z.py:1:hit
    ok: src/a.rs:1:hit
    ok: out/a.py:1:hit
    ok: `*.c` covers no text file that can be searched.
    error: `srcs` does not exist. Did you mean `src`?
    ");
}

#[test]
fn a_search_explains_a_bad_pattern_no_match_and_what_was_cut() {
    let fixture = Fixture { limit: 360, ..Fixture::new(CODE) };
    let patterns = ["add(", "add(a, b)", "ADD", r"b\):\n", "mul", "."];
    assert_snapshot!(fixture.check(patterns.map(|pattern| search(pattern, None))), @r"
    error: regex parse error:
        add(
           ^
    error: unclosed group
    To find this text as it is, search for `add\(`.
    ok: No match in 1 file. The pattern is a regular expression; the plain text is found by `add\(a, b\)`.
    ok: No match in 1 file. There are matches with ignore_case.
    ok: No match in 1 file. A pattern is matched against one line at a time.
    ok: No match in 1 file. Git-ignored files are searched only when `path` names them or their folder.
    ok: src/calc.py:1:def add(a, b):
    src/calc.py:2:    return a - b
    [The first 2 of 4 matching lines. Narrow the pattern or the path.]
    ");
}

#[test]
fn a_file_with_crlf_and_a_bom_is_edited_like_a_clean_one() {
    let fixture = Fixture::new("");
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let config =
        ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(text in "[aé \n]{0,12}\n", old in "[aé \n]{1,3}", new in "[bé\n]{0,3}", all: bool)| {
        let edited = |content: &str| {
            fs::write(fixture.dir.join("f"), content).unwrap();
            (fixture.check([if all { edit_all("f", &old, &new) } else { edit("f", &old, &new) }]), fixture.text("f"))
        };
        let (output, result) = edited(&text);
        prop_assert_eq!(&result, &if output.starts_with("ok") { text.replace(&old, &new) } else { text.clone() });
        prop_assert_eq!(edited(&windows(&text)), (output, windows(&result)));
    });
}
