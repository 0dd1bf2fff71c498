//! The one place where a file's bytes become text. That is UTF-8, unless a byte order mark says UTF-16.

use std::borrow::Cow;

use encoding_rs::UTF_8;

/// Without its byte order mark. `None` if any of it cannot be read, so that the caller can refuse the file by name.
pub fn text_of(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, had_errors) = UTF_8.decode(bytes);
    // UTF-16 with no mark is valid UTF-8, with a NUL after each letter.
    (!had_errors && !text.contains('\0')).then_some(text)
}

/// For a file that is only searched or shown. U+FFFD stands for what cannot be read.
pub fn lossy_text_of(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_rightly_or_not_at_all() {
        let cases: [(&[u8], Option<&str>); 7] = [
            ("ça".as_bytes(), Some("ça")),
            ("\u{feff}ça".as_bytes(), Some("ça")),
            (b"\xff\xfe\xe7\0a\0", Some("ça")),
            (b"\xfe\xff\0\xe7\0a", Some("ça")),
            (b"\xe7a", None),
            (b"c\0a\0", None),
            (b"\xff\xfe\0\0c\0\0\0", None),
        ];
        for (bytes, expected) in cases {
            assert_eq!(text_of(bytes).as_deref(), expected, "{bytes:?}");
        }
    }
}
