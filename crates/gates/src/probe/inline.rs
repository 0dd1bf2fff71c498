//! Separates a Rust file's inline tests from its code.

use std::ops::Range;

use super::code::Code;
use super::language::Language;

/// Returns the code, and the top-level items that only tests have. Everything keeps the line number that it had.
pub(crate) fn split(source: &str) -> (String, String) {
    let mut code = String::new();
    let mut tests = String::new();
    let mut copied_to = 0;
    for item in test_items(&Code::read(source, Language::Rust)) {
        let start = start_of_documentation(source, item.start).max(copied_to);
        let before = &source[copied_to..start];
        let inside = &source[start..item.end];
        code.extend([before].into_iter().chain(inside.matches('\n')));
        tests.extend(before.matches('\n').chain([inside]));
        copied_to = item.end;
    }
    code.push_str(&source[copied_to..]);
    (code, tests)
}

fn test_items(code: &Code) -> Vec<Range<usize>> {
    let mut items = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        let start = at;
        let mut is_for_tests = false;
        while code.reads(at, "# [") {
            is_for_tests |= ["cfg ( test )", "cfg ( all ( test", "test ]"].iter().any(|mark| code.reads(at + 2, mark));
            at = code.after(at + 1);
        }
        if !is_for_tests {
            at = code.after(at);
            continue;
        }
        at = code.item_end(at);
        at += usize::from(code.text(at) == ";");
        items.push(code.bytes(&(start..at)));
    }
    items
}

/// Moves an item's start back over its doc comment, because a doc comment that is left with no item does not compile.
fn start_of_documentation(source: &str, mut start: usize) -> usize {
    loop {
        let before = source[..start].trim_end();
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        if !before[line_start..].starts_with("///") {
            return start;
        }
        start = line_start;
    }
}
