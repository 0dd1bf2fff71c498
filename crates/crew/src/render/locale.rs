//! The language of the bot's own fixed texts. English is the templates themselves; each other language is a catalog under
//! `templates/languages/`, which gives the translation of every line that has words.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Serialize;

use super::templates;
use forgecrew_domain::language::Language;
use forgecrew_domain::text::Text;

pub const CATALOGS: [(&str, &str); 1] = [("pt-BR", include_str!("../../../../templates/languages/pt-BR.txt"))];

/// The files under `templates/` that people read on a forge.
const TRANSLATED: [&str; 4] = ["comments/", "gates", "reasons", "titles"];

static ENTRIES: LazyLock<Vec<HashMap<&str, &str>>> =
    LazyLock::new(|| CATALOGS.iter().map(|(_, catalog)| entries(catalog).collect()).collect());

/// English by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locale {
    catalog: Option<usize>,
}

impl Locale {
    /// A language's catalog serves all its regions.
    pub fn of(language: Option<&Language>) -> Self {
        Self { catalog: CATALOGS.iter().position(|(tag, _)| tag.split('-').next() == language.map(Language::primary)) }
    }

    /// In the order of `place`.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [None].into_iter().chain((0..CATALOGS.len()).map(Some)).map(|catalog| Self { catalog })
    }

    pub(crate) fn place(self) -> usize {
        self.catalog.map_or(0, |catalog| catalog + 1)
    }

    pub fn render(self, name: &str, facts: impl Serialize) -> Text {
        templates::render_in(self, name, facts)
    }

    /// A phrase or a line, as it is if the catalog does not have it.
    pub(crate) fn say(self, english: &str) -> &str {
        self.catalog.and_then(|catalog| ENTRIES[catalog].get(english).copied()).unwrap_or(english)
    }

    pub(crate) fn translate(self, name: &str, source: &str) -> String {
        let locale = if TRANSLATED.iter().any(|start| name.starts_with(start)) { self } else { Self::default() };
        let line = |line: &str| {
            let words = line.trim_start();
            [&line[..line.len() - words.len()], locale.say(words)].concat()
        };
        source.split('\n').map(line).collect::<Vec<_>>().join("\n")
    }
}

/// An entry is a line `en: ENGLISH`, and below it `to: TRANSLATION`, or `same` where that would be the same.
fn entries(catalog: &str) -> impl Iterator<Item = (&str, &str)> {
    catalog.lines().zip(catalog.lines().skip(1)).filter_map(|(first, second)| {
        let english = first.strip_prefix("en: ")?;
        Some((english, if second == "same" { english } else { second.strip_prefix("to: ")? }))
    })
}
