//! The files from which a repository's image is built, and the name that they give it. All functions here block.

use std::path::PathBuf;

use crate::SandboxError;
use crate::executor::docker::image::{CONTEXT, DOCKERFILE, MAX_CONTEXT_BYTES};
use crate::layout::SandboxLayout;
use forgecrew_domain::environment::{BUILT, Build, Segment};
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::ids::short_hash;
use forgecrew_git::{Entry, Mirror, Mode};

/// The same files give the same name, so an image is built once.
pub(crate) fn image_name(mirror: &Mirror, repo: &Segment, build: &Build) -> Result<String, SandboxError> {
    let hashed = |text: String| short_hash(text, 16);
    let inputs = format!("{:?}", (files(mirror, build)?, &build.args, &build.target));
    Ok(format!("{BUILT}{}:{}", hashed(repo.to_string()), hashed(inputs)))
}

/// Writes the files to build from as an archive in the sandbox's folder, where a broker can read it too.
pub(crate) fn write_archive(mirror: &Mirror, build: &Build, layout: &SandboxLayout) -> Result<(), SandboxError> {
    let file = layout.0.join(CONTEXT);
    let content_of = mirror.contents()?;
    let mut size = 0;
    let mut archive = tar::Builder::new(std::fs::File::create(&file).map_err(SandboxError::files("write", &file))?);
    for (path, entry) in files(mirror, build)? {
        let content = content_of(path.as_ref(), &entry)?;
        let mut header = tar::Header::new_gnu();
        size += content.len();
        if size > MAX_CONTEXT_BYTES {
            return Err(SandboxError::Refused(format!(
                "`{}` would be built from more than {} MB. Leave files out with a `.dockerignore`.",
                build.dockerfile,
                MAX_CONTEXT_BYTES / 1_000_000
            )));
        }
        header.set_mode(if entry.mode == Mode::File { 0o644 } else { 0o755 });
        header.set_size(if entry.mode == Mode::Link { 0 } else { content.len() as u64 });
        let added = if entry.mode == Mode::Link {
            header.set_entry_type(tar::EntryType::Symlink);
            archive.append_link(&mut header, path, &*String::from_utf8_lossy(&content))
        } else {
            archive.append_data(&mut header, path, content.as_slice())
        };
        added.map_err(SandboxError::files("write", &file))?;
    }
    archive.finish().map_err(SandboxError::files("write", &file))
}

/// Lists the files to build from, by their paths in the context.
///
/// A Dockerfile that copies nothing gets no other file, so its image keeps its name from commit to commit.
fn files(mirror: &Mirror, build: &Build) -> Result<Vec<(PathBuf, Entry)>, SandboxError> {
    let Build { tree, dockerfile, context, .. } = build;
    let entries = mirror.entries(tree)?;
    let dockerfile_entry = match entries.get(&PathBuf::from(dockerfile)) {
        Some(entry) if matches!(entry.mode, Mode::File | Mode::Executable) => *entry,
        _ => return Err(SandboxError::Refused(format!("The default branch has no file `{dockerfile}` to build."))),
    };
    let text = |path: &str| mirror.read(tree, path).map(Option::unwrap_or_default);
    let needs_files = copies_from_context(&text(dockerfile)?);
    let ignored = parse_dockerignore(&text(&format!("{context}.dockerignore"))?);

    let mut files = Vec::new();
    if needs_files {
        for (path, entry) in &entries {
            let Ok(path) = path.strip_prefix(context) else { continue };
            if entry.mode != Mode::Submodule && !ignored.matches(&path.to_string_lossy()) {
                files.push((path.to_owned(), *entry));
            }
        }
    }
    files.push((DOCKERFILE.into(), dockerfile_entry));
    Ok(files)
}

fn copies_from_context(dockerfile: &str) -> bool {
    let mut lines = dockerfile.lines().map(|line| line.trim_start().to_uppercase());
    lines.any(|line| (line.starts_with("COPY") || line.starts_with("ADD")) && !line.contains("--FROM="))
}

fn parse_dockerignore(text: &str) -> Patterns {
    // Unlike git's, Docker's patterns all start from the root.
    let anchored = |line: &str| {
        let (sign, path) = line.strip_prefix('!').map_or(("", line), |path| ("!", path));
        format!("{sign}/{}", path.trim_start_matches("./").trim_matches('/'))
    };
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let patterns: Vec<_> = lines.map(anchored).filter(|pattern| Patterns::check(pattern).is_ok()).collect();
    Patterns::new(&patterns)
}
