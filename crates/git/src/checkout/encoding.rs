//! The encodings of `working-tree-encoding`, by the names that git gives to iconv.
//!
//! encoding_rs follows the web, where nothing writes UTF-16, UTF-32 is unknown, and ISO-8859-1 means Windows-1252.

use encoding_rs::Encoding;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
enum Form {
    Wide { unit_bytes: usize, is_big_endian: bool, has_mark: bool },
    Latin1,
    Other(&'static Encoding),
}

fn form_of(name: &str) -> Option<Form> {
    let plain = name.to_ascii_uppercase().replace(['-', '_'], "");
    for (family, unit_bytes) in [("UTF16", 2), ("UTF32", 4)] {
        if let Some(variant) = plain.strip_prefix(family) {
            let has_mark = variant.is_empty() || variant.ends_with("BOM");
            return Some(Form::Wide { unit_bytes, is_big_endian: variant.starts_with("BE"), has_mark });
        }
    }
    match plain.as_str() {
        "ISO88591" | "LATIN1" => Some(Form::Latin1),
        "CP932" => Some(Form::Other(encoding_rs::SHIFT_JIS)),
        "CP936" => Some(Form::Other(encoding_rs::GBK)),
        "CP949" => Some(Form::Other(encoding_rs::EUC_KR)),
        _ => Encoding::for_label_no_replacement(name.as_bytes()).map(Form::Other),
    }
}

/// Returns `None` if there is nothing to encode, or it cannot be done. Git then leaves the content as it is, too.
pub(crate) fn encode(name: &str, content: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(content).ok().filter(|text| !text.is_empty())?;
    match form_of(name)? {
        Form::Wide { unit_bytes, is_big_endian, has_mark } => {
            let text = if has_mark { format!("{BYTE_ORDER_MARK}{text}") } else { text.to_owned() };
            let units: Vec<u32> = match unit_bytes {
                2 => text.encode_utf16().map(u32::from).collect(),
                _ => text.chars().map(u32::from).collect(),
            };
            let mut encoded = Vec::new();
            for unit in units {
                if is_big_endian {
                    encoded.extend(&unit.to_be_bytes()[4 - unit_bytes..]);
                } else {
                    encoded.extend(&unit.to_le_bytes()[..unit_bytes]);
                }
            }
            Some(encoded)
        }
        Form::Latin1 => text.chars().map(|character| u8::try_from(character).ok()).collect(),
        Form::Other(encoding) => {
            let (encoded, _, had_errors) = encoding.encode(text);
            if had_errors { None } else { Some(encoded.into_owned()) }
        }
    }
}

/// Returns `None` if the content is not in that encoding.
pub(crate) fn decode(name: &str, content: &[u8]) -> Option<String> {
    match form_of(name)? {
        Form::Wide { unit_bytes, is_big_endian, has_mark: false } => decode_wide(content, unit_bytes, is_big_endian),
        Form::Wide { unit_bytes, has_mark: true, .. } => [false, true].into_iter().find_map(|is_big_endian| {
            Some(decode_wide(content, unit_bytes, is_big_endian)?.strip_prefix(BYTE_ORDER_MARK)?.to_owned())
        }),
        Form::Latin1 => Some(encoding_rs::mem::decode_latin1(content).into_owned()),
        Form::Other(encoding) => Some(encoding.decode_without_bom_handling_and_without_replacement(content)?.into()),
    }
}

fn decode_wide(content: &[u8], unit_bytes: usize, is_big_endian: bool) -> Option<String> {
    if !content.len().is_multiple_of(unit_bytes) {
        return None;
    }
    let append = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
    let units = content
        .chunks(unit_bytes)
        .map(|bytes| if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) });
    match unit_bytes {
        2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
        _ => units.map(char::from_u32).collect(),
    }
}
