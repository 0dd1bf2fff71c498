//! Comments on lines, from the outbox to each forge.

use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::mpsc;

use super::lines::MOST_ATTEMPTS_AT_LINES;
use crate::engine::repositories::forges::Forges;
use crate::engine::runtime::queued_jobs::flush_outbox;
use crate::engine::{Engine, StepError};
use forgecrew_config::Config;
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey, ThreadId, short_hash};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::write::{LineComment, Lines, Write};
use forgecrew_forge::testing::forge_of;
use forgecrew_llm::Models;
use forgecrew_store::{Address, Queue, Store};
use forgecrew_testkit::host::Kind;
use forgecrew_testkit::repo::Repo;
use forgecrew_testkit::util::until;
use forgecrew_testkit::wire::{Tap, tapped};

const FORGE: &str = "work";
const OLD: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

macro_rules! where_checks_have_no_lines {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            #[ignore = "needs Gitea"]
            async fn gitea() {
                super::$name(super::Kind::Gitea).await;
            }

            #[tokio::test]
            async fn github() {
                super::$name(super::Kind::GithubToken).await;
            }

            #[tokio::test]
            async fn gitlab() {
                super::$name(super::Kind::Gitlab).await;
            }
        }
    )*};
}

where_checks_have_no_lines!(
    each_key_is_posted_once_on_a_pull_request,
    a_lost_reply_doubles_nothing,
    what_has_no_place_is_dropped_and_holds_up_nothing,
    a_comment_pings_nobody_and_only_the_bots_markers_count,
);

/// A pull request that adds the two lines of `new.txt`, and line 10 to a file that it renames to `moved.txt`.
struct Setting {
    repo: Repo,
    engine: Engine,
    issue: Address,
    pull: u64,
    head: String,
    _folder: TempDir,
}

impl Setting {
    async fn new(kind: Kind, tap: Option<Tap>) -> Self {
        let repo = Repo::new(kind, &[("old.txt", OLD)]).await;
        let thread = ThreadId::Issue(repo.open_issue(&repo.developer, "A bug", "").await.id.number);
        repo.clone.git(&["mv", "old.txt", "moved.txt"]);
        let (pull, head) = repo.propose("theirs", &[("new.txt", "a\nb\n"), ("moved.txt", &format!("{OLD}10\n"))]).await;
        let url = match tap {
            Some(tap) => tapped(&repo.url(), tap).await,
            None => repo.url(),
        };
        let forges = Forges::from_iter([(FORGE.to_owned(), forge_of(&repo, url, None).await)]);
        let folder = TempDir::new().unwrap();
        let config = Config::default();
        let scrubber = Scrubber::new([]);
        let store = Store::open(folder.path(), None, scrubber.clone(), Duration::from_secs(30)).await.unwrap();
        let models = Models::new(&config, &|_| None, &Default::default());
        let engine = Engine::new(
            store,
            folder.path(),
            config,
            models,
            forges,
            scrubber,
            forgecrew_store::SecretKey::new(None, folder.path()),
        );
        let issue = Address { repo: RepoKey { forge: FORGE.into(), id: RepoId::new(repo.id()) }, thread };
        Self { repo, engine, issue, pull: pull.id.number, head, _folder: folder }
    }

    /// Each is a path, a line, and words that are also its key.
    fn lines(&self, commit: &str, comments: &[(&str, u64, &str)]) -> Write {
        let comment = |&(path, line, words): &(&str, u64, &str)| {
            let from = (path == "moved.txt").then(|| "old.txt".into());
            LineComment { key: words.into(), path: path.into(), from, line, text: words.into(), invites_replies: false }
        };
        let commit = CommitId::new(commit);
        let comments = comments.iter().map(comment).collect();
        Write::Lines(Lines { pull: self.pull, commit, intro: "Found these.".into(), comments, mended: Vec::new() })
    }

    async fn enqueue(&self, thread: ThreadId, write: Write) {
        let mut tx = self.engine.store.begin().await.unwrap();
        tx.write(&Address { thread, ..self.issue.clone() }, &[write]).await.unwrap();
        tx.commit().await.unwrap();
    }

    /// As a fix does, in the issue's thread.
    async fn send(&self, commit: &str, comments: &[(&str, u64, &str)]) {
        self.enqueue(self.issue.thread, self.lines(commit, comments)).await;
        flush_outbox(&self.engine, FORGE).await.unwrap();
    }

    /// Returns once a later comment on the pull request has gone out, with no write given up.
    async fn settle(&self) {
        self.enqueue(ThreadId::Pull(self.pull), Write::comment("later".into(), "Later".into(), None)).await;
        until("the later comment", async || {
            flush_outbox(&self.engine, FORGE).await.unwrap();
            self.engine.store.posted(FORGE, "later").await.unwrap().ok_or(String::new())
        })
        .await;
        assert_eq!(self.engine.store.abandoned_jobs().await.unwrap(), [""; 0]);
    }

    async fn shows(&self, comments: &[(&str, u64, &str)], reviews: usize) {
        let expected: Vec<_> = comments.iter().map(|&(path, line, words)| (path.into(), line, words.into())).collect();
        assert_eq!(self.repo.line_comments(self.pull).await, expected);
        let reviews = if self.repo.kind == Kind::Gitlab { 0 } else { reviews };
        assert_eq!(self.repo.bots_reviews(self.pull).await, vec!["COMMENT: Found these."; reviews]);
    }
}

const MOVED: (&str, u64, &str) = ("moved.txt", 10, "Ten");
const FIRST: (&str, u64, &str) = ("new.txt", 1, "First");
const SECOND: (&str, u64, &str) = ("new.txt", 2, "A key can hold -->\nand more lines");

async fn each_key_is_posted_once_on_a_pull_request(kind: Kind) {
    let it = Setting::new(kind, None).await;
    it.send(&it.head, &[]).await;
    it.send(&it.head, &[MOVED, SECOND, MOVED]).await;
    it.shows(&[MOVED, SECOND], 1).await;

    let head = it.repo.push_to(&it.repo.developer, it.pull, &[("new.txt", "a\nchanged\n")]).await;
    it.send(&head, &[MOVED, SECOND]).await;
    it.shows(&[MOVED, SECOND], 1).await;
    it.send(&head, &[FIRST, SECOND]).await;
    it.settle().await;
    it.shows(&[MOVED, FIRST, SECOND], 2).await;
}

async fn a_lost_reply_doubles_nothing(kind: Kind) {
    let (tap, mut passing) = mpsc::unbounded_channel();
    let it = Setting::new(kind, Some(tap)).await;
    let lose_the_first_reply = async move {
        passing.recv().await.unwrap().let_through();
        assert!(passing.recv().await.unwrap().served);
    };
    tokio::join!(it.send(&it.head, &[MOVED, FIRST]), lose_the_first_reply);
    it.settle().await;
    it.shows(&[MOVED, FIRST], 1).await;
}

async fn what_has_no_place_is_dropped_and_holds_up_nothing(kind: Kind) {
    let it = Setting::new(kind, None).await;
    it.send(&"ab".repeat(20), &[FIRST]).await;
    it.shows(&[], 0).await;

    let outside = ("moved.txt", 1, "Outside the diff");
    let beyond = ("new.txt", 3, "Beyond the end");
    it.send(&it.head, &[outside, MOVED, FIRST, beyond]).await;
    it.repo.push_to(&it.repo.developer, it.pull, &[("new.txt", "above\na\nb\n")]).await;
    it.send(&it.head, &[SECOND]).await;
    it.settle().await;
    match kind {
        // It takes any line, but only of the head.
        Kind::Gitea => it.shows(&[outside, MOVED, FIRST, beyond], 1).await,
        _ => it.shows(&[MOVED, FIRST, SECOND], 2).await,
    }
}

async fn a_comment_pings_nobody_and_only_the_bots_markers_count(kind: Kind) {
    let it = Setting::new(kind, None).await;
    let repo = &it.repo;
    let words = format!("@{} look\n/close", it.repo.owner.login);
    let Write::Lines(lines) = it.lines(&it.head, &[("new.txt", 1, &words)]) else { unreachable!() };
    it.enqueue(it.issue.thread, Write::Lines(Lines { intro: words.as_str().into(), ..lines })).await;
    flush_outbox(&it.engine, FORGE).await.unwrap();
    let [(_, _, body)] = repo.line_comments(it.pull).await.try_into().unwrap();
    assert!(body.contains("/close") && !repo.was_mentioned(&repo.owner).await, "{body}");

    let marker = |key: &str| format!("<!-- forgecrew:line:{} -->", short_hash(key, 8));
    let own = it.engine.forges.named(FORGE).unwrap().own_line_comments(&it.issue.repo.id, it.pull).await.unwrap();
    assert!(own[0].ends_with(&marker(&words)), "{own:?}");
    repo.comment_on_line(&repo.developer, it.pull, "moved.txt", 10, &format!("Mine\n\n{}", marker("Ten"))).await;
    it.send(&it.head, &[MOVED]).await;
    assert_eq!(repo.line_comments(it.pull).await[0].2, "Ten");
}

#[tokio::test]
async fn an_app_leaves_the_lines_to_its_checks() {
    let it = Setting::new(Kind::Github, None).await;
    it.send(&it.head, &[FIRST]).await;
    assert!(it.repo.fake().world().requests.is_empty());
    it.settle().await;
}

#[tokio::test]
async fn lines_that_keep_failing_are_soon_given_up_and_never_hold_up_the_issue() {
    let it = Setting::new(Kind::Gitlab, None).await;
    it.repo.fake().world().flaky_reads = u32::MAX;
    it.enqueue(it.issue.thread, it.lines(&it.head, &[FIRST])).await;
    let claim = async || it.engine.store.claim_job(Queue::Outbox, FORGE).await.unwrap().unwrap();
    it.engine.outbox.send(&claim().await).await.unwrap();

    let mut job = claim().await;
    assert_eq!(job.address.thread, ThreadId::Pull(it.pull));
    assert!(matches!(it.engine.outbox.send(&job).await, Err(StepError::Transient { .. })));
    job.attempts = MOST_ATTEMPTS_AT_LINES;
    assert!(matches!(it.engine.outbox.send(&job).await, Err(StepError::Fatal { .. })));
}
