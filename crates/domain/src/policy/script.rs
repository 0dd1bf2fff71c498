//! Reads a shell command into the list of all that it would run.

use std::collections::HashMap;

use tree_sitter::Node;

use super::heredoc::{self, HereDocument, ParsedScript};
use super::syntax::{self, MAX_COMMAND_BYTES, MAX_DEPTH, Unreadable, children};
use super::word::{self, UNKNOWN, Word};
use super::wrappers::{self, Wrapped};

/// The bytes that may be read for one command, however its scripts and braces multiply.
const MAX_BYTES_READ: usize = 8 * MAX_COMMAND_BYTES;

/// The kinds of syntax node that a plain sequence of commands is made of.
const PLAIN_SYNTAX: &str = "program list pipeline redirected_statement command command_name comment word number string \
                     string_content raw_string concatenation ; && || | \" \n < > >> &> &>> <& >& >| <&- >&- <<< == \
                     file_redirect file_descriptor herestring_redirect";
/// The kinds of syntax node that count as one more level of nesting.
const NESTING_SYNTAX: &str = "subshell compound_statement command_substitution process_substitution do_group if_statement \
                       case_statement";

/// What a shell command would run.
#[derive(Debug, Default)]
pub(crate) struct Script {
    /// The commands as they are written, in order.
    pub steps: Vec<ScriptStep>,
    /// The words of all that would run: the steps, and whatever they wrap or hand to a shell.
    pub calls: Vec<Vec<Word>>,
    /// The script is more than commands of fixed words, joined by `;`, `&&`, `||`, `|` and line feeds.
    pub is_intricate: bool,
    /// The script runs a program or another script that is known only when it runs.
    pub is_opaque: bool,
}

/// One simple command of a script.
#[derive(Debug)]
pub(crate) struct ScriptStep {
    pub connector: Connector,
    pub words: Vec<Word>,
    /// The targets of its redirections.
    pub files: Vec<Word>,
}

/// What joins a step to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Connector {
    #[default]
    Then,
    And,
    Or,
    Pipe,
}

pub(crate) fn read(source: &str) -> Result<Script, Unreadable> {
    if source.len() > MAX_COMMAND_BYTES {
        return Err(Unreadable::TooLong);
    }
    if source.trim().is_empty() {
        return Err(Unreadable::Empty);
    }
    let mut reader = ScriptReader { script: Script::default(), bytes_left: MAX_BYTES_READ };
    reader.script.steps = reader.walk(source, 0)?;
    Ok(reader.script)
}

struct ScriptReader {
    script: Script,
    bytes_left: usize,
}

impl ScriptReader {
    fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), Unreadable> {
        if depth > MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Unreadable::TooDeep)?;
        Ok(())
    }

    /// Keeps its own stack, because a long `&&` chain is a deep tree.
    fn walk(&mut self, source: &str, depth: usize) -> Result<Vec<ScriptStep>, Unreadable> {
        self.spend(source.len(), depth)?;
        let ParsedScript { source, tree, documents } = &heredoc::parse(source)?;
        for document in documents.iter().filter(|document| document.expands && document.body.contains(['$', '`'])) {
            self.script.is_intricate = true;
            let scripts = syntax::substitutions(&document.body).ok_or(Unreadable::HereDocument)?;
            self.walk_nested(scripts, depth).map_err(|_| Unreadable::HereDocument)?;
        }

        let mut steps = Vec::new();
        let mut connector = Connector::Then;
        let mut redirects: HashMap<usize, Vec<Node>> = HashMap::new();
        let mut output = None;
        let mut stack = vec![(tree.root_node(), depth)];
        while let Some((node, depth)) = stack.pop() {
            self.spend(0, depth)?;
            let kind = node.kind();
            let text = &source[node.byte_range()];
            self.script.is_intricate |= !is_among(kind, PLAIN_SYNTAX);
            match kind {
                "&&" => connector = Connector::And,
                "||" => connector = Connector::Or,
                "|" | "|&" => connector = Connector::Pipe,
                "expansion" | "regex" | "extglob_pattern" => {
                    self.walk_nested(syntax::substitutions(text).ok_or(Unreadable::at(node))?, depth)?;
                    continue;
                }
                // Within backticks bash reads escapes and backticks before it reads the script.
                "command_substitution" if text.ends_with('`') => {
                    self.walk_nested(syntax::substitutions(text).ok_or(Unreadable::at(node))?, depth)?;
                    continue;
                }
                "redirected_statement" => match last_command(node) {
                    Some(command) => redirects.entry(command.id()).or_default().extend(redirects_of(node)),
                    None => self.script.is_intricate = true,
                },
                "command" => {
                    let connector = std::mem::take(&mut connector);
                    let outer = redirects.remove(&node.id()).unwrap_or_default();
                    let CommandParts { words, files, input } =
                        CommandParts::of(node, outer, source, documents).ok_or(Unreadable::at(node))?;
                    let previous_output = output.take();
                    let piped_input = if connector == Connector::Pipe { previous_output } else { None };
                    let input = input.or(piped_input);
                    self.call(words.clone(), input.as_deref(), depth)?;
                    output = known_output(&words, input);
                    steps.push(ScriptStep { connector, words, files });
                }
                _ => {}
            }
            syntax::check(node, source)?;
            let depth = depth + usize::from(is_among(kind, NESTING_SYNTAX));
            stack.extend(children(node).into_iter().rev().map(|child| (child, depth)));
        }
        Ok(steps)
    }

    fn walk_nested(&mut self, scripts: Vec<&str>, depth: usize) -> Result<(), Unreadable> {
        scripts.into_iter().try_for_each(|script| self.walk(script, depth + 1).map(drop))
    }

    /// Records a call and all that it wraps. `input` is its standard input, where that is known.
    fn call(&mut self, words: Vec<Word>, input: Option<&str>, depth: usize) -> Result<(), Unreadable> {
        self.spend(words.iter().map(|word| word.text.len() + 1).sum(), depth)?;
        let Some(first) = words.first() else { return Ok(()) };
        self.script.is_opaque |= first.program().contains(UNKNOWN) || (first.is_glob && first.text != "[");
        let inner = wrappers::inner(&words);
        self.script.calls.push(words);
        for inner in inner {
            match (inner, input) {
                (Wrapped::Call(words), _) => self.call(words, input, depth + 1)?,
                (Wrapped::Script(script), _) => self.walk_nested(vec![&script], depth)?,
                (Wrapped::Input, Some(script)) => self.walk_nested(vec![script], depth)?,
                (Wrapped::Input, None) => self.script.is_opaque = true,
            }
        }
        Ok(())
    }
}

fn is_among(kind: &str, kinds: &str) -> bool {
    kinds.split(' ').any(|listed| listed == kind)
}

/// The parser hangs the redirection of `a && b > c` on the whole list, but it is `b`'s.
fn last_command(mut node: Node) -> Option<Node> {
    loop {
        node = match node.kind() {
            "command" => return Some(node),
            "redirected_statement" => node.child_by_field_name("body")?,
            "list" | "pipeline" | "negated_command" => children(node).pop()?,
            _ => return None,
        };
    }
}

fn redirects_of(node: Node) -> impl Iterator<Item = Node> {
    children(node).into_iter().filter(|child| child.kind().ends_with("_redirect"))
}

/// What `echo`, `printf` or `cat` would pipe to the next command.
fn known_output(words: &[Word], input: Option<String>) -> Option<String> {
    let (first, arguments) = words.split_first()?;
    let texts = arguments.iter().map(|word| word.text.as_str()).skip_while(|text| text.starts_with('-'));
    match first.program().as_str() {
        "echo" => Some(texts.collect::<Vec<_>>().join(" ").replace("\\n", "\n")),
        "printf" => Some(texts.collect::<Vec<_>>().join("\n").replace("\\n", "\n")),
        "cat" if arguments.is_empty() => input,
        _ => None,
    }
}

/// A simple command, taken apart.
struct CommandParts {
    words: Vec<Word>,
    files: Vec<Word>,
    input: Option<String>,
}

impl CommandParts {
    fn of<'a>(
        command: Node<'a>,
        mut redirects: Vec<Node<'a>>,
        source: &str,
        documents: &[HereDocument],
    ) -> Option<Self> {
        let field = |node: Node<'a>, name| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        let mut nodes = [field(command, "name"), field(command, "argument")].concat();
        let mut files = Vec::new();
        let mut input = None;
        redirects.extend(redirects_of(command));
        redirects.sort_by_key(Node::start_byte);
        for redirect in redirects {
            let parts = children(redirect);
            if redirect.kind() == "herestring_redirect" {
                input = word::words(&[*parts.last()?], source)?.pop().map(|word| word.text);
                continue;
            }
            if let Some(document) =
                documents.iter().find(|document| parts.iter().any(|part| part.start_byte() == document.at))
            {
                input =
                    Some(if document.expands { word::unescape_quoted(&document.body) } else { document.body.clone() });
            }
            // In `git >log push` the parser takes `push` for a second target.
            let targets = field(redirect, "destination");
            let mut targets = adjoining(&targets, source);
            if !parts.iter().any(|part| part.kind().ends_with("&-")) {
                files.extend(word::words(targets.next().unwrap_or_default(), source)?);
            }
            nodes.extend(targets.flatten());
        }
        nodes.sort_by_key(Node::start_byte);
        let words = adjoining(&nodes, source).map(|nodes| word::words(nodes, source)).collect::<Option<Vec<_>>>()?;
        Some(Self { words: words.concat(), files, input })
    }
}

/// Groups the nodes that are one word to bash, which removes a line continuation without trace.
fn adjoining<'n, 't>(nodes: &'n [Node<'t>], source: &'n str) -> impl Iterator<Item = &'n [Node<'t>]> {
    nodes.chunk_by(|one, next| {
        source.get(one.end_byte()..next.start_byte()).is_some_and(|gap| gap.trim_start_matches("\\\n").is_empty())
    })
}
