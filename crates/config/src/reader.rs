//! Reads TOML key by key, so that every complaint has a file, a line and a key.
//!
//! No message quotes a value: people paste keys and passwords into the wrong place, and these
//! messages go to terminals, logs and threads.

use std::ops::RangeInclusive;
use std::str::FromStr;

use toml::de::{DeTable, DeValue};

use super::ConfigError;
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::environment::check_named_image;
use forgecrew_domain::money::Micros;

pub const MAX_BYTES: usize = 256 * 1024;

/// Parses `text` and gives its top-level table to `read`. `place` names the file in messages.
pub(crate) fn document<T>(
    text: &str,
    place: &str,
    read: impl FnOnce(&Value) -> Result<T, ConfigError>,
) -> Result<T, ConfigError> {
    if text.len() > MAX_BYTES {
        return Err(too_large(place, MAX_BYTES));
    }
    let source = Source { place, text: without_bom(text) };
    if source.text.contains('\0') {
        return Err(not_utf8(place));
    }
    let table = DeTable::parse(source.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        source.error(offset, format!("this is not valid TOML: {}", error.message()))
    })?;
    read(&Value { source, path: String::new(), offset: 0, value: &DeValue::Table(table.into_inner()) })
}

pub(crate) fn too_large(place: &str, limit: usize) -> ConfigError {
    ConfigError::new(format!("{place} is larger than {} KiB; shorten it", limit / 1024))
}

pub(crate) fn not_utf8(place: &str) -> ConfigError {
    ConfigError::new(format!("{place} is not UTF-8 text; save it as UTF-8"))
}

/// Checks an HTTP address, and returns it without its trailing slash.
pub(crate) fn address(text: &str) -> Result<String, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("must be an address that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err("must have no user, password, `?` or `#`; credentials go in environment variables");
    }
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// The name that `typed` was most likely meant to be, if any is close.
pub fn nearest<'n>(typed: &str, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    let typed = typed.to_lowercase();
    let scored = names.into_iter().map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Whether `word` could be a key or a token. People break their own names up with punctuation.
pub fn may_be_secret(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 16) || word.len() > 80
}

/// Lists names in backticks, for a message.
pub fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Copy)]
struct Source<'a> {
    place: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn error(&self, offset: usize, problem: String) -> ConfigError {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        ConfigError::new(format!("{}, line {line}: {problem}", self.place))
    }
}

/// A value that knows where it was written.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    source: Source<'a>,
    path: String,
    offset: usize,
    value: &'a DeValue<'a>,
}

/// A table whose keys are all known.
pub(crate) struct Table<'a> {
    whole: Value<'a>,
    entries: Vec<(&'a str, Value<'a>)>,
}

impl<'a> Value<'a> {
    /// An error at this value. `problem` continues a sentence whose subject is the key.
    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> ConfigError {
        self.source.error(self.offset, format!("`{}` {problem}", self.path))
    }

    /// An error at this value, whose `reason` is a sentence of its own.
    pub(crate) fn refused(&self, reason: String) -> ConfigError {
        self.source.error(self.offset, format!("`{}`: {reason}", self.path))
    }

    fn expected(&self, wanted: &str) -> ConfigError {
        let found = match self.value {
            DeValue::String(_) => "text in quotes",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.error(format!("must be {wanted}, not {found}"))
    }

    pub(crate) fn is_table(&self) -> bool {
        self.value.is_table()
    }

    /// The entries of a table whose keys are names that the writer chose.
    pub(crate) fn entries(&self) -> Result<Vec<(&'a str, Value<'a>)>, ConfigError> {
        let table = self.value.as_table().ok_or_else(|| self.expected(&format!("a table, [{}]", self.path)))?;
        let entries = table.iter().map(|(key, value)| {
            let name: &str = key.get_ref();
            let shown = if may_be_secret(name) { "...".into() } else { name.escape_debug().to_string() };
            let path = if self.path.is_empty() { shown } else { format!("{}.{shown}", self.path) };
            (name, Value { source: self.source, path, offset: key.span().start, value: value.get_ref() })
        });
        Ok(entries.collect())
    }

    pub(crate) fn entries_as_written(&self) -> Result<Vec<(&'a str, Value<'a>)>, ConfigError> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|(_, value)| value.offset);
        Ok(entries)
    }

    /// Reads a table that may have only these keys.
    pub(crate) fn table(&self, keys: &[&str]) -> Result<Table<'a>, ConfigError> {
        let entries = self.entries()?;
        let unknown = entries.iter().filter(|(key, _)| !keys.contains(key)).min_by_key(|(_, value)| value.offset);
        let Some((key, value)) = unknown else {
            return Ok(Table { whole: self.clone(), entries });
        };
        let keys = keys.iter().copied();
        Err(value.error(match nearest(key, keys.clone()) {
            Some(meant) => format!("is not a setting; did you mean `{meant}`?"),
            None if self.path.is_empty() => format!("is not a setting; the settings are {}", listed(keys)),
            None => format!(
                "is not a setting; [{}] has {}, and a top-level setting goes above the first [table]",
                self.path,
                listed(keys)
            ),
        }))
    }

    /// Reads a string. It is trimmed, and must not be empty.
    pub(crate) fn text(&self) -> Result<String, ConfigError> {
        match self.value.as_str().ok_or_else(|| self.expected("text in quotes"))?.trim() {
            "" => Err(self.error("is empty; fill it in or remove it")),
            text if text.contains('\0') => Err(self.error("holds a NUL character; remove that")),
            // A multi-line string keeps the file's line ends, and a shell takes `\r` as part of a word.
            text => Ok(text.replace("\r\n", "\n")),
        }
    }

    /// Reads the value of an environment variable. It is not trimmed, and may be empty, a whole number or a flag.
    pub(crate) fn scalar(&self) -> Result<String, ConfigError> {
        match self.value {
            DeValue::String(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
            DeValue::Integer(_) | DeValue::Boolean(_) => Ok(self.json()?.to_string()),
            _ => self.text(),
        }
    }

    /// The entry with this key, or else the table itself. It gives a place to an error that is found after reading.
    pub(crate) fn at(&self, key: &str) -> Self {
        self.entries().into_iter().flatten().find(|(name, _)| *name == key).map_or(self.clone(), |(_, value)| value)
    }

    pub(crate) fn is_list(&self) -> bool {
        self.value.is_array()
    }

    pub(crate) fn flag(&self) -> Result<bool, ConfigError> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    /// Reads each item of a list. A lone value is a list of one.
    pub(crate) fn list<T>(&self, read: impl Fn(&Self) -> Result<T, ConfigError>) -> Result<Vec<T>, ConfigError> {
        let Some(items) = self.value.as_array() else {
            return Ok(vec![read(self)?]);
        };
        items
            .iter()
            .map(|item| read(&Self { offset: item.span().start, value: item.get_ref(), ..self.clone() }))
            .collect()
    }

    /// Reads one of `choices`, in any letter case.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let typed = self.text()?;
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&typed)) {
            return Ok(*chosen);
        }
        let names = choices.iter().map(|(name, _)| *name);
        let hint = nearest(&typed, names.clone()).map(|meant| format!("; did you mean `{meant}`?"));
        Err(self.error(format!("must be one of {}{}", listed(names), hint.unwrap_or_default())))
    }

    /// Reads a whole number from 1 to `most`.
    pub(crate) fn count<T: TryFrom<u64>>(&self, most: u64) -> Result<T, ConfigError> {
        self.whole(1..=most)
    }

    pub(crate) fn whole<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Result<T, ConfigError> {
        let integer = self.value.as_integer().ok_or_else(|| self.expected("a whole number"))?;
        let number = u64::from_str_radix(integer.as_str(), integer.radix()).ok().filter(|n| range.contains(n));
        number
            .and_then(|number| T::try_from(number).ok())
            .ok_or_else(|| self.error(format!("must be from {} to {}", range.start(), range.end())))
    }

    pub(crate) fn number(&self, range: RangeInclusive<f64>) -> Result<f64, ConfigError> {
        let number = match self.value {
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix()).ok().map(|n| n as f64),
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => return Err(self.expected("a number")),
        };
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.error(format!("must be from {} to {}", range.start(), range.end())))
    }

    pub(crate) fn usd(&self) -> Result<Micros, ConfigError> {
        let usd = self.number(0.0..=1e9)?;
        // An amount that rounds to nothing would make a paid model free.
        let amount = Micros::from_usd(usd).filter(|amount| amount.0 > 0 || usd == 0.0);
        amount.ok_or_else(|| self.error("must be 0 or at least 0.000001"))
    }

    /// Reads a table as JSON, to be passed on as it is.
    pub(crate) fn object(&self) -> Result<serde_json::Map<String, serde_json::Value>, ConfigError> {
        self.entries()?.into_iter().map(|(key, value)| Ok((key.into(), value.json()?))).collect()
    }

    fn json(&self) -> Result<serde_json::Value, ConfigError> {
        Ok(match self.value {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Integer(_) => (self.number(-1e15..=1e15)? as i64).into(),
            DeValue::Float(_) => self.number(-1e15..=1e15)?.into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Datetime(_) => return Err(self.expected("text in quotes")),
            DeValue::Array(_) => self.list(Self::json)?.into(),
            DeValue::Table(_) => self.object()?.into(),
        })
    }

    /// Reads an HTTP address, without its trailing slash.
    pub(crate) fn url(&self) -> Result<String, ConfigError> {
        address(&self.text()?).map_err(|problem| self.error(problem))
    }

    /// Reads the name of an environment variable.
    pub(crate) fn variable(&self) -> Result<String, ConfigError> {
        let name = self.text()?;
        if name.starts_with(|c: char| c.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(
                self.error("must be the name of an environment variable, with no `$`, and not the secret itself")
            );
        }
        Ok(name)
    }

    pub(crate) fn image(&self) -> Result<String, ConfigError> {
        let image = self.text()?;
        check_named_image(&image).map(|()| image).map_err(|problem| self.error(problem))
    }

    /// Reads a string into a type whose `FromStr` says what is wrong with it.
    pub(crate) fn parsed<T: FromStr<Err = &'static str>>(&self) -> Result<T, ConfigError> {
        self.text()?.parse().map_err(|problem| self.error(problem))
    }
}

impl<'a> Table<'a> {
    pub(crate) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, value)| read(value)).transpose()
    }

    pub(crate) fn required<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        self.optional(key, read)?.ok_or_else(|| self.whole.error(format!("has no `{key}`; add it")))
    }
}
