mod attributes;
mod supplies;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::testing::workspace_of;
use forgecrew_git::Mirror;
use forgecrew_git::testing::{Project, sh};

const ODD_FILES: &str = r#"
    printf 'a\r\nb\r\n' > crlf; git add crlf; printf '* text eol=lf ident\n*.bin filter=lfs\n' > .gitattributes.new
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 999999999\n' > large.bin
    mkdir src sub; echo x > src/a; echo y > run; chmod +x run; ln -s src/a link; ln -s /nowhere absolute
    git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub
"#;

/// Lists the files of the checkpoint after `script`, in a workspace on what `base` makes.
async fn files_after(base: &str, script: &str) -> String {
    let project = Project::new(base);
    let (folder, dir) = workspace_of(&project);
    sh(&dir, script);
    let tree = folder.checkpoint().await.unwrap().map_or(project.head().1, |checkpoint| checkpoint.tree);
    let files = project.mirror.files(&tree).unwrap();
    assert_eq!(folder.list().await.unwrap(), files);
    for file in sh(&dir, "find . -type f -not -ipath '*/.git*' -not -iname 'git~1' | cut -c3-").lines() {
        let written = folder.write(file, b"again".into()).await.unwrap();
        assert_eq!(written.exclusion.is_none(), files.iter().any(|held| held == file), "{file}");
    }
    files.join(" ")
}

#[tokio::test]
async fn a_checkpoint_holds_the_projects_files_and_nothing_else() {
    for (base, script, expected) in [
        ("echo '*.log' > .gitignore; touch kept.log", "echo x | tee kept.log new.log", ".gitignore kept.log"),
        ("echo out/ > .gitignore; mkdir out; touch out/kept", "touch out/new", ".gitignore out/kept"),
        (r"printf '\357\273\277a\r\n\r\nb\r\n' > .gitignore", "touch a b c", ".gitignore c"),
        ("echo '{a,b}' > .gitignore", "touch a '{a,b}'", ".gitignore a"),
        (
            "echo '*.x' > .gitignore",
            r"mkdir d; printf '!a.x\n/b' > d/.gitignore; touch a.x b d/a.x d/b",
            ".gitignore b d/.gitignore d/a.x",
        ),
        (
            "",
            "mkdir -p a/__pycache__ node_modules/x p.egg-info; touch a/__pycache__/m a/m.pyc node_modules/x/i p.egg-info/P",
            "",
        ),
        ("", "mkdir target env; touch target/CACHEDIR.TAG target/x env/pyvenv.cfg env/y a", "a"),
        ("mkdir node_modules; touch node_modules/a", "touch node_modules/b", "node_modules/a node_modules/b"),
        ("", "mkdir -p n/.git m/.GIT empty; touch n/.git/x m/.GIT/x n/a 'git~1' '.git. '; mkfifo pipe", "n/a"),
        ("touch a", "rm a; mkfifo a", ""),
        ("mkdir d; touch d/a", "rm -r d; ln -s .. d", "d"),
        ("", "mkfifo .gitignore; touch a", "a"),
        (
            "touch a",
            "echo '*' > .git/info/exclude; touch b; git add -f b; git rm -q --cached a; rm -rf .git/objects",
            "a b",
        ),
        ("mkdir s; git update-index --add --cacheinfo 160000,$(printf %040d 1),s", "touch s/a", "s"),
    ] {
        assert_eq!(files_after(base, script).await, expected, "{script}");
    }
}

#[tokio::test]
async fn the_tree_equals_what_git_makes_of_the_workspace() {
    let project = Project::new(ODD_FILES);
    project.sh("git mv .gitattributes.new .gitattributes; git commit -qm attributes");
    let (folder, dir) = workspace_of(&project);
    assert_eq!(sh(&dir, "git status --short"), "");
    assert_eq!(fs::read(dir.join("crlf")).unwrap(), b"a\r\nb\r\n");
    assert!(folder.checkpoint().await.unwrap().is_none());

    sh(
        &dir,
        r#"echo z > 'café menu.txt'; cp src/a copy; chmod +x src/a; chmod -x run; echo n > "$(printf 'caf\351')""#,
    );

    let checkpoint = folder.checkpoint().await.unwrap().unwrap();
    assert_eq!(checkpoint.tree.as_str(), sh(&dir, "git add -A; git write-tree"));
    assert!(folder.checkpoint().await.unwrap().is_none());
}

#[tokio::test]
async fn git_works_for_the_agent_without_the_mirror() {
    let project = Project::new("echo 0 > a");
    project.sh("for n in $(seq 12); do echo $n > a; git commit -qam $n; done");
    project.sh("git checkout -qb side HEAD~3; touch b; git add b; git commit -qm side; git checkout -q trunk; git merge -q side");
    let (base, _) = project.head();
    let tree = project.mirror.tree_of(&project.child(&base, "new")).unwrap();
    let dir = project.temp.path().join("restored");
    let folder = Folder::create(&dir, &project.mirror, &base, &tree, &Default::default()).unwrap();
    assert!(folder.checkpoint().await.unwrap().is_none());
    sh(project.temp.path(), "rm -rf mirror project");

    assert_eq!(sh(&dir, "git rev-parse HEAD"), base.as_str());
    let script =
        "git fsck; git log -p >/dev/null; git remote; git rev-list --count HEAD; echo 13 > a; git status --short";
    assert_eq!(sh(&dir, script), "10\n M a\n?? new");
}

#[tokio::test]
async fn an_edit_of_equal_size_in_the_same_instant_is_seen() {
    let project = Project::new("echo 00 > a");
    let (folder, dir) = workspace_of(&project);
    let modified = fs::metadata(dir.join("a")).unwrap().modified().unwrap();
    for round in 10..60 {
        fs::write(dir.join("a"), format!("{round}\n")).unwrap();
        fs::File::open(dir.join("a")).unwrap().set_modified(modified).unwrap();
        assert!(folder.checkpoint().await.unwrap().is_some(), "round {round}");
    }
}

#[tokio::test]
async fn a_file_can_be_ignored_after_it_was_saved_and_after_a_restore() {
    let project = Project::new("");
    let (folder, dir) = workspace_of(&project);
    sh(&dir, "touch out.log");
    let tree = folder.checkpoint().await.unwrap().unwrap().tree;
    let second = project.temp.path().join("second");
    let restored = Folder::create(&second, &project.mirror, &project.head().0, &tree, &Default::default()).unwrap();
    for (folder, dir) in [(folder, dir), (restored, second)] {
        sh(&dir, "echo '*.log' > .gitignore");
        assert_eq!(project.mirror.files(&folder.checkpoint().await.unwrap().unwrap().tree).unwrap(), [".gitignore"]);
    }
}

#[tokio::test]
async fn too_large_a_change_is_refused_and_the_workspace_goes_on() {
    let project = Project::new("echo 1 > a");
    let (folder, dir) = workspace_of(&project);
    sh(&dir, "echo 2 > a");
    fs::File::create(dir.join("dump")).unwrap().set_len(100_000_000_000).unwrap();

    assert_snapshot!(folder.checkpoint().await.unwrap_err(), @"the changes were not saved, because they add more than 50 MB: `dump` (100000 MB), `a` (2 bytes). Delete such files or add them to .gitignore");

    sh(&dir, "echo dump > .gitignore");
    let tree = folder.checkpoint().await.unwrap().unwrap().tree;
    assert_eq!(project.mirror.read(&tree, "a").unwrap().unwrap(), "2\n");
}

#[tokio::test]
async fn a_moved_file_is_not_packed_again() {
    let project = Project::new("head -c 100000 /dev/urandom > big");
    let (folder, dir) = workspace_of(&project);
    sh(&dir, "mkdir d; mv big d/");
    assert!(folder.checkpoint().await.unwrap().unwrap().pack.len() < 1000);
}

#[tokio::test]
async fn what_setup_made_stays_out() {
    let project = Project::new("echo build > .gitignore; mkdir src; touch src/a");
    let (mut folder, dir) = workspace_of(&project);
    sh(&dir, "mkdir -p build/x deps/y; touch build/x/o deps/y/z 'src/[v] *.py'");

    let created = folder.created().unwrap();
    assert_eq!(created, ["build", "deps", "src/[v] *.py"].map(PathBuf::from));
    folder.exclude(&created);

    assert_eq!(folder.write("deps/new", vec![]).await.unwrap().exclusion, Some(ExclusionReason::MadeBySetup));
    assert!(folder.checkpoint().await.unwrap().is_none());
    assert_eq!(sh(&dir, "touch 'src/v x.py'; git status --short"), "?? \"src/v x.py\"");
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace_or_into_git() {
    let project = Project::new("mkdir d; touch d/a; ln -s d/a inside; ln -s .git git; ln -s loop loop");
    let (folder, dir) = workspace_of(&project);
    let secret = project.temp.path().join("secret");
    fs::write(&secret, "secret").unwrap();
    sh(
        &dir,
        &format!(
            "ln -s {} absolute; ln -s ../.. d/up; ln -s d/up chain; ln -s ../new dangling; mkfifo pipe",
            secret.display()
        ),
    );

    for path in
        ["../secret", secret.to_str().unwrap(), "absolute", "d/up/secret", "chain/secret", "dangling", "x/../../new"]
    {
        assert!(matches!(folder.read(path).await, Err(WorkspaceError::Outside(_))), "{path}");
        assert!(matches!(folder.write(path, vec![]).await, Err(WorkspaceError::Outside(_))), "{path}");
    }
    for path in [".git/config", "git/hooks/x", "d/../.git/x", "d/.GIT/x"] {
        assert!(matches!(folder.write(path, vec![]).await, Err(WorkspaceError::InGit(_))), "{path}");
    }
    assert!(matches!(folder.read("pipe").await, Err(WorkspaceError::Special(_))));
    assert!(matches!(folder.write("pipe", vec![]).await, Err(WorkspaceError::Special(_))));
    assert!(matches!(folder.read("loop").await, Err(WorkspaceError::LinkLoop(_))));
    let query = Query { pattern: "secret".into(), ignore_case: false, path: None, max_hits: 1 };
    assert_eq!(folder.search(query).await.unwrap().total, 0);
    assert_eq!(folder.links_out().await.unwrap(), ["absolute", "chain", "d/up", "dangling"]);

    folder.write("inside", b"through".into()).await.unwrap();
    assert_eq!(sh(&dir, "readlink inside; cat d/a"), "d/a\nthrough");
}

#[test]
fn a_tree_that_would_write_into_git_or_outside_is_refused() {
    for name in [".git", ".GIT", ".."] {
        let project = Project::new("echo x > config");
        let commit = project.sh(&format!(
            r"git commit-tree -m x $(printf '040000 tree %s\t{name}\n' $(git rev-parse HEAD:) | git mktree)"
        ));
        project.sh(&format!("git update-ref refs/heads/odd {commit}"));
        let tree = project.mirror.tree_of(&project.mirror.fetch(&project.remote(), "refs/heads/odd").unwrap()).unwrap();
        let created = Folder::create(
            &project.temp.path().join("w"),
            &project.mirror,
            &project.head().0,
            &tree,
            &Default::default(),
        );
        assert!(matches!(created, Err(WorkspaceError::Repo(why)) if why.contains("not a name")), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn new_files_belong_to_the_workspaces_owner() {
    let project = Project::new("");
    let (folder, dir) = workspace_of(&project);
    std::os::unix::fs::chown(&dir, Some(1234), Some(1235)).unwrap();
    folder.write("a/b/c", vec![]).await.unwrap();
    for path in ["a", "a/b", "a/b/c"] {
        let metadata = fs::metadata(dir.join(path)).unwrap();
        assert_eq!((metadata.uid(), metadata.gid()), (1234, 1235));
    }
}

/// There are few names, so that files, folders and links keep replacing one another.
fn any_step() -> impl Strategy<Value = String> {
    let path = prop::sample::select(vec!["a", "a/b", "a/b/c", "a/c", "a.b", "a-", "b"]);
    let action =
        prop::sample::select(vec!["echo 1 >", "echo 2 >", "ln -s none", "mkdir", "true", "install -m 755 /dev/null"]);
    (path, action).prop_map(|(path, action)| {
        format!("for up in a a/b; do case {path} in $up/*) [ -d $up ] || {{ rm -f $up; mkdir $up; }};; esac; done; rm -rf {path}; {action} {path}")
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_base_and_the_packs_rebuild_every_tree(
        rounds in prop::collection::vec(prop::collection::vec(any_step(), 1..4), 1..6),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let project = Project::new("mkdir a; echo 1 > a/c");
        let (folder, dir) = workspace_of(&project);
        let rebuilt = Mirror::open(&project.temp.path().join("rebuilt")).unwrap();
        let base = rebuilt.fetch(&project.remote(), "HEAD").unwrap();
        let mut tree = rebuilt.tree_of(&base).unwrap();
        for steps in rounds {
            let by_git = sh(&dir, &format!("{}; git add -A; git write-tree", steps.join("; ")));
            if let Some(checkpoint) = runtime.block_on(folder.checkpoint()).unwrap() {
                prop_assert_ne!(&checkpoint.tree, &tree);
                rebuilt.import(&checkpoint.pack).unwrap();
                tree = checkpoint.tree;
            }
            prop_assert_eq!(tree.as_str(), by_git);
        }
        let restored = project.temp.path().join("restored");
        Folder::create(&restored, &rebuilt, &base, &tree, &Default::default()).unwrap();
        prop_assert_eq!(sh(&restored, "git add -A; git write-tree"), tree.as_str());
    }
}
