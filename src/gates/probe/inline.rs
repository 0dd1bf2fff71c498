//! Parts a Rust file's tests from its code. It relies on the layout that rustfmt gives.

/// The code, and the top-level items that are marked `#[cfg(test)]`.
pub fn split(source: &str) -> (String, String) {
    let (mut code, mut tests, mut in_tests) = (String::new(), String::new(), false);
    let mut lines = source.lines().peekable();
    while let Some(line) = lines.next() {
        in_tests |= line.starts_with("#[cfg(test)]") || line.starts_with("#[cfg(all(test,");
        if in_tests { &mut tests } else { &mut code }.extend([line, "\n"]);
        // Inside a string, a brace at the margin is seldom followed by what follows an item.
        let closes = line.trim_end() == "}" && lines.peek().is_none_or(|next| !next.starts_with([' ', '\t', '"', '}']));
        let is_whole = line.starts_with(['m', 'p', 'u', '#']) && line.trim_end().ends_with([';', '}']);
        in_tests &= !(closes || is_whole);
    }
    (code, tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_test_items_wherever_they_stand() {
        let (declared, module) =
            ("#[cfg(test)]\nmod more;\n", "#[cfg(test)]\nmod tests {\n    const A: &str = \"{\n}\n\";\n}\n");
        let source = format!("mod a;\n{declared}fn b() {{\n}}\n{module}fn c() {{}}\n");
        let expected = ("mod a;\nfn b() {\n}\nfn c() {}\n".to_owned(), format!("{declared}{module}"));
        assert_eq!(split(&source), expected);
        assert_eq!(split(&source.replace('\n', "\r\n")), expected);
    }
}
