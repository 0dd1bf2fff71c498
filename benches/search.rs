//! Queries over 100,000 passages, with models that answer at once.
//!
//! A query's time is that of an agent's whole step with `recall`, in a process that is running already, as a server is.
//! The other two are the whole of a `forgecrew search`, from its start to its exit: alone, and after a commit that
//! changes one file.
//!
//! The words follow Zipf's law, as those of real text do, so most queries have one that is in most passages.
//! It runs on SQLite and, if `FORGECREW_TEST_POSTGRES` is set, on PostgreSQL.

use forgecrew_testkit::project;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;

use axum::Json;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

const FILES: usize = 2000;
const PASSAGES_A_FILE: usize = 50;
const QUERIES: usize = 60;
const VOCABULARY: f64 = 50_000.0;
const DIMENSIONS: usize = 384;
const MOST_QUERY_MILLIS: f64 = 100.0;
const MOST_PUSH_MILLIS: f64 = 1000.0;

/// When each of the agent's requests came.
static ARRIVALS: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

/// From 0 to 1, and always the same for one seed.
fn chance(seed: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

fn words(seed: impl Hash + Copy, count: usize) -> String {
    (0..count).map(|place| format!("w{} ", VOCABULARY.powf(chance((seed, place))) as u64)).collect()
}

fn query(number: usize) -> String {
    words(number, 2 + number % 7)
}

fn file(number: usize, version: usize) -> (String, String) {
    let passage = |place| format!("## {}\n\n{}\n\n", words((number, place), 3), words((number, place, version), 60));
    (format!("docs/{}/{number}.md", number / 100), (0..PASSAGES_A_FILE).map(passage).collect())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let embed = async |Json(request): Json<Value>| {
        let vector = |text: &Value| {
            let seed = chance(text.as_str()).to_bits();
            json!({ "embedding": Vec::from_iter((0..DIMENSIONS).map(|place| (chance((seed, place)) * 200.0) as i64 - 100)) })
        };
        Json(json!({ "data": request["input"].as_array().unwrap().iter().map(vector).collect::<Vec<_>>() }))
    };
    let recall = async |request: String| {
        let mut arrivals = ARRIVALS.lock().unwrap();
        arrivals.push(Instant::now());
        assert!(arrivals.len() == 1 || (request.contains("<passages>") && !request.contains("by words alone")));
        let function = json!({ "name": "recall", "arguments": json!({ "query": query(arrivals.len()) }).to_string() });
        let chunk = json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "id": "c", "function": function }] }, "finish_reason": "tool_calls" }] });
        ([("content-type", "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    };
    let routes = axum::Router::new().route("/v1/chat/completions", axum::routing::post(recall)).fallback(embed);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move { axum::serve(listener, routes).await });
    let model = format!(
        "limits.iterations = {QUERIES}\nsearch.model = 'instant/m'\n[providers.instant]\nkind = 'openai'\nbase_url = '{url}'\n\
         models.m = {{ input_usd_per_mtok = 0, output_usd_per_mtok = 0, context_tokens = 1000000 }}"
    );

    let mut holds = measure("SQLite", &model, None).await;
    if let Ok(server) = std::env::var("FORGECREW_TEST_POSTGRES") {
        let name = format!("bench_{}", std::process::id());
        let mut connection = PgConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        holds &= measure("PostgreSQL", &format!("database = '{url}'\n{model}"), Some(&url)).await;
    }
    ExitCode::from(u8::from(!holds))
}

async fn measure(name: &str, settings: &str, postgres: Option<&str>) -> bool {
    let (project, home) = (project::Project::new(&[]), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let commit = |files: &[(String, String)]| {
        project.commit(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))))
    };
    commit(&Vec::from_iter((0..FILES).map(|number| file(number, 0))));
    std::fs::write(home.path().join("forgecrew.toml"), settings).unwrap();
    let forgecrew = |arguments: &[&str]| {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_forgecrew"));
        command
            .env_clear()
            .env("HOME", home.path())
            .current_dir(home.path())
            .args(arguments)
            .arg("--repo")
            .arg(project.path());
        command.output()
    };
    let search = async |query: &str| {
        let began = Instant::now();
        let output = forgecrew(&["search", query, "--json"]).await.unwrap();
        let (millis, hits) = (began.elapsed().as_secs_f64() * 1000.0, String::from_utf8(output.stdout).unwrap());
        assert!(hits.contains("\"hybrid\""), "{}", String::from_utf8_lossy(&output.stderr));
        (millis, hits)
    };

    println!("{name}: {} passages, indexed in {:.0} s", FILES * PASSAGES_A_FILE, search("w1").await.0 / 1000.0);
    if let Some(url) = postgres {
        // Its autovacuum would do this within a minute, in the middle of the queries.
        sqlx::raw_sql("VACUUM ANALYZE").execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
    }
    forgecrew(&["run", "Read", "--test", "true", "--sandbox", "none"]).await.unwrap();
    let arrivals = std::mem::take(&mut *ARRIVALS.lock().unwrap());
    assert_eq!(arrivals.len(), QUERIES, "the run ended early");
    let queries = arrivals.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0).collect();
    let (mut commands, mut pushes) = (Vec::new(), Vec::new());
    for number in 0..QUERIES {
        commands.push(search(&query(number)).await.0);
    }
    for number in 0..7 {
        let (path, text) = file(number, 1);
        commit(&[(path.clone(), format!("{text}## New\n\nnews{number}\n"))]);
        let (millis, hits) = search(&format!("news{number}")).await;
        assert!(hits.contains(&path));
        pushes.push(millis);
    }
    let show = |what: &str, mut millis: Vec<f64>| {
        millis.sort_by(f64::total_cmp);
        let (median, high) = (millis[millis.len() / 2], millis[millis.len() * 9 / 10]);
        println!("  {what:32} median {median:4.0} ms, 90th percentile {high:4.0} ms");
        high
    };
    let query = show("a query", queries);
    show("the command", commands);
    show("the command after a changed file", pushes) < MOST_PUSH_MILLIS && query < MOST_QUERY_MILLIS
}
