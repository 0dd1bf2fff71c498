//! Cuts source into words, strings, symbols and comments, in one pass.

use std::sync::LazyLock;

use regex::Regex;

use super::language::{Language, is_among};
use forgecrew_domain::text::regex;

static RUST_CHARACTER: LazyLock<Regex> = LazyLock::new(|| regex(r"^'(?:\\.[^'\n]{0,9}|[^\\'\n])'"));
static RUST_RAW_STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"^[bc]?r(#*)""#));
static C_RAW_STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"^(?:u8|[uUL])?R"([^ ()\n]{0,16})\("#));
static HERE_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| regex(r#"^<<(?:[~-]? ?['"\\]?)([A-Za-z_]\w*)['"]?"#));
const PAIRED_SYMBOLS: &str = "== != <= >= := => -> :: && ||";
/// How deep strings may stand inside the code of other strings.
const MAX_STRING_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word,
    Number,
    /// A string, a character or a regular expression.
    Text,
    Symbol,
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub offset: usize,
    pub line: u64,
    /// The indentation of its line.
    pub indent: usize,
    pub starts_line: bool,
    pub follows_space: bool,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.offset + self.text.len()
    }
}

/// Returns the tokens, and whether every string and comment was seen to end.
pub(crate) fn tokenize(source: &str, language: Language) -> (Vec<Token<'_>>, bool) {
    let mut lexer = Lexer { source, language, last_code: None, here_document: None, is_well_formed: true };
    let mut tokens = Vec::new();
    let mut offset = 0;
    let mut line = 1;
    let mut indent = 0;
    let mut starts_line = true;
    loop {
        let start = source.len() - source[offset..].trim_start().len();
        if start == source.len() {
            return (tokens, lexer.is_well_formed);
        }
        let space = &source[offset..start];
        line += space.matches('\n').count() as u64;
        if space.contains('\n') || tokens.is_empty() {
            starts_line = true;
            indent = space.rsplit('\n').next().unwrap_or_default().len();
        }
        let (kind, length) = if starts_line && let Some(last_line) = lexer.here_document.take() {
            starts_line = false;
            (TokenKind::Text, lexer.through_line(start, last_line))
        } else {
            lexer.next(start, starts_line || !space.is_empty())
        };
        let text = &source[start..start + length];
        let token = Token { kind, text, offset: start, line, indent, starts_line, follows_space: !space.is_empty() };
        tokens.push(token);
        if kind != TokenKind::Comment {
            lexer.last_code = Some(token);
            starts_line = false;
        }
        line += text.matches('\n').count() as u64;
        offset = token.end();
    }
}

struct Lexer<'a> {
    source: &'a str,
    language: Language,
    last_code: Option<Token<'a>>,
    /// What ends the here-document that begins on the next line.
    here_document: Option<&'a str>,
    is_well_formed: bool,
}

/// How a string goes on after its opening quote.
#[derive(Clone, Copy)]
struct Quoting<'a> {
    closing: &'a str,
    has_escapes: bool,
    spans_lines: bool,
    /// What begins code inside the string. A brace ends it.
    code: Option<&'a str>,
}

impl<'a> Lexer<'a> {
    /// The kind and the length of the token at `start`.
    fn next(&mut self, start: usize, follows_space: bool) -> (TokenKind, usize) {
        let rest = &self.source[start..];
        let language = self.language;
        let is_hash_comment = match language {
            Language::Shell => follows_space,
            Language::Rust | Language::JavaScript => start == 0 && rest.starts_with("#!/"),
            _ => language.has_hash_comments(),
        };
        if (is_hash_comment && rest.starts_with('#')) || (language.has_slash_comments() && rest.starts_with("//")) {
            let comment = rest[..line_length(rest)].trim_end();
            // In C, the comment then goes on in the next line.
            self.is_well_formed &= !(language == Language::C && comment.ends_with('\\'));
            return (TokenKind::Comment, comment.len());
        }
        if language.has_slash_comments() && rest.starts_with("/*") {
            return (TokenKind::Comment, self.block_comment(rest));
        }
        if let Some(length) = self.text(rest, follows_space) {
            return (TokenKind::Text, length);
        }
        if matches!(language, Language::Shell | Language::Ruby)
            && let Some(found) = HERE_DOCUMENT.captures(rest)
            && (language == Language::Shell || !found[0].contains(' '))
        {
            self.here_document = found.get(1).map(|name| name.as_str());
            return (TokenKind::Symbol, found[0].len());
        }
        let first = rest.chars().next().unwrap_or_default();
        if first.is_ascii_digit() {
            return (TokenKind::Number, number_length(rest, language));
        }
        if is_word_character(first) {
            return (TokenKind::Word, word_length(rest));
        }
        if language == Language::Shell && first == '\\' && rest[1..].starts_with(['"', '\'', '#']) {
            return (TokenKind::Symbol, 2);
        }
        match rest.get(..2) {
            Some(pair) if first.is_ascii_punctuation() && is_among(pair, PAIRED_SYMBOLS) => (TokenKind::Symbol, 2),
            _ => (TokenKind::Symbol, first.len_utf8()),
        }
    }

    fn block_comment(&mut self, rest: &str) -> usize {
        let bytes = rest.as_bytes();
        let mut depth = 1;
        let mut at = 2;
        while at < bytes.len() {
            if bytes[at..].starts_with(b"*/") {
                depth -= 1;
                at += 2;
            } else if self.language == Language::Rust && bytes[at..].starts_with(b"/*") {
                depth += 1;
                at += 2;
            } else {
                at += 1;
            }
            if depth == 0 {
                return at;
            }
        }
        self.is_well_formed = false;
        rest.len()
    }

    /// The length of the here-document at `start`, through the line that reads `last_line`.
    fn through_line(&mut self, start: usize, last_line: &str) -> usize {
        let mut length = 0;
        for line in self.source[start..].split_inclusive('\n') {
            if line.trim() == last_line {
                return length + line.trim_end().len();
            }
            length += line.len();
        }
        self.is_well_formed = false;
        length
    }

    /// The length of the string that begins here, if one does.
    fn text(&mut self, rest: &str, follows_space: bool) -> Option<usize> {
        let raw = match self.language {
            Language::Unknown => return None,
            Language::Rust if rest.starts_with('\'') => return RUST_CHARACTER.find(rest).map(|found| found.len()),
            Language::Rust if rest.starts_with(['b', 'c', 'r']) => {
                RUST_RAW_STRING.captures(rest).map(|found| (found[0].len(), format!("\"{}", &found[1])))
            }
            Language::C if rest.starts_with(['u', 'U', 'L', 'R']) => {
                C_RAW_STRING.captures(rest).map(|found| (found[0].len(), format!("){}\"", &found[1])))
            }
            _ => None,
        };
        let (opening, quoting) = match &raw {
            Some((opening, closing)) => {
                (*opening, Quoting { closing, has_escapes: false, spans_lines: true, code: None })
            }
            None if rest.starts_with('/') && self.expects_value() => return self.regular_expression(rest),
            None => self.opening(rest, follows_space)?,
        };
        match string_end(rest.as_bytes(), opening, quoting, 0) {
            Ok(end) => Some(end),
            Err(reached) => {
                self.is_well_formed = false;
                Some(reached)
            }
        }
    }

    /// The length of a string's prefix and opening quote, and how the string goes on.
    fn opening(&self, rest: &str, follows_space: bool) -> Option<(usize, Quoting<'static>)> {
        let language = self.language;
        let prefixes = match language {
            Language::Python => "rRbBuUfFtT",
            Language::CSharp => "@$",
            _ => "",
        };
        let prefix = &rest[..rest.chars().take(2).take_while(|letter| prefixes.contains(*letter)).count()];
        let quotes: &[&'static str] = match language {
            Language::Python | Language::Java => &["\"\"\"", "'''", "\"", "'"],
            Language::CSharp => &["\"\"\"", "\"", "'"],
            Language::Go | Language::JavaScript => &["\"", "'", "`"],
            _ => &["\"", "'"],
        };
        let closing = *quotes.iter().find(|quote| rest[prefix.len()..].starts_with(**quote))?;
        // An apostrophe in the text between JSX tags.
        let touches_word = !follows_space && self.last_code.is_some_and(|last| last.kind == TokenKind::Word);
        if language == Language::JavaScript && closing == "'" && touches_word {
            return None;
        }
        let is_verbatim = prefix.contains('@')
            || matches!(
                (language, closing),
                (Language::Go, "`") | (Language::Shell, "'") | (Language::CSharp, "\"\"\"")
            );
        let spans_lines = is_verbatim
            || closing.len() == 3
            || closing == "`"
            || matches!(language, Language::Rust | Language::Ruby | Language::Shell);
        let code = match (language, closing) {
            (Language::JavaScript, "`") | (Language::Java, "\"") => Some("${"),
            (Language::Ruby, "\"") => Some("#{"),
            _ if prefix.contains(['f', 'F', 't', 'T', '$']) => Some("{"),
            _ => None,
        };
        Some((prefix.len() + closing.len(), Quoting { closing, has_escapes: !is_verbatim, spans_lines, code }))
    }

    /// Whether a slash here begins a regular expression, as opposed to a division.
    fn expects_value(&self) -> bool {
        matches!(self.language, Language::JavaScript | Language::Ruby)
            && self.last_code.is_none_or(|last| is_among(last.text, "( , = == != : [ ! && || ? { ; => ~ return when"))
    }

    fn regular_expression(&mut self, rest: &str) -> Option<usize> {
        let mut in_class = false;
        let mut is_escaped = false;
        for (at, byte) in rest.bytes().enumerate().skip(1).take_while(|(_, byte)| *byte != b'\n') {
            if is_escaped {
                is_escaped = false;
                continue;
            }
            match byte {
                b'\\' => is_escaped = true,
                b'[' => in_class = true,
                b']' => in_class = false,
                b'/' if !in_class => return Some(at + 1),
                _ => {}
            }
        }
        self.is_well_formed = false;
        Some(line_length(rest))
    }
}

/// Where the string ends. If it does not, the error is how far it was read.
fn string_end(bytes: &[u8], mut at: usize, quoting: Quoting, depth: usize) -> Result<usize, usize> {
    let mut braces = 0;
    while let Some(byte) = bytes.get(at) {
        let rest = &bytes[at..];
        if *byte == b'\n' && !quoting.spans_lines {
            return Err(at);
        }
        if braces > 0 {
            at = match ["\"", "'", "`"].into_iter().find(|quote| rest.starts_with(quote.as_bytes())) {
                Some(_) if depth == MAX_STRING_DEPTH => return Err(at),
                Some(closing) => {
                    let code = if closing == "`" { quoting.code } else { None };
                    let inner = Quoting { closing, has_escapes: true, spans_lines: code.is_some(), code };
                    string_end(bytes, at + 1, inner, depth + 1)?
                }
                None => at + 1,
            };
            braces += usize::from(*byte == b'{');
            braces -= usize::from(*byte == b'}');
        } else if rest.starts_with(quoting.closing.as_bytes()) {
            return Ok(at + quoting.closing.len());
        } else if quoting.has_escapes && rest.starts_with(b"\\\r\n") {
            at += 3;
        } else if (quoting.has_escapes && *byte == b'\\' && !rest.starts_with(b"\\{")) || rest.starts_with(b"{{") {
            at += 2;
        } else if let Some(opening) = quoting.code.filter(|opening| rest.starts_with(opening.as_bytes())) {
            braces = 1;
            at += opening.len();
        } else {
            at += 1;
        }
    }
    Err(bytes.len())
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn line_length(rest: &str) -> usize {
    rest.find('\n').unwrap_or(rest.len())
}

fn word_length(rest: &str) -> usize {
    rest.find(|character| !is_word_character(character)).unwrap_or(rest.len())
}

fn number_length(rest: &str, language: Language) -> usize {
    let mut length = word_length(rest);
    while let [separator, b'0'..=b'9', ..] = rest.as_bytes()[length..]
        && (separator == b'.' || (separator == b'\'' && language == Language::C))
    {
        length += 1 + word_length(&rest[length + 1..]);
    }
    length
}
