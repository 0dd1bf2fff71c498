//! Parts a Rust file's tests from its code.

use std::ops::Range;

use super::code::Code;
use super::language::Language;

/// The code, and the top-level items that only tests have. Each keeps the line that it is on.
pub fn split(source: &str) -> (String, String) {
    let (mut code, mut tests, mut done) = (String::new(), String::new(), 0);
    for item in test_items(&Code::read(source, Language::Rust)) {
        let start = start_of_documentation(source, item.start).max(done);
        let (before, inside) = (&source[done..start], &source[start..item.end]);
        code.extend([before].into_iter().chain(inside.matches('\n')));
        tests.extend(before.matches('\n').chain([inside]));
        done = item.end;
    }
    code.push_str(&source[done..]);
    (code, tests)
}

fn test_items(code: &Code) -> Vec<Range<usize>> {
    let (mut items, mut at) = (Vec::new(), 0);
    while at < code.tokens.len() {
        let (start, mut is_for_tests) = (at, false);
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

/// A doc comment that is left with no item does not compile.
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
