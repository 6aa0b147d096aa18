use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct GetGenAiReliability {}

impl Tool for GetGenAiReliability {
    const NAME: &str = "get_genai_reliability";
    const TITLE: &str = "GenAI reliability";
    const DESCRIPTION: &str =
        "GenAI operations, errors, tokens and finish reasons of all services. Exact, or it fails.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::GenAiReliability(proto::GenAiReliability { service: None }))
    }
}
