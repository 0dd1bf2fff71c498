//! Workspaces with submodules and LFS files.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::testing::workspace_of;
use crate::workspace::{Folder, Query, Workspace};
use forgecrew_domain::checkout::{SuppliedSubmodule, Supplies, Unavailable, UnavailableKind};
use forgecrew_git::lfs::Pointer;
use forgecrew_git::testing::{Project, sh};
use forgecrew_git::{Mirror, NewCommit};

/// A project with a submodule at `vendor`, which its mirror has.
fn with_a_submodule(script: &str) -> (Project, Supplies) {
    let library = Project::new("mkdir src; echo needle > src/lib; git add .; git commit -qm lib; git tag v3");
    let commit = library.head().0;
    let project = Project::new(&format!(
        "git -c protocol.file.allow=always submodule add -q {} vendor; {script}",
        library.dir.display()
    ));
    let store = "library".parse().unwrap();
    project.mirror.submodule(&store).unwrap().fetch_as_submodule(&library.remote().into(), &commit).unwrap();
    let submodules = vec![SuppliedSubmodule { path: "vendor".into(), commit, store }];
    (project, Supplies { submodules, unavailable: Vec::new() })
}

fn workspace(project: &Project, supplies: &Supplies) -> (Folder, PathBuf) {
    let (base, tree) = project.head();
    let dir = project.temp.path().join("workspace");
    (Folder::create(&dir, &project.mirror, &base, &tree, supplies).unwrap(), dir)
}

fn needle() -> Query {
    Query { pattern: "needle".into(), ignore_case: false, path: None, max_hits: 9 }
}

#[tokio::test]
async fn a_submodule_is_searched_and_known_to_git_and_never_committed() {
    let (project, supplies) = with_a_submodule("");
    let (folder, dir) = workspace(&project, &supplies);

    assert_eq!(folder.search(needle()).await.unwrap().hits[0].path, "vendor/src/lib");
    let script = "git status --short; git submodule update --init; git submodule status";
    assert_eq!(
        sh(&dir, script),
        format!(
            " {} {}",
            supplies.submodules[0].commit,
            project.sh("echo vendor \\($(git -C vendor describe --tags)\\)")
        )
    );
    sh(&dir, "echo changed > vendor/src/lib; touch vendor/src/lib.o");
    assert_eq!(folder.created().unwrap(), [PathBuf::from("vendor/src/lib.o")]);
    assert!(folder.checkpoint().await.unwrap().is_none());
}

#[tokio::test]
async fn a_submodule_that_was_refused_stays_empty_though_the_mirror_has_it() {
    let (project, _) = with_a_submodule("");
    let refusal = Unavailable { path: "vendor".into(), kind: UnavailableKind::Submodule, cause: "Private.".into() };
    let (folder, dir) = workspace(&project, &Supplies { submodules: Vec::new(), unavailable: vec![refusal] });

    assert_eq!(sh(&dir, "ls -A vendor"), "");
    for path in ["vendor", "vendor/src/lib"] {
        assert_eq!(folder.read(path).await.unwrap_err().to_string(), "Private.");
    }
    assert_eq!(folder.search(needle()).await.unwrap().unavailable, ["Private."]);
}

#[tokio::test]
async fn discarding_changes_puts_the_trees_files_back_and_leaves_others() {
    let (project, supplies) = with_a_submodule(
        "echo '*.bat eol=crlf' > .gitattributes; mkdir d e; ln -s same link; echo 1 | tee same edit gone mode a.bat d/f e/f",
    );
    let (folder, dir) = workspace(&project, &supplies);
    let state =
        || sh(&dir, "ls -l edit gone mode link d/f | cut -c1-10; cksum edit a.bat d/f e/f vendor/src/lib; ls -i same");
    let before = state();
    sh(
        &dir,
        "echo 2 | tee edit a.bat vendor/src/lib new; rm -r gone link d e/f; chmod +x mode; ln -s e d; mkdir -p link e/f/g",
    );
    folder.checkpoint().await.unwrap().unwrap();

    folder.discard_changes().unwrap();

    assert_eq!(state(), before);
    assert_eq!(sh(&dir, "git status --short; rm new"), "?? new");
    assert!(folder.checkpoint().await.unwrap().is_none());
}

#[tokio::test]
async fn ignored_files_are_those_that_only_a_gitignore_leaves_out() {
    let project = Project::new(r"printf '*.dat\nout/\n*.pyc\nenv\nbuilt\nnode_modules\n' > .gitignore; touch kept.dat");
    let (mut folder, dir) = workspace_of(&project);
    sh(
        &dir,
        "mkdir -p a out/__pycache__ env built node_modules; touch a/deep.dat z.dat out/o out/__pycache__/m m.pyc new",
    );
    sh(&dir, "touch env/pyvenv.cfg env/x.dat built/y setup.dat node_modules/n");
    folder.exclude(&["built".into()]);
    folder.exclude(&["setup.dat".into()]);
    assert_eq!(folder.ignored_files().await.unwrap(), ["z.dat", "a/deep.dat", "out/o"]);

    sh(&dir, "cd out; seq 2100 | xargs touch");
    assert_eq!(folder.ignored_files().await.unwrap().len(), 2000);
}

#[tokio::test]
async fn a_changed_lfs_file_becomes_a_pointer_whose_object_outlasts_the_mirror_and_is_pushed() {
    let old = Pointer::to(b"old\n");
    let new = Pointer::to(b"new\n");
    let stored = |pointer: Pointer| format!(".git/lfs/objects/{0:.2}/{1}/{0}", pointer.id(), &pointer.id()[2..4]);
    let project = Project::new(&format!(
        "echo '*.dat filter=lfs -text' > .gitattributes; printf '{old}' | tee a.dat > b.dat
         mkdir -p $(dirname {0}); echo bad > {0}",
        stored(old)
    ));
    let fetch = || project.mirror.fetch_lfs_objects(&project.remote().into(), &BTreeSet::from([old]));
    assert!(fetch()[&old].contains("does not match its pointer") && !project.mirror.has_lfs_object(&old));
    fs::write(project.dir.join(stored(old)), "old\n").unwrap();
    assert!(fetch().is_empty());
    let (folder, dir) = workspace_of(&project);
    assert_eq!(sh(&dir, "git status --short; cat a.dat; touch b.dat"), "old");
    assert!(folder.checkpoint().await.unwrap().is_none());

    sh(&dir, "echo new > a.dat");
    let checkpoint = folder.checkpoint().await.unwrap().unwrap();

    let patch = project.mirror.changes(&project.head().1, &checkpoint.tree).unwrap().remove(0).patch;
    assert!(patch.contains("Stored in Git LFS: 4 bytes") && patch.ends_with("-old\n+new\n"), "{patch}");
    let rebuilt = Mirror::open(&project.temp.path().join("rebuilt")).unwrap();
    let parents = [rebuilt.fetch(&project.remote(), "HEAD").unwrap()];
    rebuilt.import(&checkpoint.pack).unwrap();
    let commit =
        NewCommit { tree: &checkpoint.tree, parents: &parents, name: "a", email: "a@b", second: 1, message: "Change" };
    rebuilt.push(&project.remote(), "out", &rebuilt.commit(&commit).unwrap(), None).unwrap();
    assert_eq!(project.sh(&format!("git show out:a.dat; cat {}", stored(new))), format!("{new}new"));
}
