//! Holds the manual's references to the code from which they are made.

use std::fs;
use std::path::Path;

/// The part of a page in `docs` that is marked with this name. `INSTA_UPDATE=always` writes it.
#[track_caller]
pub fn holds(page: &str, name: &str, made: &str) {
    let (file, opening) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page), format!("<!-- generated: {name} -->\n"));
    let text = fs::read_to_string(&file).unwrap();
    let (before, rest) = text.split_once(&opening).unwrap();
    let wanted = format!("{before}{opening}\n{}\n\n{}", made.trim(), &rest[rest.find("<!-- end -->").unwrap()..]);
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        return fs::write(file, wanted).unwrap();
    }
    assert!(text == wanted, "docs/{page} is out of date; run `INSTA_UPDATE=always cargo test --lib reference`");
}

/// All pages, one after another.
pub fn manual() -> String {
    let pages =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")).unwrap().map(|it| it.unwrap().path());
    pages.filter(|it| it.extension().is_some_and(|it| it == "md")).map(|it| fs::read_to_string(it).unwrap()).collect()
}
