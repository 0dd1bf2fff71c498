use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;
use tokio::runtime::Runtime;

use super::Pointer;
use crate::{HostCheck, Mirror, Remote, Source};

/// For each request, whether it came with credentials.
type Seen = Arc<Mutex<Vec<bool>>>;

fn serve(runtime: &Runtime, answer: impl Fn(&str, &str) -> Response + Clone + Send + Sync + 'static) -> (String, Seen) {
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let seen = Seen::default();
    let own_address = address.clone();
    let noted = seen.clone();
    let router = Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
        noted.lock().unwrap().push(headers.contains_key("authorization"));
        answer(&own_address, uri.path())
    });
    runtime.spawn(async { axum::serve(listener, router).await });
    (address, seen)
}

#[test]
fn a_download_is_verified_and_other_hosts_are_checked_and_get_no_credentials() {
    let runtime = Runtime::new().unwrap();
    let temp = tempfile::tempdir().unwrap();
    let [good, forged, gone] = [b"good", b"real", b"gone"].map(|content| Pointer::to(content));
    let (storage, seen_by_storage) = serve(&runtime, |_, _| "good".into_response());
    let target = storage.clone();
    let (forge, seen_by_forge) = serve(&runtime, move |address, path| {
        if path != "/app.git/info/lfs/objects/batch" {
            return Redirect::temporary(&target).into_response();
        }
        let download =
            json!({ "download": { "href": format!("{address}/object"), "header": { "Authorization": "x" } } });
        let objects = json!([
            { "oid": good.id(), "actions": download },
            { "oid": forged.id(), "actions": download },
            { "oid": gone.id(), "error": { "code": 404, "message": "Not found" } },
        ]);
        axum::Json(json!({ "objects": objects })).into_response()
    });
    let remote = Remote { url: format!("{forge}/app"), login: Some(("bot".into(), "made-up".into())) };
    let mirror = Mirror::open(temp.path()).unwrap();
    let wanted = BTreeSet::from([good, forged, gone]);

    let only_the_forge: HostCheck =
        Arc::new(
            move |url| if url.as_str().starts_with(&forge) { Ok(Vec::new()) } else { Err("it is not listed".into()) },
        );
    let failures =
        mirror.fetch_lfs_objects(&Source { remote: remote.clone(), host_check: Some(only_the_forge) }, &wanted);
    assert_eq!(failures[&good], format!("{storage} is not contacted, as it is not listed"));
    assert!(seen_by_storage.lock().unwrap().is_empty());

    let failures = mirror.fetch_lfs_objects(&remote.into(), &wanted);
    assert_eq!(mirror.lfs_object(&good).unwrap().unwrap(), b"good");
    assert!(failures[&forged].contains("does not match its pointer") && !mirror.has_lfs_object(&forged));
    assert!(failures[&gone].contains("Not found"));
    assert_eq!(*seen_by_storage.lock().unwrap(), [false, false]);
    assert!(seen_by_forge.lock().unwrap().iter().all(|has_credentials| *has_credentials));
}
