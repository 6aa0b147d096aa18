//! End-to-end tests and benchmarks that drive the exhibit binary.
