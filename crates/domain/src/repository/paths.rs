//! Paths within a repository.

/// Resolves `path`, which starts from `folder`, to a path from the repository's root. Returns `None` if it leads out.
pub fn normalised_path(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
