//! Whether the paths in a plain sequence of commands stay inside the workspace.

use std::collections::BTreeSet;

use super::Context;
use super::script::{Connector, ScriptStep};
use super::word::Word;

/// Each `cd` that may fail doubles the folders that a later command may run in.
const MAX_FOLDERS: usize = 16;
/// How many letters of `-abcVALUE` may be options.
const LONGEST_CLUSTER: usize = 8;

/// A path from the workspace's root.
type Path<'a> = Vec<&'a str>;

/// The first word that may name something outside the workspace.
pub(crate) fn first_outside<'a>(steps: &'a [ScriptStep], context: &Context) -> Option<&'a Word> {
    // Where the shell may be if the `&&` chain so far has succeeded, and where it may be at all.
    let mut here = BTreeSet::from([Path::new()]);
    let mut anywhere = here.clone();
    for (at, step) in steps.iter().enumerate() {
        if matches!(step.connector, Connector::Then | Connector::Or) {
            here.clone_from(&anywhere);
        }
        let stays = |word: &Word, path: &str| {
            path == "/dev/null" || here.iter().all(|folder| resolve(folder, path, word.is_glob, context).is_some())
        };
        let mut words = step.words.iter().chain(&step.files);
        if let Some(word) = words.find(|word| word.is_unknown() || !paths_in(&word.text).all(|path| stays(word, path)))
        {
            return Some(word);
        }

        let Some((first, arguments)) = step.words.split_first() else { continue };
        if matches!(first.text.as_str(), "cd" | "pushd" | "popd") {
            let [target] = arguments else { return Some(first) };
            if target.is_glob || target.text.starts_with(['-', '+']) || anywhere.len() > MAX_FOLDERS {
                return Some(target);
            }
            let moved: BTreeSet<_> =
                here.iter().filter_map(|from| resolve(from, &target.text, false, context)).collect();
            // After `||` a `cd` may be passed over, and in a pipeline it moves only a subshell.
            let is_piped = steps.get(at + 1).is_some_and(|next| next.connector == Connector::Pipe);
            if matches!(step.connector, Connector::Then | Connector::And) && !is_piped {
                here.clear();
            }
            here.extend(moved.iter().cloned());
            anywhere.extend(moved);
        }
    }
    None
}

/// Whatever in an argument a program might take for a path: all of it, the value of `--flag=`
/// or `-Ivalue`, a member of a list.
fn paths_in(argument: &str) -> impl Iterator<Item = &str> {
    let letters = argument.strip_prefix('-').unwrap_or_default();
    let cluster = letters.bytes().take(LONGEST_CLUSTER).take_while(u8::is_ascii_alphabetic).count();
    let attached = (1..=cluster).map(move |at| &letters[at..]);
    let value = argument.split_once('=').map(|(_, value)| value);
    [argument].into_iter().chain(value).chain(attached).chain(argument.split(['=', ':', ',', '@']))
}

/// Resolves `path` from `folder`. Returns `None` if it leaves the workspace at any point on its way.
fn resolve<'a>(folder: &Path<'a>, path: &'a str, is_glob: bool, context: &Context) -> Option<Path<'a>> {
    if path.starts_with('~') {
        return None;
    }
    let mut rest = parts(path);
    let mut resolved = folder.clone();
    if path.starts_with('/') {
        resolved.clear();
        if !parts(context.workspace).all(|part| rest.next() == Some(part)) {
            return None;
        }
    }
    for part in rest {
        if part == ".." {
            resolved.pop()?;
            continue;
        }
        // Before version 5.2, bash lets `.*` match `..`.
        if is_glob && part.starts_with('.') && may_name(part, "..") {
            return None;
        }
        resolved.push(part);
        let is_link = |link: &String| {
            parts(link).count() == resolved.len() && parts(link).zip(&resolved).all(|(name, part)| may_name(part, name))
        };
        if context.links_out.iter().any(is_link) {
            return None;
        }
    }
    Some(resolved)
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Whether a glob may match a name. It errs towards yes: only what stands before the pattern's first wildcard and
/// after its last must agree, and in any letter case, as on macOS.
fn may_name(pattern: &str, name: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let name = name.to_lowercase();
    let wildcards = ['*', '?', '[', ']'];
    match (pattern.split_once(wildcards), pattern.rsplit_once(wildcards)) {
        (Some((start, _)), Some((_, end))) => name.starts_with(start) && name.ends_with(end),
        _ => pattern == name,
    }
}
