//! The files from which a repository's image is built, and the name that they give it. All of it blocks.

use std::path::PathBuf;

use super::SandboxError;
use super::docker::image::{CONTEXT, DOCKERFILE, MOST_CONTEXT_BYTES};
use super::port::Layout;
use forgecrew_domain::environment::{BUILT, Build, Segment};
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::ids::short_hash;
use forgecrew_git::{Entry, Mirror, Mode};

/// The same files give the same name, so an image is built once.
pub fn name(mirror: &Mirror, repo: &Segment, build: &Build) -> Result<String, SandboxError> {
    let hashed = |text: String| short_hash(text, 16);
    let inputs = format!("{:?}", (files(mirror, build)?, &build.args, &build.target));
    Ok(format!("{BUILT}{}:{}", hashed(repo.to_string()), hashed(inputs)))
}

pub fn write_context(mirror: &Mirror, build: &Build, site: &Layout) -> Result<(), SandboxError> {
    let (file, content_of, mut size) = (site.0.join(CONTEXT), mirror.contents()?, 0);
    let mut archive = tar::Builder::new(std::fs::File::create(&file).map_err(SandboxError::files("write", &file))?);
    for (path, entry) in files(mirror, build)? {
        let (content, mut header) = (content_of(path.as_ref(), &entry)?, tar::Header::new_gnu());
        size += content.len();
        if size > MOST_CONTEXT_BYTES {
            return Err(SandboxError::Refused(format!(
                "`{}` would be built from more than {} MB. Leave files out with a `.dockerignore`.",
                build.dockerfile,
                MOST_CONTEXT_BYTES / 1_000_000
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

/// By their paths in the context. A Dockerfile that copies nothing gets nothing, and so outlasts other commits.
fn files(
    mirror: &Mirror,
    Build { tree, dockerfile, context, .. }: &Build,
) -> Result<Vec<(PathBuf, Entry)>, SandboxError> {
    let entries = mirror.entries(tree)?;
    let own = entries.get(&PathBuf::from(dockerfile)).filter(|it| matches!(it.mode, Mode::File | Mode::Executable));
    let own =
        *own.ok_or_else(|| SandboxError::Refused(format!("The default branch has no file `{dockerfile}` to build.")))?;
    let text = |path: &str| mirror.read(tree, path).map(Option::unwrap_or_default);
    let copies = text(dockerfile)?
        .lines()
        .map(|line| line.trim_start().to_uppercase())
        .any(|line| (line.starts_with("COPY") || line.starts_with("ADD")) && !line.contains("--FROM="));
    // Unlike git's, Docker's patterns all start from the root.
    let anchored = |line: &str| {
        let (sign, path) = line.strip_prefix('!').map_or(("", line), |path| ("!", path));
        format!("{sign}/{}", path.trim_start_matches("./").trim_matches('/'))
    };
    let ignore = text(&format!("{context}.dockerignore"))?;
    let lines = ignore.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let ignored = Patterns::new(&lines.map(anchored).filter(|it| Patterns::check(it).is_ok()).collect::<Vec<_>>());
    let inside = entries.iter().filter_map(|(path, entry)| Some((path.strip_prefix(context).ok()?.to_owned(), *entry)));
    let kept = inside
        .filter(|(path, entry)| copies && entry.mode != Mode::Submodule && !ignored.matches(&path.to_string_lossy()));
    Ok(kept.chain([(DOCKERFILE.into(), own)]).collect())
}
