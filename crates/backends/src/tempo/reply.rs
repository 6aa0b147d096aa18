//! Tempo's replies. Members with a zero value are left out of them.

use std::borrow::Cow;

use opentelemetry_proto::tonic::trace::v1::TracesData;
use serde::Deserialize;

use crate::grafana_api::Numeral;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    pub traces: Vec<Hit>,
    /// Always there, which tells an empty search from the JSON of some other server.
    pub metrics: Jobs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Jobs {
    completed_jobs: u64,
    total_jobs: u64,
}

impl Jobs {
    pub fn are_done(&self) -> bool {
        self.completed_jobs >= self.total_jobs
    }
}

#[derive(Deserialize)]
pub struct Hit {
    #[serde(rename = "traceID")]
    pub trace_id: String,
    #[serde(default, rename = "spanSets")]
    pub span_sets: Vec<SpanSet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SpanSet {
    pub spans: Vec<Listed>,
    pub matched: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(rename = "spanID")]
    pub span_id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub start_time_unix_nano: Numeral<u64>,
    #[serde(default)]
    pub duration_nanos: Numeral<u64>,
    #[serde(default)]
    pub attributes: Vec<Pair>,
}

#[derive(Deserialize)]
pub struct Pair {
    pub key: String,
    #[serde(default)]
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Value {
    string_value: Option<String>,
    int_value: Option<String>,
    bool_value: Option<bool>,
    double_value: Option<serde_json::Value>,
}

impl Pair {
    /// `None` for anything but a plain value.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let Value { string_value, int_value, bool_value, double_value } = &self.value;
        let number = || double_value.as_ref()?.as_f64().map(|number| number.to_string());
        let written = string_value.as_deref().or(int_value.as_deref()).map(Cow::from);
        written.or_else(|| bool_value.map(|flag| flag.to_string()).or_else(number).map(Cow::from))
    }
}

#[derive(Deserialize)]
pub struct Counts {
    #[serde(default)]
    pub series: Vec<Series>,
    pub metrics: Jobs,
    pub status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Series {
    pub labels: Vec<Pair>,
    pub value: f64,
}

/// `TraceByIDResponse`. Its trace has the wire form of OTLP's.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Lookup {
    #[prost(message, optional, tag = "1")]
    pub trace: Option<TracesData>,
    /// Zero when the trace is whole.
    #[prost(int32, tag = "3")]
    pub status: i32,
}
