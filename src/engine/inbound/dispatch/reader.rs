//! Reads a thread for the agents: whose comments they may see, and which are left out.

use std::collections::HashMap;
use std::sync::Mutex;

use forgecrew_domain::command;
use forgecrew_domain::ids::{AccountId, Moment};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::{ExcludedComment, IncludedBy, Input, Person, UserComment};
use forgecrew_forge::{Comment, Forge, ForgeError};
use forgecrew_plumbing::lock;
use forgecrew_store::Address;
use tokio::sync::OnceCell;

/// Asks the forge for each thing once, for the length of one delivery.
pub(super) struct ThreadReader<'a> {
    pub forge: &'a dyn Forge,
    pub address: &'a Address,
    pub bot: Account,
    roles: Mutex<HashMap<AccountId, Role>>,
    comments: OnceCell<Vec<Comment>>,
}

impl<'a> ThreadReader<'a> {
    pub(super) async fn new(forge: &'a dyn Forge, address: &'a Address) -> Result<Self, ForgeError> {
        Ok(Self {
            forge,
            address,
            bot: forge.bot(&address.repo.id).await?,
            roles: Mutex::default(),
            comments: OnceCell::new(),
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
    pub(super) async fn history(&self, before: Moment) -> Result<Vec<Input>, ForgeError> {
        let mut inputs = Vec::new();
        for comment in self.comments_of_people().await? {
            if comment.at < before && command::parse(&comment.body, &self.bot.login).is_none() {
                inputs.extend(self.inputs_of(&comment.author, &comment.body, &comment.url).await?);
            }
        }
        Ok(inputs)
    }

    /// A developer's comment reaches the agents, with the comments that it links to. A viewer's is only named.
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

    /// The viewers' comments of this thread that a developer's text links to.
    pub(super) async fn included_by(&self, by: &str, body: &str) -> Result<Vec<Input>, ForgeError> {
        let mut inputs = Vec::new();
        if !body.contains("://") {
            return Ok(inputs);
        }
        for comment in self.comments_of_people().await? {
            if links_to(body, &comment.url) && self.person(&comment.author).await?.role < Role::Developer {
                let included_by = Some(IncludedBy { by: by.to_owned(), url: comment.url.clone() });
                inputs.push(Input::Comment(UserComment {
                    included_by,
                    ..UserComment::new(&comment.author.login, visible(&comment.body))
                }));
            }
        }
        Ok(inputs)
    }

    async fn comments_of_people(&self) -> Result<&Vec<Comment>, ForgeError> {
        self.comments
            .get_or_try_init(|| async {
                let mut of_people = Vec::new();
                for comment in self.forge.comments(&self.address.repo.id, self.address.thread).await? {
                    if comment.author.id != self.bot.id && !self.forge.is_bot(&comment.author).await? {
                        of_people.push(comment);
                    }
                }
                Ok(of_people)
            })
            .await
    }
}

/// The link to comment 12 is not a link to comment 1.
fn links_to(body: &str, url: &str) -> bool {
    !url.is_empty()
        && body.match_indices(url).any(|(at, _)| !body[at + url.len()..].starts_with(|c: char| c.is_ascii_digit()))
}
