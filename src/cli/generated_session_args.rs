//! The flags that `explore` and `rules` share. Both commands generate their own scenarios.

use std::num::NonZeroUsize;

use super::args::{ChoiceArgs, FolderArgs, configured_batch_options};
use super::context::CommandContext;
use super::request::ConsoleRequest;
use crate::base::error::Result;
use crate::engine::EngineRequest;

/// The flags of the commands that write their own scenarios.
#[derive(clap::Args)]
pub struct GeneratedSessionArgs {
    /// How many sessions run at once
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Let known gaps fail like any other fault
    #[arg(long)]
    no_known_gaps: bool,
    /// Print one JSON document instead of the report
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    choices: ChoiceArgs,
}

impl GeneratedSessionArgs {
    /// Pairs a request with the settings that these flags and the config file give it.
    pub fn to_console_request(
        &self,
        request: EngineRequest,
        context: &CommandContext,
    ) -> Result<ConsoleRequest> {
        let choices = self.choices.merge_with_config(context)?;
        let environment = self.folders.to_environment(choices, context);
        let mut options = configured_batch_options(&environment, self.jobs, context);
        options.judge.no_known_gaps = self.no_known_gaps;
        Ok(ConsoleRequest::new(request, environment, options))
    }
}
