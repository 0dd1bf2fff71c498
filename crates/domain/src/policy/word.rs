//! A shell word as the program would receive it: quotes removed, escapes and braces expanded.

use tree_sitter::Node;

/// Stands for a part whose value is known only when the command runs. Being a character, it stays
/// in place when the word is read again as a script.
pub const UNKNOWN: char = '\u{fffc}';

/// Braces that give more words than this, or lie in a longer word, count as unknown.
const MOST_EXPANDED: usize = 64;
const LONGEST_EXPANDED: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub is_glob: bool,
}

impl Word {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_glob: false }
    }

    pub fn is_unknown(&self) -> bool {
        self.text.contains(UNKNOWN)
    }

    /// As the name of a program: without its folder, and in one case, as on macOS.
    pub fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_lowercase()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PlannerMessage {
    Bare(char),
    Quoted(char),
}
use PlannerMessage::{Bare, Quoted};

/// The words that adjoining nodes become. `None` if bash would end a quote elsewhere than the parser did.
pub fn words(nodes: &[Node], source: &str) -> Option<Vec<Word>> {
    let mut letters = Vec::new();
    for &node in nodes {
        spell(node, source, &mut letters)?;
    }
    // The parser takes `] ]` and `{ {` for one word.
    let parts = letters
        .split(|letter| matches!(letter, Bare(' ' | '\t')))
        .filter(|part| !part.is_empty() || letters.is_empty());
    Some(parts.flat_map(expand).map(|letters| finish(&letters)).collect())
}

fn spell(node: Node, source: &str, letters: &mut Vec<PlannerMessage>) -> Option<()> {
    let text = source.get(node.byte_range())?;
    match node.kind() {
        "concatenation" | "command_name" | "translated_string" => {
            for part in node.children(&mut node.walk()) {
                spell(part, source, letters)?;
            }
        }
        "raw_string" => letters.extend(text.trim_matches('\'').chars().map(Quoted)),
        "ansi_c_string" => letters.extend(ansi_c(text)?.chars().map(Quoted)),
        "string" => {
            let mut inside = String::new();
            let mut done = node.start_byte() + 1;
            for part in node.named_children(&mut node.walk()).filter(|part| part.kind() != "string_content") {
                // The parser counts the blanks before an expansion as a part of it.
                let part_text = source.get(part.byte_range())?;
                inside.push_str(source.get(done..part.end_byte() - part_text.trim_start().len())?);
                inside.push(UNKNOWN);
                done = part.end_byte();
            }
            inside.push_str(source.get(done..node.end_byte() - 1)?);
            letters.extend(unescape_quoted(&inside).chars().map(Quoted));
        }
        // After `==`, the parser takes the rest of a word as it stands.
        "regex" if text.contains(['\'', '"', '$', '`']) => letters.push(Quoted(UNKNOWN)),
        "word" | "number" | "regex" | "==" | "=~" | "$" if node.named_child_count() == 0 => {
            let mut chars = text.chars();
            while let Some(c) = chars.next() {
                letters.push(if c == '\\' { Quoted(chars.next().unwrap_or(c)) } else { Bare(c) });
            }
            // The parser may count the `$` of `$"..."` as the end of what comes before.
            letters.pop_if(|last| *last == Bare('$') && source[node.end_byte()..].starts_with('"'));
        }
        _ => letters.push(Quoted(UNKNOWN)),
    }
    Some(())
}

/// Backslashes as bash reads them between double quotes.
pub fn unescape_quoted(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '\\' && "$`\"\\\n".contains(next)) {
            Some('\n') => {}
            escaped => result.push(escaped.unwrap_or(c)),
        }
    }
    result
}

/// The value of `$'...'`.
fn ansi_c(literal: &str) -> Option<String> {
    let mut rest = literal.strip_prefix("$'")?.strip_suffix('\'')?;
    let mut value = String::new();
    while let Some(at) = rest.find(['\\', '\'']) {
        value.push_str(&rest[..at]);
        let escape = rest[at..].strip_prefix('\\')?;
        let letter = escape.chars().next()?;
        rest = &escape[letter.len_utf8()..];
        let (digits, radix, most) = match letter {
            '0'..='7' => (escape, 8, 3),
            'x' => (rest, 16, 2),
            'u' => (rest, 16, 4),
            'U' => (rest, 16, 8),
            _ => {
                value.push(match letter {
                    'n' => '\n',
                    't' => '\t',
                    '\\' | '\'' | '"' => letter,
                    _ => UNKNOWN,
                });
                continue;
            }
        };
        let (digits, after) = digits.split_at(digits.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        let code = u8::from_str_radix(digits, radix).ok().filter(|code| (1..128).contains(code));
        value.push(code.map_or(UNKNOWN, char::from));
        rest = after;
    }
    Some(value + rest)
}

/// Unknown for a range, such as `{a..z}`, and past the limits.
fn expand(word: &[PlannerMessage]) -> Vec<Vec<PlannerMessage>> {
    let may_have_a_list = word.contains(&Bare('{')) && word.contains(&Bare(','));
    let words = match may_have_a_list {
        true if word.len() > LONGEST_EXPANDED => None,
        true => expand_lists(word).map(|words| words.into_iter().filter(|word| !word.is_empty()).collect()),
        false => Some(vec![word.to_vec()]),
    };
    let has_range = |word: &Vec<PlannerMessage>| has_dots(word) && word.contains(&Bare('{'));
    words.filter(|words| !words.iter().any(has_range)).unwrap_or_else(|| vec![vec![Quoted(UNKNOWN)]])
}

fn has_dots(letters: &[PlannerMessage]) -> bool {
    letters.windows(2).any(|pair| pair == [Bare('.'); 2])
}

/// `a{b,c}` gives `ab` and `ac`.
fn expand_lists(word: &[PlannerMessage]) -> Option<Vec<Vec<PlannerMessage>>> {
    let first = if word.starts_with(&[Bare('{'), Bare('}')]) { 2 } else { 0 };
    let Some(marks) = (first..word.len()).find_map(|at| list_at(word, at)) else { return Some(vec![word.to_vec()]) };
    let (before, ends, mut words) = (&word[..*marks.first()?], expand_lists(&word[marks.last()? + 1..])?, Vec::new());
    for pair in marks.windows(2) {
        for choice in expand_lists(&word[pair[0] + 1..pair[1]])? {
            words.extend(ends.iter().map(|end| [before, &choice, end].concat()));
            if words.len() > MOST_EXPANDED {
                return None;
            }
        }
    }
    Some(words)
}

/// The places of the braces and commas of a list that opens there. Before its first comma, bash takes a `}` for a letter.
fn list_at(word: &[PlannerMessage], opening: usize) -> Option<Vec<usize>> {
    let (mut marks, mut depth) = ((word[opening] == Bare('{')).then(|| vec![opening])?, 0);
    for (at, letter) in word.iter().enumerate().skip(opening + 1) {
        match letter {
            Bare('{') => depth += 1,
            Bare('}') if depth > 0 => depth -= 1,
            Bare(',') if depth == 0 => marks.push(at),
            Bare('}') if marks.len() > 1 => return Some([marks, vec![at]].concat()),
            Bare('}') if has_dots(&word[opening..at]) => return None,
            _ => {}
        }
    }
    None
}

fn finish(letters: &[PlannerMessage]) -> Word {
    let text = letters.iter().map(|&(Bare(c) | Quoted(c))| c).collect();
    Word { text, is_glob: letters.iter().any(|letter| matches!(letter, Bare('*' | '?' | '['))) }
}
