//! The gRPC face of the worker.

use std::sync::Arc;

use exhibit_proto::{
    ExecuteRequest, ExecuteResponse, MAX_MESSAGE_BYTES,
    worker_server::{self, WorkerServer},
};
use tonic::{Extensions, Request, Response, Status, service::Routes};

use crate::{Role, Worker};

struct Service<F> {
    worker: Arc<Worker>,
    role_of: F,
}

#[tonic::async_trait]
impl<F: Fn(&Extensions) -> Option<Role> + Send + Sync + 'static> worker_server::Worker for Service<F> {
    async fn execute(&self, request: Request<ExecuteRequest>) -> Result<Response<ExecuteResponse>, Status> {
        let role = (self.role_of)(request.extensions())
            .ok_or_else(|| Status::permission_denied("the certificate's name is not in worker.callers"))?;
        Ok(Response::new(self.worker.execute(role, request.into_inner()).await.into()))
    }
}

impl Worker {
    /// The gRPC service. `role_of` says who is calling, from what the connection proved.
    pub fn grpc(self: &Arc<Self>, role_of: impl Fn(&Extensions) -> Option<Role> + Send + Sync + 'static) -> Routes {
        let service = WorkerServer::new(Service { worker: Arc::clone(self), role_of });
        Routes::new(service.max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// The role that `worker.callers` gives to a certificate with these names.
    pub fn role_named(&self, names: &[String]) -> Option<Role> {
        let callers = &self.config.load().worker.callers;
        let listed = |allowed: &[String]| names.iter().any(|name| allowed.contains(name));
        listed(&callers.gateway).then_some(Role::Gateway).or(listed(&callers.observer).then_some(Role::Observer))
    }
}
