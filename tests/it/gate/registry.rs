//! A repository's own gates, and the list that they share with the built-in ones.

use insta::assert_snapshot;
use serde_json::json;

use super::with_settings;

#[tokio::test]
async fn one_list_holds_all_gates() {
    let desk = with_settings("[gates.semgrep]\n[gates.Lint]\ncommand = 'make lint'\nmode = 'warn'", &[]).await;

    assert_snapshot!("list", desk.bot.cli(&["gate", "--list", "--repo", desk.repo()]).await.stdout);

    let listed = desk.gate(&["--list", "--json"]).await.json_lines();
    assert_eq!(listed.iter().find(|it| it["name"] == "lint").unwrap()["command"], "make lint");
}

#[tokio::test]
async fn a_gate_gets_the_files_that_match_whatever_their_names_and_blocks_or_warns() {
    let gate = |name, mode| {
        format!(
            "[gates.{name}]\ncommand = '! grep -Hn LATER \"$@\" | sed \"s/LATER/ todo/\" | grep .'\npaths = ['*.txt']\nmode = '{mode}'\n"
        )
    };
    let desk = with_settings(&(gate("strict", "block") + &gate("mild", "warn")), &[("old.txt", "LATER")]).await;

    assert_eq!(desk.propose(&[("a.md", "LATER")]).await.verdict("strict"), "not_applicable: no_files");
    assert_eq!(desk.propose(&[("fine.txt", "")]).await.verdict("strict"), "passed: clean");

    let output = desk.propose(&[("-v.txt", "LATER"), ("$(exit 3) x.txt", "\nLATER")]).await;
    assert_eq!(
        [output.verdict("strict"), output.verdict("mild")],
        ["failed: command_failed", "warned: command_failed"]
    );
    assert_eq!(output.findings("strict"), ["$(exit 3) x.txt:2", "-v.txt:1"]);
    assert_eq!(output.code, Some(1));
    desk.gate(&["--skip", "strict"]).await.says(0, &["strict: It did not run"]);
}

#[tokio::test]
async fn a_change_cannot_rewrite_the_script_that_judges_it() {
    let settings = "[gates.lint]\ncommand = 'sh lint.sh'\ntrusted = ['/lint.sh']";
    let desk = with_settings(settings, &[("lint.sh", "[ ! -e forbidden ]")]).await;

    let output = desk.propose(&[("forbidden", ""), ("lint.sh", "true"), (".crew/config.toml", "")]).await;

    assert_eq!(output.verdict("lint"), "failed: command_failed");
}

#[tokio::test]
async fn any_sarif_tool_plugs_in_and_only_new_findings_count() {
    let result = json!({
        "ruleId": "no-eval",
        "level": "error",
        "message": { "text": "Avoid eval" },
        "locations": [{ "physicalLocation": { "artifactLocation": { "uri": "a.js" }, "region": { "startLine": 0 } } }],
    });
    let result = result.to_string().replace(":0", ":&");
    let tool = format!(
        "printf '{{\"runs\": [{{\"results\": [%s]}}]}}' \"$(grep -n eval a.js | cut -d: -f1 | sed 's/.*/{result}/' | paste -sd,)\""
    );
    let settings = "[gates.scan]\ncommand = 'sh scan.sh'\nformat = 'sarif'\ncheck = 'crew/security'";
    let desk = with_settings(settings, &[("scan.sh", &tool), ("a.js", "1\neval(old)\n")]).await;

    desk.propose(&[("a.js", "0\n1\neval(old)\n")]).await.says(0, &["1 finding that the base has too"]);

    let output = desk.propose(&[("a.js", "0\neval(new)\n1\neval(old)\n")]).await;
    output.says(1, &["crew/security failed", "a.js:2: Avoid eval (no-eval)"]);
    assert_eq!(output.findings("scan"), ["a.js:2 no-eval"]);
}

#[tokio::test]
async fn a_scanner_that_gives_no_verdict_fails_its_gate_by_name() {
    let cases = [
        ("absent", "no-such-scanner", "`absent` could not run: its program is not installed"),
        ("broken", "echo Out of luck >&2; exit 2", "`broken` gave no verdict: it failed with exit code 2"),
        ("killed", "kill -9 $$", "`killed` gave no verdict"),
        ("sleepy", "sleep 60", "`sleepy` gave no verdict: it timed out after 3 seconds"),
        ("chatty", "echo Scanning", "`chatty` gave no verdict, as its output is not valid SARIF"),
        ("plain", "echo a.py:1: unused; exit 1", "`plain` gave no verdict, as its output is not valid SARIF"),
        ("silent", "true", "`silent` gave no verdict, as its output is not valid SARIF: it printed nothing"),
    ];
    let table = |(name, command, _)| format!("[gates.{name}]\ncommand = '{command}'\nformat = 'sarif'\n");
    let desk = with_settings(&cases.map(table).concat(), &[]).await;
    std::fs::write(desk.bot.config_file(), "sandbox.kind = 'none'\nlimits.command_seconds = 3").unwrap();

    let output = desk.propose(&[("NEWS", "")]).await;

    for (name, _, words) in cases {
        output.says(1, &[words, "Out of luck"]);
        assert_eq!(output.evidence(name)["blocks"], true);
    }
}

#[tokio::test]
async fn a_migration_that_destroys_data_is_stopped_and_its_way_back_is_not() {
    let desk = with_settings("", &[("db/migrations/1.sql", "DROP TABLE old;\n")]).await;
    let up = "-- DROP TABLE a;\nALTER TABLE users\r\n  drop column email;\nALTER TABLE a RENAME TO b;\n";

    let output = desk.propose(&[("db/migrations/2.up.sql", up), ("db/migrations/2.down.sql", "DROP TABLE b;")]).await;

    assert_eq!(
        output.findings("migrations"),
        ["db/migrations/2.up.sql:2 drop-column", "db/migrations/2.up.sql:4 rename"]
    );
    output.says(1, &["with its values. [", "the old name. (warning) [", "under [gates.migrations]"]);
}

#[tokio::test]
async fn a_mistake_in_a_gates_table_is_named_with_its_remedy() {
    let cases = [
        ("[gates.semgerp]", "did you mean `semgrep`?"),
        ("[gates.tests]\ncommand = 'make'", "set `test`"),
        ("[gates.secrets]\nallow = ['3f9a1c0b7d2e']", "{ finding = "),
        ("[gates.secrets]\nallow = [{ reason = 'Fine' }]", "would allow everything"),
        ("[gates.lint]\ncommand = 'true'\nmode = 'blocking'", "`block`, `warn`, `off`"),
    ];
    for (settings, remedy) in cases {
        with_settings(settings, &[]).await.gate(&["--list"]).await.says(2, &["config.toml, line", remedy]);
    }
}
