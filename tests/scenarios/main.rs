//! End-to-end tests that need no service, no network and no outside data.

mod crate_graph;
mod keygen;
