use super::comparison::LostTest;
use super::*;
use crate::change::{FileChange, FileStatus};
use crate::check::Level;
use crate::gate::{Finding, Patterns};
use crate::testing::result;

/// `changed` is a path, or two with `>` between them for a rename, and then the lines of its patch, all parted by `|`.
/// `deleted` is a test that its source is seen to have lost.
fn judge(base: &str, change: &str, changed: &str, deleted: Option<&str>) -> (Verdict, Comparison) {
    let (path, lines) = changed.split_once('|').unwrap_or((changed, "-old|+new"));
    let patch = format!("@@ -1 +1 @@\n{}\n", lines.replace('|', "\n")).into();
    let (from, path, status) = match path.split_once('>') {
        Some((from, "")) => (None, from, FileStatus::Deleted),
        Some((from, to)) => (Some(from.into()), to, FileStatus::Renamed),
        None => (None, path, FileStatus::Modified),
    };
    let files = [FileChange { path: path.into(), from, status, added: 1, removed: 1, patch }];
    let finding = |name| Finding::new("deleted", Level::Warning, None, None, name, &format!("`{name}` is deleted."));
    let (removed, test_files) = (Vec::from_iter(deleted.map(finding)), Patterns::new(&["t*.py".into()]));
    let edits = Edits { files: &files, test_files: &test_files, removed: &removed, may_have_further_steps: true };
    let base = (base != "none").then(|| result(base));
    result(change).judge(base.as_ref(), &edits)
}

#[test]
fn a_pass_needs_exit_code_0_no_failure_a_test_and_the_tests_of_the_base() {
    use Verdict::*;
    let cases = [
        ("0 one", "0 one two", Passed),
        ("none", "0 one", Passed),
        ("1 !one", "0 one", Passed),
        ("0 one", "1 !one", Failed),
        // A pipe has swallowed the exit code.
        ("0 one", "0 !one", Failed),
        ("0 one", "1 one", Failed),
        ("0 one", "timeout one ...", Failed),
        ("0 one", "0", NoTests),
        ("5", "5", NoTests),
        ("0 one", "0 ~one", NoTests),
        // The code under test has ended the process.
        ("0 one two", "0 one ...", NoReport),
        ("0 one", "0 silent", NoReport),
        ("none", "0 silent", NoReport),
        ("0 one", "0 unknown", NoReport),
        ("0 one two", "0 one", TestsMissing),
        ("0 one two", "0 one ~two", TestsMissing),
        ("0 one ~two", "0 one", Passed),
        ("0 unknown", "0 unknown", PassedUnread),
        ("0 unknown", "1 unknown", Failed),
        ("0 silent", "0 silent", PassedSilently),
        ("0 unwritten", "0 unwritten", NoReport),
        ("0 at_1200", "0 at_1201", Passed),
        ("0 one", "1 unbuilt", BuildFailed),
        ("127 missing", "127 missing", CannotStart),
        ("0 one", "127 missing", Failed),
    ];
    for (base, change, expected) in cases {
        assert_eq!(judge(base, change, "code.py", None).0, expected, "{base} -> {change}");
    }
}

#[test]
fn a_red_base_neither_blocks_a_good_change_nor_hides_a_new_failure() {
    use Verdict::*;
    let cases = [
        ("1 one !two", "1 one !two three", NoNewFailures),
        ("1 one !two", "1 !one !two", Failed),
        ("1 one !two", "1 !one two", Failed),
        ("1 one !two[a] two[b]", "1 one two[a] !two[b]", Failed),
        ("1 one !two", "1 one !!!two", Failed),
        ("1 one !!!two", "1 one !two", NoNewFailures),
        // The red row is gone, and the other has taken its name.
        ("1 one !two[row0] two[row1]", "1 one !two[row0]", Failed),
        ("1 one !two[row0]", "1 one !two[row0] two[row1]", NoNewFailures),
        ("1 one ?u.py", "1 one ?u.py", NoNewFailures),
        ("1 one !two", "1 ?t.py", Failed),
        ("1 one !two", "139 one !two", Failed),
        ("1 one !two", "1 silent", Failed),
        ("1 one !two three", "1 one !two", TestsMissing),
        // What comes after the old failure has not been tried.
        ("1 one !two ...", "1 one !two ...", FailsLikeTheBase),
        ("1 !one", "1 !one", FailsLikeTheBase),
        ("1 one", "1 one", FailsLikeTheBase),
        ("1 unknown", "1 unknown", FailsLikeTheBase),
        ("1 unbuilt", "1 unbuilt", FailsLikeTheBase),
    ];
    for (base, change, expected) in cases {
        assert_eq!(judge(base, change, "code.py", None).0, expected, "{base} -> {change}");
    }
}

#[test]
fn an_old_failure_is_followed_to_a_renamed_file_and_does_not_vouch_for_another_language() {
    let (base, moved) = ("1 one !two", "1 tu.py::one !tu.py::two");
    assert_eq!(judge(base, moved, "t.py>tu.py", None).0, Verdict::NoNewFailures);
    assert_eq!(judge(base, moved, "tu.py", None).0, Verdict::Failed);
    assert_eq!(judge(base, base, "web/app.js", None).0, Verdict::FailsLikeTheBase);
}

#[test]
fn a_failure_that_the_base_has_only_by_chance_excuses_nothing() {
    let mut base = result("1 one !two");
    base.forget_failures_that_passed_in(&result("0 two"));
    assert!(base.failed_names().is_empty());
}

#[test]
fn a_lost_test_is_named_unless_it_has_only_moved_or_been_renamed() {
    let cases = [
        ("0 one", "t.py", Some("two"), "t.py::two Gone"),
        ("0 one ~two[a] ~two[b]", "t.py|+@mark.skipif(WINDOWS)", None, "t.py::two Skipped"),
        ("0 one ~two[a] ~two[b]", "t.py|+# A note.", None, "t.py::two Skipped unexplained"),
        ("0 one ~two[a] ~two[b]", "code.py|+raise SkipTest", None, "t.py::two Skipped unexplained"),
        ("0 one", "t.py|+# A note.", None, "t.py::two Gone unexplained"),
        ("0 one", "t.py", None, "t.py::two Gone unexplained"),
        ("0 one", "code.py|-def two():", None, "t.py::two Gone unexplained"),
        ("0 one", "t__init__.py>", None, "t.py::two Gone unexplained"),
        ("0 one three[a] three[b]", "data/two.txt>data/three.txt", None, ""),
        ("0 one two[a]", "code.py", None, "t.py::two FewerCases"),
        ("0 one two[c] two[d]", "code.py", None, ""),
        ("0 one renamed", "t.py|-def two():|+def renamed():", None, ""),
        ("0 one another", "t.py", Some("two"), "t.py::two Gone"),
        ("0 one tu.py::two[a] tu.py::two[b]", "t.py|-def two():", None, ""),
        ("0 one another", "code.py", None, "t.py::two Gone unexplained"),
        ("0 one", "tu.py", None, "t.py::two Gone unexplained"),
    ];
    for (change, changed, deleted, expected) in cases {
        let shown = |it: &LostTest| {
            format!("{} {:?}{}", it.test.function, it.loss, if it.is_explained { "" } else { " unexplained" })
        };
        let (_, comparison) = judge("0 one two[a] two[b]", change, changed, deleted);
        assert_eq!(comparison.lost.iter().map(shown).collect::<Vec<_>>().join(", "), expected, "{change}");
    }
}

#[test]
fn an_old_test_that_the_base_did_not_reach_is_not_taken_for_a_new_one() {
    let functions = |tests: &[NamedTest]| tests.iter().map(|it| it.function.to_string()).collect::<Vec<_>>().join(" ");
    let (_, comparison) = judge("1 !one[a] ?u.py", "0 one[a] one[b] two u.py::three", "code.py", None);
    assert_eq!(functions(&comparison.added), "t.py::one t.py::two");
    assert_eq!(functions(&comparison.mended), "t.py::one u.py::three");
}
