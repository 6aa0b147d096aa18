//! Bounds a scan, and notes what it saw.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use exhibit_proto::{Observed, Reason};
use exhibit_telemetry::{Environment, Resource};

use crate::call::Call;

/// Enough to hold through an error storm.
pub const SCAN_BOUND: usize = 1_000_000;
const ENVIRONMENTS_NAMED: usize = 16;

/// How many records were read is never shown: a source narrows on raw text, so that count could spell out a secret.
#[derive(Default)]
pub struct Meter {
    read: usize,
    pub matched: usize,
    latest: Option<i64>,
    environments: BTreeSet<String>,
    last_resource: Option<Arc<Resource>>,
}

impl Meter {
    pub fn read(&mut self, records: usize) -> ControlFlow<()> {
        self.read += records;
        if self.read > SCAN_BOUND { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn matched(&mut self, environment: Environment<'_>, resource: &Arc<Resource>, time: i64) {
        self.matched += 1;
        self.latest = self.latest.max(Some(time));
        if self.last_resource.as_ref().is_some_and(|last| Arc::ptr_eq(last, resource)) {
            return;
        }
        self.last_resource = Some(Arc::clone(resource));
        if let Some(name) = environment.of(resource).filter(|_| self.environments.len() < ENVIRONMENTS_NAMED) {
            self.environments.insert(name.to_owned());
        }
    }

    /// Returns how many records matched.
    pub fn finish(self, call: &Call, scanned: Observed, records: &str) -> usize {
        call.take(scanned);
        if self.read > SCAN_BOUND {
            call.gap(Reason::Truncated, format!("The scan stopped at {SCAN_BOUND} {records}. Use a shorter window."));
        }
        self.latest.inspect(|&time| call.saw_data_at(time));
        let mut notes = call.notes();
        notes.scan_bound = Some(SCAN_BOUND);
        notes.environments.extend(self.environments);
        self.matched
    }
}
