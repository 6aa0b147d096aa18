//! A service's error lines, grouped by fingerprint.

use std::ops::ControlFlow::{Break, Continue};

use exhibit_config::Toolset;
use exhibit_proto::{ErrorLogSummary, Failure, LogSelection};
use exhibit_redact::Redacted;
use exhibit_telemetry::{Fingerprint, Severity};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Evidence, Rules};
use crate::{attributes::fair_share, call::Call, data::Data, logs::LogScan, values::Time};

const MAX_GROUPS: usize = 1000;
/// The JSON of a group apart from its template.
const GROUP_OVERHEAD: usize = 150;
const LEAST_TEMPLATE: usize = 64;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    /// Lines at the level `error` or above.
    pub total: u64,
    /// Largest first.
    pub groups: Vec<Group>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Group {
    /// `query_logs` finds the group's lines by it.
    #[schemars(with = "String")]
    pub fingerprint: Fingerprint,
    pub count: u64,
    first_at: Time,
    latest_at: Time,
    /// The message, with `<*>` for what varies.
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<Redacted>,
}

impl Data for Summary {
    const ROWS: &'static str = "groups";

    fn rows(&self) -> usize {
        self.groups.len()
    }
}

impl Evidence for ErrorLogSummary {
    type Data = Summary;
    const RULES: Rules = Rules { all_or_nothing: true, ..Rules::read(Toolset::Telemetry) };

    async fn gather(&self, call: &Call) -> Result<Summary, Failure> {
        if self.include_templates && call.tenant.config.disables("query_logs") {
            return Err(Failure::policy_denied(
                "Log text is switched off for this tenant. Leave out include_templates.",
            ));
        }
        let limit = call.cap("groups", self.max_groups, MAX_GROUPS);
        let selection = LogSelection {
            service: Some(self.service.clone()),
            min_severity: Some(Severity::ERROR.number().into()),
            ..LogSelection::default()
        };
        let (mut groups, mut template) = (HashMap::default(), String::new());
        LogScan::of(&selection)
            .run(call, |line| {
                let (fingerprint, time) = (line.log.fingerprint(&mut template), Time(line.log.record.time));
                let group = groups.entry(fingerprint).or_insert_with(|| Group {
                    fingerprint,
                    count: 0,
                    first_at: time,
                    latest_at: time,
                    template: self.include_templates.then(|| call.redact(&template)),
                });
                group.count += 1;
                (group.first_at, group.latest_at) = (group.first_at.min(time), group.latest_at.max(time));
                if groups.len() > limit { Break(()) } else { Continue(()) }
            })
            .await?;
        if groups.len() > limit {
            return Err(Failure::bound_reached(format!(
                "There are more than {limit} kinds of error line. Raise max_groups (to {MAX_GROUPS} at most) and \
                 max_bytes, or use a shorter window."
            )));
        }

        let mut groups: Vec<Group> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| (std::cmp::Reverse(group.count), group.fingerprint));
        let sizes = groups.iter().flat_map(|group| &group.template).map(|template| template.len());
        let share = fair_share(sizes, call.max_bytes.saturating_sub(groups.len() * GROUP_OVERHEAD)).max(LEAST_TEMPLATE);
        groups.iter_mut().for_each(|group| group.template = group.template.take().map(|template| template.cut(share)));
        call.notes().bodies = Some("omitted");
        Ok(Summary { total: groups.iter().map(|group| group.count).sum(), groups })
    }
}
