//! Workspaces are what git would check out.

use std::net::TcpListener;

use serde_json::json;

use super::mend;
use crate::support::desk::Desk;
use crate::support::project::{Project, SHELL};
use crate::support::reply::{call, edit, read, report_blocked, report_done, run};
use crate::support::util::holds;

fn add_submodule(project: &Project, library: &Project, path: &str) {
    let allowed = ["-c", "protocol.file.allow=always", "submodule"];
    project.git(&[&allowed[..], &["add", library.path().to_str().unwrap(), path]].concat());
    project.git(&[&allowed[..], &["update", "--init", "--recursive"]].concat());
    project.commit(&[]);
}

#[tokio::test]
async fn a_fix_has_nested_submodules_tags_and_line_endings_as_in_a_clone() {
    let test = "grep -q deep lib/inner/data && git describe --tags | grep -q ^v1.4- && sh test.sh";
    let settings = format!("test = '{test}'");
    let files = [(".crew/config.toml", &*settings), (".gitattributes", "*.bat eol=crlf"), ("go.bat", "a\nb\n")];
    let script = [
        call("search", json!({ "pattern": "^deep" })),
        run("git status --short; wc -c < go.bat; touch lib/left-behind"),
        edit("go.bat", "a\nb", "a\nc\nd"),
        mend(),
        report_done(),
    ];
    let desk = Desk::with(&[SHELL, &files].concat(), script).await;
    let (library, inner) = (Project::new(&[("README", "")]), Project::new(&[("data", "deep\n")]));
    add_submodule(&library, &inner, "inner");
    desk.project.git(&["tag", "v1.4"]);
    add_submodule(&desk.project, &library, "lib");

    assert_eq!(desk.fix().await["status"], "done");

    assert_eq!(desk.results()[0], "lib/inner/data:1:deep");
    assert_eq!(desk.results()[1].split_whitespace().collect::<Vec<_>>(), ["Exit", "code", "0.", "6"]);
    let branch = &desk.branches()[0];
    assert_eq!(desk.project.git(&["diff", "--name-only", "trunk", branch]), "add.sh\ngo.bat\n");
    assert_eq!(desk.project.file(branch, "go.bat"), "a\nc\nd\n");
}

#[tokio::test]
async fn what_cannot_be_had_is_named_and_no_private_address_or_other_folder_is_read() {
    let (listener, elsewhere) = (TcpListener::bind("127.0.0.1:0").unwrap(), Project::new(&[("secret", "")]));
    listener.set_nonblocking(true).unwrap();
    let (address, folder) = (listener.local_addr().unwrap(), elsewhere.path().display());
    let modules = format!(
        "[submodule \"near\"]\npath = near\nurl = http://{address}/lib.git\n\
         [submodule \"{folder}\"]\npath = disk\nurl = {folder}\n"
    );
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "4d".repeat(32));
    let desk = Desk::new([read("near"), read("disk/secret"), read("rows.dat"), report_blocked("Only looking.")]).await;
    for path in ["near", "disk"] {
        std::fs::create_dir(desk.project.path().join(path)).unwrap();
        let entry = format!("160000,{},{path}", elsewhere.git(&["rev-parse", "HEAD"]).trim());
        desk.project.git(&["update-index", "--add", "--cacheinfo", &entry]);
    }
    desk.project.commit(&[(".gitmodules", &modules), (".gitattributes", "*.dat filter=lfs"), ("rows.dat", &pointer)]);

    desk.fix().await;

    let results = desk.results();
    holds(&results[0], &["The submodule `near` is empty", "its address is private"]);
    holds(&results[1], &["The submodule `disk` is empty", "git submodule update --init"]);
    holds(&results[2], &["`rows.dat` is only a Git LFS pointer", "git lfs fetch"]);
    assert!(listener.accept().is_err());
}
