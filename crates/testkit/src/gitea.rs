//! A new private repository on the Gitea of `FORGECREW_TEST_GITEA_URL`, with a person of each role.

use async_trait::async_trait;
use reqwest::multipart::{Form, Part};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::host::{self, Access, Comment, Host, Number, PullRequest, description, visible};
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
    "pull_request_sync",
    "push",
    "status",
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
    pub password: String,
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

    /// Adds an SSH key, and proves it theirs as a person must: by signing a token from the settings page.
    pub async fn verify_key(&self, public: &str, private: &std::path::Path) {
        let new = json!({ "title": "signing", "key": public });
        let key = self.site.call(Method::POST, &format!("admin/users/{}/keys", self.login), new).await;
        let (fingerprint, mut cookies) = (text(&key["fingerprint"]), std::collections::BTreeMap::new());
        let mut visit = async |request: RequestBuilder| {
            let jar: String = cookies.iter().map(|(name, value)| format!("{name}={value}; ")).collect();
            let answer = request.header("cookie", jar).send().await.unwrap();
            for cookie in answer.headers().get_all("set-cookie") {
                let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
                cookies.insert(name.to_owned(), value.to_owned());
            }
            answer.text().await.unwrap()
        };
        let (http, keys) = (&self.site.http, format!("{}/user/settings/keys", self.site.url));
        visit(
            http.post(format!("{}/user/login", self.site.url))
                .form(&[("user_name", &self.login), ("password", &self.password)]),
        )
        .await;
        let page = visit(http.get(&keys).query(&[("verify_ssh", &fingerprint)])).await;
        let find = |pattern| regex::Regex::new(pattern).unwrap().captures(&page).map(|it| it[1].to_owned());
        let mut sign = std::process::Command::new("sh");
        sign.args([
            "-c",
            r#"printf %s "$0" | ssh-keygen -Y sign -n gitea -f "$1""#,
            &find(r#"value="([0-9a-f]{64})""#).unwrap(),
        ]);
        let signature = String::from_utf8(sign.arg(private).output().unwrap().stdout).unwrap();
        let csrf = find(r#"name="_csrf" value="(.*?)""#).unwrap_or_default();
        let form = [
            ("type", "verify_ssh"),
            ("title", "none"),
            ("content", public),
            ("fingerprint", &fingerprint),
            ("signature", &signature),
            ("_csrf", &csrf),
        ];
        visit(http.post(&keys).form(&form)).await;
    }

    /// Calls the API as this person. `path` follows `repos/OWNER/NAME`, whatever those are by now.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Value {
        send(self.request(method, path).await, body).await
    }

    async fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let repo = self.site.call(Method::GET, &format!("repositories/{}", self.repo), Value::Null).await;
        let request = self.site.request(method, &format!("repos/{}{path}", text(&repo["full_name"])));
        request.bearer_auth(&self.site.token).header("sudo", &self.login)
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
        let (commit, (url, options)) = (self.clone.commit(files), self.remote().await);
        self.clone.git(&[&options[0], &options[1], "push", &url, &format!("HEAD:refs/heads/{branch}")]);
        commit
    }

    pub async fn add_webhook_for(&self, url: &str, secret: &str, events: &[&str]) {
        let config = json!({ "url": url, "content_type": "json", "secret": secret });
        self.owner.post("/hooks", json!({ "type": "gitea", "active": true, "events": events, "config": config })).await;
    }

    fn person(&self, who: &host::Person) -> Person {
        Person { id: who.id, login: who.login.clone(), ..self.owner.clone() }
    }

    async fn reviews_of_the_bot(&self, pull: u64) -> Vec<Value> {
        let all = self.owner.get(&format!("/pulls/{pull}/reviews")).await;
        entries(&all).filter(|review| review["user"]["id"] == self.bot.id).cloned().collect()
    }

    async fn list(&self, on: Number, what: &str) -> Vec<Value> {
        entries(&self.owner.get(&format!("/issues/{}/{what}", on.number)).await).cloned().collect()
    }
}

fn comment(comment: &Value) -> Comment {
    let (id, author) = (comment["id"].as_u64().unwrap(), comment["user"]["id"].as_u64().unwrap_or(0));
    Comment { id, author, url: text(&comment["html_url"]), body: text(&comment["body"]) }
}

#[async_trait(?Send)]
impl Host for Repo {
    fn id(&self) -> u64 {
        self.id
    }

    fn url(&self) -> String {
        self.site.url.clone()
    }

    fn people(&self) -> [host::Person; 5] {
        let people = [&self.bot, &self.owner, &self.maintainer, &self.developer, &self.viewer];
        people.map(|person| host::Person { id: person.id, login: person.login.clone() })
    }

    async fn name(&self) -> String {
        text(&self.owner.get("").await["full_name"])
    }

    async fn remote(&self) -> (String, Vec<String>) {
        let login = format!("http.extraHeader=Authorization: Bearer {}", self.site.token);
        (format!("{}/{}.git", self.site.url, self.name().await), vec!["-c".into(), login])
    }

    async fn access(&self) -> Access {
        Access::Token(self.bot.token(SCOPES).await)
    }

    async fn add_webhook(&self, url: &str, secret: &str) {
        self.add_webhook_for(url, secret, EVENTS).await;
    }

    async fn open_issue(&self, by: &host::Person, title: &str, body: &str) -> u64 {
        self.person(by).post("/issues", json!({ "title": title, "body": body })).await["number"].as_u64().unwrap()
    }

    async fn open_pull(&self, by: &host::Person, branch: &str) -> u64 {
        self.open_pull_into(by, branch, "trunk").await
    }

    async fn open_pull_into(&self, by: &host::Person, branch: &str, base: &str) -> u64 {
        let new = json!({ "title": "A change", "head": branch, "base": base });
        self.person(by).post("/pulls", new).await["number"].as_u64().unwrap()
    }

    async fn upload(&self, by: &host::Person, issue: Number, name: &str, content: &[u8]) -> String {
        let form = Form::new().part("attachment", Part::bytes(content.to_vec()).file_name(name.to_owned()));
        let request = self.person(by).request(Method::POST, &format!("/issues/{}/assets", issue.number)).await;
        format!("![{name}](/attachments/{})", text(&send(request.multipart(form), Value::Null).await["uuid"]))
    }

    async fn edit_issue(&self, by: &host::Person, issue: Number, body: &str) {
        self.person(by).call(Method::PATCH, &format!("/issues/{}", issue.number), json!({ "body": body })).await;
    }

    async fn comment(&self, by: &host::Person, on: Number, body: &str) -> Comment {
        comment(&self.person(by).post(&format!("/issues/{}/comments", on.number), json!({ "body": body })).await)
    }

    async fn edit_comment(&self, by: &host::Person, on: Number, id: u64, body: Option<&str>) {
        // Gitea dates to the second, and an edit shows only by its later date.
        let written =
            self.list(on, "comments").await.into_iter().find(|it| it["id"] == id).unwrap()["created_at"].take();
        let written = serde_json::from_value::<jiff::Timestamp>(written).unwrap().as_second();
        until("the next second", async || {
            (jiff::Timestamp::now().as_second() > written).then_some(()).ok_or(String::new())
        })
        .await;
        let (method, body) =
            body.map_or((Method::DELETE, Value::Null), |body| (Method::PATCH, json!({ "body": body })));
        self.person(by).call(method, &format!("/issues/comments/{id}"), body).await;
    }

    async fn label(&self, by: &host::Person, on: Number, name: &str, present: bool) {
        let known = entries(&self.owner.get("/labels").await).find(|label| label["name"] == name).cloned();
        let label = match known {
            Some(label) => label,
            None => self.owner.post("/labels", json!({ "name": name, "color": "#cccccc" })).await,
        };
        let path = format!("/issues/{}/labels", on.number);
        match present {
            true => self.person(by).post(&path, json!({ "labels": [label["id"]] })).await,
            false => self.person(by).call(Method::DELETE, &format!("{path}/{}", label["id"]), Value::Null).await,
        };
    }

    async fn review(&self, by: &host::Person, on: Number, body: &str) {
        self.person(by)
            .post(&format!("/pulls/{}/reviews", on.number), json!({ "event": "APPROVED", "body": body }))
            .await;
    }

    async fn comment_on_line(&self, by: &host::Person, pull: u64, path: &str, line: u64, body: &str) {
        let new = json!({ "event": "COMMENT", "comments": [{ "path": path, "new_position": line, "body": body }] });
        self.person(by).post(&format!("/pulls/{pull}/reviews"), new).await;
    }

    /// Gitea shows all comments on one line as one thread.
    async fn reply_on_line(&self, by: &host::Person, pull: u64, path: &str, line: u64, body: &str) {
        self.comment_on_line(by, pull, path, line, body).await;
    }

    async fn thumbs_up(&self, by: &host::Person, _: Number, comment: u64) {
        self.person(by).post(&format!("/issues/comments/{comment}/reactions"), json!({ "content": "+1" })).await;
    }

    async fn edit_description(&self, by: &host::Person, pull: u64, body: &str) {
        self.person(by).call(Method::PATCH, &format!("/pulls/{pull}"), json!({ "body": body })).await;
    }

    async fn require_updates(&self, branch: &str) {
        let rule = json!({ "rule_name": branch, "block_on_outdated_branch": true, "enable_push": true });
        self.owner.post("/branch_protections", rule).await;
    }

    async fn request_changes(&self, by: &host::Person, pull: u64, body: &str, lines: &[(&str, u64, &str)]) {
        let comments: Value = lines
            .iter()
            .map(|(path, line, body)| json!({ "path": path, "new_position": line, "body": body }))
            .collect();
        let new = json!({ "event": "REQUEST_CHANGES", "body": body, "comments": comments });
        self.person(by).post(&format!("/pulls/{pull}/reviews"), new).await;
    }

    async fn report_check(&self, commit: &str, name: &str, state: &str, log: &str) {
        let new = json!({ "context": name, "state": state, "description": description(log) });
        self.owner.post(&format!("/statuses/{commit}"), new).await;
    }

    async fn push_as(&self, by: &host::Person, pull: &PullRequest, clone: &Project) {
        let people = [&self.bot, &self.owner, &self.maintainer, &self.developer, &self.viewer];
        let token = people.iter().find(|it| it.id == by.id).unwrap().token(&["write:repository"]).await;
        let (url, login) = (self.remote().await.0, format!("http.extraHeader=Authorization: Bearer {token}"));
        clone.git(&["-c", &login, "push", &url, &format!("HEAD:refs/heads/{}", pull.branch)]);
        let (commit, head) = (clone.git(&["rev-parse", "HEAD"]), format!("refs/pull/{}/head", pull.number));
        until("the push to be taken in", async || match clone.git(&["-c", &login, "ls-remote", &url, &head]) {
            found if found.starts_with(commit.trim()) => Ok(()),
            found => Err(found),
        })
        .await;
    }

    async fn set_draft(&self, by: &host::Person, pull: u64, draft: bool) {
        let path = format!("/pulls/{pull}");
        let title = text(&self.owner.get(&path).await["title"]);
        let title = format!("{}{}", if draft { "WIP: " } else { "" }, title.trim_start_matches("WIP: "));
        self.person(by).call(Method::PATCH, &path, json!({ "title": title })).await;
    }

    async fn set_open(&self, by: &host::Person, pull: u64, open: bool) {
        let state = if open { "open" } else { "closed" };
        self.person(by).call(Method::PATCH, &format!("/pulls/{pull}"), json!({ "state": state })).await;
    }

    async fn set_issue_open(&self, by: &host::Person, issue: u64, open: bool) {
        let state = if open { "open" } else { "closed" };
        self.person(by).call(Method::PATCH, &format!("/issues/{issue}"), json!({ "state": state })).await;
    }

    async fn lock(&self, issue: u64) {
        self.owner.call(Method::PUT, &format!("/issues/{issue}/lock"), json!({ "lock_reason": "Spam" })).await;
    }

    async fn merge(&self, pull: u64) {
        // Gitea refuses while it checks for conflicts, which it does again whenever the base moves.
        until("the merge", async || {
            let request = self.owner.request(Method::POST, &format!("/pulls/{pull}/merge")).await;
            let response = request.json(&json!({ "Do": "merge" })).send().await.unwrap();
            if response.status().is_success() { Ok(()) } else { Err(response.text().await.unwrap()) }
        })
        .await;
    }

    async fn protect(&self, branch: &str, approvals: u64) {
        let rule = json!({ "rule_name": branch, "required_approvals": approvals, "enable_push": true });
        self.owner.post("/branch_protections", rule).await;
    }

    async fn empower_the_bot(&self) {}

    async fn demote(&self, person: &host::Person) {
        self.owner
            .call(Method::PUT, &format!("/collaborators/{}", person.login), json!({ "permission": "read" }))
            .await;
    }

    async fn delete_account(&self, person: &host::Person) {
        self.site.call(Method::DELETE, &format!("admin/users/{}", person.login), Value::Null).await;
    }

    async fn rename(&self, name: &str) {
        self.owner.call(Method::PATCH, "", json!({ "name": name })).await;
    }

    async fn set_default_branch(&self, branch: &str) {
        self.owner.call(Method::PATCH, "", json!({ "default_branch": branch })).await;
    }

    async fn comments(&self, on: Number) -> Vec<Comment> {
        self.list(on, "comments").await.iter().map(comment).collect()
    }

    async fn line_comments(&self, pull: u64) -> Vec<(String, u64, String)> {
        let mut found = Vec::new();
        // A reply belongs to the review that began its thread.
        let reviews = self.owner.get(&format!("/pulls/{pull}/reviews")).await;
        for review in entries(&reviews).filter(|review| review["state"] != "PENDING") {
            let all = self.owner.get(&format!("/pulls/{pull}/reviews/{}/comments", review["id"])).await;
            let view = |it: &Value| (text(&it["path"]), it["position"].as_u64().unwrap(), visible(&text(&it["body"])));
            found.extend(entries(&all).filter(|it| it["user"]["id"] == self.bot.id).map(view));
        }
        found.sort();
        found
    }

    async fn bots_reviews(&self, pull: u64) -> Vec<String> {
        let view = |review: &Value| format!("{}: {}", text(&review["state"]), visible(&text(&review["body"])));
        self.reviews_of_the_bot(pull).await.iter().map(view).collect()
    }

    async fn resolved_lines(&self, pull: u64) -> Vec<u64> {
        let mut lines = Vec::new();
        for review in self.reviews_of_the_bot(pull).await {
            let all = self.owner.get(&format!("/pulls/{pull}/reviews/{}/comments", review["id"])).await;
            lines.extend(entries(&all).filter(|it| !it["resolver"].is_null()).filter_map(|it| it["position"].as_u64()));
        }
        lines
    }

    async fn requested_reviewers(&self, pull: u64) -> Vec<String> {
        let pull = self.owner.get(&format!("/pulls/{pull}")).await;
        entries(&pull["requested_reviewers"]).map(|user| text(&user["login"])).collect()
    }

    async fn link_of_the_check(&self, commit: &str) -> Option<String> {
        let combined = self.owner.get(&format!("/commits/{commit}/status")).await;
        entries(&combined["statuses"])
            .find(|status| status["context"] == "crew/qa")
            .map(|status| text(&status["target_url"]))
    }

    async fn labels(&self, on: Number) -> Vec<String> {
        self.list(on, "labels").await.iter().map(|label| text(&label["name"])).collect()
    }

    async fn all_labels(&self) -> Vec<String> {
        let all = self.owner.get("/labels?limit=50").await;
        let mut names: Vec<String> = entries(&all).map(|label| text(&label["name"])).collect();
        names.sort();
        names
    }

    async fn reactions(&self, _: Number, comment: u64) -> Vec<String> {
        let reactions = self.owner.get(&format!("/issues/comments/{comment}/reactions")).await;
        entries(&reactions).map(|reaction| text(&reaction["content"])).collect()
    }

    async fn is_open(&self, issue: u64) -> bool {
        self.owner.get(&format!("/issues/{issue}")).await["state"] == "open"
    }

    async fn is_draft(&self, pull: u64) -> bool {
        self.owner.get(&format!("/pulls/{pull}")).await["draft"] == true
    }

    async fn is_protected(&self, branch: &str) -> bool {
        self.owner.get(&format!("/branches/{branch}")).await["protected"] == true
    }

    async fn was_mentioned(&self, person: &host::Person) -> bool {
        self.owner.get(&format!("/issues?state=all&mentioned_by={}", person.login)).await != json!([])
    }

    async fn issues(&self) -> Vec<host::Issue> {
        let issue = |it: &Value| host::Issue {
            number: it["number"].as_u64().unwrap(),
            title: text(&it["title"]),
            body: text(&it["body"]),
            is_open: it["state"] == "open",
            is_waiting: entries(&it["labels"]).any(|label| label["name"] == "crew:waiting"),
        };
        let mut issues: Vec<_> =
            entries(&self.owner.get("/issues?state=all&type=issues&limit=50").await).map(issue).collect();
        issues.sort_by_key(|it| it.number);
        issues
    }

    async fn pull_requests(&self) -> Vec<PullRequest> {
        let pull = |pull: &Value| PullRequest {
            number: pull["number"].as_u64().unwrap(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            branch: text(&pull["head"]["label"]),
            base: text(&pull["base"]["label"]),
            head: text(&pull["head"]["sha"]),
            merged: pull["merged"] == true,
        };
        // A repository with no commit has no such list.
        if self.owner.get("").await["empty"] == true {
            return Vec::new();
        }
        entries(&self.owner.get("/pulls?state=all&limit=50").await).map(pull).collect()
    }

    async fn statuses(&self, commit: &str) -> Vec<String> {
        let combined = self.owner.get(&format!("/commits/{commit}/status")).await;
        let line = |status: &Value| format!("{}: {}", text(&status["context"]), text(&status["status"]));
        let mut lines: Vec<String> = entries(&combined["statuses"]).map(line).collect();
        lines.sort();
        lines
    }
}
