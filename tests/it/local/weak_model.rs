//! A real, very weak model behind llama.cpp's server, in each dialect.

use crate::support::desk::Desk;
use crate::support::util::required;

const CAP: usize = 8;

async fn ends_within_its_caps(kind: &str) {
    let mut desk = Desk::new([]).await;
    let url = required("FORGECREW_TEST_LLAMA_URL");
    desk.bot.configure(&format!(
        r#"
        model = "llama/smol"
        sandbox.kind = "bubblewrap"
        limits.iterations = {CAP}
        [providers.llama]
        kind = "{kind}"
        base_url = "{url}/v1"
        models.smol = {{ input_usd_per_mtok = 3, output_usd_per_mtok = 15, context_tokens = 8192, max_output_tokens = 256 }}
        "#
    ));

    let output = desk.bot.command(&desk.arguments(&["--autopilot", "--budget", "0.50"])).output().await.unwrap();

    println!("{}", String::from_utf8_lossy(&output.stderr));
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(result["status"] == "blocked" || result["status"] == "failed", "{result}");
    assert_eq!((output.status.code(), &result["origin"]), (Some(1), &"model".into()));
    assert!((1..=500_000).contains(&result["cost_micros"].as_u64().unwrap()));
    assert!((1..=CAP).contains(&desk.bot.events("model_replied").await.len()));
    assert!(desk.branches().is_empty());
}

#[tokio::test]
#[ignore = "needs llama.cpp and bubblewrap"]
async fn slow_a_weak_model_is_blamed_in_both_dialects() {
    ends_within_its_caps("openai").await;
    ends_within_its_caps("anthropic").await;
}
