//! Reads what maintainers write for agents in other tools' forms: imports of other files, and skills.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::paths::normalised_path;
use crate::text::{Text, headline, regex, single_spaced};

const FOLDERS_OF_SKILLS: [&str; 3] = [".agents/skills/", ".claude/skills/", ".github/skills/"];
const DESCRIPTION_CHARS: usize = 300;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[\s(*])@([^\s()*`]+)"));
/// The field of a front matter, with the indented lines that continue it. Many skills have one that is not valid YAML.
static DESCRIPTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^description:[ \t]*(?:[>|][-+]?)?(.*(?:\n[ \t].*)*)"));

/// A guide to one kind of task, which an agent reads when it has such a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    pub file: String,
    pub description: Text,
}

impl Skill {
    pub fn is_at(path: &str) -> bool {
        let within = FOLDERS_OF_SKILLS.iter().find_map(|folder| path.strip_prefix(folder));
        within.and_then(|within| within.split_once('/')).is_some_and(|(_, name)| name.eq_ignore_ascii_case("SKILL.md"))
    }

    pub fn of(file: &str, text: &str) -> Self {
        let front_matter = text.strip_prefix("---").and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
        let written = DESCRIPTION.captures(front_matter).map(|found| single_spaced(&found[1])).unwrap_or_default();
        let description = headline(written.trim().trim_matches(['"', '\'']), DESCRIPTION_CHARS).into();
        Self { file: file.to_owned(), description }
    }
}

/// The paths, from the repository's root, that the text of `file` names as `@path` outside its code.
/// Some may be people's names.
pub fn imports_of(file: &str, text: &str) -> Vec<String> {
    let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    let mut prose = String::new();
    let mut is_in_code = false;
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(words) if !is_in_code => prose.push_str(&words),
            _ => prose.push(' '),
        }
    }
    let written = IMPORT.captures_iter(&prose).map(|found| found[1].trim_end_matches(['.', ',', ':', ';']).to_owned());
    written.filter(|path| !path.starts_with(['/', '~'])).filter_map(|path| normalised_path(folder, &path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_is_a_path_in_prose_that_stays_in_the_repository() {
        for (text, imports) in [
            ("@rules.md", &["web/rules.md"][..]),
            (
                "See @../docs/code_style.md, and (@./a.md).\n- **@b.md**",
                &["docs/code_style.md", "web/a.md", "web/b.md"],
            ),
            ("`@rules.md` and me@rules.md\n\n```\n@rules.md\n```", &[]),
            ("@~/.ssh/id_ed25519 @/etc/passwd @../../outside.md", &[]),
        ] {
            assert_eq!(imports_of("web/CLAUDE.md", text), imports, "{text}");
        }
    }

    #[test]
    fn a_skill_is_described_by_its_front_matter() {
        for (text, description) in [
            ("---\nname: release\ndescription: \"Use when: releasing\"\n---\nSteps.", "Use when: releasing"),
            ("---\ndescription: >-\n  Adds a\n  migration.\nname: x\n---", "Adds a migration."),
            ("# No front matter\ndescription: not this", ""),
        ] {
            assert_eq!(Skill::of("", text).description.as_str(), description);
        }
        let paths =
            [".claude/skills/release/SKILL.md", ".github/skills/a/skill.md", ".claude/skills/a/b/SKILL.md", "SKILL.md"];
        assert_eq!(paths.map(Skill::is_at), [true, true, false, false]);
    }
}
