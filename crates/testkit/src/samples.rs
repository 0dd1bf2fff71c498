//! Deliveries that real forges sent, from the folder that `FORGECREW_TEST_SHARED` names.

use std::path::Path;

use super::util::required;

pub struct Sample {
    /// Such as `issues/opened.2`.
    pub name: String,
    /// As its header names it.
    pub event: String,
    pub body: Vec<u8>,
}

/// Of `github` or `gitlab`, by name.
pub fn samples(forge: &str) -> Vec<Sample> {
    let folder = Path::new(&required("FORGECREW_TEST_SHARED")).join(format!("fixtures/{forge}/webhooks"));
    let files = ignore::WalkBuilder::new(&folder).standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten();
    let read = |file: ignore::DirEntry| {
        let name = file.path().strip_prefix(&folder).ok()?.to_str()?.strip_suffix(".json")?.to_owned();
        let event = name.split('/').next()?;
        let words: Vec<_> = event.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let event = if forge == "gitlab" { words.join(" ") } else { event.into() };
        Some(Sample { name, event, body: std::fs::read(file.path()).unwrap() })
    };
    let samples: Vec<_> = files.filter_map(read).collect();
    assert!(samples.len() > 50);
    samples
}
