//! Rules for paths that hold alike in a git tree and in a folder.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

/// Linux follows no more links than this in one path.
const MAX_LINKS: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub enum Unresolved {
    Outside,
    Loop,
}

/// Returns the path from the root to which `path` leads, with no `..` and no link left in it. It need not exist.
/// `target_of` gives a link's target, and `None` for anything else.
pub fn resolve(path: &Path, target_of: impl Fn(&Path) -> Option<PathBuf>) -> Result<PathBuf, Unresolved> {
    let mut path = path.to_owned();
    'links: for _ in 0..=MAX_LINKS {
        let mut resolved = PathBuf::new();
        let mut rest = path.components();
        while let Some(component) = rest.next() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if resolved.pop() => {}
                Component::Normal(name) => {
                    if let Some(target) = target_of(&resolved.join(name)) {
                        path = resolved.join(target).join(rest.as_path());
                        continue 'links;
                    }
                    resolved.push(name);
                }
                _ => return Err(Unresolved::Outside),
            }
        }
        return Ok(resolved);
    }
    Err(Unresolved::Loop)
}

/// Whether some file system takes this name for `.git`. Git refuses such names in a tree.
pub fn is_git_name(name: &OsStr) -> bool {
    let name: String = name.to_string_lossy().chars().filter(|character| !is_ignored_on_macos(*character)).collect();
    name.split('\\').any(|part| {
        let on_windows = part.split(':').next().unwrap_or(part).trim_end_matches(['.', ' ']);
        on_windows.eq_ignore_ascii_case(".git") || on_windows.eq_ignore_ascii_case("git~1")
    })
}

fn is_ignored_on_macos(character: char) -> bool {
    matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}
