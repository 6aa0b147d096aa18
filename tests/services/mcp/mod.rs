//! The official MCP clients and conformance suite, and a real issuer.

mod clients;
mod conformance;
mod discovery;
