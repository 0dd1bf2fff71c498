//! Fills a repository's pull request template in. Its own lines stay the repository's: of the developer's copy, only
//! the answers and the ticks are taken.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::outgoing::visible;
use crate::text::regex;

static HEADING: LazyLock<Regex> = LazyLock::new(|| regex(r"^ {0,3}(?:#{1,6} +\S.*|\*\*[^*]+\*\*:?)$"));
static BOX: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\s*(?:[-*+]|\d+[.)]) +)\[([ xX])\](.*)"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)descri|summary|what|change|overview|why|motivation"));
static TESTS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\btest|verif"));
/// What only a person can say of themselves.
static ATTESTS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(CLA|DCO|AI|LLMs?|human|myself|manually|conduct|I am|I'm|read|sign(ed)?|signed.off|(licen[cs]|agree|certif|attest|confirm|consent|acknowledg|understand|approv)\w*)\b",
    )
});

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Section {
    /// The template's heading and lines, in Markdown.
    pub own: String,
    pub answer: String,
    /// What the crew itself puts there.
    pub slot: Option<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Summary,
    Tests,
}

/// The one that a forge would offer, among a repository's paths.
pub fn find(files: &[String]) -> Option<&String> {
    let folders = [".github/", ".gitea/", ".forgejo/", "", "docs/"];
    let names = folders.map(|folder| format!("{folder}pull_request_template.md"));
    let mut names = names.iter().map(String::as_str).chain([".gitlab/merge_request_templates/default.md"]);
    names.find_map(|name| files.iter().find(|path| path.eq_ignore_ascii_case(name)))
}

/// `form` is the developer's copy, which may be empty.
pub fn fill(template: &str, form: &str) -> Vec<Section> {
    let (template, form) = (visible(template.trim_start_matches('\u{feff}')), visible(form));
    let (theirs, mut free) = (split(&form), vec![Slot::Summary, Slot::Tests]);
    let ticked: BTreeSet<_> =
        form.lines().filter_map(|line| BOX.captures(line)).filter(|it| &it[2] != " ").map(|it| words(&it[3])).collect();
    let fill = |(heading, lines): (&str, Vec<&str>)| {
        let has_boxes = lines.iter().any(|line| BOX.is_match(line));
        let fits = |slot: &Slot| match slot {
            Slot::Summary => SUMMARY.is_match(heading) && !TESTS.is_match(heading) && !has_boxes,
            Slot::Tests => TESTS.is_match(heading),
        };
        let slot = free.iter().position(fits).map(|place| free.remove(place));
        let bare = |line: &str| words(&BOX.replace(line, "$3"));
        let asked: BTreeSet<_> = lines.iter().map(|line| bare(line)).collect();
        let is_new = |line: &&str| line.trim().is_empty() || !asked.contains(&bare(line));
        let copy = theirs.iter().find(|(other, _)| words(other) == words(heading) && slot != Some(Slot::Summary));
        let answer: Vec<_> = copy.iter().flat_map(|(_, lines)| lines).copied().filter(is_new).collect();
        let tick = |line: &str| match BOX.captures(line) {
            Some(it) if ticked.contains(&words(&it[3])) && !ATTESTS.is_match(&format!("{heading} {}", &it[3])) => {
                format!("{}[x]{}", &it[1], &it[3])
            }
            _ => line.to_owned(),
        };
        let own: Vec<_> = [heading].into_iter().chain(lines.iter().copied()).map(tick).collect();
        Section { own: own.join("\n").trim().into(), answer: answer.join("\n").trim().into(), slot }
    };
    split(&template).into_iter().map(fill).filter(|section| !section.own.is_empty()).collect()
}

/// Each heading with its lines. The first heading is empty.
fn split(text: &str) -> Vec<(&str, Vec<&str>)> {
    let (mut sections, mut is_code) = (vec![("", Vec::new())], false);
    for line in text.lines().map(str::trim_end) {
        is_code ^= line.trim_start().starts_with("```");
        match sections.last_mut() {
            Some((_, lines)) if is_code || !HEADING.is_match(line) => lines.push(line),
            _ => sections.push((line, Vec::new())),
        }
    }
    sections
}

fn words(line: &str) -> String {
    line.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = "## Type of change\n- [ ] Bug fix\n- [ ] Feature\n\n## Description\n<!-- Say why. -->\n\n**Risks**\nWhat could break?\n\n\
                            ## How was it tested?\n\n## Checklist\n- [ ] Tests added\n- [ ] I have signed the CLA\n";

    #[test]
    fn answers_and_ticks_are_taken_but_no_other_line_and_no_word_for_a_person() {
        let form = "# type of change\n* [X] Bug fix\n## Description\nAgain\n## Risks:\nWhat could break?\nNothing.\n## Approved\nYes\n\
                    ## Checklist\n- [x] Tests added\n- [x] I have signed the CLA";
        let sections = fill(TEMPLATE, form);
        let seen = Vec::from_iter(sections.iter().map(|it| (&*it.own, &*it.answer, it.slot)));
        let expected = [
            ("## Type of change\n- [x] Bug fix\n- [ ] Feature", "", None),
            ("## Description", "", Some(Slot::Summary)),
            ("**Risks**\nWhat could break?", "Nothing.", None),
            ("## How was it tested?", "", Some(Slot::Tests)),
            ("## Checklist\n- [x] Tests added\n- [ ] I have signed the CLA", "", None),
        ];
        assert_eq!(seen, expected);
        assert_eq!(fill(&format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n")), form), sections);
    }
}
