//! The world as a forge. Any request may be turned away, and a write's reply may be lost.

use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;

use super::stories::FINGERPRINT;
use super::world::{BOT, Fault, Merged, Service, Shared, TRUNK, World, account, listing, role_of};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::{Anchor, Openness};
use forgecrew_domain::ids::{CommentId, CommitId, RepoId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::{Head, Person};
use forgecrew_forge::*;
use forgecrew_git::Remote;
use forgecrew_store::test_hooks::boundary;

pub(super) struct Simulated(pub Shared);

impl Simulated {
    fn read<T>(&self, answer: impl FnOnce(&mut World) -> T) -> Result<T> {
        let mut world = self.0.lock().unwrap();
        match world.turns_away(Service::Forge) {
            Some(retry_after) => Err(ForgeError::Unavailable { message: "The forge is away.".into(), retry_after }),
            None => Ok(answer(&mut world)),
        }
    }

    async fn write<T>(&self, change: impl FnOnce(&mut World) -> Result<T>) -> Result<T> {
        boundary().await;
        let outcome = self.read(|world| {
            let answer = change(world)?;
            world.changes += 1;
            let lost = ForgeError::Unavailable { message: "No reply came.".into(), retry_after: None };
            if world.strikes(Fault::LostReply, 4) { Err(lost) } else { Ok(answer) }
        });
        boundary().await;
        outcome?
    }
}

fn text(title: &Outgoing, body: &Outgoing) -> ThreadText {
    ThreadText { title: title.as_str().into(), body: body.as_str().into() }
}

fn pull_from(world: &World, branch: &str) -> Option<Pull> {
    let found = world.topics.iter().find(|it| it.branch.as_deref() == Some(branch))?;
    Some(Pull { number: found.id.number(), url: Some(format!("https://forge.test/{}", found.id)) })
}

fn in_no_story<T>() -> T {
    panic!("no story asks that of the forge")
}

impl Forge for Simulated {
    fn capabilities(&self) -> Capabilities {
        let progress_delay = Duration::from_secs(5);
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: 65_536,
            progress_delay,
            takes_webhooks: true,
            may_list_labels_late: false,
            annotates: true,
            mixes_in_line_comments: false,
            delivers_reviews_with_no_id: false,
            checks_need_the_pull: false,
        }
    }

    fn signer(&self) -> Option<&dyn Signer> {
        None
    }

    fn admin(&self) -> Option<&dyn Admin> {
        None
    }

    fn ci_jobs(&self) -> Option<&dyn CiJobs> {
        None
    }
}

#[async_trait]
impl Repositories for Simulated {
    async fn repositories(&self) -> Result<Vec<Listing>> {
        self.read(|_| vec![listing()])
    }

    async fn repository(&self, _: &RepoId) -> Result<Repository> {
        self.read(|_| Repository {
            name: listing().name,
            default_branch: TRUNK.into(),
            empty: false,
            is_archived: false,
        })
    }

    /// A fetch or a push comes next.
    async fn remote(&self, _: &RepoId) -> Result<Remote> {
        boundary().await;
        self.read(|world| Remote { url: world.project.path().display().to_string(), login: None })
    }

    async fn is_protected(&self, _: &RepoId, branch: &str) -> Result<bool> {
        self.read(|_| branch == TRUNK)
    }

    async fn check_push(&self, _: &RepoId, _: &[String]) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl People for Simulated {
    async fn bot(&self, _: &RepoId) -> Result<Account> {
        Ok(account(BOT))
    }

    fn email(&self, account: &Account) -> String {
        format!("{}@forge.test", account.login)
    }

    async fn owner(&self) -> Result<Option<String>> {
        Ok(None)
    }

    async fn role(&self, _: &RepoId, account: &Account) -> Result<Role> {
        self.read(|_| role_of(account))
    }

    async fn may_hide_the_role(&self, _: &RepoId, _: &Account) -> Result<bool> {
        Ok(false)
    }

    async fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.is_named_like_a_bot())
    }

    async fn may_merge(&self, _: &RepoId, _: &str, _: &Person) -> Result<bool> {
        self.read(|_| true)
    }

    async fn readers(&self, _: &str, _: Reading) -> Result<Option<(RepoId, Readers)>> {
        Ok(None)
    }
}

#[async_trait]
impl Threads for Simulated {
    async fn thread(&self, _: &RepoId, thread: ThreadId) -> Result<Thread> {
        self.read(|world| {
            let head = world.topic(thread).branch.clone().map(|branch| Head {
                commit: world.tip(&branch).unwrap(),
                reference: format!("refs/heads/{branch}"),
                base: TRUNK.into(),
                branch: Some(branch),
            });
            let it = world.topic(thread);
            let ThreadText { title, body } = it.text.clone();
            Thread {
                title,
                body,
                author: it.author.clone(),
                state: it.state,
                held: false,
                is_locked: false,
                draft: false,
                head,
            }
        })
    }

    async fn is_confidential(&self, _: &RepoId, _: ThreadId) -> Result<bool> {
        Ok(false)
    }

    async fn comments(&self, _: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        self.read(|world| world.comments(thread))
    }

    async fn post(&self, _: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        self.write(|world| Ok(world.comment(thread, account(BOT), body.as_str()))).await
    }

    async fn edit(&self, _: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        self.write(|world| {
            world.trace.push(format!("{BOT} edits {comment}: {:.40}", body.as_str().replace('\n', " ")));
            let found = world.topic(thread).comments.iter_mut().find(|it| it.id == *comment);
            found.ok_or(ForgeError::NotFound("No such comment.".into()))?.body = body.as_str().into();
            Ok(())
        })
        .await
    }

    async fn delete_comment(&self, _: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()> {
        self.write(|world| {
            world.topic(thread).comments.retain(|it| it.id != *comment);
            Ok(())
        })
        .await
    }

    async fn acknowledge(&self, _: &RepoId, _: ThreadId, comment: &CommentId) -> Result<()> {
        self.write(|world| Ok(world.reactions.insert(comment.clone()))).await.map(drop)
    }

    async fn thumbs_up(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<Vec<Account>> {
        Ok(Vec::new())
    }

    async fn labels_added(&self, _: &RepoId, _: ThreadId, _: i64) -> Result<Vec<LabelAdded>> {
        Ok(Vec::new())
    }

    async fn who_removed(&self, _: &RepoId, _: ThreadId, _: &str) -> Result<Option<Account>> {
        Ok(None)
    }

    async fn set_label(&self, _: &RepoId, _: ThreadId, _: &str, _: bool) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    async fn attach(&self, _: &RepoId, _: ThreadId, _: &str, _: &Outgoing) -> Result<Option<String>> {
        Ok(None)
    }

    async fn pictures(&self, _: &RepoId, _: u64, _: &str) -> Result<Vec<Attachment>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Issues for Simulated {
    async fn open_issue(&self, _: &RepoId, issue: &NewIssue) -> Result<u64> {
        self.write(|world| Ok(world.open(account(BOT), text(&issue.title, &issue.body), None).number())).await
    }

    async fn edit_issue(&self, _: &RepoId, number: u64, issue: &NewIssue) -> Result<()> {
        self.write(|world| {
            world.topic(ThreadId::Issue(number)).text = text(&issue.title, &issue.body);
            Ok(())
        })
        .await
    }

    async fn close_issue(&self, _: &RepoId, number: u64) -> Result<()> {
        self.write(|world| {
            world.end(ThreadId::Issue(number), Openness::Closed, account(BOT));
            Ok(())
        })
        .await
    }

    async fn reopen(&self, _: &RepoId, issue: u64) -> Result<()> {
        self.write(|world| {
            world.topic(ThreadId::Issue(issue)).state = Openness::Open;
            Ok(())
        })
        .await
    }

    async fn link_issue(&self, _: &RepoId, _: u64, _: u64) -> Result<()> {
        Ok(())
    }

    async fn add_to_milestone(&self, _: &RepoId, _issue: u64, _title: &Outgoing) -> Result<()> {
        Ok(())
    }

    async fn mark_as_blocked(&self, _: &RepoId, _issue: u64, _blocker: u64) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl PullRequests for Simulated {
    async fn find_pull(&self, _: &RepoId, branch: &str) -> Result<Option<Pull>> {
        self.read(|world| pull_from(world, branch))
    }

    async fn pull_between(&self, _: &RepoId, source: &str, _: &str) -> Result<Option<Pull>> {
        self.read(|world| pull_from(world, source))
    }

    /// Like the real ones, it refuses a second from one branch.
    async fn open_pull(&self, _: &RepoId, pull: &NewPull) -> Result<Pull> {
        self.write(|world| {
            if pull_from(world, &pull.branch).is_some() {
                return Err(ForgeError::Refused("That branch has a pull request.".into()));
            }
            let thread = world.open(account(BOT), text(&pull.title, &pull.body), Some(pull.branch.clone()));
            world.announce(thread, account(BOT), ForgeEventKind::Pushed { commit: world.tip(&pull.branch).unwrap() });
            Ok(pull_from(world, &pull.branch).unwrap())
        })
        .await
    }

    async fn mark_ready(&self, _: &RepoId, _: u64) -> Result<()> {
        in_no_story()
    }

    async fn stack_below(&self, _: &RepoId, _: u64) -> Result<Option<Stack>> {
        Ok(None)
    }

    async fn merge(&self, _: &RepoId, merge: &Merge, _: Option<&SquashMessage>) -> Result<Merging> {
        self.write(|world| {
            let topic = world.topic(ThreadId::Pull(merge.pull));
            let is_open = topic.state == Openness::Open;
            let branch = topic.branch.clone().unwrap();
            if !is_open || world.tip(&branch).as_ref() != Some(&merge.commit) {
                return Err(ForgeError::Refused("That is not the head of an open pull request.".into()));
            }
            world.merge(ThreadId::Pull(merge.pull), account(BOT));
            let mut shell = Command::new("sh");
            let printed = shell.args(["-c", FINGERPRINT]).current_dir(world.project.path()).output().unwrap().stdout;
            world.merges.push(Merged { head: merge.commit.clone(), fingerprint: String::from_utf8(printed).unwrap() });
            Ok(Merging::Done)
        })
        .await
    }
}

#[async_trait]
impl PullUpkeep for Simulated {
    async fn edit_description(&self, _: &RepoId, pull: u64, body: &Outgoing) -> Result<()> {
        self.write(|world| {
            world.topic(ThreadId::Pull(pull)).text.body = body.as_str().into();
            Ok(())
        })
        .await
    }

    async fn request_review(&self, _: &RepoId, _: u64, _: &str) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    async fn needs_an_update(&self, _: &RepoId, _: u64, _: &str) -> Result<bool> {
        self.read(|_| false)
    }

    /// The branch stays, so that the promises can be held against it.
    async fn delete_branch(&self, _: &RepoId, _: &str) -> Result<()> {
        self.write(|_| Ok(())).await
    }
}

#[async_trait]
impl Reviews for Simulated {
    async fn reviews(&self, _: &RepoId, _: u64) -> Result<Vec<Review>> {
        Ok(Vec::new())
    }

    async fn objectors(&self, _: &RepoId, _: u64) -> Result<Vec<Objection>> {
        Ok(Vec::new())
    }

    async fn line_threads(&self, _: &RepoId, _: u64) -> Result<Vec<LineThread>> {
        Ok(Vec::new())
    }

    async fn comment_on_lines(&self, _: &RepoId, _: &LineReview) -> Result<usize> {
        in_no_story()
    }

    async fn resolve(&self, _: &RepoId, _: u64, _: &LineThread) -> Result<bool> {
        in_no_story()
    }

    async fn reply_on_line(&self, _: &RepoId, _: u64, _: &Anchor, _: &Outgoing) -> Result<()> {
        in_no_story()
    }
}

#[async_trait]
impl Checks for Simulated {
    async fn set_check(&self, _: &RepoId, check: &Check) -> Result<()> {
        self.write(|world| {
            world.checks.push((check.commit.clone(), check.name.clone(), check.state));
            Ok(())
        })
        .await
    }

    async fn checks(&self, _: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        self.read(|world| {
            let check = |(_, has_passed): &(CommitId, bool)| CiCheck {
                name: "lint".into(),
                state: if *has_passed { CiState::Passed } else { CiState::Failed },
                summary: String::new(),
                log: None,
            };
            world.own_checks.iter().filter(|(judged, _)| judged == commit).map(check).collect()
        })
    }

    async fn read_log(&self, _: &RepoId, _: &CommitId, _: &CiCheck, _: &mut Excerpt) -> Result<()> {
        self.read(|_| ())
    }
}

#[async_trait]
impl Polling for Simulated {
    async fn touched(&self, _: &RepoId, _: i64) -> Result<Vec<Touched>> {
        self.read(|world| {
            let touched = world.topics.iter().map(|it| Touched {
                thread: it.id,
                author: it.author.clone(),
                text: it.text.clone(),
                opened: Some(it.opened),
                ready: it.branch.as_ref().filter(|_| it.state == Openness::Open).and_then(|branch| world.tip(branch)),
                stamp: format!("{:?}", it.state),
                closed: (it.state != Openness::Open).then_some(it.opened),
            });
            touched.collect()
        })
    }
}

#[async_trait]
impl Webhooks for Simulated {
    fn receive(&self, _: &HeaderMap, _: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        in_no_story()
    }

    async fn missed(&self, _: i64) -> Result<Option<Vec<ForgeEvent>>> {
        Ok(None)
    }
}
