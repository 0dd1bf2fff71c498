//! Fills a repository's pull request template in. Its own lines stay the repository's: of the developer's copy, only
//! the answers and the ticks are taken.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::decoding::without_bom;
use crate::outgoing::visible;
use crate::text::regex;

static HEADING: LazyLock<Regex> = LazyLock::new(|| regex(r"^ {0,3}(?:#{1,6} +\S.*|\*\*[^*]+\*\*:?)$"));
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\s*(?:[-*+]|\d+[.)]) +)\[([ xX])\](.*)"));
static SUMMARY_HEADING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)descri|summary|what|change|overview|why|motivation"));
static TESTS_HEADING: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\btest|verif"));
/// A bullet with nothing after it, or the place for the issue's number.
/// The description closes the issue in a line of its own.
static BLANK_TO_FILL: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^\s*(?:[-*+]|(?:[-*+] +)?(?:fix(?:es)?|closes?|resolves?):? *#\S*(?: *\(.*\))?)$"));
/// Matches what only a person can say of themselves. The crew never ticks such a box.
static ATTESTATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)\b(CLA|DCO|AI|LLMs?|human|myself|manually|conduct|I am|I'm|read|sign(ed)?|signed.off",
        r"|(licen[cs]|agree|certif|attest|confirm|consent|acknowledg|understand|approv)\w*)\b",
    ))
});

/// One section of a filled-in template.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Section {
    /// The template's heading and lines, in Markdown.
    pub own: String,
    /// The lines that the developer has added under the heading.
    pub answer: String,
    /// What the crew itself puts into this section, if anything.
    pub slot: Option<Slot>,
}

/// A part of a pull request's description that the crew writes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    Summary,
    Tests,
}

/// Finds, among a repository's paths, the template that a forge would offer.
pub fn find(files: &[String]) -> Option<&String> {
    let folders = [".github/", ".gitea/", ".forgejo/", "", "docs/"];
    let names = folders.map(|folder| format!("{folder}pull_request_template.md"));
    let mut names = names.iter().map(String::as_str).chain([".gitlab/merge_request_templates/default.md"]);
    names.find_map(|name| files.iter().find(|path| path.eq_ignore_ascii_case(name)))
}

/// Fills the template in from `form`, the developer's copy of it, which may be empty.
pub fn fill(template: &str, form: &str) -> Vec<Section> {
    let template = visible(without_bom(template));
    let form = visible(form);
    let form_sections = split_at_headings(&form);
    let checkboxes = form.lines().filter_map(|line| CHECKBOX.captures(line));
    let ticked: BTreeSet<_> =
        checkboxes.filter(|checkbox| &checkbox[2] != " ").map(|checkbox| normalised(&checkbox[3])).collect();

    let mut free_slots = vec![Slot::Summary, Slot::Tests];
    let mut sections = Vec::new();
    for section in split_at_headings(&template) {
        let slot = free_slots.iter().position(|slot| section.suits(*slot)).map(|index| free_slots.remove(index));
        let answer = if slot == Some(Slot::Summary) { String::new() } else { section.answer_in(&form_sections) };
        let own = section.with_ticks(&ticked);
        if !own.is_empty() || !answer.is_empty() {
            sections.push(Section { own, answer, slot });
        }
    }
    sections
}

/// A heading with the lines under it, as they were written.
struct RawSection<'a> {
    heading: &'a str,
    lines: Vec<&'a str>,
}

impl RawSection<'_> {
    fn suits(&self, slot: Slot) -> bool {
        match slot {
            Slot::Summary => {
                let has_checkboxes = self.lines.iter().any(|line| CHECKBOX.is_match(line));
                SUMMARY_HEADING.is_match(self.heading) && !TESTS_HEADING.is_match(self.heading) && !has_checkboxes
            }
            Slot::Tests => TESTS_HEADING.is_match(self.heading),
        }
    }

    /// The lines that the developer's copy has under the same heading, and that the template does not have.
    fn answer_in(&self, form: &[RawSection]) -> String {
        let Some(copy) = form.iter().find(|other| normalised(other.heading) == normalised(self.heading)) else {
            return String::new();
        };
        let without_checkbox = |line: &str| normalised(&CHECKBOX.replace(line, "$3"));
        let template_lines: BTreeSet<_> = self.lines.iter().map(|line| without_checkbox(line)).collect();
        let is_new = |line: &&str| line.trim().is_empty() || !template_lines.contains(&without_checkbox(line));
        let answer: Vec<_> = copy.lines.iter().copied().filter(is_new).collect();
        answer.join("\n").trim().into()
    }

    /// The section's text, with a tick in each checkbox whose normalised label is in `ticked`.
    fn with_ticks(&self, ticked: &BTreeSet<String>) -> String {
        let tick = |line: &str| {
            if let Some(checkbox) = CHECKBOX.captures(line)
                && ticked.contains(&normalised(&checkbox[3]))
                && !ATTESTATION.is_match(&format!("{} {}", self.heading, &checkbox[3]))
            {
                return format!("{}[x]{}", &checkbox[1], &checkbox[3]);
            }
            line.to_owned()
        };
        let lines: Vec<_> = [self.heading].into_iter().chain(self.lines.iter().copied()).map(tick).collect();
        lines.join("\n").trim().into()
    }
}

/// The first section holds what comes before any heading, and has an empty one.
fn split_at_headings(text: &str) -> Vec<RawSection<'_>> {
    let mut sections = vec![RawSection { heading: "", lines: Vec::new() }];
    let mut is_code = false;
    for line in text.lines().map(str::trim_end) {
        is_code ^= line.trim_start().starts_with("```");
        if !is_code && BLANK_TO_FILL.is_match(line) {
            continue;
        }
        match sections.last_mut() {
            Some(section) if is_code || !HEADING.is_match(line) => section.lines.push(line),
            _ => sections.push(RawSection { heading: line, lines: Vec::new() }),
        }
    }
    sections
}

/// Only the letters and digits of a line, in lower case, so that lines can be compared whatever their markup.
fn normalised(line: &str) -> String {
    line.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = "## Type of change\n- [ ] Bug fix\n- [ ] Feature\n\n## Description\n<!-- Say why. -->\n\n**Risks**\nWhat could break?\n\n\
                            ## How was it tested?\n\n## Checklist\n- [ ] Tests added\n- [ ] I have signed the CLA\n";

    #[test]
    fn blanks_to_fill_are_left_out() {
        let [section] = &fill("Fixes #\n\nChanges:\n\n* \n*", "Fixes #2\n\nChanges:\n\n* Accept a set")[..] else {
            panic!()
        };
        assert_eq!((&*section.own, &*section.answer), ("Changes:", "* Accept a set"));
    }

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
