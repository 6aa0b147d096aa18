use super::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct GetTrace {
    trace_id: String,
    max_spans: Cap<200>,
}

impl Tool for GetTrace {
    const NAME: &str = "get_trace";
    const TITLE: &str = "Trace";
    const DESCRIPTION: &str =
        "One trace's spans, with self times and the critical path. If cut, errors are kept first.";
    const TOOLSET: Toolset = Toolset::Telemetry;
    const MAX_BYTES: u64 = 32 << 10;

    fn plan(self) -> Result<Kind, Failure> {
        Ok(Kind::GetTrace(proto::GetTrace { trace_id: self.trace_id, max_spans: self.max_spans.0 }))
    }
}
