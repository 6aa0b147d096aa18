//! From CI runs to events.

mod analysis;
mod facts;
mod follow;
mod history;
mod listing;
mod poll;

pub use analysis::analyse;
pub use history::History;
pub use poll::poll;
