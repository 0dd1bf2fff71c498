//! `git describe` in an export, held against the repository that it comes from.

use std::fs;
use std::path::Path;

use crate::testing::{Project, on_disk, sh};
use crate::{Gap, Mirror};
use forgecrew_domain::ids::CommitId;

const DESCRIBE: &str =
    "for options in --tags '' '--tags --long --match=*[0-9]*'; do git describe --always $options; done";

/// A history of three lines of work that merge into each other at random, with tags of each kind.
fn tangled(commits: usize, mut seed: u64) -> Project {
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % limit
    };
    let mut stream = String::new();
    let mut tips = [1; 3];
    for mark in 1..=commits {
        let line = below(3) as usize;
        let other = below(3) as usize;
        let who = format!("a <a@example.test> {} +0000", 1_000_000 + mark / 2);
        stream += &format!("commit refs/heads/line\nmark :{mark}\ncommitter {who}\ndata 0\n");
        if mark > 1 {
            stream += &format!("from :{}\n", tips[line]);
        }
        if tips[other] != tips[line] && below(4) == 0 {
            stream += &format!("merge :{}\n", tips[other]);
        }
        stream += &format!("M 644 inline file\ndata 1\n{}\n", mark % 10);
        tips[line] = mark;
        let letters: String = mark.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
        match below(40) {
            0 => stream += &format!("tag v{mark}\nfrom :{mark}\ntagger {who}\ndata 0\n"),
            1 => stream += &format!("reset refs/tags/light/{mark}\nfrom :{mark}\n"),
            2 => stream += &format!("reset refs/tags/{letters}\nfrom :{mark}\n"),
            _ => {}
        }
    }
    let project = Project::new("");
    fs::write(project.temp.path().join("stream"), stream).unwrap();
    project.sh("git fast-import --quiet < ../stream; git checkout -q line");
    project
}

fn export(mirror: &Mirror, commit: &CommitId, dir: &Path) {
    mirror.export(commit, &dir.join(".git")).unwrap();
    sh(dir, "git fsck --no-dangling; git log -p >/dev/null");
}

#[test]
fn a_long_history_is_cut_where_no_description_changes() {
    let project = tangled(2300, 1);
    for back in [0, 7, 19, 33] {
        let commit = CommitId::new(project.sh(&format!("git checkout -q line~{back}; git rev-parse HEAD")));
        let mirror = Mirror::open(&project.temp.path().join(format!("mirror-{back}"))).unwrap();
        assert_eq!(mirror.fetch_tags(&project.remote(), &commit).unwrap(), None);
        let dir = project.temp.path().join(back.to_string());
        export(&mirror, &commit, &dir);
        assert_eq!(sh(&dir, DESCRIBE), project.sh(DESCRIBE));
        assert_eq!(sh(&dir, "git rev-parse --is-shallow-repository"), "true");
    }
}

#[test]
fn a_short_history_is_whole_also_for_an_unpushed_commit_and_in_another_mirror() {
    let project = tangled(120, 2);
    let other = Mirror::open(&project.temp.path().join("other")).unwrap();
    let commit = project.child(&project.head().0, "new");
    project.mirror.push(&project.remote(), "pushed", &commit, None).unwrap();
    project.sh("git checkout -q pushed");

    for (round, change) in ["", "git tag -am new v999 HEAD~1", "git tag -d v999"].into_iter().enumerate() {
        project.sh(change);
        project.mirror.fetch_tags(&project.remote(), &project.mirror.parents(&commit).unwrap()[0]).unwrap();
        let manifest = project.mirror.manifest(&commit, Vec::new()).unwrap();
        let plan_packs =
            || project.mirror.plan_packs(&manifest, &other.find_missing(manifest.clone()).unwrap()).unwrap();
        plan_packs().iter().for_each(|planned| other.import(&project.mirror.pack(planned).unwrap()).unwrap());
        assert!(plan_packs().is_empty());

        let dir = project.temp.path().join(round.to_string());
        export(&other, &commit, &dir);
        let script = format!("{DESCRIBE}; git rev-list --count HEAD; git rev-parse --is-shallow-repository");
        assert_eq!(sh(&dir, &script), project.sh(&script), "{change}");
    }
}

#[test]
fn a_shallow_clone_is_named_unless_it_reaches_a_tag() {
    let project = Project::new("");
    project.sh("git commit -qm 2 --allow-empty; git tag v1; git commit -qm 3 --allow-empty");
    for (depth, expected) in [(1, Some(Gap::Shallow)), (2, None)] {
        project.sh(&format!("git clone -q --depth {depth} file://$PWD ../{depth}"));
        let clone = on_disk(&project.temp.path().join(depth.to_string()));
        assert_eq!(project.mirror.fetch_tags(&clone, &project.head().0).unwrap(), expected);
    }
}
