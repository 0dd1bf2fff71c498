//! What git does to a file's bytes on the way into a workspace, and back, with its default configuration on Linux.

use std::borrow::Cow;
use std::sync::LazyLock;

use git2::Oid;
use regex::bytes::{Captures, Regex};

use super::encoding;

static IDENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\$Id(?::([^$\n]*))?\$").expect("the pattern is valid"));
static LINE_END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\r?\n").expect("the pattern is valid"));

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversion {
    pub line_endings: LineEndings,
    pub checks_out_crlf: bool,
    pub expands_ident: bool,
    pub encoding: Option<String>,
    /// The repository holds an LFS pointer. The caller has to resolve it, since that needs the mirror's store.
    pub is_lfs: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineEndings {
    #[default]
    Kept,
    Text,
    /// Content is treated as `Text` if it looks like text and was not committed with CRLF.
    Auto,
}

impl Conversion {
    /// Returns what a checkout writes for the blob `id`.
    pub fn to_workspace<'a>(&self, stored: &'a [u8], id: Oid) -> Cow<'a, [u8]> {
        let mut content = Cow::Borrowed(stored);
        if self.expands_ident {
            content = IDENT.replace_all(stored, |found: &Captures| match found.get(1) {
                Some(old) if is_another_systems_ident(old.as_bytes()) => found[0].to_vec(),
                _ => format!("$Id: {id} $").into_bytes(),
            });
        }
        let gets_crlf = self.checks_out_crlf
            && match self.line_endings {
                LineEndings::Kept => false,
                LineEndings::Text => true,
                LineEndings::Auto => !content.contains(&b'\r') && looks_like_text(&content),
            };
        if gets_crlf {
            content = LINE_END.replace_all(&content, b"\r\n").into_owned().into();
        }
        match self.encoding.as_deref().and_then(|name| encoding::encode(name, &content)) {
            Some(encoded) => encoded.into(),
            None => content,
        }
    }

    /// Returns what `git add` stores. Content that is not in the declared encoding stays as it is.
    ///
    /// `stored_before` gives the path's present blob, and is called only where that matters.
    pub fn to_repository<'a>(&self, on_disk: &'a [u8], stored_before: impl FnOnce() -> Vec<u8>) -> Cow<'a, [u8]> {
        let mut content = match self.encoding.as_deref().and_then(|name| encoding::decode(name, on_disk)) {
            Some(decoded) => Cow::Owned(decoded.into_bytes()),
            None => Cow::Borrowed(on_disk),
        };
        let loses_crlf = match self.line_endings {
            LineEndings::Kept => false,
            LineEndings::Text => content.contains(&b'\r'),
            LineEndings::Auto => is_text_with_crlf(&content) && !is_text_with_crlf(&stored_before()),
        };
        if loses_crlf {
            content = LINE_END.replace_all(&content, b"\n").into_owned().into();
        }
        if self.expands_ident {
            content = IDENT.replace_all(&content, regex::bytes::NoExpand(b"$Id$")).into_owned().into();
        }
        content
    }
}

/// Git leaves an `$Id: ... $` alone if it has spaces inside, as those of CVS do.
fn is_another_systems_ident(value: &[u8]) -> bool {
    matches!(value, [_, inside @ .., _] if inside.contains(&b' '))
}

fn is_text_with_crlf(content: &[u8]) -> bool {
    content.contains(&b'\r') && looks_like_text(content)
}

/// This is git's test for `text=auto`, which is stricter than the one behind "Binary files differ".
fn looks_like_text(content: &[u8]) -> bool {
    const DOS_END_OF_FILE: &[u8] = b"\x1a";
    let content = content.strip_suffix(DOS_END_OF_FILE).unwrap_or(content);
    let mut printable = 0_usize;
    let mut unprintable = 0_usize;
    for (position, byte) in content.iter().enumerate() {
        match byte {
            0 => return false,
            b'\r' if content.get(position + 1) != Some(&b'\n') => return false,
            b'\r' | b'\n' => {}
            0x08 | b'\t' | 0x0c | 0x1b => printable += 1,
            ..0x20 | 0x7f => unprintable += 1,
            _ => printable += 1,
        }
    }
    unprintable <= printable / 128
}
