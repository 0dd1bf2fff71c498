//! The map of a repository's files that an agent starts with.

use std::collections::BTreeMap;

use forgecrew_domain::chat::Model;
use forgecrew_domain::text::Text;

use super::MAP;

const NAMES_PER_FOLDER: usize = 60;

/// A line for each folder with its files. Where that is too long, deep folders give way to shallow ones.
pub fn file_map(files: &[String], model: Option<&Model>) -> Text {
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in files {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        folders.entry(folder).or_default().push(name);
    }
    let mut by_depth: Vec<_> = folders.iter().collect();
    by_depth.sort_by_key(|(folder, _)| (**folder != ".", folder.matches('/').count()));

    let mut room = MAP.bytes(model);
    let mut lines = BTreeMap::new();
    let mut hidden = 0;
    for (folder, names) in by_depth {
        let shown = names.len().min(NAMES_PER_FOLDER);
        let more = if shown < names.len() { format!(" and {} more", names.len() - shown) } else { String::new() };
        let full = format!("{folder}/: {}{more}", names[..shown].join(", "));
        let brief = format!("{folder}/: {} files", names.len());
        match [full, brief].into_iter().find(|line| line.len() < room) {
            Some(line) => {
                room -= line.len() + 1;
                lines.insert(*folder, line);
            }
            None => hidden += names.len(),
        }
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    if hidden > 0 {
        lines.push(format!("({hidden} more files in other folders)"));
    }
    lines.join("\n").into()
}
