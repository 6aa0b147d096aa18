use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct GetServiceGraph {
    max_traces: Cap<500>,
}

impl Tool for GetServiceGraph {
    const NAME: &str = "get_service_graph";
    const TITLE: &str = "Service graph";
    const DESCRIPTION: &str = "Calls between all services, from a sample of traces.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::ServiceGraph(proto::ServiceGraph { max_traces: self.max_traces.0 }))
    }
}
