//! Free text: whatever a person, a model or a command wrote.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use regex::Regex;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Text that may hold anything, a pasted secret included. It serialises as `{"$text": ...}`, by
/// which the store finds it and keeps it outside the hash chain, where `redact` can reach it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text(Arc<str>);

impl Text {
    pub const TAG: &str = "$text";

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry(Self::TAG, self.as_str())?;
        map.end()
    }
}

/// A model writes it as a plain string.
impl schemars::JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum StoredText {
            Plain(String),
            Tagged {
                #[serde(rename = "$text")]
                text: String,
            },
        }
        let (StoredText::Plain(text) | StoredText::Tagged { text }) = StoredText::deserialize(deserializer)?;
        Ok(text.into())
    }
}

/// Calls `visit` on each `{tag: "..."}` in serialised data. What it returns takes that object's place.
pub fn replace_tagged(value: &mut Value, tag: &str, visit: &mut impl FnMut(String) -> Value) {
    match value {
        Value::Object(fields) => match fields.get_mut(tag) {
            Some(Value::String(text)) => *value = visit(std::mem::take(text)),
            _ => fields.values_mut().for_each(|field| replace_tagged(field, tag, visit)),
        },
        Value::Array(items) => items.iter_mut().for_each(|item| replace_tagged(item, tag, visit)),
        _ => {}
    }
}

/// Serialises data with each `Text` as a plain string.
pub fn plain(data: &impl Serialize) -> Value {
    let mut value = serde_json::json!(data);
    replace_tagged(&mut value, Text::TAG, &mut Value::String);
    value
}

/// Shortens text to about `limit` bytes. It keeps the start and the end, and says between them how much was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[... {} bytes cut ...]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// The first line with something on it, in at most `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let line = text.trim().lines().next().unwrap_or_default().trim_end();
    if line.chars().count() <= limit {
        return line.to_owned();
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Makes a sentence of an error's message. A first word that may be a name keeps its case.
pub fn sentence(message: &str) -> String {
    let mut text = message.trim().to_owned();
    let first = text.split(' ').next().unwrap_or_default();
    if !first.is_empty() && first.bytes().all(|byte| byte.is_ascii_lowercase()) && first != "forgecrew" {
        text[..1].make_ascii_uppercase();
    }
    if !text.contains('\n') && !text.ends_with(['.', '?', '!']) {
        text.push('.');
    }
    text
}

/// Puts text on one line, with one space between words.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Quotes text as one word of a shell command.
pub fn shell_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Compiles a pattern that is written in the code, and panics if it is invalid.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
/// What a line that is added to this file should end with.
pub fn line_ending_of(file: &str) -> &'static str {
    if file.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A command as people know it, without the `PATH=…` that only tells the shell where its programs are.
pub fn without_path_prefix(command: &str) -> String {
    regex(r#"(^|&& |; )PATH=(?:"[^"]*"|[^\s;]+) +([^\s&;|])"#).replace_all(command, "$1$2").into_owned()
}

/// Writes a path as one shell word that cannot be taken for an option.
pub fn shell_word(path: &str) -> String {
    if !path.starts_with('-') && path.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
        path.to_owned()
    } else {
        shell_quoted(&format!("./{path}"))
    }
}

#[cfg(test)]
mod tests {
    use super::without_path_prefix;

    #[test]
    fn only_a_path_in_front_of_a_command_is_dropped() {
        for (command, shown) in [
            (r#"PATH="$PWD/.venv/bin:$PATH" pytest"#, "pytest"),
            ("cd web && PATH=bin:$PATH npm test", "cd web && npm test"),
            ("PYTHONPATH=src pytest", "PYTHONPATH=src pytest"),
            ("PATH=bin && make", "PATH=bin && make"),
            ("make PATH=bin test", "make PATH=bin test"),
        ] {
            assert_eq!(without_path_prefix(command), shown);
        }
    }
}
