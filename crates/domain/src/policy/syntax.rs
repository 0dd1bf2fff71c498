//! Parses shell with tree-sitter, and refuses what that parser and bash would read differently.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// Linux passes at most 128 KiB as one argument, and the sandbox adds a little to a command.
pub(crate) const MAX_COMMAND_BYTES: usize = 120 * 1024;
/// The most levels of substitutions, blocks, wrappers and `sh -c` within one another.
pub(crate) const MAX_DEPTH: usize = 32;
const MAX_REPAIRS: usize = 16;

/// The kinds of syntax node that a line feed ends.
const ONE_LINE: &[&str] = &[
    "command",
    "declaration_command",
    "unset_command",
    "variable_assignment",
    "variable_assignments",
    "redirected_statement",
    "file_redirect",
    "herestring_redirect",
    "simple_expansion",
];

/// Why a command cannot be judged, and so is denied. It completes the words "The command".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("is empty; give one to run")]
    Empty,
    #[error("is longer than {} KiB; put long text in a file and use that", MAX_COMMAND_BYTES / 1024)]
    TooLong,
    #[error("nests more than {MAX_DEPTH} levels deep or expands too far; split it into simpler commands")]
    TooDeep,
    #[error("holds the control or space character {0:?} outside quotes; rewrite it with plain spaces and line feeds")]
    Character(char),
    #[error("could not be read as bash on line {0}; check its quotes and rewrite it more simply")]
    Syntax(usize),
    #[error("has a here-document that could not be read; open it with <<'EOF' and end it with EOF alone on a line")]
    HereDocument,
}

impl Unreadable {
    pub(crate) fn at(node: Node) -> Self {
        Self::Syntax(node.start_position().row + 1)
    }
}

/// After a pipeline of three, the parser tends to take the next line for more arguments. This
/// ends such lines with a `;`, in place, and parses again.
pub(crate) fn parse(source: &mut String) -> Result<Tree, Unreadable> {
    let mut tree = parse_once(source)?;
    for _ in 0..MAX_REPAIRS.min(MAX_COMMAND_BYTES / source.len().max(1)) {
        let Some(end) = overrun_line(&tree, source) else { break };
        source.replace_range(end..=end, ";");
        tree = parse_once(source)?;
    }
    Ok(tree)
}

/// The offset of the blank after the first command that the parser has wrongly continued on another line.
fn overrun_line(tree: &Tree, source: &str) -> Option<usize> {
    let mut stack = vec![tree.root_node()];
    let mut ends = Vec::new();
    while let Some(node) = stack.pop() {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "comment");
        if ONE_LINE.contains(&node.kind()) {
            ends.extend(parts.windows(2).map(|pair| pair[0].end_byte()).find(|&end| line_ends_after(end, source)));
        }
        stack.extend(parts);
    }
    ends.into_iter().filter(|&end| source[end..].starts_with([' ', '\t', '\n'])).min()
}

fn parse_once(source: &str) -> Result<Tree, Unreadable> {
    if source.contains('\0') {
        return Err(Unreadable::Character('\0'));
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
    // Recovering from errors can take quadratic time, and one error is enough.
    let mut reached = 0;
    let mut stop_at_error = |state: &ParseState| {
        reached = state.current_byte_offset();
        if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_at_error);
    let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    let Some(tree) = parser.parse_with_options(&mut read, None, Some(options)) else {
        return Err(Unreadable::Syntax(source.bytes().take(reached).filter(|&byte| byte == b'\n').count() + 1));
    };
    let mut node = tree.root_node();
    if node.has_error() {
        while let Some(child) = children(node).into_iter().find(Node::has_error) {
            node = child;
        }
        return Err(Unreadable::at(node));
    }
    Ok(tree)
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// Refuses a node in which the parser has passed over, or taken in, text that matters to bash.
pub(crate) fn check(node: Node, source: &str) -> Result<(), Unreadable> {
    let text = &source[node.byte_range()];
    let is_misread = match node.kind() {
        "string" => return Ok(()),
        "comment" => {
            let before = source[..node.start_byte()].trim_end_matches("\\\n");
            !(before.is_empty() || before.ends_with([' ', '\t', '\n', ';', '&', '|', '(', ')']))
        }
        "heredoc_redirect" => return Err(Unreadable::HereDocument),
        "simple_expansion" => text.trim_start().contains([' ', '\t']),
        "test_command" => !text.trim_start().starts_with("[[") && spans_commands(node, source),
        // With no command before them, the words after a redirection's target are one.
        "redirected_statement" if node.child_by_field_name("body").is_none() => children(node)
            .iter()
            .any(|redirect| redirect.children_by_field_name("destination", &mut redirect.walk()).count() > 1),
        "word" => text.contains('\n'),
        "command" => children(node).iter().any(|argument| {
            argument.kind() == "regex" && source[argument.byte_range()].contains([';', '&', '|', '<', '>', '\n', ' '])
        }),
        _ => false,
    };
    if is_misread {
        return Err(Unreadable::at(node));
    }
    check_gaps(node, source)
}

/// Refuses a node that has anything but blanks between its children, since the parser has passed over that.
fn check_gaps(node: Node, source: &str) -> Result<(), Unreadable> {
    let is_one_line = ONE_LINE.contains(&node.kind());
    let parts = children(node);
    let mut gaps: Vec<_> = parts.windows(2).map(|pair| pair[0].end_byte()..pair[1].start_byte()).collect();
    if let ("program", Some(first), Some(last)) = (node.kind(), parts.first(), parts.last()) {
        gaps.extend([0..first.start_byte(), last.end_byte()..source.len()]);
    }
    for gap in gaps {
        let gap = source.get(gap).unwrap_or_default().replace("\\\n", "");
        let stray = |&c: &char| !matches!(c, ' ' | '\t') && (c != '\n' || is_one_line);
        match gap.chars().find(stray) {
            Some(c) if c != '\n' && !c.is_ascii_graphic() => return Err(Unreadable::Character(c)),
            Some(_) => return Err(Unreadable::at(node)),
            None => {}
        }
    }
    Ok(())
}

/// To bash, `[` is a command like any other, which an operator or a line feed ends.
fn spans_commands(test: Node, source: &str) -> bool {
    let mut stack = vec![test];
    while let Some(node) = stack.pop() {
        let parts = children(node);
        let has_line_feed = |pair: &[Node]| line_ends_after(pair[0].end_byte(), source);
        if parts.windows(2).any(has_line_feed) || parts.iter().any(|part| part.kind().starts_with(['&', '|'])) {
            return true;
        }
        stack.extend(parts.into_iter().filter(|part| part.kind().ends_with("_expression")));
    }
    false
}

fn line_ends_after(at: usize, source: &str) -> bool {
    source[at..].trim_start_matches([' ', '\t']).starts_with(['\n', '#'])
}

/// The scripts that `$(...)` and backticks run in a text whose quotes mean nothing. The parser
/// misses some of them in `${...}`. Returns `None` if one is not closed.
pub(crate) fn substitutions(mut text: &str) -> Option<Vec<&str>> {
    let mut scripts = Vec::new();
    while let Some(at) = text.find(['\\', '`', '$']) {
        let (mark, rest) = text[at..].split_at(1);
        let length = match mark {
            "\\" => rest.chars().next().map_or(0, char::len_utf8),
            "`" => {
                let (script, _) = rest.split_once('`').filter(|(script, _)| !script.ends_with('\\'))?;
                scripts.push(script);
                script.len() + 1
            }
            "$" if rest.starts_with('(') && !rest.starts_with("((") => {
                let mut open = 0_usize;
                let end = rest.find(|c| {
                    open = open + usize::from(c == '(') - usize::from(c == ')');
                    open == 0
                })?;
                scripts.push(&rest[1..end]);
                end
            }
            _ => 0,
        };
        text = &rest[length..];
    }
    Some(scripts)
}
