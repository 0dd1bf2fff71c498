//! Rules, each a prefix of words. One that allows must match to the letter; one that restricts
//! matches however the command is spelled.

use super::word::Word;
use super::wrappers;

/// Options that mean the same wherever they are common.
const SYNONYMS: &[(&str, &str)] = &[("--recursive", "-r"), ("-R", "-r"), ("--force", "-f")];
/// Options that take no value. Any other option is assumed to perhaps take the next word as its value.
const SWITCHES: &[&str] = &["--", "--bare", "--locked", "--no-pager", "--offline", "--quiet", "--verbose", "-q"];

/// Programs whose first operand says what they do.
const WITH_SUBCOMMANDS: &str = "apt apt-get brew bun bundle cargo composer conda deno docker dotnet gem gh git glab go \
                                gradle gradlew hatch helm kubectl mix mvn mvnw npm pdm pip pip3 pipenv pipx pnpm \
                                podman poetry rustup swift terraform uv yarn";
/// Subcommands that say little without the next word.
const SUBCOMMAND_GROUPS: &[&str] =
    &["compose", "dlx", "exec", "issue", "mod", "pip", "pr", "run", "run-script", "tool", "x"];

/// Refuses a rule that could never match, or would match more than it seems to.
pub fn check_rule(rule: &str) -> Result<(), String> {
    let problem = if rule.trim().is_empty() {
        return Err("a rule is empty; write the first words of a command, such as `cargo test`".into());
    } else if rule.contains([';', '&', '|', '<', '>', '(', ')', '\n']) {
        "holds a shell operator; write one rule for each command"
    } else if rule.contains(['*', '?']) {
        "holds a wildcard; a rule already matches every command that starts with its words"
    } else if rule.contains(['\'', '"', '`', '\\', '$']) {
        "holds quoting or a variable; write plain words"
    } else if rule.trim_start().starts_with('-') || rule.split_whitespace().take(1).any(|word| word.contains('=')) {
        "does not start with a program; write its name first"
    } else {
        return Ok(());
    };
    Err(format!("the rule {rule:?} {problem}"))
}

/// Whether `rule` is, word for word, the start of `words`.
pub(crate) fn is_prefix(rule: &str, words: &[Word]) -> bool {
    let mut words = words.iter();
    !rule.trim().is_empty() && rule.split_whitespace().all(|part| words.next().is_some_and(|word| word.text == part))
}

/// Whether an operand whose value is not known yet is assumed to differ from a rule's operand, or to match it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnknownWords {
    Differ,
    Match,
}

/// Whether `call` does what `rule` names: from any folder, with the rule's options in any order
/// or cluster, and with other options before and between its operands.
pub(crate) fn catches(rule: &str, call: &[Word], unknowns: UnknownWords) -> bool {
    let mut parts = rule.split_whitespace();
    let Some(program) = parts.next() else { return false };
    let Some((first, arguments)) = call.split_first() else { return false };
    let name = |path| str::rsplit(path, '/').next().unwrap_or_default();
    if !name(program).eq_ignore_ascii_case(name(&first.text)) {
        return false;
    }
    let (options, operands): (Vec<_>, Vec<_>) = parts.partition(|part| part.starts_with('-'));
    options.iter().all(|option| has_option(arguments, option)) && leads_with(arguments, &operands, unknowns)
}

fn has_option(arguments: &[Word], wanted: &str) -> bool {
    let given = || arguments.iter().map(|word| word.text.as_str()).take_while(|&text| text != "--");
    let has = |single: &String| given().any(|text| single_options(text).contains(single));
    arguments.iter().any(|word| word.text == wanted)
        || (wanted.starts_with('-') && single_options(wanted).iter().all(has))
}

/// Splits a cluster into its options: `-Rf` is `-r` and `-f`. A longer word after one dash, such as `-delete`, is one
/// option.
fn single_options(option: &str) -> Vec<String> {
    let usual = |name: &str| SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual).into();
    match option.strip_prefix('-') {
        Some(letters) if (1..=5).contains(&letters.len()) && !letters.starts_with('-') => {
            letters.chars().map(|letter| usual(&format!("-{letter}"))).collect()
        }
        _ => vec![usual(option), usual(option.split('=').next().unwrap_or(option))],
    }
}

/// Whether the first operands among `arguments` are the `wanted` ones, if options and their values are passed over.
fn leads_with(arguments: &[Word], mut wanted: &[&str], unknowns: UnknownWords) -> bool {
    let mut may_be_value = false;
    for word in arguments {
        let Some((&next, rest)) = wanted.split_first() else { break };
        let text = word.text.as_str();
        if text.starts_with(['-', '+']) {
            may_be_value = text.starts_with('-') && !text.contains('=') && !SWITCHES.contains(&text);
            continue;
        }
        if text == next || (unknowns == UnknownWords::Match && !may_be_value && (word.is_unknown() || word.is_glob)) {
            wanted = rest;
        } else if !may_be_value {
            return false;
        }
        may_be_value = false;
    }
    wanted.is_empty()
}

/// The rule that "always allow" would save for these words: the verb and its subcommand.
pub(crate) fn suggest(words: &[Word]) -> Option<String> {
    let program = words.first()?.program();
    let name = |at: usize| {
        words.get(at).map(|word| word.text.as_str()).filter(|text| text.starts_with(|c: char| c.is_ascii_alphabetic()))
    };
    let start = |length: usize| words[..length].iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
    let rule = match wrappers::wrapped_at(words) {
        // `python3 -m pytest`, `uv run pytest`
        Some(2) if name(1).is_some() || words[1].text == "-m" => format!("{} {}", start(2), suggest(&words[2..])?),
        Some(_) => return None,
        None if WITH_SUBCOMMANDS.split(' ').any(|listed| listed == program) => {
            let runs_own_code = matches!(program.as_str(), "cargo" | "dotnet" | "swift") && name(1)? == "run";
            if SUBCOMMAND_GROUPS.contains(&name(1)?) && !runs_own_code { name(2).map(|_| start(3))? } else { start(2) }
        }
        None if wrappers::runs_anything(&program) => return None,
        None => start(1),
    };
    if check_rule(&rule).is_err() || !is_prefix(&rule, words) {
        return None;
    }
    Some(rule)
}
