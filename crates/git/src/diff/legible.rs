//! Tells source that git would call binary from content that really is, and makes the first readable.
//!
//! One NUL byte in a comment is enough for git, and would hide a whole file from whoever reviews it.

use std::path::Path;

use crate::checkout::encoding;

/// Endings and names of files that programs run or build from, whatever bytes are in them.
const SOURCE_ENDINGS: &str = "asm bash bat bazel bzl c cc cfg cjs clj cmake cmd conf cpp cs csproj css cts cxx dart \
    dockerfile el erl ex exs fs gemfile go gradle groovy h hh hpp hs htm html in ini java jl js json jsx justfile kt \
    kts lua m makefile md mjs mk ml mm nix php pl pm properties props proto ps1 psm1 pth py pyi pyx r rakefile rb rc \
    rs s scala scss sh sql svelte svg swift targets tcl tf toml ts tsx txt vb vbs vue xml yaml yml zig zsh";

/// Returns the content as text with its control characters made visible, or `None` if it is really binary.
/// `was_text` says that the same file was plain text before.
pub(crate) fn as_text(path: &str, content: &[u8], was_text: bool) -> Option<String> {
    // Nearly any bytes decode as UTF-16. Read so, code in ASCII would be hidden behind Chinese characters.
    let marked = ["UTF-32", "UTF-16"].into_iter().find_map(|name| encoding::decode(name, content));
    let unmarked = ["UTF-16LE", "UTF-16BE"].into_iter().filter_map(|name| encoding::decode(name, content));
    let mut unmarked = unmarked.filter(|text| text.contains('\n') && text.chars().all(|it| u8::try_from(it).is_ok()));
    let wide = marked.or_else(|| unmarked.next()).filter(|text| is_mostly_printable(text));
    if let Some(text) = &wide
        && !has_a_run_of_ascii(content)
    {
        return Some(with_visible_controls(text));
    }
    let text = String::from_utf8_lossy(content);
    let is_source = was_text || wide.is_some() || has_a_source_name(path) || text.starts_with("#!");
    if is_source || (text.contains('\n') && is_mostly_printable(&text)) {
        return Some(with_visible_controls(&text));
    }
    None
}

fn has_a_source_name(path: &str) -> bool {
    let path = Path::new(path);
    let ending = path.extension().or(path.file_name()).unwrap_or_default();
    SOURCE_ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known))
}

/// Whether the content has enough ASCII characters in a row to hold a command.
fn has_a_run_of_ascii(content: &[u8]) -> bool {
    const LONG_ENOUGH: usize = 8;
    content.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()).any(|run| run.len() >= LONG_ENOUGH)
}

fn is_mostly_printable(text: &str) -> bool {
    let odd = text.chars().filter(|character| is_invisible(*character) || *character == char::REPLACEMENT_CHARACTER);
    odd.count() * 5 <= text.chars().count()
}

fn is_invisible(character: char) -> bool {
    character.is_ascii_control() && !matches!(character, '\t' | '\n' | '\r')
}

/// Replaces each control character with Unicode's picture of it, such as ␀.
fn with_visible_controls(text: &str) -> String {
    const FIRST_PICTURE: u32 = 0x2400;
    const DELETE: char = '\u{7f}';
    const PICTURE_OF_DELETE: char = '\u{2421}';
    let visible = |character: char| {
        if character == DELETE {
            PICTURE_OF_DELETE
        } else if is_invisible(character) {
            char::from_u32(FIRST_PICTURE + u32::from(character)).unwrap_or(character)
        } else {
            character
        }
    };
    text.chars().map(visible).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_text_whatever_is_in_it_and_real_binary_content_is_not() {
        let wide = |name| encoding::encode(name, "echo é\n".as_bytes()).unwrap();
        let padded = [b"run() /*".as_slice(), &[0; 20], b"*/"].concat();
        let shown_padded = format!("run() /*{}*/", "␀".repeat(20));
        let cases: [(&str, &[u8], Option<&str>); 12] = [
            ("notes", b"a = 1 # \0\x1b\nb = 2\n", Some("a = 1 # ␀␛\nb = 2\n")),
            ("script", &wide("UTF-16"), Some("echo é\n")),
            ("script", &wide("UTF-16BE"), Some("echo é\n")),
            ("script", &wide("UTF-32"), Some("echo é\n")),
            ("lib/A.JS", &padded, Some(&shown_padded)),
            ("Makefile", &padded, Some(&shown_padded)),
            ("tool", b"#!/bin/sh\0\0\0\0", Some("#!/bin/sh␀␀␀␀")),
            ("a.sh", b"\xff\xfe;rm -r x #\0\n", Some("\u{fffd}\u{fffd};rm -r x #␀\n")),
            ("a.js", b"f();/*a\0b\0c\0d\0e\0f\0*/", Some("f();/*a␀b␀c␀d␀e␀f␀*/")),
            ("data.bin", &padded, None),
            ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89", None),
            ("zeros", &[0; 64], None),
        ];
        for (path, content, expected) in cases {
            assert_eq!(as_text(path, content, false).as_deref(), expected, "{path}");
        }
        assert_eq!(as_text("data.bin", &padded, true), Some(shown_padded));
    }
}
