//! Who has opted in to a profile. No log has that, so it can be erased for good.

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

    /// The forge and the login of whoever has opened the page with this code, and when they opted in.
    pub async fn profile_on(&self, code: &str) -> Result<Option<(String, String, Timestamp)>> {
        let select = "SELECT forge, login, since FROM profiles JOIN profile_pages USING (forge, account) WHERE code = $1 AND expires > {now}";
        let row: Option<(String, String, i64)> =
            query_as(self.dialect.sql(select)).bind(code).fetch_optional(&self.reader).await?;
        Ok(row.map(|(forge, login, since)| (forge, login, Timestamp::from_millisecond(since).unwrap_or_default())))
    }
}

impl Tx<'_> {
    pub async fn keep_profile(&mut self, forge: &str, account: &Account, wish: &Profile) -> Result<()> {
        let (close, minutes) = ("DELETE FROM profile_pages WHERE forge = $1 AND account = $2", PAGE_MINUTES);
        let steps = match wish {
            Profile::Ask => vec![],
            Profile::On => {
                let upsert = "INSERT INTO profiles VALUES ($1, $2, $3, {now}) ON CONFLICT (forge, account) DO UPDATE SET login = $3";
                vec![(upsert, Some(&account.login), None)]
            }
            Profile::Erase => {
                vec![(close, None, None), ("DELETE FROM profiles WHERE forge = $1 AND account = $2", None, None)]
            }
            Profile::Show { code } => vec![
                (close, None, None),
                ("UPDATE profiles SET login = $3 WHERE forge = $1 AND account = $2", Some(&account.login), None),
                (
                    "INSERT INTO profile_pages VALUES ($3, $1, $2, {now} + $4) ON CONFLICT DO NOTHING",
                    Some(code),
                    Some(minutes * 60_000),
                ),
            ],
        };
        for (sql, word, millis) in steps {
            let step = query(self.store.dialect.sql(sql)).bind(forge).bind(account.id.as_str());
            let step = word.into_iter().fold(step, |step, word| step.bind(word));
            millis.into_iter().fold(step, |step, millis| step.bind(millis)).execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}
