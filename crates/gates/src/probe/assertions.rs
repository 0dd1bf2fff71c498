//! Reads what a test expects, in a form that is the same in every style of assertion.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::code::{Code, unquoted};
use super::language::{Language, is_among};
use super::lexer::TokenKind;
use super::suite::surplus;
use forgecrew_domain::text::regex;

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:_?(?:\w+_)?assert\w*|Assert\w*|refute\w*|(?:ASSERT|EXPECT|CHECK|REQUIRE)(?:_\w+)?|expect|raises|warns)$",
    )
});
/// Words that say how a value is checked, and not which.
static STYLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:to[A-Z_]\w*|(?i:(?:is|are|not|deep|strict)*(?:equals?|true|false|same|null|none|nil))",
        r"|self|t|pytest|require|is|not|in|to|be|eq|ok|as|with|isinstance|match)$",
    ))
});
static NEGATION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:not|!|!=|refute\w*|not[A-Z_]\w*)$|Not(?:[A-Z]|$)|_(?:ne|NE|not)$|(?i:false|falsy)$"));
static HEXADECIMAL: LazyLock<Regex> = LazyLock::new(|| regex(r"\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4})"));
static ORDER: LazyLock<Regex> = LazyLock::new(|| regex(r"^[<>]=?$|Greater|Less|_[GL][TE]$"));

/// One check that a test makes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Assertion {
    /// The numbers and strings in the assertion, sorted. A string begins with a quote.
    pub values: Vec<String>,
    /// The names in the assertion, sorted.
    pub names: Vec<String>,
    pub is_negated: bool,
    /// Whether it asserts that one value is more or less than another, as opposed to the same.
    pub is_bound: bool,
}

/// The assertions among some tokens.
pub(crate) fn find(code: &Code, range: Range<usize>) -> Vec<Assertion> {
    let read = |(tokens, is_inverted): (Range<usize>, bool)| {
        let assertion = read(code, tokens);
        Assertion { is_negated: assertion.is_negated != is_inverted, ..assertion }
    };
    extents(code, range).into_iter().map(read).collect()
}

/// The values that some tokens compare a result with, or give to a name such as `expected`.
pub(crate) fn expected_values(code: &Code, range: Range<usize>) -> Vec<String> {
    let is_assignment = |at: &usize| {
        let is_named_so = code.text(*at).starts_with("expected") || code.text(*at) == "want";
        is_named_so && is_among(code.text(at + 1), "= :=")
    };
    let assignments = range.clone().filter(is_assignment);
    let mut expected: Vec<_> = assignments.flat_map(|at| values(code, at..code.statement_end(at))).collect();
    for (tokens, _) in extents(code, range) {
        expected.extend(surplus(values(code, tokens.clone()), inputs(code, tokens)));
    }
    expected
}

/// The `extent` of each assertion among some tokens.
fn extents(code: &Code, range: Range<usize>) -> Vec<(Range<usize>, bool)> {
    let mut found = Vec::new();
    let mut at = range.start;
    while at < range.end {
        let here = extent(code, at);
        at = here.as_ref().map_or(0, |(tokens, _)| tokens.end).max(at + 1);
        found.extend(here);
    }
    found
}

/// The numbers and strings among some tokens. Strings that stand side by side are one.
pub(crate) fn values(code: &Code, range: Range<usize>) -> Vec<String> {
    let mut values: Vec<String> = Vec::new();
    for at in range.clone() {
        let text = code.text(at);
        if code.is_kind(at, TokenKind::Number) {
            let is_negative = code.text_before(at) == "-";
            values.push(format!("{}{}", if is_negative { "-" } else { "" }, text.to_lowercase().replace('_', "")));
        } else if code.is_kind(at, TokenKind::Text) {
            // Formatters change the case of hexadecimal escapes, and double a lone backslash.
            let lines = unquoted(text).replace("\\\n", "").replace("\\\\", "\\");
            let lines = HEXADECIMAL.replace_all(&lines, |escape: &regex::Captures| escape[0].to_lowercase());
            let string = Vec::from_iter(lines.split('\n').map(str::trim_start)).join("\\n");
            match values.last_mut() {
                Some(last) if at > range.start && code.is_kind(at - 1, TokenKind::Text) => last.push_str(&string),
                _ => values.push(format!("\"{string}")),
            }
        }
    }
    values
}

/// Whether a word stands for something of the test's or the program's own.
pub(crate) fn is_name(code: &Code, at: usize) -> bool {
    code.is_kind(at, TokenKind::Word) && !ASSERTION.is_match(code.text(at)) && !STYLE.is_match(code.text(at))
}

/// The tokens of the assertion that begins here, without its message, and whether they are inverted: in Go, an `if`
/// states the condition on which the test fails.
fn extent(code: &Code, at: usize) -> Option<(Range<usize>, bool)> {
    let word = code.text(at);
    if code.language == Language::Go && word == "if" {
        let block = code.outermost(at..code.tokens.len()).find(|next| is_among(code.text(*next), "{ }"))?;
        let fails = code.text(block + 2) == "." && is_among(code.text(block + 3), "Error Errorf Fatal Fatalf Fail");
        return if fails { Some((at + 1..block, true)) } else { None };
    }
    let is_testify = code.language == Language::Go && word == "require";
    if !code.is_kind(at, TokenKind::Word) || !(ASSERTION.is_match(word) || is_testify) {
        return None;
    }
    // Rust's `Result::expect` takes a message, and neither a definition nor an import asserts anything.
    let is_unwrapping = word == "expect" && code.language == Language::Rust;
    let is_used = is_among(code.text(at + 1), "( ! .") || code.starts_statement(at);
    if is_unwrapping || !is_used || is_among(code.text_before(at), "def fn func function void import") {
        return None;
    }
    let end = code.statement_end(at);
    let opening = at + 1 + usize::from(code.text(at + 1) == "!");
    let is_python_statement = word == "assert" && code.language == Language::Python;
    if !is_python_statement && code.text(opening) != "(" {
        return Some((at..end, false));
    }
    let (arguments, operands) = match word {
        "assert" if is_python_statement => (at + 1..end, 1),
        "assert" | "assertTrue" | "assertFalse" | "assertIsNone" | "assertIsNotNone"
            if code.language != Language::Java =>
        {
            (opening + 1..code.after(opening), 1)
        }
        "assert_eq" | "assert_ne" | "assertEqual" | "assertNotEqual" | "assertIn" | "assertIs" => {
            (opening + 1..code.after(opening), 2)
        }
        _ => return Some((at..end, false)),
    };
    let message = code.outermost(arguments).filter(|next| code.text(*next) == ",").nth(operands - 1);
    Some((at..message.unwrap_or(end), false))
}

/// The values that are passed to a function before anything is compared.
fn inputs(code: &Code, range: Range<usize>) -> Vec<String> {
    let mut inputs = Vec::new();
    let mut at = range.start;
    while at < range.end && !is_among(code.text(at), "== != is") {
        if code.text(at + 1) == "(" && is_name(code, at) {
            inputs.extend(values(code, at..code.after(at + 1)));
            at = code.after(at + 1);
        } else {
            at += 1;
        }
    }
    inputs
}

fn read(code: &Code, range: Range<usize>) -> Assertion {
    let mut assertion = Assertion { values: values(code, range.clone()), ..Assertion::default() };
    for at in range {
        let token = &code.tokens[at];
        if is_name(code, at) {
            assertion.names.push(token.text.to_owned());
        } else if matches!(token.kind, TokenKind::Word | TokenKind::Symbol) {
            let ends_macro_name = token.text == "!" && !token.follows_space && code.is_kind(at - 1, TokenKind::Word);
            assertion.is_negated ^= NEGATION.is_match(token.text) && !ends_macro_name;
            // Without a space before it, it is a bracket around types.
            assertion.is_bound |= ORDER.is_match(token.text) && (token.kind == TokenKind::Word || token.follows_space);
        }
    }
    assertion.values.sort();
    assertion.names.sort();
    assertion
}
