//! Reading logs safely, for every tool that does.

mod cursor;
mod line;
mod scan;

pub use cursor::Cursor;
pub use line::{Line, is_built_in};
pub use scan::LogScan;
