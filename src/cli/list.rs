//! `list`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::console::{BOLD, DIM, print_json};
use super::saved::render::{PLAIN, table};
use crate::cli::setting::Setting;
use crate::problem::Result;
use crate::scenario::{Entry, Platform, ScriptChoice, Suite};
use crate::text::excerpt;

/// List the scenarios, and where each comes from
#[derive(clap::Args)]
pub struct Args {
    /// List only the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    /// Print one JSON document instead of the table
    #[arg(long)]
    json: bool,
}

fn script(entry: &Entry) -> &'static str {
    match entry.script() {
        ScriptChoice::Own(_) => "own",
        ScriptChoice::Borrowed(_) => "borrowed",
        ScriptChoice::FromPrompt(_) => "from_prompt",
        ScriptChoice::Missing(_) => "none",
    }
}

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let suite = Suite::load(&setting.places, args.suite.as_deref().or(setting.suite.as_deref()))?;
    if args.json {
        let describe = |entry: &Entry| {
            let scenario = &entry.scenario;
            json!({
                "id": scenario.id, "description": scenario.description, "file": entry.source.path().map(|path| path.to_string_lossy()),
                "platform": scenario.platform.to_string(), "script": script(entry), "install": scenario.install.is_some(),
                "via": scenario.own_via(), "budget_usd": scenario.budget(),
            })
        };
        print_json(&json!({"scenarios": suite.entries.iter().map(describe).collect::<Vec<_>>()}));
    } else {
        let row = |entry: &Entry| {
            let scenario = &entry.scenario;
            let about = match (scenario.platform, entry.script()) {
                (Platform::Windows, _) => "(Windows: not supported)".to_owned(),
                (_, ScriptChoice::Missing(_)) => {
                    format!("(live model only) {}", scenario.description.as_deref().unwrap_or_default())
                }
                _ => scenario.description.clone().unwrap_or_else(|| scenario.prompt.clone()),
            };
            vec![(BOLD, scenario.id.clone()), (PLAIN, excerpt(&about, 60)), (DIM, entry.source.label(&setting.places))]
        };
        table("", &suite.entries.iter().map(row).collect::<Vec<_>>());
    }
    suite.require_valid().map(|()| ExitCode::SUCCESS)
}
