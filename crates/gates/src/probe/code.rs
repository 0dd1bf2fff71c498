//! A file's tokens without the comments that have no effect, with its brackets matched and its statements marked.

use std::ops::Range;

use super::language::{Language, is_among};
use super::lexer::{self, Token, TokenKind};

pub(crate) struct Code<'a> {
    pub language: Language,
    pub source: &'a str,
    /// Comments and docstrings are among the tokens only if they have an effect, as a doc test does.
    pub tokens: Vec<Token<'a>>,
    /// For each opening bracket, the index of the token that closes it. For any other token, its own index.
    closing_brackets: Vec<usize>,
    statement_starts: Vec<bool>,
    /// Every string and comment was seen to end.
    is_well_formed: bool,
}

impl<'a> Code<'a> {
    pub(crate) fn read(source: &'a str, language: Language) -> Self {
        let (tokens, is_well_formed) = lexer::tokenize(source, language);
        let mut tokens = without_plain_comments(tokens, source, language);
        if language == Language::Python && !tokens.iter().any(|token| token.text == "__doc__") {
            tokens = without_docstrings(&tokens);
        }
        let statement_starts = statement_starts(&tokens, language);
        Self { language, source, closing_brackets: closing_brackets(&tokens), statement_starts, tokens, is_well_formed }
    }

    /// Whether the two differ in nothing but comments, docstrings and blank lines. In doubt, they differ.
    pub(crate) fn is_same_as(&self, other: &Code) -> bool {
        if self.source == other.source {
            return true;
        }
        let is_same = |(one, two): (&Token, &Token)| {
            let layout = |token: &Token| {
                if token.starts_line { (Some(token.indent), false) } else { (None, token.follows_space) }
            };
            // Bytes that are not UTF-8 are all decoded to U+FFFD, so a difference between them would not show.
            one.text.lines().eq(two.text.lines()) && layout(one) == layout(two) && !one.text.contains('\u{fffd}')
        };
        let is_known = self.language != Language::Unknown && self.is_well_formed && other.is_well_formed;
        is_known && self.tokens.len() == other.tokens.len() && self.tokens.iter().zip(&other.tokens).all(is_same)
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    /// The text of the token at this index, which is empty past the end.
    pub(crate) fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    pub(crate) fn text_before(&self, at: usize) -> &'a str {
        at.checked_sub(1).map_or("", |before| self.text(before))
    }

    pub(crate) fn is_kind(&self, at: usize, kind: TokenKind) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == kind)
    }

    /// Whether the tokens from here on are these, given with spaces between them.
    pub(crate) fn reads(&self, at: usize, expected: &str) -> bool {
        expected.split(' ').zip(at..).all(|(text, at)| self.text(at) == text)
    }

    pub(crate) fn has(&self, range: Range<usize>, list: &str) -> bool {
        self.tokens[range].iter().any(|token| is_among(token.text, list))
    }

    /// The index after a token, or after the whole bracket that it opens.
    pub(crate) fn after(&self, at: usize) -> usize {
        self.closing_brackets.get(at).map_or(self.tokens.len(), |closer| closer + 1)
    }

    /// The indexes in a range that are inside none of its brackets.
    pub(crate) fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |at| Some(self.after(*at))).take_while(move |at| *at < range.end)
    }

    pub(crate) fn starts_statement(&self, at: usize) -> bool {
        self.statement_starts.get(at).is_some_and(|starts| *starts)
    }

    /// The end of the statement that goes on from here, with any brackets that it opens.
    pub(crate) fn statement_end(&self, at: usize) -> usize {
        let ends = |next: &usize| self.starts_statement(*next) || matches!(self.text(*next), ";" | ")" | "]" | "}");
        self.outermost(self.after(at)..self.tokens.len()).find(ends).unwrap_or(self.tokens.len())
    }

    /// The end of the statement here and of those that are indented under it.
    pub(crate) fn block_end(&self, at: usize) -> usize {
        let ends = |next: &usize| self.starts_statement(*next) && self.tokens[*next].indent <= self.tokens[at].indent;
        (at + 1..self.tokens.len()).find(ends).unwrap_or(self.tokens.len())
    }

    /// The end of the item that goes on from here: after its braces, or after its semicolon.
    pub(crate) fn item_end(&self, at: usize) -> usize {
        let last = self.outermost(at..self.tokens.len()).find(|next| matches!(self.text(*next), "{" | ";" | "}"));
        last.map_or(self.tokens.len(), |last| self.after(last))
    }

    /// The index after the Python decorators that begin here.
    pub(crate) fn after_decorators(&self, mut at: usize) -> usize {
        while self.text(at) == "@" {
            at = self.statement_end(at);
        }
        at
    }

    /// The byte range that some tokens have in the source.
    pub(crate) fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        self.tokens[range.start].offset..self.tokens[range.end - 1].end()
    }

    /// What some tokens say, however they are wrapped, quoted or indented as a whole.
    pub(crate) fn meaning(&self, range: Range<usize>) -> Vec<String> {
        let margin = self.tokens.get(range.start).map_or(0, |token| token.indent);
        let mut meaning = Vec::new();
        for at in range {
            let token = &self.tokens[at];
            if self.language == Language::Python && self.starts_statement(at) {
                meaning.push(format!("\n{}", token.indent.saturating_sub(margin)));
            }
            match (token.kind, token.text) {
                (TokenKind::Symbol, ",") if matches!(self.text(at + 1), ")" | "]" | "}") => {}
                (TokenKind::Symbol, ";" | "\\") => {}
                (TokenKind::Text, text) => meaning.push(format!("\"{}", unquoted(text))),
                (_, text) => meaning.push(text.to_owned()),
            }
        }
        meaning
    }
}

/// What is between a string's quotes, with quotes inside it as they are meant.
pub(crate) fn unquoted(literal: &str) -> String {
    let quoted = literal.trim_start_matches(|letter: char| letter.is_ascii_alphabetic() || "@$#".contains(letter));
    let quoted = quoted.trim_end_matches('#');
    let between = |quote: &&str| quoted.strip_prefix(*quote)?.strip_suffix(*quote);
    let inside = ["\"\"\"", "'''", "\"", "'", "`"].iter().find_map(between).unwrap_or(literal);
    inside.replace("\r\n", "\n").replace("\\'", "'").replace("\\\"", "\"").replace("\\`", "`")
}

fn without_plain_comments<'a>(mut tokens: Vec<Token<'a>>, source: &str, language: Language) -> Vec<Token<'a>> {
    // cgo compiles comments. Between JSX tags, and in Ruby's many kinds of literal, one may be text.
    let all_may_matter = language == Language::Go && source.contains("import \"C\"");
    let trailing_ones_may_matter =
        language == Language::Ruby || (language == Language::JavaScript && source.contains("</"));
    // Whether the comments so far have begun a doc test, an example's output, or a script's dependencies.
    let mut is_inside = false;
    tokens.retain(|token| {
        if token.kind != TokenKind::Comment {
            is_inside = false;
            return true;
        }
        let text = token.text;
        let was_inside = is_inside;
        let documentation = text.strip_prefix("///").or(text.strip_prefix("//!")).unwrap_or_default();
        let mut is_example = false;
        match language {
            Language::Rust => {
                is_inside ^= documentation.trim_start().starts_with("```");
                is_example = documentation.starts_with("     ") || (text.starts_with("/*") && text.contains("```"));
            }
            Language::Go => is_inside |= text.starts_with("// Output:") || text.starts_with("// Unordered output:"),
            Language::Python => is_inside ^= text.starts_with("# ///"),
            _ => {}
        }
        let is_in_doubt = all_may_matter || (trailing_ones_may_matter && !token.starts_line);
        was_inside || is_inside || is_example || is_in_doubt || language.is_directive(text)
    });
    tokens
}

/// Drops the strings that are a whole statement, but for the doc tests in them.
fn without_docstrings<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let starts = statement_starts(tokens, Language::Python);
    let mut kept = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let stands_alone = starts[at] && starts.get(at + 1).is_none_or(|next| *next);
        if !(token.kind == TokenKind::Text
            && stands_alone
            && token.text.trim_start_matches(['r', 'u']).starts_with(['"', '\'']))
        {
            kept.push(*token);
            continue;
        }
        let mut is_example = false;
        for line in token.text.lines().map(|line| line.trim().trim_matches('"')) {
            is_example = line.contains(">>>") || (is_example && !line.is_empty());
            if is_example {
                kept.push(Token { kind: TokenKind::Comment, text: line, ..*token });
            }
        }
    }
    kept
}

fn closing_brackets(tokens: &[Token]) -> Vec<usize> {
    let mut closing_brackets = Vec::from_iter(0..tokens.len());
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" | "{" => open.push(at),
            ")" | "]" | "}" => {
                if let Some(opener) = open.pop() {
                    closing_brackets[opener] = at;
                }
            }
            _ => {}
        }
    }
    closing_brackets
}

fn statement_starts(tokens: &[Token], language: Language) -> Vec<bool> {
    let mut starts = Vec::new();
    let mut depth = 0_usize;
    let mut previous = "";
    for token in tokens {
        let goes_on = if !token.starts_line || previous == "\\" {
            true
        } else if language == Language::Python {
            depth > 0
        } else {
            matches!(token.text, "." | "&&" | "||") || matches!(previous, "." | "=" | "==" | "+" | "&&" | "||")
        };
        starts.push(!goes_on);
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = token.text;
    }
    starts
}
