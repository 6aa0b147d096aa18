//! The prompts: a file each, and a line in [`PROMPTS`].

mod explain_ci_failure;
mod governance_check;
mod investigate_service;

use std::sync::LazyLock;

use crate::catalogue::{PromptEntry, prompt};

#[rustfmt::skip]
pub(crate) static PROMPTS: LazyLock<Vec<PromptEntry>> = LazyLock::new(|| vec![
    prompt::<investigate_service::InvestigateService>(),
    prompt::<explain_ci_failure::ExplainCiFailure>(),
    prompt::<governance_check::GovernanceCheck>(),
]);
