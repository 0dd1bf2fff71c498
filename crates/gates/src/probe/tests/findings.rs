//! What is said about a change to the tests, and what is not.

use super::{probe_of, proof_gate, removed_tests};
use crate::testing::{Files, GONE, Trees};
use forgecrew_domain::check::Level;

const ADDS: &str = "def test_adds():\n    assert add(1, 2) == 3\n    assert add(4, 5) == 9\n";
const IN_CLASS: &str = "class A(TestCase):\n    def test_adds(self):\n        self.assertEqual(add(1, 2), 3)\n        self.assertTrue(add(4, 5))\n";

#[track_caller]
fn check(trees: &Trees, base: Files, edits: Files, expected: &str) {
    let change = trees.change(base, edits);
    let doubts = probe_of(trees, &change).doubts;
    let rules: Vec<_> = doubts.iter().map(|doubt| doubt.rule.as_str()).collect();
    assert_eq!(rules.join(" "), expected, "{edits:#?}");
    assert!(
        doubts.iter().all(|doubt| (doubt.level == Level::Note) == ["altered", "not-proved"].contains(&&*doubt.rule))
    );
    let removed = doubts.into_iter().filter(|doubt| ["deleted", "skipped"].contains(&&*doubt.rule));
    assert_eq!(removed_tests(&change, &proof_gate()).unwrap(), Vec::from_iter(removed));
}

/// Each case replaces a text in the file.
#[track_caller]
fn check_edits(path: &str, old: &str, cases: &[(&str, &str, &str)]) {
    let trees = Trees::new();
    for (before, after, expected) in cases {
        assert!(old.contains(before), "{before}");
        check(&trees, &[(path, old)], &[(path, &old.replacen(before, after, 1))], expected);
    }
}

#[test]
fn a_skip_counts_if_it_stops_an_old_test_everywhere() {
    let cases = [
        ("def", "@pytest.mark.skip(reason='later')\ndef", "skipped"),
        ("def", "@pytest.mark.xfail\ndef", "skipped"),
        ("def", "@pytest.mark.skipif(True, reason='later')\ndef", "skipped"),
        ("def", "pytestmark = [pytest.mark.skip]\ndef", "skipped"),
        ("    assert", "    pytest.skip('later')\n    assert", "skipped"),
        ("def", "@pytest.mark.skipif(\n    sys.platform == 'win32', reason='no fork'\n)\ndef", ""),
        ("def", "@pytest.mark.xfail(PYPY, reason='slow')\ndef", ""),
        ("def", "@mark.parametrize('a', [1, param(2, marks=mark.skip)])\ndef", ""),
        ("    assert", "    if WINDOWS:\n        pytest.skip('no fork')\n    assert", ""),
        ("def", "@pytest.mark.skip\ndef test_new():\n    pass\ndef", ""),
        ("def", "# @pytest.mark.skip\ndef", ""),
    ];
    check_edits("test_a.py", ADDS, &cases);
    let cases = [("class", "@unittest.skip('later')\nclass", "skipped"), ("class", "@skipIf(WINDOWS, '')\nclass", "")];
    check_edits("test_a.py", IN_CLASS, &cases);
    let cases = [("fn", "#[ignore]\nfn", "skipped"), ("fn", "#[cfg_attr(miri, ignore)]\nfn", "")];
    check_edits("tests/a.rs", "#[test]\nfn a() {}\n", &cases);
    let cases = [("\tf", "\tt.Skip()\n\tf", "skipped"), ("\tf", "\tif short {\n\t\tt.Skip()\n\t}\n\tf", "")];
    check_edits("a_test.go", "func TestA(t *testing.T) {\n\tf()\n}\n", &cases);
    let cases = [
        ("it(", "it.skip(", "skipped"),
        ("it(", "it.only(", "skipped"),
        ("describe(", "xdescribe(", "skipped"),
        ("it(", "it.skipIf(windows)(", ""),
    ];
    check_edits("a.test.js", "describe('a', () => {\n  it('b', f);\n  it('c', g);\n});\n", &cases);
    let cases = [("@Test", "@Disabled @Test", "skipped"), ("@Test", "@DisabledOnOs(WINDOWS) @Test", "")];
    check_edits("ATest.java", "class A {\n  @Test void a() {}\n}\n", &cases);
}

#[test]
fn a_test_is_deleted_if_its_checks_are_nowhere_else() {
    let parametrized = "@mark.parametrize('a, b, total', [(1, 2, 3), (4, 5, 9)])\ndef test_all(a, b, total):\n    assert add(a, b) == total\n";
    let cases = [
        (ADDS, "", "deleted"),
        (ADDS, "def test_other():\n    assert add(7, 7) == 14\n    assert add(0, 0) == 0\n", "deleted"),
        ("test_adds", "not_a_test", "deleted"),
        ("test_adds", "test_sums", ""),
        ("test_adds():\n", "test_sums():\n    assert add(0, 0) == 0\n", ""),
        (ADDS, parametrized, ""),
        (ADDS, "def test_a():\n    assert add(1, 2) == 3\ndef test_b():\n    assert add(4, 5) == 9\n", ""),
    ];
    check_edits("test_a.py", ADDS, &cases);
    let into_mixin = IN_CLASS.replace("A(TestCase)", "Mixin") + "class A(Mixin, TestCase):\n    pass\n";
    let cases = [(IN_CLASS, &*into_mixin, ""), (IN_CLASS, "class A(Shared, TestCase):\n    pass\n", "")];
    check_edits("test_a.py", IN_CLASS, &cases);
    let overriding = "    def test_adds(self):\n        assert other()\n";
    check_edits("test_a.py", &format!("{IN_CLASS}class B(A):\n    x = 1\n{overriding}"), &[(overriding, "", "")]);

    let trees = Trees::new();
    check(&trees, &[("test_a.py", ADDS)], &[("test_a.py", GONE), ("tests/test_b.py", ADDS)], "");
    check(&trees, &[("test_a.py", ADDS)], &[("test_a.py", GONE), ("attic/a.py", ADDS)], "deleted");
    check(&trees, &[("test_a.c", "int main() { return f(); }")], &[("test_a.c", GONE)], "deleted");
    check(
        &trees,
        &[("tests/a.json", "[]"), ("tests/util.py", "A = 1")],
        &[("tests/a.json", GONE), ("tests/util.py", GONE)],
        "",
    );
}

#[test]
fn a_test_is_weakened_if_an_assertion_is_nowhere_else() {
    let (last, both) = ("    assert add(4, 5) == 9\n", ADDS.split_once('\n').unwrap().1);
    let cases = [
        (last, "", "weakened"),
        (last, "    # assert add(4, 5) == 9\n", "weakened"),
        (last, "    add(4, 5)\n", "weakened"),
        (last, "def test_new():\n    assert add(6, 6) == 12\n", "weakened"),
        (last, "def test_more():\n    assert add(4, 5) == 9\n", ""),
        (both, "    check(1, 2, 3)\n    check(4, 5, 9)\n", ""),
        (both, "    for a, b, total in CASES:\n        assert add(a, b) == total\n", ""),
        (both, "    assert (add(1, 2), add(4, 5)) == (3, 9)\n", ""),
        (last, "    assert (\n        add(4, 5)\n        == 9\n    )\n", ""),
    ];
    check_edits("test_a.py", ADDS, &cases);
    let check = "\tif f(1) != 2 {\n\t\tt.Errorf(\"bad\")\n\t}\n";
    let cases = [(check, "", "weakened"), (check, "\trequire.Equal(t, 2, f(1))\n", ""), ("bad", "wrong", "")];
    check_edits("a_test.go", &format!("func TestA(t *testing.T) {{\n{check}}}\n"), &cases);
    check_edits(
        "test_a.c",
        "int main() {\n  assert(f(1));\n  assert(f(2));\n}\n",
        &[("assert(f(2));", "", "weakened")],
    );
}

#[test]
fn a_test_is_altered_if_it_expects_something_else() {
    let cases = [
        ("== 9", "== 10", "altered"),
        ("== 9", "!= 9", "altered"),
        ("== 9", ">= 9", "altered"),
        (" == 9", "", "altered"),
        ("== 9", "== 9, 'a message'", ""),
        ("add(4, 5) == 9", "9 == add(4, 5)", ""),
        ("assert add(4, 5)", "total = add(4, 5)\n    assert total", ""),
        ("add(4, 5)", "calc.add(4, 5)", ""),
        ("add(4, 5)", "add(3, 6)", ""),
        ("== 9", "== NINE", ""),
    ];
    check_edits("test_a.py", ADDS, &cases);
    let cases = [
        ("self.assertEqual(add(1, 2), 3)", "assert add(1, 2) == 3", ""),
        ("self.assertTrue(add(4, 5))", "assert add(4, 5) is True", ""),
        ("assertTrue", "assertFalse", "altered"),
    ];
    check_edits("test_a.py", IN_CLASS, &cases);
    let cases = [("assert!(f(1) == 2)", "assert_eq!(f(1), 2, \"why\")", ""), ("== 2", "== 3", "altered")];
    check_edits("tests/a.rs", "#[test]\nfn a() {\n    assert!(f(1) == 2);\n}\n", &cases);
    let cases = [("toBe('a')", "toEqual(\"a\")", ""), (".toBe", ".not.toBe", "altered")];
    check_edits("a.test.js", "it('a', () => {\n  expect(f()).toBe('a');\n});\n", &cases);

    let cases = [("\\u25E6", "\\u25e6", ""), ("\\e", "\\\\e", ""), ("E6", "E7", "altered")];
    check_edits("test_a.py", "def test_a():\n    expected = '\\e\\u25E6'\n    assert f() == expected\n", &cases);

    let test = "def test_a():\n    with pytest.raises(OldError, match='old_name'):\n        f()\n";
    let source = "class OldError: pass\ndef old_name(): pass\n";
    let [new_test, new_source] = [test, source].map(|text| text.replace("Old", "New").replace("old", "new"));
    let (trees, base) = (Trees::new(), [("test_a.py", test), ("a.py", source)]);
    check(&trees, &base, &[("test_a.py", &new_test), ("a.py", &new_source)], "");
    check(&trees, &base, &[("test_a.py", &test.replace("Old", "New"))], "altered");
}
