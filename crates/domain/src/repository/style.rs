//! A repository's patterns for the names of branches, commits and pull requests.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::text::{headline, regex, single_spaced};

/// The pattern of a Conventional Commits subject.
pub const CONVENTIONAL: &str = "{type}({scope}): {title}";
/// The placeholders that the pattern of a commit or a pull request may use.
pub const IN_TITLES: [&str; 5] = ["type", "scope", "title", "issue", "run"];
/// The placeholders that the pattern of a branch may use.
pub const IN_BRANCHES: [&str; 5] = ["type", "scope", "slug", "issue", "run"];
/// What commitlint allows by default.
const MAX_SUBJECT_CHARS: usize = 100;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\{([^{}]*)\}"));
static CONVENTIONAL_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\(([^()]*)\))?(!)?: *(\S.*)")
});

/// A repository's `[style]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub pull_title: Option<String>,
    /// Commits get a `Signed-off-by` trailer in the bot's own name.
    pub sign_off: bool,
}

/// The values of a pattern's placeholders. A title such as `feat(api): …` overrides `kind` and `scope`.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub title: &'a str,
    pub kind: &'a str,
    pub scope: &'a str,
    pub issue: Option<u64>,
    pub run: &'a str,
}

impl Style {
    /// Whether the developer should say what type of change it has made.
    pub fn is_typed(&self) -> bool {
        [&self.branch, &self.commit, &self.pull_title].into_iter().flatten().any(|pattern| pattern.contains("{type}"))
    }

    /// The subject line of a commit.
    pub fn subject(&self, naming: Naming) -> String {
        naming.title_in(self.commit.as_deref())
    }

    /// The title of a pull request. A squash makes a commit of it, so the commit's pattern is the default.
    pub fn title(&self, naming: Naming) -> String {
        naming.title_in(self.pull_title.as_deref().or(self.commit.as_deref()))
    }

    /// The name of a run's branch, or `None` if there is no pattern for it. The name always holds the run's id, so that
    /// no two runs share a branch.
    pub fn branch(&self, naming: Naming, slug: &str) -> Option<String> {
        let pattern = self.branch.as_ref()?;
        let pattern = if pattern.contains("{run}") { pattern.clone() } else { format!("{pattern}-{{run}}") };
        let (typed, _) = naming.typed();
        let kind = typed.kind.to_lowercase();
        let scope = typed.scope.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let name = Naming { title: slug, kind: &kind, scope: &scope, ..typed }.fill(&pattern);
        let parts = name.split('/').map(|part| Vec::from_iter(part.split('-').filter(|it| !it.is_empty())).join("-"));
        Some(Vec::from_iter(parts.filter(|part| !part.is_empty())).join("/"))
    }
}

impl Naming<'_> {
    /// Takes the type and the scope from a title that has them. Also returns whether the title marks a breaking change.
    fn typed(self) -> (Self, bool) {
        let Some(found) = CONVENTIONAL_TITLE.captures(self.title) else { return (self, false) };
        let part = |group| found.get(group).map(|it| it.as_str());
        let kind = part(1).unwrap_or_default();
        let scope = part(2).unwrap_or(self.scope);
        let is_breaking = part(3).is_some();
        let title = part(4).unwrap_or_default();
        (Self { kind, title, scope, ..self }, is_breaking)
    }

    fn title_in(self, pattern: Option<&str>) -> String {
        let Some(pattern) = pattern else { return self.title.into() };
        if !pattern.contains("{type}") {
            return self.fill(pattern);
        }
        let (typed, is_breaking) = self.typed();
        let mut title = typed.title.trim_end_matches('.').to_owned();
        let kind = typed.kind.to_lowercase();
        // A name such as `README` or `OAuth` keeps its case.
        if title.starts_with(|c: char| c.is_ascii_uppercase())
            && !title.split(' ').next().unwrap_or_default()[1..].contains(char::is_uppercase)
        {
            title[..1].make_ascii_lowercase();
        }
        let pattern = if is_breaking { pattern.replacen(": ", "!: ", 1) } else { pattern.into() };
        headline(&Naming { title: &title, kind: &kind, ..typed }.fill(&pattern), MAX_SUBJECT_CHARS)
    }

    /// Fills the placeholders in. One that has no value is dropped along with its brackets, its `#`, or a prefix such
    /// as `APP-`.
    fn fill(self, pattern: &str) -> String {
        let issue = self.issue.map(|number| number.to_string()).unwrap_or_default();
        let value = |name: &str| match name {
            "type" => self.kind,
            "scope" => self.scope,
            "issue" => &issue,
            "run" => self.run,
            _ => self.title,
        };
        let mut pattern = pattern.to_owned();
        for name in ["scope", "issue"].into_iter().filter(|name| value(name).is_empty()) {
            let place = regex(&format!(r" ?[(\[][^(\[{{}}]*\{{{name}\}}[)\]]|(?:#|[A-Z]+-)?\{{{name}\}}"));
            pattern = place.replace_all(&pattern, "").into_owned();
        }
        let filled = PLACEHOLDER
            .replace_all(pattern.trim_start_matches([':', ' ']), |found: &Captures| value(&found[1]).to_owned());
        single_spaced(&filled)
    }
}

/// Checks a pattern whose placeholders may be `names`. An error completes a sentence whose subject is the setting.
pub fn check_pattern(pattern: &str, names: &[&str]) -> Result<(), String> {
    let rest = PLACEHOLDER.replace_all(pattern, "x");
    if PLACEHOLDER.captures_iter(pattern).any(|found| !names.contains(&&found[1])) || rest.contains(['{', '}', '\n']) {
        return Err(format!("must be one line, whose placeholders are among {{{}}}", names.join("}, {")));
    }
    let is_valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let is_for_titles = names.contains(&"title");
    if is_for_titles && !pattern.contains("{title}") {
        return Err("must be `conventional`, or a pattern with {title}".into());
    }
    if !is_for_titles && !rest.split('/').all(is_valid) {
        return Err("may have only letters, digits, `_`, `-` and `/` around its placeholders".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMING: Naming = Naming { title: "Round totals.", kind: "fix", scope: "", issue: Some(7), run: "r1" };

    #[test]
    fn a_title_follows_its_pattern_and_loses_what_has_no_value() {
        let cases = [
            (CONVENTIONAL, NAMING, "fix: round totals"),
            (CONVENTIONAL, Naming { scope: "api", title: "OAuth works", ..NAMING }, "fix(api): OAuth works"),
            (CONVENTIONAL, Naming { scope: "api", title: "Feat(web)!: Drop IE", ..NAMING }, "feat(web)!: drop IE"),
            (CONVENTIONAL, Naming { title: "Écrire {run}", ..NAMING }, "fix: Écrire {run}"),
            ("[APP-{issue}] {title}", Naming { title: "fix: it", ..NAMING }, "[APP-7] fix: it"),
            ("[APP-{issue}] {title}", Naming { issue: None, ..NAMING }, "Round totals."),
            ("APP-{issue}: {title}", Naming { issue: None, ..NAMING }, "Round totals."),
            ("{title} (#{issue})", Naming { issue: None, ..NAMING }, "Round totals."),
        ];
        for (pattern, naming, expected) in cases {
            assert_eq!(Style { commit: Some(pattern.into()), ..Style::default() }.title(naming), expected);
        }
    }

    #[test]
    fn a_branch_has_the_runs_id_and_no_empty_part() {
        let name = |pattern: &str, naming, slug| {
            Style { branch: Some(pattern.into()), ..Style::default() }.branch(naming, slug)
        };
        assert_eq!(name("{type}/{issue}-{slug}", NAMING, "round").unwrap(), "fix/7-round-r1");
        assert_eq!(name("{scope}/{issue}-{slug}", Naming { issue: None, ..NAMING }, "").unwrap(), "r1");
        assert_eq!(
            name("{type}/{scope}/{run}", Naming { title: "FEAT(../a b): x", ..NAMING }, "").unwrap(),
            "feat/ab/r1"
        );
        for bad in ["../{run}", "a b", "{title}", "-{run}", "a//b", "{run"] {
            assert!(check_pattern(bad, &IN_BRANCHES).is_err(), "{bad}");
        }
    }
}
