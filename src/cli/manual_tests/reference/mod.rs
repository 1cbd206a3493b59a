//! Generates the pages in `docs/reference` from the code and the data that the program uses.
//!
//! Each page has a short introduction that is written by hand, then [`MARKER`], then the generated
//! part. A test fails if that part is out of date. With `UPDATE_DOCS=1` it rewrites the part instead.

mod commands;
mod markdown;
mod schema_keys;
mod shipped_files;
mod shipped_results;
mod source_items;
mod type_tables;
mod vocabulary;

use self::type_tables::TypeTables;
use super::{read_file, repository_path};
use crate::format::scenario::Scenario;
use crate::format::scenario::mapping::MappingItem;

const MARKER: &str =
    "<!-- The rest is generated. To update it: UPDATE_DOCS=1 cargo test --lib reference -->\n";

/// The title and the type of each JSON document, or part of one, that a command prints.
const JSON_OUTPUT_TYPES: [(&str, &str); 14] = [
    ("`run`, `verify`, `replay` and `show`", "RunsReportJson"),
    ("`compare` and `diff`", "DiffReportJson"),
    ("`--plan`: `plan`", "RunPlan"),
    ("`run --events`: `event`", "RunEvent"),
    ("`verify --mutate`: `mutations`", "MutationResult"),
    ("`verify --mutate sweep`: `sweeps`", "MutationSweepReport"),
    ("`bisect`: `summary`", "FirstBadCommit"),
    ("`bisect`, if stopped: `summary`", "BisectProgress"),
    ("`rules`: `fixtures`", "FixtureResult"),
    ("`rules`: `summary`", "ThreatRulesSummary"),
    ("`explore`: `findings`", "ExploreFinding"),
    ("`gaps`: `gaps`", "GapListEntry"),
    ("`matrix`", "CapabilityMatrix"),
    ("`runs`: `runs`", "RunListJsonRow"),
];

/// The title and the type of one line of each of a run's JSON Lines files.
const RUN_RECORD_TYPES: [(&str, &str); 6] = [
    ("otlp.jsonl", "OtlpExport"),
    ("hooks.jsonl", "HookRun"),
    ("commands.jsonl", "BeaconCommandRun"),
    ("files.jsonl", "BeaconWrittenFile"),
    ("forwarded.jsonl", "ForwardedRequest"),
    ("snapshot.jsonl", "RecordedCase"),
];

/// Checks or rewrites the generated part of `docs/reference/NAME.md`.
fn assert_page_is_current(name: &str, sections: &[String]) {
    let path = repository_path(format!("docs/reference/{name}.md"));
    let page = read_file(&path);
    let (introduction, _) = page.split_once(MARKER).expect("the page lacks the marker");
    let expected_page = format!("{introduction}{MARKER}\n{}\n", sections.concat().trim());

    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, expected_page).unwrap();
    } else {
        let difference = similar::TextDiff::from_lines(&page, &expected_page);
        assert!(
            page == expected_page,
            "docs/reference/{name}.md is out of date. Run `UPDATE_DOCS=1 cargo test --lib reference`.\n{}",
            difference.unified_diff()
        );
    }
}

#[test]
fn the_commands_are_current() {
    assert_page_is_current("commands", &[commands::all_commands()]);
}

#[test]
fn the_settings_are_current() {
    let sections = [
        commands::config_keys(),
        TypeTables::render(&[("Doctor's checks", "DoctorCheckName")]),
        shipped_files::action_inputs(),
    ];
    assert_page_is_current("settings", &sections);
}

#[test]
fn the_scenario_keys_are_current() {
    assert_page_is_current(
        "scenario-keys",
        &[schema_keys::render::<Scenario>("Scenario")],
    );
}

#[test]
fn the_shipped_scenarios_are_current() {
    assert_page_is_current("scenarios", &[shipped_files::scenarios()]);
}

#[test]
fn the_agents_are_current() {
    let sections = [
        shipped_files::agents(),
        TypeTables::render(&[("Keys of an agent file", "AgentFile")]),
    ];
    assert_page_is_current("agents", &sections);
}

#[test]
fn the_gap_keys_are_current() {
    let sections = [
        TypeTables::render_except(&[("Keys", "KnownGapYaml")], &["JudgeRule"]),
        vocabulary::gap_triage(),
        vocabulary::conditions(),
    ];
    assert_page_is_current("gap-keys", &sections);
}

#[test]
fn the_mapping_keys_are_current() {
    let sections = [
        schema_keys::render::<MappingItem>("Keys"),
        vocabulary::facts(),
        vocabulary::event_kinds(),
    ];
    assert_page_is_current("mapping-keys", &sections);
}

#[test]
fn the_fields_are_current() {
    let sections = [shipped_files::fields(), shipped_files::actions()];
    assert_page_is_current("fields", &sections);
}

#[test]
fn the_checks_are_current() {
    let sections = [vocabulary::judge_rules(), vocabulary::mutations()];
    assert_page_is_current("checks", &sections);
}

#[test]
fn the_shipped_gaps_are_current() {
    assert_page_is_current("gaps", &[shipped_results::gaps()]);
}

#[test]
fn the_shipped_matrix_is_current() {
    assert_page_is_current("matrix", &[shipped_results::matrix()]);
}

#[test]
fn the_run_format_is_current() {
    let sections = [
        vocabulary::run_files(),
        vocabulary::meta_keys(),
        TypeTables::render(&[[("verdict.json", "Verdict")].as_slice(), &RUN_RECORD_TYPES].concat()),
    ];
    assert_page_is_current("run-format", &sections);
}

#[test]
fn the_json_output_is_current() {
    assert_page_is_current("json", &[TypeTables::render(&JSON_OUTPUT_TYPES)]);
}
