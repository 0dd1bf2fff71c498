//! Each command's help, and how its arguments are read.

use serde::Serialize;

use super::{
    BudgetCommand, Command, EnvironmentCommand, KnowledgeCommand, LanguageCommand, RunnerCommand, first_line,
    first_word,
};
use crate::branches::{BranchPolicy, MergeMethod};
use crate::budget::{Period, Scope};
use crate::ids::ActionId;
use crate::learning::Profile;
use crate::money::Micros;
use crate::people::Role;
use crate::plan::roles::{AREAS, addressee};
use crate::text::single_spaced;

/// A command as `/crew help` shows it.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub verb: &'static str,
    pub usage: &'static str,
    pub help: &'static str,
    pub role: Role,
    /// Reads the rest of the comment after the verb. `None` if it does not fit the usage.
    #[serde(skip)]
    pub(super) read: fn(&str) -> Option<Command>,
}

pub const COMMANDS: &[Entry] = &[
    Entry {
        verb: "fix",
        usage: "/crew fix [instructions]",
        help: "Work on this issue and open a tested pull request. On a pull request, go on working there.",
        role: Role::Developer,
        read: |rest| Some(Command::Fix { text: rest.trim().into() }),
    },
    Entry {
        verb: "plan",
        usage: "/crew plan [instructions]",
        help: "Take this idea through a brief, a backlog and an architecture to tested pull requests.",
        role: Role::Developer,
        read: |rest| Some(Command::Plan { text: rest.trim().into() }),
    },
    Entry {
        verb: "to",
        usage: "/crew to AGENT text",
        help: "In a plan, speak to another agent than the active one.",
        role: Role::Developer,
        read: |rest| match addressee(rest) {
            Some((_, "")) => None,
            Some((agent, text)) => Some(Command::To { agent: Some(agent), text: text.into() }),
            None => Some(Command::To { agent: None, text: String::new() }),
        },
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
        verb: "publish",
        usage: "/crew publish",
        help: "Offer the work of a fix that has stopped as a draft.",
        role: Role::Developer,
        read: |_| Some(Command::Publish),
    },
    Entry {
        verb: "merge",
        usage: "/crew merge [merge, squash or rebase]",
        help: "Merge the commit that passed the gates. Into a protected branch, that takes a maintainer.",
        role: Role::Developer,
        read: |rest| {
            use MergeMethod::*;
            one_of(rest, &[("merge", Merge), ("squash", Squash), ("rebase", Rebase)]).map(Command::Merge)
        },
    },
    Entry {
        verb: "hotfix",
        usage: "/crew hotfix [instructions]",
        help: "Under gitflow, a fix for the default branch.",
        role: Role::Developer,
        read: |rest| Some(Command::Hotfix { text: rest.trim().into() }),
    },
    Entry {
        verb: "promote",
        usage: "/crew promote [BRANCH]",
        help: "Under gitflow, open the pull request into the next branch.",
        role: Role::Developer,
        read: |rest| {
            let line = first_line(rest).trim_end_matches(['.', '!']).replace('`', "");
            (!line.contains(' ')).then(|| Command::Promote(Some(line).filter(|line| !line.is_empty())))
        },
    },
    Entry {
        verb: "init",
        usage: "/crew init [trunk or gitflow]",
        help: "Plan labels, settings, branches and protection, for a maintainer to approve.",
        role: Role::Maintainer,
        read: |rest| one_of(rest, &BranchPolicy::NAMES).map(Command::Init),
    },
    Entry {
        verb: "rearm",
        usage: "/crew rearm",
        help: "Resume automatic work, which three blocked tasks in a row pause.",
        role: Role::Developer,
        read: |_| Some(Command::Rearm),
    },
    Entry {
        verb: "status",
        usage: "/crew status",
        help: "Show where the work stands and what it has cost.",
        role: Role::Viewer,
        read: |_| Some(Command::Status),
    },
    Entry {
        verb: "budget",
        usage: "/crew budget [[task, run, day or month] USD]",
        help: "Show the budgets and your own use. With an amount, a maintainer raises one, and paused work goes on.",
        role: Role::Developer,
        read: read_budget,
    },
    Entry {
        verb: "model",
        usage: "/crew model [PROVIDER/NAME]",
        help: "Show each agent's model, and why. A maintainer can name another for the run in this thread.",
        role: Role::Developer,
        read: |rest| match first_line(rest).trim_end_matches(['.', '!']).trim_matches('`') {
            "" => Some(Command::Model(None)),
            name => (name.contains('/') && !name.contains(' ')).then(|| Command::Model(Some(name.into()))),
        },
    },
    Entry {
        verb: "language",
        usage: "/crew language [me] [TAG or default]",
        help: "Show or set the language of this thread, such as `pt-BR`. With `me`, set your own.",
        role: Role::Developer,
        read: read_language,
    },
    Entry {
        verb: "search",
        usage: "/crew search QUERY",
        help: "Search the repository's documents and past threads.",
        role: Role::Developer,
        read: |rest| {
            Some(rest.trim())
                .filter(|it| !it.is_empty())
                .map(|it| Command::Knowledge(KnowledgeCommand::Search(it.into())))
        },
    },
    Entry {
        verb: "vote",
        usage: "/crew vote HIT up or down",
        help: "Say whether a hit of a search was of use.",
        role: Role::Developer,
        read: read_vote,
    },
    Entry {
        verb: "why",
        usage: "/crew why PATH",
        help: "Show the pull requests, stories, rules and decisions behind a file or a folder.",
        role: Role::Developer,
        read: |rest| {
            let path = first_line(rest).trim_end_matches('?').trim_matches(['`', '"']);
            (!path.is_empty()).then(|| Command::Knowledge(KnowledgeCommand::Why(path.into())))
        },
    },
    Entry {
        verb: "reflect",
        usage: "/crew reflect",
        help: "Have the psychologist look at what went wrong in the last run here.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Reflect)),
    },
    Entry {
        verb: "accept",
        usage: "/crew accept ID",
        help: "Make one of the psychologist's hypotheses a lesson for later runs.",
        role: Role::Maintainer,
        read: |rest| read_judgement(rest, true),
    },
    Entry {
        verb: "dismiss",
        usage: "/crew dismiss ID",
        help: "Dismiss a hypothesis, or take a lesson back.",
        role: Role::Maintainer,
        read: |rest| read_judgement(rest, false),
    },
    Entry {
        verb: "lessons",
        usage: "/crew lessons",
        help: "List the lessons that agents are given.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Lessons)),
    },
    Entry {
        verb: "learn",
        usage: "/crew learn",
        help: "Look across recent runs, and propose a change to an agent's instructions.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Learn)),
    },
    Entry {
        verb: "profile",
        usage: "/crew profile [on, erase or show CODE]",
        help: "Opt in to a private profile of your skills, see it, or erase it.",
        role: Role::Developer,
        read: read_profile,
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
    let rule = single_spaced(first_line(rest).trim_matches(['`', '"']));
    (!rule.is_empty()).then_some(Command::Revoke { rule })
}

fn read_budget(rest: &str) -> Option<Command> {
    let words = plain_words(rest);
    let period =
        |word| [("day", Period::Day), ("month", Period::Month)].into_iter().find(|it| it.0 == word).map(|it| it.1);
    let (scope, amount) = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => return Some(Command::Budget(BudgetCommand::Show)),
        ["people"] => return Some(Command::Budget(BudgetCommand::ByPerson)),
        [amount] => (None, amount),
        ["task", amount] => (Some(Scope::Task), amount),
        ["run", amount] => (Some(Scope::Run), amount),
        [word, amount] => (Some(Scope::Repository { period: period(word)? }), amount),
        [area, word, amount] if AREAS.contains(&area) => {
            (Some(Scope::Area { area: area.into(), period: period(word)? }), amount)
        }
        _ => return None,
    };
    Some(Command::Budget(BudgetCommand::Set { scope, amount: Micros::parse(amount)? }))
}

fn read_language(rest: &str) -> Option<Command> {
    let words = plain_words(rest);
    let (is_own, tag) = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["me"] => return Some(Command::Language(LanguageCommand::Show)),
        ["me", tag] => (true, tag),
        [tag] => (false, tag),
        _ => return None,
    };
    let language = if tag == "default" { None } else { Some(tag.parse().ok()?) };
    Some(Command::Language(LanguageCommand::Set { is_own, language }))
}

fn read_vote(rest: &str) -> Option<Command> {
    let (hit, useful) = match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [hit, "up"] | ["up", hit] => (hit.parse(), true),
        [hit, "down"] | ["down", hit] => (hit.parse(), false),
        _ => return None,
    };
    Some(Command::Knowledge(KnowledgeCommand::Vote { hit: hit.ok()?, useful }))
}

fn read_judgement(rest: &str, accepts: bool) -> Option<Command> {
    let [id] = <[String; 1]>::try_from(plain_words(rest)).ok()?;
    Some(Command::Knowledge(KnowledgeCommand::Judge { id, accepts }))
}

fn read_profile(rest: &str) -> Option<Command> {
    Some(Command::Knowledge(KnowledgeCommand::Profile(
        match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["show"] => Profile::Ask,
            ["on"] => Profile::On,
            ["erase" | "off"] => Profile::Erase,
            ["show", code] if code.len() <= 64 && code.bytes().all(|it| it.is_ascii_hexdigit()) => {
                Profile::Show { code: code.into() }
            }
            _ => return None,
        },
    )))
}

fn read_env(rest: &str) -> Option<Command> {
    Some(Command::Env(match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["show" | "mode"] => EnvironmentCommand::Show,
        ["start"] => EnvironmentCommand::Start,
        ["stop"] => EnvironmentCommand::Stop,
        ["discard"] => EnvironmentCommand::Discard,
        ["mode", mode] => EnvironmentCommand::Mode(mode.into()),
        _ => return None,
    }))
}

fn read_runner(rest: &str) -> Option<Command> {
    Some(Command::Runner(match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["list"] => RunnerCommand::List,
        ["pair", code] => RunnerCommand::Pair { code: code.replace('-', "") },
        ["grant", name] => RunnerCommand::Grant { name: name.into() },
        ["remove", name] => RunnerCommand::Remove { name: name.into() },
        _ => return None,
    }))
}

/// One of the choices, or no word at all. Anything more may be a condition, as in "merge after Friday".
fn one_of<T: Copy>(rest: &str, choices: &[(&str, T)]) -> Option<Option<T>> {
    match plain_words(rest).as_slice() {
        [] => Some(None),
        [word] => choices.iter().find(|(name, _)| name == word).map(|(_, choice)| Some(*choice)),
        _ => None,
    }
}

/// Those of the first line, in lower case and without backticks.
fn plain_words(text: &str) -> Vec<String> {
    first_line(text).trim_end_matches(['.', '!']).replace('`', "").split_whitespace().map(str::to_lowercase).collect()
}
