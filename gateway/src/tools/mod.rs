//! The tools: a file each, and a line in [`all`].

mod get_readiness;
mod query_logs;

/// What a tool's file needs.
pub mod prelude {
    pub use exhibit_config::{Scope, Tenant, Toolset};
    pub use exhibit_proto::{self as proto, Failure, plan::Kind};
    pub use exhibit_runtime::workers::Effect;
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;

    pub use crate::arguments::{Cap, Filters, LabelFilters, Shared, Time, window};
    pub use crate::catalogue::Tool;
}

use crate::catalogue::{Entry, entry};

/// In the order that clients list them.
#[rustfmt::skip]
pub(crate) fn all() -> Vec<Entry> {
    vec![
        // core
        entry::<get_readiness::GetReadiness>(),

        // telemetry
        entry::<query_logs::QueryLogs>(),

        // operations

        // ci

        // trail
    ]
}
