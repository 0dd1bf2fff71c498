//! `read_file`: a file's lines, or a folder's entries.

use super::lines::{count, fitting, numbered};
use super::{ToolError, ToolResult};
use forgecrew_domain::decoding::{lossy_text_of, text_of};
use forgecrew_git::is_binary;
use forgecrew_sandbox::workspace::{Content, Workspace};

/// This many lines are shown when no end is given. More would mostly be paid for and not read.
const PAGE_LINES: usize = 400;

pub(crate) async fn read(
    workspace: &dyn Workspace,
    path: &str,
    start: Option<usize>,
    end: Option<usize>,
    limit: usize,
) -> ToolResult {
    let first = start.unwrap_or(1).max(1);
    let page = Page { first, last: end.unwrap_or(first.saturating_add(PAGE_LINES - 1)), limit };
    match workspace.read(path).await? {
        Content::Folder(names) if names.is_empty() => Ok(format!("`{path}` is an empty folder.")),
        Content::Folder(names) => {
            let listing = page.of(names.iter().map(String::as_str), |_, name| name.to_owned())?;
            Ok(format!("`{path}` is a folder:\n{listing}"))
        }
        Content::File(bytes) if is_binary(&bytes) && text_of(&bytes).is_none() => Err(ToolError::Refused(format!(
            "`{path}` is a binary file of {}. Use a command such as `file` or `od` on it.",
            count(bytes.len(), "byte")
        ))),
        Content::File(bytes) => {
            let mut shown = match &*lossy_text_of(&bytes) {
                "" => format!("`{path}` is empty."),
                text => page.of(text.lines(), numbered)?,
            };
            if text_of(&bytes).is_none() {
                shown +=
                    "\n[The file is not UTF-8: \u{fffd} stands for other bytes, and only a command can change it.]";
            } else if str::from_utf8(&bytes).is_err() {
                shown += "\n[The file is in UTF-16, and only a command can change it.]";
            }
            Ok(shown)
        }
    }
}

struct Page {
    first: usize,
    last: usize,
    limit: usize,
}

impl Page {
    fn of<'a>(&self, lines: impl Iterator<Item = &'a str> + Clone, show: impl Fn(usize, &str) -> String) -> ToolResult {
        let Self { first, last, limit } = *self;
        let total = lines.clone().count();
        if first > total {
            return Err(ToolError::Refused(format!("start_line is {first}, but the last line is {total}.")));
        }
        if last < first {
            return Err(ToolError::Refused(format!("end_line ({last}) must not be less than start_line ({first}).")));
        }
        let mut shown = fitting((1..=last).zip(lines).skip(first - 1).map(|(number, line)| show(number, line)), limit);
        let next = first + shown.len();
        if next <= total {
            shown.push(format!("[Lines {first} to {} of {total}. Read on with start_line={next}.]", next - 1));
        } else if first > 1 {
            shown.push(format!("[Lines {first} to {total} of {total}.]"));
        }
        Ok(shown.join("\n"))
    }
}
