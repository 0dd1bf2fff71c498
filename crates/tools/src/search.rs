//! `search`: the lines that match a regular expression.

use super::lines::{MAX_LINE_BYTES, count, fitting, numbered};
use super::{ToolError, ToolResult};
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_sandbox::workspace::{Content, Hit, Matches, Query, Workspace, WorkspaceError};

const MAX_HITS: usize = 200;
const MAX_PASSAGES: usize = 20;
const MAX_CONTEXT: usize = 20;
const MAX_HITS_PER_PASSAGE: usize = 4;
const MAX_CAUSES: usize = 3;

pub(crate) async fn search(
    workspace: &dyn Workspace,
    pattern: &str,
    path: Option<&str>,
    ignore_case: bool,
    context: usize,
    limit: usize,
) -> ToolResult {
    let max_hits = if context == 0 { MAX_HITS } else { MAX_PASSAGES };
    let query = Query { pattern: pattern.to_owned(), ignore_case, path: path.map(str::to_owned), max_hits };
    let matches = match workspace.search(query.clone()).await {
        Err(WorkspaceError::BadPattern(reason)) => {
            let literal = regex::escape(pattern);
            return Err(ToolError::Refused(format!("{reason}\nTo find this text as it is, search for `{literal}`.")));
        }
        matches => matches?,
    };
    // Matches whose context lines touch or overlap are shown as one passage.
    let context = context.min(MAX_CONTEXT);
    let meet = |one: &Hit, next: &Hit| context > 0 && one.path == next.path && next.line - one.line <= 2 * context;
    let groups: Vec<_> = matches.hits.chunk_by(meet).flat_map(|group| group.chunks(MAX_HITS_PER_PASSAGE)).collect();
    let mut passages = Vec::new();
    for group in &groups {
        if context == 0 {
            let hit = &group[0];
            passages.push(format!("{}:{}:{}", hit.path, hit.line, hit.text));
        } else {
            passages.push(with_context(workspace, group, context).await?);
        }
    }
    let mut lines = fitting(passages.into_iter(), limit);
    let shown: usize = groups[..lines.len()].iter().map(|group| group.len()).sum();
    if lines.is_empty() {
        lines.push(no_match(workspace, query, &matches).await);
    } else if shown < matches.total {
        lines.push(format!(
            "[The first {} of {} matching lines. Narrow the pattern or the path.]",
            shown, matches.total
        ));
    }
    if let Some((first, others)) = matches.too_large.split_first() {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {}", count(others.len(), "other file")) };
        lines.push(format!("[Too large to search: `{first}`{others}. Use `grep`.]"));
    }
    lines.extend(matches.unavailable.iter().take(MAX_CAUSES).map(|cause| format!("[{cause}]")));
    Ok(lines.join("\n"))
}

/// Shows `hits` with the lines around them. There must be at least one, and all must be in the same file.
async fn with_context(workspace: &dyn Workspace, hits: &[Hit], context: usize) -> ToolResult {
    let Hit { path, line: first, .. } = &hits[0];
    let last = hits[hits.len() - 1].line;
    let bytes = match workspace.read(path).await {
        Ok(Content::File(bytes)) => bytes,
        Ok(Content::Folder(_)) | Err(WorkspaceError::Unavailable(_)) => return Ok(format!("{path}:{first}")),
        Err(error) => return Err(error.into()),
    };
    let text = lossy_text_of(&bytes);
    let heading = |hit: &Hit| match text.lines().nth(hit.line - 1) {
        // The passage shows only the start of a long line.
        Some(whole) if whole.len() > MAX_LINE_BYTES => format!("{path}:{}:{}\n", hit.line, hit.text),
        _ => format!("{path}:{}\n", hit.line),
    };
    let around = (1..=last + context).zip(text.lines()).skip(first.saturating_sub(context + 1));
    let lines: Vec<_> = around.map(|(number, line)| numbered(number, line)).collect();
    Ok(hits.iter().map(heading).collect::<String>() + &lines.join("\n"))
}

/// Says what was searched, and whether a likely variant of the query finds something.
async fn no_match(workspace: &dyn Workspace, query: Query, matches: &Matches) -> String {
    if matches.files_searched == 0 {
        return format!("`{}` covers no text file that can be searched.", query.path.as_deref().unwrap_or("."));
    }
    let finds = async |variant| workspace.search(variant).await.is_ok_and(|matches| matches.total > 0);
    let literal = regex::escape(&query.pattern);
    let hint = if query.pattern.contains('\n') || query.pattern.contains("\\n") {
        "A pattern is matched against one line at a time.".to_owned()
    } else if literal != query.pattern && finds(Query { pattern: literal.clone(), ..query.clone() }).await {
        format!("The pattern is a regular expression; the plain text is found by `{literal}`.")
    } else if !query.ignore_case && finds(Query { ignore_case: true, ..query }).await {
        "There are matches with ignore_case.".to_owned()
    } else {
        "Git-ignored files are searched only when `path` names them or their folder.".to_owned()
    };
    format!("No match in {}. {hint}", count(matches.files_searched, "file"))
}
