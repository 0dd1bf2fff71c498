//! Renders the files under `templates/`.
//!
//! A file may hold several short templates, each after a line `=== name`, known as `file#name`.
//! In `comments/`, every value is escaped as inline Markdown, and in `pages/` as HTML, unless a filter
//! has made it safe.
//! The arguments of a sentence, `t("id", name=value)`, are escaped in the same way, and the sentence itself is not.

use std::sync::LazyLock;

use fluent_bundle::FluentArgs;
use include_dir::{Dir, File, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, HtmlEscape, State, UndefinedBehavior, Value};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::Locale;
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::{self, Text};

pub(super) static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates");
static TEMPLATES: LazyLock<Vec<Environment>> = LazyLock::new(|| Locale::all().map(load).collect());

pub(super) fn render_in(locale: Locale, name: &str, facts: impl Serialize) -> Text {
    try_to_render(locale, name, &text::plain(&facts))
        .unwrap_or_else(|error| panic!("our template {name} is faulty: {error:#}"))
}

pub(super) fn try_to_render(locale: Locale, name: &str, facts: &serde_json::Value) -> Result<Text, Error> {
    let text = TEMPLATES[locale.index()].get_template(name)?.render(Serde(facts))?;
    Ok(text.trim_matches('\n').into())
}

/// The facts that a template, and those that it includes, cannot do without.
#[cfg(any(test, feature = "testing"))]
pub(super) fn facts_read_by(name: &str) -> std::collections::BTreeSet<String> {
    let templates = &TEMPLATES[Locale::default().index()];
    let template = templates.get_template(name).unwrap_or_else(|error| panic!("{error:#}"));
    let source = template.source();
    let mut facts = std::collections::BTreeSet::from_iter(template.undeclared_variables(false));
    for included in text::regex(r#"include "([^"]+)" -?%"#).captures_iter(source) {
        facts.extend(facts_read_by(&included[1]));
    }
    facts.retain(|fact| {
        let bound =
            format!(r"(set|with|for|,) {fact}( =| %| \||, \w+ in| in )|\b{fact}( \| default| is (not )?defined)");
        !text::regex(&bound).is_match(source) && templates.globals().all(|(global, _)| global != fact)
    });
    facts
}

/// A file's templates, by name.
fn sections(file: &'static File) -> impl Iterator<Item = (String, &'static str)> {
    let path = file.path().with_extension("").to_string_lossy().replace('\\', "/");
    let parts = file.contents_utf8().unwrap_or_default().split("\n=== ").enumerate();
    parts.filter_map(move |(place, part)| match place {
        0 => Some((path.clone(), part)),
        _ => part.split_once('\n').map(|(name, source)| (format!("{path}#{name}"), source)),
    })
}

#[cfg(test)]
pub(super) fn sources() -> impl Iterator<Item = (String, &'static str)> {
    let files = FILES.files().chain(FILES.dirs().flat_map(Dir::files));
    files.filter(|file| file.path().extension().is_some_and(|it| it == "j2")).flat_map(sections)
}

fn load(locale: Locale) -> Environment<'static> {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    templates.set_syntax(syntax.expect("the default delimiters are valid"));
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates
        .set_auto_escape_callback(|name| if name.starts_with("pages/") { AutoEscape::Html } else { AutoEscape::None });
    templates.set_formatter(|out, state, value| {
        let text = value.to_string();
        Ok(out.write_str(&match state.name().split('/').next() {
            _ if value.is_safe() => text,
            Some("comments") => outgoing::inline(&text),
            Some("pages") => HtmlEscape(&text).to_string(),
            _ => text,
        })?)
    });
    templates.add_filter("code", |text: &str| Value::from_safe_string(outgoing::code(text)));
    templates.add_filter("code_list", code_list);
    templates.add_filter("quote", |text: &str| Value::from_safe_string(outgoing::quote(text)));
    templates
        .add_filter("fence", |text: &str, language: &str| Value::from_safe_string(outgoing::fence(text, language)));
    templates.add_filter("uncoloured", |text: &str| outgoing::for_terminal(text));
    templates.add_filter("prose", prose);
    templates.add_filter("in_html", |text: &str| Value::from_safe_string(HtmlEscape(text).to_string()));
    templates.add_filter("without_path", |command: &str| text::without_path_prefix(command));
    templates.add_filter("usd", |micros: u64| Value::from_safe_string(Micros(micros).to_string()));
    templates.add_filter("cpus", |millis: u64| {
        format!("{} {}", millis as f64 / 1000.0, if millis == 1000 { "CPU" } else { "CPUs" })
    });
    templates.add_filter("clip", |text: &str, limit: usize| text::clip(text, limit).into_owned());
    templates.add_filter("headline", |text: &str, limit: usize| text::headline(text, limit));
    templates.add_filter("of", |count: u64, noun: &str, plural: Option<&str>| match plural {
        Some(plural) if count != 1 => format!("{count} {plural}"),
        _ => format!("{count} {noun}{}", if count == 1 { "" } else { "s" }),
    });
    templates.add_filter("data", as_data);
    templates.add_filter("in_a_url", |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
    templates.add_function("t", move |state: &mut State, id: &str, arguments: Kwargs| {
        sentence(locale, state, id, &arguments)
    });
    templates.add_filter("translated", move |english: &str| locale.phrase(english));
    // In comments, "developer" is the agent.
    templates.add_filter("role_title", move |role: &str| {
        locale.phrase(if role == "developer" { "committer" } else { role })
    });
    templates.add_filter("titled", move |Serde(agent): Serde<Agent>| locale.phrase(agent.title()));
    templates.set_loader(|name| {
        let file = FILES.get_file(format!("{}.j2", name.split('#').next().unwrap_or(name)));
        let section = file.and_then(|file| sections(file).find(|(it, _)| it == name));
        Ok(section.map(|(_, source)| source.to_owned()))
    });
    templates
}

/// A message of the locale's catalog. Each argument is escaped as the calling template would print it.
fn sentence(locale: Locale, state: &mut State, id: &str, arguments: &Kwargs) -> Result<Value, Error> {
    let mut escaped = FluentArgs::new();
    for name in arguments.args() {
        let value: Value = arguments.get(name)?;
        // A count has to stay a number for the message to choose a plural. Fluent holds numbers as floats, so one that
        // is too large to be a count is passed as text.
        match u32::try_from(value.clone()) {
            Ok(count) if value.is_integer() => escaped.set(name, count),
            _ => escaped.set(name, state.format(value)?),
        }
    }
    let text = locale.message(id, &escaped).map_err(|fault| Error::new(ErrorKind::InvalidOperation, fault))?;
    Ok(Value::from_safe_string(text))
}

/// Each item as inline code, with commas between them.
fn code_list(items: &Value) -> Result<Value, Error> {
    let spans: Vec<_> = items.try_iter()?.map(|item| outgoing::code(&item.to_string())).collect();
    Ok(Value::from_safe_string(spans.join(", ")))
}

/// One line of ours in which backticks mark code, and which may quote someone else's words.
fn prose(text: &str) -> Value {
    let escape = |(index, part)| if index % 2 == 0 { pad(part) } else { outgoing::code(part) };
    Value::from_safe_string(text.trim().replace('\n', " ").split('`').enumerate().map(escape).collect())
}

/// `inline`, keeping a space at either end.
fn pad(part: &str) -> String {
    let space = |there| if there { " " } else { "" };
    format!(
        "{}{}{}",
        space(part.starts_with(' ')),
        outgoing::inline(part.trim()),
        space(part.ends_with(' ') && part != " ")
    )
}

/// Encloses other people's text in a tag that it cannot close, so a model can tell it from ours.
fn as_data(text: &str, tag: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let mut tag = tag.to_owned();
    while lower.contains(&format!("</{tag}")) {
        tag = format!("{tag}-{}", tag.len() + text.len());
    }
    format!("<{tag}>\n{}\n</{tag}>", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A value is trimmed as it is escaped, so such a space would be lost.
    #[test]
    fn no_comment_prints_a_literal_with_a_space_at_its_edge() {
        let literal = regex::Regex::new(r#"(?:\{\{|else) "(?: [^"]*|[^"]* )" (?:if|\}\})"#).unwrap();
        for file in FILES.get_dir("comments").unwrap().files() {
            assert_eq!(literal.find(file.contents_utf8().unwrap()), None, "{:?}", file.path());
        }
    }
}
