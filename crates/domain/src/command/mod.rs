//! The commands that people give in a thread, and how a comment is read for one.

mod options;
mod table;
#[cfg(test)]
mod tests;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

pub use self::options::{Options, split_options};
pub use self::table::{COMMANDS, CommandSpec};
use super::branches::{BranchPolicy, MergeMethod};
use super::budget::Scope;
use super::decoding::without_bom;
use super::ids::ActionId;
use super::knowledge::HitId;
use super::language::Language;
use super::learning::Profile;
use super::money::Micros;
use super::people::Role;
use crate::roles::Agent;

pub const LABEL_FIX: &str = "crew";
pub const LABEL_PLAN: &str = "crew:plan";
pub const LABEL_APPROVE: &str = "crew:approve";
pub const LABEL_DENY: &str = "crew:deny";
pub const LABEL_HOLD: &str = "crew:hold";
pub const LABEL_WAITING: &str = "crew:waiting";
/// Every label that forgecrew uses, with its description.
pub const LABELS: [(&str, &str); 6] = [
    (LABEL_FIX, "Asks the crew to fix this"),
    (LABEL_PLAN, "Asks the crew to plan and build this"),
    (LABEL_APPROVE, "Approves what the crew is waiting to do"),
    (LABEL_DENY, "Refuses what the crew is waiting to do"),
    (LABEL_HOLD, "Pauses the crew's work here"),
    (LABEL_WAITING, "The crew is waiting for a person"),
];
pub const LABEL_COLOUR: &str = "#8250df";

/// Whether adding this label says something to the bot.
pub fn is_crew_label(name: &str) -> bool {
    [LABEL_FIX, LABEL_PLAN, LABEL_APPROVE, LABEL_DENY].iter().any(|label| label.eq_ignore_ascii_case(name))
}

pub fn is_hold_label(name: &str) -> bool {
    name.eq_ignore_ascii_case(LABEL_HOLD)
}

/// These verbs count only after `/crew`. After a mention they begin a plain comment, as in "@bot why is that?".
const PREFIX_ONLY_VERBS: [&str; 9] =
    ["search", "why", "vote", "reflect", "learn", "lessons", "accept", "dismiss", "profile"];
const PREFIX: &str = "/crew";
/// As much of an unknown word as is worth repeating, in characters.
const MAX_ECHOED_WORD_CHARS: usize = 40;

/// A command that a person has given in a thread. `COMMANDS` has the usage and the help of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Fix {
        text: String,
    },
    Hotfix {
        text: String,
    },
    Plan {
        text: String,
    },
    /// A message for one agent of a plan. `agent` is `None` if no planning agent has the name that was typed.
    To {
        agent: Option<Agent>,
        text: String,
    },
    Ask {
        text: String,
    },
    Review {
        text: String,
    },
    Approve {
        id: Option<ActionId>,
        always: bool,
    },
    Deny {
        id: Option<ActionId>,
        reason: String,
    },
    Stop,
    Retry,
    Status,
    Help,
    Rules,
    Revoke {
        rule: String,
    },
    Publish,
    Merge(Option<MergeMethod>),
    /// Opens a promotion pull request. The value is the target branch as it was typed, if one was.
    Promote(Option<String>),
    Init(Option<BranchPolicy>),
    Rearm,
    Env(EnvironmentCommand),
    Runner(RunnerCommand),
    Budget(BudgetCommand),
    /// Switches the run to the model of this name or, with no name, shows each agent's model.
    Model(Option<String>),
    Language(LanguageCommand),
    Knowledge(KnowledgeCommand),
    /// The word is no verb of ours. `suggestion` is the verb that was probably meant, such as `fix`.
    Unknown {
        word: String,
        suggestion: Option<&'static str>,
    },
    /// The verb is known, but what follows it does not fit its usage.
    Malformed {
        usage: &'static str,
    },
}

/// The commands about what the crew remembers and what it learns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KnowledgeCommand {
    Search(String),
    Vote {
        hit: HitId,
        useful: bool,
    },
    Why(String),
    Reflect,
    Learn,
    Lessons,
    /// Accepts or dismisses the hypothesis of this id.
    Judge {
        id: String,
        accepts: bool,
    },
    Profile(Profile),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvironmentCommand {
    Show,
    Start,
    Stop,
    Discard,
    /// Changes where commands run. The value is the mode's name as it was typed.
    Mode(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BudgetCommand {
    Show,
    ByPerson,
    /// Sets a limit. With no scope, it sets the limit that has paused the run, or else the task's.
    Set {
        scope: Option<Scope>,
        amount: Micros,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LanguageCommand {
    Show,
    /// Sets the language of the person who asks (`is_own`), or else of the thread. `None` takes the choice back.
    Set {
        is_own: bool,
        language: Option<Language>,
    },
}

/// The commands that manage a repository's runners. Codes and names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunnerCommand {
    List,
    Pair { code: String },
    Grant { name: String },
    Remove { name: String },
}

impl Command {
    /// The least role that may give this command.
    pub fn role(&self) -> Role {
        match self {
            Self::Status | Self::Help | Self::Rules | Self::Unknown { .. } => Role::Viewer,
            // Someone who has left the team must still be able to erase their profile.
            Self::Knowledge(KnowledgeCommand::Profile(Profile::Erase)) => Role::Viewer,
            Self::Knowledge(KnowledgeCommand::Judge { .. }) => Role::Maintainer,
            Self::Knowledge(_) => Role::Developer,
            Self::Budget(BudgetCommand::ByPerson) => Role::Owner,
            Self::Init(_)
            | Self::Budget(BudgetCommand::Set { .. })
            | Self::Model(Some(_))
            | Self::Env(EnvironmentCommand::Mode(_))
            | Self::Runner(RunnerCommand::Pair { .. } | RunnerCommand::Grant { .. } | RunnerCommand::Remove { .. }) => {
                Role::Maintainer
            }
            Self::Env(_)
            | Self::Budget(BudgetCommand::Show)
            | Self::Model(None)
            | Self::Language(_)
            | Self::Runner(RunnerCommand::List)
            | Self::Fix { .. }
            | Self::Hotfix { .. }
            | Self::Plan { .. }
            | Self::To { .. }
            | Self::Publish
            | Self::Merge(_)
            | Self::Promote(_)
            | Self::Rearm
            | Self::Ask { .. }
            | Self::Review { .. }
            | Self::Approve { .. }
            | Self::Deny { .. }
            | Self::Stop
            | Self::Retry
            | Self::Revoke { .. }
            | Self::Malformed { .. } => Role::Developer,
        }
    }
}

/// The first command in a comment: `/crew` or `@bot` at the start of a line that is neither code,
/// quoted nor hidden.
pub fn parse(comment: &str, bot_login: &str) -> Option<Command> {
    let comment = without_bom(comment).replace("\r\n", "\n").replace('\r', "\n");
    let mut quote_depth = 0_usize;
    for (event, range) in Parser::new(&comment).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Image { .. }) => quote_depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Image) => quote_depth -= 1,
            Event::Text(_) if quote_depth == 0 => {
                let (before, from_here) = comment.split_at(range.start);
                let before = before.trim_end_matches(is_blank);
                let starts_line = before.is_empty() || before.ends_with('\n');
                if starts_line && let Some(command) = read_line(from_here, bot_login) {
                    return Some(command);
                }
            }
            _ => {}
        }
    }
    None
}

/// Reads the command that starts `text`, which runs from the start of a line to the end of the comment.
fn read_line(text: &str, bot_login: &str) -> Option<Command> {
    let (address, after) = first_word(text);
    let address = address.trim_end_matches([':', ',']);
    let is_mention = address
        .strip_prefix('@')
        .is_some_and(|login| login.trim_end_matches("[bot]").eq_ignore_ascii_case(bot_login.trim_end_matches("[bot]")));
    if !is_mention && !address.eq_ignore_ascii_case(PREFIX) {
        return None;
    }

    let (typed, rest) = first_word(after);
    if typed.is_empty() {
        // A mention on a line of its own, with text below it, begins a plain comment.
        if is_mention && !rest.trim().is_empty() {
            return None;
        }
        return Some(Command::Help);
    }
    let word: String =
        typed.trim_end_matches(['.', ',', ':', ';', '!', '?']).chars().take(MAX_ECHOED_WORD_CHARS).collect();
    let verb = word.to_lowercase();
    let entries = || COMMANDS.iter().filter(|entry| !(is_mention && PREFIX_ONLY_VERBS.contains(&entry.verb)));
    if let Some(entry) = entries().find(|entry| entry.verb == verb) {
        let is_question = matches!(entry.verb, "approve" | "merge") && typed.contains('?');
        let command = if is_question { None } else { (entry.read)(rest) };
        // "@bot to be honest, ..." is a plain comment.
        let is_a_noun = command.is_none() && matches!(entry.verb, "budget" | "model" | "language");
        if is_mention && (is_a_noun || matches!(command, Some(Command::To { agent: None, .. }))) {
            return None;
        }
        return Some(command.unwrap_or(Command::Malformed { usage: entry.usage }));
    }

    let suggestion = nearest_verb(&verb, entries().map(|entry| entry.verb));
    if is_mention && !suggestion.is_some_and(|meant| is_typo(&verb, meant, rest)) {
        return None;
    }
    Some(Command::Unknown { word, suggestion })
}

fn nearest_verb(word: &str, verbs: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let distances = verbs.map(|verb| (strsim::osa_distance(word, verb), verb));
    distances.filter(|&(distance, verb)| distance <= verb.len() / 3).min().map(|(_, verb)| verb)
}

/// Whether `word` is a mistyped `verb`. One letter of difference is not enough: many short words are that close to a
/// verb, and "@bot step 2 is wrong" is a plain comment.
fn is_typo(word: &str, verb: &str, rest: &str) -> bool {
    let is_swap = word.len() == verb.len() && verb.chars().all(|letter| word.contains(letter));
    strsim::osa_distance(word, verb) == 1 && (is_swap || verb.len() > 4 || first_word(rest).0.is_empty())
}

/// Splits off the next word of the current line, which is empty at the line's end, from all that follows it.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(is_blank);
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default().trim()
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}
