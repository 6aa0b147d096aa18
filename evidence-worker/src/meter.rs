//! Bounds a scan in records and in time, and notes what it saw.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use exhibit_proto::{Code, Failure, Observed, Reason, Window};
use exhibit_telemetry::{Environment, Resource, Scanned, Scope};
use futures::future::BoxFuture;

use crate::call::Call;

/// Enough to hold through an error storm.
pub const SCAN_BOUND: usize = 1_000_000;
const ENVIRONMENTS_NAMED: usize = 16;

/// The scope of a scan. It ends before the call does, which leaves time to answer with what has been read.
pub fn scope(call: &Call, window: Window) -> Scope<'_> {
    Scope { deadline: call.deadline - call.time_allowed / 8, ..call.scope_over(window) }
}

/// `None` if the scan ran out of time. Its source has a moment past its [`scope`] to stop and report its gaps.
pub async fn in_time(call: &Call, scan: BoxFuture<'_, Scanned>) -> Result<Option<Observed>, Failure> {
    match tokio::time::timeout_at((call.deadline - call.time_allowed / 9).into(), scan).await {
        Ok(Err(failure)) if failure.code() != Code::DeadlineExceeded => Err(failure),
        outcome => Ok(outcome.ok().and_then(Result::ok)),
    }
}

/// How a scan went.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub matched: usize,
    /// The time of the last record read, if a bound ended the scan. The call has a gap for that.
    pub stopped_at: Option<i64>,
    /// Whether the source turned out to have no record of any service in the scope.
    pub source_is_empty: bool,
}

/// How many records were read is never shown: a source narrows on raw text, so that count could spell out a secret.
#[derive(Default)]
pub struct Meter {
    read: usize,
    last_read: Option<i64>,
    matched: usize,
    latest: Option<i64>,
    environments: BTreeSet<String>,
    last_resource: Option<Arc<Resource>>,
}

impl Meter {
    pub fn read(&mut self, records: usize, time: i64) -> ControlFlow<()> {
        (self.read, self.last_read) = (self.read + records, Some(time));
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

    /// `scanned` is from [`in_time`]. A source that gave nothing in all that time has no part of an answer to offer.
    pub fn finish(self, call: &Call, scanned: Option<Observed>, records: &str) -> Result<Outcome, Failure> {
        let why = match &scanned {
            None if self.read == 0 => return Err(Failure::deadline_exceeded()),
            None => Some(format!("Time ran out before all {records} were read.")),
            Some(_) => (self.read > SCAN_BOUND).then(|| format!("The scan stopped at {SCAN_BOUND} {records}.")),
        };
        let mut scanned = scanned.unwrap_or_default();
        if let Some(why) = why {
            scanned = scanned.with_gap(Reason::Truncated, why + " Split the window, and ask for each part.");
        }
        let stopped = scanned.gaps.iter().any(|gap| gap.reason == Reason::Truncated);
        call.take(scanned);
        self.latest.inspect(|&time| call.saw_data_at(time));
        let mut notes = call.notes();
        notes.scan_bound = Some(SCAN_BOUND);
        notes.environments.extend(self.environments);
        Ok(Outcome { matched: self.matched, stopped_at: self.last_read.filter(|_| stopped), source_is_empty: false })
    }
}
