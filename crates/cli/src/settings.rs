//! Where commands find their config and their data.

use std::path::{Path, PathBuf};

use anyhow::Context;
use exhibit_config::{Config, Problems};
use exhibit_runtime::{ConfigWatch, watch_config};

/// The data folder when there is no config and no `--data-dir`.
pub fn default_data_dir() -> anyhow::Result<PathBuf> {
    Ok(dirs::data_local_dir().context("this user has no home folder; pass --data-dir")?.join("exhibit"))
}

/// Loads a config file, with the checks that need the tool catalogue.
pub fn load(path: &Path) -> Result<Config, Problems> {
    let config = Config::load(path)?;
    exhibit_gateway::check_config(&config).map(|()| config)
}

/// Loads a config file, and follows its changes.
pub fn watch(path: &Path) -> anyhow::Result<ConfigWatch> {
    watch_config(path.to_owned(), load).with_context(|| path.display().to_string())
}
