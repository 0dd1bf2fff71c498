//! Comments, strings and definitions in each language.

use proptest::prelude::*;

use super::super::code::Code;
use super::super::inline;
use super::super::language::Language;
use super::super::suite::TestFile;
use forgecrew_domain::decoding::lossy_text_of;

fn as_on_windows(source: &str) -> String {
    let saved = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    lossy_text_of(saved.as_bytes()).into_owned()
}

#[test]
fn tells_comments_from_code() {
    // Each file is compared with itself, with `X` replaced.
    let comments = [
        ("a.py", "x = '#'  # X\n"),
        ("a.py", "'''X'''\ndef f(\n    a,\n):\n    r\"\"\"X\n\n    >>> f(1)\n    1\n\n    X\n    \"\"\"\n"),
        ("a.py", "x = f\"{a['\"']} {{\"  # type: X\n"),
        ("a.rs", "/// X\n/// ```\n/// f();\n/// ```\n/// X\nfn f<'a>(c: &'a u8) { g('\"'); } /* a /* b */ X */\n"),
        ("a.rs", "const A: &str = r#\"\"\\\"#; // X\n"),
        ("a.go", "var a = `\\` // X\n"),
        ("a.ts", "const a = /[/\"]/g, b = `${c(`'`)}`; // X\nd = e / f; /* X */\n"),
        ("a.c", "int a = 1'000; char b = '\"'; // X\n"),
        ("A.java", "/** X */\nString a = \"\"\"\n\" \"\"\"; // X\n"),
        ("a.cs", "var a = @\"\\\"; // X\n"),
        ("a.rb", "a = <<~END\n  it's\nEND\n# X\n"),
        ("a.sh", "echo $# \\' '\\' # X\n"),
    ];
    let code = [
        ("a.py", "x = '# X'\n"),
        ("a.py", "x = (\n    'X'\n)\n"),
        ("a.py", "x = \\\n    'X'\n"),
        ("a.py", "x = '''\n# X\n'''\n"),
        ("a.py", "x = f\"{a[\"#\"]} X\"\n"),
        ("a.py", "f'{X()}'\n"),
        ("a.py", "def f():\n    '''\n    >>> f()\n    X\n    '''\n"),
        ("a.py", "'''Usage: X'''\nparse(__doc__)\n"),
        ("a.py", "#!/usr/bin/X\n"),
        ("a.py", "# -*- coding: X -*-\n"),
        ("a.py", "# /// script\n# dependencies = ['X']\n# ///\n"),
        ("a.py", "x = 'never closed\n# X\n"),
        ("a.rs", "/// ```\n/// X();\n/// ```\nfn f() {}\n"),
        ("a.rs", "const A: &str = r#\"\" // X\"#;\n"),
        ("a.rs", "#![X]\n"),
        ("a.go", "//go:build X\n"),
        ("a.go", "// int X;\nimport \"C\"\n"),
        ("a.go", "func Example() {\n\t// Output:\n\t// X\n}\n"),
        ("a.js", "a = /\\/*X*/;\n"),
        ("a.js", "a = `${`// X`}`;\n"),
        ("a.jsx", "a = <p>See http://X</p>;\n"),
        ("a.ts", "// @ts-expect-error X\n"),
        ("a.cpp", "auto a = R\"(\" // X)\";\n"),
        ("a.c", "#define A X\n"),
        ("a.rb", "a = <<~END\n  # X\nEND\n"),
        ("a.sh", "cat <<'END'\n# X\nEND\n"),
        ("a.sh", "echo ${a#X}\n"),
        ("a.sql", "-- X\n"),
    ];
    for (cases, is_comment) in [(&comments[..], true), (&code[..], false)] {
        for (path, source) in cases {
            for old in [(*source).to_owned(), as_on_windows(source)] {
                let (new, language) = (old.replace('X', "Y"), Language::of(path));
                assert_eq!(Code::read(&old, language).is_same_as(&Code::read(&new, language)), is_comment, "{old}");
            }
        }
    }
    let [inside, outside] = ["if a:\n  b\n  c\n", "if a:\n  b\nc\n"].map(|source| Code::read(source, Language::Python));
    assert!(!inside.is_same_as(&outside));
}

#[test]
fn finds_tests_by_their_whole_names() {
    let cases = [
        (
            "a.py",
            "class A(\n    B,\n):\n    @mark.parametrize(\n        'a', [')'],\n    )\n    async def test_a(\n        self,\n    ):\n        s = '''\ndef test_text():\n'''\n        def test_inner(): pass\n\n    class B:\n        def test_b(self): pass\n\n    def test_c(self): pass\n\n@pytest.fixture\ndef test_data(): pass\nif a:\n    def test_größe(): pass\n",
            "7 A::test_a, 16 A::B::test_b, 18 A::test_c, 23 test_größe",
        ),
        (
            "a.rs",
            "mod tests {\n    fn help() {}\n    #[tokio::test(\n        flavor = \"a\",\n    )]\n    #[ignore]\n    async fn a() {}\n    #[cfg(test)]\n    fn b() {}\n    // #[test]\n    fn c() {}\n}\n",
            "7 a",
        ),
        ("a.go", "func TestMain(m *M) {}\nfunc TestA(t *T) {\n}\nfunc (s *S) TestB() {}\n", "2 TestA, 4 TestB"),
        (
            "a.js",
            "describe('x', () => {\n  it.skip('doesn\\'t add up', () => /a/.test('b', 1));\n  test(\n    \"it's `b`\",\n    () => {},\n  );\n  it(`has ${n}`, f);\n});\n",
            "2 doesn't add up, 4 it's `b`",
        ),
        ("A.java", "class A {\n  @Test\n  @Tag(\"a\")\n  public void adds() {}\n  void help() {}\n}\n", "4 adds"),
        ("A.kt", "class A {\n  @Test fun `adds two numbers`() {}\n}\n", "2 adds two numbers"),
        ("A.cs", "class A {\n  [Fact]\n  public async Task Adds() { a[0] = 1; }\n}\n", "3 Adds"),
        ("a.rb", "describe A do\n  it \"isn't b\" do\n    c\n  end\n  def test_d\n  end\nend\n", "2 isn't b, 5 test_d"),
        ("a.bats", "@test \"it's on\" {\n  true\n}\n", "1 it's on"),
    ];
    for (path, source, expected) in cases {
        for source in [source.to_owned(), as_on_windows(source)] {
            let tests = TestFile::read(&source, Language::of(path)).tests;
            let shown: Vec<_> = tests.iter().map(|test| format!("{} {}", test.line, test.name)).collect();
            assert_eq!(shown.join(", "), expected, "{source}");
        }
    }
}

proptest! {
    #[test]
    fn reads_any_text_and_parts_rust_without_loss(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(
        "\n|\n    | |(|)|[|]|{|}|'|\"|'''|`|\\|#|@|/|//|/*|*/|.|,|;|:|!|=|é|${|f\"|r#\"|<<A|1|def |class |test|it|func |fn |if |assert|skip|@Test |#[test]|#[cfg(test)]|[Fact]".split('|')
    )), 0..24)) {
        let source = pieces.concat();
        for path in ["a.py", "a.rs", "a.go", "a.js", "a.kt", "a.cs", "a.c", "a.rb", "a.bats", "a"] {
            let suite = TestFile::read(&source, Language::of(path));
            prop_assert!(!suite.has_other_support_than(&suite));
            prop_assert!(suite.as_a_whole().assertions.len() <= pieces.len());
        }
        let (code, tests) = inline::split(&source);
        let length = |text: &str| text.replace('\n', "").len();
        prop_assert_eq!(length(&code) + length(&tests), length(&source));
    }
}
