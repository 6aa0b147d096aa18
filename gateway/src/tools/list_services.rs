use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct ListServices {
    contains: Option<String>,
}

impl Tool for ListServices {
    const NAME: &str = "list_services";
    const TITLE: &str = "Services";
    const DESCRIPTION: &str =
        "The services that have logs, traces or metrics in a window. Other tools take these names.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const SHARED: Shared = Shared::WindowAndEnvironment;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::ListServices(proto::ListServices { contains: self.contains }))
    }
}
