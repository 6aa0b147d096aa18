//! The gRPC face of the worker.

use exhibit_proto::{ExecuteRequest, ExecuteResponse, worker_server};
use exhibit_runtime::Peer;
use std::sync::Arc;
use tonic::{Request, Response, Status};

use crate::{Role, Worker};

struct Service(Arc<Worker>);

#[tonic::async_trait]
impl worker_server::Worker for Service {
    async fn execute(&self, request: Request<ExecuteRequest>) -> Result<Response<ExecuteResponse>, Status> {
        let role = request.extensions().get().and_then(|peer| self.0.role_of(peer));
        let role = role.ok_or_else(|| Status::permission_denied("the certificate's name is not in worker.callers"))?;
        Ok(Response::new(self.0.execute(role, request.into_inner()).await.into()))
    }
}

impl Worker {
    /// The gRPC service, for a listener or for callers in this process.
    pub fn service(self: &Arc<Self>) -> Arc<impl worker_server::Worker + use<>> {
        Arc::new(Service(Arc::clone(self)))
    }

    /// The role that `worker.callers` gives to what the connection proved.
    fn role_of(&self, peer: &Peer) -> Option<Role> {
        let Peer::Remote { names, .. } = peer else { return Some(Role::Gateway) };
        let callers = &self.config.load().worker.callers;
        let listed = |allowed: &[String]| names.iter().any(|name| allowed.contains(name));
        listed(&callers.gateway).then_some(Role::Gateway).or(listed(&callers.observer).then_some(Role::Observer))
    }
}
