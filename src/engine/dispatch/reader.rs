//! Reads a thread for the agents: whose comments they may see, and which are left out.

use std::collections::HashMap;

use forgecrew_domain::command;
use forgecrew_domain::ids::{AccountId, Moment};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::{ExcludedComment, IncludedBy, Input, Person, UserComment};
use forgecrew_forge::{Comment, Forge, Result};
use forgecrew_store::Address;

/// Asks the forge for each thing once, for the length of one delivery.
pub struct Reader<'a> {
    pub forge: &'a dyn Forge,
    pub address: &'a Address,
    pub bot: Account,
    roles: HashMap<AccountId, Role>,
    comments: Option<Vec<Comment>>,
}

impl<'a> Reader<'a> {
    pub async fn new(forge: &'a dyn Forge, address: &'a Address) -> Result<Self> {
        Ok(Self { forge, address, bot: forge.bot(&address.repo.id).await?, roles: HashMap::new(), comments: None })
    }

    pub async fn person(&mut self, account: &Account) -> Result<Person> {
        let role = match self.roles.get(&account.id) {
            Some(role) => *role,
            None => self.forge.role(&self.address.repo.id, account).await?,
        };
        self.roles.insert(account.id.clone(), role);
        Ok(Person { login: account.login.clone(), role })
    }

    /// What a run is to know of the comments before its start.
    pub async fn history(&mut self, before: Moment) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        for comment in self.comments().await? {
            if comment.at < before && command::parse(&comment.body, &self.bot.login).is_none() {
                inputs.extend(self.hear(&comment.author, &comment.body, &comment.url).await?);
            }
        }
        Ok(inputs)
    }

    /// A developer's comment reaches the agents, with the comments that it links to. A viewer's is only named.
    pub async fn hear(&mut self, author: &Account, body: &str, url: &str) -> Result<Vec<Input>> {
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

    /// The viewers' comments of this thread that a developer's text links to.
    pub async fn included_by(&mut self, by: &str, body: &str) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        if !body.contains("://") {
            return Ok(inputs);
        }
        for comment in self.comments().await? {
            if links_to(body, &comment.url) && self.person(&comment.author).await?.role < Role::Developer {
                let included_by = Some(IncludedBy { by: by.to_owned(), url: comment.url });
                inputs.push(Input::Comment(UserComment {
                    included_by,
                    ..UserComment::new(comment.author.login, visible(&comment.body))
                }));
            }
        }
        Ok(inputs)
    }

    /// Everyone's but this bot's and others'.
    async fn comments(&mut self) -> Result<Vec<Comment>> {
        if self.comments.is_none() {
            let mut by_people = Vec::new();
            for comment in self.forge.comments(&self.address.repo.id, self.address.thread).await? {
                if comment.author.id != self.bot.id && !self.forge.is_bot(&comment.author).await? {
                    by_people.push(comment);
                }
            }
            self.comments = Some(by_people);
        }
        Ok(self.comments.clone().unwrap_or_default())
    }
}

/// The link to comment 12 is not a link to comment 1.
fn links_to(body: &str, url: &str) -> bool {
    !url.is_empty()
        && body.match_indices(url).any(|(at, _)| !body[at + url.len()..].starts_with(|c: char| c.is_ascii_digit()))
}
