//! The App: its key, its installations and their tokens, its deliveries, and the manifest flow.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::super::super::util::unique;
use super::super::server::{Reply, Request};
use super::super::world::{App, Hook, Installation, Token, World, now, time};
use super::{SLUG, hooks, list, not_found, objects};

pub struct Key {
    /// In PKCS#1, as GitHub gives it.
    pub pem: String,
    public: Vec<u8>,
}

pub static KEY: LazyLock<Key> = LazyLock::new(|| {
    /// What PKCS#8 puts before an RSA key of this size.
    const WRAPPING: usize = 26;
    let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let encoded = BASE64_STANDARD.encode(&pair.as_der().unwrap().as_ref()[WRAPPING..]);
    let lines: Vec<_> = encoded.as_bytes().chunks(64).map(|line| str::from_utf8(line).unwrap()).collect();
    let label = "RSA PRIVATE KEY";
    Key {
        pem: format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n")),
        public: pair.public_key().as_ref().into(),
    }
});

/// Installs the App on a project. If there is no App yet, `owner` has made one as `docs/github.md` says.
pub fn install(world: &mut World, project: usize, owner: u64) {
    let needed = [
        "metadata=read",
        "contents=write",
        "issues=write",
        "pull_requests=write",
        "checks=write",
        "merge_queues=read",
        "statuses=read",
        "actions=read",
    ];
    let permissions =
        needed.iter().filter_map(|it| it.split_once('=')).map(|(name, level)| (name.into(), level.into())).collect();
    let (app, id) = (world.id(), world.id());
    let app = world.app.get_or_insert(App { id: app, owner, hook: None, permissions, code: None });
    world.projects[project].installation = Some(Installation { id, permissions: app.permissions.clone() });
    hooks::installation(world, project, owner, "created");
}

/// The App asks to write something more, and `owner` agrees. Tokens from before are dropped.
pub fn grant(world: &mut World, project: usize, owner: u64, permission: &str) {
    world.app.as_mut().unwrap().permissions.insert(permission.into(), "write".into());
    let installation = world.projects[project].installation.as_mut().unwrap();
    installation.permissions.insert(permission.into(), "write".into());
    let id = installation.id;
    world.tokens.retain(|token| token.installation.as_ref().is_none_or(|it| it.id != id));
    hooks::installation(world, project, owner, "new_permissions_accepted");
}

pub fn uninstall(world: &mut World, project: usize, owner: u64) {
    hooks::installation(world, project, owner, "deleted");
    let id = world.projects[project].installation.take().unwrap().id;
    world.tokens.retain(|token| token.installation.as_ref().is_none_or(|it| it.id != id));
}

/// The page to which a browser posts a manifest. The person agrees at once.
pub fn site(world: &mut World, request: &Request, path: &[&str]) -> Reply {
    let owner = match (request.method.as_str(), path) {
        ("POST", ["organizations", login, "settings", "apps", "new"]) => world.users.iter().find(|(_, it)| it == login),
        _ => None,
    };
    let Some(owner) = owner.map(|(id, _)| *id) else { return not_found() };
    let manifest: Value = serde_json::from_str(request.text("manifest")).unwrap();
    let permissions: BTreeMap<String, String> =
        serde_json::from_value(manifest["default_permissions"].clone()).unwrap();
    let mut events: Vec<String> = serde_json::from_value(manifest["default_events"].clone()).unwrap_or_default();
    let is_permitted = |event: &String| permissions.contains_key(hooks::permission_for(event));
    let url = manifest["hook_attributes"]["url"].as_str();
    if !manifest["url"].is_string() || !events.iter().all(is_permitted) || (url.is_none() && !events.is_empty()) {
        return Reply::error(422, "Invalid GitHub App configuration");
    }
    events.extend(["installation", "check_run", "check_suite"].map(String::from));
    let hook = url.map(|url| Hook { url: url.into(), secret: unique() + &unique(), events, ..Hook::default() });
    let (id, code) = (world.id(), unique());
    world.app = Some(App { id, owner, hook, permissions, code: Some(code.clone()) });
    let back =
        format!("{}?code={code}&state={}", manifest["redirect_url"].as_str().unwrap(), request.asks("state").unwrap());
    Reply::new(302, Value::Null).with("location", back)
}

pub fn answer(world: &mut World, request: &Request, path: &[&str], bearer: &str) -> Reply {
    let Some(app) = &mut world.app else { return not_found() };
    if let ("POST", ["app-manifests", code, "conversions"]) = (request.method.as_str(), path) {
        if app.code.take_if(|known| known == code).is_none() {
            return not_found();
        }
        let secret = app.hook.as_ref().map(|hook| hook.secret.clone());
        let credentials =
            json!({ "client_id": "id", "client_secret": unique(), "webhook_secret": secret, "pem": KEY.pem });
        return Reply::new(201, objects::merge(objects::app(world), credentials));
    }
    if !is_signed_by(app.id, bearer) {
        return Reply::error(401, "A JSON web token could not be decoded");
    }
    let hook = app.hook.clone();
    let installed = (0..world.projects.len()).filter(|project| world.projects[*project].installation.is_some());
    let tried = world.deliveries.iter().rev().filter(|delivery| delivery.status.is_some());
    match (request.method.as_str(), &path[1..]) {
        ("GET", []) => Reply::new(200, objects::app(world)),
        ("GET", ["installations"]) => list(world, request, installed.map(|project| objects::installation(world, project)).collect(), None),
        ("POST", ["installations", id, "access_tokens"]) => mint(world, request, id.parse().unwrap()),
        ("GET", ["hook", "config"]) => hook.map_or_else(not_found, |hook| Reply::new(200, json!({ "url": hook.url, "content_type": "json" }))),
        ("GET", ["hook", "deliveries"]) => {
            let wanted = tried.filter(|it| request.asks("status") != Some("failure") || !matches!(it.status, Some(200..400)));
            list(world, request, wanted.map(objects::delivery).collect(), None)
        }
        ("GET", ["hook", "deliveries", id]) => tried.into_iter().find(|it| it.id.to_string() == *id).map_or_else(not_found, |it| {
            let whole = json!({ "request": { "headers": {}, "payload": it.payload }, "response": { "headers": null, "payload": null } });
            Reply::new(200, objects::merge(objects::delivery(it), whole))
        }),
        _ => not_found(),
    }
}

fn is_signed_by(app: u64, jwt: &str) -> bool {
    let check = || {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &KEY.public);
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
        let is_in_time = claims["iat"].as_i64()? <= now() && (now()..=now() + 600).contains(&claims["exp"].as_i64()?);
        Some(is_in_time && claims["iss"].to_string().trim_matches('"') == app.to_string())
    };
    check() == Some(true)
}

fn mint(world: &mut World, request: &Request, id: u64) -> Reply {
    let Some(project) = world.projects.iter().find(|it| it.installation.as_ref().is_some_and(|it| it.id == id)) else {
        return not_found();
    };
    let mut installation = project.installation.clone().unwrap();
    let only_for = request.body["repository_ids"][0].as_u64();
    let narrowed: Option<BTreeMap<String, String>> =
        serde_json::from_value(request.body["permissions"].clone()).unwrap();
    if only_for.is_some_and(|wanted| wanted != project.id)
        || narrowed.iter().flatten().any(|(name, _)| !installation.permissions.contains_key(name))
    {
        return Reply::error(422, "What was requested is not granted to this installation.");
    }
    installation.permissions = narrowed.unwrap_or(installation.permissions);
    let text = format!("ghs_{SLUG}.{}", unique());
    let reply = json!({ "token": text, "expires_at": time(now() + 3600), "permissions": installation.permissions });
    world.tokens.push(Token { text, user: world.bot, installation: Some(installation), only_for, ..Token::default() });
    Reply::new(201, reply)
}
