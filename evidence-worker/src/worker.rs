//! The worker's state, and the path of one request through it.

use std::sync::Arc;

use arc_swap::ArcSwap;
use exhibit_config::Config;
use exhibit_proto::{Answer, ExecuteRequest, Failure};
use foldhash::HashMap;

use crate::{
    admission::{self, Role},
    envelope, evidence,
    tenant::Tenant,
};

#[derive(Debug, thiserror::Error)]
#[error("tenants.{tenant}: {cause}")]
pub struct StartError {
    tenant: String,
    cause: crate::tenant::SetupError,
}

pub struct Worker {
    pub(crate) config: ArcSwap<Config>,
    tenants: ArcSwap<HashMap<String, Arc<Tenant>>>,
}

impl Worker {
    pub async fn new(config: Arc<Config>) -> Result<Arc<Self>, StartError> {
        let worker = Self { config: ArcSwap::new(Arc::clone(&config)), tenants: ArcSwap::default() };
        worker.apply(config).await?;
        Ok(Arc::new(worker))
    }

    /// Switches to `config` whole or not at all. A tenant that has not changed keeps its connections.
    pub async fn apply(&self, config: Arc<Config>) -> Result<(), StartError> {
        let before = self.tenants.load_full();
        let mut tenants = HashMap::default();
        for (name, settings) in &config.tenants {
            let tenant = match before.get(name).filter(|tenant| tenant.config == *settings) {
                Some(unchanged) => Arc::clone(unchanged),
                None => {
                    Tenant::new(name, settings).await.map_err(|cause| StartError { tenant: name.clone(), cause })?
                }
            };
            tenants.insert(name.clone(), tenant);
        }
        self.tenants.store(Arc::new(tenants));
        self.config.store(config);
        Ok(())
    }

    pub(crate) fn tenant(&self, name: &str) -> Result<Arc<Tenant>, Failure> {
        self.tenants.load().get(name).cloned().ok_or_else(|| {
            // Replicas pick up a new tenant at slightly different times.
            Failure::policy_denied("This worker does not know the tenant. If it is new, try again shortly.").retryable()
        })
    }

    pub(crate) async fn execute(self: &Arc<Self>, role: Role, request: ExecuteRequest) -> Result<Answer, Failure> {
        let call = admission::admit(self, role, request)?;
        let _slot = call.tenant.take_slot()?;
        let data = evidence::answer(&call).await?;
        Ok(envelope::wrap(&call, &data))
    }
}
