//! A real broker or runner for the contract, in this process and behind its real routes.

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::*;
use crate::broker::{Broker, Client, DECISION_ROUTE, Roots, Token};
use crate::runner::{Connection, Hello, Link, PROTOCOL, Welcome, Worker};
use forgecrew_config::BrokerConfig;
use forgecrew_domain::ids::AccountId;
use forgecrew_domain::people::Account;
use forgecrew_plumbing::random;

pub(crate) const TOKEN: &str = "made-up-token-0123456789-abcdefghij";

#[derive(Default)]
pub(crate) struct RemoteSide {
    pub link: Option<Link>,
}

pub(crate) async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async {
        axum::serve(listener, router.into_make_service_with_connect_info::<std::net::SocketAddr>()).await.unwrap()
    });
    url
}

/// Starts a broker whose server answers with whatever `decide` makes of a sandbox's id.
pub(crate) async fn broker(
    roots: Roots,
    decide: impl Fn(String) -> Value + Clone + Send + Sync + 'static,
) -> (Arc<Broker>, String) {
    let answer = async move |Path(sandbox): Path<String>| Json(decide(sandbox));
    let server = serve(Router::new().route(&format!("{DECISION_ROUTE}/{{site}}"), get(answer))).await;
    let broker = Arc::new(Broker::new(Token::new(TOKEN.into()).unwrap(), server, roots, true).unwrap());
    (broker.clone(), serve(broker.router()).await)
}

impl RemoteSide {
    pub(crate) async fn start(fixture: &Fixture) -> Self {
        let root = &fixture.sandboxes.root;
        let resources = fixture.confinement.resources;
        match &fixture.environment {
            Environment::Broker { .. } => {
                let confinement = fixture.confinement.clone();
                let decide = move |sandbox: String| {
                    let repo = repo_key().segment();
                    let location = json!({ "managed": sandbox });
                    json!({
                        "repo": repo, "image": image(), "network": "none", "resources": resources,
                        "location": location, "services": confinement.services_of(&sandbox),
                    })
                };
                let (_, url) = broker(Roots::new(Some(root), None).unwrap(), decide).await;
                let config = BrokerConfig { url, token_env: "TOKEN".into(), mounted_root: None };
                fixture.sandboxes.broker.get_or_init(|| Client::new(&config, &|_| Some(TOKEN.into())).unwrap());
                Self::default()
            }
            Environment::Runner { .. } => Self { link: Some(runner(fixture, root.parent().unwrap()).await) },
            _ => Self::default(),
        }
    }
}

async fn runner(fixture: &Fixture, base: &std::path::Path) -> Link {
    let (routes, store) = forgecrew::testing::server_for_runners(&base.join("server"), TEST_TIMEOUT).await;
    let connection = Connection::new(serve(routes).await, random::id(32).into()).unwrap();

    let kind = if fixture.environment.image().is_some() { SandboxKind::Docker } else { SandboxKind::Bubblewrap };
    let mut worker = Worker::new(base, SandboxConfig { kind, ..fixture.sandboxes.config.clone() }, None).await.unwrap();
    worker.sandboxes.host = fixture.sandboxes.host.clone();
    let name: Segment = "test".parse().unwrap();
    let hello = Hello {
        protocol: PROTOCOL,
        name: name.clone(),
        offers: Vec::new(),
        session: name,
        target: String::new(),
        job: None,
    };
    let Ok(Welcome::Unpaired { code }) = connection.hello(&hello).await else { panic!("it got no code") };

    let new = store.runner_with_code(&code).await.unwrap().unwrap();
    let by = Account { id: AccountId::new(1), login: "a".into() };
    let mut tx = store.begin().await.unwrap();
    tx.pair_runner(&new.named(), "work", &by, None).await.unwrap();
    tx.grant(&new.named(), &repo_key(), "a/b", None).await.unwrap();
    tx.see_runner(&new.id, true).await.unwrap();
    tx.commit().await.unwrap();
    tokio::spawn(async move { Arc::new(connection).serve(&Arc::new(worker), &hello).await });
    // The link has a signal of its own, as if the worker were on another replica.
    Link {
        runner: store.runner(&new.id).await.unwrap().unwrap(),
        store,
        calls_changed: watch::Sender::new(()),
        repo: repo_key(),
        run: fixture.run.clone(),
    }
}
