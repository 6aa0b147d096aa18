//! An issuer's metadata for the sign-in page, which anyone may ask for.

use std::time::Instant;

use exhibit_config::Issuer;
use serde_json::Value;
use tokio::sync::Mutex;

use super::keys::{COOL_DOWN, discover};

/// The last outcome and its time, so that visitors cannot make the gateway flood the issuer.
#[derive(Default)]
pub struct Metadata(Mutex<Option<(Instant, Result<Value, String>)>>);

impl Metadata {
    pub async fn get(&self, issuer: &Issuer) -> Result<Value, String> {
        let mut last = self.0.lock().await;
        match &*last {
            Some((at, outcome)) if at.elapsed() < COOL_DOWN => outcome.clone(),
            _ => {
                let outcome = discover(issuer).await;
                last.insert((Instant::now(), outcome)).1.clone()
            }
        }
    }
}
