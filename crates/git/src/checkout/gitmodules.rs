//! Reads `.gitmodules`, and works out where a submodule's URL leads.
//!
//! The file may be a stranger's. libgit2's reader would obey an `[include]` in it, and open files of this machine.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;

use crate::{Mirror, Result};
use forgecrew_domain::ids::TreeId;

static SECTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)^\[submodule\s+"((?:[^"\\]|\\.)*)"\]"#).expect("the pattern is valid"));
/// Matches an address such as `git@example.com:owner/app.git`.
static SCP_LIKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[^@/:]+@)?([A-Za-z0-9.-]+):/?([^/:].*)$").expect("the pattern is valid"));

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    pub name: String,
    pub path: String,
    pub url: String,
    /// It has `update = none`, so git does not check it out.
    pub is_skipped: bool,
}

impl Mirror {
    /// Returns what a tree's `.gitmodules` declares. A file that is too large declares nothing.
    pub fn declared_submodules(&self, tree: &TreeId) -> Result<Vec<Declaration>> {
        Ok(parse(&self.skim(tree, ".gitmodules").unwrap_or_default()))
    }
}

fn parse(text: &str) -> Vec<Declaration> {
    let mut by_name = BTreeMap::<String, Declaration>::new();
    let mut section = None;
    for mut line in text.lines().map(str::trim) {
        if let Some(header) = SECTION.captures(line) {
            section = Some(value_of(&format!("\"{}\"", &header[1])));
            line = &line[header[0].len()..];
        } else if line.starts_with('[') {
            section = None;
        }
        let (Some(name), Some((key, value))) = (&section, line.split_once('=')) else { continue };
        let declaration = by_name.entry(name.clone()).or_default();
        declaration.name.clone_from(name);
        match key.trim().to_ascii_lowercase().as_str() {
            "path" => declaration.path = value_of(value).trim_end_matches('/').to_owned(),
            "url" => declaration.url = value_of(value),
            "update" => declaration.is_skipped = value_of(value) == "none",
            _ => {}
        }
    }
    by_name.into_values().collect()
}

/// Returns a value without its quotes, its escapes and the comment after it.
fn value_of(written: &str) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => value.push(character),
        }
    }
    value.trim().to_owned()
}

/// Returns a submodule's HTTP address with no credentials in it, or `None` for a path on disk or any other scheme.
///
/// `parent` is the address of the repository that declares the submodule. An SSH or `git://` address stands for the
/// same path over HTTPS, or on `forge` if it names that host.
pub fn http_address(written: &str, parent: Option<&Url>, forge: Option<&Url>) -> Option<Url> {
    let mut url = if written.starts_with("./") || written.starts_with("../") {
        Url::parse(&format!("{}/", parent?.as_str().trim_end_matches('/'))).ok()?.join(written).ok()?
    } else if let Some(parts) = SCP_LIKE.captures(written) {
        Url::parse(&format!("ssh://{}/{}", &parts[1], &parts[2])).ok()?
    } else {
        Url::parse(written).ok()?
    };
    if matches!(url.scheme(), "ssh" | "git+ssh" | "git") {
        let host = url.host_str()?.to_ascii_lowercase();
        let base = match forge {
            Some(forge) if forge.host_str() == Some(host.as_str()) => forge.as_str().trim_end_matches('/').to_owned(),
            _ => format!("https://{host}"),
        };
        url = Url::parse(&format!("{base}{}", url.path())).ok()?;
    }
    if !matches!(url.scheme(), "http" | "https") || url.query().is_some() || url.fragment().is_some() {
        return None;
    }
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    Some(url)
}

/// Returns the name, such as `owner/app`, if the address is that of a repository on the forge with this front page.
pub fn name_on(forge: &Url, address: &Url) -> Option<String> {
    if address.origin() != forge.origin() {
        return None;
    }
    let path = address.path().strip_prefix(forge.path().trim_end_matches('/'))?.strip_prefix('/')?;
    let name = path.strip_suffix(".git").unwrap_or(path);
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
    };
    if !name.contains('/') || !name.split('/').all(is_plain) {
        return None;
    }
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_are_read_as_people_write_them() {
        let text = "\u{feff}# ours\r\n[Submodule \"a \\\"b\\\"\"]\r\n\r\n\tPATH = \"my; lib/\" ; note\r\n url=../a.git\r\n\
                    [include]\n\tpath = other\n[submodule \"c\"] path = c\n#url = no\nupdate = none\n";
        let first =
            Declaration { name: "a \"b\"".into(), path: "my; lib".into(), url: "../a.git".into(), is_skipped: false };
        let second = Declaration { name: "c".into(), path: "c".into(), url: String::new(), is_skipped: true };
        assert_eq!(parse(&forgecrew_domain::decoding::lossy_text_of(text.as_bytes())), [first, second]);
    }

    /// The addresses are only parsed. Nothing is sent to them.
    #[test]
    fn an_address_is_on_the_forge_elsewhere_or_refused() {
        let forge = Url::parse("https://forge.test/git").unwrap();
        let parent = Url::parse("https://forge.test/git/team/app.git").unwrap();
        for (written, expected) in [
            ("../lib.git", "team/lib"),
            ("../../other/lib/", "other/lib"),
            ("https://me:word@FORGE.test:443/git/group/sub/lib.git", "group/sub/lib"),
            ("git@forge.test:team/lib.git", "team/lib"),
            ("ssh://git@forge.test:2222/team/lib", "team/lib"),
            ("git@other.test:team/lib.git", "https://other.test/team/lib.git"),
            ("git://other.test/lib", "https://other.test/lib"),
            ("http://forge.test/git/team/lib", "http://forge.test/git/team/lib"),
            ("https://forge.test@other.test/git/team/lib", "https://other.test/git/team/lib"),
            ("https://forge.test.other.test/git/team/lib", "https://forge.test.other.test/git/team/lib"),
            ("https://forge.test/gitlab/team/lib", "https://forge.test/gitlab/team/lib"),
            ("../../../team/lib", "https://forge.test/team/lib"),
            ("../a%2F..%2Flib", "https://forge.test/git/team/a%2F..%2Flib"),
            ("https://other.test/lib?x=", "refused"),
            ("file:///srv/lib", "refused"),
            ("/srv/lib", "refused"),
            ("lib", "refused"),
            ("ext::sh -c true", "refused"),
            ("", "refused"),
        ] {
            let found = match http_address(written, Some(&parent), Some(&forge)) {
                Some(address) => name_on(&forge, &address).unwrap_or(address.into()),
                None => "refused".into(),
            };
            assert_eq!(found, expected, "{written}");
        }
    }
}
