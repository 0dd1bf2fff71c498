//! Reads a thread for the agents: whose comments they may see, and which are left out.

use std::collections::HashMap;
use std::sync::Mutex;

use forgecrew_domain::command::{self, Command};
use forgecrew_domain::ids::{AccountId, Moment};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::{ExcludedComment, IncludedBy, Input, Person, UserComment};
use forgecrew_forge::{Comment, Forge, ForgeError};
use forgecrew_plumbing::lock;
use forgecrew_store::Address;
use tokio::sync::OnceCell;

/// Only so many of the newest comments are looked at for a 👍, as each takes a request.
const MOST_CHECKED_FOR_THUMBS: usize = 30;

/// Asks the forge for each thing once, for the length of one delivery.
pub(super) struct ThreadReader<'a> {
    pub forge: &'a dyn Forge,
    pub address: &'a Address,
    pub bot: Account,
    roles: Mutex<HashMap<AccountId, Role>>,
    comments: OnceCell<Vec<Comment>>,
    comments_of_people: OnceCell<Vec<Comment>>,
}

impl<'a> ThreadReader<'a> {
    pub(super) async fn new(forge: &'a dyn Forge, address: &'a Address) -> Result<Self, ForgeError> {
        Ok(Self {
            forge,
            address,
            bot: forge.bot(&address.repo.id).await?,
            roles: Mutex::default(),
            comments: OnceCell::new(),
            comments_of_people: OnceCell::new(),
        })
    }

    pub(super) async fn person(&self, account: &Account) -> Result<Person, ForgeError> {
        let known = lock(&self.roles).get(&account.id).copied();
        let role = match known {
            Some(role) => role,
            None => self.forge.role(&self.address.repo.id, account).await?,
        };
        lock(&self.roles).insert(account.id.clone(), role);
        Ok(Person { login: account.login.clone(), role })
    }

    /// What a run is to know of the comments before its start.
    /// Those of the thread's own author come in as its text does.
    pub(super) async fn history(&self, before: Moment, reporter: &Account) -> Result<Vec<Input>, ForgeError> {
        self.inputs_where(|at| at < before, Some(reporter)).await
    }

    /// The comments that were written while the guide was reading the one of this moment.
    pub(super) async fn written_since(&self, moment: Moment) -> Result<Vec<Input>, ForgeError> {
        self.inputs_where(|at| at > moment, None).await
    }

    async fn inputs_where(
        &self,
        is_wanted: impl Fn(Moment) -> bool,
        reporter: Option<&Account>,
    ) -> Result<Vec<Input>, ForgeError> {
        let comments: Vec<_> =
            self.comments_of_people().await?.iter().filter(|comment| is_wanted(comment.at)).collect();
        let mut inputs = Vec::new();
        for (place, comment) in comments.iter().enumerate() {
            let Some(words) = self.words_for_agents(comment) else { continue };
            let is_recent = comments.len() - place <= MOST_CHECKED_FOR_THUMBS;
            match self.brought_in(comment, reporter, is_recent).await? {
                Some(brought_in) => inputs.push(brought_in),
                None => inputs.extend(self.inputs_of(&comment.author, &words, &comment.url).await?),
            }
        }
        Ok(inputs)
    }

    /// Those of a run's left-out comments that have been given a 👍 since and, if `reporter` is given, that person's.
    pub(super) async fn no_longer_left_out(
        &self,
        left_out: &[ExcludedComment],
        before: Moment,
        reporter: Option<&Account>,
    ) -> Result<Vec<Input>, ForgeError> {
        let mut inputs = Vec::new();
        if left_out.is_empty() {
            return Ok(inputs);
        }
        let is_left_out = |comment: &&Comment| comment.at < before && left_out.iter().any(|it| it.url == comment.url);
        let comments: Vec<_> = self.comments_of_people().await?.iter().filter(is_left_out).collect();
        for (place, comment) in comments.iter().enumerate() {
            inputs.extend(self.brought_in(comment, reporter, comments.len() - place <= MOST_CHECKED_FOR_THUMBS).await?);
        }
        Ok(inputs)
    }

    /// Whether these words quote the bot, or one of the last few comments before them is the bot's or speaks to it.
    pub(super) async fn follows_talk_with_the_bot(&self, words: &str, at: Moment) -> Result<bool, ForgeError> {
        const FEW: usize = 3;
        let login = &self.bot.login;
        let is_the_bots = |comment: &Comment| comment.author.id == self.bot.id;
        let is_for_the_bot = |body: &str| command::mentions(body, login) || command::parse(body, login).is_some();
        let newest_first = self.comments().await?.iter().rev().filter(|comment| comment.at < at);
        Ok(newest_first.clone().take(FEW).any(|comment| is_the_bots(comment) || is_for_the_bot(&comment.body))
            || newest_first.clone().any(|comment| is_the_bots(comment) && command::quotes(words, &comment.body)))
    }

    /// All of a plain comment, and of a command what it asked to be changed.
    fn words_for_agents(&self, comment: &Comment) -> Option<String> {
        match command::parse(&comment.body, &self.bot.login) {
            None => Some(comment.body.to_string()),
            Some(Command::Fix { text } | Command::Retry { hint: text } | Command::Deny { reason: text, .. }) => {
                command::split_options(&text).map(|(_, words)| words.to_owned()).filter(|words| !words.is_empty())
            }
            Some(_) => command::words_beside_the_command(&comment.body, &self.bot.login),
        }
    }

    /// `None` for a committer's comment, and for one that stays left out.
    async fn brought_in(
        &self,
        comment: &Comment,
        reporter: Option<&Account>,
        looks_for_thumbs: bool,
    ) -> Result<Option<Input>, ForgeError> {
        if self.person(&comment.author).await?.role >= Role::Developer {
            return Ok(None);
        }
        if reporter.is_some_and(|reporter| reporter.id == comment.author.id) {
            return Ok(Some(from_the_reporter(&comment.author, &comment.body, &comment.url)));
        }
        // A reaction has no version, so after an edit it may stand under other words than it was given for.
        if !looks_for_thumbs || comment.edited {
            return Ok(None);
        }
        for account in self.forge.thumbs_up(&self.address.repo.id, self.address.thread, &comment.id).await? {
            let is_a_person = account.id != self.bot.id && !self.forge.is_bot(&account).await?;
            if is_a_person && self.person(&account).await?.role >= Role::Developer {
                return Ok(Some(included(comment, &account.login)));
            }
        }
        Ok(None)
    }

    /// A committer's comment reaches the agents, with the comments that it links to. A viewer's is only named.
    pub(super) async fn inputs_of(&self, author: &Account, body: &str, url: &str) -> Result<Vec<Input>, ForgeError> {
        let Person { login: from, role } = self.person(author).await?;
        if role < Role::Developer {
            return Ok(vec![Input::ExcludedComment(ExcludedComment { from, url: url.to_owned() })]);
        }
        let mut inputs = self.included_by(&from, body).await?;
        let text = visible(body);
        if !text.is_empty() {
            inputs.push(Input::Comment(UserComment { url: url.into(), ..UserComment::new(from, text) }));
        }
        Ok(inputs)
    }

    /// The viewers' comments of this thread that a committer's text links to.
    pub(super) async fn included_by(&self, by: &str, body: &str) -> Result<Vec<Input>, ForgeError> {
        let mut inputs = Vec::new();
        if !body.contains("://") {
            return Ok(inputs);
        }
        for comment in self.comments_of_people().await? {
            if links_to(body, &comment.url) && self.person(&comment.author).await?.role < Role::Developer {
                inputs.push(included(comment, by));
            }
        }
        Ok(inputs)
    }

    async fn comments(&self) -> Result<&Vec<Comment>, ForgeError> {
        self.comments.get_or_try_init(|| self.forge.comments(&self.address.repo.id, self.address.thread)).await
    }

    async fn comments_of_people(&self) -> Result<&Vec<Comment>, ForgeError> {
        self.comments_of_people
            .get_or_try_init(|| async {
                let mut of_people = Vec::new();
                for comment in self.comments().await? {
                    if comment.author.id != self.bot.id && !self.forge.is_bot(&comment.author).await? {
                        of_people.push(comment.clone());
                    }
                }
                Ok(of_people)
            })
            .await
    }
}

pub(super) fn from_the_reporter(reporter: &Account, body: &str, url: &str) -> Input {
    Input::Comment(UserComment {
        is_the_reporters: true,
        url: url.into(),
        ..UserComment::new(&reporter.login, visible(body))
    })
}

fn included(comment: &Comment, by: &str) -> Input {
    let included_by = Some(IncludedBy { by: by.to_owned(), url: comment.url.clone() });
    Input::Comment(UserComment { included_by, ..UserComment::new(&comment.author.login, visible(&comment.body)) })
}

/// The link to comment 12 is not a link to comment 1.
fn links_to(body: &str, url: &str) -> bool {
    !url.is_empty()
        && body.match_indices(url).any(|(at, _)| !body[at + url.len()..].starts_with(|c: char| c.is_ascii_digit()))
}
