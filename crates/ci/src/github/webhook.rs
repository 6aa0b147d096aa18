//! The body of a `workflow_run` webhook.

use serde::Deserialize;

use super::replies::RunReply;
use crate::{Error, Result, Run};

#[derive(Debug)]
pub struct RunEvent {
    /// `owner/name` as GitHub spells it. GitHub's names ignore case.
    pub repository: String,
    pub run: Run,
}

/// Reads the event. The caller checks its signature, and then [`crate::Repository::admits`].
pub fn parse_workflow_run(body: &[u8]) -> Result<RunEvent> {
    #[derive(Deserialize)]
    struct Body {
        workflow_run: RunReply,
    }

    let Body { workflow_run } = serde_json::from_slice(body).map_err(Error::malformed)?;
    Ok(RunEvent { repository: workflow_run.repository.full_name.clone(), run: workflow_run.into() })
}
