mod describe;

use std::fs;

use insta::assert_snapshot;

use super::*;
use crate::testing::{Project, command, on_disk, sh};
use forgecrew_domain::ids::CommitId;

#[test]
fn head_is_fetched_from_every_kind_of_local_repository() {
    for script in [
        "git clone -q project copy",
        "git clone -q --bare project copy",
        "git clone -q project copy; git -C copy checkout -q --detach HEAD~1",
        "git clone -q --depth 1 file://$PWD/project copy",
        "git -C project config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/project copy",
        "git -C project worktree add -q -b side ../copy HEAD~1",
    ] {
        let project = Project::new("echo 1 > a");
        project.commit("echo 2 > a");
        project.commit("echo 3 > a");
        sh(project.temp.path(), script);
        let copy = project.temp.path().join("copy");

        let base = project.mirror.fetch(&on_disk(&copy), "HEAD").unwrap();
        assert_eq!(base.as_str(), sh(&copy, "git rev-parse HEAD"), "{script}");
        project.mirror.push(&on_disk(&copy), "crew/x", &project.child(&base, "new"), None).unwrap();
        assert_eq!(sh(&copy, "git fsck --no-dangling; git diff --name-only HEAD crew/x"), "new", "{script}");
        assert!(!discover(&copy).unwrap().dirty, "{script}");
    }
}

#[test]
fn a_partial_clone_gets_its_older_files_and_says_why_if_it_cannot() {
    for filter in ["blob:none", "tree:0"] {
        let project = Project::new("mkdir folder; echo 1 > folder/a");
        project.commit("echo 2 > folder/a");
        project.sh("git config uploadpack.allowFilter true");
        let clone = format!("git clone -q --filter={filter} file://$PWD/project copy; git -C copy branch older HEAD~1");
        sh(project.temp.path(), &clone);
        let copy = project.temp.path().join("copy");
        let fetch = || project.mirror.fetch(&on_disk(&copy), "refs/heads/older");

        sh(project.temp.path(), "mv project away");
        let refusal = fetch().unwrap_err().to_string();
        assert!(
            refusal.contains("is a partial clone") && refusal.contains("does not appear to be a git repository"),
            "{refusal}"
        );

        sh(project.temp.path(), "mv away project");
        let tree = project.mirror.tree_of(&fetch().unwrap()).unwrap();
        assert_eq!(project.mirror.read(&tree, "folder/a").unwrap().as_deref(), Some("1\n"), "{filter}");
        assert_eq!(sh(&copy, "git config remote.origin.partialCloneFilter"), filter);
    }
}

/// The refusal names a command, and that is what is run here.
#[test]
fn sha256_is_refused_with_a_way_round_that_works() {
    let project = Project::new("echo 1 > a");
    let convert = "git init -q -b main --object-format=sha256 copy; git -C project fast-export --all | git -C copy fast-import --quiet";
    sh(project.temp.path(), convert);
    let copy = project.temp.path().join("copy");
    let remedy = "git fast-export --all | git -C COPY fast-import";

    let refusal = project.mirror.fetch(&on_disk(&copy), "refs/heads/trunk").unwrap_err().to_string();

    assert!(refusal.contains(remedy), "{refusal}");
    sh(&copy, &format!("git init -q ../COPY; {}", remedy.replace("COPY", "../COPY")));
    assert!(project.mirror.fetch(&on_disk(&project.temp.path().join("COPY")), "refs/heads/trunk").is_ok());
}

#[test]
fn reftable_is_refused_by_name() {
    let project = Project::new("echo 1 > a");
    project.sh("git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable");
    assert!(matches!(discover(&project.temp.path().join("project")), Err(RepoError::Reftable(_))));
}

#[test]
fn a_local_push_leaves_work_tree_index_and_head_alone() {
    let project = Project::new("echo 1 > a");
    let (base, _) = project.head();
    project.sh("echo 2 > a; git add a; echo 3 > a");
    let state = || project.sh("cat .git/HEAD a; cksum .git/index; ls; git rev-parse HEAD");
    let before = state();
    let commit = project.child(&base, "new");

    project.mirror.push(&project.remote(), "crew/x", &commit, None).unwrap();
    let onto_head = project.mirror.push(&project.remote(), "trunk", &commit, Some(&base)).unwrap_err();

    assert_snapshot!(onto_head, @"the push to `trunk` was rejected: the branch is checked out; switch to another branch and try again");
    assert_eq!(state(), before);

    project.sh("touch .git/refs/heads/locked.lock");
    let locked = project.mirror.push(&project.remote(), "locked", &commit, None).unwrap_err().to_string();
    assert!(locked.contains("if no git is running, delete") && locked.ends_with("heads/locked.lock"), "{locked}");
}

/// Checks what must hold for a push over any transport.
pub(crate) fn check_pushes(project: &Project, remote: &Remote) {
    let branch = "fix/größe#2@(x)";
    let push = |commit, expected| project.mirror.push(remote, branch, commit, expected);
    let base = project.mirror.fetch(remote, "refs/heads/trunk").unwrap();
    let first = project.child(&base, "first");
    let second = project.child(&project.child(&first, "between"), "second");
    let sibling = project.child(&base, "sibling");

    assert!(matches!(push(&first, Some(&base)), Err(RepoError::BranchMoved { found: None, .. })));
    push(&first, None).unwrap();
    push(&first, None).unwrap();
    assert!(matches!(push(&second, None), Err(RepoError::BranchMoved { found: Some(at), .. }) if at == first));
    assert!(matches!(push(&second, Some(&base)), Err(RepoError::BranchMoved { .. })));
    assert!(matches!(push(&sibling, Some(&first)), Err(RepoError::Rejected { .. })));
    push(&second, Some(&first)).unwrap();
    push(&second, Some(&first)).unwrap();
    assert!(matches!(project.mirror.push(remote, "a:b", &first, None), Err(RepoError::BadName(_))));

    let fresh = Mirror::open(&project.temp.path().join("fresh")).unwrap();
    assert_eq!(fresh.fetch(remote, &format!("refs/heads/{branch}")).unwrap(), second);
    assert_eq!(fresh.read(&fresh.tree_of(&second).unwrap(), "between").unwrap().unwrap(), "between");
}

/// Checks what must hold for a fetch over any transport.
pub(crate) fn check_fetches(project: &Project, remote: &Remote) {
    let mirror = &project.mirror;
    let old = project.commit("echo old > a");
    let dropped = project.commit("echo dropped > a");
    project.sh("git reset -q --hard HEAD~1; git config uploadpack.allowAnySHA1InWant true");
    let pull = project.commit("echo pull > a");
    project.sh("git update-ref refs/pull/3/head HEAD");

    assert_eq!(mirror.fetch(remote, "refs/pull/3/head").unwrap(), pull);
    project.sh("git update-ref -d refs/pull/3/head");
    assert!(matches!(mirror.fetch(remote, "refs/pull/3/head"), Err(RepoError::NoSuchReference { .. })));
    assert!(matches!(mirror.fetch(remote, "refs/heads/*"), Err(RepoError::BadName(_))));

    for (commit, content) in [(&old, "old\n"), (&dropped, "dropped\n")] {
        fs::remove_dir_all(&mirror.dir).unwrap();
        assert!(!mirror.has_commit(commit));
        mirror.fetch_commit(remote, "refs/heads/trunk", commit).unwrap();
        assert_eq!(mirror.read(&mirror.tree_of(commit).unwrap(), "a").unwrap().unwrap(), content);
        mirror.fetch_commit(&on_disk(&project.dir.join("nowhere")), "HEAD", commit).unwrap();
    }
    let unknown = mirror.fetch_commit(remote, "refs/heads/trunk", &CommitId::new("12".repeat(20)));
    assert!(matches!(unknown, Err(RepoError::CommitGone { .. })), "{unknown:?}");
}

#[test]
fn local_pushes_and_fetches_keep_the_contract() {
    let project = Project::new("echo 1 > a");
    check_pushes(&project, &project.remote());
    check_fetches(&project, &project.remote());
    project.sh("git fsck");
}

#[test]
fn a_half_made_mirror_is_completed() {
    for script in ["", "mkdir objects", "mkdir -p objects refs; touch config.lock HEAD.lock", "touch HEAD config"] {
        let project = Project::new("echo 1 > a");
        let dir = project.temp.path().join("half");
        fs::create_dir(&dir).unwrap();
        sh(&dir, script);
        Mirror::open(&dir).unwrap().fetch(&project.remote(), "HEAD").unwrap();
    }
}

#[test]
fn a_commit_is_repeatable_and_travels_in_a_pack() {
    let project = Project::new("echo 1 > a");
    let (parent, tree) = project.head();
    let new = NewCommit {
        tree: &tree,
        parents: std::slice::from_ref(&parent),
        name: "a <b>\nc",
        email: "e@x",
        second: 7,
        message: "Fix\0 it",
    };
    let commit = project.mirror.commit(&new).unwrap();
    let by_git = "GIT_AUTHOR_DATE='@7 +0000' GIT_COMMITTER_DATE='@7 +0000' GIT_AUTHOR_NAME='a bc' \
        GIT_COMMITTER_NAME='a bc' GIT_AUTHOR_EMAIL=e@x GIT_COMMITTER_EMAIL=e@x git commit-tree -p HEAD -m 'Fix it' HEAD:";
    assert_eq!(commit.as_str(), project.sh(by_git));

    let pack = project.mirror.pack_commit(&commit).unwrap();
    let other = Mirror::open(&project.temp.path().join("other")).unwrap();
    assert!(other.import(&pack[..pack.len() - 5]).is_err());
    assert!(other.import(b"this is no pack of any kind").is_err());
    other.import(&pack).unwrap();
    assert!(!other.has_commit(&commit), "its tree is missing");
    other.fetch(&project.remote(), "HEAD").unwrap();
    other.import(&pack).unwrap();
    assert!(other.has_commit(&commit));
}

#[test]
fn files_are_read_through_links_within_the_tree() {
    let project = Project::new(
        r"mkdir docs; printf 'caf\303\251' > docs/a; printf 'caf\351' > latin; ln -s docs/a link; ln -s docs folder; ln -s ../link docs/back
          ln -s ../a out; ln -s /docs/a absolute; ln -s loop loop; head -c 1048577 /dev/zero > big",
    );
    let (_, tree) = project.head();
    let read = |path| project.mirror.read(&tree, path);
    for path in ["docs/a", "link", "folder/a", "folder/back", "./docs/../link"] {
        assert_eq!(read(path).unwrap().unwrap(), "café", "{path}");
    }
    assert!(read("latin").unwrap_err().to_string().contains("`latin`"));
    for path in ["missing", "docs", "out", "absolute", "loop", "docs/a/b", ""] {
        assert_eq!(read(path).unwrap(), None, "{path}");
    }
    assert_snapshot!(read("big").unwrap_err(), @"`big` has 1048577 bytes, and at most 1 MiB is read; make it smaller");
    assert_eq!(project.mirror.files(&tree).unwrap().join("\n"), project.sh("git ls-files"));
}

#[test]
fn changes_show_every_kind_and_no_attribute_hides_one() {
    let project = Project::new(
        r"echo '* -diff binary' > .gitattributes; seq 9 > old; echo a > edit; echo b > gone; echo c > mode; echo d > kind
          printf '\0' > was-binary",
    );
    let (_, from) = project.head();
    project.commit(
        r"mv old new; echo 10 >> new; printf b > edit; rm gone kind; ln -s edit kind; chmod +x mode; echo e > was-binary
          echo f > 'café menu.txt'; printf 'x\0' > image; touch 'two
+lines'; mkdir sub; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub",
    );
    let changes = project.mirror.changes(&from, &project.head().1).unwrap();
    let shown = changes
        .iter()
        .map(|c| format!("# {:?} {:?} {:?} +{} -{}\n{}", c.status, c.path, c.from, c.added, c.removed, c.patch));
    assert_snapshot!(shown.collect::<String>(), @r#"
    # Added "café menu.txt" None +1 -0
    diff --git a/café menu.txt b/café menu.txt
    new file mode 100644
    --- /dev/null
    +++ b/café menu.txt
    @@ -0,0 +1 @@
    +f
    # Modified "edit" None +1 -1
    diff --git a/edit b/edit
    --- a/edit
    +++ b/edit
    @@ -1 +1 @@
    -a
    +b
    \ No newline at end of file
    # Deleted "gone" None +0 -1
    diff --git a/gone b/gone
    deleted file mode 100644
    --- a/gone
    +++ /dev/null
    @@ -1 +0,0 @@
    -b
    # Added "image" None +0 -0
    diff --git a/image b/image
    new file mode 100644
    Binary files /dev/null and b/image differ
    # Modified "kind" None +1 -1
    diff --git a/kind b/kind
    old mode 100644
    new mode 120000
    --- a/kind
    +++ b/kind
    @@ -1 +1 @@
    -d
    +edit
    \ No newline at end of file
    # Modified "mode" None +0 -0
    diff --git a/mode b/mode
    old mode 100644
    new mode 100755
    # Renamed "new" Some("old") +1 -0
    diff --git a/old b/new
    rename from old
    rename to new
    --- a/old
    +++ b/new
    @@ -7,3 +7,4 @@
     7
     8
     9
    +10
    # Added "sub" None +1 -0
    diff --git a/sub b/sub
    new file mode 160000
    --- /dev/null
    +++ b/sub
    @@ -0,0 +1 @@
    +Subproject commit 1111111111111111111111111111111111111111
    # Added "two\n+lines" None +0 -0
    diff --git a/two\n+lines b/two\n+lines
    new file mode 100644
    # Modified "was-binary" None +1 -0
    diff --git a/was-binary b/was-binary
    --- a/was-binary
    +++ b/was-binary
    @@ -0,0 +1 @@
    +e
    "#);
}

#[test]
fn a_change_of_301_files_is_whole() {
    let project = Project::new("");
    let (_, from) = project.head();
    project.commit("for n in $(seq 301); do echo $n > f$n; done");
    assert_eq!(project.mirror.changes(&from, &project.head().1).unwrap().len(), 301);
}

#[test]
fn discovery_finds_the_root_or_says_what_is_wrong() {
    let temp = tempfile::tempdir().unwrap();
    let top = temp.path().canonicalize().unwrap();
    init_with(&top.join("demo"), &[("src/a.py", b"a\r\n")]).unwrap();
    sh(&top, "mkdir plain; git init -q empty; ln -s demo/src link");

    assert_eq!(sh(&top.join("demo"), "git status -sb; git ls-files"), "## main\nsrc/a.py");
    assert_eq!(discover(&top.join("link")).unwrap(), LocalRepo { root: top.join("demo"), dirty: false });
    sh(&top, "touch demo/new");
    assert!(discover(&top.join("demo")).unwrap().dirty);
    let errors = ["missing", "plain", "empty"].map(|name| discover(&top.join(name)).unwrap_err().to_string());
    assert_snapshot!(errors.join("\n").replace(top.to_str().unwrap(), ""), @r"
    there is no folder /missing; give the path of a git repository
    /plain is not in a git repository; give the path of one, or run `git init` there and commit your files
    the repository /empty has no commits on its current branch; commit your files first
    ");
}

/// libgit2 reads the home folder once, so other tests are run again in a process that has this one.
#[test]
fn the_users_git_configuration_changes_nothing() {
    let home = tempfile::tempdir().unwrap();
    let config = "[core]\nautocrlf = true\n[url \"/nowhere/\"]\ninsteadOf = http://\n[diff]\nrenames = false\n";
    fs::write(home.path().join(".gitconfig"), config).unwrap();
    sh(home.path(), "mkdir -p .config/git; echo '*' > .config/git/ignore; echo '* binary' > .config/git/attributes");
    let mut tests = command(std::env::current_exe().unwrap(), env!("CARGO_MANIFEST_DIR").as_ref());
    tests.env("HOME", home.path()).env("INSTA_WORKSPACE_ROOT", env!("CARGO_MANIFEST_DIR"));
    let output =
        tests.args(["discovery_finds_the_root", "changes_show_every_kind", "http_fetches_keep"]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 3 passed"), "{report}");
}

#[test]
fn a_large_export_is_reused_for_its_descendants_alone() {
    let project = Project::new("for n in $(seq 1100); do echo $n >$n; done");
    let mut exports = 0;
    let mut export = || {
        exports += 1;
        let dir = project.temp.path().join(exports.to_string());
        project.mirror.export(&project.head().0, &dir.join(".git")).unwrap();
        sh(
            &dir,
            "git fsck --full --no-dangling; ls .git/objects/pack/*.pack | wc -l; git cat-file --batch-all-objects --batch-check | wc -l",
        )
    };
    assert_eq!([export(), export()], ["1\n1102"; 2]);
    project.commit("echo new >1");
    assert_eq!(export(), "2\n1105");
    project.commit("git checkout -q --orphan other");
    assert_eq!(export(), "1\n1102");
}

#[test]
fn source_that_git_calls_binary_is_shown_as_text() {
    let project = Project::new(r"printf 'a = 1\n' > code.py; printf '\377\376a\0\n\0' > wide.ps1");
    let (_, from) = project.head();
    project.commit(r"printf 'a = 2 # \0\n' > code.py; printf 'b\0\n\0' >> wide.ps1");
    let changes = project.mirror.changes(&from, &project.head().1).unwrap();
    assert!(changes.iter().all(|change| change.is_binary() && change.added == 1));
    assert_snapshot!(changes.iter().map(|change| change.patch.as_str()).collect::<String>(), @r"
    diff --git a/code.py b/code.py
    Shown as text: this file has NUL bytes (␀), or is in UTF-16 or UTF-32
    --- a/code.py
    +++ b/code.py
    @@ -1 +1 @@
    -a = 1
    +a = 2 # ␀
    diff --git a/wide.ps1 b/wide.ps1
    Shown as text: this file has NUL bytes (␀), or is in UTF-16 or UTF-32
    --- a/wide.ps1
    +++ b/wide.ps1
    @@ -1 +1,2 @@
     a
    +b
    ");
}
