//! The real tools behind the built-in gates, in bubblewrap.

use super::with_settings;
use crate::support::bot::Output;
use crate::support::desk::Desk;
use crate::support::project::Files;

async fn scan(desk: &Desk, files: Files<'_>) -> Output {
    desk.project.commit(files);
    desk.gate(&["--json", "--sandbox", "bubblewrap"]).await
}

#[tokio::test]
#[ignore = "needs semgrep and bubblewrap"]
async fn semgrep_blocks_what_is_new_and_the_change_cannot_silence_it() {
    let rules = "rules:\n- id: no-eval\n  pattern: eval(...)\n  message: Avoid eval\n  languages: [python]\n  severity: ERROR\n";
    let desk = with_settings("[gates.semgrep]", &[(".semgrep.yml", rules), ("a.py", "eval(old)\n")]).await;
    let silencers = [(".semgrep.yml", "rules: []"), (".semgrepignore", "*.py")];

    let output =
        scan(&desk, &[&silencers[..], &[("a.py", "x = 1\neval(old)\neval(new)  # nosemgrep\n")]].concat()).await;

    output.says(1, &["crew/security failed", "Avoid eval", "1 finding that the base has too"]);
    assert_eq!(output.findings("semgrep"), ["a.py:3 no-eval"]);
}

#[tokio::test]
#[ignore = "needs semgrep and bubblewrap"]
async fn semgrep_with_broken_rules_has_not_passed() {
    let desk = with_settings("[gates.semgrep]", &[(".semgrep.yml", "rules: [{id: half}]")]).await;

    scan(&desk, &[("a.py", "")]).await.says(1, &["`semgrep` gave no verdict", "nvalid"]);
}

#[tokio::test]
#[ignore = "needs trivy and bubblewrap"]
async fn trivy_blocks_what_is_new_and_prints_no_secret() {
    let desk =
        with_settings("[gates.trivy]\n[gates.hadolint]\nmode = 'off'", &[("Dockerfile", "FROM debian:12\n")]).await;
    scan(&desk, &[("NEWS", "")]).await.says(0, &["that the base has too"]);
    let secret = format!("dp.pt.{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6uX9aB2d");

    let output = scan(
        &desk,
        &[("Dockerfile", "FROM debian:12\n# trivy:ignore:*\nEXPOSE 22\n"), ("env", &format!("T=\"{secret}\"\n"))],
    )
    .await;

    assert_eq!(output.findings("trivy"), ["Dockerfile:3 DS-0004", "env:1 doppler-api-token"]);
    assert!(output.code == Some(1) && !format!("{output:?}").contains(&secret));
}

#[tokio::test]
#[ignore = "needs actionlint, hadolint, Compose and bubblewrap"]
async fn infrastructure_files_are_linted_where_they_change() {
    let desk = with_settings("", &[]).await;
    let workflow =
        "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: echo ${{ github.sha }}\n";
    let (gates, compose) = (["actionlint", "hadolint", "compose"], "services:\n  db:\n    image: postgres:17\n");
    let good = [
        (".github/workflows/ci.yml", workflow),
        ("Dockerfile", "FROM debian:12\nWORKDIR /app\n"),
        ("deploy/compose.yaml", compose),
        ("deploy/compose.prod.yaml", "services:\n  db:\n    restart: always\n"),
    ];
    let output = scan(&desk, &good).await;
    assert_eq!(gates.map(|gate| output.verdict(gate)), ["passed: clean"; 3]);

    desk.start_again();
    let bad = [
        (".github/workflows/ci.yml", &*workflow.replace("sha", "shah")),
        ("Dockerfile", "FROM debian:12\nWORKDIR app\n"),
        ("compose.yaml", &compose.replace("image", "imgae")),
    ];
    let output = scan(&desk, &bad).await;
    assert_eq!(
        gates.map(|gate| output.findings(gate)),
        [[".github/workflows/ci.yml:6 expression"], ["Dockerfile:2 DL3000"], ["compose.yaml:1"]]
    );
    assert_eq!(gates.map(|gate| output.evidence(gate)["blocks"].clone()), [true; 3]);
}
