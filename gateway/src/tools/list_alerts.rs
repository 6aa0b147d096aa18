use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct ListAlerts {
    #[serde(default)]
    services: Vec<String>,
    #[serde(default)]
    states: Vec<State>,
    #[serde(default)]
    severities: Vec<String>,
    max_rows: Cap<100>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Firing = proto::AlertState::Firing as isize,
    Pending = proto::AlertState::Pending as isize,
    Inhibited = proto::AlertState::Inhibited as isize,
    Silenced = proto::AlertState::Silenced as isize,
}

impl Tool for ListAlerts {
    const NAME: &str = "list_alerts";
    const TITLE: &str = "Alerts";
    const DESCRIPTION: &str = "The alerts active now, most urgent first. It has no history.";
    const TOOLSET: Toolset = Toolset::Operations;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::ListAlerts(proto::ListAlerts {
            services: self.services,
            states: self.states.into_iter().map(|state| state as i32).collect(),
            severities: self.severities,
            max_rows: self.max_rows.0,
        }))
    }
}
