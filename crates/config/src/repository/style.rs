//! `[style]` in `.crew/config.toml`.

use crate::ConfigError;
use crate::reader::Value;
use forgecrew_domain::style::{CONVENTIONAL, IN_BRANCHES, IN_TITLES, Style, check_pattern};

pub(crate) fn read(value: &Value) -> Result<Style, ConfigError> {
    let table = value.table(&["branch", "commit", "pull_title", "sign_off"])?;
    let pattern = |key, conventional: &str, names: &[&str]| {
        table.optional(key, |value| match value.text()? {
            word if word.eq_ignore_ascii_case("conventional") => Ok(conventional.to_owned()),
            long if long.len() > 80 => Err(value.error("is longer than 80 bytes")),
            pattern => check_pattern(&pattern, names).map(|()| pattern).map_err(|problem| value.error(problem)),
        })
    };
    Ok(Style {
        branch: pattern("branch", "{type}/{issue}-{slug}", &IN_BRANCHES)?,
        commit: pattern("commit", CONVENTIONAL, &IN_TITLES)?,
        pull_title: pattern("pull_title", CONVENTIONAL, &IN_TITLES)?,
        sign_off: table.optional("sign_off", Value::flag)?.unwrap_or(false),
    })
}
