//! Takes in the default branch's documents and the attached folders, and of those only what has changed.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{chunks, passages};
use forgecrew_domain::decoding;
use forgecrew_domain::ids::{RepoKey, TreeId};
use forgecrew_domain::knowledge::Passage;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_git::{Mirror, Mode, RepoError};
use forgecrew_store::{DOCUMENTS, Source, Store, StoreError};

const LARGEST_FILE: usize = 1 << 20;
const MOST_FILES_IN_A_FOLDER: usize = 20_000;
const FILES_AT_ONCE: usize = 100;
/// Other writers wait for each transaction, and a lease for its renewal.
const BYTES_AT_ONCE: usize = 1 << 20;
const ENDINGS: [&str; 9] = ["md", "mdx", "markdown", "rst", "txt", "adoc", "asciidoc", "org", "textile"];
const NAMES: [&str; 5] = ["readme", "changelog", "contributing", "news", "hacking"];
const OTHERS_FOLDERS: [&str; 3] = ["node_modules", "vendor", "third_party"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Reading,
    Embedding,
}

/// A watcher is called with the number of items that are done, and their total.
pub(crate) type Watcher<'a> = &'a (dyn Fn(Stage, usize, usize) + Sync);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: String,
    pub why: String,
}

pub(crate) struct IndexUpdate<'a> {
    pub store: &'a Store,
    pub repo: &'a RepoKey,
    pub scrubber: &'a Scrubber,
    pub watcher: Watcher<'a>,
}

fn is_a_document(path: &Path) -> bool {
    let lower = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = lower(path.file_stem());
    let ending = lower(path.extension());
    let is_a_list = ending == "txt" && (stem == "cmakelists" || lower(Some(path.as_os_str())).contains("requirements"));
    let is_ours = !path.iter().any(|part| OTHERS_FOLDERS.iter().any(|it| part == *it));
    is_ours
        && !is_a_list
        && (ENDINGS.contains(&ending.as_str()) || (ending.is_empty() && NAMES.contains(&stem.as_str())))
}

pub(crate) async fn update_documents<E>(
    index: &IndexUpdate<'_>,
    mirror: &Mirror,
    tree: &TreeId,
) -> Result<Vec<Skipped>, E>
where
    E: From<StoreError> + From<RepoError>,
{
    if index.store.index_stats(index.repo).await?.is_some_and(|stats| stats.tree == tree.as_str()) {
        return Ok(Vec::new());
    }
    let entries = mirror.entries(tree)?.into_iter();
    let files =
        entries.filter(|(path, entry)| matches!(entry.mode, Mode::File | Mode::Executable) && is_a_document(path));
    let files: Vec<_> = files
        .map(|(path, entry)| ListedFile {
            path: path.to_string_lossy().into_owned(),
            stamp: entry.id.to_string(),
            handle: entry,
        })
        .collect();
    let stamps = files.iter().map(|file| (format!("{DOCUMENTS}{}", file.path), file.stamp.clone())).collect();
    let read = |entries: &[_]| Ok(mirror.small_contents(entries, LARGEST_FILE)?.into_iter().map(Ok).collect());
    let skipped = update::<_, E>(index, DOCUMENTS, files, read).await?;
    index.store.mark_tree(index.repo, tree.as_str(), &stamps).await?;
    Ok(skipped)
}

/// Every text file counts here. A folder that this machine lacks is taken out, and named.
pub(crate) async fn update_folders(index: &IndexUpdate<'_>, folders: &[String]) -> Result<Vec<Skipped>, StoreError> {
    let mut files = Vec::new();
    let mut skipped = Vec::new();
    for folder in folders {
        let found: Vec<_> = files_in(Path::new(folder)).take(MOST_FILES_IN_A_FOLDER + 1).collect();
        let why = match found.len() {
            0 => "it is missing here, or empty".into(),
            1..=MOST_FILES_IN_A_FOLDER => {
                files.extend(found);
                continue;
            }
            _ => format!("it has more than {MOST_FILES_IN_A_FOLDER} files"),
        };
        skipped.push(Skipped { path: folder.clone(), why });
    }
    let read_one = |path: &PathBuf| {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes).filter(|bytes| bytes.len() <= LARGEST_FILE))
    };
    skipped.extend(
        update::<_, StoreError>(index, "folder/", files, |paths| Ok(paths.iter().map(read_one).collect())).await?,
    );
    Ok(skipped)
}

fn files_in(folder: &Path) -> impl Iterator<Item = ListedFile<PathBuf>> {
    let walk = ignore::WalkBuilder::new(folder).require_git(false).parents(false).git_global(false).build();
    walk.flatten().filter_map(move |file| {
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
        // A thread is not told where on the server the folder is.
        let path = file.path().strip_prefix(folder.parent()?).ok()?.to_string_lossy().into_owned();
        let stamp = format!("{:?} {}", metadata.modified().ok()?, metadata.len());
        Some(ListedFile { path, stamp, handle: file.into_path() })
    })
}

/// A file's bytes, or `None` if they are too many.
type Content = std::io::Result<Option<Vec<u8>>>;

struct ListedFile<Handle> {
    path: String,
    /// A file whose stamp has not changed is not read again.
    stamp: String,
    /// What it takes to read the file.
    handle: Handle,
}

async fn update<Handle: Clone, E: From<StoreError>>(
    index: &IndexUpdate<'_>,
    prefix: &str,
    mut files: Vec<ListedFile<Handle>>,
    read: impl Fn(&[Handle]) -> Result<Vec<Content>, E>,
) -> Result<Vec<Skipped>, E> {
    let mut known = index.store.stamps(index.repo, prefix).await?;
    let mut skipped = Vec::new();
    files.sort_by(|one, other| one.path.cmp(&other.path));
    files.dedup_by(|one, other| one.path == other.path);
    files.retain(|file| known.remove(&format!("{prefix}{}", file.path)).as_ref() != Some(&file.stamp));
    let gone: Vec<_> = known.into_keys().map(|name| Source { name, ..Source::default() }).collect();
    for batch in gone.chunks(FILES_AT_ONCE) {
        index.store.index_sources(index.repo, batch).await?;
    }
    for (done, batch) in (0..).step_by(FILES_AT_ONCE).zip(files.chunks(FILES_AT_ONCE)) {
        (index.watcher)(Stage::Reading, done, files.len());
        let contents = read(&batch.iter().map(|file| file.handle.clone()).collect::<Vec<_>>())?;
        let mut sources = Vec::new();
        let mut bytes = 0;
        for (ListedFile { path, stamp, .. }, content) in batch.iter().zip(contents) {
            let text = text_of(content).unwrap_or_else(|why| {
                skipped.push(Skipped { path: path.clone(), why });
                String::new()
            });
            let name = format!("{prefix}{path}");
            let passages =
                passages::cut(&index.scrubber.known(&text), &Passage { path: path.clone(), ..Passage::default() });
            sources.push(Source {
                chunks: chunks(index.repo, &name, passages),
                name,
                stamp: Some(stamp.clone()),
                ..Source::default()
            });
            bytes += text.len();
            if bytes > BYTES_AT_ONCE {
                index.store.index_sources(index.repo, &std::mem::take(&mut sources)).await?;
                bytes = 0;
            }
        }
        index.store.index_sources(index.repo, &sources).await?;
    }
    Ok(skipped)
}

fn text_of(content: Content) -> Result<String, String> {
    match content {
        Ok(Some(bytes)) => decoding::text_of(&bytes).map(String::from).ok_or("it is binary, or not UTF-8".into()),
        Ok(None) => Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20)),
        Err(error) => Err(format!("it cannot be read ({error})")),
    }
}
