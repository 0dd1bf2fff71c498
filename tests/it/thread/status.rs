//! The status page and its API, over HTTP. `browser.rs` has what takes a browser.

use std::collections::HashMap;

use axum::extract::{Query, Request};
use axum::response::IntoResponse;
use axum::{Json, Router};
use reqwest::Url;
use serde_json::{Value, json};

use super::{mend, quick_fix};
use crate::support::bot::{Bot, Database};
use crate::support::host::{Host, Kind};
use crate::support::model::Model;
use crate::support::reply::{report_done, run};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, http, serve, unique, until};
use crate::support::wire::pass_on;

const PAGES: [&str; 5] = ["/", "/runs", "/spend", "/environments", "/queues"];
const HOSTILE: &str = "<script>alert(1)</script>";

/// Restarts it with one, if it runs.
pub async fn give_a_token(bot: &mut Bot) {
    bot.env("FORGECREW_OPERATOR_TOKEN", &[unique(), unique(), unique(), unique()].concat());
    bot.restart().await;
}

async fn get(bot: &Bot, path: &str, cookie: Option<&str>) -> (u16, String) {
    let request = http().get(bot.url() + path);
    let request = match cookie {
        Some(cookie) => request.header("cookie", cookie),
        None => request.bearer_auth(bot.variable("FORGECREW_OPERATOR_TOKEN")),
    };
    let answer = request.send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

/// The operator's answer, held against the description.
async fn api(bot: &Bot, path: &str, schema: &str) -> Value {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("openapi.json", get(bot, "/api/v1/openapi.json", None).await.1.parse().unwrap()).unwrap();
    let schema = compiler.compile(&format!("openapi.json#/components/schemas/{schema}"), &mut schemas).unwrap();
    let facts: Value = get(bot, &format!("/api/v1{path}"), None).await.1.parse().unwrap();
    schemas.validate(&facts, schema).unwrap_or_else(|error| panic!("{error:#}\n{facts:#}"));
    facts
}

fn cookie_of(answer: &reqwest::Response) -> String {
    answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}

async fn idle_server(settings: &str) -> Bot {
    let mut bot = Bot::new(&Model::start(quick_fix()).await);
    bot.configure("forges.work = { kind = 'gitea', url = 'http://127.0.0.1:9', token_env = 'MODEL_KEY' }");
    bot.configure(settings);
    bot.serve().await;
    bot
}

async fn it_shows_what_waits_and_how_it_got_there(database: Database) {
    let script = [run(&format!("echo '{HOSTILE}'")), mend(), report_done()];
    let scenario =
        Scenario::new(Kind::Github, script).database(database).file(".crew/config.toml", "budgets.day_usd = 7");
    let Running { repo, mut bot, .. } = scenario.start().await;
    give_a_token(&mut bot).await;
    holds(&get(&bot, "/", None).await.1, &["Nothing waits"]);
    let issue = repo.open_issue(&repo.viewer, HOSTILE, HOSTILE).await;
    issue.comment(&repo.developer, "/crew fix").await;
    issue.card().await;
    issue.settle().await;

    let waiting = api(&bot, "/runs?status=waiting", "Runs").await["runs"][0].take();
    let card = issue.replies().await.into_iter().find(|it| it.body.starts_with("### Approval")).unwrap();
    assert_eq!(
        [&waiting["title"], &waiting["waits_for"], &waiting["card_url"]],
        [HOSTILE, "approval", card.url.as_str()]
    );
    bot.cli(&["runs"]).await.says(0, &[&format!("  {}#{} ", repo.name().await, issue.id.number)]);
    let path = format!("/runs/{}", waiting["run"].as_str().unwrap());
    let run = api(&bot, &path, "Timeline").await;
    holds(&run["timeline"].to_string(), &["\"developer\"", "echo '<script>", "+    return a + b", "action_asked"]);
    assert_eq!(api(&bot, &format!("{path}?after={}", run["last"]), "Timeline").await["timeline"], json!([]));
    let spend = api(&bot, "/spend", "Spend").await;
    assert_eq!(
        spend["repositories"][0]["day"],
        json!({ "spent_micros": run["cost_micros"], "limit_micros": 7_000_000 })
    );
    assert_eq!(api(&bot, "/environments", "Environments").await["environments"][0]["observed"], Value::Null);
    let check = format!("/environments?check=work:{}", repo.id());
    assert_eq!(api(&bot, &check, "Environments").await["environments"][0]["observed"][0]["sight"]["setup_results"], 0);
    api(&bot, "/queues", "Queues").await;
    holds(&get(&bot, "/environments", None).await.1, &["Not checked", "bubblewrap"]);
    for page in PAGES.into_iter().chain([&*path, &check]) {
        let (code, html) = get(&bot, page, None).await;
        assert!(code == 200 && !html.contains("<script>"), "{code} {html}");
    }
    holds(&get(&bot, "/", None).await.1, &["&lt;script&gt;alert(1)", "Open the card"]);
    assert_eq!(get(&bot, "/runs/%00", None).await.0, 404);

    if let Database::Postgres = database {
        let refused = "INSERT INTO jobs (queue, forge, repo, thread, key, payload, attempts, error, stored)
            VALUES ('outbox', 'work', '1', '{\"issue\":1}', '', '', 3, '<b>Forbidden</b>', 99999999999999)";
        bot.sql(refused).await;
        assert_eq!(api(&bot, "/queues", "Queues").await["jobs"][0]["state"], "given_up");
        holds(&get(&bot, "/queues", None).await.1, &["&lt;b&gt;Forbidden", "given up"]);
        holds(&get(&bot, "/metrics", None).await.1, &["forgecrew_jobs_given_up{queue=\"outbox\"} 1"]);

        // As after an upgrade. The pages load before the old logs have been read.
        bot.sql("UPDATE runs SET name = NULL, confidential = 1, waits = NULL, post = NULL, limits = NULL").await;
        assert_eq!(api(&bot, "/runs", "Runs").await["runs"][0]["run"], waiting["run"]);
        for page in PAGES.into_iter().chain([&*path]) {
            assert_eq!(get(&bot, page, None).await.0, 200, "{page}");
        }
        bot.restart().await;
        let listed = async || Some(api(&bot, "/runs", "Runs").await).filter(|it| it["runs"][0] == waiting);
        until("its outline", async || listed().await.ok_or(String::new())).await;

        bot.sql("ALTER TABLE spend RENAME TO gone").await;
        let (code, html) = get(&bot, "/spend", None).await;
        assert!(code == 503 && html.contains("Failed to load") && !html.contains("Nothing"), "{html}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn on_sqlite() {
    it_shows_what_waits_and_how_it_got_there(Database::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and bubblewrap"]
async fn on_postgres() {
    it_shows_what_waits_and_how_it_got_there(Database::Postgres).await;
}

#[tokio::test]
async fn nothing_but_health_is_public() {
    let mut bot = idle_server("public_url = 'https://crew.example.test'").await;
    holds(&get(&bot, "/", Some("")).await.1, &["Nobody can sign in yet"]);
    give_a_token(&mut bot).await;
    let (url, token) = (bot.url(), bot.variable("FORGECREW_OPERATOR_TOKEN").to_owned());

    for path in
        PAGES.into_iter().chain(["/runs/a", "/api/v1/runs", "/api/v1/runs/a", "/api/v1/spend", "/api/v1/openapi.json"])
    {
        assert_eq!(get(&bot, path, Some("__Host-forgecrew-session=guess")).await.0, 401, "{path}");
    }
    let metrics = async |name, value: &str| {
        http().get(format!("{url}/metrics")).header(name, value).send().await.unwrap().status()
    };
    assert_eq!(metrics("accept", "*/*").await, 200);
    assert_eq!([metrics("x-forwarded-for", "192.0.2.1").await, metrics("host", "crew.example.test").await], [401, 401]);
    let passed_on = http().get(format!("{url}/metrics")).header("via", "1.1 proxy").bearer_auth(&token);
    assert_eq!(passed_on.send().await.unwrap().status(), 200);

    let post = async |path: &str, origin: &str, token: &str, cookie: &str| {
        let request = http().post(format!("{url}{path}")).header("origin", origin).header("cookie", cookie);
        request.form(&[("token", token), ("next", "//elsewhere.test")]).send().await.unwrap()
    };
    assert_eq!(post("/sign-in", "https://elsewhere.test", &token, "").await.status(), 403);
    assert_eq!(post("/sign-in", &url, "guess", "").await.status(), 401);
    let answer = post("/sign-in", "https://crew.example.test", &token, "").await;
    assert_eq!(answer.headers()["location"], "/");
    holds(
        &format!("{:?}", answer.headers()),
        &["__Host-", "HttpOnly; SameSite=Lax; Secure", "default-src 'none'", "no-store"],
    );
    let (first, second) = (cookie_of(&answer), cookie_of(&post("/sign-in", &url, &token, "").await));
    assert_eq!(post("/sign-out", "null", "", &first).await.status(), 403);
    assert_eq!(get(&bot, "/", Some(&first)).await.0, 200);
    post("/sign-out", &url, "", &first).await;
    assert_eq!([get(&bot, "/", Some(&first)).await.0, get(&bot, "/", Some(&second)).await.0], [401, 200]);
    bot.env("FORGECREW_METRICS_TOKEN", &token);
    give_a_token(&mut bot).await;
    assert_eq!(get(&bot, "/", Some(&second)).await.0, 401);
    assert_eq!(metrics("accept", "*/*").await, 401);
    assert_eq!(metrics("authorization", &format!("Bearer {token}")).await, 200);

    let mut guesses = 0;
    while post("/sign-in", &url, "guess", "").await.status() != 429 {
        guesses += 1;
        assert!(guesses <= 120, "a minute may turn once, and no more");
    }
    assert_eq!(get(&bot, "/", None).await.0, 200);
}

/// Signs in through a forge that says that `ada` can read the repository with this id. The bot's own requests go
/// on to the forge at `real_url`.
async fn sign_in(bot: &mut Bot, repo: u64, real_url: String) -> String {
    let forge = async move |Query(query): Query<HashMap<String, String>>, request: Request| {
        let has_token = request.headers().get("authorization").is_some_and(|it| it == "Bearer hers");
        if !has_token && !request.uri().path().contains("/oauth/") {
            return pass_on(&real_url, request).await;
        }
        Json(match request.uri().path() {
            "/login/oauth/access_token" | "/oauth/token" => json!({ "access_token": "hers" }),
            "/api/v3/user" if has_token => json!({ "login": "ada" }),
            "/api/v4/user" if has_token => json!({ "username": "ada" }),
            "/api/v3/user/repos" if has_token && query["page"] == "1" => {
                json!([{ "id": repo, "permissions": { "pull": true } }])
            }
            "/api/v4/projects" if has_token && query["page"] == "1" && query["min_access_level"] == "20" => {
                json!([{ "id": repo }])
            }
            _ => json!([]),
        })
        .into_response()
    };
    let (forge, url) = (serve(Router::new().fallback(forge)).await, bot.url());
    bot.configure(&format!("public_url = '{url}'\nforges.work = {{ url = '{forge}', oauth_client_id = 'a', oauth_secret_env = 'MODEL_KEY' }}"));
    bot.restart().await;

    let begun = http().get(format!("{url}/sign-in/work?next=/spend")).send().await.unwrap();
    let there = Url::parse(begun.headers()["location"].to_str().unwrap()).unwrap();
    let state = there.query_pairs().find(|(name, _)| name == "state").unwrap().1;
    let back = || http().get(format!("{url}/sign-in/work/callback?code=c&state={state}"));
    assert_eq!(back().send().await.unwrap().status(), 400, "another browser was signed in");
    let done = back().header("cookie", cookie_of(&begun)).send().await.unwrap();
    assert_eq!(done.headers()["location"], "/spend");
    cookie_of(&done)
}

async fn people_see_their_own_repositories(kind: Kind) {
    let Running { repo, mut bot, .. } = Scenario::new(kind, quick_fix()).start().await;
    repo.start_fix().await.card().await;
    let (name, run) = (repo.name().await, bot.run_id().await);

    let member = sign_in(&mut bot, repo.id(), repo.fake().url()).await;
    let stranger = sign_in(&mut bot, repo.id() + 1, repo.fake().url()).await;

    for page in ["/", "/runs", "/spend", "/environments"] {
        let name = name.replace('/', "&#x2f;");
        holds(&get(&bot, page, Some(&member)).await.1, &["ada", &name]);
        let (code, html) = get(&bot, page, Some(&stranger)).await;
        assert!(code == 200 && !html.contains(&name), "{html}");
    }
    assert_eq!(get(&bot, &format!("/api/v1/runs/{run}"), Some(&stranger)).await.0, 404);
    let spend: Value = get(&bot, "/api/v1/spend", Some(&stranger)).await.1.parse().unwrap();
    assert_eq!(spend["total"]["month"]["spent_micros"], 0);
    assert_eq!(
        get(&bot, &format!("/environments?check=work:{}", repo.id()), Some(&stranger)).await.1.matches("setup").count(),
        0
    );

    // A minute later, the forge is asked again. It is by now the one that says what it said of the stranger.
    assert!(!bot.has_stored("\"hers\""));
    bot.sql(r#"UPDATE sessions SET viewer = replace(viewer, '"used_at":', '"used_at":-')"#).await;
    assert_eq!(get(&bot, &format!("/api/v1/runs/{run}"), Some(&member)).await.0, 404);
}

#[tokio::test]
async fn a_database_that_cannot_be_written_is_not_ready() {
    let bot = idle_server("").await;
    bot.sql("CREATE TRIGGER full BEFORE INSERT ON seen BEGIN SELECT RAISE(FAIL, 'the disk is full'); END").await;

    until("it to say so", async || (get(&bot, "/readyz", Some("")).await.0 == 503).then_some(()).ok_or(String::new()))
        .await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn people_sign_in_through_github() {
    people_see_their_own_repositories(Kind::Github).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn people_sign_in_through_gitlab() {
    people_see_their_own_repositories(Kind::Gitlab).await;
}

#[tokio::test]
async fn more_repositories_take_no_more_queries() {
    let mut bot = idle_server("").await;
    bot.env("FORGECREW_LOG", "sqlx::query=debug");
    bot.env("FORGECREW_LOG_FORMAT", "json");
    give_a_token(&mut bot).await;
    let mut counts = Vec::new();
    for repositories in 1..=3 {
        let project = crate::support::project::Project::new(crate::support::project::SHELL);
        let path = project.path().display().to_string();
        // Its budget is too small for a call, so it ends at once.
        bot.cli(&["run", "A task", "--repo", &path, "--sandbox", "none", "--test", "true", "--budget", "0.00001"])
            .await;
        assert_eq!(api(&bot, "/spend", "Spend").await["repositories"].as_array().unwrap().len(), repositories);
        // A `PRAGMA` only opens a connection.
        let is_a_pages =
            |line: &&str| line.contains("db.statement") && line.contains("trace_id") && !line.contains("PRAGMA");
        let of_pages = || bot.log().lines().filter(is_a_pages).count();
        let before = of_pages();
        for page in PAGES {
            assert_eq!(get(&bot, page, None).await.0, 200);
        }
        counts.push(of_pages() - before);
    }
    assert!(counts[0] >= PAGES.len() && counts.iter().all(|count| *count == counts[0]), "{counts:?}");
}
