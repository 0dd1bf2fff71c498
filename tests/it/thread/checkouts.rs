//! Submodules, LFS and tags on a forge.

use std::fs;
use std::rc::Rc;

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::mend;
use crate::support::afar::Runner;
use crate::support::gitea;
use crate::support::host::{Host, Kind};
use crate::support::model::Model;
use crate::support::project::PYTHON;
use crate::support::reply::{read, report_done, run, say};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, http, until};

const SECRET: &str = "the library's own text";

/// A private repository on the same Gitea, and its commit.
async fn library() -> (gitea::Repo, String) {
    let library = gitea::Repo::new(&[("README", "")]).await;
    let commit = library.push("trunk", &[("text", SECRET)]).await;
    (library, commit)
}

async fn let_read(library: &gitea::Repo, login: &str) {
    library.owner.call(Method::PUT, &format!("/collaborators/{login}"), json!({ "permission": "read" })).await;
}

/// Gives the `.gitmodules` to push with it.
async fn stage(repo: &Repo, library: &gitea::Repo, commit: &str) -> String {
    fs::create_dir_all(repo.clone.path().join("vendor")).unwrap();
    repo.clone.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},vendor")]);
    format!("[submodule \"vendor\"]\n\tpath = vendor\n\turl = ../../{}.git\n", library.name().await)
}

/// What the guide gets when it reads the submodule's file.
async fn seen_from(repo: &Repo, model: &Model, thread: &Thread) -> String {
    let before = model.requests().len();
    thread.say(&repo.developer, "/crew ask What is in it?").await;
    let result = async || model.requests().get(before + 1).map(|request| request.last()).ok_or(String::new());
    let seen = until("the tool's result", result).await;
    thread.settle().await;
    seen
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn slow_a_private_submodule_is_only_for_threads_whose_readers_can_all_read_it() {
    let app = Rc::new(gitea::Repo::new(PYTHON).await);
    let scenario = Scenario::new(Kind::Gitea, [read("vendor/text"), say("That is all.")]);
    let Running { repo, model, .. } = &scenario.start_in(Repo::on_gitea(app.clone(), PYTHON).await).await;
    let (library, commit) = library().await;
    let seen = async || seen_from(repo, model, &repo.open_issue(&repo.developer, "A question", "").await).await;
    for person in [&repo.bot, &repo.owner, &repo.maintainer, &repo.developer, &repo.viewer] {
        let_read(&library, &person.login).await;
    }

    let (pull, _) = repo.propose("vendored", &[(".gitmodules", &stage(repo, &library, &commit).await)]).await;
    holds(&seen_from(repo, model, &pull).await, &["`vendor` is empty", "names on the default branch"]);

    repo.push("trunk", &[]).await;
    holds(&seen().await, &[SECRET]);

    // From here on the mirror has it.
    let moved = library.push("side", &[("text", "a later text")]).await;
    stage(repo, &library, &moved).await;
    holds(&seen_from(repo, model, &repo.propose("moved", &[]).await.0).await, &["a later text"]);

    library.owner.call(Method::DELETE, &format!("/collaborators/{}", repo.viewer.login), Value::Null).await;
    holds(&seen().await, &["`vendor` is empty", "everyone who can read this repository"]);

    let_read(&library, &repo.viewer.login).await;
    app.owner.call(Method::PATCH, "", json!({ "private": false })).await;
    holds(&seen().await, &["`vendor` is empty", "everyone who can read this repository"]);

    library.owner.call(Method::PATCH, "", json!({ "private": false })).await;
    holds(&seen().await, &[SECRET]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_a_fix_on_a_runner_has_submodules_tags_and_lfs_content_and_publishes_a_new_object() {
    let look = "cat vendor/text rows.dat; git describe; git status --short; echo more >> rows.dat";
    let settings = "test = 'test -s vendor/text && grep -q 1,2,3 rows.dat && git describe && python3 -m unittest'";
    let scenario = Scenario::new(Kind::Gitea, [run(look), mend(), report_done()]).configure("sandbox.kind = 'runner'");
    let Running { repo, bot, model } = &mut scenario.file(".crew/config.toml", settings).start().await;
    let (library, commit) = library().await;
    for person in [&repo.bot, &repo.owner, &repo.maintainer, &repo.developer, &repo.viewer] {
        let_read(&library, &person.login).await;
    }
    let (url, options) = repo.remote().await;
    // Gitea's LFS server takes a bearer for a token of its own.
    let token = options[1].rsplit(' ').next();
    let id = |content: &str| hex::encode(Sha256::digest(content));
    let pointer = |content: &str| {
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n", id(content), content.len())
    };
    let upload = http().put(format!("{url}/info/lfs/objects/{}/6", id("1,2,3\n"))).basic_auth("operator", token);
    upload.body("1,2,3\n").send().await.unwrap().error_for_status().unwrap();
    repo.clone.git(&["tag", "--message=Release", "v2.0"]);
    repo.clone.git(&[&options[0], &options[1], "push", &url, "v2.0"]);
    let (modules, rows) = (stage(repo, &library, &commit).await, pointer("1,2,3\n"));
    repo.push("trunk", &[(".gitmodules", &modules), (".gitattributes", "*.dat filter=lfs"), ("rows.dat", &rows)]).await;

    let mut runner = Runner::new(&repo.name().await, &["--sandbox=bubblewrap"]);
    let issue = repo.start_fix().await;
    runner.start(bot);
    runner.pair(repo, &issue).await;
    issue.card().await;
    bot.lose_caches().await;
    issue.comment(&repo.developer, "/crew approve").await;

    let branch = repo.pull_request().await.branch;
    let described = repo.clone.git(&["describe"]);
    assert_eq!(model.requests()[1].last().trim(), format!("Exit code 0.\n{SECRET}1,2,3\n{}", described.trim()));
    assert_eq!(repo.file(&branch, "rows.dat").await, pointer("1,2,3\nmore\n"));
    let download = http().get(format!("{url}/info/lfs/objects/{}", id("1,2,3\nmore\n"))).basic_auth("operator", token);
    assert_eq!(download.send().await.unwrap().text().await.unwrap(), "1,2,3\nmore\n");
}
