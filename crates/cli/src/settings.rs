//! Where commands find their config and their data.

use std::path::PathBuf;

use anyhow::Context;

/// The data folder when there is no config and no `--data-dir`.
#[allow(dead_code)]
pub fn default_data_dir() -> anyhow::Result<PathBuf> {
    Ok(dirs::data_local_dir().context("this user has no home folder; pass --data-dir")?.join("exhibit"))
}
