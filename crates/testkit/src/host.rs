//! What people can do on a forge, and what can be seen there. Each forge of the tests has its own way.

use async_trait::async_trait;
use regex::Regex;

use super::project::Project;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gitea,
    /// As an App.
    Github,
    GithubToken,
    Gitlab,
}

#[derive(Clone, Debug)]
pub struct Person {
    pub id: u64,
    pub login: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub number: u64,
    pub is_pull: bool,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: u64,
    pub url: String,
    pub body: String,
}

impl Comment {
    /// What a reader sees: the body without its hidden markers.
    pub fn text(&self) -> String {
        visible(&self.body)
    }
}

pub fn visible(body: &str) -> String {
    Regex::new("(?s)<!--.*?-->").unwrap().replace_all(body, "").trim().into()
}

/// What a commit status says of a log.
pub fn description(log: &str) -> String {
    log.chars().take(200).collect()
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

#[derive(Debug)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    /// It has the label `crew:waiting`.
    pub is_waiting: bool,
}

/// How the bot signs in.
pub enum Access {
    Token(String),
    App { id: u64, pem: String },
}

/// One repository, with `trunk` as its default branch.
#[async_trait(?Send)]
pub trait Host {
    fn id(&self) -> u64;
    /// The forge's front page.
    fn url(&self) -> String;
    /// The bot, then an owner, a maintainer, a developer and a viewer.
    fn people(&self) -> [Person; 5];
    async fn name(&self) -> String;
    /// Where a test can fetch and push, with git's options for signing in.
    async fn remote(&self) -> (String, Vec<String>);
    async fn access(&self) -> Access;
    async fn add_webhook(&self, url: &str, secret: &str);

    async fn open_issue(&self, by: &Person, title: &str, body: &str) -> u64;
    async fn open_pull(&self, by: &Person, branch: &str) -> u64;
    async fn open_pull_into(&self, by: &Person, branch: &str, base: &str) -> u64;
    /// Attaches a file, and gives what the forge then puts into the issue's text.
    async fn upload(&self, by: &Person, issue: Number, name: &str, content: &[u8]) -> String;
    async fn edit_issue(&self, by: &Person, issue: Number, body: &str);
    async fn comment(&self, by: &Person, on: Number, body: &str) -> Comment;
    /// With no body, it is deleted.
    async fn edit_comment(&self, by: &Person, on: Number, id: u64, body: Option<&str>);
    async fn label(&self, by: &Person, on: Number, name: &str, present: bool);
    /// An approving one. GitLab has no words with an approval, so there they are a comment before it.
    async fn review(&self, by: &Person, on: Number, body: &str);
    async fn comment_on_line(&self, by: &Person, pull: u64, path: &str, line: u64, body: &str);
    /// In the first thread on that line.
    async fn reply_on_line(&self, by: &Person, pull: u64, path: &str, line: u64, body: &str);
    async fn thumbs_up(&self, by: &Person, on: Number, comment: u64);
    async fn edit_description(&self, by: &Person, pull: u64, body: &str);
    /// The forge then merges no pull request that is behind the branch.
    async fn require_updates(&self, branch: &str);
    /// A review with comments on lines: the path, the line and the text. On GitLab, `body` is a comment before it.
    async fn request_changes(&self, by: &Person, pull: u64, body: &str, lines: &[(&str, u64, &str)]);
    /// The repository's own CI. `state` is `pending`, `success` or `failure`. A commit status holds the log's start.
    async fn report_check(&self, commit: &str, name: &str, state: &str, log: &str);
    /// Follows a test's push, for a forge that does not see it.
    async fn pushed(&self, _branch: &str) {}
    /// Pushes the clone's `HEAD` to the branch of an open pull request, and returns once that has it as its head.
    async fn push_as(&self, by: &Person, pull: &PullRequest, clone: &Project);
    async fn set_draft(&self, by: &Person, pull: u64, draft: bool);
    async fn set_open(&self, by: &Person, pull: u64, open: bool);
    async fn set_issue_open(&self, by: &Person, issue: u64, open: bool);
    async fn lock(&self, issue: u64);
    async fn merge(&self, pull: u64);
    /// The forge then refuses a merge with fewer approving reviews.
    async fn protect(&self, branch: &str, approvals: u64);
    /// Lets it protect branches, and merge into those.
    async fn empower_the_bot(&self);
    /// Makes them a viewer.
    async fn demote(&self, person: &Person);
    async fn delete_account(&self, person: &Person);
    async fn rename(&self, name: &str);
    async fn set_default_branch(&self, branch: &str);

    async fn comments(&self, on: Number) -> Vec<Comment>;
    /// The bot's comments on lines: the path, the line, and the body as a reader sees it. They are sorted.
    async fn line_comments(&self, pull: u64) -> Vec<(String, u64, String)>;
    /// The bot's reviews, oldest first, such as `COMMENT: its words`. On GitLab, only approvals.
    async fn bots_reviews(&self, pull: u64) -> Vec<String>;
    /// The lines whose threads are resolved.
    async fn resolved_lines(&self, pull: u64) -> Vec<u64>;
    /// The logins of those whose review has been asked for.
    async fn requested_reviewers(&self, pull: u64) -> Vec<String>;
    /// Where the last `crew/qa` of a commit leads. `None` for a check that holds its evidence itself.
    async fn link_of_the_check(&self, commit: &str) -> Option<String>;
    async fn labels(&self, on: Number) -> Vec<String>;
    /// The repository's, sorted.
    async fn all_labels(&self) -> Vec<String>;
    async fn reactions(&self, on: Number, comment: u64) -> Vec<String>;
    async fn is_open(&self, issue: u64) -> bool;
    async fn is_draft(&self, pull: u64) -> bool;
    async fn is_protected(&self, branch: &str) -> bool;
    async fn was_mentioned(&self, person: &Person) -> bool;
    /// Open or not, oldest first.
    async fn issues(&self) -> Vec<Issue>;
    /// Open or not, newest first.
    async fn pull_requests(&self) -> Vec<PullRequest>;
    /// The last of each check, such as `crew/qa: success`, sorted. The others are `pending` and `failure`.
    async fn statuses(&self, commit: &str) -> Vec<String>;
}
