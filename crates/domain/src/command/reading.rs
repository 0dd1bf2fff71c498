//! Reads a comment for a command, and for a mention of the bot.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::{COMMANDS, Command, CommandSpec, KnowledgeCommand, first_line, first_word, is_blank};
use crate::decoding::without_bom;
use crate::text::regex;

const PREFIX: &str = "/crew";
/// These verbs count only after `/crew`. After a mention they begin plain words, as in "@bot why is that?".
const PREFIX_ONLY_VERBS: [&str; 9] =
    ["search", "why", "vote", "reflect", "learn", "lessons", "accept", "dismiss", "profile"];
/// As much of an unknown word as is worth repeating, in characters.
const MAX_ECHOED_WORD_CHARS: usize = 40;

/// The first command in a comment: `/crew` or `@bot` at the start of a line that is neither code, quoted nor hidden.
pub fn parse(comment: &str, bot_login: &str) -> Option<Command> {
    let comment = with_plain_line_ends(comment);
    let (start, mut command) = commands_in(&comment, bot_login).next()?;
    // People explain first, and give the command last. Its own words stay in front, as options may begin them.
    let above = comment[..start].trim();
    if let Command::Fix { text }
    | Command::Hotfix { text }
    | Command::Plan { text }
    | Command::Ask { text }
    | Command::Review { text }
    | Command::Deny { reason: text, .. }
    | Command::To { text, .. }
    | Command::Retry { hint: text } = &mut command
    {
        *text = format!("{text}\n\n{above}").trim().into();
    }
    Some(command)
}

/// The same for the text of an issue or a pull request.
/// Agents get that whole, so the command needs no words from above it.
pub fn parse_in_a_description(text: &str, bot_login: &str) -> Option<Command> {
    commands_in(&with_plain_line_ends(text), bot_login).next().map(|(_, command)| command)
}

/// What a comment says besides its commands, where those do not take it as their own words.
pub fn words_beside_the_command(comment: &str, bot_login: &str) -> Option<String> {
    let comment = with_plain_line_ends(comment);
    let commands: Vec<_> = commands_in(&comment, bot_login).collect();
    let (first_start, first) = commands.first()?;
    let beside = match first {
        Command::Fix { .. }
        | Command::Hotfix { .. }
        | Command::Plan { .. }
        | Command::Ask { .. }
        | Command::Review { .. }
        | Command::Retry { .. }
        | Command::Deny { .. }
        | Command::To { .. } => return None,
        _ => {
            let mut rest = comment.clone();
            for (start, _) in commands.iter().rev() {
                let end = rest[*start..].find('\n').map_or(rest.len(), |length| start + length);
                let kept =
                    if start == first_start { unread_end_of(&comment[*start..end], first, bot_login) } else { "" };
                rest.replace_range(*start..end, kept);
            }
            rest
        }
    };
    let gives_consent = matches!(first, Command::Approve { .. } | Command::ApproveAll | Command::Merge { .. });
    if gives_consent && is_only_praise(&beside) {
        return None;
    }
    Some(beside.trim().to_owned()).filter(|words| !words.is_empty())
}

/// Such words set no condition, so consent need not wait until they are read.
fn is_only_praise(text: &str) -> bool {
    const PRAISE: [&str; 12] =
        ["", "good", "great", "lgtm", "looks", "me", "nice", "thank", "thanks", "to", "work", "you"];
    let mut words = text.split([' ', '\n', '.', ',', '!', '👍', '🎉']);
    words.all(|word| PRAISE.iter().any(|praise| word.eq_ignore_ascii_case(praise)))
}

/// The words on a command's own line that make no difference to the command.
fn unread_end_of<'a>(line: &'a str, command: &Command, bot_login: &str) -> &'a str {
    let mut rest = first_word(first_word(line).1).1;
    if matches!(command, Command::Unknown { .. } | Command::Malformed { .. }) {
        // A word or two are the arguments that it was meant to have.
        return if rest.split_whitespace().count() > 2 { rest.trim() } else { "" };
    }
    while !rest.trim().is_empty()
        && read_line(&line[..line.len() - rest.len()], bot_login, true).as_ref() != Some(command)
    {
        rest = first_word(rest).1;
    }
    if is_only_politeness(rest) { "" } else { rest.trim() }
}

pub(super) fn is_only_politeness(words: &str) -> bool {
    let mut words = words.split(|c: char| !c.is_alphanumeric());
    words.all(|word| ["", "please", "now", "thanks"].iter().any(|filler| word.eq_ignore_ascii_case(filler)))
}

pub fn has_a_second_command(comment: &str, bot_login: &str) -> bool {
    commands_in(&with_plain_line_ends(comment), bot_login).nth(1).is_some()
}

/// Whether the comment names the bot anywhere in its own prose, or has a command there, wherever on its line.
pub fn mentions(comment: &str, bot_login: &str) -> bool {
    let comment = with_plain_line_ends(comment);
    let is_in_a_login = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let names_the_bot = |at: usize| {
        let after = &comment[at + 1..];
        let (login, rest) = after.split_at(after.find(|c| !is_in_a_login(c)).unwrap_or(after.len()));
        let is_an_address = comment[..at].ends_with(|c: char| c.is_alphanumeric() || c == '/');
        let is_a_team = rest.starts_with('/');
        !is_an_address && !is_a_team && is_the_bot(login.trim_end_matches('.'), bot_login)
    };
    [prose_of(&comment), what_may_be_meant_as_prose(&comment)].concat().into_iter().any(|part| {
        let prose = &comment[part.clone()];
        has_the_words_of_a_command(prose) || prose.match_indices('@').any(|(at, _)| names_the_bot(part.start + at))
    })
}

fn has_the_words_of_a_command(prose: &str) -> bool {
    let words: Vec<_> = prose.split_whitespace().collect();
    words.windows(2).any(|pair| {
        let verb = pair[1].trim_end_matches(|c: char| !c.is_alphanumeric());
        pair[0].eq_ignore_ascii_case(PREFIX) && COMMANDS.iter().any(|entry| entry.verb.eq_ignore_ascii_case(verb))
    })
}

fn with_plain_line_ends(comment: &str) -> String {
    without_bom(comment).replace("\r\n", "\n").replace('\r', "\n")
}

/// The parts of a comment that are neither code, quoted nor hidden.
fn prose_of(comment: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut quote_depth = 0_usize;
    for (event, range) in Parser::new(comment).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_) | Tag::Image { .. }) => quote_depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Image) => quote_depth -= 1,
            Event::Text(_) if quote_depth == 0 => parts.push(range),
            _ => {}
        }
    }
    parts
}

/// Markdown takes the lines right below an HTML tag for HTML, and those right below a quote for more of the quote.
/// Their writer seldom knows that. They may as well be a pasted log, so they can call for a reader and give no command.
fn what_may_be_meant_as_prose(comment: &str) -> Vec<Range<usize>> {
    static NO_PROSE_IN_HTML: LazyLock<Regex> = LazyLock::new(|| {
        let quoting = "(?:pre|code|script|style|textarea|blockquote)";
        regex(&format!(r#"(?is)<!--.*?(?:-->|$)|<{quoting}\b.*?(?:</{quoting}>|$)|<[a-z/?!](?:"[^"]*"|[^>])*(?:>|$)"#))
    });
    let is_on_a_marked_line = |at: usize| comment[..at].rsplit('\n').next().is_some_and(|start| start.contains('>'));
    let mut parts = Vec::new();
    let mut is_in_code = false;
    for (event, range) in Parser::new(comment).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::Image { .. }) => is_in_code = true,
            Event::End(TagEnd::CodeBlock | TagEnd::Image) => is_in_code = false,
            Event::Text(_) if !is_in_code && !is_on_a_marked_line(range.start) => parts.push(range),
            Event::Start(Tag::HtmlBlock) if !is_on_a_marked_line(range.start) => {
                let mut start = range.start;
                for hidden in NO_PROSE_IN_HTML.find_iter(&comment[range.clone()]) {
                    parts.push(start..range.start + hidden.start());
                    start = range.start + hidden.end();
                }
                parts.push(start..range.end);
            }
            _ => {}
        }
    }
    parts
}

/// Whether the comment quotes a line of the other one, as a forge's "Quote reply" does.
pub fn quotes(comment: &str, other: &str) -> bool {
    const SHORTEST_TELLING_LINE: usize = 12;
    let quoted = comment.lines().filter(|line| line.trim_start().starts_with('>'));
    let mut words = quoted.map(|line| line.trim_start_matches(['>', ' ']).trim_end());
    words.any(|words| words.len() >= SHORTEST_TELLING_LINE && other.contains(words))
}

/// Each with the place where it starts.
fn commands_in<'a>(comment: &'a str, bot_login: &'a str) -> impl Iterator<Item = (usize, Command)> + 'a {
    prose_of(comment).into_iter().filter_map(move |part| {
        let (before, from_here) = comment.split_at(part.start);
        let before = before.trim_end_matches(is_blank);
        if !before.is_empty() && !before.ends_with('\n') {
            return None;
        }
        Some((part.start, read_line(from_here, bot_login, before.trim().is_empty())?))
    })
}

fn is_the_bot(login: &str, bot_login: &str) -> bool {
    login.trim_end_matches("[bot]").eq_ignore_ascii_case(bot_login.trim_end_matches("[bot]"))
}

/// Reads the command that starts `text`, which runs from the start of a line to the end of the comment.
fn read_line(text: &str, bot_login: &str, is_the_first_line: bool) -> Option<Command> {
    let (address, after) = first_word(text);
    let address = address.trim_end_matches([':', ',']);
    let is_mention = address.strip_prefix('@').is_some_and(|login| is_the_bot(login, bot_login));
    if !is_mention && !address.eq_ignore_ascii_case(PREFIX) {
        return None;
    }

    let (typed, rest) = first_word(after);
    if typed.is_empty() {
        // A mention on a line of its own belongs to the words above or below it.
        let has_words_around_it = !is_the_first_line || !rest.trim().is_empty();
        return if is_mention && has_words_around_it { None } else { Some(Command::Help) };
    }
    let word: String =
        typed.trim_end_matches(['.', ',', ':', ';', '!', '?']).chars().take(MAX_ECHOED_WORD_CHARS).collect();
    let verb = word.to_lowercase();
    let entries = || COMMANDS.iter().filter(|entry| !(is_mention && PREFIX_ONLY_VERBS.contains(&entry.verb)));
    if let Some(entry) = entries().find(|entry| entry.verb == verb) {
        let is_question = matches!(entry.verb, "approve" | "merge") && typed.contains('?');
        let command = if is_question { None } else { (entry.read)(rest) };
        if is_mention {
            return command.filter(|command| takes_all_of(rest, command));
        }
        return Some(command.unwrap_or(Command::Malformed { usage: entry.usage }));
    }

    let meant = nearest(&verb, entries());
    let fits = |meant: &CommandSpec| (meant.read)(rest).is_some_and(|command| takes_all_of(rest, &command));
    if is_mention && !meant.is_some_and(|meant| is_typo(&verb, meant.verb, rest) && fits(meant)) {
        return None;
    }
    Some(Command::Unknown { word, suggestion: meant.map(|meant| meant.verb) })
}

/// Whether the command leaves no word of its line unread. "@bot stop using positional indexing" stops nothing.
fn takes_all_of(rest: &str, command: &Command) -> bool {
    match command {
        Command::Stop
        | Command::Status
        | Command::Help
        | Command::Rules
        | Command::Publish
        | Command::Rearm
        | Command::Update
        | Command::Knowledge(KnowledgeCommand::Reflect | KnowledgeCommand::Learn | KnowledgeCommand::Lessons) => {
            is_only_politeness(first_line(rest))
        }
        // "@bot to be honest, ..."
        Command::To { agent, .. } => agent.is_some(),
        _ => true,
    }
}

fn nearest(word: &str, entries: impl Iterator<Item = &'static CommandSpec>) -> Option<&'static CommandSpec> {
    let distances = entries.map(|entry| (strsim::osa_distance(word, entry.verb), entry));
    let near = distances.filter(|(distance, entry)| *distance <= entry.verb.len() / 3);
    near.min_by_key(|(distance, entry)| (*distance, entry.verb)).map(|(_, entry)| entry)
}

/// Whether `word` is a mistyped `verb`. One letter of difference is not enough: many short words are that close to a
/// verb, and "@bot step 2 is wrong" is plain words. So is a verb with an ending, as in "@bot reviews are slow".
fn is_typo(word: &str, verb: &str, rest: &str) -> bool {
    let is_swap = word.len() == verb.len() && verb.chars().all(|letter| word.contains(letter));
    let is_long_enough = verb.len() > 4 && !word.starts_with(verb);
    strsim::osa_distance(word, verb) == 1 && (is_swap || is_long_enough || first_word(rest).0.is_empty())
}
