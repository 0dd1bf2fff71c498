//! C and C++ projects. They are built in the private home, so that nothing of a build is ever committed.

use std::collections::BTreeSet;

use super::{Commands, commands};
use crate::detect::files::{MAX_SAMPLED_FILES, RepoFiles};
use forgecrew_domain::text::regex;

/// The texts of all files of this name, in one.
fn all_named(repo: &RepoFiles, name: &str) -> String {
    let files = repo.paths().filter(|path| path.rsplit('/').next() == Some(name)).take(MAX_SAMPLED_FILES);
    files.filter_map(|path| repo.text(path)).collect::<Vec<_>>().join("\n")
}

pub(super) fn cmake(repo: &RepoFiles) -> Option<Commands> {
    let top = repo.text("CMakeLists.txt")?;
    let all = all_named(repo, "CMakeLists.txt");
    if !regex(r"(?im)^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\s*\))").is_match(&all) {
        return None;
    }
    let switches_the_tests = regex(
        r#"(?im)^\s*option\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE|WITH)_?(?:UNIT_?)?TEST(?:S|ING)?|[a-z0-9]+_TESTS?)\s"#,
    );
    let is_a_denial = regex(r"(?i)(?:^|_)(?:DISABLE|NO|NOT|DONT|OMIT|SKIP|WITHOUT|EXCLUDE)_");
    let for_the_tests = |name: &str| format!(" -D{name}={}", if is_a_denial.is_match(name) { "OFF" } else { "ON" });
    let options: BTreeSet<_> = switches_the_tests.captures_iter(&top).map(|it| for_the_tests(&it[1])).collect();
    let options = String::from_iter(options);

    let test = "ctest --test-dir ~/cmake-build --output-on-failure";
    let compile = "cmake --build ~/cmake-build --parallel \"$(nproc)\"";
    if !regex(r"(?i)FetchContent_Declare|CPMAddPackage").is_match(&all) {
        return commands(&[], &[&format!("cmake -S . -B ~/cmake-build{options}"), compile], test);
    }
    let options = format!("{options} -DFETCHCONTENT_BASE_DIR=\"$HOME/cmake-fetched\"");
    let configure = format!("cmake -S . -B ~/cmake-build{options} -DFETCHCONTENT_FULLY_DISCONNECTED=ON");
    commands(&[&format!("cmake -S . -B \"$(mktemp -d)\"{options}")], &[&configure, compile], test)
}

pub(super) fn meson(repo: &RepoFiles) -> Option<Commands> {
    if !repo.has("meson.build") || !regex(r"(?m)^\s*test\s*\(").is_match(&all_named(repo, "meson.build")) {
        return None;
    }
    let has_wraps = repo.paths().any(|path| path.starts_with("subprojects/") && path.ends_with(".wrap"));
    let setup: &[&str] = if has_wraps { &["meson subprojects download"] } else { &[] };
    // `meson test` compiles what has changed.
    let configure = "[ -f ~/meson-build/build.ninja ] || meson setup ~/meson-build";
    commands(setup, &[&format!("{{ {configure}; }}")], "meson test -C ~/meson-build --print-errorlogs")
}
