//! Checkouts as CI makes them, and changes that are hard to read.

use std::fs;

use super::{token, with_settings};
use crate::support::project::Project;

#[tokio::test]
async fn a_shallow_clone_of_a_merge_with_a_detached_head_is_checked() {
    let desk = with_settings("", &[]).await;
    desk.project.commit(&[("early.txt", "")]);
    desk.project.commit(&[("env.sh", &token())]);
    desk.project.git(&["switch", "trunk"]);
    desk.project.commit(&[("meanwhile.txt", "")]);
    desk.project.git(&["switch", "--create", "merged"]);
    desk.project.git(&["merge", "--no-edit", "work"]);
    let (clone, url) = (Project::new(&[]), format!("file://{}", desk.repo()));
    let fetch = |refspec| clone.git(&["fetch", "--depth=1", &url, refspec]);
    let gate = async || desk.bot.cli(&["gate", "--repo", clone.path().to_str().unwrap(), "--base", "trunk"]).await;
    fetch("merged");
    clone.git(&["switch", "--detach", "FETCH_HEAD"]);

    gate().await.says(2, &["`trunk`", "git fetch"]);

    fetch("trunk:refs/remotes/origin/trunk");
    gate().await.says(1, &["2 files", "env.sh:1: GitHub token", "The clone is shallow"]);
}

#[tokio::test]
async fn what_the_base_has_gained_meanwhile_is_not_part_of_the_change() {
    let desk = with_settings("", &[]).await;
    desk.project.commit(&[("NEWS", "")]);
    desk.project.git(&["switch", "trunk"]);
    desk.project.commit(&[("a", ""), ("b", "")]);
    desk.project.git(&["switch", "work"]);
    fs::write(desk.project.path().join("test.sh"), "exit 1").unwrap();

    desk.gate(&[]).await.says(0, &["1 file,", "will not see your uncommitted changes"]);
}

#[tokio::test]
async fn an_unknown_base_or_gate_is_bad_usage() {
    let desk = with_settings("", &[]).await;

    desk.bot.cli(&["gate", "--repo", desk.repo(), "--base", "mian"]).await.says(2, &["`mian`"]);
    desk.gate(&["--skip", "reveiw"]).await.says(2, &["`reveiw`"]);
    desk.gate(&[]).await.says(0, &["HEAD changes nothing"]);
}

#[tokio::test]
async fn a_binary_file_is_scanned_and_a_huge_change_is_refused() {
    let desk = with_settings("", &[]).await;

    let binary = desk.propose(&[("image.bin", &format!("\0\0{}\0", token()))]).await;
    assert_eq!(binary.findings("secrets"), ["image.bin:0 github-token"]);

    desk.start_again();
    let huge = desk.propose(&[("data.txt", &"a".repeat(200_000_001))]).await;
    huge.says(1, &["200 MB", "data.txt"]);
    assert_eq!(huge.last_json()["passed"], false);
}
