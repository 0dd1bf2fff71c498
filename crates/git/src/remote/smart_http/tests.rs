use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use insta::assert_snapshot;
use tokio::runtime::Runtime;

use crate::testing::{Project, command, sh};
use crate::tests::{check_fetches, check_pushes};
use crate::{Mirror, Remote, RepoError};

const PASSWORD: &str = "open-sesame";
/// `bot:open-sesame`
const AUTHORIZATION: &str = "Basic Ym90Om9wZW4tc2VzYW1l";

/// `git http-backend` behind a login. The first part of a path may ask for a fault instead.
struct Server {
    address: String,
    /// The size of each answer.
    answers: Arc<Mutex<Vec<usize>>>,
    _runtime: Runtime,
}

impl Server {
    fn new(project: &Project) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let root = project.temp.path().to_owned();
        let answers = Arc::new(Mutex::new(Vec::new()));
        let sizes = answers.clone();
        let router = Router::new().fallback(async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let response = answer(&root, &method, &uri, &headers, &body);
            sizes.lock().unwrap().push(response.body().len());
            response.map(Body::from)
        });
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { address, answers, _runtime: runtime }
    }

    fn remote(&self, path: &str) -> Remote {
        Remote { url: format!("{}/{path}", self.address), login: Some(("bot".into(), PASSWORD.into())) }
    }
}

fn answer(root: &Path, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response<Vec<u8>> {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let empty =
        |status: u16, location: String| Response::builder().status(status).header("location", location).body(vec![]);
    let whole = uri.to_string();
    let (first, rest) = whole[1..].split_once('/').unwrap();
    if header("authorization") != AUTHORIZATION {
        return empty(401, String::new()).unwrap();
    }
    match (first, first.parse::<u16>()) {
        ("renamed", _) => return empty(301, format!("/project/{rest}")).unwrap(),
        ("port", _) => return empty(302, format!("http://127.0.0.1:{rest}")).unwrap(),
        (_, Ok(status)) => return empty(status, String::new()).unwrap(),
        _ => {}
    }
    let mut backend = command("git", root)
        .arg("http-backend")
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REMOTE_USER", "bot"), ("REQUEST_METHOD", method.as_str())])
        .envs([("QUERY_STRING", uri.query().unwrap_or("")), ("CONTENT_TYPE", header("content-type"))])
        .env("PATH_INFO", uri.path().trim_start_matches("/cut"))
        .env("GIT_PROJECT_ROOT", root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let mut head = backend.wait_with_output().unwrap().stdout;
    let mut body = head.split_off(head.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    if first == "cut" && method == Method::POST {
        body.truncate(body.len() / 2);
    }
    let fields = str::from_utf8(&head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let response = fields.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(body).unwrap()
}

fn served(script: &str) -> (Project, Server) {
    let project = Project::new(script);
    let server = Server::new(&project);
    (project, server)
}

#[test]
fn http_pushes_keep_the_contract_through_a_rename_and_store_no_credential() {
    let (project, server) = served("echo 1 > a");
    check_pushes(&project, &server.remote("renamed/"));
    project.sh("git fsck");
    assert_eq!(sh(project.temp.path(), &format!("grep -rlF -e {PASSWORD} -e '{AUTHORIZATION}' . || true")), "");
}

#[test]
fn http_fetches_keep_the_contract() {
    let (project, server) = served("echo 1 > a");
    check_fetches(&project, &server.remote("project"));
}

#[test]
fn a_second_fetch_brings_only_what_is_new() {
    let (project, server) =
        served("head -c 100000 /dev/urandom > big; for n in $(seq 45); do git commit -qm $n --allow-empty; done");
    project.mirror.fetch(&server.remote("project"), "HEAD").unwrap();
    server.answers.lock().unwrap().clear();
    let new = project.commit("echo 1 > a");

    assert_eq!(project.mirror.fetch(&server.remote("project"), "refs/heads/trunk").unwrap(), new);
    assert!(server.answers.lock().unwrap().iter().sum::<usize>() < 10_000);
}

#[test]
fn fetches_share_a_mirror_and_clear_what_a_crash_left() {
    let (project, server) = served("echo 1 > a");
    let dir = project.temp.path().join("shared");
    sh(
        project.temp.path(),
        "mkdir -p shared/refs; cd shared; touch refs/incoming refs/incoming.lock shallow.lock FETCH_HEAD.lock",
    );
    let heads: Vec<_> = (0..4).map(|n| project.commit(&format!("git checkout -qb b{n}"))).collect();
    std::thread::scope(|scope| {
        for (n, head) in heads.iter().enumerate() {
            let dir = &dir;
            let remote = server.remote("project");
            scope.spawn(move || {
                assert_eq!(&Mirror::open(dir).unwrap().fetch(&remote, &format!("refs/heads/b{n}")).unwrap(), head)
            });
        }
    });
}

#[test]
fn a_rejected_push_gives_the_servers_reason() {
    let (project, server) = served("echo 1 > a");
    fs::create_dir_all(project.dir.join(".git/hooks")).unwrap();
    project.sh(
        r"cd .git/hooks; printf '#!/bin/sh\necho Commits must be signed; exit 1' > pre-receive; chmod +x pre-receive",
    );
    let remote = server.remote("project");
    let commit = project.child(&project.mirror.fetch(&remote, "HEAD").unwrap(), "new");

    let error = project.mirror.push(&remote, "crew/x", &commit, None).unwrap_err();
    assert!(!error.is_transient());
    assert_snapshot!(error, @"the push to `crew/x` was rejected: pre-receive hook declined (Commits must be signed)");
}

#[test]
fn failures_name_their_remedy_and_whether_to_retry() {
    let (project, server) = served("echo 1 > a");
    sh(project.temp.path(), "git init -q --bare empty");
    let other = Server::new(&project);
    let elsewhere = format!("port/{}/project", other.address.rsplit(':').next().unwrap());
    let mut remotes =
        ["missing", "empty", "200", "429", "503", "cut/project", &elsewhere].map(|path| server.remote(path)).to_vec();
    remotes.push(Remote { login: None, ..server.remote("project") });

    let lines = remotes.iter().map(|remote| {
        let error = project.mirror.fetch(remote, "refs/heads/trunk").unwrap_err();
        format!(
            "{} {}\n",
            if error.is_transient() { "retry" } else { "stop " },
            error.to_string().replace(&remote.url, "URL")
        )
    });
    assert_snapshot!(lines.collect::<String>(), @r"
    stop  URL answered with HTTP status 404; check that the repository exists and that the token may see it
    stop  URL has no `refs/heads/trunk`; check that it was not deleted and that the repository is not empty
    stop  URL did not answer as a git server does; check the address, and any proxy or login page before it
    retry URL answered with HTTP status 429; try again later
    retry URL answered with HTTP status 503; try again later
    retry URL could not be reached: its answer broke off; check the address and the network
    stop  URL answered with HTTP status 302; it redirects to another site, where the token is not sent, so configure the forge's new address
    stop  URL answered with HTTP status 401; check that the token is valid and may read and write this repository
    ");
    assert!(other.answers.lock().unwrap().is_empty());

    let remote = server.remote("project");
    drop(server);
    assert!(matches!(project.mirror.fetch(&remote, "HEAD"), Err(RepoError::Unreachable { .. })));
}

#[test]
#[ignore = "needs Gitea"]
fn pushes_to_gitea_keep_the_contract() {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let url = variable("FORGECREW_TEST_GITEA_URL");
    let token = variable("FORGECREW_TEST_GITEA_TOKEN");
    let url = url.trim_end_matches('/');
    let client = reqwest::blocking::ClientBuilder::from(forgecrew_plumbing::http::client()).build().unwrap();
    let post = |path: &str, body: serde_json::Value| -> serde_json::Value {
        let request = client.post(format!("{url}/api/v1/{path}")).bearer_auth(&token);
        request.json(&body).send().unwrap().error_for_status().unwrap().json().unwrap()
    };
    let name = format!("mirror-{}", getrandom::u64().unwrap());
    let created = post(
        "user/repos",
        serde_json::json!({"name": name, "private": true, "auto_init": true, "default_branch": "trunk"}),
    );
    let full_name = created["full_name"].as_str().unwrap();
    post(&format!("repos/{full_name}/branch_protections"), serde_json::json!({"rule_name": "trunk"}));
    let remote = Remote { url: format!("{url}/{full_name}.git"), login: Some(("bot".into(), token.clone().into())) };
    let project = Project::new("");

    check_pushes(&project, &remote);

    let base = project.mirror.fetch(&remote, "refs/heads/trunk").unwrap();
    let error = project.mirror.push(&remote, "trunk", &project.child(&base, "new"), Some(&base)).unwrap_err();
    assert!(error.to_string().contains("protected branch"), "{error}");
}

#[test]
fn each_fetch_brings_the_tags_as_they_are_now() {
    let (project, server) = served("git commit -qm first --allow-empty; git tag -am one v1");
    let changes = ["", "git tag -am two v2", r#"git tag -d v2; git tag v2/final; git tag "$(printf 'caf\351')" v1"#];
    for (round, change) in changes.into_iter().enumerate() {
        project.sh(change);
        let commit = project.mirror.fetch(&server.remote("project"), "refs/heads/trunk").unwrap();
        let dir = project.temp.path().join(round.to_string());
        project.mirror.export(&commit, &dir.join(".git")).unwrap();
        assert_eq!(sh(&dir, "git describe --tags"), project.sh("git describe --tags"), "{change}");
    }
}
