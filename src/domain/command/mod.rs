//! The commands that people give in a thread, and how a comment is read for one.

#[cfg(test)]
mod tests;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::Serialize;

use super::ids::ActionId;
use super::people::Role;

pub const LABEL_FIX: &str = "crew";
pub const LABEL_APPROVE: &str = "crew:approve";
pub const LABEL_DENY: &str = "crew:deny";
pub const LABEL_WAITING: &str = "crew:waiting";
/// Each with its description.
pub const LABELS: [(&str, &str); 4] = [
    (LABEL_FIX, "Asks the crew to fix this"),
    (LABEL_APPROVE, "Approves what the crew is waiting to do"),
    (LABEL_DENY, "Refuses what the crew is waiting to do"),
    (LABEL_WAITING, "The crew is waiting for a person"),
];
pub const LABEL_COLOUR: &str = "#8250df";

/// Whether adding this label says something to the bot.
pub fn is_crew_label(name: &str) -> bool {
    [LABEL_FIX, LABEL_APPROVE, LABEL_DENY].iter().any(|label| label.eq_ignore_ascii_case(name))
}

const PREFIX: &str = "/crew";
/// As much of an unknown word as is worth repeating, in characters.
const LONGEST_WORD: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Fix {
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
    Env(Env),
    Runner(Runner),
    /// `suggestion` is the verb that was probably meant, such as `fix`.
    Unknown {
        word: String,
        suggestion: Option<&'static str>,
    },
    Malformed {
        usage: &'static str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Env {
    Show,
    Start,
    Stop,
    Discard,
    /// As it was typed.
    Mode(String),
}

/// Each word is in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Runner {
    List,
    Pair { code: String },
    Grant { name: String },
    Remove { name: String },
}

/// A command as `/crew help` shows it.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub verb: &'static str,
    pub usage: &'static str,
    pub help: &'static str,
    pub role: Role,
    /// Reads the rest of the comment after the verb. `None` if it does not fit the usage.
    #[serde(skip)]
    read: fn(&str) -> Option<Command>,
}

pub const COMMANDS: &[Entry] = &[
    Entry {
        verb: "fix",
        usage: "/crew fix [instructions]",
        help: "Work on this issue and open a tested pull request.",
        role: Role::Developer,
        read: |rest| Some(Command::Fix { text: rest.trim().into() }),
    },
    Entry {
        verb: "ask",
        usage: "/crew ask [question]",
        help: "Answer from the code, and change nothing.",
        role: Role::Developer,
        read: |rest| Some(Command::Ask { text: rest.trim().into() }),
    },
    Entry {
        verb: "review",
        usage: "/crew review [what to look at]",
        help: "Run both gates on this pull request, and post them as checks.",
        role: Role::Developer,
        read: |rest| Some(Command::Review { text: rest.trim().into() }),
    },
    Entry {
        verb: "approve",
        usage: "/crew approve [ID] [always]",
        help: "Allow a waiting action. With `always`, allow such commands in this repository from now on.",
        role: Role::Developer,
        read: read_approve,
    },
    Entry {
        verb: "deny",
        usage: "/crew deny [ID] [reason]",
        help: "Refuse a waiting action. The agent is told the reason.",
        role: Role::Developer,
        read: read_deny,
    },
    Entry {
        verb: "stop",
        usage: "/crew stop",
        help: "Stop the work in this thread.",
        role: Role::Developer,
        read: |_| Some(Command::Stop),
    },
    Entry {
        verb: "retry",
        usage: "/crew retry",
        help: "Try again after a stop or a failure.",
        role: Role::Developer,
        read: |_| Some(Command::Retry),
    },
    Entry {
        verb: "status",
        usage: "/crew status",
        help: "Show where the work stands and what it has cost.",
        role: Role::Viewer,
        read: |_| Some(Command::Status),
    },
    Entry {
        verb: "rules",
        usage: "/crew rules",
        help: "List the rules that `approve always` has saved.",
        role: Role::Viewer,
        read: |_| Some(Command::Rules),
    },
    Entry {
        verb: "revoke",
        usage: "/crew revoke RULE",
        help: "Remove a saved rule.",
        role: Role::Developer,
        read: read_revoke,
    },
    Entry {
        verb: "env",
        usage: "/crew env [start, stop, discard or mode MODE]",
        help: "Show or change what commands run in. `discard` and `mode` take a maintainer.",
        role: Role::Developer,
        read: read_env,
    },
    Entry {
        verb: "runner",
        usage: "/crew runner [pair CODE, grant NAME or remove NAME]",
        help: "List this repository's runners. Changing them takes a maintainer.",
        role: Role::Developer,
        read: read_runner,
    },
    Entry {
        verb: "help",
        usage: "/crew help",
        help: "Show this list.",
        role: Role::Viewer,
        read: |_| Some(Command::Help),
    },
];

impl Command {
    /// The least role that may give this command.
    pub fn role(&self) -> Role {
        match self {
            Self::Status | Self::Help | Self::Rules | Self::Unknown { .. } => Role::Viewer,
            Self::Env(Env::Mode(_))
            | Self::Runner(Runner::Pair { .. } | Runner::Grant { .. } | Runner::Remove { .. }) => Role::Maintainer,
            Self::Env(_)
            | Self::Runner(Runner::List)
            | Self::Fix { .. }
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
    let comment = comment.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut enclosing = 0_usize;
    Parser::new(&comment).into_offset_iter().find_map(|(event, range)| {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Image { .. }) => enclosing += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Image) => enclosing -= 1,
            Event::Text(_) if enclosing == 0 => {
                let (before, from_here) = comment.split_at(range.start);
                let before = before.trim_end_matches(is_blank);
                if before.is_empty() || before.ends_with('\n') {
                    return read_line(from_here, bot_login);
                }
            }
            _ => {}
        }
        None
    })
}

/// `text` runs from the start of a line to the end of the comment.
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
        return (!is_mention || rest.trim().is_empty()).then_some(Command::Help);
    }
    let word: String = typed.trim_end_matches(['.', ',', ':', ';', '!', '?']).chars().take(LONGEST_WORD).collect();
    let verb = word.to_lowercase();
    if let Some(entry) = COMMANDS.iter().find(|entry| entry.verb == verb) {
        let is_question = entry.verb == "approve" && typed.contains('?');
        let command = (entry.read)(rest).filter(|_| !is_question);
        return Some(command.unwrap_or(Command::Malformed { usage: entry.usage }));
    }

    let suggestion = nearest(&verb);
    let is_for_us = !is_mention || suggestion.is_some_and(|meant| is_slip(&verb, meant, rest));
    is_for_us.then_some(Command::Unknown { word, suggestion })
}

fn nearest(word: &str) -> Option<&'static str> {
    let distances = COMMANDS.iter().map(|entry| (strsim::osa_distance(word, entry.verb), entry.verb));
    distances.filter(|&(distance, verb)| distance <= verb.len() / 3).min().map(|(_, verb)| verb)
}

/// Many short words are one letter from a verb, and "@bot step 2 is wrong" is a plain comment.
fn is_slip(word: &str, verb: &str, rest: &str) -> bool {
    let is_swap = word.len() == verb.len() && verb.chars().all(|letter| word.contains(letter));
    strsim::osa_distance(word, verb) == 1 && (is_swap || verb.len() > 4 || first_word(rest).0.is_empty())
}

fn read_approve(rest: &str) -> Option<Command> {
    let line = first_line(rest).trim_end_matches(['.', '!']).replace('`', "");
    let mut words = line.split_whitespace().peekable();
    let id = words.next_if(|word| word.parse::<ActionId>().is_ok()).and_then(|word| word.parse().ok());
    let always = words.next_if(|word| word.eq_ignore_ascii_case("always")).is_some();
    words.next().is_none().then_some(Command::Approve { id, always })
}

fn read_deny(rest: &str) -> Option<Command> {
    let (word, after) = first_word(rest);
    let word = word.trim_matches(['`', '.', ',', ':', '#']);
    match word.parse() {
        Ok(id) => Some(Command::Deny { id: Some(id), reason: after.trim().into() }),
        Err(_) if word.parse::<u32>().is_ok() && first_line(after).is_empty() => None,
        Err(_) => Some(Command::Deny { id: None, reason: rest.trim().into() }),
    }
}

fn read_revoke(rest: &str) -> Option<Command> {
    let rule = first_line(rest).trim_matches(['`', '"']).split_whitespace().collect::<Vec<_>>().join(" ");
    (!rule.is_empty()).then_some(Command::Revoke { rule })
}

fn read_env(rest: &str) -> Option<Command> {
    Some(Command::Env(match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["show" | "mode"] => Env::Show,
        ["start"] => Env::Start,
        ["stop"] => Env::Stop,
        ["discard"] => Env::Discard,
        ["mode", mode] => Env::Mode(mode.into()),
        _ => return None,
    }))
}

fn read_runner(rest: &str) -> Option<Command> {
    Some(Command::Runner(match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["list"] => Runner::List,
        ["pair", code] => Runner::Pair { code: code.replace('-', "") },
        ["grant", name] => Runner::Grant { name: name.into() },
        ["remove", name] => Runner::Remove { name: name.into() },
        _ => return None,
    }))
}

/// Those of the first line, in lower case and without backticks.
fn plain_words(text: &str) -> Vec<String> {
    first_line(text).trim_end_matches(['.', '!']).replace('`', "").split_whitespace().map(str::to_lowercase).collect()
}

/// The next word on this line, which is empty at its end, and all that follows.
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
