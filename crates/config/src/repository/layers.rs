//! Lays a repository's settings over those that it shares with others.

use std::path::Path;

use toml::Table;

use crate::reader::Value;
use crate::{ConfigError, MAX_BYTES, RepoConfig, read_text};
use forgecrew_domain::decoding::without_bom;

/// The text of a file in the format of `.crew/config.toml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsFile {
    /// Names the file in messages.
    pub place: String,
    pub text: String,
}

impl SettingsFile {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Ok(Self { text: read_text(path, MAX_BYTES)?, place: path.display().to_string() })
    }
}

pub(super) fn repository_name(value: &Value) -> Result<String, ConfigError> {
    let name = value.text()?;
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
    };
    if !name.contains('/') || !name.split('/').all(is_plain) {
        return Err(value.error("must name a repository on the same forge, as OWNER/NAME"));
    }
    Ok(name)
}

impl RepoConfig {
    /// Reads `own` on top of the `shared` files, of which the later ones count for more.
    /// Each has to be sound by itself.
    pub fn layered(shared: &[SettingsFile], own: &SettingsFile) -> Result<Self, ConfigError> {
        let alone = Self::parse(&own.text, &own.place)?;
        if shared.is_empty() {
            return Ok(alone);
        }
        let mut all = Table::new();
        for file in shared {
            if Self::parse(&file.text, &file.place)?.extends.is_some() {
                return Err(ConfigError::new(format!("{} is shared, and so cannot have `extends` itself", file.place)));
            }
            lay_over(&mut all, file);
        }
        lay_over(&mut all, own);
        Self::parse(&all.to_string(), &format!("{} with the settings that it shares", own.place))
    }
}

fn lay_over(below: &mut Table, file: &SettingsFile) {
    let mut above: Table = without_bom(&file.text).parse().expect("it has been read as TOML before");
    // A rule that restricts commands cannot be lost by adding one.
    for key in ["ask", "deny"] {
        let rules_in = |table: &Table| match table.get("permissions").and_then(|permissions| permissions.get(key)) {
            Some(toml::Value::Array(rules)) => rules.clone(),
            rule => Vec::from_iter(rule.cloned()),
        };
        let rules = [rules_in(below), rules_in(&above)].concat();
        if let Some(own) = above.get_mut("permissions").and_then(|permissions| permissions.get_mut(key)) {
            *own = rules.into();
        }
    }
    // These two are ways to say one thing.
    if above.contains_key("image") || above.contains_key("dockerfile") {
        below.retain(|key, _| !["image", "dockerfile"].contains(&key));
    }
    merge(below, above);
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layered(shared: &str, own: &str) -> Result<RepoConfig, String> {
        let file = |place: &str, text: &str| SettingsFile { place: place.into(), text: text.into() };
        RepoConfig::layered(&[file("shared", shared)], &file("own", own)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_repositorys_own_value_wins_key_by_key_and_restrictions_add_up() {
        for (shared, own, together) in [
            ("test = 'a'\nbudget_usd = 2", "test = 'b'", "test = 'b'\nbudget_usd = 2"),
            ("\u{feff}env.A = 1\r\nenv.B = 1\r\n", "[env]\r\nB = 2", "env = { A = 1, B = 2 }"),
            ("setup = ['a', 'b']", "setup = []", "setup = []"),
            ("image = 'a:1'", "dockerfile = 'Dockerfile'", "dockerfile = 'Dockerfile'"),
            (
                "permissions = { allow = 'ls', ask = 'make', deny = 'curl' }",
                "permissions = { allow = 'cat', deny = ['ssh'] }",
                "permissions = { allow = 'cat', ask = 'make', deny = ['curl', 'ssh'] }",
            ),
        ] {
            assert_eq!(layered(shared, own), Ok(RepoConfig::parse(together, "together").unwrap()), "{own}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_own_file() {
        for (shared, own, start) in [
            ("\ntset = 'a'", "", "shared, line 2: `tset`"),
            ("", "extends = 'https://forge.test/a/b'", "own, line 1: `extends` must name a repository"),
            ("extends = 'a/b'", "", "shared is shared, and so cannot have `extends`"),
        ] {
            let message = layered(shared, own).unwrap_err();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
