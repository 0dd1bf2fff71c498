//! The language of the bot's own fixed texts.
//!
//! The templates that people read on a forge hold the logic, and get each sentence with `t("id", name=value)`. The
//! sentences are Fluent messages, in a folder for each language under `templates/languages/`.

mod catalog;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use fluent_bundle::FluentArgs;

use self::catalog::Catalog;
use forgecrew_domain::language::Language;

/// The folders under `templates/languages/`. The first is the default.
const LANGUAGES: [&str; 2] = ["en", "pt-BR"];

static CATALOGS: [OnceLock<Catalog>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];

/// English by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locale {
    index: usize,
}

impl Locale {
    /// A language's catalog serves all its regions.
    pub fn of(language: Option<&Language>) -> Self {
        let wanted = language.map(Language::primary);
        Self::all().find(|locale| locale.tag().split('-').next() == wanted).unwrap_or_default()
    }

    /// Every locale, in the order of [`Self::index`].
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len()).map(|index| Self { index })
    }

    pub(super) fn index(self) -> usize {
        self.index
    }

    /// Fails if the catalog has no such message, or the message needs an argument that is not given.
    pub(super) fn message(self, id: &str, arguments: &FluentArgs) -> Result<String, String> {
        self.catalog().format(id, arguments)
    }

    /// Translates English text that comes from the code or from a stored event, such as the policy's reason for asking.
    /// Text that `phrases.ftl` does not list stays as it is.
    pub(super) fn phrase(self, english: &str) -> String {
        if self == Self::default() {
            return english.to_owned();
        }
        let translation = catalog::id_of_phrase(english).and_then(|id| self.message(id, &FluentArgs::new()).ok());
        translation.unwrap_or_else(|| english.to_owned())
    }

    fn tag(self) -> &'static str {
        LANGUAGES[self.index]
    }

    fn catalog(self) -> &'static Catalog {
        CATALOGS[self.index].get_or_init(|| Catalog::load(self.tag()))
    }
}
