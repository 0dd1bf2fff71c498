//! `write_file`: creates a file, or replaces all of it.

use super::lines::{BOM, count};
use super::{ToolError, ToolResult, endings};
use forgecrew_sandbox::workspace::{Content, ExclusionReason, Workspace, Written};

pub(crate) async fn write(workspace: &dyn Workspace, path: &str, content: &str) -> ToolResult {
    // A model is shown neither line endings nor a BOM, so it cannot be asked to repeat them.
    let before = match workspace.read(path).await {
        Ok(Content::File(bytes)) => String::from_utf8(bytes).map_err(|_| {
            ToolError::Refused(format!(
                "`{path}` was not changed: it is not UTF-8 text, so writing it would corrupt what you did not mean \
                 to change. Use a command that keeps its encoding, or delete it first."
            ))
        })?,
        _ => String::new(),
    };
    let is_mostly_crlf = 2 * before.matches("\r\n").count() > before.matches('\n').count();
    let to_crlf = is_mostly_crlf && content.contains('\n') && !content.contains('\r');
    let mut text = if content.contains('\r') {
        content.to_owned()
    } else {
        endings::restored(before.trim_start_matches(BOM), content, if to_crlf { "\r\n" } else { "\n" })
    };
    if before.starts_with(BOM) && !text.starts_with(BOM) {
        text.insert_str(0, BOM);
    }

    let written = workspace.write(path, text.into_bytes()).await?;
    Ok(format!(
        "{} `{path}` ({}{}).{}",
        if written.created { "Created" } else { "Replaced" },
        count(content.lines().count(), "line"),
        if to_crlf { ", with CRLF line endings as before" } else { "" },
        warning(&written)
    ))
}

/// Returns a sentence for a file that checkpoints leave out, and nothing for any other.
pub(crate) fn warning(written: &Written) -> String {
    let reason = match written.exclusion {
        None => return String::new(),
        Some(ExclusionReason::Ignored) => "a .gitignore covers it. If it belongs in the change, edit that .gitignore",
        Some(ExclusionReason::CacheOrPackages) => "it counts as a tool's cache or an installed package",
        Some(ExclusionReason::MadeBySetup) => "the setup commands made it or its folder",
        Some(ExclusionReason::InSubmodule) => "it is inside a submodule",
    };
    format!(" This file will not be published: {reason}.")
}
