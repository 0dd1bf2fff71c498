use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::*;
use forgecrew_domain::command::COMMANDS;
use forgecrew_domain::plan::roles::ROLES;

/// The lines of the translated templates, each with whether it has words for people.
fn lines() -> Vec<(&'static str, bool)> {
    let logic = r#"^=== .*|\{#.*?#\}|\{%-? (?:if|elif|else|endif|for|endfor|include|from|import|macro|endmacro|endset)\b.*?%\}"#;
    let values = r#"\{\{[^"]*?\}\}|\{%-? set [^"]*?%\}"#;
    let (wordless, word) = (Regex::new(&format!("{logic}|{values}")).unwrap(), Regex::new("[A-Za-z]{2}").unwrap());
    let markup = Regex::new(r"`[^`]*`|</?(?:details|summary|sub|b)\b[^>]*>").unwrap();
    let label = Regex::new(r#""[A-Z][a-z]"#).unwrap();
    let has_words =
        |line| label.is_match(line) || word.is_match(&markup.replace_all(&wordless.replace_all(line, ""), ""));
    let translated = templates::sources().filter(|(name, _)| TRANSLATED.iter().any(|start| name.starts_with(start)));
    translated.flat_map(|(_, source)| source.lines()).map(str::trim_start).map(|line| (line, has_words(line))).collect()
}

fn code_in(folder: &str) -> String {
    let files = ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).flatten();
    let product = files.filter(|file| {
        !file.path().strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_string_lossy().contains("tests")
    });
    product.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

#[test]
fn no_catalog_misses_an_entry_or_keeps_one_that_is_out_of_use() {
    let (lines, policy, code) = (lines(), code_in("../domain/src/policy"), code_in("..") + &code_in("../../src"));
    let reasons = Regex::new(r#"(?:ask|Ceiling)\(\s*"([^"{\\]+)""#).unwrap();
    let reasons: Vec<_> = reasons.captures_iter(&policy).map(|found| found.get(1).unwrap().as_str()).collect();
    let needed = lines.iter().filter(|(_, has_words)| *has_words).map(|(line, _)| *line);
    let phrases =
        COMMANDS.iter().map(|it| it.help).chain(ROLES.iter().map(|it| it.title)).chain(reasons.iter().copied());
    let needed: BTreeSet<_> = needed.chain(phrases).collect();
    assert!(needed.len() > 400 && reasons.len() > 3);

    for (tag, catalog) in CATALOGS {
        let has: BTreeSet<_> = entries(catalog).map(|(english, _)| english).collect();
        assert_eq!(
            has.len(),
            catalog.lines().filter(|line| line.starts_with("en: ")).count(),
            "{tag} has an entry twice, or half of one"
        );
        let missing: Vec<_> = needed.difference(&has).map(|line| format!("en: {line}")).collect();
        assert!(missing.is_empty(), "{tag} lacks:\n{}", missing.join("\n"));
        // Small enums reach the templates as their names in lower case.
        let is_used = |english: &str| {
            lines.iter().any(|(line, _)| *line == english)
                || code.contains(english)
                || english.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
        };
        assert_eq!(has.into_iter().filter(|english| !is_used(english)).collect::<Vec<_>>(), [""; 0], "{tag}");
    }
}

#[test]
fn a_translation_compiles_and_keeps_the_commands_the_facts_and_their_escaping() {
    let kept = Regex::new(r"/crew [a-z]+|\| (?:safe|code|quote|fence|prose|usd|clip|headline)\b|\{%-? \w+").unwrap();
    let kept = |line| kept.find_iter(line).map(|found| found.as_str()).collect::<BTreeSet<_>>();
    for ((_, catalog), locale) in CATALOGS.into_iter().zip(Locale::all().skip(1)) {
        for (english, translation) in entries(catalog) {
            assert_eq!(kept(english), kept(translation), "{translation}");
            assert_eq!(english.matches("| safe").count(), translation.matches("| safe").count(), "{translation}");
        }
        for (name, _) in templates::sources() {
            assert_eq!(templates::facts_of(locale, &name), templates::facts_of(Locale::default(), &name), "{name}");
        }
    }
}

#[test]
fn a_language_without_a_catalog_gets_english() {
    let say = |tag: &str| Locale::of(Some(&tag.parse().unwrap())).render("comments/replies#closed", ());
    assert_eq!([say("de"), say("pt-PT")], [say("en"), say("pt-BR")]);
    assert_ne!(say("pt-BR"), say("en"));
}

#[test]
fn no_template_hides_another_of_its_name() {
    let mut names = std::collections::HashSet::new();
    templates::sources().for_each(|(name, _)| assert!(names.insert(name.clone()), "{name}"));
}
