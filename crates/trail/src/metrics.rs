use std::sync::LazyLock;

use exhibit_runtime::metrics::{Counter, Histograms, latencies, register};

pub(crate) struct Metrics {
    pub(crate) commits: Histograms<1>,
    pub(crate) records: Counter,
    pub(crate) checkpoint_failures: Counter,
}

/// Registered together, so that an alert on a failure has a zero to rise from.
pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    commits: register(
        "trail_commit_duration_seconds",
        "Commits to the trail, by outcome: `ok` or `failed`",
        latencies(),
    ),
    records: register("trail_records", "Records in the trail's shared commits", Counter::default()),
    checkpoint_failures: register(
        "trail_checkpoint_failures",
        "Checkpoints that could not be copied to checkpoint_dir, or that the trail contradicts",
        Counter::default(),
    ),
});
