//! The tests of a changed file on one side of the change, read once for all that compares them.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

use super::assertions::{self, Assertion};
use super::code::Code;
use super::definitions::{self, Definition};
use super::language::{Language, is_among};
use super::lexer::TokenKind;
use super::skips::Skips;

/// Words by which one statement checks many cases.
const REPETITION_WORDS: &str = "for while parametrize parameterized subTest forEach each all map zip case rstest test_case \
                          ParameterizedTest Theory TestCase given";

const FUNCTION_KEYWORDS: &str = "def fn func function fun void";

/// One version of a file, with the tests that it defines.
pub(crate) struct TestFile<'a> {
    pub code: Code<'a>,
    pub tests: Vec<Test<'a>>,
}

/// What one test says, in the forms in which two tests are compared.
pub(crate) struct Test<'a> {
    /// The name is empty where a whole file stands for its tests.
    pub name: String,
    pub line: u64,
    /// The test's tokens without its name and its layout.
    pub meaning: Vec<String>,
    pub assertions: Vec<Assertion>,
    /// The values that the test compares results with, or names as expected.
    pub expected: Vec<String>,
    pub values: Vec<String>,
    pub names: HashSet<&'a str>,
    /// The functions that the test calls for their effect alone, as it would a helper that asserts.
    pub procedures: Vec<&'a str>,
    /// How many loops and parametrisations the test has.
    pub repetitions: usize,
    /// The names on the line that begins the test's class.
    pub class: Vec<&'a str>,
    /// The line of the mark that skips the test.
    pub skipped_at: Option<u64>,
    tokens: Range<usize>,
}

impl<'a> TestFile<'a> {
    pub(crate) fn read(source: &'a str, language: Language) -> Self {
        let code = Code::read(source, language);
        let skips = Skips::find(&code);
        let read = |definition: Definition| {
            let skipped_at = skips.of(&code, &definition).map(|at| code.tokens[at].line);
            let class = definition.class.into_iter().flatten().filter(|at| assertions::is_name(&code, *at));
            let class = class.map(|at| code.text(at)).collect();
            let test = Test::read(&code, definition.tokens, definition.name_at..definition.name_at + 1);
            Test { name: definition.name, line: definition.line, class, skipped_at, ..test }
        };
        Self { tests: definitions::find(&code).into_iter().map(read).collect(), code }
    }

    /// The file as one test, for when we find none in it.
    pub(crate) fn as_a_whole(&self) -> Test<'a> {
        Test::read(&self.code, self.code.all(), 0..0)
    }

    /// The stretches of tokens between the tests.
    fn around_tests(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [0].into_iter().chain(self.tests.iter().map(|test| test.tokens.end));
        let ends = self.tests.iter().map(|test| test.tokens.start).chain([self.code.tokens.len()]);
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// The stretches between the tests without the functions that nothing mentions, like a test that has lost its mark.
    pub(crate) fn in_use_around_tests(&self, mentioned: &HashSet<&str>) -> Vec<Range<usize>> {
        let code = &self.code;
        let mut in_use = Vec::new();
        for stretch in self.around_tests() {
            let mut start = stretch.start;
            for at in stretch.clone() {
                let is_unused = is_among(code.text(at), FUNCTION_KEYWORDS)
                    && code.is_kind(at + 1, TokenKind::Word)
                    && !mentioned.contains(code.text(at + 1));
                if at >= start && is_unused {
                    in_use.push(start..at);
                    let end = if code.text(at) == "def" { code.block_end(at) } else { code.item_end(at) };
                    start = end.min(stretch.end);
                }
            }
            in_use.push(start..stretch.end);
        }
        in_use
    }

    /// All words but those that give a function its name.
    pub(crate) fn mentioned_names(&self) -> impl Iterator<Item = &'a str> {
        let code = &self.code;
        code.all().filter(|at| !is_among(code.text_before(*at), FUNCTION_KEYWORDS)).map(|at| code.text(at))
    }

    /// Whether what the tests stand on has changed: anything around them but imports, and what merely groups them.
    pub(crate) fn has_other_support_than(&self, other: &TestFile) -> bool {
        self.support(other) != other.support(self)
    }

    fn support(&self, other: &TestFile) -> Vec<String> {
        let classes = |suite: &TestFile| -> HashSet<String> {
            suite.tests.iter().flat_map(|test| test.name.split("::")).map(str::to_owned).collect()
        };
        let code = &self.code;
        let own_classes = classes(self);
        let other_classes = classes(other);
        let mut support = Vec::new();
        for stretch in self.around_tests() {
            let mut at = stretch.start;
            while at < stretch.end {
                let line_end = (at + 1..stretch.end).find(|next| code.starts_statement(*next)).unwrap_or(stretch.end);
                let class = (at..line_end).find(|at| code.text_before(*at) == "class").map(|at| code.text(at));
                let is_group = match (code.language, class) {
                    (Language::Python, Some(name)) => own_classes.contains(name) && !other_classes.contains(name),
                    _ => is_grouping(code, at..line_end),
                };
                if is_import(code, at) {
                    at = code.statement_end(at);
                    continue;
                }
                if !is_group {
                    support.extend(code.meaning(at..line_end));
                }
                at = line_end;
            }
        }
        // Wrapping moves brackets and commas to lines of their own.
        support.retain(|text| !is_among(text, "( ) [ ] { } ,"));
        support
    }
}

impl<'a> Test<'a> {
    fn read(code: &Code<'a>, tokens: Range<usize>, name: Range<usize>) -> Self {
        let before = tokens.start..name.start;
        let after = name.end..tokens.end;
        let indexes = || before.clone().chain(after.clone());
        Self {
            name: String::new(),
            line: 0,
            meaning: [code.meaning(before.clone()), code.meaning(after.clone())].concat(),
            assertions: assertions::find(code, after.clone()),
            expected: assertions::expected_values(code, after.clone()),
            values: [assertions::values(code, before.clone()), assertions::values(code, after.clone())].concat(),
            names: indexes().filter(|at| assertions::is_name(code, *at)).map(|at| code.text(at)).collect(),
            procedures: after.clone().filter_map(|at| procedure(code, at)).collect(),
            repetitions: indexes().filter(|at| is_among(code.text(*at), REPETITION_WORDS)).count(),
            class: Vec::new(),
            skipped_at: None,
            tokens,
        }
    }

    /// The test's name without the classes around it.
    pub(crate) fn short_name(&self) -> &str {
        if self.class.is_empty() { &self.name } else { self.name.rsplit("::").next().unwrap_or(&self.name) }
    }
}

/// The function that the statement here calls, if that is all that it does.
fn procedure<'a>(code: &Code<'a>, mut at: usize) -> Option<&'a str> {
    if !code.starts_statement(at) {
        return None;
    }
    at += usize::from(code.text(at) == "await");
    while code.is_kind(at, TokenKind::Word) && is_among(code.text(at + 1), ". ::") {
        at += 2;
    }
    let is_call = code.text(at + 1) == "(" || code.reads(at + 1, "! (");
    let is_helper = assertions::is_name(code, at) && !is_among(code.text(at), "if print println log Log Logf");
    if is_call && is_helper { Some(code.text(at)) } else { None }
}

fn is_import(code: &Code, at: usize) -> bool {
    let is_required = code.language == Language::JavaScript
        && is_among(code.text(at), "const let var")
        && code.reads(code.after(at + 1), "= require (");
    let words = match code.language {
        Language::Python => "import from",
        Language::Rust => "use extern",
        Language::CSharp => "using",
        Language::Ruby => "require require_relative",
        _ => "import package",
    };
    is_required || is_among(code.text(at), words)
}

/// Whether a line only opens or closes a group of tests.
fn is_grouping(code: &Code, line: Range<usize>) -> bool {
    let at = line.start;
    match code.language {
        Language::Rust => code.reads(at, "# [ cfg ( test ) ]") || (code.text(at) == "mod" && code.text(at + 2) == "{"),
        Language::JavaScript => is_among(code.text(at), "describe context suite") && code.text(at + 1) == "(",
        Language::Ruby => is_among(code.text(at), "describe context RSpec end"),
        _ => false,
    }
}

/// The difference of two multisets: what `items` has more often than `others`, as often as it has it more.
pub(crate) fn surplus<T: Eq + Hash>(items: impl IntoIterator<Item = T>, others: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut counts = HashMap::<T, usize>::new();
    for other in others {
        *counts.entry(other).or_default() += 1;
    }
    let is_unmatched = |item: &T| match counts.get_mut(item) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    };
    items.into_iter().filter(is_unmatched).collect()
}
