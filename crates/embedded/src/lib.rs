//! The embedded telemetry store and its OTLP receiver.
