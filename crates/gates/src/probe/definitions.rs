//! Finds the tests that a file defines.

use std::ops::Range;

use super::code::{Code, unquoted};
use super::language::{Language, extension, is_among};
use super::lexer::TokenKind;

/// Where a file defines one test.
pub(crate) struct Definition {
    /// The test's name. In Python it includes the classes around it: `Outer::Inner::test_a`.
    pub name: String,
    pub line: u64,
    /// The test's tokens, from its first attribute or decorator on.
    pub tokens: Range<usize>,
    /// The index of the token that names the test.
    pub name_at: usize,
    /// The tokens of the line that begins the test's Python class.
    pub class: Option<Range<usize>>,
}

impl Definition {
    fn new(code: &Code, tokens: Range<usize>, name_at: usize) -> Self {
        let token = &code.tokens[name_at];
        let name = if token.kind == TokenKind::Text { unquoted(token.text) } else { token.text.to_owned() };
        Self { name, line: token.line, tokens: tokens.start..tokens.end.max(name_at + 1), name_at, class: None }
    }
}

/// Whether `find` knows how tests are written in such a file.
pub(crate) fn can_read(path: &str) -> bool {
    match Language::of(path) {
        Language::C | Language::Unknown => false,
        Language::Shell => extension(path) == "bats",
        _ => true,
    }
}

/// Finds the tests in the order of the file. No two overlap.
pub(crate) fn find(code: &Code) -> Vec<Definition> {
    if code.language == Language::Python {
        return in_python(code);
    }
    let mut found = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        let mut next = at + 1;
        let definition = match code.language {
            Language::Rust | Language::Java | Language::CSharp => {
                let (end, is_test) = attributes(code, at);
                next = next.max(end);
                if is_test { marked_function(code, at, end) } else { None }
            }
            Language::Go => go_function(code, at),
            Language::JavaScript => javascript_call(code, at),
            Language::Ruby | Language::Shell => indented_block(code, at),
            Language::Python | Language::C | Language::Unknown => None,
        };
        at = definition.as_ref().map_or(next, |definition| definition.tokens.end);
        found.extend(definition);
    }
    found
}

fn in_python(code: &Code) -> Vec<Definition> {
    let mut found = Vec::new();
    // The index of the `class` keyword of each class around the current statement.
    let mut classes: Vec<usize> = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        classes.retain(|class| code.tokens[*class].indent < code.tokens[at].indent);
        let head = code.after_decorators(at);
        let keyword = head + usize::from(code.text(head) == "async");
        if code.text(keyword) != "def" {
            if code.text(keyword) == "class" {
                classes.push(keyword);
            }
            at = code.statement_end(head);
            continue;
        }
        let end = code.block_end(head);
        if code.text(keyword + 1).starts_with("test") && !code.has(at..head, "fixture") {
            let mut definition = Definition::new(code, at..end, keyword + 1);
            let names: Vec<_> = classes.iter().chain([&keyword]).map(|keyword| code.text(keyword + 1)).collect();
            definition.name = names.join("::");
            definition.class = classes.last().map(|class| *class..code.statement_end(*class));
            found.push(definition);
        }
        at = end;
    }
    found
}

/// The end of the attributes that begin here, and whether one of them makes a function a test.
fn attributes(code: &Code, mut at: usize) -> (usize, bool) {
    let mut is_test = false;
    loop {
        let (inside, end) = match code.language {
            Language::Rust if code.reads(at, "# [") => (at + 2, code.after(at + 1)),
            Language::CSharp if code.text(at) == "[" => (at + 1, code.after(at)),
            Language::Java if code.text(at) == "@" => {
                let mut end = at + 2;
                while code.text(end) == "." {
                    end += 2;
                }
                (at + 1, if code.text(end) == "(" { code.after(end) } else { end })
            }
            _ => return (at, is_test),
        };
        let marks =
            "test rstest test_case Test ParameterizedTest RepeatedTest TestFactory Fact Theory TestCase TestMethod";
        at = end.min(code.tokens.len());
        is_test |= code.outermost(inside..at).any(|word| is_among(code.text(word), marks));
    }
}

fn marked_function(code: &Code, start: usize, head: usize) -> Option<Definition> {
    let end = code.item_end(head);
    if code.language == Language::Rust {
        let name_at = code.outermost(head..end).find(|at| code.text_before(*at) == "fn")?;
        // In a macro, the name is not the test's.
        if !code.is_kind(name_at, TokenKind::Word) {
            return None;
        }
        return Some(Definition::new(code, start..end, name_at));
    }
    let parameters = code.outermost(head..end).find(|at| code.text(*at) == "(")?;
    let is_one_expression = is_among(code.text(code.after(parameters)), "= =>");
    let end = if is_one_expression { code.statement_end(parameters) } else { end };
    if code.text_before(parameters) != "`" {
        return Some(Definition::new(code, start..end, parameters - 1));
    }
    // Kotlin allows a sentence between backticks.
    let opening = (head..parameters - 1).find(|at| code.text(*at) == "`")?;
    let name = code.source[code.bytes(&(opening..parameters))].trim_matches('`').to_owned();
    Some(Definition { name, ..Definition::new(code, start..end, parameters - 1) })
}

fn go_function(code: &Code, at: usize) -> Option<Definition> {
    if code.text(at) != "func" || !code.starts_statement(at) {
        return None;
    }
    let name_at = if code.text(at + 1) == "(" { code.after(at + 1) } else { at + 1 };
    let name = code.text(name_at);
    let is_test = ["Test", "Fuzz", "Example"].iter().any(|start| name.starts_with(start)) && name != "TestMain";
    if !is_test {
        return None;
    }
    Some(Definition::new(code, at..code.item_end(name_at), name_at))
}

/// A test whose title is computed, as by `it.each`, is not found: no runner reports it as it is written.
fn javascript_call(code: &Code, at: usize) -> Option<Definition> {
    let is_method = code.text_before(at) == "." && code.text_before(at - 1) != "Deno";
    if !is_among(code.text(at), "it test xit xtest fit specify") || is_method {
        return None;
    }
    let mut call = at + 1;
    while code.text(call) == "." {
        if is_among(code.text(call + 1), "each for describe step") {
            return None;
        }
        let has_condition = is_among(code.text(call + 1), "skipIf runIf");
        call = if has_condition { code.after(call + 2) } else { call + 2 };
    }
    let has_title = code.text(call) == "(" && is_plain_title(code, call + 1) && code.text(call + 2) == ",";
    if !has_title {
        return None;
    }
    Some(Definition::new(code, at..code.after(call), call + 1))
}

fn is_plain_title(code: &Code, at: usize) -> bool {
    let title = code.text(at);
    let is_computed = (title.starts_with('`') && title.contains("${")) || title.contains("#{");
    code.is_kind(at, TokenKind::Text) && !is_computed
}

/// In Ruby and bats, a test ends where its indentation does.
fn indented_block(code: &Code, at: usize) -> Option<Definition> {
    if !code.starts_statement(at) {
        return None;
    }
    let name_at = match code.language {
        Language::Shell if code.reads(at, "@ test") => at + 2,
        Language::Ruby if is_among(code.text(at), "def it xit fit test specify") => {
            at + 1 + usize::from(code.text(at + 1) == "(")
        }
        _ => return None,
    };
    let is_test = match code.text(at) {
        "def" => code.text(name_at).starts_with("test_"),
        _ => is_plain_title(code, name_at),
    };
    if !is_test {
        return None;
    }
    let end = code.block_end(at);
    let is_closed = is_among(code.text(end), "end }") && code.tokens[end].indent == code.tokens[at].indent;
    Some(Definition::new(code, at..end + usize::from(is_closed), name_at))
}
