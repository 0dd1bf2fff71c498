//! What people can set is in the manual. The tables that are made from the code are checked beside that code.

use std::fs;
use std::path::Path;

use regex::Regex;

fn read(folder: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let files = ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).flatten();
    let wanted = files.filter(|it| {
        it.path().is_file() && is_wanted(&it.path().to_string_lossy()[env!("CARGO_MANIFEST_DIR").len()..])
    });
    wanted.map(|it| fs::read_to_string(it.path()).unwrap()).collect()
}

fn names(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

#[test]
fn it_names_every_setting_variable_and_input() {
    let is_product_code = |path: &str| !path.contains("test");
    let code = read("src", is_product_code) + &read("crates", is_product_code);
    let manual = read("docs", |path| path.ends_with(".md"));
    let actions = read("", |path| path.ends_with("/action.yml"));
    let settings = names(r#""(\w+)""#, &names(r"(?s)\.table\(&\[(.*?)\]\)", &code).concat());
    let mut variables = names(r#""(FORGECREW_\w+)""#, &code);
    variables.retain(|name| !name.starts_with("FORGECREW_TEST_"));
    let inputs = names(r"(?m)^  ([\w-]+):\n    description", &actions);
    assert!(settings.len() > 80 && variables.len() > 5 && inputs.len() > 20);

    let mut missing = [settings, variables, inputs].concat();
    missing.retain(|name| !Regex::new(&format!(r"[`.\[]{name}[`.\] ]|\b{name} ?=")).unwrap().is_match(&manual));
    assert_eq!(missing, [""; 0]);
}
