//! The proof on published packages: a release with a reported bug, against the release that fixed it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::branch_off;
use crate::support::desk::Desk;
use crate::support::util::required;

/// Puts a release in the place of the work tree, with the case's settings, and commits it.
fn release(desk: &Desk, case: &Value, version: &str) {
    desk.project.git(&["rm", "-r", "--quiet", "--ignore-unmatch", "."]);
    let tool = Path::new(&required("FORGECREW_TEST_SHARED")).join("tools/unpack-package");
    let arguments = ["registry", "package", version].map(|key| case[key].as_str().unwrap());
    assert!(Command::new(tool).args(arguments).arg(desk.repo()).current_dir("/").status().unwrap().success());
    desk.project.commit(&[(".crew/config.toml", &format!("test = {}\nsetup = {}", case["test"], case["setup"]))]);
}

#[tokio::test]
#[ignore = "needs the outside cases, PyPI, crates.io and bubblewrap"]
async fn slow_the_proof_holds_for_real_fixes_and_not_with_a_vacuous_test() {
    let cases = fs::read(Path::new(&required("FORGECREW_TEST_SHARED")).join("cases/real-tasks.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&cases).unwrap();
    assert!(cases.len() >= 4);
    for case in &cases {
        let mut desk = branch_off(&[("README", "")]).await;
        for name in ["PIP_CERT", "PIP_INDEX_URL", "SSL_CERT_FILE", "CARGO_HTTP_CAINFO", "HTTPS_PROXY"] {
            std::env::var(name).iter().for_each(|value| desk.bot.env(name, value));
        }
        release(&desk, case, "version");
        desk.project.git(&["branch", "--force", "trunk"]);
        let options = ["--json", "--sandbox", "bubblewrap", "--skip", "actionlint"];

        release(&desk, case, "fixed_in");
        assert_eq!(desk.gate(&options).await.evidence("proof")["reason"], "proved", "{}", case["id"]);

        let folder = if desk.project.path().join("tests").exists() { "tests" } else { "test" };
        // The old tests may not fit the rest of the release.
        desk.project.git(&["rm", "-r", "--quiet", folder]);
        let (name, test) = match case["registry"].as_str() {
            Some("pypi") => ("test_fix.py", "def test_fix():\n    assert True\n"),
            _ => ("test_fix.rs", "#[test]\nfn test_fix() {\n    assert!(true);\n}\n"),
        };
        desk.project.commit(&[(&format!("{folder}/{name}"), test)]);
        assert_eq!(desk.gate(&options).await.evidence("proof")["reason"], "vacuous", "{}", case["id"]);
    }
}
