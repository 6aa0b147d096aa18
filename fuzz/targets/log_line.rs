//! A log line as JSON, logfmt or prose: its fields, severity, trace id, template and stack trace.
//!
//! The parsers are compiled from their own files, because their crate would bring gRPC and TLS into this build.
#![no_main]
#![allow(dead_code)]

#[path = "../../crates/telemetry/src/attributes.rs"]
mod attributes;
#[path = "../../crates/telemetry/src/fingerprint.rs"]
mod fingerprint;
#[path = "../../crates/telemetry/src/ids.rs"]
mod ids;
#[path = "../../crates/telemetry/src/line.rs"]
mod line;
#[path = "../../crates/telemetry/src/logfmt.rs"]
mod logfmt;
#[path = "../../crates/telemetry/src/severity.rs"]
mod severity;
#[path = "../../crates/telemetry/src/stack_trace.rs"]
mod stack_trace;
#[path = "../../crates/telemetry/src/template.rs"]
mod template;

use attributes::Attributes;
use ids::TraceId;
use line::{LineFields, LogLine};
use severity::Severity;

/// The part of `exhibit_telemetry::LogRecord` that the parsers read.
#[derive(Default)]
pub struct LogRecord {
    body: String,
    severity: Option<Severity>,
    trace_id: Option<TraceId>,
    attributes: Attributes,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let record = LogRecord { body: String::from_utf8_lossy(bytes).into(), ..Default::default() };
    let (names, mut template) = (LineFields::default(), String::new());
    let line = LogLine::new(&record, &names);
    assert!(line.fields().iter().all(|(key, _)| line.fields().get(key).is_some()));
    assert!(line.severity().is_none_or(|severity| (1..=24).contains(&severity.number())));
    assert!(line.trace_id().is_none_or(|id| TraceId::parse(&id.to_string()) == Some(id)));
    line.fingerprint(&mut template);
    assert!(template.len() <= 4 * template::MAX_BYTES);
});
