//! The languages of threads, people and repositories. What is personal stays out of the logs.

use sqlx::{AnyExecutor, query, query_as};

use super::{Address, Result, Store, Tx, word};
use forgecrew_domain::ids::{AccountId, RepoKey};
use forgecrew_domain::language::{Language, Languages, Speaker};

impl Store {
    pub async fn languages(&self, Address { repo, thread }: &Address, of: &AccountId) -> Result<Languages> {
        let parse = |tag: Option<String>| tag?.parse().ok();
        let select = query_as("SELECT thread, language FROM languages WHERE repo = $1 AND thread IN ('', $2)");
        let rows: Vec<(String, String)> =
            select.bind(repo.to_string()).bind(word(thread)).fetch_all(&self.reader).await?;
        let of_place = |is_thread| {
            parse(rows.iter().find(|(thread, _)| thread.is_empty() != is_thread).map(|(_, tag)| tag.clone()))
        };
        let select =
            query_as("SELECT language, heard, streak, offered FROM speakers WHERE forge = $1 AND account = $2");
        let row = select.bind(&repo.forge).bind(of.as_str()).fetch_optional(&self.reader).await?;
        let (language, heard, streak, offered): (_, _, i64, i64) = row.unwrap_or_default();
        let speaker = Speaker {
            language: parse(language),
            heard: parse(heard),
            streak: streak as u32,
            was_offered: offered == 1,
        };
        Ok(Languages { thread: of_place(true), speaker, repository: of_place(false) })
    }

    /// Called whenever its settings have been read.
    pub async fn remember_language(&self, repo: &RepoKey, language: Option<&Language>) -> Result<()> {
        set(&self.writer, repo, String::new(), language).await
    }
}

impl Tx<'_> {
    pub async fn set_language(
        &mut self,
        Address { repo, thread }: &Address,
        language: Option<&Language>,
    ) -> Result<()> {
        set(&mut *self.sql, repo, word(thread), language).await
    }

    pub async fn set_speaker(&mut self, forge: &str, account: &AccountId, speaker: &Speaker) -> Result<()> {
        let upsert =
            "INSERT INTO speakers (forge, account, language, heard, streak, offered) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (forge, account) DO UPDATE SET language = $3, heard = $4, streak = $5, offered = $6";
        let [language, heard] = [&speaker.language, &speaker.heard].map(|it| it.as_ref().map(ToString::to_string));
        let upsert = query(upsert).bind(forge).bind(account.as_str()).bind(language).bind(heard);
        upsert.bind(i64::from(speaker.streak)).bind(i64::from(speaker.was_offered)).execute(&mut *self.sql).await?;
        Ok(())
    }
}

async fn set(
    executor: impl AnyExecutor<'_>,
    repo: &RepoKey,
    thread: String,
    language: Option<&Language>,
) -> Result<()> {
    let change = match language {
        Some(language) => {
            query("INSERT INTO languages (language, repo, thread) VALUES ($1, $2, $3) ON CONFLICT (repo, thread) DO UPDATE SET language = $1")
                .bind(language.to_string())
        }
        None => query("DELETE FROM languages WHERE repo = $1 AND thread = $2"),
    };
    change.bind(repo.to_string()).bind(thread).execute(executor).await?;
    Ok(())
}
