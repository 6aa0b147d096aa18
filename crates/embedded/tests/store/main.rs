//! The store through its public interface: OTLP in, source traits out.

mod encodings;
mod fixture;
mod limits;
mod scans;
mod writes;
