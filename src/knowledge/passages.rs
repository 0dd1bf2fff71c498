//! Cuts a document into passages, at its headings and between its paragraphs.

use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::knowledge::Passage;
use forgecrew_domain::text::headline;

/// About 200 tokens of English, which the smallest embedding models read whole.
const PASSAGE_BYTES: usize = 900;
const TITLE_CHARS: usize = 100;

/// Each passage is a copy of `place`, with its own lines, text and headings.
pub(super) fn cut(text: &str, place: &Passage) -> Vec<Passage> {
    let text = without_bom(text).replace("\r\n", "\n");
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim_end).collect();
    let mut cutter = Cutter { place, done: Vec::new(), open: Vec::new(), headings: Vec::new() };
    let mut is_fenced = false;
    let mut underlines = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        is_fenced ^= line.trim_start().starts_with("```");
        if !is_fenced && underline_character(line).is_some() {
            continue;
        }
        let heading = marked_heading(line).or_else(|| underlined_heading(line, lines.get(index + 1)?, &mut underlines));
        if !is_fenced && let Some((level, title)) = heading {
            cutter.begin(level, title);
        }
        let mut rest = *line;
        loop {
            let (piece, after) = rest.split_at(end_of_a_piece(rest));
            cutter.add(index as u64 + 1, piece);
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
    }
    cutter.close(cutter.open.len());
    cutter.done
}

/// Reads the level and title of `## Title` in Markdown, or of `== Title` in AsciiDoc.
fn marked_heading(line: &str) -> Option<(usize, &str)> {
    let (marks, title) = line.split_once(' ')?;
    let is_a_heading = !marks.is_empty() && ["######", "======"].iter().any(|most| most.starts_with(marks));
    if is_a_heading { Some((marks.len(), title)) } else { None }
}

/// In reStructuredText, the order in which kinds of underline first appear gives their levels.
fn underlined_heading<'a>(line: &'a str, next_line: &str, underlines: &mut Vec<char>) -> Option<(usize, &'a str)> {
    if line.chars().next()?.is_whitespace() {
        return None;
    }
    let underline = underline_character(next_line)?;
    if !underlines.contains(&underline) {
        underlines.push(underline);
    }
    Some((1 + underlines.iter().position(|known| *known == underline)?, line))
}

/// An underline or a horizontal rule repeats one character.
fn underline_character(line: &str) -> Option<char> {
    line.chars()
        .next()
        .filter(|first| "=-~^*#+\"`".contains(*first) && line.len() > 3 && line.chars().all(|it| it == *first))
}

fn end_of_a_piece(line: &str) -> usize {
    let most = line.floor_char_boundary(PASSAGE_BYTES);
    if most == line.len() { most } else { line[..most].rfind(' ').map_or(most, |space| space + 1) }
}

struct Cutter<'a> {
    place: &'a Passage,
    done: Vec<Passage>,
    open: Vec<(u64, &'a str)>,
    headings: Vec<(usize, String)>,
}

impl<'a> Cutter<'a> {
    fn begin(&mut self, level: usize, title: &str) {
        // A heading with nothing below it goes with the next one.
        if self.open.iter().filter(|(_, line)| !line.is_empty()).count() > usize::from(!self.headings.is_empty()) {
            self.close(self.open.len());
        }
        self.headings.retain(|(above, _)| *above < level);
        self.headings.push((level, headline(title, TITLE_CHARS)));
    }

    fn add(&mut self, number: u64, piece: &'a str) {
        let bytes = |lines: &[(u64, &str)]| lines.iter().map(|(_, line)| line.len() + 1).sum::<usize>();
        while !self.open.is_empty() && bytes(&self.open) + piece.len() > PASSAGE_BYTES {
            let gap = self.open.iter().rposition(|(_, line)| line.is_empty());
            self.close(gap.filter(|gap| bytes(&self.open[..*gap]) > PASSAGE_BYTES / 3).unwrap_or(self.open.len()));
        }
        if !piece.is_empty() || self.open.last().is_some_and(|(_, line)| !line.is_empty()) {
            self.open.push((number, piece));
        }
    }

    /// Makes a passage of the first lines that are open.
    fn close(&mut self, count: usize) {
        let lines: Vec<_> = self.open.drain(..count).collect();
        let mut filled = lines.iter().filter(|(_, line)| !line.is_empty()).map(|(number, _)| *number);
        let Some(first) = filled.next() else { return };
        let last = filled.next_back().unwrap_or(first);
        let titles = [&self.place.title].into_iter().chain(self.headings.iter().map(|(_, title)| title));
        self.done.push(Passage {
            lines: if self.place.run.is_none() { Some((first, last)) } else { None },
            title: titles.filter(|it| !it.is_empty()).cloned().collect::<Vec<_>>().join(" › "),
            text: lines.iter().map(|(_, line)| *line).collect::<Vec<_>>().join("\n").trim_matches('\n').into(),
            ..self.place.clone()
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn outline(text: &str) -> Vec<(String, (u64, u64))> {
        cut(text, &Passage::default()).into_iter().map(|it| (it.title, it.lines.unwrap())).collect()
    }

    #[test]
    fn a_passage_has_its_headings_and_its_lines_however_the_file_was_saved() {
        let markdown = "# App\n\n## Install\n\n```sh\n# as root\nmake\n```\n\n## Use\nRun it.\n";
        assert_eq!(outline(markdown), [("App › Install".into(), (1, 8)), ("App › Use".into(), (10, 11))]);
        let windows = format!("\u{feff}{}", markdown.replace('\n', "\r\n"));
        assert_eq!(cut(&windows, &Passage::default()), cut(markdown, &Passage::default()));
        assert_eq!(outline(&markdown.replace('\n', "\r")), outline(markdown));
        let rest = "App\n====\nHi.\n\nUse\n----\nRun it.\n\nMore\n====\nEnd.";
        assert_eq!(outline(rest), [("App".into(), (1, 3)), ("App › Use".into(), (5, 7)), ("More".into(), (9, 11))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

        #[test]
        fn no_letter_is_lost_and_no_passage_is_too_long(text in "(# |[aé数 ]{0,700}|\n|\n\n|```){0,12}") {
            let passages = cut(&text, &Passage::default());
            let letters_of = |it: &str| it.replace(|c: char| !c.is_alphabetic(), "");
            prop_assert_eq!(passages.iter().map(|it| letters_of(&it.text)).collect::<String>(), letters_of(&text));
            prop_assert!(passages.iter().all(|it| it.text.len() <= PASSAGE_BYTES));
        }
    }
}
