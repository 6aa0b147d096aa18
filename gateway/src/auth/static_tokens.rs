//! Fixed bearer tokens, which follow their files.

use std::sync::Arc;

use exhibit_config::{Config, Problems};
use exhibit_runtime::Secret;

use super::Caller;

const MIN_BYTES: usize = 16;

pub struct StaticTokens(Vec<(Secret, Arc<Caller>)>);

impl StaticTokens {
    pub fn new(config: &Config) -> Self {
        let entries = config.gateway.static_tokens.iter().filter_map(|token| {
            let caller = Caller::new(config, "static", &token.subject, token.grant.clone())?;
            Some((Secret::new(&token.token_file), Arc::new(caller)))
        });
        Self(entries.collect())
    }

    /// A token that two files hold names no one caller, so it is nobody's.
    pub fn find(&self, token: &str) -> Option<Arc<Caller>> {
        let mut holders = self.0.iter().filter(|(secret, _)| secret.get().is_ok_and(|text| text.matches(token)));
        match (holders.next(), holders.next()) {
            (Some((_, caller)), None) if token.len() >= MIN_BYTES => Some(caller.clone()),
            _ => None,
        }
    }
}

pub fn check(config: &Config, problems: &mut Problems) {
    let mut earlier = Vec::new();
    for (i, token) in config.gateway.static_tokens.iter().enumerate() {
        let fault = match Secret::new(&token.token_file).get() {
            Err(error) => error.to_string(),
            Ok(text) if text.expose().len() < MIN_BYTES => format!("a token needs at least {MIN_BYTES} bytes"),
            Ok(text) if !text.expose().bytes().all(|byte| byte.is_ascii_graphic()) => {
                "a token is one word of ASCII, on one line".to_owned()
            }
            Ok(text) if earlier.iter().any(|other: &exhibit_runtime::SecretText| other.matches(text.expose())) => {
                "an earlier entry has the same token; give each its own".to_owned()
            }
            Ok(text) => {
                earlier.push(text);
                continue;
            }
        };
        problems.add(format!("gateway.static_tokens[{i}].token_file"), fault);
    }
}
