use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct RenderDashboard {
    /// A name from get_readiness
    dashboard: String,
    panel: Option<String>,
    width: Option<u32>,
    height: Option<u32>,
    theme: Option<Theme>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Theme {
    Light,
    Dark,
}

impl Tool for RenderDashboard {
    const NAME: &str = "render_dashboard";
    const TITLE: &str = "Dashboard picture";
    const DESCRIPTION: &str =
        "A PNG of a Grafana panel (to 1600x900) or dashboard (to 2400x4000). Cite metrics, not it.";
    const TOOLSET: Toolset = Toolset::Operations;
    const SHARED: Shared = Shared::Window;

    fn plan(self) -> Result<Kind, Failure> {
        let Self { dashboard, panel, width, height, theme } = self;
        Ok(Kind::RenderDashboard(proto::RenderDashboard {
            dashboard,
            panel,
            width,
            height,
            dark: theme == Some(Theme::Dark),
        }))
    }
}
