//! The one rule of `docs/architecture.md` that Cargo cannot hold, since every crate has the standard library.

use std::fs;
use std::path::Path;

use regex::Regex;

#[test]
fn the_pure_crates_have_no_io_and_no_clock() {
    let impure = Regex::new(r"\bstd::(\{[^}]*)?\b(fs|process|env|io|thread|net)\b|async |::now\(").unwrap();
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let mut files_read = 0;
    for entry in ["domain/src", "crew/src"].into_iter().flat_map(|folder| ignore::Walk::new(crates.join(folder))) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&crates).unwrap().to_string_lossy();
        if !name.ends_with(".rs") || name.contains("tests") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let product_code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert_eq!(impure.find(product_code).map(|found| found.as_str()), None, "in {name}");
        files_read += 1;
    }
    assert!(files_read > 100);
}
