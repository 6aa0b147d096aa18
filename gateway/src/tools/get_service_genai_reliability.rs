use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct GetServiceGenAiReliability {
    service: String,
}

impl Tool for GetServiceGenAiReliability {
    const NAME: &str = "get_service_genai_reliability";
    const TITLE: &str = "GenAI reliability of a service";
    const DESCRIPTION: &str = "As get_genai_reliability, for one service.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::GenAiReliability(proto::GenAiReliability { service: Some(self.service) }))
    }
}
