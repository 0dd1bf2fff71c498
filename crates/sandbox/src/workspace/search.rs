//! Finds the lines that match a regular expression.

use std::path::{Path, PathBuf};

use cap_std::fs::FileType;
use ignore::gitignore::GitignoreBuilder;
use regex::RegexBuilder;

use super::access::{WorkspaceRoot, shown};
use super::{Hit, MAX_FILE_BYTES, Matches, Query, Result, WorkspaceError};
use forgecrew_domain::decoding::{lossy_text_of, text_of};
use forgecrew_git::is_binary;
use forgecrew_git::paths::is_git_name;

/// A long line is cut down to an excerpt of this size around the match.
const EXCERPT_BYTES: usize = 240;
const BYTES_BEFORE_MATCH: usize = 80;

type Files = Vec<(PathBuf, FileType)>;

pub(crate) fn search(root: &WorkspaceRoot, project: Files, query: &Query) -> Result<Matches> {
    let regex = RegexBuilder::new(&query.pattern).case_insensitive(query.ignore_case).build();
    let regex = regex.map_err(|error| WorkspaceError::BadPattern(error.to_string()))?;
    let files = match &query.path {
        Some(path) => narrow(root, project, path)?,
        None => project,
    };
    let mut matches = Matches::default();
    for (path, _) in files.iter().filter(|(_, kind)| kind.is_file()) {
        let content = match root.read(path, MAX_FILE_BYTES) {
            Ok(content) if !is_binary(&content) || text_of(&content).is_some() => content,
            Err(WorkspaceError::FileTooLarge { path, .. }) => {
                matches.too_large.push(path);
                continue;
            }
            _ => continue,
        };
        matches.files_searched += 1;
        for (line, text) in (1..).zip(lossy_text_of(&content).lines()) {
            let Some(found) = regex.find(text) else { continue };
            matches.total += 1;
            if matches.hits.len() < query.max_hits {
                matches.hits.push(Hit { path: shown(path), line, text: excerpt(text, found.start()) });
            }
        }
    }
    Ok(matches)
}

/// Returns the files that a path or a glob stands for. An ignored file or folder is searched when it is named.
fn narrow(root: &WorkspaceRoot, mut project: Files, wanted: &str) -> Result<Files> {
    let path = root.resolve(Path::new(wanted))?;
    match root.kind(&path) {
        Ok(kind) if kind.is_dir() => {
            project.retain(|(file, _)| file.starts_with(&path));
            if project.is_empty() {
                project = root.descendants(&path);
                project.retain(|(file, _)| !file.iter().any(is_git_name));
            }
        }
        Ok(kind) => project = vec![(path, kind)],
        Err(_) if wanted.contains(['*', '?', '[', '{']) => {
            let glob = GitignoreBuilder::new(".").add_line(None, wanted).and_then(|builder| builder.build());
            let glob =
                glob.map_err(|error| WorkspaceError::BadGlob { glob: wanted.into(), reason: error.to_string() })?;
            // A leading `!` asks for the files that do not match.
            let inverted = wanted.starts_with('!');
            project.retain(|(file, _)| glob.matched_path_or_any_parents(file, false).is_none() == inverted);
        }
        Err(error) => return Err(error),
    }
    Ok(project)
}

fn excerpt(line: &str, match_start: usize) -> String {
    if line.len() <= EXCERPT_BYTES {
        return line.to_owned();
    }
    let start = line.floor_char_boundary(match_start.saturating_sub(BYTES_BEFORE_MATCH));
    let end = line.floor_char_boundary(start + EXCERPT_BYTES);
    let cut = |part: &str| match part.chars().count() {
        0 => String::new(),
        count => format!("[{count} characters cut]"),
    };
    format!("{}{}{}", cut(&line[..start]), &line[start..end], cut(&line[end..]))
}
