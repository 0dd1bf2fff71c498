//! Puts back the passages that steer in build files which have no plain keys.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Restored;
use crate::probe::code::{Code, unquoted};
use crate::probe::language::{Language, is_among};
use forgecrew_domain::text::regex;

static MAVEN_PLUGIN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)<artifactId>\s*maven-(?:surefire|failsafe)-plugin\s*</artifactId>(.*?)</plugin>"));
static MAVEN_PLUGIN_SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)<executions>.*?</executions>|<configuration>.*?</configuration>"));
static MAVEN_PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"<(?:module|skipTests|skipITs|test|groups|excludedGroups|testSourceDirectory|testFailureIgnore",
        r"|maven\.test\.[\w.]+|surefire\.(?:skip|exclude|include|rerun)\w*)>[^<]*</[\w.]+>",
    ))
});
static CMAKE_TEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?im)^[ \t]*(?:add_test|enable_testing|set_tests_properties|\w+_discover_tests) *\([^)]*\)")
});
static GO_USE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^use\s*(?:\([^)]*\)|.*)"));

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Maven,
    Gradle,
    CMake,
    GoWorkspace,
}

/// Each passage of the change's is replaced by the base's in the same place, and further ones are removed.
pub(crate) fn restore(format: Format, old: &str, new: &str) -> Restored {
    let before = passages(format, old);
    let after = passages(format, new);
    let without_whitespace =
        |text: &str, passage: &Range<usize>| text[passage.clone()].split_whitespace().collect::<String>();
    let old_passages: Vec<_> = before.iter().map(|passage| without_whitespace(old, passage)).collect();
    let new_passages: Vec<_> = after.iter().map(|passage| without_whitespace(new, passage)).collect();
    let only_adds_tests =
        |passage: &String| ["<module>", "include", "add_test"].iter().any(|it| passage.starts_with(it));
    let added: Vec<_> = new_passages.iter().map(|passage| !old_passages.contains(passage)).collect();
    let keeps_all = old_passages.iter().all(|passage| new_passages.contains(passage));
    let is_in_the_way = |index: &usize| added[*index] && !only_adds_tests(&new_passages[*index]);
    let replacements: Vec<_> = if keeps_all {
        (0..after.len()).filter(is_in_the_way).map(|index| (&after[index], "")).collect()
    } else if before.len() == after.len() {
        after.iter().zip(before.iter().map(|passage| &old[passage.clone()])).collect()
    } else {
        // Where a passage that is gone belongs is not known.
        return Restored::File;
    };
    if replacements.is_empty() {
        return Restored::Nothing;
    }
    let mut text = new.to_owned();
    for (passage, replacement) in replacements.into_iter().rev() {
        text.replace_range(passage.clone(), replacement);
    }
    Restored::Text(text)
}

/// The byte ranges of the passages that steer, in order, and none inside another.
fn passages(format: Format, text: &str) -> Vec<Range<usize>> {
    let matches = |pattern: &Regex| pattern.find_iter(text).map(|found| found.range()).collect::<Vec<_>>();
    match format {
        Format::CMake => matches(&CMAKE_TEST),
        Format::GoWorkspace => matches(&GO_USE),
        Format::Gradle => in_gradle(&Code::read(text, Language::Java)),
        Format::Maven => {
            let mut passages = matches(&MAVEN_PROPERTY);
            for plugin in MAVEN_PLUGIN.find_iter(text) {
                passages.retain(|passage| !plugin.range().contains(&passage.start));
                let settings = MAVEN_PLUGIN_SETTINGS.find_iter(plugin.as_str());
                passages.extend(settings.map(|found| plugin.start() + found.start()..plugin.start() + found.end()));
            }
            passages.sort_by_key(|passage| passage.start);
            passages
        }
    }
}

fn in_gradle(code: &Code) -> Vec<Range<usize>> {
    let mut passages = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        if !code.starts_statement(at) || !is_among(code.text(at), "test testing tasks gradle include") {
            at += 1;
            continue;
        }
        let end = code.statement_end(at);
        let mut head = (at..end).take_while(|at| code.text(*at) != "{").map(|at| code.text(at));
        if head.any(|word| {
            is_among(word, "test Test testing include") || (word.ends_with(['"', '\'']) && unquoted(word) == "test")
        }) {
            passages.push(code.bytes(&(at..end)));
        }
        at = end;
    }
    passages
}

/// Puts back Go's `TestMain`. The change's stays under the blank name, since Go refuses a file with unused imports.
pub(crate) fn test_main(old: &str, new: &str) -> Restored {
    let old_code = Code::read(old, Language::Go);
    let new_code = Code::read(new, Language::Go);
    let find = |code: &Code| code.all().find(|at| code.reads(*at, "func TestMain (")).map(|at| at..code.item_end(at));
    let Some(after) = find(&new_code) else { return Restored::Nothing };
    let before = find(&old_code);
    if before.clone().map(|tokens| old_code.meaning(tokens)) == Some(new_code.meaning(after.clone())) {
        return Restored::Nothing;
    }
    let mut text = new.to_owned();
    text.replace_range(new_code.bytes(&(after.start + 1..after.start + 2)), "_");
    text.extend(before.into_iter().flat_map(|tokens| ["\n", &old[old_code.bytes(&tokens)], "\n"]));
    Restored::Text(text)
}
