//! Lifts here-documents out of a script before it is parsed. Agents write them all the time, and
//! the parser misreads many: it ends one at any line that starts like the delimiter, overlooks
//! substitutions, and fails on `cat <<EOF; ls`.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Tree};

use super::syntax::{self, Unreadable};

/// Bounds on the search, which would otherwise be quadratic. What is not lifted is refused.
const MAX_OPERATORS: usize = 256;
const MAX_MISTAKES: usize = 8;

static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<<<|<<(?<tabs>-)?[ \t]*(?<word>(?:'[^'"\\\n]*'|"[^'"\\\n]*"|\\?[^\s'"\\;&|<>()`$])+)"#)
        .expect("the pattern is valid")
});

/// A parsed script in which each `<<EOF` has become `<_`, and the text of each here-document has become empty lines.
pub(crate) struct ParsedScript {
    pub source: String,
    pub tree: Tree,
    pub documents: Vec<HereDocument>,
}

pub(crate) struct HereDocument {
    pub body: String,
    /// Whether bash expands `$` and backticks in the body.
    pub expands: bool,
    /// The byte offset of the `<` that stands for the document in the lifted script.
    pub at: usize,
    /// The byte offset, in the lifted script, of the end of the line that has the operator.
    line_end: usize,
    /// The byte offset of the `<<` in the original script.
    origin: usize,
}

/// Only the parser can tell whether a `<<` is an operator or lies in quotes. So all are lifted, and
/// any that does not come out as a redirection is put back.
pub(crate) fn parse(original: &str) -> Result<ParsedScript, Unreadable> {
    let mut mistakes = Vec::new();
    while mistakes.len() <= MAX_MISTAKES {
        let (mut source, documents) = lift(original, &mistakes);
        let tree = syntax::parse(&mut source)?;
        match documents.iter().find(|document| !is_redirection(document, tree.root_node())) {
            Some(mistake) => mistakes.push(mistake.origin),
            None => return Ok(ParsedScript { source, tree, documents }),
        }
    }
    Err(Unreadable::HereDocument)
}

/// Takes the here-documents out of a script, but for those whose `<<` is at one of the offsets in `mistakes`.
fn lift(original: &str, mistakes: &[usize]) -> (String, Vec<HereDocument>) {
    let mut source = String::with_capacity(original.len());
    let mut documents = Vec::new();
    let mut tries = 0..MAX_OPERATORS;
    let mut rest = original;
    while !rest.is_empty() {
        let origin = original.len() - rest.len();
        let (line, after) = rest.split_at(line_length(rest));
        let start = source.len();
        source.push_str(line);
        rest = after;
        // A comment ends with its line, even after a backslash.
        if line.split_once('#').is_some_and(|(_, comment)| comment.contains("\\\n")) {
            continue;
        }
        for found in OPERATOR.captures_iter(line) {
            let operator = found.get_match();
            let Some(word) = found.name("word") else { continue };
            let at = start + operator.start();
            let origin = origin + operator.start();
            if mistakes.contains(&origin) || tries.next().is_none() {
                continue;
            }
            let delimiter = word.as_str().replace(['\'', '"', '\\'], "");
            let expands = delimiter == word.as_str();
            let Some((body, after)) = split_body(rest, &delimiter, found.name("tabs").is_some(), expands) else {
                continue;
            };
            source.replace_range(at..at + operator.len(), &format!("<{}", "_".repeat(operator.len() - 1)));
            source.extend(rest[..rest.len() - after.len()].matches('\n'));
            documents.push(HereDocument { body, expands, at, line_end: start + line.len() - 1, origin });
            rest = after;
        }
    }
    (source, documents)
}

/// The length of the first line, with its continuations and its line feed.
fn line_length(text: &str) -> usize {
    let mut is_escaped = false;
    let end = text.bytes().position(|byte| {
        let ends = byte == b'\n' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

/// The text before the line that is `delimiter`, and all after that line.
fn split_body<'a>(mut text: &'a str, delimiter: &str, strips_tabs: bool, expands: bool) -> Option<(String, &'a str)> {
    let mut body = String::new();
    while !text.is_empty() {
        let length = if expands { line_length(text) } else { text.find('\n').map_or(text.len(), |end| end + 1) };
        let (line, rest) = text.split_at(length);
        let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
        let start = body.len();
        if expands {
            body.extend(line.split("\\\n"));
        } else {
            body.push_str(line);
        }
        match body[start..].strip_prefix(delimiter) {
            Some("" | "\n") => return Some((body[..start].to_owned(), rest)),
            // Within `$(...)`, bash takes this for the end too.
            Some(after) if after.starts_with(')') => return None,
            _ => text = rest,
        }
    }
    None
}

/// Whether the parser took the `<<` for a redirection, and the end of its line is not within a word that follows it.
fn is_redirection(document: &HereDocument, root: Node) -> bool {
    let node_at = |at: usize| root.descendant_for_byte_range(at, at + 1);
    let is_operator =
        node_at(document.at).and_then(|node| node.parent()).is_some_and(|node| node.kind() == "file_redirect");
    let around_line_end = std::iter::successors(node_at(document.line_end), Node::parent);
    let mut opened_later = around_line_end.take_while(|node| node.start_byte() > document.at);
    is_operator
        && !opened_later
            .any(|node| ["string", "expansion", "substitution"].iter().any(|end| node.kind().ends_with(end)))
}
