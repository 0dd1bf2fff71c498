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
pub use markdown::without_hidden;

use serde::{Deserialize, Serialize};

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

    /// What was cut off, if anything. It is not fit to post.
    pub fn rest(&self) -> Option<&str> {
        self.rest.as_deref()
    }
}

/// Whose ways a forge has. Gitea has GitHub's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkupDialect {
    Github,
    Gitlab,
}

impl MarkupDialect {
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
    /// `key` is the bot's own, such as `card:r7k3:a1`.
    pub fn new(key: &str) -> Self {
        Self(format!("<!-- forgecrew:{key} -->"))
    }

    pub fn is_on(&self, body: &str) -> bool {
        body.trim_end().lines().next_back() == Some(&self.0)
    }
}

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
    /// In bytes. Only the text is cut, so this must leave room for the additions below.
    pub limit: usize,
    pub scrubber: &'a Scrubber,
    pub marker: Option<&'a Marker>,
    /// Appends a live "Closes #N".
    pub closes: Option<u64>,
    /// A login to mention live.
    pub notify: Option<&'a str>,
    /// A trusted sentence that says where the rest is, appended only if the text was cut.
    pub rest: Option<&'a str>,
    /// Appends a live trailer, for `Name <address>`.
    pub co_author: Option<&'a str>,
    /// The same for the bot's own sign-off.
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
            co_author: None,
            sign_off: None,
            form,
            markup: MarkupDialect::Github,
        }
    }

    fn ending(&self, cut: bool) -> String {
        if self.form == Form::Line {
            return if cut { ELLIPSIS.into() } else { String::new() };
        }
        let in_login = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
        let trailers = [("Co-authored-by", self.co_author), ("Signed-off-by", self.sign_off)].into_iter();
        let trailers = trailers.filter_map(|(name, person)| Some(format!("{name}: {}", characters::one_line(person?))));
        let paragraphs = [
            cut.then(|| self.rest.unwrap_or(ELLIPSIS).to_owned()),
            self.notify.map(|login| format!("cc @{}", login.chars().take_while(in_login).collect::<String>())),
            self.closes.map(|number| format!("Closes #{number}")),
            trailers.reduce(|first, second| format!("{first}\n{second}")),
            self.marker.map(|marker| marker.0.clone()),
        ];
        paragraphs.into_iter().flatten().flat_map(|paragraph| ["\n\n".to_owned(), paragraph]).collect()
    }
}

/// Makes `text` fit to post: it holds no secret, pings nobody, closes nothing, commands no bot,
/// carries no marker but the envelope's, and is within the limit.
pub fn prepare(text: &str, envelope: &Envelope) -> Outgoing {
    // Characters go before secrets, because dropping one can join the halves of a secret.
    let text = match envelope.form {
        Form::Markdown | Form::Plain => for_terminal(text).trim_start_matches('\u{feff}').trim_end().to_owned(),
        Form::Line => characters::one_line(text),
        Form::Verbatim => text.to_owned(),
    };
    let text = envelope.scrubber.all(&text);

    // A cut can turn code into prose, so it comes before defusing, which in turn adds bytes.
    let mut kept = head(&text, envelope.limit);
    loop {
        let cut = kept.len() < text.len();
        let body = match envelope.form {
            Form::Markdown if envelope.markup == MarkupDialect::Gitlab => {
                defuse::quick_actions(&markdown::close(defuse::markdown(kept)))
            }
            Form::Markdown => markdown::close(defuse::markdown(kept)),
            Form::Line | Form::Plain => defuse::plain(kept),
            Form::Verbatim => kept.to_owned(),
        };
        let ending = envelope.ending(cut);
        let room = envelope.limit.saturating_sub(ending.len());
        if body.len() <= room {
            return Outgoing { text: body + &ending, rest: cut.then(|| text[kept.len()..].to_owned()) };
        }
        kept = head(kept, kept.len().saturating_mul(room) / body.len());
    }
}

/// What a person who reads the text on the forge sees of it, but for the secrets in it.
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
