//! A new repository on any forge, with a person of each role, as the scenarios see it.

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;

use super::fake::Fake;
use super::gitea;
use super::host::{Comment, Host, Kind, Number, Person, PullRequest};
use super::project::{Files, Project};
use super::util::{unique, until};

pub struct Repo {
    pub kind: Kind,
    pub bot: Person,
    pub owner: Person,
    pub maintainer: Person,
    pub developer: Person,
    pub viewer: Person,
    host: Rc<dyn Host>,
    fake: Option<Fake>,
    /// What is staged here goes with the next `push`.
    pub clone: Project,
}

impl Deref for Repo {
    type Target = dyn Host;

    fn deref(&self) -> &Self::Target {
        &*self.host
    }
}

impl Repo {
    /// With no files, the repository is empty.
    pub async fn new(kind: Kind, files: Files<'_>) -> Self {
        if kind != Kind::Gitea {
            return Self::on(Fake::start(kind).await, files).await;
        }
        Self::on_gitea(Rc::new(gitea::Repo::new(files).await), files).await
    }

    /// `files` are those that it was made with.
    pub async fn on_gitea(gitea: Rc<gitea::Repo>, files: Files<'_>) -> Self {
        let repo = Self::with(Kind::Gitea, gitea, None);
        if !files.is_empty() {
            repo.git("fetch", "trunk").await;
            repo.clone.git(&["reset", "--hard", "FETCH_HEAD"]);
        }
        repo
    }

    pub async fn on(fake: Fake, files: Files<'_>) -> Self {
        let repo = Self::with(fake.kind(), Rc::new(fake.clone()), Some(fake));
        if !files.is_empty() {
            repo.push("trunk", files).await;
        }
        repo
    }

    fn with(kind: Kind, host: Rc<dyn Host>, fake: Option<Fake>) -> Self {
        let [bot, owner, maintainer, developer, viewer] = host.people();
        Self { kind, bot, owner, maintainer, developer, viewer, host, fake, clone: Project::new(&[]) }
    }

    pub fn fake(&self) -> &Fake {
        self.fake.as_ref().expect("this forge is real")
    }

    /// Commits `files` on top of this helper's last commit, pushes that to `branch`, and gives its id.
    pub async fn push(&self, branch: &str, files: Files<'_>) -> String {
        let commit = self.clone.commit(files);
        self.git("push", &format!("HEAD:refs/heads/{branch}")).await;
        self.host.pushed(branch).await;
        commit
    }

    /// Takes this helper's last commit off `branch`, with a forced push.
    pub async fn drop_the_last_commit(&self, branch: &str) {
        self.clone.git(&["reset", "--hard", "HEAD~"]);
        self.git("push", &format!("+HEAD:refs/heads/{branch}")).await;
        self.host.pushed(branch).await;
    }

    pub async fn rename_the_default_branch(&self, old: &str, new: &str) {
        self.git("push", &format!("HEAD:refs/heads/{new}")).await;
        self.host.set_default_branch(new).await;
        self.git("push", &format!(":refs/heads/{old}")).await;
    }

    /// It goes with the next push.
    pub fn stage_a_submodule(&self, path: &str) {
        std::fs::create_dir(self.clone.path().join(path)).unwrap();
        self.clone.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},{path}", "ab".repeat(20))]);
    }

    /// A developer's, of one new commit, which is given too.
    pub async fn propose(&self, branch: &str, files: Files<'_>) -> (Thread, String) {
        let commit = self.push(branch, files).await;
        (self.thread(self.host.open_pull(&self.developer, branch).await, true), commit)
    }

    /// Adds a commit to a pull request's branch, which the forge tells its webhooks of, and gives its id.
    pub async fn push_to(&self, by: &Person, pull: u64, files: Files<'_>) -> String {
        let pull = self.pull_requests().await.into_iter().find(|it| it.number == pull).unwrap();
        let (clone, (url, options)) = (Project::new(&[]), self.remote().await);
        let branch = format!("refs/heads/{}", pull.branch);
        clone.git(&options.iter().map(String::as_str).chain(["pull", &url, &branch]).collect::<Vec<_>>());
        let commit = clone.commit(files);
        self.host.push_as(by, &pull, &clone).await;
        commit
    }

    /// Every path of a branch, with its mode and object.
    pub async fn tree(&self, branch: &str) -> String {
        self.git("fetch", &format!("refs/heads/{branch}")).await;
        self.clone.tree("FETCH_HEAD")
    }

    pub async fn file(&self, branch: &str, path: &str) -> String {
        self.git("fetch", &format!("refs/heads/{branch}")).await;
        self.clone.file("FETCH_HEAD", path)
    }

    /// The last commit's author, and its message.
    pub async fn message(&self, branch: &str) -> String {
        self.git("fetch", &format!("refs/heads/{branch}")).await;
        self.clone.git(&["log", "-1", "--format=%an <%ae>%n%B", "FETCH_HEAD"])
    }

    /// The clone, with these branches as `origin/NAME` and the receipts as they are on the forge now.
    pub async fn checkout(&self, branches: &[&str]) -> &Project {
        for branch in branches {
            self.git("fetch", &format!("+refs/heads/{branch}:refs/remotes/origin/{branch}")).await;
        }
        self.git("fetch", "+refs/notes/crew:refs/notes/crew").await;
        &self.clone
    }

    /// Writes a note on this helper's last commit, and pushes it among the receipts.
    pub async fn push_note(&self, text: &str) {
        self.clone.git(&["notes", "--ref=crew", "add", "--message", text]);
        self.git("push", "refs/notes/crew").await;
    }

    pub async fn branches(&self) -> Vec<String> {
        let listed = self.git("ls-remote", "refs/heads/*").await;
        listed.lines().map(|line| line.split_once("refs/heads/").unwrap().1.into()).collect()
    }

    async fn git(&self, verb: &str, refspec: &str) -> String {
        let (url, options) = self.remote().await;
        self.clone.git(&options.iter().map(String::as_str).chain([verb, &url, refspec]).collect::<Vec<_>>())
    }

    pub async fn open_issue(&self, by: &Person, title: &str, body: &str) -> Thread {
        self.thread(self.host.open_issue(by, title, body).await, false)
    }

    /// A developer reports the bug and writes `/crew fix`.
    pub async fn start_fix(&self) -> Thread {
        let issue = self.open_issue(&self.developer, "add() subtracts", "add(2, 3) gives -1.").await;
        issue.comment(&self.developer, "/crew fix").await;
        issue
    }

    pub fn thread(&self, number: u64, is_pull: bool) -> Thread {
        let (id, host, owner) = (Number { number, is_pull }, self.host.clone(), self.owner.clone());
        Thread { id, host, bot: self.bot.id, owner, read: Cell::new(0), card: Cell::new(0) }
    }

    /// Waits for there to be one.
    pub async fn pull_request(&self) -> PullRequest {
        until("a pull request", async || self.pull_requests().await.into_iter().next().ok_or("none".into())).await
    }

    /// Waits for a commit's checks to be these.
    pub async fn checks_become<const N: usize>(&self, commit: &str, expected: [&str; N]) {
        until(&format!("{expected:?}"), async || match self.statuses(commit).await {
            found if found == expected => Ok(()),
            found => Err(format!("{found:?}")),
        })
        .await;
    }
}

/// An issue or a pull request.
pub struct Thread {
    pub id: Number,
    host: Rc<dyn Host>,
    bot: u64,
    owner: Person,
    /// The ids of the last comment that the test wrote or waited for, and of the last card.
    read: Cell<u64>,
    card: Cell<u64>,
}

impl Thread {
    pub async fn comment(&self, by: &Person, body: &str) -> Comment {
        let comment = self.host.comment(by, self.id, body).await;
        self.read.set(comment.id);
        comment
    }

    /// Comments, and waits for the answer.
    pub async fn say(&self, by: &Person, body: &str) -> String {
        self.comment(by, body).await;
        self.next_reply().await
    }

    /// Approves the card of a first push, and gives the status comment once that says that the work is done.
    pub async fn approve(&self, by: &Person) -> String {
        self.comment(by, "/crew approve").await;
        self.reply_containing("**Done.**").await
    }

    /// Returns once the bot has dealt with all that happened here before, since it keeps a thread's order.
    pub async fn settle(&self) {
        let word = format!("x{}", unique());
        self.comment(&self.owner, &format!("/crew {word}")).await;
        self.reply_containing(&word).await;
    }

    pub async fn label(&self, by: &Person, name: &str) {
        self.host.label(by, self.id, name, true).await;
    }

    pub async fn labels(&self) -> Vec<String> {
        self.host.labels(self.id).await
    }

    /// The bot's comments as they stand, oldest first.
    pub async fn replies(&self) -> Vec<Comment> {
        self.host.comments(self.id).await.into_iter().filter(|comment| comment.author == self.bot).collect()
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
        let is_new_card = |reply: &Comment| reply.id > self.card.get() && reply.body.starts_with("### Approval needed");
        let card = self.await_reply("a card", is_new_card).await;
        self.card.set(card.id);
        card.text()
    }

    async fn await_reply(&self, awaited: &str, fits: impl Fn(&Comment) -> bool) -> Comment {
        let reply = until(awaited, async || {
            let replies = self.replies().await;
            let shown = || replies.iter().map(|reply| format!("--- {}\n{:.2000}\n", reply.url, reply.body)).collect();
            replies.iter().find(|reply| fits(reply)).cloned().ok_or_else(shown)
        })
        .await;
        self.read.set(self.read.get().max(reply.id));
        reply
    }
}
