//! OTLP requests as JSON and as protobuf: JSON that is accepted decodes, and so does each piece of a split request.
//!
//! The parsers are compiled from their own files, because their crate would bring SQLite and TLS into this build.
#![no_main]
#![allow(dead_code)]

#[path = "../../crates/embedded/src/otlp/mod.rs"]
mod otlp;

use opentelemetry_proto::tonic::{logs::v1::LogsData, metrics::v1::MetricsData, trace::v1::TracesData};
use otlp::{JsonRequests, Signal};

/// The variants of `exhibit_embedded::Error` that the parsers make.
#[derive(Debug)]
pub enum Error {
    Invalid(String),
    TooLarge(String),
}

fn decode(signal: Signal, request: Vec<u8>) -> Result<(), Error> {
    match signal {
        Signal::Traces => otlp::decode::<TracesData>(signal, request).map(drop),
        Signal::Logs => otlp::decode::<LogsData>(signal, request).map(drop),
        Signal::Metrics => otlp::decode::<MetricsData>(signal, request).map(drop),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(JsonRequests(requests)) = serde_json::from_slice(bytes) {
        for (signal, request) in requests {
            otlp::split(&request, 40).unwrap().into_iter().for_each(|piece| decode(signal, piece).unwrap());
        }
    }
    for signal in Signal::ALL {
        if let (Ok(()), pieces) = (decode(signal, bytes.to_vec()), otlp::split(bytes, 40)) {
            pieces.unwrap().into_iter().for_each(|piece| decode(signal, piece).unwrap());
        }
    }
});
