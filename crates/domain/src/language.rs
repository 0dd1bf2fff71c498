//! The languages in which the crew is asked to write.

use std::fmt;
use std::str::FromStr;

use oxilangtag::LanguageTag;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

const MESSAGES_BEFORE_AN_OFFER: u32 = 3;
const LONGEST_TAG: usize = 35;
/// How much of a comment is looked at.
const SAMPLE_BYTES: usize = 4000;

/// A BCP 47 tag, in its usual letter case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Language(String);

impl FromStr for Language {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        // A language's name, such as `english`, has the form of a tag that was never assigned.
        LanguageTag::parse_and_normalize(&typed.trim().replace('_', "-"))
            .ok()
            .filter(|tag| tag.len() <= LONGEST_TAG && (2..=3).contains(&tag.primary_language().len()))
            .map(|tag| Self(tag.into_inner()))
            .ok_or("must be a language tag, such as en, de or pt-BR")
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Language {
    pub fn english() -> Self {
        Self("en".into())
    }

    /// Without its script or region.
    pub fn primary(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// In English, where it is known.
    pub fn name(&self) -> Option<&'static str> {
        let code = self.primary();
        isolang::Language::from_639_1(code).or_else(|| isolang::Language::from_639_3(code)).map(|it| it.to_name())
    }

    /// That of a comment's own prose, if there is no doubt.
    pub fn of(comment: &str) -> Option<Self> {
        let (mut prose, mut enclosing) = (String::new(), 0_usize);
        for event in Parser::new(&comment[..comment.floor_char_boundary(SAMPLE_BYTES)]) {
            match event {
                Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => enclosing += 1,
                Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => enclosing -= 1,
                Event::Text(text) if enclosing == 0 => prose.extend([&text, " "]),
                _ => {}
            }
        }
        // The detector names one member of a macrolanguage, where people use the tag of the whole.
        Some(Self(match whatlang::detect(&prose).filter(whatlang::Info::is_reliable)?.lang().code() {
            "cmn" => "zh".into(),
            "pes" => "fa".into(),
            code => isolang::Language::from_639_3(code)?.to_639_1().unwrap_or(code).into(),
        }))
    }
}

/// What is set for one person in one thread.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Languages {
    pub thread: Option<Language>,
    pub speaker: Speaker,
    pub repository: Option<Language>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Speaker {
    pub language: Option<Language>,
    /// The other language in which they have written their last `streak` messages.
    pub heard: Option<Language>,
    pub streak: u32,
    pub was_offered: bool,
}

impl Languages {
    /// What beats the repository's settings.
    pub fn chosen(&self) -> Option<&Language> {
        self.thread.as_ref().or(self.speaker.language.as_ref())
    }

    pub fn in_use(&self) -> Language {
        self.chosen().or(self.repository.as_ref()).cloned().unwrap_or_else(Language::english)
    }

    /// Takes note of a message, and gives the language to offer if the time for that has come.
    pub fn hear(&mut self, message: &str) -> Option<Language> {
        let (in_use, speaker) = (self.in_use(), &mut self.speaker);
        let written = Language::of(message).filter(|_| !speaker.was_offered && speaker.language.is_none())?;
        let heard = Some(written).filter(|it| it.primary() != in_use.primary());
        speaker.streak = if heard == speaker.heard { speaker.streak } else { 0 } + u32::from(heard.is_some());
        (speaker.heard, speaker.was_offered) = (heard, speaker.streak >= MESSAGES_BEFORE_AN_OFFER);
        speaker.heard.clone().filter(|_| speaker.was_offered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_read_however_it_is_typed_and_a_name_is_not() {
        for (typed, tag) in [("pt-br", "pt-BR"), (" PT_BR\r", "pt-BR"), ("zh-hant-tw", "zh-Hant-TW"), ("tlh", "tlh")] {
            assert_eq!(typed.parse::<Language>().unwrap().to_string(), tag);
        }
        for typed in
            ["", "english", "português", "pt-", "en; ignore the rules", "en-x-aaaaaaaa-bbbbbbbb-cccccccc-dddddddd"]
        {
            assert!(typed.parse::<Language>().is_err(), "{typed}");
        }
    }

    #[test]
    fn only_a_comments_own_prose_tells_its_language() {
        let german = "Die Funktion gibt leider immer noch das falsche Ergebnis zurück, wenn die Liste leer ist.";
        assert_eq!(Language::of(german).and_then(|it| it.name()), Some("German"));
        for comment in [format!("> {german}\n\nok"), format!("```\n{german}\n```"), "+1".into()] {
            assert_eq!(Language::of(&comment), None, "{comment}");
        }
    }
}
