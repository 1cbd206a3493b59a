//! `list`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::args::SelectionArgs;
use super::console::{BOLD, DIM, print_json};
use super::offline::render::{PLAIN, print_table};
use crate::agent::{AgentName, ScenarioCompatibility};
use crate::base::error::Result;
use crate::base::text::excerpt;
use crate::cli::context::CommandContext;
use crate::format::scenario::{
    ResolvedScript, Scenario, ScenarioEntry, ScenarioPlatform, ScenarioSuite,
};

/// List the scenarios, and where each comes from
#[derive(clap::Args)]
pub struct ListArgs {
    /// List only the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    /// List only the scenarios that this agent can play
    #[arg(long)]
    agent: Option<AgentName>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Print one JSON document instead of the table
    #[arg(long)]
    json: bool,
}

fn script(entry: &ScenarioEntry) -> &'static str {
    match entry.resolve_script() {
        ResolvedScript::FromScenario(_) => "own",
        ResolvedScript::FromShippedScenario(_) => "borrowed",
        ResolvedScript::FromPrompt(_) => "from_prompt",
        ResolvedScript::Missing(_) => "none",
    }
}

/// Who can play it, in a word or a few.
fn players(scenario: &Scenario) -> String {
    let agents: Vec<&str> = AgentName::compatible_with(scenario)
        .map(AgentName::as_str)
        .collect();
    match &scenario.stand_in {
        Some(stand_in) => format!("{} (no real agent)", stand_in.harness),
        None if agents.len() == AgentName::all().count() => "all agents".to_owned(),
        None => agents.join(","),
    }
}

pub fn execute(args: &ListArgs, setting: &CommandContext) -> Result<ExitCode> {
    let suite = ScenarioSuite::load(
        &setting.directories,
        args.suite.as_deref().or(setting.suite_path.as_deref()),
    )?;
    let is_wanted = |entry: &&ScenarioEntry| {
        args.agent.is_none_or(|agent| {
            agent.compatibility_with(&entry.scenario) == ScenarioCompatibility::Compatible
        })
    };
    let picked = args
        .selection
        .to_query()
        .select(&suite, &setting.directories)?;
    for note in &picked.notes {
        super::console::print_note(note);
    }
    let entries = picked.entries.iter().filter(is_wanted);
    if args.json {
        let describe = |entry: &ScenarioEntry| {
            let scenario = &entry.scenario;
            json!({
                "id": scenario.id, "description": scenario.description, "file": entry.source.path().map(|path| path.to_string_lossy()),
                "platform": scenario.platform.to_string(), "script": script(entry), "install": scenario.install.is_some(),
                "via": scenario.default_mode(), "budget_usd": scenario.budget(),
                "agents": AgentName::compatible_with(scenario).collect::<Vec<_>>(),
                "stand_in": scenario.stand_in.as_ref().map(|stand_in| &stand_in.harness),
            })
        };
        print_json(&json!({"scenarios": entries.map(describe).collect::<Vec<_>>()}));
    } else {
        let row = |entry: &ScenarioEntry| {
            let scenario = &entry.scenario;
            let about = match (scenario.platform, entry.resolve_script()) {
                (ScenarioPlatform::Windows, _) => "(Windows: not supported)".to_owned(),
                (_, ResolvedScript::Missing(_)) => {
                    format!(
                        "(live model only) {}",
                        scenario.description.as_deref().unwrap_or_default()
                    )
                }
                _ => scenario
                    .description
                    .clone()
                    .unwrap_or_else(|| scenario.prompt.clone()),
            };
            vec![
                (BOLD, scenario.id.clone()),
                (PLAIN, excerpt(&about, 60)),
                (DIM, players(scenario)),
                (DIM, entry.source.label(&setting.directories)),
            ]
        };
        print_table("", &entries.map(row).collect::<Vec<_>>());
    }
    suite.require_valid().map(|()| ExitCode::SUCCESS)
}
