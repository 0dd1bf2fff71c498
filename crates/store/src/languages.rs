//! The languages of threads, people and repositories. What is personal stays out of the logs.

use sqlx::{AnyExecutor, query, query_as};

use super::{Address, Result, Store, Tx, to_column};
use forgecrew_domain::ids::{AccountId, RepoKey};
use forgecrew_domain::language::{Language, Languages, Speaker};

/// The column `thread` has this in the row for a repository's own language.
const WHOLE_REPOSITORY: &str = "";

impl Store {
    pub async fn languages(&self, Address { repo, thread }: &Address, author: &AccountId) -> Result<Languages> {
        let select = query_as("SELECT thread, language FROM languages WHERE repo = $1 AND thread IN ('', $2)");
        let rows: Vec<(String, String)> =
            select.bind(repo.to_string()).bind(to_column(thread)).fetch_all(&self.reader).await?;
        let mut languages =
            Languages { thread: None, speaker: self.speaker(&repo.forge, author).await?, repository: None };
        for (thread, tag) in rows {
            if thread == WHOLE_REPOSITORY {
                languages.repository = tag.parse().ok();
            } else {
                languages.thread = tag.parse().ok();
            }
        }
        Ok(languages)
    }

    async fn speaker(&self, forge: &str, account: &AccountId) -> Result<Speaker> {
        let parse = |tag: Option<String>| tag?.parse().ok();
        let select =
            query_as("SELECT language, heard, streak, offered FROM speakers WHERE forge = $1 AND account = $2");
        let row = select.bind(forge).bind(account.as_str()).fetch_optional(&self.reader).await?;
        let (language, heard, streak, offered): (_, _, i64, i64) = row.unwrap_or_default();
        Ok(Speaker { language: parse(language), heard: parse(heard), streak: streak as u32, was_offered: offered == 1 })
    }

    /// Stores the language that a repository's settings name. Call it whenever they have been read.
    pub async fn remember_language(&self, repo: &RepoKey, language: Option<&Language>) -> Result<()> {
        store_language(&self.writer, repo, WHOLE_REPOSITORY.into(), language).await
    }
}

impl Tx<'_> {
    pub async fn set_language(
        &mut self,
        Address { repo, thread }: &Address,
        language: Option<&Language>,
    ) -> Result<()> {
        store_language(&mut *self.sql, repo, to_column(thread), language).await
    }

    pub async fn set_speaker(&mut self, forge: &str, account: &AccountId, speaker: &Speaker) -> Result<()> {
        let upsert =
            "INSERT INTO speakers (forge, account, language, heard, streak, offered) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (forge, account) DO UPDATE SET language = $3, heard = $4, streak = $5, offered = $6";
        let language = speaker.language.as_ref().map(ToString::to_string);
        let heard = speaker.heard.as_ref().map(ToString::to_string);
        let upsert = query(upsert).bind(forge).bind(account.as_str()).bind(language).bind(heard);
        upsert.bind(i64::from(speaker.streak)).bind(i64::from(speaker.was_offered)).execute(&mut *self.sql).await?;
        Ok(())
    }
}

async fn store_language(
    executor: impl AnyExecutor<'_>,
    repo: &RepoKey,
    thread: String,
    language: Option<&Language>,
) -> Result<()> {
    let change = match language {
        Some(language) => {
            let upsert = "INSERT INTO languages (language, repo, thread) VALUES ($1, $2, $3)
                ON CONFLICT (repo, thread) DO UPDATE SET language = $1";
            query(upsert).bind(language.to_string())
        }
        None => query("DELETE FROM languages WHERE repo = $1 AND thread = $2"),
    };
    change.bind(repo.to_string()).bind(thread).execute(executor).await?;
    Ok(())
}
