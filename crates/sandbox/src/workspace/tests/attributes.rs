//! `.gitattributes` in both directions, held against the real git.

use std::fs;
use std::path::Path;

use crate::testing::workspace_of;
use crate::workspace::Workspace;
use forgecrew_git::testing::{Project, sh};

const ATTRIBUTES: [&str; 14] = [
    "text",
    "-text eol=crlf",
    "text=auto",
    "text eol=crlf",
    "text=auto eol=crlf",
    "eol=crlf",
    "eol=lf",
    "crlf=input",
    "text binary",
    "ident",
    "ident text eol=crlf",
    "working-tree-encoding=UTF-16 text eol=crlf",
    "working-tree-encoding=ISO-8859-1",
    "filter=unknown text",
];

const CONTENTS: [&[u8]; 11] = [
    b"",
    b"a\nb\n",
    b"a\r\nb\r\n",
    b"a\r\nb\n",
    b"a\rb\r\nc\n",
    b"a\0\r\nb\n",
    b"\x01\x02\r\n",
    b"a\r\n\x1a",
    b"$Id$ and $Id: 12 $\n$Id\n",
    b"$Id: file.c,v 1.2 ann $\n",
    "café\n".as_bytes(),
];

fn each_file(mut visit: impl FnMut(String, &str, &[u8])) {
    for (row, attributes) in ATTRIBUTES.iter().enumerate() {
        for (column, content) in CONTENTS.iter().enumerate() {
            visit(format!("{row}-{column}"), attributes, content);
        }
    }
}

/// Each content under each line of attributes, committed as it is, whatever those say.
fn project_of_all_cases() -> Project {
    let project = Project::new("");
    each_file(|name, _, content| fs::write(project.dir.join(name), content).unwrap());
    project.commit("");
    let lines: String = ATTRIBUTES.iter().enumerate().map(|(row, it)| format!("{row}-* {it}\n")).collect();
    fs::write(project.dir.join(".gitattributes"), lines).unwrap();
    project.sh("git add .gitattributes; git commit -qm attributes; git clone -q . ../clone");
    project
}

fn shown(path: &Path) -> String {
    fs::read(path).unwrap().escape_ascii().to_string()
}

#[tokio::test]
async fn files_are_checked_out_as_git_does_and_none_counts_as_changed() {
    let project = project_of_all_cases();
    let (folder, dir) = workspace_of(&project);

    each_file(|name, attributes, content| {
        let by_git = shown(&project.temp.path().join("clone").join(&name));
        assert_eq!(shown(&dir.join(name)), by_git, "{} with {attributes}", content.escape_ascii());
    });
    assert_eq!(sh(&dir, "git status --short; git diff"), "");
    sh(&dir, "touch *");
    assert!(folder.checkpoint().await.unwrap().is_none());
}

#[tokio::test]
async fn changed_and_new_files_are_stored_as_git_adds_them() {
    let project = project_of_all_cases();
    let (folder, dir) = workspace_of(&project);
    let clone = project.temp.path().join("clone");
    each_file(|name, attributes, content| {
        let mut changed = [b"new\r\n", content].concat();
        if attributes.contains("UTF-16") {
            let text = format!("\u{feff}{}", str::from_utf8(&changed).unwrap());
            changed = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        }
        for path in [dir.join(&name), clone.join(&name)] {
            fs::write(&path, &changed).unwrap();
            fs::write(path.with_extension("new"), &changed).unwrap();
        }
    });

    let tree = folder.checkpoint().await.unwrap().unwrap().tree;

    let by_git = sh(&clone, "git add -A; git ls-files --format='%(objectname) %(path)'");
    let entries = project.mirror.entries(&tree).unwrap();
    assert_eq!(entries.len(), by_git.lines().count());
    for ((path, entry), expected) in entries.iter().zip(by_git.lines()) {
        assert_eq!(format!("{} {}", entry.id, path.display()), expected);
    }
}

#[tokio::test]
async fn patterns_match_what_they_match_for_git() {
    let top = "\u{feff}# comment\r\n[attr]dos text eol=crlf\r\n\r\n*.a dos\r\n/top.b dos\nd/*.c dos\nd/**/*.e dos\nd/ dos\n\
               !*.f dos\n\"with space.\\147\" dos\nlfs[[:space:]]way dos\n{x,y}.h dos\n[!m]?.i dos\nd/e/** -dos\n\
               late.a !eol\nboth.j -text dos\nhtob.j dos -text\n";
    let names = "x.a X.A top.b x.c x.e x.f with_space.g lfs_way x.h {x,y}.h ab.i mb.i late.a both.j htob.j near.k";
    let project =
        Project::new("mkdir -p d/e d/f; echo '*.k dos' > d/.gitattributes; echo 'x.a eol=lf' >> d/.gitattributes");
    fs::write(project.dir.join(".gitattributes"), top).unwrap();
    for folder in ["", "d", "d/e", "d/f"] {
        for name in names.split(' ') {
            fs::write(project.dir.join(folder).join(name.replace('_', " ")), "line\n").unwrap();
        }
    }
    project.commit("");
    project.sh("git clone -q . ../clone");

    let (_folder, dir) = workspace_of(&project);

    let with_crlf = |dir: &Path| sh(dir, r#"grep -rl --exclude-dir=.git "$(printf '\r')" . | sort"#);
    assert_eq!(with_crlf(&dir), with_crlf(&project.temp.path().join("clone")));
    assert!(with_crlf(&dir).lines().count() > 20);
}

#[tokio::test]
async fn attributes_count_from_the_change_that_adds_them() {
    let project = Project::new("");
    let (folder, dir) = workspace_of(&project);
    sh(&dir, r"echo '*.bat eol=crlf' > .gitattributes; printf 'a\r\n' > run.bat");
    let tree = folder.checkpoint().await.unwrap().unwrap().tree;
    assert_eq!(project.mirror.bytes(&tree, "run.bat").unwrap(), b"a\n");
}
