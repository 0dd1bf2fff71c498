//! Finds the lines that match a regular expression.

use std::path::{Path, PathBuf};

use cap_std::fs::FileType;
use ignore::gitignore::GitignoreBuilder;
use regex::RegexBuilder;

use super::access::{Root, shown};
use super::{Hit, MAX_FILE_BYTES, Matches, Query, Result, WorkspaceError};
use forgecrew_domain::decoding::{lossy_text_of, text_of};
use forgecrew_git::is_binary;
use forgecrew_git::paths::is_git_name;

/// How much of a long line is kept, in bytes, and how much of that comes before the match.
const EXCERPT: usize = 240;
const LEAD: usize = 80;

type Files = Vec<(PathBuf, FileType)>;

pub fn search(root: &Root, project: Files, query: &Query) -> Result<Matches> {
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

/// The files that a path or a glob stands for. An ignored file or folder is searched when it is named.
fn narrow(root: &Root, mut project: Files, wanted: &str) -> Result<Files> {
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
    if line.len() <= EXCERPT {
        return line.to_owned();
    }
    let start = line.floor_char_boundary(match_start.saturating_sub(LEAD));
    let end = line.floor_char_boundary(start + EXCERPT);
    let cut = |part: &str| match part.chars().count() {
        0 => String::new(),
        count => format!("[{count} characters cut]"),
    };
    format!("{}{}{}", cut(&line[..start]), &line[start..end], cut(&line[end..]))
}
