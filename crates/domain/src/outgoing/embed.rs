//! Puts a person's or a model's text into a template so that it stays text.

use std::sync::LazyLock;

use regex::Regex;

use super::characters::{for_terminal, one_line, reveal};
use super::markdown::insert_in_prose;
use crate::secrets::Scrubber;
use crate::text::regex;

/// Matches what would open a heading, a quote, a list or a rule. The escape goes before the captured group.
static BLOCK_START: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:(#)#*(?: |$)|(>)|([-+=])(?: |[-=]*$|-+ )|[0-9]+([.)])(?: |$))"));
static ENTITY: LazyLock<Regex> = LazyLock::new(|| regex(r"^&#?[[:alnum:]]+;"));
/// Each group is the place for a backslash: HTML, an image, an alert, a link definition (which is
/// hidden, and applies outside the quote). The first branches pass over escapes and autolinks.
static ACTIVE_MARKUP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\\[\\<!\[]|<https?:|(<)[A-Za-z/?!]|!(\[)|(\[)![A-Za-z]|\](:)"));

/// Escapes text into one line of Markdown that renders as it reads, also in a table cell.
pub fn inline(text: &str) -> String {
    // An escape within a secret would hide it from `prepare`.
    let line = one_line(text);
    let line = Scrubber::default().all(&line);
    let block_mark = BLOCK_START.captures(&line).and_then(|found| Some(found.iter().skip(1).flatten().next()?.start()));
    let may_be_math = line.matches('$').count() > 1;
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let before = line[..at].chars().next_back();
        let after = line[at + c.len_utf8()..].chars().next();
        let between = |is: fn(char) -> bool| before.is_some_and(is) && after.is_some_and(is);
        let is_markup = match c {
            '`' | '[' | ']' | '|' => true,
            '*' | '~' => !between(char::is_whitespace),
            '_' => !between(char::is_alphanumeric),
            '\\' => after.is_none_or(|next| next.is_ascii_punctuation()),
            '&' => ENTITY.is_match(&line[at..]),
            '$' => may_be_math,
            _ => block_mark == Some(at),
        };
        if c == '<' && after != Some(' ') {
            // Unlike a backslash, the entity also works inside HTML, such as a `<summary>`.
            escaped.push_str("&lt;");
        } else if is_markup {
            escaped.extend(['\\', c]);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// An inline code span, with line breaks and invisible characters spelled out.
pub fn code(text: &str) -> String {
    let text = reveal(text).replace('\n', "␊");
    let ticks = "`".repeat(longest_backtick_run(&text) + 1);
    let needs_padding = text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if needs_padding || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A fenced block that `text` cannot close, with invisible characters spelled out. It must start
/// at the start of a line.
pub fn fence(text: &str, language: &str) -> String {
    let text = reveal(text.strip_suffix('\n').unwrap_or(text));
    let ticks = "`".repeat(longest_backtick_run(&text).max(2) + 1);
    let language: String = language.chars().take_while(|&c| c.is_ascii_alphanumeric() || "+-#".contains(c)).collect();
    format!("{ticks}{language}\n{text}\n{ticks}")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A block quote in which lists, code and links render, but HTML and images do not. It must start
/// at the start of a line, and be followed by a blank one.
pub fn quote(text: &str) -> String {
    let text = for_terminal(text);
    let lines = text.trim_start_matches(['\u{feff}', '\n']).trim_end().split('\n');
    let quoted: Vec<_> = lines.map(|line| if line.is_empty() { ">".into() } else { format!("> {line}") }).collect();
    insert_in_prose(quoted.join("\n"), |text, code| {
        let marks =
            ACTIVE_MARKUP.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.start()));
        marks.filter(|&at| !code.is_in_code(at)).map(|at| (at, "\\")).collect()
    })
}
