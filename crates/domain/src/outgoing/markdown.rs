//! The structure of Markdown as a forge reads it: what is code, what is hidden, what is left open.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::decoding::without_bom;
use crate::text::regex;

/// How often `insert_in_prose` reads a text again before it stops sparing code.
const MAX_PASSES: usize = 6;

/// The HTML blocks that a blank line does not end: how each one starts, and what ends it.
const LONG_BLOCKS: &[(&str, &str)] = &[
    ("<!--", "-->"),
    ("<![cdata[", "]]>"),
    ("<!", ">"),
    ("<?", "?>"),
    ("<pre", "</pre>"),
    ("<script", "</script>"),
    ("<style", "</style>"),
    ("<textarea", "</textarea>"),
];

static DETAILS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)</?details\b"));

fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter()
}

fn html_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    events(text).filter(|(event, _)| matches!(event, Event::Html(_) | Event::InlineHtml(_))).map(|(_, range)| range)
}

/// The byte ranges of a text's code blocks and code spans.
#[derive(Default)]
pub(super) struct CodeRanges {
    blocks: Vec<Range<usize>>,
    spans: Vec<Range<usize>>,
}

impl CodeRanges {
    fn of(text: &str) -> Self {
        let mut code = Self::default();
        for (event, range) in events(text) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => code.blocks.push(range),
                Event::Code(_) => code.spans.push(range),
                _ => {}
            }
        }
        code
    }

    pub(super) fn is_in_code(&self, at: usize) -> bool {
        self.is_in_block(at) || covers(&self.spans, at)
    }

    pub(super) fn is_in_block(&self, at: usize) -> bool {
        covers(&self.blocks, at)
    }
}

fn covers(ranges: &[Range<usize>], at: usize) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at))
}

/// A byte offset, and what to put there.
pub(super) type Insertion = (usize, &'static str);

pub(super) fn insert(text: &str, mut insertions: Vec<Insertion>) -> String {
    insertions.sort_unstable();
    let mut result = String::with_capacity(text.len());
    let mut copied_to = 0;
    for (at, addition) in insertions {
        result.extend([&text[copied_to..at], addition]);
        copied_to = at;
    }
    result + &text[copied_to..]
}

/// Inserts what `escapes` asks for until it asks for nothing: an escape can change what is code.
pub(super) fn insert_in_prose(mut text: String, escapes: impl Fn(&str, &CodeRanges) -> Vec<Insertion>) -> String {
    for _ in 0..MAX_PASSES {
        let insertions = escapes(&text, &CodeRanges::of(&text));
        if insertions.is_empty() {
            return text;
        }
        text = insert(&text, insertions);
    }
    insert(&text, escapes(&text, &CodeRanges::default()))
}

/// Closes an open fence, HTML block or `<details>`, so that what follows stands on its own.
pub(super) fn close(mut text: String) -> String {
    if let Some(end) = end_of_open_block(&text) {
        text.extend(["\n", &end]);
    }
    let tags = html_ranges(&text).flat_map(|range| DETAILS.find_iter(&text[range]));
    let open =
        tags.fold(0_usize, |open, tag| if tag.as_str().contains('/') { open.saturating_sub(1) } else { open + 1 });
    text + &"\n\n</details>".repeat(open)
}

/// The text that would end the block that `text` leaves open. A block is open if it would swallow a paragraph after it.
fn end_of_open_block(text: &str) -> Option<String> {
    let probe = format!("{text}\n\nx");
    let (_, block) = events(&probe).find(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)) && range.end == probe.len()
    })?;
    let opening = probe[block].trim_start().lines().next()?.to_ascii_lowercase();
    match opening.chars().next()? {
        mark @ ('`' | '~') => Some(opening.chars().take_while(|&c| c == mark).collect()),
        _ => LONG_BLOCKS.iter().find(|(start, _)| opening.starts_with(start)).map(|&(_, end)| end.to_owned()),
    }
}

/// `markdown` without what its reader on the forge did not see: HTML comments outside code, and
/// Unicode tag characters.
pub(super) fn without_hidden(markdown: &str) -> String {
    let text = without_bom(markdown).replace(|c| matches!(c, '\u{e0000}'..='\u{e007f}'), "");
    let mut shown = String::with_capacity(text.len());
    let mut copied_to = 0;
    for range in html_ranges(&text) {
        for (offset, _) in text[range.clone()].match_indices("<!--") {
            let start = range.start + offset;
            if start >= copied_to {
                shown.push_str(&text[copied_to..start]);
                copied_to = text[start..].find("-->").map_or(text.len(), |end| start + end + "-->".len());
            }
        }
    }
    shown + &text[copied_to..]
}
