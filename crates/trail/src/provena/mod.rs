//! Import from Provena's SQLite files.

mod chain;
mod file;
mod import;

pub use import::Imported;
