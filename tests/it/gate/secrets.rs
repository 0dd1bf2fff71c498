//! The built-in secret scan.

use super::{token, with_settings};

#[tokio::test]
async fn a_secret_that_a_later_commit_removes_is_found_and_never_printed() {
    let desk = with_settings("", &[]).await;
    let leak = desk.project.commit(&[("env.sh", &format!("\nT={}\n", token()))]);

    let output = desk.propose(&[("env.sh", "T=\n")]).await;

    output.says(1, &[&format!("env.sh:2 in commit {}: GitHub token", &leak[..10]), "rewrite the branch's history"]);
    assert!(!format!("{output:?}").contains(&token()));
}

#[tokio::test]
async fn a_secret_in_a_commits_message_is_found() {
    let desk = with_settings("", &[]).await;
    desk.project.git(&["commit", "--allow-empty", "--message", &format!("Use {}", token())]);

    desk.propose(&[("NEWS", "")]).await.says(1, &["GitHub token in the commit's message"]);
}

#[tokio::test]
async fn what_the_base_has_already_does_not_block() {
    let desk = with_settings("", &[("old.sh", &token())]).await;

    let output = desk.propose(&[("old.sh", &format!("export T={}\n", token()))]).await;

    output.says(0, &["1 finding that the base has too does not count"]);
}

#[tokio::test]
async fn a_false_positive_is_allowed_by_the_base_and_not_by_the_change() {
    let desk = with_settings("", &[]).await;
    let found = desk.propose(&[("sample.txt", &token())]).await.evidence("secrets");
    let id = &found["findings"][0]["id"];
    let settings = format!("test = 'sh test.sh'\n[gates.secrets]\nallow = [{{ finding = {id}, reason = 'A sample' }}]");

    desk.propose(&[(".crew/config.toml", &settings)]).await.says(1, &["counts once it is merged"]);

    desk.project.git(&["switch", "trunk"]);
    desk.project.commit(&[(".crew/config.toml", &settings)]);
    desk.project.git(&["switch", "work"]);
    desk.gate(&[]).await.says(0, &["(allowed: A sample)"]);
    desk.propose(&[("sample.txt", &token().replace("aB3", "xY7"))]).await.says(1, &["sample.txt:1"]);
}
