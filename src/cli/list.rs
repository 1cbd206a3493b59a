//! The `list` command, which prints the scenarios as a table or as JSON.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::args::SelectionArgs;
use super::console::{BOLD, DIM, print, print_json, print_note};
use super::context::CommandContext;
use super::offline::render::{PLAIN, TerminalTableRow, print_skipped, print_table};
use crate::agent::{AgentName, ScenarioCompatibility};
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::base::text::{excerpt, printable};
use crate::engine::settings::environment::require_known_agents;
use crate::format::scenario::{
    ResolvedScript, Scenario, ScenarioEntry, ScenarioPlatform, ScenarioSuite,
};

/// The most characters of a scenario's description that the table shows.
const MAX_DESCRIPTION_LENGTH: usize = 60;

/// List the scenarios, and where each comes from
#[derive(clap::Args)]
pub struct ListArgs {
    /// List only the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    /// List only the scenarios that this agent supports
    #[arg(long)]
    agent: Option<AgentName>,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Print one JSON document instead of the table
    #[arg(long)]
    json: bool,
}

/// Prints the selected scenarios, and then fails if any file of the suite is broken.
pub fn execute(args: &ListArgs, context: &CommandContext) -> Result<ExitCode> {
    let directories = &context.directories;
    let suite_path = args.suite.as_deref().or(context.suite_path.as_deref());
    let suite = ScenarioSuite::load(directories, suite_path)?;
    AgentName::register_files(&suite.agent_files);
    require_known_agents(args.agent, directories, suite_path)?;
    let mut selected = args.selection.to_query().select(&suite, directories)?;
    for note in &selected.notes {
        print_note(note);
    }

    let mut entries = std::mem::take(&mut selected.entries);
    if let Some(agent) = args.agent {
        entries.retain(|entry| {
            agent.compatibility_with(&entry.scenario) == ScenarioCompatibility::Compatible
        });
    }
    let skipped = &selected.skipped;
    if args.json {
        let scenarios: Vec<Value> = entries.iter().map(scenario_to_json).collect();
        print_json(&json!({ "scenarios": scenarios, "skipped": skipped }));
    } else {
        let rows: Vec<_> = entries
            .iter()
            .map(|entry| table_row(entry, directories))
            .collect();
        print_table("", &rows);
        for entry in &entries {
            if let Some(reason) = &entry.scenario.replaces_shipped {
                let id = &entry.scenario.id;
                print(printable(&format!(
                    "The shipped {id} is replaced: {reason}"
                )));
            }
        }
        skipped.iter().for_each(print_skipped);
    }

    suite.require_valid()?;
    selected.require_none_broken()?;
    Ok(ExitCode::SUCCESS)
}

/// Returns one item of `list --json`. Its `script` says where the steps for the scripted model come
/// from, and `via` is the scenario's default collection mode.
fn scenario_to_json(entry: &ScenarioEntry) -> Value {
    let scenario = &entry.scenario;
    let script_source = match entry.resolve_script() {
        ResolvedScript::FromScenario(_) => "own",
        ResolvedScript::FromShippedScenario(_) => "borrowed",
        ResolvedScript::FromPrompt(_) => "from_prompt",
        ResolvedScript::Missing(_) => "none",
    };
    let agents: Vec<AgentName> = AgentName::compatible_with(scenario).collect();
    json!({
        "id": scenario.id,
        "description": scenario.description,
        "file": entry.source.path().map(|path| path.to_string_lossy()),
        "replaces_shipped": scenario.replaces_shipped,
        "platform": scenario.platform.to_string(),
        "script": script_source,
        "install": scenario.install.is_some(),
        "via": scenario.default_mode(),
        "budget_usd": scenario.budget(),
        "agents": agents,
        "stand_in": scenario.stand_in.as_ref().map(|stand_in| &stand_in.harness),
        "snapshot": scenario.snapshot.is_some(),
    })
}

/// Returns a scenario's id, its description, the agents that can play it, and where it comes from.
fn table_row(entry: &ScenarioEntry, directories: &AppDirectories) -> TerminalTableRow {
    let description = description_label(entry);
    vec![
        (BOLD, entry.scenario.id.clone()),
        (PLAIN, excerpt(&description, MAX_DESCRIPTION_LENGTH)),
        (DIM, agents_label(&entry.scenario)),
        (DIM, entry.source.label(directories)),
    ]
}

/// Returns a scenario's description or else its prompt, with a warning if it needs the live (paid)
/// model. A scenario for Windows gets only a warning.
fn description_label(entry: &ScenarioEntry) -> String {
    let scenario = &entry.scenario;
    let description = scenario.description.as_deref();
    if scenario.platform == ScenarioPlatform::Windows {
        "(Windows: not supported)".to_owned()
    } else if matches!(entry.resolve_script(), ResolvedScript::Missing(_)) {
        format!("(live model only) {}", description.unwrap_or_default())
    } else {
        description.unwrap_or(&scenario.prompt).to_owned()
    }
}

/// Returns a few words on which agents can play a scenario. A scenario with a stand-in runs no
/// agent, and gives Beacon payloads from files instead.
fn agents_label(scenario: &Scenario) -> String {
    if let Some(substitute) = scenario.agent_substitute() {
        return format!("{substitute} (no real agent)");
    }
    let names: Vec<&str> = AgentName::compatible_with(scenario)
        .map(AgentName::as_str)
        .collect();
    if names.len() == AgentName::all().count() {
        "all agents".to_owned()
    } else {
        names.join(",")
    }
}
