//! Each command's help, and how its arguments are read.

use serde::Serialize;

use super::reading::is_only_politeness;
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
use crate::roles::{AREAS, addressee};
use crate::text::single_spaced;

/// One command: what `/crew help` shows of it, and how its arguments are read.
#[derive(Debug, Serialize)]
pub struct CommandSpec {
    pub verb: &'static str,
    pub usage: &'static str,
    pub help: &'static str,
    pub role: Role,
    /// Reads the rest of the comment after the verb. Returns `None` if that does not fit the usage.
    #[serde(skip)]
    pub(super) read: fn(&str) -> Option<Command>,
}

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        verb: "fix",
        usage: "/crew fix [base=BRANCH] [instructions]",
        help: "Work on this issue and open a tested pull request. Once there is work, change it.",
        role: Role::Developer,
        read: |rest| Some(Command::Fix { text: rest.trim().into() }),
    },
    CommandSpec {
        verb: "plan",
        usage: "/crew plan [instructions]",
        help: "Take this idea through a brief, a backlog and an architecture to tested pull requests.",
        role: Role::Developer,
        read: |rest| Some(Command::Plan { text: rest.trim().into() }),
    },
    CommandSpec {
        verb: "to",
        usage: "/crew to AGENT text",
        help: "In a plan, speak to another agent than the active one.",
        role: Role::Developer,
        read: read_to,
    },
    CommandSpec {
        verb: "ask",
        usage: "/crew ask [question]",
        help: "Answer from the code, and change nothing.",
        role: Role::Developer,
        read: |rest| Some(Command::Ask { text: rest.trim().into() }),
    },
    CommandSpec {
        verb: "review",
        usage: "/crew review [what to look at]",
        help: "Run both gates on this pull request, and post them as checks.",
        role: Role::Developer,
        read: |rest| Some(Command::Review { text: rest.trim().into() }),
    },
    CommandSpec {
        verb: "approve",
        usage: "/crew approve [ID] [always]",
        help: "Allow a waiting action. With `always`, allow such commands in this repository from now on.",
        role: Role::Developer,
        read: read_approve,
    },
    CommandSpec {
        verb: "deny",
        usage: "/crew deny [ID] [reason]",
        help: "Refuse a waiting action. The agent is told the reason.",
        role: Role::Developer,
        read: read_deny,
    },
    CommandSpec {
        verb: "stop",
        usage: "/crew stop",
        help: "Stop the work in this thread.",
        role: Role::Developer,
        read: |_| Some(Command::Stop),
    },
    CommandSpec {
        verb: "retry",
        usage: "/crew retry [hint]",
        help: "Try again after a stop or a failure.",
        role: Role::Developer,
        read: |rest| Some(Command::Retry { hint: rest.trim().into() }),
    },
    CommandSpec {
        verb: "publish",
        usage: "/crew publish",
        help: "Offer the work of a fix that has stopped as a draft.",
        role: Role::Developer,
        read: |_| Some(Command::Publish),
    },
    CommandSpec {
        verb: "merge",
        usage: "/crew merge [merge, squash or rebase] [when green]",
        help: "Merge the commit that passed the gates. A protected branch takes a maintainer, and so does `when green`.",
        role: Role::Developer,
        read: read_merge,
    },
    CommandSpec {
        verb: "update",
        usage: "/crew update",
        help: "Merge the target branch into the crew's pull request, and run the gates again.",
        role: Role::Developer,
        read: |_| Some(Command::Update),
    },
    CommandSpec {
        verb: "autopilot",
        usage: "/crew autopilot on or off",
        help: "Let the fix or plan in this thread publish with no card, or have it ask again.",
        role: Role::Maintainer,
        read: |rest| one_of(rest, &[("on", true), ("off", false)])?.map(|is_on| Command::Autopilot { is_on }),
    },
    CommandSpec {
        verb: "hotfix",
        usage: "/crew hotfix [instructions]",
        help: "Under gitflow, a fix for the default branch.",
        role: Role::Developer,
        read: |rest| Some(Command::Hotfix { text: rest.trim().into() }),
    },
    CommandSpec {
        verb: "promote",
        usage: "/crew promote [BRANCH]",
        help: "Under gitflow, open the pull request into the next branch.",
        role: Role::Developer,
        read: read_promote,
    },
    CommandSpec {
        verb: "init",
        usage: "/crew init [trunk or gitflow]",
        help: "Plan labels, settings, branches and protection, for a maintainer to approve.",
        role: Role::Maintainer,
        read: |rest| one_of(rest, &BranchPolicy::NAMES).map(Command::Init),
    },
    CommandSpec {
        verb: "rearm",
        usage: "/crew rearm",
        help: "Resume automatic work, which three blocked tasks in a row pause.",
        role: Role::Developer,
        read: |_| Some(Command::Rearm),
    },
    CommandSpec {
        verb: "status",
        usage: "/crew status",
        help: "Show where the work stands and what it has cost.",
        role: Role::Viewer,
        read: |_| Some(Command::Status),
    },
    CommandSpec {
        verb: "budget",
        usage: "/crew budget [[task, run, day or month] USD]",
        help: "Show the budgets and your own use. With an amount, a maintainer raises one, and paused work goes on.",
        role: Role::Developer,
        read: read_budget,
    },
    CommandSpec {
        verb: "model",
        usage: "/crew model [PROVIDER/NAME]",
        help: "Show each agent's model, and why. A maintainer can name another for the run in this thread.",
        role: Role::Developer,
        read: read_model,
    },
    CommandSpec {
        verb: "language",
        usage: "/crew language [me] [TAG or default]",
        help: "Show or set the language of this thread, such as `pt-BR`. With `me`, set your own.",
        role: Role::Developer,
        read: read_language,
    },
    CommandSpec {
        verb: "search",
        usage: "/crew search QUERY",
        help: "Search the repository's documents and past threads.",
        role: Role::Developer,
        read: read_search,
    },
    CommandSpec {
        verb: "vote",
        usage: "/crew vote HIT up or down",
        help: "Say whether a hit of a search was of use.",
        role: Role::Developer,
        read: read_vote,
    },
    CommandSpec {
        verb: "why",
        usage: "/crew why PATH",
        help: "Show the pull requests, stories, rules and decisions behind a file or a folder.",
        role: Role::Developer,
        read: read_why,
    },
    CommandSpec {
        verb: "reflect",
        usage: "/crew reflect",
        help: "Have the psychologist look at what went wrong in the last run here.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Reflect)),
    },
    CommandSpec {
        verb: "accept",
        usage: "/crew accept ID",
        help: "Make one of the psychologist's hypotheses a lesson for later runs.",
        role: Role::Maintainer,
        read: |rest| read_judgement(rest, true),
    },
    CommandSpec {
        verb: "dismiss",
        usage: "/crew dismiss ID",
        help: "Dismiss a hypothesis, or take a lesson back.",
        role: Role::Maintainer,
        read: |rest| read_judgement(rest, false),
    },
    CommandSpec {
        verb: "lessons",
        usage: "/crew lessons",
        help: "List the lessons that agents are given.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Lessons)),
    },
    CommandSpec {
        verb: "learn",
        usage: "/crew learn",
        help: "Look across recent runs, and propose a change to an agent's instructions.",
        role: Role::Developer,
        read: |_| Some(Command::Knowledge(KnowledgeCommand::Learn)),
    },
    CommandSpec {
        verb: "profile",
        usage: "/crew profile [on, erase or show CODE]",
        help: "Opt in to a private profile of your skills, see it, or erase it.",
        role: Role::Developer,
        read: read_profile,
    },
    CommandSpec {
        verb: "rules",
        usage: "/crew rules",
        help: "List the rules that `approve always` has saved.",
        role: Role::Viewer,
        read: |_| Some(Command::Rules),
    },
    CommandSpec {
        verb: "revoke",
        usage: "/crew revoke RULE",
        help: "Remove a saved rule.",
        role: Role::Developer,
        read: read_revoke,
    },
    CommandSpec {
        verb: "env",
        usage: "/crew env [start, stop, discard or mode MODE]",
        help: "Show or change what commands run in. `discard` and `mode` take a maintainer.",
        role: Role::Developer,
        read: read_env,
    },
    CommandSpec {
        verb: "runner",
        usage: "/crew runner [pair CODE, grant NAME or remove NAME]",
        help: "List this repository's runners. Changing them takes a maintainer.",
        role: Role::Developer,
        read: read_runner,
    },
    CommandSpec {
        verb: "help",
        usage: "/crew help",
        help: "Show this list.",
        role: Role::Viewer,
        read: |_| Some(Command::Help),
    },
];

fn read_to(rest: &str) -> Option<Command> {
    match addressee(rest) {
        Some((_, "")) => None,
        Some((agent, text)) => Some(Command::To { agent: Some(agent), text: text.into() }),
        None => Some(Command::To { agent: None, text: String::new() }),
    }
}

fn read_merge(rest: &str) -> Option<Command> {
    let methods = [("merge", MergeMethod::Merge), ("squash", MergeMethod::Squash), ("rebase", MergeMethod::Rebase)];
    let line = plain_words(rest).join(" ");
    let before_the_condition = line.strip_suffix("when green");
    let method = one_of(before_the_condition.unwrap_or(&line), &methods)?;
    Some(Command::Merge { method, when_green: before_the_condition.is_some() })
}

fn read_promote(rest: &str) -> Option<Command> {
    let branch = plain_line(rest);
    if branch.contains(' ') {
        return None;
    }
    Some(Command::Promote(if branch.is_empty() { None } else { Some(branch) }))
}

fn read_model(rest: &str) -> Option<Command> {
    let name = first_line(rest).trim_end_matches(['.', '!']).trim_matches('`');
    if name.is_empty() {
        return Some(Command::Model(None));
    }
    if !name.contains('/') || name.contains(' ') {
        return None;
    }
    Some(Command::Model(Some(name.into())))
}

fn read_search(rest: &str) -> Option<Command> {
    let query = first_line(rest);
    if query.is_empty() {
        return None;
    }
    Some(Command::Knowledge(KnowledgeCommand::Search(query.into())))
}

fn read_why(rest: &str) -> Option<Command> {
    let path = first_line(rest).trim_end_matches('?').trim_matches(['`', '"']);
    if path.is_empty() {
        return None;
    }
    Some(Command::Knowledge(KnowledgeCommand::Why(path.into())))
}

fn read_approve(rest: &str) -> Option<Command> {
    let line = plain_line(rest);
    if line.eq_ignore_ascii_case("all") {
        return Some(Command::ApproveAll);
    }
    let mut words = line.split_whitespace().peekable();
    let id = words.next_if(|word| word.parse::<ActionId>().is_ok()).and_then(|word| word.parse().ok());
    let always = words.next_if(|word| word.eq_ignore_ascii_case("always")).is_some();
    if !words.all(|word| word.starts_with(char::is_alphabetic) && !word.contains('?') && is_only_politeness(word)) {
        return None;
    }
    Some(Command::Approve { id, always })
}

fn read_deny(rest: &str) -> Option<Command> {
    let (word, after) = first_word(rest);
    let word = word.trim_matches(['`', '.', ',', ':', '#']);
    if let Ok(id) = word.parse() {
        return Some(Command::Deny { id: Some(id), reason: after.trim().into() });
    }
    // A number with nothing after it is more likely a mistyped id than a reason.
    if word.parse::<u32>().is_ok() && first_line(after).is_empty() {
        return None;
    }
    Some(Command::Deny { id: None, reason: rest.trim().into() })
}

fn read_revoke(rest: &str) -> Option<Command> {
    let rule = single_spaced(first_line(rest).trim_matches(['`', '"']));
    if rule.is_empty() {
        return None;
    }
    Some(Command::Revoke { rule })
}

fn read_budget(rest: &str) -> Option<Command> {
    let words = plain_words(rest);
    let period = |word: &str| [Period::Day, Period::Month].into_iter().find(|period| period.name() == word);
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
    let request = match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["show"] => Profile::Ask,
        ["on"] => Profile::On,
        ["erase" | "off"] => Profile::Erase,
        ["show", code] if code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Profile::Show { code: code.into() }
        }
        _ => return None,
    };
    Some(Command::Knowledge(KnowledgeCommand::Profile(request)))
}

fn read_env(rest: &str) -> Option<Command> {
    let command = match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["show" | "mode"] => EnvironmentCommand::Show,
        ["start"] => EnvironmentCommand::Start,
        ["stop"] => EnvironmentCommand::Stop,
        ["discard"] => EnvironmentCommand::Discard,
        ["mode", mode] => EnvironmentCommand::Mode(mode.into()),
        _ => return None,
    };
    Some(Command::Env(command))
}

fn read_runner(rest: &str) -> Option<Command> {
    let command = match plain_words(rest).iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["list"] => RunnerCommand::List,
        ["pair", code] => RunnerCommand::Pair { code: code.replace('-', "") },
        ["grant", name] => RunnerCommand::Grant { name: name.into() },
        ["remove", name] => RunnerCommand::Remove { name: name.into() },
        _ => return None,
    };
    Some(Command::Runner(command))
}

/// Reads one of the choices as `Some(Some(_))`, and no word at all as `Some(None)`. Anything else is refused, because
/// it may be a condition, as in "merge after Friday".
fn one_of<T: Copy>(rest: &str, choices: &[(&str, T)]) -> Option<Option<T>> {
    match plain_words(rest).as_slice() {
        [] => Some(None),
        [word] => choices.iter().find(|(name, _)| name == word).map(|(_, choice)| Some(*choice)),
        _ => None,
    }
}

/// The first line, without backticks and without the punctuation that ends a sentence.
fn plain_line(text: &str) -> String {
    first_line(text).trim_end_matches(['.', '!']).replace('`', "")
}

/// The words of `plain_line`, in lower case.
fn plain_words(text: &str) -> Vec<String> {
    plain_line(text).split_whitespace().map(str::to_lowercase).collect()
}
