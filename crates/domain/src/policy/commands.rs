//! Judges shell commands: an agent's, and those in the repository's settings.

use super::rules::{self, UnknownWords};
use super::script::{self, Script, ScriptStep};
use super::word::Word;
use super::wrappers::{self, Wrapped};
use super::{Assessment, Context, ceilings, shown, workspace};
use crate::text::Text;

/// Judges a command that an agent wrote.
pub(crate) fn judge(command: &str, context: &Context) -> Assessment {
    let script = match script::read(command) {
        Ok(script) => script,
        Err(why) => return Assessment::Deny(format!("The command {why}.")),
    };
    if let Some(rule) = first_matching_rule(&context.rules.deny, &script.calls) {
        return Assessment::Deny(format!(
            "This repository's rules deny {}; do the work without it, or report that you are blocked.",
            shown(rule)
        ));
    }
    match must_ask(&script.calls, context, context.saved) {
        Some(Assessment::Ask { reason, always }) if !always.is_empty() => {
            return Assessment::Ask { reason, always: enough_to_allow(command, always, context) };
        }
        Some(assessment) => return assessment,
        None => {}
    }
    if context.sandboxed {
        return Assessment::Allow("It runs in the sandbox.");
    }
    if may_hide_something(&script, context) {
        return Assessment::ask("There is no sandbox, and what this command does is known only when it runs.");
    }
    if context.autopilot {
        return Assessment::Allow("Autopilot is on, and no rule or ceiling applies.");
    }
    by_allow_rules(&script, context)
}

/// The rules that `approve always` has to save for the command not to ask again: `for_ask_rules`, and any others that
/// it would still need. The result is empty if no saved rule would be enough.
fn enough_to_allow(command: &str, for_ask_rules: Vec<String>, context: &Context) -> Vec<String> {
    match judge(command, &Context { saved: &[context.saved, &for_ask_rules].concat(), ..*context }) {
        Assessment::Allow(_) => for_ask_rules,
        Assessment::Ask { always, .. } if !always.is_empty() => [for_ask_rules, always].concat(),
        _ => Vec::new(),
    }
}

/// What stands in the way of a command from the repository's settings, which is otherwise trusted.
pub(crate) fn restriction(setting: &str, commands: &[Text], context: &Context) -> Option<Assessment> {
    let mut calls = Vec::new();
    for command in commands {
        match script::read(command) {
            Ok(script) => calls.extend(script.calls),
            Err(why) => return Some(Assessment::Deny(format!("The `{setting}` command {why}."))),
        }
    }
    if let Some(rule) = first_matching_rule(&context.rules.deny, &calls) {
        return Some(Assessment::Deny(format!(
            "The `{setting}` command runs {}, which this repository's rules deny; change one of the two in \
             `.crew/config.toml`.",
            shown(rule)
        )));
    }
    must_ask(&calls, context, &[]).map(|assessment| match assessment {
        Assessment::Ask { reason, .. } => Assessment::ask(reason),
        assessment => assessment,
    })
}

/// Whether the rules deny a command, or ask before it.
pub fn is_restricted(command: &str, rules: &super::Rules) -> bool {
    let Ok(script) = script::read(command) else { return true };
    first_matching_rule(&rules.deny, &script.calls).or(first_matching_rule(&rules.ask, &script.calls)).is_some()
}

fn first_matching_rule<'a>(rules: &'a [String], calls: &[Vec<Word>]) -> Option<&'a String> {
    rules.iter().find(|rule| calls.iter().any(|call| rules::catches(rule, call, UnknownWords::Differ)))
}

/// Finds a ceiling among the calls, or else an ask rule that no saved rule answers.
fn must_ask(calls: &[Vec<Word>], context: &Context, saved: &[String]) -> Option<Assessment> {
    if let Some((command, effect)) = calls.iter().find_map(|call| ceilings::of_call(call, UnknownWords::Differ)) {
        return Some(Assessment::Ceiling(format!("`{command}` {effect}, which always needs a maintainer's approval.")));
    }
    let pairs = calls.iter().flat_map(|call| context.rules.ask.iter().map(move |rule| (rule, call)));
    let unanswered: Vec<_> = pairs
        .filter(|(rule, call)| rules::catches(rule, call, UnknownWords::Differ))
        .filter(|(rule, call)| !saved.iter().any(|saved| answers_rule(saved, rule, call)))
        .collect();
    let reason = format!("This repository's rules ask before {}.", shown(unanswered.first()?.0));
    let to_save = |(rule, call): &(&String, &Vec<Word>)| {
        [rules::suggest(call)?, rule.to_string()].into_iter().find(|saved| answers_rule(saved, rule, call))
    };
    let mut always: Vec<String> = unanswered.iter().map(to_save).collect::<Option<_>>().unwrap_or_default();
    always.dedup();
    Some(Assessment::Ask { reason, always })
}

/// A saved rule is a person's standing answer to an ask rule, provided that it is at least as narrow.
fn answers_rule(saved: &str, ask: &str, call: &[Word]) -> bool {
    let mut words = saved.split_whitespace();
    rules::is_prefix(saved, call) && ask.split_whitespace().all(|word| words.next() == Some(word))
}

/// Whether a value that is not known yet could make this a restricted command, as in `git $verb`.
fn may_hide_something(script: &Script, context: &Context) -> bool {
    let may_be_restricted = |call: &Vec<Word>| {
        let mut rules = context.rules.deny.iter().chain(&context.rules.ask);
        ceilings::of_call(call, UnknownWords::Match).is_some()
            || rules.any(|rule| rules::catches(rule, call, UnknownWords::Match))
    };
    script.is_opaque || script.calls.iter().filter(|call| call.iter().any(Word::is_unknown)).any(may_be_restricted)
}

fn by_allow_rules(script: &Script, context: &Context) -> Assessment {
    if script.is_intricate || script.calls.iter().flatten().any(Word::is_unknown) {
        return Assessment::ask(
            "There is no sandbox, and allow rules cover only plain commands, without variables, substitutions, loops \
             or background jobs.",
        );
    }
    if let Some(word) = workspace::first_outside(&script.steps, context) {
        return Assessment::ask(format!(
            "There is no sandbox, and {} may lead outside the workspace.",
            shown(&word.text)
        ));
    }
    let allowed: Vec<&String> = context.rules.allow.iter().chain(context.saved).collect();
    let unmatched: Vec<&ScriptStep> = script.steps.iter().filter(|step| !is_allowed(&step.words, &allowed)).collect();
    let Some(first) = unmatched.first() else {
        return Assessment::Allow("Allow rules cover it, and it stays inside the workspace.");
    };
    let command = first.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    Assessment::Ask {
        reason: format!("There is no sandbox, and no allow rule covers {}.", shown(&command)),
        always: rules_to_save(&unmatched).unwrap_or_default(),
    }
}

/// A rule for `find` or `env` does not allow what they run: that takes a rule of its own, or one
/// that names both, such as `uv run pytest`.
fn is_allowed(words: &[Word], allowed: &[&String]) -> bool {
    let matching = allowed.iter().filter(|rule| rules::is_prefix(rule, words));
    let Some(length) = matching.map(|rule| rule.split_whitespace().count()).max() else {
        return words.first().is_some_and(|first| first.text == "cd");
    };
    let is_named = wrappers::wrapped_at(words).is_some_and(|at| at < length);
    wrappers::inner(words).iter().all(|inner| match inner {
        Wrapped::Call(call) => {
            is_named || (call.first().is_some_and(|first| first.text != "cd") && is_allowed(call, allowed))
        }
        Wrapped::Script(_) | Wrapped::Input => false,
    })
}

/// The rules that would allow these steps, or `None` unless saving them would allow every one.
fn rules_to_save(steps: &[&ScriptStep]) -> Option<Vec<String>> {
    let mut rules = Vec::new();
    for step in steps {
        let rule = rules::suggest(&step.words).filter(|rule| is_allowed(&step.words, &[rule]))?;
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    Some(rules)
}
