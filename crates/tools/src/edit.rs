//! `edit_file`: replaces a passage, and leaves every other byte of the file as it was.

use std::iter::successors;

use super::lines::{BOM, count, line_at, passage};
use super::{Outcome, ToolError, endings, miss, write};
use forgecrew_git::is_binary;
use forgecrew_sandbox::workspace::{Content, MAX_FILE_BYTES, Workspace, WorkspaceError};

/// Lines shown on either side of an edit.
const CONTEXT: usize = 2;
/// How many of the places that match are shown.
const PLACES: usize = 10;

pub async fn edit(workspace: &dyn Workspace, path: &str, old: &str, new: &str, replace_all: bool) -> Outcome {
    let refuse = |reason: String| ToolError::Refused(format!("`{path}` was not changed: {reason}"));
    let Content::File(bytes) = workspace.read(path).await? else {
        return Err(WorkspaceError::IsFolder(path.to_owned()).into());
    };
    let text = str::from_utf8(&bytes).ok().filter(|_| !is_binary(&bytes)).ok_or_else(|| {
        refuse("it is not UTF-8 text, so an edit could corrupt it. Use a command that keeps its encoding.".to_owned())
    })?;
    let (old, new) = (as_shown(old), as_shown(new));
    let shown = as_shown(text);
    let starts = find(&shown, &old, &new, replace_all).map_err(refuse)?;
    if (shown.len() - starts.len() * old.len()).saturating_add(starts.len().saturating_mul(new.len())) as u64
        > MAX_FILE_BYTES
    {
        return Err(refuse(format!("it would have more than {} MB.", MAX_FILE_BYTES / 1_000_000)));
    }
    let edited = replace(text, &starts, old.len(), &new);
    let result = as_shown(&edited);
    let written = workspace.write(path, edited.into_bytes()).await?;

    let warning = write::warning(&written);
    let edited_starts =
        starts.iter().enumerate().map(|(earlier, start)| start - earlier * old.len() + earlier * new.len());
    Ok(match edited_starts.collect::<Vec<_>>().as_slice() {
        _ if result.is_empty() => format!("Edited `{path}`, which is now empty.{warning}"),
        [start] => {
            let (first, last) = (line_at(&result, *start), line_at(&result, start + new.len().saturating_sub(1)));
            format!("Edited `{path}`.{warning}\n{}", passage(&result, first.saturating_sub(CONTEXT)..=last + CONTEXT))
        }
        starts => format!("Edited `{path}` in {} places.{warning}\n{}", starts.len(), places(&result, starts)),
    })
}

/// The text as `read_file` shows it, and so as a model quotes it.
fn as_shown(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

/// Where the passages to replace start, or why there are none.
fn find(text: &str, old: &str, new: &str, replace_all: bool) -> Result<Vec<usize>, String> {
    if old.is_empty() {
        return Err("`old` is empty. To add text, quote a line beside the place; or use write_file.".to_owned());
    }
    if old == new {
        return Err("`old` and `new` are the same.".to_owned());
    }
    let starts: Vec<_> = text.match_indices(old).map(|(start, _)| start).collect();
    // Two are enough to refuse, and finding all that overlap can take quadratic time.
    let overlapping = |start: &usize| {
        let next = text.ceil_char_boundary(start + 1);
        text[next..].find(old).map(|offset| next + offset)
    };
    let candidates = match starts.as_slice() {
        [] => return Err(miss::explain(text, old, new)),
        _ if replace_all => return Ok(starts),
        [only] => successors(Some(*only), overlapping).take(2).collect(),
        _ => starts,
    };
    if candidates.len() == 1 {
        return Ok(candidates);
    }
    Err(format!(
        "`old` occurs {} times. Quote more of the lines around the one you mean, or set replace_all.\n{}",
        candidates.len(),
        places(text, &candidates)
    ))
}

/// `starts` and `length` measure the text as it is shown. Lines that are added end like the first that is replaced.
fn replace(text: &str, starts: &[usize], length: usize, new: &str) -> String {
    let bom = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let crlfs: Vec<_> = text[bom..].match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let stored = |shown: usize| bom + shown + crlfs.partition_point(|crlf| *crlf < shown);
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();

    let mut edited = String::new();
    let mut done = 0;
    for shown in starts {
        let start = stored(*shown);
        let line_end = line_ends.get(line_ends.partition_point(|end| *end < start)).or(line_ends.last());
        edited += &text[done..start];
        done = stored(shown + length);
        let usual = if line_end.is_some_and(|end| text[..*end].ends_with('\r')) { "\r\n" } else { "\n" };
        edited += &endings::restored(&text[start..done], new, usual);
    }
    edited + &text[done..]
}

/// The first line of each of the first few places.
fn places(text: &str, starts: &[usize]) -> String {
    let mut numbers: Vec<_> = starts.iter().take(PLACES).map(|start| line_at(text, *start)).collect();
    numbers.dedup();
    let mut lines: Vec<_> =
        numbers.into_iter().map(|number| passage(text, number.saturating_sub(2)..=number + 1)).collect();
    if starts.len() > PLACES {
        lines.push(format!("[{} not shown]", count(starts.len() - PLACES, "more place")));
    }
    lines.join("\n--\n")
}
