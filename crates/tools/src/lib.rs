//! What the agents' file tools do. Their output is read by a model, so each failure says what to try next.

mod edit;
mod endings;
mod invisible;
mod lines;
pub mod mcp;
mod miss;
mod read;
mod search;
mod write;

use std::path::Path;

use forgecrew_domain::environment::in_workspace;
use forgecrew_domain::tool::{EditFile, FileTool, ReadFile, Search, WriteFile};
use forgecrew_sandbox::workspace::{Workspace, WorkspaceError};

const MAX_SUGGESTIONS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolOutput {
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("{0}")]
    Refused(String),
    #[error("{0}.")]
    Workspace(#[from] WorkspaceError),
}

type ToolResult = Result<String, ToolError>;

/// Carries out one call of a file tool. The output has at most `limit` bytes.
pub async fn perform(workspace: &dyn Workspace, tool: &FileTool, limit: usize) -> ToolOutput {
    let outcome = match tool {
        FileTool::Read(ReadFile { path, start_line, end_line }) => {
            read::read(workspace, relative(path), *start_line, *end_line, limit).await
        }
        FileTool::Write(WriteFile { path, content }) => write::write(workspace, relative(path), content).await,
        FileTool::Edit(EditFile { path, old, new, replace_all }) => {
            edit::edit(workspace, relative(path), old, new, replace_all.unwrap_or(false)).await
        }
        FileTool::Search(Search { pattern, path, ignore_case, context }) => {
            let path = path.as_deref().map(relative);
            let ignore_case = ignore_case.unwrap_or(false);
            search::search(workspace, pattern, path, ignore_case, context.unwrap_or(0), limit).await
        }
    };
    let is_error = outcome.is_err();
    let text = match outcome {
        Ok(text) => text,
        Err(ToolError::Workspace(WorkspaceError::NotFound(path))) => not_found(workspace, &path).await,
        Err(error @ ToolError::Workspace(WorkspaceError::FileTooLarge { .. })) => {
            format!("{error} Use a command such as `head`, `grep` or `sed` on it.")
        }
        Err(ToolError::Workspace(WorkspaceError::Unavailable(cause))) => cause,
        Err(error) => error.to_string(),
    };
    ToolOutput { text: truncated(text, limit), is_error }
}

fn relative(path: &str) -> &str {
    let path = Path::new(in_workspace(path));
    let inside = path.strip_prefix(".").unwrap_or(path);
    inside.to_str().filter(|path| !path.is_empty()).unwrap_or(".")
}

async fn not_found(workspace: &dyn Workspace, missing: &str) -> String {
    let files = workspace.list().await.unwrap_or_default();
    match near_names(&files, missing).as_slice() {
        [] => format!("`{missing}` does not exist. Read `.` or another folder to list it, or use search."),
        near => format!("`{missing}` does not exist. Did you mean `{}`?", near.join("`, `")),
    }
}

/// Finds files and folders with the same name elsewhere, or with a typo in the name. The nearest come first.
fn near_names<'a>(files: &'a [String], missing: &str) -> Vec<&'a str> {
    let missing = missing.to_lowercase();
    let missing_name = Path::new(&missing).file_stem().unwrap_or_default().to_string_lossy();
    let is_near = |path: &&str| {
        let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        strsim::osa_distance(&name, &missing_name) <= (missing_name.len() / 3).min(2)
    };
    let folders = files.iter().flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end]));
    let mut near: Vec<_> = files.iter().map(String::as_str).chain(folders).filter(is_near).collect();
    near.sort_by_cached_key(|path| (strsim::osa_distance(&path.to_lowercase(), &missing), *path));
    near.dedup();
    near.truncate(MAX_SUGGESTIONS);
    near
}

fn truncated(mut text: String, limit: usize) -> String {
    const NOTE: &str = "\n[The rest was cut.]";
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(NOTE.len())));
        text += &NOTE[..NOTE.len().min(limit)];
    }
    text
}

#[cfg(test)]
mod tests;
