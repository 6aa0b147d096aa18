//! Clients of the telemetry backends that teams already run.
