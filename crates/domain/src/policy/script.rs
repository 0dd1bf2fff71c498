//! Reads a shell command into the list of all that it would run.

use std::collections::HashMap;

use tree_sitter::Node;

use super::heredoc::{self, Document, Lifted};
use super::syntax::{self, DEEPEST, LONGEST, Unreadable, children};
use super::word::{self, UNKNOWN, Word};
use super::wrappers::{self, Inner};

/// The bytes that may be read for one command, however its scripts and braces multiply.
const FUEL: usize = 8 * LONGEST;

/// The syntax of a plain sequence.
const PLAIN: &str = "program list pipeline redirected_statement command command_name comment word number string \
                     string_content raw_string concatenation ; && || | \" \n < > >> &> &>> <& >& >| <&- >&- <<< == \
                     file_redirect file_descriptor herestring_redirect";
const NESTING: &str = "subshell compound_statement command_substitution process_substitution do_group if_statement \
                       case_statement";

#[derive(Debug, Default)]
pub struct Script {
    /// The commands as they are written, in order.
    pub steps: Vec<Step>,
    /// The words of all that would run: the steps, and whatever they wrap or hand to a shell.
    pub calls: Vec<Vec<Word>>,
    /// It is more than commands of fixed words, joined by `;`, `&&`, `||`, `|` and line feeds.
    pub is_intricate: bool,
    /// It runs a program or a script that is known only when it runs.
    pub is_opaque: bool,
}

#[derive(Debug)]
pub struct Step {
    pub joint: Joint,
    pub words: Vec<Word>,
    /// The targets of its redirections.
    pub files: Vec<Word>,
}

/// What joins a step to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    Then,
    And,
    Or,
    Pipe,
}

pub fn read(source: &str) -> Result<Script, Unreadable> {
    if source.len() > LONGEST {
        return Err(Unreadable::TooLong);
    }
    if source.trim().is_empty() {
        return Err(Unreadable::Empty);
    }
    let mut reader = Reader { script: Script::default(), fuel: FUEL };
    reader.script.steps = reader.walk(source, 0)?;
    Ok(reader.script)
}

struct Reader {
    script: Script,
    fuel: usize,
}

impl Reader {
    fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), Unreadable> {
        self.fuel = self.fuel.checked_sub(bytes).filter(|_| depth <= DEEPEST).ok_or(Unreadable::TooDeep)?;
        Ok(())
    }

    /// Keeps its own stack, because a long `&&` chain is a deep tree.
    fn walk(&mut self, source: &str, depth: usize) -> Result<Vec<Step>, Unreadable> {
        self.spend(source.len(), depth)?;
        let Lifted { source, tree, documents } = &heredoc::parse(source)?;
        for document in documents.iter().filter(|document| document.expands && document.body.contains(['$', '`'])) {
            self.script.is_intricate = true;
            let scripts = syntax::substitutions(&document.body).ok_or(Unreadable::HereDocument)?;
            self.substitute(scripts, depth).map_err(|_| Unreadable::HereDocument)?;
        }

        let mut steps = Vec::new();
        let mut joint = Joint::Then;
        let mut redirects: HashMap<usize, Vec<Node>> = HashMap::new();
        let mut output = None;
        let mut stack = vec![(tree.root_node(), depth)];
        while let Some((node, depth)) = stack.pop() {
            self.spend(0, depth)?;
            let (kind, text) = (node.kind(), &source[node.byte_range()]);
            self.script.is_intricate |= !is_among(kind, PLAIN);
            match kind {
                "&&" => joint = Joint::And,
                "||" => joint = Joint::Or,
                "|" | "|&" => joint = Joint::Pipe,
                "expansion" | "regex" | "extglob_pattern" => {
                    self.substitute(syntax::substitutions(text).ok_or(Unreadable::at(node))?, depth)?;
                    continue;
                }
                // Within backticks bash reads escapes and backticks before it reads the script.
                "command_substitution" if text.ends_with('`') => {
                    self.substitute(syntax::substitutions(text).ok_or(Unreadable::at(node))?, depth)?;
                    continue;
                }
                "redirected_statement" => match last_command(node) {
                    Some(command) => redirects.entry(command.id()).or_default().extend(redirects_of(node)),
                    None => self.script.is_intricate = true,
                },
                "command" => {
                    let joint = std::mem::take(&mut joint);
                    let outer = redirects.remove(&node.id()).unwrap_or_default();
                    let Parts { words, files, input } =
                        Parts::of(node, outer, source, documents).ok_or(Unreadable::at(node))?;
                    let input = input.or(output.take().filter(|_| joint == Joint::Pipe));
                    self.call(words.clone(), input.as_deref(), depth)?;
                    output = known_output(&words, input);
                    steps.push(Step { joint, words, files });
                }
                _ => {}
            }
            syntax::check(node, source)?;
            let depth = depth + usize::from(is_among(kind, NESTING));
            stack.extend(children(node).into_iter().rev().map(|child| (child, depth)));
        }
        Ok(steps)
    }

    fn substitute(&mut self, scripts: Vec<&str>, depth: usize) -> Result<(), Unreadable> {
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
                (Inner::Call(words), _) => self.call(words, input, depth + 1)?,
                (Inner::Script(script), _) => self.substitute(vec![&script], depth)?,
                (Inner::Input, Some(script)) => self.substitute(vec![script], depth)?,
                (Inner::Input, None) => self.script.is_opaque = true,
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
struct Parts {
    words: Vec<Word>,
    files: Vec<Word>,
    input: Option<String>,
}

impl Parts {
    fn of<'a>(command: Node<'a>, mut redirects: Vec<Node<'a>>, source: &str, documents: &[Document]) -> Option<Self> {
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
