//! Characters that steer a terminal or hide from a reader.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::regex;
use crate::text::single_spaced;

/// Escape sequences, then single controls: C0 and C1, bidirectional overrides and tag characters.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])",
        r"|[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}\u{e0000}-\u{e007f}--\n\t]",
    ))
});
static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}--\n\t]"));

/// `text` without escape sequences and control characters, except line feeds and tabs.
pub fn for_terminal(text: &str) -> String {
    CONTROL.replace_all(text, "").into_owned()
}

pub(super) fn one_line(text: &str) -> String {
    single_spaced(&for_terminal(text))
}

/// Spells out what a reader would not see: `␛` for an ASCII control, `<U+202E>` for any other.
pub(super) fn reveal(text: &str) -> String {
    let spell = |c: char| match char::from_u32(0x2400 + u32::from(c)) {
        Some(picture) if c < ' ' => picture.to_string(),
        _ => format!("<U+{:04X}>", u32::from(c)),
    };
    INVISIBLE.replace_all(text, |found: &Captures| found[0].chars().map(spell).collect::<String>()).into_owned()
}
