//! Follows the config file, so that tenants and credentials change without a restart.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use exhibit_config::{Config, Problems};
use tokio::sync::watch;

use crate::metrics::{Counter, Gauge, register};

const POLL: Duration = Duration::from_millis(500);

/// The current config. Across a reload, a tenant that has not changed keeps its `Arc`.
pub type ConfigWatch = watch::Receiver<Arc<Config>>;

/// Loads `path` with `load`, and again whenever its content changes. An edit that does not load changes nothing.
pub fn watch_config(
    path: PathBuf,
    load: impl Fn(&Path) -> Result<Config, Problems> + Send + 'static,
) -> Result<ConfigWatch, Problems> {
    let mut applied = std::fs::read(&path).ok();
    let (sender, receiver) = watch::channel(Arc::new(load(&path)?));
    let is_good =
        register("config_last_reload_successful", "Whether the config file as it stands is in use", <Gauge>::default());
    let failures =
        register("config_reload_failures", "Edits of the config file that were refused", <Counter>::default());
    is_good.set(1);
    std::thread::spawn(move || {
        let mut previous = applied.clone();
        while !sender.is_closed() {
            std::thread::sleep(POLL);
            let current = std::fs::read(&path).ok();
            // Half a file can be valid YAML that lacks a `match`, so wait until it has stopped changing.
            if current == previous && current != applied {
                applied.clone_from(&current);
                let loaded = load(&path);
                is_good.set(loaded.is_ok().into());
                match loaded {
                    Ok(config) => {
                        sender.send_modify(|running| *running = Arc::new(carry_over(running, config)));
                        tracing::info!("config reloaded");
                    }
                    Err(problems) => {
                        failures.inc();
                        tracing::error!(%problems, "config not reloaded; the last good one stays in use");
                    }
                }
            }
            previous = current;
        }
    });
    Ok(receiver)
}

/// Keeps what only a restart can change, so that the config always describes the running process.
fn carry_over(running: &Config, mut new: Config) -> Config {
    macro_rules! keep {
        ($($($key:ident).+),+) => {$(
            if new.$($key).+ != running.$($key).+ {
                tracing::warn!(key = [$(stringify!($key)),+].join("."), "this change needs a restart");
                new.$($key).+.clone_from(&running.$($key).+);
            }
        )+};
    }
    keep!(data_dir, database, internal_tls, trail.signing_key_file);
    keep!(gateway.listen, gateway.admin_listen, gateway.tls, gateway.public_url);
    keep!(worker.listen, worker.admin_listen, worker.otlp_listen, worker.otlp_tls);
    keep!(observer.listen, observer.admin_listen, observer.tls);
    for (name, tenant) in &mut new.tenants {
        if let Some(same) = running.tenants.get(name).filter(|old| *old == tenant) {
            *tenant = same.clone();
        }
    }
    new
}
