use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fluent_syntax::ast::{Entry, Resource};
use serde_json::json;

use super::*;
use crate::render::templates::{self, render_in};
use forgecrew_domain::command::COMMANDS;
use forgecrew_domain::roles::ROLES;
use forgecrew_domain::text::regex;

/// The files under `templates/` that people read on a forge.
const TRANSLATED: [&str; 4] = ["comments/", "gates", "reasons", "titles"];

fn translated_templates() -> impl Iterator<Item = (String, &'static str)> {
    templates::sources().filter(|(name, _)| TRANSLATED.iter().any(|start| name.starts_with(start)))
}

/// The source of each message of a language, without its comment, by id.
fn messages(tag: &str) -> BTreeMap<String, String> {
    let mut messages = BTreeMap::new();
    for file in catalog::files_of(tag) {
        for entry in catalog::parse(file).entries() {
            let Entry::Message(message) = entry else { continue };
            let mut message = message.clone();
            message.comment = None;
            let id = message.id.name.to_owned();
            let source = fluent_syntax::serializer::serialize(&Resource { body: vec![Entry::Message(message)] });
            messages.insert(id, source);
        }
    }
    messages
}

/// The first group of each match.
fn found(pattern: &regex::Regex, text: &str) -> BTreeSet<String> {
    pattern.captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}

/// Each call of `t` in a template: the message's id, and the names of the arguments.
fn calls() -> Vec<(String, BTreeSet<String>)> {
    let start = regex(r"\bt\(");
    let call = regex(r#"(?s)^"([a-z0-9-]+)"([,)].*?)(?:\}\}|%\}|$)"#);
    let argument = regex(r",\s+(\w+)=[^=]");
    let mut calls = Vec::new();
    for (name, source) in translated_templates() {
        for rest in start.split(source).skip(1) {
            let groups =
                call.captures(rest).unwrap_or_else(|| panic!("{name} computes an id, which no test can check"));
            calls.push((groups[1].to_owned(), found(&argument, &groups[2])));
        }
    }
    calls
}

/// The text and id of each English phrase.
fn phrases() -> Vec<(String, String)> {
    let file = templates::FILES.get_file("languages/en/phrases.ftl").unwrap();
    catalog::parse(file).entries().filter_map(catalog::text_and_id).collect()
}

fn code_in(folder: &str) -> String {
    let files = ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).flatten();
    let product = files.filter(|file| {
        !file.path().strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_string_lossy().contains("tests")
    });
    product.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

fn portuguese() -> Locale {
    Locale::of(Some(&"pt-BR".parse().unwrap()))
}

#[test]
fn no_catalog_lacks_a_message_or_keeps_one_that_is_out_of_use() {
    let called = calls().into_iter().map(|(id, _)| id);
    let needed: BTreeSet<_> = called.chain(phrases().into_iter().map(|(_, id)| id)).collect();
    assert!(needed.len() > 400);

    for tag in LANGUAGES {
        // Loading fails on a syntax error, and on an id that is there twice.
        Catalog::load(tag);
        let present: BTreeSet<_> = messages(tag).into_keys().collect();
        let lacking: Vec<_> = needed.difference(&present).collect();
        assert!(lacking.is_empty(), "{tag} lacks {lacking:#?}");
        let unused: Vec<_> = present.difference(&needed).collect();
        assert!(unused.is_empty(), "nothing uses these of {tag}: {unused:#?}");
    }
}

#[test]
fn a_template_gives_each_message_the_arguments_that_it_uses() {
    let english = messages("en");
    let variable = regex(r"\{ \$(\w+)");
    for (id, given) in calls() {
        let Some(message) = english.get(&id) else { continue };
        assert_eq!(given, found(&variable, message), "{id}");
    }
}

#[test]
fn a_translation_uses_the_same_arguments_and_keeps_the_commands() {
    let english = messages("en");
    let kept = regex(r"(\{ \$\w+|/crew [a-z]+)");
    for tag in &LANGUAGES[1..] {
        for (id, translation) in messages(tag) {
            let Some(original) = english.get(&id) else { continue };
            assert_eq!(found(&kept, &translation), found(&kept, original), "{tag}: {id}");
        }
    }
}

#[test]
fn no_catalog_holds_template_logic() {
    for file in LANGUAGES.into_iter().flat_map(catalog::files_of) {
        let source = file.contents_utf8().unwrap();
        assert!(!source.contains("{%") && !source.contains("{{"), "{}", file.path().display());
    }
}

#[test]
fn no_translated_template_has_prose_of_its_own() {
    let comment = regex(r"(?s)\{#.*?#\}");
    let tag = regex(r"(?s)\{\{.*?\}\}|\{%.*?%\}");
    // `documents.j2` finds the headings of ADRs and RFCs by their text, so these are the same in every language.
    let markup = regex(r"`[^`\n]*`|</?(?:details|summary|sub|br)\b[^>]*>|#### (?:ADR|RFC)");
    let word = regex(r"(\p{L}{2,})");
    // The text that `replace` looks for is not printed.
    let searched = regex(r#"replace\("[^"]*""#);
    let literal = regex(r#""([^"]*)""#);
    let wording = regex(r"\p{Lu}\p{Ll}|\p{L} \p{L}");

    for (name, source) in translated_templates() {
        let source = comment.replace_all(source, "");
        let text = tag.replace_all(&source, "");
        let mut prose = found(&word, &markup.replace_all(&text, ""));
        for tag in tag.find_iter(&source) {
            let literals = found(&literal, &searched.replace_all(tag.as_str(), ""));
            prose.extend(literals.into_iter().filter(|text| wording.is_match(text) && !text.starts_with("/crew ")));
        }
        assert!(prose.is_empty(), "{name} has {prose:?}");
    }
}

#[test]
fn the_english_phrases_are_those_of_the_code() {
    let reasons = found(&regex(r#"(?:ask|Ceiling)\(\s*"([^"{\\]+)""#), &code_in("../domain/src/policy"));
    assert!(reasons.len() > 3);
    let help = COMMANDS.iter().map(|command| command.help);
    let titles = ROLES.iter().map(|role| role.title);
    let needed = help.chain(titles).chain(reasons.iter().map(String::as_str));
    let lacking: Vec<_> = needed.filter(|english| catalog::id_of_phrase(english).is_none()).collect();
    assert!(lacking.is_empty(), "en/phrases.ftl lacks {lacking:#?}");

    let code = code_in("..") + &code_in("../../src");
    for (english, id) in phrases() {
        assert_eq!(catalog::id_of_phrase(&english), Some(id.as_str()), "two phrases have one text");
        // Small enums reach the templates as their names in lower case.
        let is_enum = english.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        assert!(is_enum || code.contains(&english), "the code no longer says {id}");
    }
}

#[test]
fn every_template_compiles_and_takes_no_function_for_a_fact() {
    for (name, _) in templates::sources() {
        assert!(!templates::facts_read_by(&name).contains("t"), "{name}");
    }
}

#[test]
fn a_comment_escapes_the_arguments_and_not_the_sentence() {
    let facts = json!({ "commit": "0123456789abcdef", "target": "main", "by": "*[a](b)* { $login }" });
    let comment = render_in(Locale::default(), "comments/upkeep#merged", &facts);
    assert_eq!(&*comment, r"✅ **Merged `0123456789`** into `main`, for \*\[a\](b)\* { $login }.");

    // A reason is escaped later, by whatever quotes it.
    assert_eq!(&*render_in(Locale::default(), "reasons#stopped", &facts), "*[a](b)* { $login } stopped it.");
}

#[test]
fn a_sentence_whose_fact_is_missing_does_not_render() {
    assert!(templates::try_to_render(Locale::default(), "reasons#stopped", &json!({})).is_err());
}

/// Unicode's rules put zero in the Portuguese category `one`, so that catalog selects with `[1]`.
#[test]
fn only_one_is_singular_in_portuguese() {
    let outage = |tries: u32| render_in(portuguese(), "reasons#outage", json!({ "tries": tries, "message": "" }));
    assert_eq!(outage(0).trim(), "Desisti após 0 tentativas.");
    assert_eq!(outage(1).trim(), "Desisti após 1 tentativa.");
    assert_eq!(outage(1234).trim(), "Desisti após 1234 tentativas.");
    assert!(messages("pt-BR").values().all(|message| !message.contains("[one]")));
}

#[test]
fn a_phrase_that_no_catalog_lists_stays_as_it_is() {
    assert_eq!(portuguese().phrase("maintainer"), "mantenedor");
    assert_eq!(portuguese().phrase("`main` is protected."), "`main` is protected.");
}

#[test]
fn a_language_without_a_catalog_gets_english() {
    let say = |tag: &str| render_in(Locale::of(Some(&tag.parse().unwrap())), "comments/replies#closed", ());
    assert_eq!([say("de"), say("pt-PT")], [say("en"), say("pt-BR")]);
    assert_ne!(say("pt-BR"), say("en"));
}

#[test]
fn no_template_hides_another_of_its_name() {
    let mut names = std::collections::HashSet::new();
    templates::sources().for_each(|(name, _)| assert!(names.insert(name.clone()), "{name}"));
}
