//! What the observer holds for one tenant. Nothing here reads a file or opens a connection before it is used.

use std::{collections::HashMap, sync::Arc};

use exhibit_config::{Connection, EventType};
use exhibit_runtime::{Outbound, Secret};

pub struct Tenant {
    pub name: String,
    pub config: Arc<exhibit_config::Tenant>,
    pub repositories: HashMap<String, Repository>,
    pub routes: HashMap<String, Route>,
    pub change_secret: Option<Secret>,
}

pub struct Repository {
    pub client: exhibit_ci::Repository,
    pub webhook_secret: Option<Secret>,
}

pub struct Route {
    pub outbound: Outbound,
    pub secret: Secret,
    pub signature: exhibit_config::Signature,
}

impl Tenant {
    pub fn new(name: &str, config: Arc<exhibit_config::Tenant>) -> Self {
        let repositories = config.repositories.iter().map(|(name, settings)| {
            let webhook_secret = settings.webhook_secret_file.as_deref().map(Secret::new);
            (name.clone(), Repository { client: exhibit_ci::Repository::new(name, settings), webhook_secret })
        });
        let routes = config.routes.iter().map(|(name, route)| {
            let connection = Connection { ca_file: route.ca_file.clone(), ..Connection::new(route.url.clone()) };
            let (outbound, secret) = (Outbound::new("The receiver", &connection), Secret::new(&route.secret_file));
            (name.clone(), Route { outbound, secret, signature: route.signature })
        });
        Self {
            name: name.to_owned(),
            repositories: repositories.collect(),
            routes: routes.collect(),
            change_secret: config.changes.as_ref().map(|changes| Secret::new(&changes.secret_file)),
            config,
        }
    }
}

/// The names of the routes that ask for `kind`.
pub fn routes_for(tenant: &exhibit_config::Tenant, kind: EventType) -> impl Iterator<Item = &str> {
    tenant.routes.iter().filter(move |(_, route)| route.events.contains(&kind)).map(|(name, _)| name.as_str())
}

/// A repository is polled only if something follows from its runs: an event or a change.
pub fn polled(tenant: &exhibit_config::Tenant) -> impl Iterator<Item = &str> {
    let kinds = [EventType::RunFailed, EventType::RunRecovered, EventType::RunSucceeded, EventType::FailureAnalyzed];
    let has_audience = kinds.into_iter().any(|kind| routes_for(tenant, kind).next().is_some());
    tenant
        .repositories
        .iter()
        .filter(move |(_, it)| has_audience || !it.deploys.is_empty())
        .map(|(name, _)| name.as_str())
}

pub fn has_work(tenant: &exhibit_config::Tenant) -> bool {
    !tenant.routes.is_empty() || tenant.has_change_source()
}
