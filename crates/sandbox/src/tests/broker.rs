//! What the broker refuses, from a caller or from its own server, and what it makes of the rest.

use std::os::unix::fs::{chown, symlink};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::remote::{TOKEN, broker};
use super::*;
use crate::broker::{Broker, Roots, Token};

struct BrokerFixture {
    fixture: Fixture,
    broker: Arc<Broker>,
    url: String,
    decision: Arc<Mutex<Value>>,
}

impl BrokerFixture {
    /// Starts a broker with a managed root alone, which holds the folder `r1-work`.
    async fn new() -> Self {
        let fixture = Fixture::new(brokered());
        let decision = Arc::new(Mutex::new(Value::Null));
        let folder = fixture.workspace("work");
        fs::create_dir_all(&folder).unwrap();
        if rustix::process::geteuid().is_root() {
            chown(folder.parent().unwrap(), Some(4321), Some(4322)).unwrap();
        }
        let shared = decision.clone();
        let (broker, url) =
            broker(Roots::new(Some(&fixture.sandboxes.root), None).unwrap(), move |_| shared.lock().unwrap().clone())
                .await;
        let setting = Self { fixture, broker, url, decision };
        setting.decide(json!({}));
        setting
    }

    fn decide(&self, changes: Value) {
        let resources = json!({ "millicpus": 1500, "memory_mib": 256, "processes": 64 });
        let mut decision = json!({
            "repo": repo_key().segment(), "image": image(), "network": "egress", "resources": resources,
            "location": { "managed": "r1-work" },
        });
        decision.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        *self.decision.lock().unwrap() = decision;
    }

    async fn ask(&self, token: &str, operation: &str, body: Value) -> (u16, String) {
        let request = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{}/{operation}", self.url));
        let response = request.bearer_auth(token).json(&body).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    async fn containers(&self) -> Vec<engine::ContainerStatus> {
        engine::list(&engine::connect().await.unwrap(), std::slice::from_ref(&self.fixture.sandboxes.root), None)
            .await
            .unwrap()
    }
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn whatever_is_refused_touches_no_container() {
    let it = BrokerFixture::new().await;
    let root = &it.fixture.sandboxes.root;
    let id = json!({ "id": "r1-work" });
    assert_eq!(it.ask(TOKEN, "start", id.clone()).await.0, 200);
    let before = it.containers().await;

    for operation in ["start", "exec", "inspect", "stop", "remove"] {
        let sound = json!({ "id": "r1-work", "command": "true", "seconds": 9, "output_bytes": 9 });
        let sound = if operation == "exec" { sound } else { id.clone() };
        for token in ["", &TOKEN[1..], &format!("{TOKEN}x")] {
            assert_eq!(it.ask(token, operation, sound.clone()).await.0, 401);
        }
        let ids = ["..", "/etc", "", "a\0b", "r1-work/..", ".setup", "-x"].map(|id| ("id", json!(id)));
        for (field, value) in
            ids.into_iter().chain([("privileged", json!(true)), ("image", json!("a:1")), ("mounts", json!(["/"]))])
        {
            let mut body = sound.clone();
            body[field] = value;
            assert_eq!(it.ask(TOKEN, operation, body.clone()).await.0, 422, "{operation} {body}");
        }
    }
    assert_eq!(it.ask(TOKEN, "create", id.clone()).await.0, 404);

    symlink(it.fixture.dir.path(), root.join("out")).unwrap();
    symlink("r1-work", root.join("sibling")).unwrap();
    fs::create_dir(root.join("r2-work")).unwrap();
    let at = |segment: &str| json!({ "location": { "managed": segment } });
    let resources = |memory: u64| json!({ "resources": { "millicpus": 1000, "memory_mib": memory, "processes": 9 } });
    let segments = ["..", "/etc", "", "a\0b", "a/../..", ".setup"].map(|segment| (at(segment), "a name has"));
    let others = [
        (at("out"), "is a link"),
        (at("sibling"), "is a link"),
        (at("absent"), "--managed-root"),
        (at("r2-work"), "another site's folder"),
        (json!({ "location": { "mounted": "r1-work" } }), "started without --mounted-root"),
        (json!({ "location": { "unavailable": "it is on a runner" } }), "it is on a runner"),
        (json!({ "location": { "path": "/" } }), "unknown variant"),
        (json!({ "image": "-v:1" }), "must name a container image"),
        (json!({ "image": "debian:latest" }), "`latest`"),
        (json!({ "network": "host" }), "unknown variant"),
        (json!({ "privileged": true }), "unknown field"),
        (resources(0), "`memory_mib` is 0"),
        (resources(16385), "`memory_mib` is 16385"),
    ];
    for (changes, words) in segments.into_iter().chain(others) {
        it.decide(changes.clone());
        let (status, said) = it.ask(TOKEN, "start", id.clone()).await;
        let expected = if changes["location"]["unavailable"].is_string() { 503 } else { 422 };
        assert!(status == expected && said.contains(words), "{changes}: {status} {said}");
    }
    assert_eq!(it.containers().await, before);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_container_has_one_mount_and_its_folders_owner_and_is_collected() {
    use std::os::unix::fs::MetadataExt;

    let it = BrokerFixture::new().await;
    let folder = it.fixture.sandboxes.root.join("r1-work");
    let id = json!({ "id": "r1-work" });
    it.ask(TOKEN, "start", id.clone()).await;
    let [container] = it.containers().await.try_into().unwrap();
    let made = json!(engine::connect().await.unwrap().inspect_container(&container.id, None).await.unwrap());
    let owner = folder.metadata().unwrap();
    let host = &made["HostConfig"];
    assert_eq!(made["Config"]["User"], format!("{}:{}", owner.uid(), owner.gid()));
    assert_eq!(made["Mounts"].as_array().unwrap().iter().map(|it| &it["Source"]).collect::<Vec<_>>(), [&json!(folder)]);
    let limits = ["NetworkMode", "Privileged", "CpuQuota", "Memory", "MemorySwap", "PidsLimit"].map(|name| &host[name]);
    assert_eq!(json!(limits), json!(["none", false, 150_000, 256 << 20, 256 << 20, 64]));

    it.broker.collect_garbage().await.unwrap();
    assert_eq!(it.containers().await.len(), 1, "a live run lost its container");
    it.decide(json!({ "location": { "unavailable": "its run has ended" } }));
    it.broker.collect_garbage().await.unwrap();
    assert_eq!(it.containers().await, []);
}

#[test]
fn a_weak_token_and_roots_that_overlap_are_refused() {
    let weak = ["", "secret", &TOKEN[..31], &"a".repeat(64), &"changeme-now".repeat(4), &format!("{TOKEN} x")];
    assert!(weak.iter().all(|&token| Token::new(token.into()).is_err()) && Token::new(TOKEN.into()).is_ok());

    let dir = TempDir::new().unwrap();
    let refusal = |managed: Option<&Path>, mounted| Roots::new(managed, mounted).unwrap_err();
    assert!(refusal(Some(&dir.path().join("sites")), Some(dir.path())).contains("overlap"));
    assert!(refusal(Some(Path::new("/")), None).contains("--managed-root names /"));
    assert!(refusal(None, Some(&dir.path().join("absent"))).contains("--mounted-root names"));
}
