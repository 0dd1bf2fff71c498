//! The catalog: what syncs, probes and the operator have said of each model.

use std::collections::BTreeMap;

use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, Tx};
use forgecrew_domain::catalog::{Capability, Listing, Offer};
use forgecrew_domain::event::InstallationEvent;
use forgecrew_domain::ledger::{Charge, LedgerLine, Payer};

impl Store {
    pub async fn catalog(&self) -> Result<Vec<Listing>> {
        let select = query_as("SELECT model, offer, enabled, vanished, note, proved FROM models");
        let rows: Vec<(String, Option<String>, i64, i64, String, String)> = select.fetch_all(&self.reader).await?;
        let mut listings = Vec::new();
        for (model, offer, enabled, vanished, note, proved) in rows {
            let offer = offer.as_deref().map(serde_json::from_str).transpose()?;
            let proved = serde_json::from_str(&proved)?;
            listings.push(Listing { model, offer, enabled: enabled == 1, vanished: vanished == 1, note, proved });
        }
        Ok(listings)
    }

    /// Takes a provider's whole list. A model that is new is disabled, and one that is missing is marked as vanished.
    pub async fn sync_catalog(&self, provider: &str, offers: &BTreeMap<String, Offer>) -> Result<()> {
        let mut tx = self.begin().await?;
        let mark =
            query("UPDATE models SET vanished = 1 WHERE offer IS NOT NULL AND substr(model, 1, length($1)) = $1");
        mark.bind(format!("{provider}/")).execute(&mut *tx.sql).await?;
        for (name, offer) in offers {
            let upsert = query(
                "INSERT INTO models (model, offer) VALUES ($1, $2) ON CONFLICT (model) DO UPDATE SET offer = $2, vanished = 0",
            );
            upsert.bind(format!("{provider}/{name}")).bind(serde_json::to_string(offer)?).execute(&mut *tx.sql).await?;
        }
        tx.commit().await
    }

    pub async fn enable_model(&self, model: &str, enabled: bool) -> Result<()> {
        let mut tx = self.begin().await?;
        let upsert =
            query("INSERT INTO models (model, enabled) VALUES ($1, $2) ON CONFLICT (model) DO UPDATE SET enabled = $2");
        upsert.bind(model).bind(i64::from(enabled)).execute(&mut *tx.sql).await?;
        tx.append_for_the_installation(&[InstallationEvent::ModelEnabled { model: model.into(), enabled }]).await?;
        tx.commit().await
    }

    pub async fn note_model(&self, model: &str, note: &str) -> Result<()> {
        let upsert =
            query("INSERT INTO models (model, note) VALUES ($1, $2) ON CONFLICT (model) DO UPDATE SET note = $2");
        upsert.bind(model).bind(note).execute(&self.writer).await?;
        Ok(())
    }
}

impl Tx<'_> {
    /// `passed` is `None` if the call to the model failed. What was known of the capability then stands.
    pub async fn record_probe(
        &mut self,
        payer: Payer,
        charge: Charge,
        capability: Capability,
        passed: Option<bool>,
    ) -> Result<()> {
        self.meter(&[LedgerLine::Settled(payer.clone(), charge)]).await?;
        if let Some(passed) = passed {
            self.set_proved(&payer.model, capability, passed).await?;
        }
        let event =
            InstallationEvent::ModelProbed { payer: payer.into(), charge, capability, passed: passed == Some(true) };
        self.append_for_the_installation(&[event]).await
    }

    async fn set_proved(&mut self, model: &str, capability: Capability, is_proved: bool) -> Result<()> {
        let upsert =
            "INSERT INTO models (model) VALUES ($1) ON CONFLICT (model) DO UPDATE SET model = $1 RETURNING proved";
        let stored: String = query_scalar(upsert).bind(model).fetch_one(&mut *self.sql).await?;
        let mut proved: Vec<Capability> = serde_json::from_str(&stored)?;
        proved.retain(|other| *other != capability);
        if is_proved {
            proved.push(capability);
        }
        let update = query("UPDATE models SET proved = $2 WHERE model = $1");
        update.bind(model).bind(serde_json::to_string(&proved)?).execute(&mut *self.sql).await?;
        Ok(())
    }
}
