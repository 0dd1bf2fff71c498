//! Stateful stand-ins for GitHub and GitLab, which cannot be run here. They enforce the documented limits and
//! errors. Where `FORGECREW_TEST_SHARED` is set, all that they take and answer is also held against GitHub's
//! API description and GitLab's sample answers, and a difference fails the test.

pub mod github;
pub mod gitlab;
mod merging;
mod projects;
mod quirks;
mod server;
pub mod world;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::json;

use self::server::Shared;
use self::world::{At, Check, DEVELOPER, Hook, MAINTAINER, OWNER, Pull, VIEWER, World};
use super::host::{Access, Comment, Host, Issue, Kind, Number, Person, PullRequest, description, visible};
use super::project;
use super::util::unique;

/// One project of a made-up forge.
#[derive(Clone)]
pub struct Fake {
    server: Rc<Server>,
    pub project: usize,
    people: [Person; 5],
}

struct Server(Shared);

impl Drop for Server {
    fn drop(&mut self) {
        let Ok(world) = self.0.lock() else { return };
        if std::thread::panicking() {
            println!("violations: {:#?}", world.violations);
        } else {
            assert_eq!(world.violations, [""; 0]);
        }
    }
}

impl Fake {
    pub async fn start(kind: Kind) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut world = World {
            kind,
            url: format!("http://{}", listener.local_addr().unwrap()),
            folder: tempfile::tempdir().unwrap(),
            clock: 0,
            last_id: 100,
            users: HashMap::new(),
            bot: 0,
            projects: Vec::new(),
            tokens: Vec::new(),
            app: None,
            deliveries: Vec::new(),
            requests: Vec::new(),
            limited: HashMap::new(),
            flaky_reads: 0,
            largest_page: 100,
            quirks: Default::default(),
            violations: Vec::new(),
        };
        world.bot = world.sign_up(if kind == Kind::Github {
            format!("{}[bot]", github::SLUG)
        } else {
            format!("bot-{}", unique())
        });
        let world = Arc::new(Mutex::new(world));
        let shared = world.clone();
        let router = axum::Router::new().fallback(move |request| server::answer(shared.clone(), request));
        tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        tokio::spawn(server::deliver(world.clone()));
        Self::new_project(Rc::new(Server(world)))
    }

    /// Another owner's project on the same forge, into which that owner has brought the bot.
    pub fn neighbour(&self) -> Self {
        Self::new_project(self.server.clone())
    }

    fn new_project(server: Rc<Server>) -> Self {
        let mut world = server.0.lock().unwrap();
        let roles = [("owner", OWNER), ("maintainer", MAINTAINER), ("developer", DEVELOPER), ("viewer", VIEWER)];
        let ids = roles.map(|(role, _)| world.sign_up(format!("{role}-{}", unique())));
        let mut members: HashMap<_, _> = ids.into_iter().zip(roles.map(|(_, level)| level)).collect();
        members.extend((world.kind != Kind::Github).then_some((world.bot, DEVELOPER)));
        let name = format!("{}/{}app", world.users[&ids[0]], if world.kind == Kind::Gitlab { "b/c/" } else { "" });
        let project = world.add_project(name, "trunk", members);
        if world.kind == Kind::Github {
            github::app::install(&mut world, project, ids[0]);
        }

        let people =
            [world.bot, ids[0], ids[1], ids[2], ids[3]].map(|id| Person { id, login: world.users[&id].clone() });
        drop(world);
        Self { server, project, people }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.server.0.lock().unwrap()
    }

    pub fn kind(&self) -> Kind {
        self.world().kind
    }

    pub fn at(&self, topic: Number) -> At {
        self.world().find(self.project, topic).unwrap()
    }

    fn pull_at(&self, number: u64) -> At {
        self.at(Number { number, is_pull: true })
    }

    /// As if the branch were in someone's fork: only the pull request's own ref is left to hold its commit.
    pub fn make_it_a_forks(&self, pull: Number) {
        let (at, mut world) = (self.at(pull), self.world());
        let pull = world.topic_mut(at).pull.as_mut().unwrap();
        pull.from_a_fork = true;
        let branch = format!("refs/heads/{}", pull.branch);
        world.git(self.project, &["update-ref", "-d", &branch]).unwrap();
    }

    /// From now on a merge joins a queue or a train, where it stays.
    pub fn set_merge_queue(&self) {
        self.world().projects[self.project].has_merge_queue = true;
    }

    pub fn assign_the_bot(&self, by: &Person, on: Number) {
        let (at, mut world) = (self.at(on), self.world());
        world.system_note(at, by.id, &format!("assigned to @{}", self.people[0].login));
        world.mark(at, by.id, None, true);
    }

    /// All that the bot has written in this project.
    pub fn bots_texts(&self) -> Vec<String> {
        let world = self.world();
        let texts = world.projects[self.project].topics.iter().flat_map(|topic| {
            let own = [(topic.author, &topic.title), (topic.author, &topic.body)];
            own.into_iter().chain(topic.notes.iter().chain(&topic.reviews).map(|note| (note.author, &note.body)))
        });
        texts.filter(|(author, _)| *author == world.bot).map(|(_, text)| text.clone()).collect()
    }

    fn view(&self, at: At, note: &world::Note) -> Comment {
        let world = self.world();
        let url = if world.kind == Kind::Gitlab {
            gitlab::objects::note_url(&world, at, note)
        } else {
            github::objects::note_url(&world, at, note)
        };
        Comment { id: note.id, author: note.author, url, body: note.body.clone() }
    }
}

#[async_trait(?Send)]
impl Host for Fake {
    fn id(&self) -> u64 {
        self.world().projects[self.project].id
    }

    fn url(&self) -> String {
        self.world().url.clone()
    }

    fn people(&self) -> [Person; 5] {
        self.people.clone()
    }

    async fn name(&self) -> String {
        self.world().projects[self.project].name.clone()
    }

    async fn remote(&self) -> (String, Vec<String>) {
        (self.world().git_dir(self.project).display().to_string(), Vec::new())
    }

    async fn access(&self) -> Access {
        let mut world = self.world();
        match world.kind {
            Kind::Github => Access::App { id: world.app.as_ref().unwrap().id, pem: github::app::KEY.pem.clone() },
            Kind::Gitlab => Access::Token(world.token_for(self.people[0].id, "api")),
            _ => Access::Token(world.token_for(self.people[0].id, "repo")),
        }
    }

    async fn add_webhook(&self, url: &str, secret: &str) {
        let mut world = self.world();
        let events = if world.kind == Kind::Gitlab {
            &gitlab::hooks::TRIGGERS.map(|(_, event)| event)[..]
        } else {
            &github::hooks::EVENTS
        };
        let events = events.iter().map(|&event| event.into()).collect();
        let hook = Hook { id: world.id(), url: url.into(), secret: secret.into(), signs: false, events };
        match &mut world.app {
            Some(app) => app.hook = Some(hook),
            None => world.projects[self.project].hooks.push(hook),
        }
    }

    async fn open_issue(&self, by: &Person, title: &str, body: &str) -> u64 {
        let mut world = self.world();
        let at = world.open(self.project, by.id, title, body, None);
        world.topic(at).number
    }

    async fn open_pull(&self, by: &Person, branch: &str) -> u64 {
        self.open_pull_into(by, branch, "trunk").await
    }

    async fn open_pull_into(&self, by: &Person, branch: &str, base: &str) -> u64 {
        let mut world = self.world();
        let head = world.head_of(self.project, branch).unwrap();
        let pull = Pull { branch: branch.into(), base: base.into(), head, ..Pull::default() };
        let at = world.open(self.project, by.id, "A change", "", Some(pull));
        world.topic(at).number
    }

    async fn upload(&self, _: &Person, _: Number, name: &str, content: &[u8]) -> String {
        let (mut world, id) = (self.world(), format!("00000000-0000-0000-0000-00{}", unique()));
        let (secret, url) = match world.kind {
            Kind::Gitlab => (id.replace('-', ""), format!("/uploads/{}/{name}", id.replace('-', ""))),
            _ => (id.clone(), format!("{}/user-attachments/assets/{id}", world.url)),
        };
        world.projects[self.project].uploads.insert(secret, content.into());
        format!("![{name}]({url})")
    }

    async fn edit_issue(&self, by: &Person, issue: Number, body: &str) {
        let (at, mut world) = (self.at(issue), self.world());
        let before = std::mem::replace(&mut world.topic_mut(at).body, body.into());
        world.system_note(at, by.id, "changed the description");
        world.announce(at, by.id, world::Change::Described(before));
    }

    async fn comment(&self, by: &Person, on: Number, body: &str) -> Comment {
        let at = self.at(on);
        let note = self.world().comment(at, by.id, body);
        self.view(at, &note)
    }

    async fn edit_comment(&self, by: &Person, on: Number, id: u64, body: Option<&str>) {
        let (at, mut world) = (self.at(on), self.world());
        match body {
            Some(body) => drop(world.edit_note(at, by.id, id, body).unwrap()),
            None => world.topic_mut(at).notes.retain(|note| note.id != id),
        }
    }

    async fn label(&self, by: &Person, on: Number, name: &str, present: bool) {
        let at = self.at(on);
        assert!(self.world().mark(at, by.id, Some(name), present));
    }

    async fn review(&self, by: &Person, on: Number, body: &str) {
        let (at, mut world) = (self.at(on), self.world());
        if world.kind == Kind::Gitlab && !body.is_empty() {
            world.comment(at, by.id, body);
        }
        world.system_note(at, by.id, "approved this merge request");
        world.review(at, by.id, "APPROVE", body);
    }

    async fn comment_on_line(&self, by: &Person, pull: u64, path: &str, line: u64, body: &str) {
        let (at, mut world) = (self.pull_at(pull), self.world());
        world.comment_on_line(at, by.id, (path, line), body);
        world.wrap_in_a_review(at, by.id);
    }

    async fn reply_on_line(&self, by: &Person, pull: u64, path: &str, line: u64, body: &str) {
        let (at, mut world) = (self.pull_at(pull), self.world());
        let first = world.topic(at).notes.iter().find(|note| note.place == Some((path.into(), line))).unwrap().id;
        world.reply(at, by.id, first, body).unwrap();
        world.wrap_in_a_review(at, by.id);
    }

    async fn thumbs_up(&self, by: &Person, on: Number, comment: u64) {
        let at = self.at(on);
        self.world().note_mut(at, comment).unwrap().thumbs.push(by.id);
    }

    async fn edit_description(&self, by: &Person, pull: u64, body: &str) {
        self.edit_issue(by, Number { number: pull, is_pull: true }, body).await;
    }

    async fn require_updates(&self, branch: &str) {
        self.world().projects[self.project].require_updates.push(branch.into());
    }

    async fn request_changes(&self, by: &Person, pull: u64, body: &str, lines: &[(&str, u64, &str)]) {
        let (at, mut world) = (self.pull_at(pull), self.world());
        for &(path, line, text) in lines {
            world.comment_on_line(at, by.id, (path, line), text);
        }
        if world.kind == Kind::Gitlab && !body.is_empty() {
            world.comment(at, by.id, body);
        }
        world.system_note(at, by.id, "requested changes");
        world.review(at, by.id, "REQUEST_CHANGES", body);
    }

    async fn report_check(&self, commit: &str, name: &str, state: &str, log: &str) {
        let (mut world, by) = (self.world(), self.people[1].id);
        let (id, is_job) = (world.id(), world.kind != Kind::GithubToken);
        let check = Check {
            id,
            commit: commit.into(),
            name: name.into(),
            state: state.into(),
            sent: json!({ "description": (!is_job).then(|| description(log)) }),
            is_run: world.kind == Kind::Github,
            log: is_job.then(|| log.into()),
            ..Check::default()
        };
        world.projects[self.project].checks.push(check.clone());
        match world.kind {
            Kind::Gitlab => gitlab::hooks::pipeline(&mut world, self.project, by, &check),
            _ => github::hooks::checked(&mut world, self.project, by, &check),
        }
    }

    async fn pushed(&self, branch: &str) {
        self.world().announce_push(self.project, self.people[1].id, branch);
    }

    async fn push_as(&self, by: &Person, pull: &PullRequest, clone: &project::Project) {
        clone.git(&["push", &self.remote().await.0, &format!("HEAD:refs/heads/{}", pull.branch)]);
        let (at, mut world) = (self.pull_at(pull.number), self.world());
        let head = world.head_of(self.project, &pull.branch).unwrap();
        world.move_head(at, by.id, head);
    }

    async fn set_draft(&self, by: &Person, pull: u64, draft: bool) {
        let at = self.pull_at(pull);
        self.world().set_draft(at, by.id, draft);
    }

    async fn set_open(&self, by: &Person, pull: u64, open: bool) {
        let at = self.pull_at(pull);
        self.world().set_open(at, by.id, open);
    }

    async fn set_issue_open(&self, by: &Person, issue: u64, open: bool) {
        let at = self.at(Number { number: issue, is_pull: false });
        self.world().set_open(at, by.id, open);
    }

    async fn lock(&self, issue: u64) {
        let at = self.at(Number { number: issue, is_pull: false });
        self.world().topic_mut(at).locked = true;
    }

    async fn merge(&self, pull: u64) {
        let at = self.pull_at(pull);
        self.world().merge(at, self.people[1].id, false).expect("it has conflicts");
    }

    async fn protect(&self, branch: &str, approvals: u64) {
        self.world().projects[self.project].protected.insert(branch.into(), approvals);
    }

    async fn empower_the_bot(&self) {
        let (mut world, bot) = (self.world(), self.people[0].id);
        match world.kind {
            Kind::Github => github::app::grant(&mut world, self.project, self.people[1].id, "administration"),
            kind => {
                let level = if kind == Kind::Gitlab { MAINTAINER } else { OWNER };
                world.projects[self.project].members.insert(bot, level);
            }
        }
    }

    async fn demote(&self, person: &Person) {
        self.world().projects[self.project].members.insert(person.id, VIEWER);
    }

    async fn delete_account(&self, person: &Person) {
        let mut world = self.world();
        world.users.remove(&person.id);
        world.projects[self.project].members.remove(&person.id);
    }

    async fn rename(&self, name: &str) {
        let project = &mut self.world().projects[self.project];
        let new = format!("{}/{name}", project.name.rsplit_once('/').unwrap().0);
        project.old_names.push(std::mem::replace(&mut project.name, new));
    }

    async fn set_default_branch(&self, branch: &str) {
        self.world().projects[self.project].default_branch = branch.into();
        self.world().git(self.project, &["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).unwrap();
    }

    async fn comments(&self, on: Number) -> Vec<Comment> {
        let at = self.at(on);
        let notes = self.world().topic(at).notes.clone();
        notes.iter().filter(|note| !note.system && note.place.is_none()).map(|note| self.view(at, note)).collect()
    }

    async fn line_comments(&self, pull: u64) -> Vec<(String, u64, String)> {
        let (at, world) = (self.pull_at(pull), self.world());
        let own = world.topic(at).notes.iter().filter(|note| note.author == world.bot);
        let view = |note: &world::Note| note.place.clone().map(|(path, line)| (path, line, visible(&note.body)));
        let mut found: Vec<_> = own.filter_map(view).collect();
        found.sort();
        found
    }

    async fn bots_reviews(&self, pull: u64) -> Vec<String> {
        let (at, world) = (self.pull_at(pull), self.world());
        let own = world.topic(at).reviews.iter().filter(|review| review.author == world.bot);
        own.map(|review| format!("{}: {}", review.verdict, visible(&review.body))).collect()
    }

    async fn labels(&self, on: Number) -> Vec<String> {
        let at = self.at(on);
        self.world().topic(at).labels.clone()
    }

    async fn all_labels(&self) -> Vec<String> {
        let mut names = self.world().projects[self.project].labels.clone();
        names.sort();
        names
    }

    async fn resolved_lines(&self, pull: u64) -> Vec<u64> {
        let (at, world) = (self.pull_at(pull), self.world());
        let resolved = world.topic(at).notes.iter().filter(|note| world.quirks.resolved_threads.contains(&note.id));
        resolved.filter_map(|note| Some(note.place.as_ref()?.1)).collect()
    }

    async fn requested_reviewers(&self, pull: u64) -> Vec<String> {
        let (at, world) = (self.pull_at(pull), self.world());
        let ids = &world.topic(at).pull.as_ref().unwrap().requested_reviewers;
        ids.iter().map(|id| world.users[id].clone()).collect()
    }

    async fn link_of_the_check(&self, commit: &str) -> Option<String> {
        let world = self.world();
        let check = *world.checks(self.project, commit).get("crew/qa")?;
        (!check.is_run).then(|| check.sent["target_url"].as_str().unwrap_or_default().into())
    }

    async fn reactions(&self, on: Number, comment: u64) -> Vec<String> {
        let at = self.at(on);
        self.world().note_mut(at, comment).unwrap().reactions.clone()
    }

    async fn is_open(&self, issue: u64) -> bool {
        let at = self.at(Number { number: issue, is_pull: false });
        !self.world().topic(at).closed
    }

    async fn is_draft(&self, pull: u64) -> bool {
        let at = self.pull_at(pull);
        self.world().topic(at).pull.as_ref().unwrap().draft
    }

    async fn is_protected(&self, branch: &str) -> bool {
        self.world().projects[self.project].protected.contains_key(branch)
    }

    async fn was_mentioned(&self, person: &Person) -> bool {
        self.bots_texts().iter().any(|text| text.contains(&format!("@{}", person.login)))
    }

    async fn issues(&self) -> Vec<Issue> {
        let view = |it: &world::Topic| Issue {
            number: it.number,
            title: it.title.clone(),
            body: it.body.clone(),
            is_open: !it.closed,
            is_waiting: it.labels.iter().any(|label| label == "crew:waiting"),
        };
        self.world().projects[self.project].topics.iter().filter(|it| it.pull.is_none()).map(view).collect()
    }

    async fn pull_requests(&self) -> Vec<PullRequest> {
        let view = |topic: &world::Topic| {
            let (Pull { branch, base, head, merged, .. }, title, body) =
                (topic.pull.clone()?, topic.title.clone(), topic.body.clone());
            Some(PullRequest { number: topic.number, title, body, branch, base, head, merged })
        };
        self.world().projects[self.project].topics.iter().rev().filter_map(view).collect()
    }

    async fn statuses(&self, commit: &str) -> Vec<String> {
        self.world()
            .checks(self.project, commit)
            .iter()
            .map(|(name, check)| format!("{name}: {}", check.state))
            .collect()
    }
}
