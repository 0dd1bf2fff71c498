//! `edit_file`: replaces a passage, and leaves every other byte of the file as it was.

use std::iter::successors;

use super::lines::{BOM, count, line_at, passage};
use super::{ToolError, ToolResult, endings, miss, write};
use forgecrew_git::is_binary;
use forgecrew_sandbox::workspace::{Content, MAX_FILE_BYTES, Workspace, WorkspaceError};

/// This many lines are shown on either side of an edit.
const CONTEXT_LINES: usize = 2;
const MAX_OCCURRENCES_SHOWN: usize = 10;

pub(crate) async fn edit(workspace: &dyn Workspace, path: &str, old: &str, new: &str, replace_all: bool) -> ToolResult {
    let refuse = |reason: String| ToolError::Refused(format!("`{path}` was not changed: {reason}"));
    let Content::File(bytes) = workspace.read(path).await? else {
        return Err(WorkspaceError::IsFolder(path.to_owned()).into());
    };
    let text = match str::from_utf8(&bytes) {
        Ok(text) if !is_binary(&bytes) => text,
        _ => {
            let reason = "it is not UTF-8 text, so an edit could corrupt it. Use a command that keeps its encoding.";
            return Err(refuse(reason.to_owned()));
        }
    };
    let old = as_shown(old);
    let new = as_shown(new);
    let shown = as_shown(text);
    let starts = find(&shown, &old, &new, replace_all).map_err(refuse)?;
    let unchanged_bytes = shown.len() - starts.len() * old.len();
    let added_bytes = starts.len().saturating_mul(new.len());
    if unchanged_bytes.saturating_add(added_bytes) as u64 > MAX_FILE_BYTES {
        return Err(refuse(format!("it would have more than {} MB.", MAX_FILE_BYTES / 1_000_000)));
    }
    let edited = replace(text, &starts, old.len(), &new);
    let result = as_shown(&edited);
    let written = workspace.write(path, edited.into_bytes()).await?;

    let warning = write::warning(&written);
    if result.is_empty() {
        return Ok(format!("Edited `{path}`, which is now empty.{warning}"));
    }
    let edited_starts: Vec<_> =
        starts.iter().enumerate().map(|(earlier, start)| start - earlier * old.len() + earlier * new.len()).collect();
    let [start] = edited_starts[..] else {
        let occurrences = show_occurrences(&result, &edited_starts);
        return Ok(format!("Edited `{path}` in {} places.{warning}\n{occurrences}", edited_starts.len()));
    };
    let first = line_at(&result, start).saturating_sub(CONTEXT_LINES);
    let last = line_at(&result, start + new.len().saturating_sub(1)) + CONTEXT_LINES;
    Ok(format!("Edited `{path}`.{warning}\n{}", passage(&result, first..=last)))
}

/// Returns the text as `read_file` shows it, and so as a model quotes it.
fn as_shown(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

/// Finds where the passages to replace start. An error tells the model why there are none.
fn find(text: &str, old: &str, new: &str, replace_all: bool) -> Result<Vec<usize>, String> {
    if old.is_empty() {
        return Err("`old` is empty. To add text, quote a line beside the place; or use write_file.".to_owned());
    }
    if old == new {
        return Err("`old` and `new` are the same.".to_owned());
    }
    let starts: Vec<_> = text.match_indices(old).map(|(start, _)| start).collect();
    if starts.is_empty() {
        return Err(miss::explain(text, old, new));
    }
    if replace_all {
        return Ok(starts);
    }
    // `match_indices` skips occurrences that overlap. Two are enough to refuse, and finding all is quadratic.
    let next_occurrence = |start: &usize| {
        let next = text.ceil_char_boundary(start + 1);
        text[next..].find(old).map(|offset| next + offset)
    };
    let candidates = match starts.as_slice() {
        [only] => successors(Some(*only), next_occurrence).take(2).collect(),
        _ => starts,
    };
    if candidates.len() == 1 {
        return Ok(candidates);
    }
    Err(format!(
        "`old` occurs {} times. Quote more of the lines around the one you mean, or set replace_all.\n{}",
        candidates.len(),
        show_occurrences(text, &candidates)
    ))
}

/// `starts` and `length` measure the text as it is shown. Lines that are added end like the first that is replaced.
fn replace(text: &str, starts: &[usize], length: usize, new: &str) -> String {
    let bom = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let crlfs: Vec<_> = text[bom..].match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let stored_offset = |shown: usize| bom + shown + crlfs.partition_point(|crlf| *crlf < shown);
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();

    let mut edited = String::new();
    let mut done = 0;
    for shown in starts {
        let start = stored_offset(*shown);
        let line_end = line_ends.get(line_ends.partition_point(|end| *end < start)).or(line_ends.last());
        edited += &text[done..start];
        done = stored_offset(shown + length);
        let usual = if line_end.is_some_and(|end| text[..*end].ends_with('\r')) { "\r\n" } else { "\n" };
        edited += &endings::restored(&text[start..done], new, usual);
    }
    edited + &text[done..]
}

/// Shows the lines around the start of each of the first few occurrences.
fn show_occurrences(text: &str, starts: &[usize]) -> String {
    let mut numbers: Vec<_> = starts.iter().take(MAX_OCCURRENCES_SHOWN).map(|start| line_at(text, *start)).collect();
    numbers.dedup();
    let mut lines: Vec<_> =
        numbers.into_iter().map(|number| passage(text, number.saturating_sub(2)..=number + 1)).collect();
    if starts.len() > MAX_OCCURRENCES_SHOWN {
        lines.push(format!("[{} not shown]", count(starts.len() - MAX_OCCURRENCES_SHOWN, "more place")));
    }
    lines.join("\n--\n")
}
