//! The count of provider requests that one call or one poll makes, and its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Error;

/// Every HTTP request counts, including a redirect's second hop and the exchange of an App's token.
#[derive(Debug)]
pub struct Requests {
    limit: u32,
    used: Arc<AtomicU32>,
}

impl Requests {
    pub fn new(limit: u32) -> Self {
        Self { limit, used: Arc::default() }
    }

    /// The same count, for work that must leave `reserve` requests to something more important.
    pub fn keeping(&self, reserve: u32) -> Self {
        Self { limit: self.limit.saturating_sub(reserve), used: Arc::clone(&self.used) }
    }

    pub fn used(&self) -> u32 {
        self.used.load(Relaxed)
    }

    pub fn left(&self) -> u32 {
        self.limit.saturating_sub(self.used())
    }

    pub(crate) fn spend(&self) -> Result<(), Error> {
        let one_more = |used| (used < self.limit).then_some(used + 1);
        self.used.fetch_update(Relaxed, Relaxed, one_more).map(drop).map_err(|_| Error::RequestsSpent)
    }
}
