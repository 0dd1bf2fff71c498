//! A server with many runs: at work, or waiting.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::bot::{Home, Server};
use crate::forge::Forge;
use crate::model::{Model, search, true_command};
use crate::webhooks::Connection;
use crate::{at_least, at_most, millis, percentile, show, until};

const LATENCY: Duration = Duration::from_secs(1);
const WATCHED: Duration = Duration::from_secs(15);

struct Crowd {
    server: Server,
    forge: Forge,
    model: Model,
    home: Home,
}

impl Crowd {
    /// Returns once each run has had the result of a tool.
    async fn of(runs: u64, call: fn(usize) -> (&'static str, Value)) -> Self {
        let (forge, model) = (Forge::start().await, Model::start(LATENCY, call).await);
        let home = Home::serving(&model.url, &forge, runs as usize);
        let server = home.serve().await;
        let mut connection = Connection::to(server.port).await;
        for number in 1..=runs {
            connection.comment(number, number, "/crew fix").await;
        }
        until(async || {
            sleep(LATENCY).await;
            assert_eq!(home.sql("SELECT COUNT(*) FROM runs WHERE status <> 'running'").await, 0, "{}", home.log());
            home.sql("SELECT COUNT(*) FROM spend WHERE calls > 1").await == runs as i64
        })
        .await;
        Self { server, forge, model, home }
    }

    async fn percent_of_ideal(&self, runs: u64) -> f64 {
        let (before, began) = (self.model.arrivals().len(), Instant::now());
        sleep(WATCHED).await;
        100.0 * (self.model.arrivals().len() - before) as f64
            / (runs as f64 * began.elapsed().div_duration_f64(LATENCY))
    }
}

pub(crate) async fn reactions() {
    let crowd = Crowd::of(50, true_command).await;
    let (mut connection, mut sent) = (Connection::to(crowd.server.port).await, HashMap::new());
    for number in 0..300 {
        sent.insert(1000 + number, Instant::now());
        connection.comment(1 + number % 50, 1000 + number, "/crew status").await;
        sleep(Duration::from_millis(50)).await;
    }
    let reactions = &crowd.forge.reactions;
    until(async || sent.keys().all(|id| reactions.lock().unwrap().contains_key(id))).await;
    let times: Vec<_> = sent.iter().map(|(id, at)| millis(*at, reactions.lock().unwrap()[id])).collect();
    assert_eq!(crowd.home.sql("SELECT COUNT(*) FROM runs WHERE status = 'running'").await, 50);
    show("delivery to reaction with 50 runs at work: median, ms", percentile(&times, 50));
    at_most("  99th percentile", percentile(&times, 99), 100.0);
}

pub(crate) async fn throughput() {
    let crowd = Crowd::of(200, search).await;
    at_least("200 runs that search: percent of the ideal", crowd.percent_of_ideal(200).await, 90.0);
    at_most("  peak memory, MiB", crowd.server.mib("VmHWM"), 300.0);
    drop(crowd);
    // Here the kernel's time for 200 sandboxes a second is the limit.
    let crowd = Crowd::of(200, true_command).await;
    show("200 runs that run `true` in bubblewrap: percent of the ideal", crowd.percent_of_ideal(200).await);
    at_most("  peak memory, MiB", crowd.server.mib("VmHWM"), 300.0);
}

pub(crate) async fn waiting() {
    let (forge, model) =
        (Forge::start().await, Model::start(Duration::ZERO, |_| ("run", json!({ "command": "git push" }))).await);
    let home = Home::serving(&model.url, &forge, 2);
    let server = home.serve().await;
    Connection::to(server.port).await.comment(1, 1, "/crew fix").await;
    until(async || home.sql("SELECT COUNT(*) FROM runs WHERE waits IS NOT NULL AND holder IS NULL").await == 1).await;
    until(async || home.sql("SELECT COUNT(*) FROM jobs").await == 0).await;
    server.kill().await;
    let at_rest = async || {
        let server = home.serve().await;
        sleep(Duration::from_secs(3)).await;
        let before = server.cpu_millis();
        sleep(WATCHED).await;
        let figures = [server.mib("VmRSS"), (server.cpu_millis() - before) / WATCHED.as_secs_f64()];
        server.kill().await;
        figures
    };
    let [memory, cpu] = at_rest().await;
    // The rest are copies of its rows, whose hashes nothing reads while they wait.
    let copy = "CREATE TEMP TABLE copies AS WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) SELECT i FROM n;
        CREATE TEMP TABLE more AS SELECT runs.*, i FROM runs, copies;
        UPDATE more SET id = i, run = 'copy' || i, thread = json_object('issue', i);
        ALTER TABLE more DROP COLUMN i;
        INSERT INTO runs SELECT * FROM more;
        INSERT INTO events SELECT 'run/copy' || i, seq, body, hash FROM (SELECT * FROM events WHERE log LIKE 'run/%'), copies;
        SELECT COUNT(*) FROM runs WHERE status = 'waiting'";
    assert_eq!(home.sql(copy).await, 10_000);
    let [more_memory, more_cpu] = at_rest().await;
    at_most("10,000 runs that wait, against one: more memory, MiB", more_memory - memory, 10.0);
    show("  CPU with one, ms a second", cpu);
    // The kernel counts in ticks of 10 ms.
    at_most("  CPU with 10,000", more_cpu, cpu + 20.0 / WATCHED.as_secs_f64());
}
