//! How lines of a file are shown to a model.

use std::ops::RangeInclusive;

pub const BOM: &str = "\u{feff}";
/// What a list of lines leaves free of the output's limit, for the notes below it.
const ROOM_FOR_NOTES: usize = 300;
pub const MAX_LINE: usize = 2000;

/// The number, a tab and the text, as `cat -n` has it.
pub fn numbered(number: usize, line: &str) -> String {
    let (shown, cut) = line.split_at(line.floor_char_boundary(MAX_LINE));
    match cut.chars().count() {
        0 => format!("{number}\t{shown}"),
        count => format!("{number}\t{shown}[{count} characters cut]"),
    }
}

/// Those of the lines that exist, counted from 1, with the middle of a long passage left out.
pub fn passage(text: &str, range: RangeInclusive<usize>) -> String {
    const EACH_END: usize = 20;
    let wanted = (1..=*range.end()).zip(text.lines()).filter(|(number, _)| range.contains(number));
    let mut lines: Vec<_> = wanted.map(|(number, line)| numbered(number, line)).collect();
    if lines.len() > 2 * EACH_END + 1 {
        let middle = EACH_END..lines.len() - EACH_END;
        lines.splice(middle.clone(), [format!("[{} lines not shown]", middle.len())]);
    }
    lines.join("\n")
}

/// As many whole lines as fit the limit, and at least one.
pub fn fitting(lines: impl Iterator<Item = String>, limit: usize) -> Vec<String> {
    let mut used = ROOM_FOR_NOTES;
    let fitting = lines.enumerate().take_while(|(index, line)| {
        used += line.len() + 1;
        *index == 0 || used <= limit
    });
    fitting.map(|(_, line)| line).collect()
}

/// The number of the line that the byte at `offset` is on.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// "1 line", "2 lines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
