//! A shell word as the program would receive it: quotes removed, escapes and braces expanded.

use tree_sitter::Node;

/// Stands for a part whose value is known only when the command runs. Being a character, it stays
/// in place when the word is read again as a script.
pub(crate) const UNKNOWN: char = '\u{fffc}';

/// Braces that give more words than this, or lie in a longer word, count as unknown.
const MAX_EXPANDED_WORDS: usize = 64;
const MAX_EXPANDED_LENGTH: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub text: String,
    pub is_glob: bool,
}

impl Word {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_glob: false }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.text.contains(UNKNOWN)
    }

    /// The word as the name of a program: without its folder, and in lower case, since macOS ignores letter case.
    pub(crate) fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_lowercase()
    }
}

/// A character of a word. Only a bare one can have a special meaning to the shell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WordChar {
    Bare(char),
    Quoted(char),
}
use WordChar::{Bare, Quoted};

/// The words that adjoining nodes become. `None` if bash would end a quote elsewhere than the parser did.
pub(crate) fn words(nodes: &[Node], source: &str) -> Option<Vec<Word>> {
    let mut letters = Vec::new();
    for &node in nodes {
        append_letters(node, source, &mut letters)?;
    }
    // The parser takes `] ]` and `{ {` for one word.
    let parts = letters
        .split(|letter| matches!(letter, Bare(' ' | '\t')))
        .filter(|part| !part.is_empty() || letters.is_empty());
    Some(parts.flat_map(expand_braces).map(|letters| to_word(&letters)).collect())
}

fn append_letters(node: Node, source: &str, letters: &mut Vec<WordChar>) -> Option<()> {
    let text = source.get(node.byte_range())?;
    match node.kind() {
        "concatenation" | "command_name" | "translated_string" => {
            for part in node.children(&mut node.walk()) {
                append_letters(part, source, letters)?;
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

/// Resolves backslashes as bash does between double quotes.
pub(crate) fn unescape_quoted(text: &str) -> String {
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

/// The words that brace expansion gives. The result is unknown for a range, such as `{a..z}`, and past the limits.
fn expand_braces(word: &[WordChar]) -> Vec<Vec<WordChar>> {
    let unknown = || vec![vec![Quoted(UNKNOWN)]];
    let mut words = vec![word.to_vec()];
    let may_have_a_list = word.contains(&Bare('{')) && word.contains(&Bare(','));
    if may_have_a_list {
        if word.len() > MAX_EXPANDED_LENGTH {
            return unknown();
        }
        let Some(expanded) = expand_lists(word) else { return unknown() };
        words = expanded.into_iter().filter(|word| !word.is_empty()).collect();
    }
    if words.iter().any(|word| has_dots(word) && word.contains(&Bare('{'))) {
        return unknown();
    }
    words
}

fn has_dots(letters: &[WordChar]) -> bool {
    letters.windows(2).any(|pair| pair == [Bare('.'); 2])
}

/// Expands lists in braces: `a{b,c}` gives `ab` and `ac`. Returns `None` if that gives too many words.
fn expand_lists(word: &[WordChar]) -> Option<Vec<Vec<WordChar>>> {
    let first = if word.starts_with(&[Bare('{'), Bare('}')]) { 2 } else { 0 };
    let Some(delimiters) = (first..word.len()).find_map(|at| list_at(word, at)) else {
        return Some(vec![word.to_vec()]);
    };
    let before = &word[..*delimiters.first()?];
    let ends = expand_lists(&word[delimiters.last()? + 1..])?;
    let mut words = Vec::new();
    for pair in delimiters.windows(2) {
        for choice in expand_lists(&word[pair[0] + 1..pair[1]])? {
            words.extend(ends.iter().map(|end| [before, &choice, end].concat()));
            if words.len() > MAX_EXPANDED_WORDS {
                return None;
            }
        }
    }
    Some(words)
}

/// The indexes of the braces and commas of the list that opens at `opening`, if one does. Before the list's first
/// comma, bash takes a `}` for a letter.
fn list_at(word: &[WordChar], opening: usize) -> Option<Vec<usize>> {
    if word[opening] != Bare('{') {
        return None;
    }
    let mut delimiters = vec![opening];
    let mut depth = 0;
    for (at, letter) in word.iter().enumerate().skip(opening + 1) {
        match letter {
            Bare('{') => depth += 1,
            Bare('}') if depth > 0 => depth -= 1,
            Bare(',') if depth == 0 => delimiters.push(at),
            Bare('}') if delimiters.len() > 1 => return Some([delimiters, vec![at]].concat()),
            Bare('}') if has_dots(&word[opening..at]) => return None,
            _ => {}
        }
    }
    None
}

fn to_word(letters: &[WordChar]) -> Word {
    let text = letters.iter().map(|&(Bare(c) | Quoted(c))| c).collect();
    Word { text, is_glob: letters.iter().any(|letter| matches!(letter, Bare('*' | '?' | '['))) }
}
