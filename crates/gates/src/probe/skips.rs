//! Finds the marks that skip a test on every machine. A skip with a condition, such as a platform, does not count.

use std::ops::Range;

use super::code::Code;
use super::definitions::Definition;
use super::language::{Language, is_among};
use super::lexer::TokenKind;

pub(crate) struct Skips {
    /// The index of each mark that skips tests, and the tokens that it applies to.
    marks: Vec<(usize, Range<usize>)>,
    /// The index of each mark such as `it.only`, and the tokens that it exempts. All other tests are skipped.
    focused: Vec<(usize, Range<usize>)>,
}

impl Skips {
    pub(crate) fn find(code: &Code) -> Self {
        let marks = code.all().filter_map(|at| Some((at, skipped_from(code, at)?))).collect();
        let is_focus = |at: &usize| is_javascript_mark(code, *at, "only", "fit fdescribe");
        let focused = code.all().filter(is_focus).map(|at| (at, at..code.statement_end(at))).collect();
        Self { marks, focused }
    }

    /// The token that keeps this test from counting, if one does.
    pub(crate) fn of(&self, code: &Code, test: &Definition) -> Option<usize> {
        let holds = |(_, tokens): &&(usize, Range<usize>)| tokens.contains(&test.name_at);
        if let Some((mark, _)) = self.marks.iter().find(holds) {
            return Some(*mark);
        }
        if let Some((mark, _)) = self.focused.first()
            && !self.focused.iter().any(|focus| holds(&focus))
        {
            return Some(*mark);
        }
        // A statement that is indented further than the first one depends on a condition.
        let parameters_end =
            if code.text(test.name_at + 1) == "(" { code.after(test.name_at + 1) } else { test.name_at };
        let mut statements = (parameters_end..test.tokens.end).filter(|at| code.starts_statement(*at)).peekable();
        let margin = code.tokens[*statements.peek()?].indent;
        statements.find(|at| code.tokens[*at].indent == margin && is_skipping_statement(code, *at))
    }
}

/// The tokens that a mark here skips.
fn skipped_from(code: &Code, at: usize) -> Option<Range<usize>> {
    let is_item_mark = match code.language {
        Language::Python if code.starts_statement(at) => return skipped_in_python(code, at),
        Language::JavaScript if is_javascript_mark(code, at, "skip todo failing fails", "xit xtest xdescribe") => {
            return Some(at..code.statement_end(at));
        }
        Language::Ruby if code.starts_statement(at) && is_among(code.text(at), "xit xdescribe xcontext") => {
            return Some(at..code.block_end(at));
        }
        Language::Rust => code.reads(at, "# [ ignore"),
        Language::Java => code.reads(at, "@ Disabled") || code.reads(at, "@ Ignore"),
        Language::CSharp => code.reads(at, "[ Ignore") || (code.text(at) == "[" && code.reads(at + 2, "( Skip =")),
        _ => false,
    };
    if is_item_mark { Some(at..code.item_end(at)) } else { None }
}

fn skipped_in_python(code: &Code, at: usize) -> Option<Range<usize>> {
    let is_at_margin = code.tokens[at].indent == 0;
    let is_module_mark = is_at_margin && code.text(at) == "pytestmark";
    if is_at_margin && is_skipping_statement(code, at) {
        return Some(code.all());
    }
    if code.text(at) != "@" && !is_module_mark {
        return None;
    }
    let statement = at..code.statement_end(at);
    if is_module_mark {
        let skips_all = statement.into_iter().any(|word| is_python_mark(code, word));
        return if skips_all { Some(code.all()) } else { None };
    }
    // A mark inside the brackets is for one case of many.
    if !code.outermost(statement).any(|word| is_python_mark(code, word)) {
        return None;
    }
    let head = code.after_decorators(at);
    if head < code.tokens.len() { Some(at..code.block_end(head)) } else { None }
}

fn is_python_mark(code: &Code, at: usize) -> bool {
    match code.text(at) {
        "skip" | "expectedFailure" => true,
        "skipif" | "skipIf" => code.reads(at + 1, "( True"),
        "skipUnless" => code.reads(at + 1, "( False"),
        "xfail" => code.text(at + 1) != "(" || is_among(code.text(at + 2), ") True reason strict raises run"),
        _ => false,
    }
}

fn is_javascript_mark(code: &Code, at: usize, methods: &str, functions: &str) -> bool {
    if code.language != Language::JavaScript || code.text_before(at) == "." {
        return false;
    }
    let is_method = is_among(code.text(at), "it test describe context suite")
        && code.text(at + 1) == "."
        && is_among(code.text(at + 2), methods);
    let call = if is_method { at + 3 } else { at + 1 };
    (is_method || is_among(code.text(at), functions))
        && code.text(call) == "("
        && code.is_kind(call + 1, TokenKind::Text)
}

fn is_skipping_statement(code: &Code, at: usize) -> bool {
    let starts: &[&str] = match code.language {
        Language::Python => {
            &["pytest . skip (", "pytest . xfail (", "self . skipTest (", "raise SkipTest", "raise unittest . SkipTest"]
        }
        Language::Go => &["t . Skip (", "t . Skipf (", "t . SkipNow ("],
        Language::JavaScript => &["this . skip (", "t . skip ("],
        Language::Ruby | Language::Shell => &["skip", "pending"],
        _ => &[],
    };
    starts.iter().any(|start| code.reads(at, start)) && !code.has(at..code.statement_end(at), "if unless =")
}
