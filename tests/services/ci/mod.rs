//! The CI providers' own descriptions and recorded replies.

mod github_description;
mod recorded;
