//! Asks each endpoint of Beacon's web dashboard, and each tool of its MCP server, about a known log.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::build::SnapshotBuild;
use super::commands::server_step;
use super::session::SnapshotSession;
use crate::base::error::Result;
use crate::format::scenario::snapshot::{
    SnapshotCase, SnapshotSettings, SnapshotStep, WebSettings,
};

/// The most paths that are asked for. It ends the crawl if each page links to new ones.
const MAX_PATHS: usize = 200;

/// Returns what the first group of `pattern` finds in a text.
fn find_all(pattern: &str, text: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    if let Ok(regex) = Regex::new(pattern) {
        let groups = regex
            .captures_iter(text)
            .filter_map(|captures| captures.get(1));
        found.extend(groups.map(|group| group.as_str().to_owned()));
    }
    found
}

/// Asks for the routes in the sources, and for every path that a response links to.
pub(super) async fn record_web_dashboard(
    session: &mut SnapshotSession<'_>,
    build: &SnapshotBuild,
) -> Result<()> {
    let settings = &session.inputs.settings;
    let Some(web) = &settings.web else {
        return Ok(());
    };
    let code: String = build.read_files(&web.sources).into_values().collect();
    let parameters = find_all(&web.parameter_pattern, &code);

    let mut unasked_paths = find_all(&web.route_pattern, &code);
    unasked_paths.insert("/".to_owned());
    let mut asked_paths = BTreeSet::new();
    while let Some(path) = unasked_paths
        .pop_first()
        .filter(|_| asked_paths.len() < MAX_PATHS)
    {
        let case = endpoint_case(&path, &parameters, web, settings);
        asked_paths.insert(path);
        let response = session.record_output(case).await?;
        for link in find_all(&web.link_pattern, &response) {
            let linked_path = format!("/{}", link.trim_start_matches(['.', '/']));
            if !asked_paths.contains(&linked_path) {
                unasked_paths.insert(linked_path);
            }
        }
    }
    Ok(())
}

/// Returns a case that starts the server, and asks for one path with each parameter in turn.
fn endpoint_case(
    path: &str,
    parameters: &BTreeSet<String>,
    web: &WebSettings,
    settings: &SnapshotSettings,
) -> SnapshotCase {
    let url = format!("http://{}{path}", web.address);
    let mut requests = vec![format!("GET {url}")];
    let is_static_file = path == "/" || path.contains('.');
    if !is_static_file {
        requests.push(format!("POST {url}"));
        for name in parameters {
            let values = settings.values_for(name, "string").iter();
            requests.extend(values.map(|value| format!("GET {url}?{name}={value}")));
        }
    }
    let mut steps = vec![server_step(web.command.clone())];
    steps.extend(requests.into_iter().map(|request| SnapshotStep {
        request: Some(request),
        ..SnapshotStep::default()
    }));
    SnapshotCase {
        name: format!("the web dashboard's {path}"),
        home: web.home.clone(),
        steps,
        ..SnapshotCase::default()
    }
}

/// Lists the tools, and calls each with no arguments and with each argument in turn.
pub(super) async fn record_mcp_server(session: &mut SnapshotSession<'_>) -> Result<()> {
    let settings = &session.inputs.settings;
    let Some(mcp) = &settings.mcp else {
        return Ok(());
    };
    let case_of = |name: String, messages: &[Value]| SnapshotCase {
        name,
        home: mcp.home.clone(),
        steps: vec![SnapshotStep {
            input: Some(mcp_conversation(messages).into()),
            ..SnapshotStep::beacon_command(&mcp.command)
        }],
        ..SnapshotCase::default()
    };

    let questions =
        ["tools/list", "ping", "no/such/method"].map(|method| json!({ "method": method }));
    let listing = case_of("the MCP server's list of tools".to_owned(), &questions);
    let mut cases = Vec::new();
    for line in session.record_output(listing).await?.lines() {
        let response: Value = serde_json::from_str(line).unwrap_or_default();
        for tool in response["result"]["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().unwrap_or_default();
            for arguments in tool_arguments(&tool["inputSchema"], settings) {
                let parameters = json!({ "name": name, "arguments": arguments });
                let call = json!({ "method": "tools/call", "params": parameters });
                cases.push(case_of(format!("the MCP tool {name}"), &[call]));
            }
        }
    }
    session.record(cases).await?;
    Ok(())
}

/// Returns the lines of JSON-RPC that open a session and then send these messages.
fn mcp_conversation(messages: &[Value]) -> String {
    let opening = json!({ "method": "initialize" });
    let mut lines = String::new();
    for (id, message) in [&opening].into_iter().chain(messages).enumerate() {
        let mut message = message.clone();
        message["jsonrpc"] = "2.0".into();
        message["id"] = id.into();
        lines += &format!("{message}\n");
    }
    lines
}

fn tool_arguments(schema: &Value, settings: &SnapshotSettings) -> Vec<Value> {
    let mut argument_sets = vec![json!({})];
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let type_name = property["type"].as_str().unwrap_or("string");
        for text in settings.values_for(name, type_name) {
            let parsed = text.parse::<Value>().ok().filter(|_| type_name != "string");
            argument_sets.push(json!({ name: parsed.unwrap_or_else(|| text.as_str().into()) }));
        }
    }
    argument_sets
}
