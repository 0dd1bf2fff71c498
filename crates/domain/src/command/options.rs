//! `budget=2`, `model=PROVIDER/NAME` and `base=BRANCH`, at the start of what follows a command that starts a run.

use super::first_word;
use crate::money::Micros;

/// The choices that a person makes for one run in the command that starts it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub budget: Option<Micros>,
    pub model: Option<String>,
    pub base: Option<String>,
}

/// Splits the leading options from the text after them. Returns `None` if an option has a value that it cannot take.
pub fn split_options(mut text: &str) -> Option<(Options, &str)> {
    let mut options = Options::default();
    while let Some((key, value, rest)) = split_assignment(text) {
        match key.to_ascii_lowercase().as_str() {
            "budget" => options.budget = Some(Micros::parse(value)?),
            "model" if value.contains('/') => options.model = Some(value.into()),
            "base" if is_a_branch_name(value) => options.base = Some(value.into()),
            "model" | "base" => return None,
            _ => break,
        }
        text = rest;
    }
    Some((options, text.trim()))
}

/// Leaves out the characters that git would read as a pattern or a range.
fn is_a_branch_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./+@#".contains(c);
    name.chars().all(is_plain) && !name.contains("..") && name.split('/').all(|part| !part.is_empty())
}

/// Splits a leading `key=value` into the key, the value and the rest. There may be spaces around the `=`.
fn split_assignment(text: &str) -> Option<(&str, &str, &str)> {
    let (word, rest) = first_word(text);
    let word = word.trim_matches('`');
    let (key, value, rest) = match word.split_once('=') {
        Some((key, value)) => (key, value, rest),
        // Taking `budget = 2` for words of the task would spend more than was meant.
        None => (word, "", rest.trim_start_matches(' ').strip_prefix('=')?),
    };
    let (value, rest) = if value.is_empty() { first_word(rest) } else { (value, rest) };
    Some((key, value.trim_start_matches('`').trim_end_matches([',', ';', '.', ':', '`']), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_people_type_them() {
        for text in ["budget=2.5 go on", "Budget = $2.50, go on", "`budget=2,5` go on", "budget= 2.5\ngo on"] {
            assert_eq!(
                split_options(text),
                Some((Options { budget: Some(Micros(2_500_000)), ..Options::default() }, "go on")),
                "{text}"
            );
        }
        assert_eq!(split_options("model=p/m:1b budget=0").unwrap().0.model.unwrap(), "p/m:1b");
        assert_eq!(split_options("Base=`release/1.x`, go on").unwrap().0.base.unwrap(), "release/1.x");
        for text in ["x = 2 fails", "the budget=2 flag", "budget is wrong", ""] {
            assert_eq!(split_options(text), Some((Options::default(), text)));
        }
        for text in [
            "budget=",
            "budget=two",
            "budget=-1",
            "budget=1,000",
            "budget=NaN",
            "model=gpt",
            "base=",
            "base=a:b",
            "base=*",
        ] {
            assert_eq!(split_options(text), None, "{text}");
        }
    }
}
