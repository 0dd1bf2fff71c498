//! Names the characters by which a quotation differs from a file without looking any different.

use std::ops::RangeInclusive;

use super::lines::line_at;

const MAX_NAMED: usize = 3;
const BYTES_SHOWN_BEFORE: usize = 20;

fn name_of(character: char) -> Option<&'static str> {
    let name = match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
        '\u{ad}' => "a soft hyphen",
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => "a character of no width",
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => "a mark of direction",
        '\u{300}'..='\u{36f}' | '\u{3099}' | '\u{309a}' => "a combining accent, apart from its letter",
        '\u{fe00}'..='\u{fe0f}' => "a variation selector",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a dash that is not `-`",
        '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => "a curly quote",
        ' ' | '\t' | '\n' | '\r' => return None,
        other if other.is_whitespace() => "an unusual space",
        other if other.is_control() => "a control character",
        _ => return None,
    };
    Some(name)
}

/// Writes a sentence for each such character that is in only one of `old` and these `lines` of `text`.
///
/// Each sentence starts with a space, so that the result can follow another sentence.
pub(crate) fn differences(text: &str, lines: RangeInclusive<usize>, old: &str) -> String {
    let passage = text.lines().skip(lines.start() - 1).take(lines.clone().count()).collect::<Vec<_>>().join("\n");
    let mut named = Vec::new();
    let mut sentences = String::new();
    for (side, other, is_in_the_file) in [(passage.as_str(), old, true), (old, passage.as_str(), false)] {
        for (at, character) in side.char_indices() {
            let Some(name) = name_of(character) else { continue };
            if named.len() == MAX_NAMED || named.contains(&character) || other.contains(character) {
                continue;
            }
            named.push(character);
            let before = side[..at].rsplit('\n').next().unwrap_or_default();
            let before =
                before[before.floor_char_boundary(before.len().saturating_sub(BYTES_SHOWN_BEFORE))..].trim_start();
            let position = if before.is_empty() { "at its start".into() } else { format!("after `{before}`") };
            let subject =
                if is_in_the_file { format!("Line {}", lines.start() + line_at(side, at) - 1) } else { "`old`".into() };
            sentences += &format!(" {subject} has U+{:04X}, {name}, {position}.", u32::from(character));
        }
    }
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_one_side_has_is_named_with_its_position() {
        for (line, old, expected) in [
            ("Wait 10\u{a0}seconds", "Wait 10 seconds", " Line 2 has U+00A0, a no-break space, after `Wait 10`."),
            ("cafe\u{301}", "café", " Line 2 has U+0301, a combining accent, apart from its letter, after `cafe`."),
            ("it's", "it\u{2019}s", " `old` has U+2019, a curly quote, after `it`."),
            ("\u{200b}a\u{200b}", "a", " Line 2 has U+200B, a character of no width, at its start."),
            ("a\u{a0}b", "a\u{a0}c", ""),
        ] {
            assert_eq!(differences(&format!("\u{ad}\n{line}\n\u{ad}"), 2..=2, old), expected);
        }
    }
}
