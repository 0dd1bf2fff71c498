//! forgecrew beside pr-agent and mini-swe-agent, on loopback.
//! `.ci/peers` installs them, and `docs/performance.md` has the method.

mod agents;
mod bot;
mod crowds;
mod forge;
mod growth;
mod model;
use forgecrew_testkit::project;
mod webhooks;
mod workspaces;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const PARTS: [&str; 7] = ["webhooks", "steps", "reactions", "waiting", "crowd", "workspace", "growth"];
const LONGEST_PART: Duration = Duration::from_secs(300);

static HAS_MISSED: AtomicBool = AtomicBool::new(false);

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    assert!(wanted.iter().all(|it| PARTS.contains(&it.as_str())), "the parts are {PARTS:?}");
    for part in PARTS.into_iter().filter(|part| wanted.is_empty() || wanted.iter().any(|it| it == part)) {
        println!("{part}");
        // What the part before has written would hold up this one's commits.
        rustix::fs::sync();
        tokio::time::sleep(Duration::from_secs(5)).await;
        let measure = async {
            match part {
                "webhooks" => webhooks::measure().await,
                "steps" => agents::measure().await,
                "reactions" => crowds::reactions().await,
                "waiting" => crowds::waiting().await,
                "crowd" => crowds::throughput().await,
                "workspace" => workspaces::measure().await,
                _ => growth::measure().await,
            }
        };
        tokio::time::timeout(LONGEST_PART, measure).await.expect("it took too long");
    }
    ExitCode::from(u8::from(HAS_MISSED.load(Ordering::Relaxed)))
}

fn show(what: &str, figure: f64) {
    println!("  {what:<62}{figure:>10.1}");
}

fn at_most(what: &str, figure: f64, target: f64) {
    judge(what, figure, figure <= target, &format!("at most {target:.1}"));
}

fn at_least(what: &str, figure: f64, target: f64) {
    judge(what, figure, figure >= target, &format!("at least {target:.1}"));
}

fn judge(what: &str, figure: f64, holds: bool, target: &str) {
    println!("  {what:<62}{figure:>10.1}  {target}{}", if holds { "" } else { "  MISSED" });
    HAS_MISSED.fetch_or(!holds, Ordering::Relaxed);
}

fn millis(from: Instant, to: Instant) -> f64 {
    (to - from).as_secs_f64() * 1000.0
}

fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * percent / 100]
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Gives its URL.
async fn serve(router: axum::Router) -> String {
    use axum::serve::ListenerExt;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = router.layer(axum::extract::DefaultBodyLimit::disable());
    tokio::spawn(async { axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).await });
    url
}
