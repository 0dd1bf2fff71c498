//! The one function that all text passes on its way to a forge, and the helpers with which
//! templates keep other people's text as text.

mod characters;
mod defuse;
mod embed;
mod markdown;
#[cfg(test)]
mod tests;

pub use characters::for_terminal;
pub use embed::{code, fence, inline, quote};

use serde::{Deserialize, Serialize};

use self::markdown::without_hidden;
use super::decoding::without_bom;
use super::secrets::Scrubber;

const ELLIPSIS: &str = "…";
/// A cut moves back by up to this many bytes to fall between lines.
const SHORT_LINE: usize = 200;

/// Text that is fit to post. Only this module can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    text: String,
    rest: Option<String>,
}

impl Outgoing {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The part that was cut off to fit the limit, if any. That part is not fit to post.
    pub fn rest(&self) -> Option<&str> {
        self.rest.as_deref()
    }
}

/// The flavour of Markdown and of wording that a forge uses. Gitea uses GitHub's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkupDialect {
    Github,
    Gitlab,
}

impl MarkupDialect {
    /// What the forge calls a pull request.
    pub fn pull(self) -> &'static str {
        match self {
            Self::Github => "pull request",
            Self::Gitlab => "merge request",
        }
    }

    /// What links to a pull request when it stands before its number.
    pub fn pull_sign(self) -> char {
        match self {
            Self::Github => '#',
            Self::Gitlab => '!',
        }
    }
}

/// A hidden last line by which the bot knows its own writes again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    /// Makes the marker for a key that the bot has chosen itself, such as `card:r7k3:a1`.
    pub fn new(key: &str) -> Self {
        Self(format!("<!-- forgecrew:{key} -->"))
    }

    pub fn is_on(&self, body: &str) -> bool {
        body.trim_end().lines().next_back() == Some(&self.0)
    }

    /// The key of the marker that `body` ends with.
    pub fn key_on(body: &str) -> Option<&str> {
        body.trim_end().lines().next_back()?.strip_prefix("<!-- forgecrew:")?.strip_suffix(" -->")
    }

    /// Whether `body` ends with a marker of any key.
    pub fn ends(body: &str) -> bool {
        body.trim_end().lines().next_back().is_some_and(|line| line.starts_with("<!-- forgecrew:"))
    }

    /// The marker for a text that people may edit.
    /// It holds a hash of the text, by which `seals` tells whether they have.
    pub fn sealing(key: &str, text: &str) -> Self {
        let words: String = text.split_whitespace().collect();
        Self::new(&format!("{key}:{}", crate::ids::short_hash(words, 6)))
    }

    /// Whether `body` ends with the marker that `sealing` makes for the rest of it.
    pub fn seals(key: &str, body: &str) -> bool {
        body.trim_end().rsplit_once('\n').is_some_and(|(text, _)| Self::sealing(key, text).is_on(body))
    }
}

/// The kind of place that a text is posted to, which decides what has to be defused in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A comment, or the body of an issue or pull request.
    Markdown,
    /// A title or a check's summary: one line, to which nothing is appended.
    Line,
    /// A commit message.
    Plain,
    /// An attached file, which the forge does not interpret: only secrets and size matter.
    Verbatim,
}

/// Where a text is going, and what the bot itself adds to it.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// The size limit, in bytes. Only the text is cut, so this must leave room for the additions below.
    pub limit: usize,
    pub scrubber: &'a Scrubber,
    pub marker: Option<&'a Marker>,
    /// The number of an issue to close. It is appended as a "Closes #N" that is not defused.
    pub closes: Option<u64>,
    /// A login to notify. It is appended as a mention that is not defused.
    pub notify: Option<&'a str>,
    /// A trusted sentence that says where the rest is, appended only if the text was cut.
    pub rest: Option<&'a str>,
    /// People, as `Name <address>`, to append in `Co-authored-by` trailers.
    pub co_authors: &'a [String],
    /// The bot, as `Name <address>`, to append in a `Signed-off-by` trailer.
    pub sign_off: Option<&'a str>,
    pub form: Form,
    pub markup: MarkupDialect,
}

impl<'a> Envelope<'a> {
    pub fn new(form: Form, limit: usize, scrubber: &'a Scrubber) -> Self {
        Self {
            limit,
            scrubber,
            marker: None,
            closes: None,
            notify: None,
            rest: None,
            co_authors: &[],
            sign_off: None,
            form,
            markup: MarkupDialect::Github,
        }
    }

    /// What the bot appends to the text. `is_cut` says that the text was cut short.
    fn ending(&self, is_cut: bool) -> String {
        if self.form == Form::Line {
            return if is_cut { ELLIPSIS.into() } else { String::new() };
        }
        let mut paragraphs = Vec::new();
        if is_cut {
            paragraphs.push(self.rest.unwrap_or(ELLIPSIS).to_owned());
        }
        if let Some(login) = self.notify {
            let is_login_character = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
            paragraphs.push(format!("cc @{}", login.chars().take_while(is_login_character).collect::<String>()));
        }
        if let Some(number) = self.closes {
            paragraphs.push(format!("Closes #{number}"));
        }
        let mut trailers = Vec::new();
        for person in self.co_authors {
            trailers.push(format!("Co-authored-by: {}", characters::one_line(person)));
        }
        if let Some(person) = self.sign_off {
            trailers.push(format!("Signed-off-by: {}", characters::one_line(person)));
        }
        if !trailers.is_empty() {
            paragraphs.push(trailers.join("\n"));
        }
        if let Some(Marker(marker)) = self.marker {
            paragraphs.push(marker.clone());
        }
        paragraphs.iter().flat_map(|paragraph| ["\n\n", paragraph]).collect()
    }
}

/// Makes `text` fit to post: it holds no secret, pings nobody, closes nothing, commands no bot,
/// carries no marker but the envelope's, and is within the limit.
pub fn prepare(text: &str, envelope: &Envelope) -> Outgoing {
    // Control characters are dropped before secrets are, because dropping one can join the halves of a secret.
    let text = match envelope.form {
        Form::Markdown | Form::Plain => without_bom(&for_terminal(text)).trim_end().to_owned(),
        Form::Line => characters::one_line(text),
        Form::Verbatim => text.to_owned(),
    };
    let text = envelope.scrubber.all(&text);

    // A cut can turn code into prose, so it comes before defusing, which in turn adds bytes.
    let mut kept = head(&text, envelope.limit);
    loop {
        let is_cut = kept.len() < text.len();
        let body = match envelope.form {
            Form::Markdown if envelope.markup == MarkupDialect::Gitlab => {
                defuse::quick_actions(&markdown::close(defuse::markdown(kept)))
            }
            Form::Markdown => markdown::close(defuse::markdown(kept)),
            Form::Line | Form::Plain => defuse::plain(kept),
            Form::Verbatim => kept.to_owned(),
        };
        let ending = envelope.ending(is_cut);
        let room = envelope.limit.saturating_sub(ending.len());
        if body.len() <= room {
            let rest = if is_cut { Some(text[kept.len()..].to_owned()) } else { None };
            return Outgoing { text: body + &ending, rest };
        }
        kept = head(kept, kept.len().saturating_mul(room) / body.len());
    }
}

/// The part of a text that a person sees when reading it on the forge, with any secrets in it redacted.
pub fn visible(markdown: &str) -> super::text::Text {
    super::secrets::withheld(&without_hidden(&markdown.replace("\r\n", "\n"))).trim().into()
}

/// The start of `text`, in at most `bytes`.
fn head(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let head = &text[..text.floor_char_boundary(bytes)];
    match head.rsplit_once('\n') {
        Some((lines, last)) if last.len() <= SHORT_LINE && last.len() < lines.len() => lines,
        _ => head,
    }
}
