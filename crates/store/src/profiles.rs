//! Who has opted in to a profile. That is in no log, so it can be erased for good.

use jiff::Timestamp;
use sqlx::{query, query_as};

use super::{Result, Store, Tx};
use forgecrew_domain::learning::{PAGE_MINUTES, Profile};
use forgecrew_domain::people::Account;

impl Store {
    pub async fn has_profile(&self, forge: &str, account: &Account) -> Result<bool> {
        let select =
            query("SELECT 1 FROM profiles WHERE forge = $1 AND account = $2").bind(forge).bind(account.id.as_str());
        Ok(select.fetch_optional(&self.reader).await?.is_some())
    }

    /// Returns whose page has this code, unless it has expired: their forge, their login, and when they opted in.
    pub async fn profile_on(&self, code: &str) -> Result<Option<(String, String, Timestamp)>> {
        let select = "SELECT forge, login, since FROM profiles JOIN profile_pages USING (forge, account) WHERE code = $1 AND expires > {now}";
        let row: Option<(String, String, i64)> =
            query_as(self.dialect.sql(select)).bind(code).fetch_optional(&self.reader).await?;
        Ok(row.map(|(forge, login, since)| (forge, login, Timestamp::from_millisecond(since).unwrap_or_default())))
    }
}

impl Tx<'_> {
    /// Does what a person has asked for with a command about their profile.
    pub async fn keep_profile(&mut self, forge: &str, account: &Account, request: &Profile) -> Result<()> {
        const CLOSE_PAGES: &str = "DELETE FROM profile_pages WHERE forge = $1 AND account = $2";
        let dialect = self.store.dialect;
        let for_the_account = |sql: &'static str| query(dialect.sql(sql)).bind(forge).bind(account.id.as_str());
        match request {
            Profile::Ask => {}
            Profile::On => {
                let upsert = "INSERT INTO profiles VALUES ($1, $2, $3, {now})
                    ON CONFLICT (forge, account) DO UPDATE SET login = $3";
                for_the_account(upsert).bind(&account.login).execute(&mut *self.sql).await?;
            }
            Profile::Erase => {
                for_the_account(CLOSE_PAGES).execute(&mut *self.sql).await?;
                let delete = "DELETE FROM profiles WHERE forge = $1 AND account = $2";
                for_the_account(delete).execute(&mut *self.sql).await?;
            }
            Profile::Show { code } => {
                for_the_account(CLOSE_PAGES).execute(&mut *self.sql).await?;
                let update_login = "UPDATE profiles SET login = $3 WHERE forge = $1 AND account = $2";
                for_the_account(update_login).bind(&account.login).execute(&mut *self.sql).await?;
                let open_page = "INSERT INTO profile_pages VALUES ($3, $1, $2, {now} + $4) ON CONFLICT DO NOTHING";
                for_the_account(open_page).bind(code).bind(PAGE_MINUTES * 60_000).execute(&mut *self.sql).await?;
            }
        }
        Ok(())
    }
}
