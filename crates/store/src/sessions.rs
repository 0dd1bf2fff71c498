//! Who is signed in to the status page. Sessions are in the database, so that any replica can serve them.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_scalar};

use super::{Result, Store, millis};

impl Store {
    pub async fn begin_session(&self, id: &str, viewer: &impl Serialize, lasts: Duration) -> Result<()> {
        let insert = query(self.dialect.sql("INSERT INTO sessions (id, viewer, expires) VALUES ($1, $2, {now} + $3)"));
        insert.bind(id).bind(serde_json::to_string(viewer)?).bind(millis(lasts)).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn session<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let select = query_scalar(self.dialect.sql("SELECT viewer FROM sessions WHERE id = $1 AND expires > {now}"));
        let viewer: Option<String> = select.bind(id).fetch_optional(&self.reader).await?;
        Ok(viewer.and_then(|viewer| serde_json::from_str(&viewer).ok()))
    }

    pub async fn update_session(&self, id: &str, viewer: &impl Serialize) -> Result<()> {
        let update = query("UPDATE sessions SET viewer = $2 WHERE id = $1");
        update.bind(id).bind(serde_json::to_string(viewer)?).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn end_session(&self, id: &str) -> Result<()> {
        query("DELETE FROM sessions WHERE id = $1").bind(id).execute(&self.writer).await?;
        Ok(())
    }
}
