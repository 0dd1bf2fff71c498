//! A new private repository on the Gitea of `FORGECREW_TEST_GITEA_URL`, with a person of each role.

use std::cell::Cell;

use regex::Regex;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::project::{Files, Project};
use super::util::{http, required, unique, until};

/// What `docs/gitea.md` asks for, and no more.
pub const SCOPES: &[&str] = &["write:repository", "write:issue", "read:user", "read:organization"];
pub const EVENTS: &[&str] = &[
    "issues_only",
    "issue_label",
    "issue_comment",
    "pull_request_only",
    "pull_request_label",
    "pull_request_comment",
    "pull_request_review",
];

/// The server's API, as its administrator.
#[derive(Clone)]
pub struct Site {
    pub url: String,
    token: String,
    http: Client,
}

impl Site {
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        send(self.request(method, path).bearer_auth(&self.token), body).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/v1/{path}", self.url))
    }
}

/// An answer that is not JSON comes as a string.
async fn send(request: RequestBuilder, body: Value) -> Value {
    let response = if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
    let (url, status) = (response.url().clone(), response.status());
    let is_json =
        response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let text = response.text().await.unwrap();
    assert!(status.is_success(), "{url}: {status} {text}");
    if is_json && !text.is_empty() { serde_json::from_str(&text).unwrap() } else { text.into() }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[derive(Clone)]
pub struct Person {
    pub id: u64,
    pub login: String,
    password: String,
    site: Site,
    repo: u64,
}

impl Person {
    async fn sign_up(site: &Site, role: &str) -> Self {
        let (login, password) = (format!("{role}-{}", unique()), unique());
        let email = format!("{login}@example.test");
        let new = json!({ "username": login, "email": email, "password": password, "must_change_password": false });
        let id = site.call(Method::POST, "admin/users", new).await["id"].as_u64().unwrap();
        Self { id, login, password, site: site.clone(), repo: 0 }
    }

    pub async fn token(&self, scopes: &[&str]) -> String {
        let request = self.site.request(Method::POST, &format!("users/{}/tokens", self.login));
        let request = request.basic_auth(&self.login, Some(&self.password));
        text(&send(request, json!({ "name": unique(), "scopes": scopes })).await["sha1"])
    }

    /// Calls the API as this person. `path` follows `repos/OWNER/NAME`, whatever those are by now.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let repo = self.site.call(Method::GET, &format!("repositories/{}", self.repo), Value::Null).await;
        let request = self.site.request(method, &format!("repos/{}{path}", text(&repo["full_name"])));
        send(request.bearer_auth(&self.site.token).header("sudo", &self.login), body).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, body).await
    }
}

pub struct Repo {
    pub id: u64,
    pub site: Site,
    /// An admin of the repository.
    pub bot: Person,
    pub owner: Person,
    pub maintainer: Person,
    pub developer: Person,
    pub viewer: Person,
    clone: Project,
}

impl Repo {
    /// `files` are on the default branch, `trunk`. With none, the repository is empty.
    pub async fn new(files: Files<'_>) -> Self {
        let (url, token) = (required("FORGECREW_TEST_GITEA_URL"), required("FORGECREW_TEST_GITEA_TOKEN"));
        let site = Site { url, token, http: http() };
        let owner = Person::sign_up(&site, "owner").await;
        let new = json!({ "name": "app", "private": true, "default_branch": "trunk" });
        let created = site.call(Method::POST, &format!("admin/users/{}/repos", owner.login), new).await;
        let id = created["id"].as_u64().unwrap();
        let owner = Person { repo: id, ..owner };
        let join = async |role, permission| {
            let person = Person { repo: id, ..Person::sign_up(&site, role).await };
            let path = format!("/collaborators/{}", person.login);
            owner.call(Method::PUT, &path, json!({ "permission": permission })).await;
            person
        };
        let (bot, maintainer) = (join("bot", "admin").await, join("maintainer", "admin").await);
        let (developer, viewer) = (join("developer", "write").await, join("viewer", "read").await);
        let repo = Self { id, site, bot, owner, maintainer, developer, viewer, clone: Project::new(&[]) };
        if !files.is_empty() {
            repo.push("trunk", files).await;
            until("the first push to be taken in", async || {
                let found = repo.owner.get("").await;
                if found["empty"] == false { Ok(()) } else { Err(found.to_string()) }
            })
            .await;
        }
        repo
    }

    /// Commits `files` on top of this helper's last commit, pushes that to `branch`, and gives its id.
    pub async fn push(&self, branch: &str, files: Files<'_>) -> String {
        let commit = self.clone.commit(files);
        self.git("push", &format!("HEAD:refs/heads/{branch}")).await;
        commit
    }

    /// Every path of a branch, with its mode and object.
    pub async fn tree(&self, branch: &str) -> String {
        self.git("fetch", &format!("refs/heads/{branch}")).await;
        self.clone.tree("FETCH_HEAD")
    }

    pub async fn message(&self, branch: &str) -> String {
        self.git("fetch", &format!("refs/heads/{branch}")).await;
        self.clone.git(&["log", "-1", "--format=%B", "FETCH_HEAD"])
    }

    async fn git(&self, verb: &str, refspec: &str) {
        let url = format!("{}/{}.git", self.site.url, text(&self.owner.get("").await["full_name"]));
        let login = format!("http.extraHeader=Authorization: Bearer {}", self.site.token);
        self.clone.git(&["-c", &login, verb, &url, refspec]);
    }

    pub async fn add_webhook(&self, url: &str, secret: &str, events: &[&str]) {
        let config = json!({ "url": url, "content_type": "json", "secret": secret });
        self.owner.post("/hooks", json!({ "type": "gitea", "active": true, "events": events, "config": config })).await;
    }

    pub async fn open_issue(&self, by: &Person, title: &str, body: &str) -> Thread {
        self.thread(by.post("/issues", json!({ "title": title, "body": body })).await["number"].as_u64().unwrap())
    }

    /// A developer reports the bug and writes `/crew fix`.
    pub async fn start_fix(&self) -> Thread {
        let issue = self.open_issue(&self.developer, "add() subtracts", "add(2, 3) gives -1.").await;
        issue.comment(&self.developer, "/crew fix").await;
        issue
    }

    pub fn thread(&self, number: u64) -> Thread {
        Thread { number, bot: self.bot.clone(), owner: self.owner.clone(), read: Cell::new(0), card: Cell::new(0) }
    }

    /// Open or not, newest first.
    pub async fn pull_requests(&self) -> Vec<PullRequest> {
        let pull = |pull: &Value| PullRequest {
            number: pull["number"].as_u64().unwrap(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            branch: text(&pull["head"]["label"]),
            base: text(&pull["base"]["label"]),
            head: text(&pull["head"]["sha"]),
            merged: pull["merged"] == true,
        };
        entries(&self.owner.get("/pulls?state=all").await).map(pull).collect()
    }

    /// Waits for there to be one.
    pub async fn pull_request(&self) -> PullRequest {
        until("a pull request", async || self.pull_requests().await.into_iter().next().ok_or("none".into())).await
    }

    /// As the owner, once Gitea has found that it can be merged.
    pub async fn merge(&self, pull: &PullRequest) {
        let path = format!("/pulls/{}", pull.number);
        until("the pull request to be mergeable", async || {
            Some(self.owner.get(&path).await).filter(|pull| pull["mergeable"] == true).ok_or(String::new())
        })
        .await;
        self.owner.post(&format!("{path}/merge"), json!({ "Do": "merge" })).await;
    }

    /// Such as `crew/qa: success`, sorted.
    pub async fn statuses(&self, commit: &str) -> Vec<String> {
        let combined = self.owner.get(&format!("/commits/{commit}/status")).await;
        let line = |status: &Value| format!("{}: {}", text(&status["context"]), text(&status["status"]));
        let mut lines: Vec<String> = entries(&combined["statuses"]).map(line).collect();
        lines.sort();
        lines
    }

    pub async fn branches(&self) -> Vec<String> {
        entries(&self.owner.get("/branches").await).map(|branch| text(&branch["name"])).collect()
    }

    /// `revision` is a branch or a commit.
    pub async fn file(&self, revision: &str, path: &str) -> String {
        let revision: String = revision.bytes().map(|byte| format!("%{byte:02x}")).collect();
        text(&self.owner.get(&format!("/raw/{path}?ref={revision}")).await)
    }
}

#[derive(Debug)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub merged: bool,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub url: String,
    pub body: String,
}

impl Comment {
    fn new(comment: &Value) -> Self {
        Self { id: comment["id"].as_u64().unwrap(), url: text(&comment["html_url"]), body: text(&comment["body"]) }
    }

    /// What a reader sees: the body without its hidden markers.
    pub fn text(&self) -> String {
        Regex::new("(?s)<!--.*?-->").unwrap().replace_all(&self.body, "").trim().into()
    }
}

/// An issue or a pull request.
pub struct Thread {
    pub number: u64,
    bot: Person,
    owner: Person,
    /// The ids of the last comment that the test wrote or waited for, and of the last card.
    read: Cell<u64>,
    card: Cell<u64>,
}

impl Thread {
    pub async fn comment(&self, by: &Person, body: &str) -> Comment {
        let comment = Comment::new(&by.post(&self.path("comments"), json!({ "body": body })).await);
        self.read.set(comment.id);
        comment
    }

    /// Comments, and waits for the answer.
    pub async fn say(&self, by: &Person, body: &str) -> String {
        self.comment(by, body).await;
        self.next_reply().await
    }

    /// Returns once the bot has dealt with all that happened here before, since it keeps a thread's order.
    pub async fn settle(&self) {
        let word = format!("x{}", unique());
        self.comment(&self.owner, &format!("/crew {word}")).await;
        self.reply_containing(&word).await;
    }

    /// Creates the label if the repository lacks it.
    pub async fn label(&self, by: &Person, name: &str) {
        if !entries(&self.owner.get("/labels").await).any(|label| label["name"] == name) {
            self.owner.post("/labels", json!({ "name": name, "color": "#cccccc" })).await;
        }
        by.post(&self.path("labels"), json!({ "labels": [name] })).await;
    }

    pub async fn unlabel(&self, by: &Person, name: &str) {
        let labels = self.owner.get(&self.path("labels")).await;
        let id = &entries(&labels).find(|label| label["name"] == name).expect("the thread lacks that label")["id"];
        by.call(Method::DELETE, &self.path(&format!("labels/{id}")), Value::Null).await;
    }

    /// `verdict` is `APPROVED`, `REQUEST_CHANGES` or `COMMENT`.
    pub async fn review(&self, by: &Person, verdict: &str, body: &str) {
        by.post(&format!("/pulls/{}/reviews", self.number), json!({ "event": verdict, "body": body })).await;
    }

    pub async fn labels(&self) -> Vec<String> {
        entries(&self.owner.get(&self.path("labels")).await).map(|label| text(&label["name"])).collect()
    }

    pub async fn reactions(&self, comment: u64) -> Vec<String> {
        let reactions = self.owner.get(&format!("/issues/comments/{comment}/reactions")).await;
        entries(&reactions).map(|reaction| text(&reaction["content"])).collect()
    }

    /// The bot's comments as they stand, oldest first.
    pub async fn replies(&self) -> Vec<Comment> {
        let comments = self.owner.get(&self.path("comments")).await;
        entries(&comments).filter(|comment| comment["user"]["id"] == self.bot.id).map(Comment::new).collect()
    }

    /// Waits for the bot's first comment after the last one that the test wrote or waited for.
    pub async fn next_reply(&self) -> String {
        self.await_reply("the bot's next reply", |reply| reply.id > self.read.get()).await.text()
    }

    /// Waits for any comment of the bot to hold `words`, if only by an edit.
    pub async fn reply_containing(&self, words: &str) -> String {
        self.await_reply(&format!("a reply containing {words:?}"), |reply| reply.body.contains(words)).await.text()
    }

    /// Waits for a card that the test has not seen yet.
    pub async fn card(&self) -> String {
        let is_new_card = |reply: &Comment| reply.id > self.card.get() && reply.body.contains("/crew deny");
        let card = self.await_reply("a card", is_new_card).await;
        self.card.set(card.id);
        card.text()
    }

    async fn await_reply(&self, awaited: &str, fits: impl Fn(&Comment) -> bool) -> Comment {
        let reply = until(awaited, async || {
            let replies = self.replies().await;
            let shown = || replies.iter().map(|reply| format!("--- {}\n{}\n", reply.url, reply.body)).collect();
            replies.iter().find(|reply| fits(reply)).cloned().ok_or_else(shown)
        })
        .await;
        self.read.set(self.read.get().max(reply.id));
        reply
    }

    fn path(&self, rest: &str) -> String {
        format!("/issues/{}/{rest}", self.number)
    }
}
