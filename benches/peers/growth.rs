//! Ten times the input may take ten times as long, and here fails at fifteen.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::bot::Home;
use crate::forge::Forge;
use crate::model::{Model, give_up};
use crate::project::{Project, SHELL};
use crate::webhooks::Connection;
use crate::{at_most, millis, until};

/// `time` is given the size. The best of three counts.
async fn compare(what: &str, usual: usize, mut time: impl AsyncFnMut(usize) -> f64) {
    let mut best = [f64::MAX; 2];
    for round in 0..6 {
        best[round % 2] = best[round % 2].min(time([usual, 10 * usual][round % 2]).await);
    }
    at_most(&format!("{what}: {:.0} ms, and tenfold", best[0]), best[1], 15.0 * best[0]);
}

async fn time(home: &Home, arguments: &[&str]) -> f64 {
    let began = Instant::now();
    let status = home.forgecrew().args(arguments).status().await.unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{}", home.log());
    millis(began, Instant::now())
}

pub(crate) async fn measure() {
    let home = Home::new("http://127.0.0.1:9", "");
    compare("a command of 10 KB", 400, async |parts| {
        time(&home, &["policy", "check", "--", &("grep -n 'a b' \"$f\" | wc && ".repeat(parts) + "ls")]).await
    })
    .await;

    compare("settings of 20 KB", 1500, async |count| {
        let rules = Vec::from_iter((0..count).map(|number| format!("'tool{number}'")));
        std::fs::write(home.0.path().join("rules.toml"), format!("permissions.allow = [{}]", rules.join(",\n")))
            .unwrap();
        time(&home, &["policy", "check", "--rules", "rules.toml", "--", "ls"]).await
    })
    .await;

    std::fs::write(home.0.path().join("settings.toml"), "sandbox.kind = 'none'").unwrap();
    compare("the gates on 10,000 lines of tests and data", 5000, async |lines| {
        let project = Project::new(SHELL);
        let data = format!("[\n{}0]", String::from_iter((0..lines).map(|it| format!("{{\"id\": {it}}},\n"))));
        let tests =
            String::from_iter((0..lines / 2).map(|it| format!("def test_{it}():\n    assert add({it}, 0) == {it}\n")));
        project.commit(&[
            ("tests/data.json", &data),
            ("tests/test_add.py", &tests),
            ("add.sh", "add() { echo $(($1 + $2)); }"),
        ]);
        time(&home, &["gate", "--base", "HEAD~", "--repo", project.path().to_str().unwrap()]).await
    })
    .await;

    compare("a reply that writes 100 KB", 4000, async |lines| {
        let write = ("write_file", json!({ "path": "a.py", "content": "value = \"of some length\"\n".repeat(lines) }));
        let model =
            Model::start(Duration::ZERO, move |number| if number == 0 { write.clone() } else { give_up() }).await;
        let project = Project::new(SHELL);
        time(
            &Home::new(&model.url, ""),
            &["run", "Idle", "--sandbox", "none", "--repo", project.path().to_str().unwrap()],
        )
        .await;
        millis(model.arrivals()[0], model.arrivals()[1])
    })
    .await;

    let (forge, mut id) = (Forge::start().await, 0);
    let home = Home::serving(&forge.url, &forge, 2);
    let server = home.serve().await;
    compare("a comment of 65 KB, to its reaction", 2000, async |lines| {
        id += 1;
        let (text, began) = ("> - [a](b) `c` *d* <e> @f **g\n\n".repeat(lines) + "/crew help", Instant::now());
        Connection::to(server.port).await.comment(1, id, &text).await;
        until(async || forge.reactions.lock().unwrap().contains_key(&id)).await;
        millis(began, forge.reactions.lock().unwrap()[&id])
    })
    .await;
}
