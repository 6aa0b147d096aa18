use std::path::PathBuf;

use crate::daemon::Daemon;
use crate::settings;

/// Run only the gateway, which speaks MCP and verifies callers
#[derive(clap::Args)]
pub struct Args {
    /// The config file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let config = settings::watch(&self.config)?;
        let mut daemon = Daemon::start("exhibit-gateway", config, |config| config.gateway.admin_listen)?;
        daemon.gateway(daemon.remote_workers().await?)?;
        daemon.run().await
    }
}
