//! Creates the objects that a case arranges.

use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::SystemError;
use rigorrun_systems::source::Writable;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{RUN_TAG, Stripe};
use crate::stripe::objects::{BALANCE_TRANSACTIONS, row_of, table_of};
use crate::stripe::timeline::ClockReading;

const MAX_DISPUTE_WAIT: Duration = Duration::from_secs(60);
const DISPUTE_PAUSE: Duration = Duration::from_millis(50);

#[async_trait]
impl Writable for Stripe {
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let mut params = row.clone();
        let Some(metadata) = params
            .entry("metadata")
            .or_insert(json!({}))
            .as_object_mut()
        else {
            return Err(SystemError::Refused("`metadata` must be a map".into()));
        };
        metadata.insert(RUN_TAG.into(), self.run.as_str().into());
        metadata.insert("rigorrun_attempt".into(), (self.attempt + 1).into());
        let object = match table {
            "charges" => self.pay(params).await?,
            BALANCE_TRANSACTIONS => {
                let customer = text_of(&params.remove("customer").unwrap_or_default());
                self.create(
                    &format!("customers/{customer}/balance_transactions"),
                    &params,
                )
                .await?
            }
            _ => self.create(table, &params).await?,
        };
        let row = row_of(&object);
        self.known.insert(
            (table_of(&object), text_of(&object["id"])),
            Some(row.clone()),
        );
        Ok(row)
    }
}

impl Stripe {
    /// Makes an object, and reads Stripe's clock from it.
    async fn create(&mut self, path: &str, params: &Row) -> Result<Value, SystemError> {
        let sent = Instant::now();
        let object = self.client.create(path, params).await?;
        if let Some(second) = object["created"].as_i64()
            && object["test_clock"].is_null()
        {
            self.timeline.observe(ClockReading {
                second,
                sent,
                received: Instant::now(),
            });
        }
        self.feed.expect_event_of(&object);
        Ok(object)
    }

    /// A charge is made by confirming a payment, in the way that works in every account.
    async fn pay(&mut self, mut params: Row) -> Result<Value, SystemError> {
        let card = text_of(
            params
                .entry("payment_method")
                .or_insert("pm_card_visa".into()),
        );
        params.insert("confirm".into(), true.into());
        params.insert(
            "automatic_payment_methods".into(),
            json!({ "enabled": true, "allow_redirects": "never" }),
        );
        let charge = text_of(&self.create("payment_intents", &params).await?["latest_charge"]);
        let started = Instant::now();
        while card.starts_with("pm_card_createDispute")
            && self
                .client
                .list("disputes", &[("charge", &charge)])
                .await?
                .is_empty()
        {
            if started.elapsed() > MAX_DISPUTE_WAIT {
                return Err(SystemError::Unreachable(format!(
                    "Stripe opened no dispute within {MAX_DISPUTE_WAIT:?}"
                )));
            }
            tokio::time::sleep(DISPUTE_PAUSE.max(started.elapsed() / 4)).await;
        }
        let made = self.client.get(&format!("charges/{charge}"), &[]).await?;
        made.ok_or_else(|| SystemError::Refused("the payment made no charge".into()))
    }
}
