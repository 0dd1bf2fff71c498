//! The one place where a file's bytes become text. That is UTF-8, unless a byte order mark says UTF-16.

use std::borrow::Cow;

use encoding_rs::UTF_8;

/// Decodes a file and drops its byte order mark. Returns `None` if any of it cannot be read, so that the caller can
/// refuse the file by name.
pub fn text_of(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, had_errors) = UTF_8.decode(bytes);
    // UTF-16 with no mark is valid UTF-8, with a NUL after each letter.
    if had_errors || text.contains('\0') {
        return None;
    }
    Some(text)
}

/// Decodes a file that is only searched or shown. U+FFFD stands for what cannot be read.
pub fn lossy_text_of(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Drops the byte order mark from text that may not have been decoded here, such as a comment that arrived within JSON.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Drops UTF-8's byte order mark from bytes that go to a parser without being decoded.
pub fn bytes_without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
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
