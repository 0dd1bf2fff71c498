//! What the tests of other crates need of this one.

use std::path::PathBuf;

use crate::workspace::Folder;
use forgecrew_git::testing::Project;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Makes a workspace on the project's HEAD, and returns it with its path.
pub fn workspace_of(project: &Project) -> (Folder, PathBuf) {
    let (base, tree) = project.head();
    let folder = project.temp.path().join("workspace");
    (
        Folder::create(&folder, &project.mirror, &base, &tree, &Default::default()).expect("it can be checked out"),
        folder,
    )
}

/// Parses `input`, and asserts that a message which was read is sent on as the same message.
pub fn reads_back<T: Serialize + DeserializeOwned>(input: &[u8]) -> Option<T> {
    let message: T = serde_json::from_slice(input).ok()?;
    let sent = serde_json::to_value(&message).expect("it can be sent");
    let again: T = serde_json::from_str(&sent.to_string()).expect("it can be read again");
    assert_eq!(serde_json::to_value(again).ok(), Some(sent));
    Some(message)
}
