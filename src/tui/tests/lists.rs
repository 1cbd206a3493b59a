//! Tests of what the Run, Gaps and Matrix screens list, and what they fold together.

use std::path::Path;

use ratatui::style::Color;

use super::{TestDashboard, samples, work};
use crate::analysis::report::matrix::{CapabilityMatrix, ShippedCell, ShippedVersions};
use crate::format::scenario::Scenario;
use crate::store::capability::CaptureLevel;
use crate::store::verdict::VerdictOutcome;
use crate::tui::message::DashboardMessage;
use crate::tui::state::{JobDisplayState, RunListState};
use crate::tui::styling::StyleRole;

/// Returns a dashboard in which `s02-bash` has a shipped counterpart, and two scenarios are for Codex.
pub fn with_a_mixed_suite() -> TestDashboard {
    let mut suite = samples::suite();
    let mut counterpart = suite.entries[1].clone();
    counterpart.scenario.id += ".shipped";
    suite.entries.push(counterpart);
    for id in ["c01-patch", "c02-plan"] {
        let mut entry = suite.entries[0].clone();
        entry.scenario.id = id.into();
        entry.scenario.agents = vec!["codex".into()];
        suite.entries.push(entry);
    }
    let mut dashboard = TestDashboard::ready();
    dashboard.send(DashboardMessage::SuiteLoaded(Ok(suite)));
    dashboard
}

#[test]
fn a_scenario_and_its_shipped_counterpart_share_a_row_that_runs_both_and_shows_the_worse() {
    let mut dashboard = with_a_mixed_suite();
    let runs = [
        samples::history_entry("s02-bash", "new", 50, VerdictOutcome::Pass),
        samples::history_entry("s02-bash.shipped", "new", 40, VerdictOutcome::Fail),
    ];
    dashboard.send(DashboardMessage::HistoryLoaded(Ok(runs.into())));
    let screen = dashboard.screen_text(80, 24);
    assert!(!screen.contains(".shipped"), "{screen}");
    assert!(
        screen
            .lines()
            .any(|line| line.contains("s02-bash") && line.contains("FAIL"))
    );
    assert!(
        dashboard
            .press("j enter")
            .contains(r#"["s02-bash", "s02-bash.shipped"]"#)
    );
}

#[test]
fn what_cannot_run_is_one_line_until_it_is_unfolded_searched_for_or_can_run() {
    let is_listed = |dashboard: &TestDashboard| {
        let items = dashboard.state.picker.visible_items();
        items.iter().flatten().any(|item| item.id() == "c01-patch")
    };
    let mut dashboard = with_a_mixed_suite();
    dashboard.assert_shows("▸ 2 cannot run here");
    assert!(!is_listed(&dashboard));
    assert_eq!(dashboard.press("G enter"), "[]");
    assert!(is_listed(&dashboard));
    dashboard.press("enter / c 0 1");
    assert!(is_listed(&dashboard));

    dashboard.press("esc");
    assert!(!is_listed(&dashboard));
    dashboard.state.environment.choices.agents = vec!["codex".parse().unwrap()];
    dashboard.press("g");
    assert!(is_listed(&dashboard));
}

#[test]
fn the_preview_has_only_the_expectations_of_the_chosen_agent() {
    let text = "id: s01-hello\nprompt: Hello\nscript: [{ say: Hello }]\nexpect:\n\
        - { action: prompt.submitted, equals: { harness.name: claude_code }, agents: claude, why: A. }\n\
        - { action: token.usage, why: B. }\n";
    let mut suite = samples::suite();
    suite.entries[0].scenario = Scenario::parse(Path::new("s01"), text).unwrap();
    let mut dashboard = TestDashboard::ready();
    dashboard.send(DashboardMessage::SuiteLoaded(Ok(suite)));
    dashboard.assert_shows("claude_code");

    dashboard.state.environment.choices.agents = vec!["codex".parse().unwrap()];
    dashboard.assert_shows("token.usage");
    assert!(!dashboard.screen_text(120, 40).contains("claude_code"));
}

#[test]
fn a_lost_event_is_red_only_if_its_run_failed() {
    let red_cell_count = |outcome| {
        let mut run = samples::judged_run(1);
        run.verdict.outcome = outcome;
        run.verdict.findings.clear();
        let mut dashboard = TestDashboard::ready();
        dashboard.state.live_runs =
            RunListState::from_saved_jobs(vec![JobDisplayState::from_saved_run(run)]);
        dashboard.press("tab tab z");
        let red: Option<Color> = dashboard.state.theme.style(StyleRole::Fail).fg;
        let frame = dashboard.draw_frame(80, 24);
        frame
            .content
            .iter()
            .filter(|cell| Some(cell.fg) == red)
            .count()
    };
    assert_eq!(red_cell_count(VerdictOutcome::Pass), 0);
    assert!(red_cell_count(VerdictOutcome::Fail) > 0);
}

#[test]
fn every_tab_has_its_name_at_80_and_at_100_columns_even_while_watching() {
    let dashboard = work::after_a_compile_error();
    for width in [80, 100] {
        let screen = dashboard.screen_text(width, 24);
        let screen = screen.replace("  ", " ");
        let tabs = "1 Run 2 History 3 Diff 4 Matrix 5 Rules 6 Explore 7 Gaps 8 Review";
        assert!(
            screen.contains(tabs) && screen.contains("watching"),
            "{screen}"
        );
        assert!(screen.contains("0f3a369+"), "{screen}");
    }
}

#[test]
fn the_gaps_of_one_fault_share_a_row_and_each_can_be_filtered_for_and_copied() {
    let mut dashboard = TestDashboard::ready();
    dashboard.press("7");
    dashboard.send(work::gaps_loaded_message());
    dashboard.assert_shows("3 gaps in 2 faults");
    dashboard.assert_shows("1/2 fixed");
    assert!(
        dashboard
            .press("y")
            .contains(r#"BuildBugReport("mcp-names-empty")"#)
    );
    assert!(
        dashboard
            .press("→ y")
            .contains(r#"BuildBugReport("codex-mcp-names")"#)
    );
    assert_eq!(dashboard.press("enter"), "[]");
    dashboard.assert_shows("This gap needs codex");

    assert!(
        dashboard
            .press("/ l o w enter y")
            .contains("long-command-cut")
    );
    dashboard.assert_shows("1 gap in 1 fault");
    let effects = dashboard.send(DashboardMessage::BugReportBuilt(Ok("## A bug".into())));
    assert_eq!(format!("{effects:?}"), "[CopyToClipboard(\"## A bug\")]");
}

/// Returns a dashboard whose matrix has only made-up shipped results.
pub fn with_a_shipped_matrix() -> TestDashboard {
    let mut matrix = CapabilityMatrix::from_runs(&[]);
    let agent_versions = matrix
        .cells
        .iter()
        .map(|cell| (cell.agent, "1.2.3".to_owned()));
    matrix.shipped = Some(ShippedVersions {
        beacon: "0f3a369".into(),
        agent_versions: agent_versions.collect(),
    });
    let levels = [
        CaptureLevel::Whole,
        CaptureLevel::Partly,
        CaptureLevel::Missing,
        CaptureLevel::NotSent,
    ];
    for (cell, status) in matrix.cells.iter_mut().zip(levels.into_iter().cycle()) {
        let gaps = Default::default();
        cell.shipped = Some(ShippedCell { status, gaps });
    }
    let mut dashboard = TestDashboard::ready();
    dashboard.press("4");
    dashboard.send(DashboardMessage::MatrixLoaded(Ok(matrix)));
    dashboard
}

#[test]
fn the_matrix_marks_shipped_results_and_scrolls_to_every_agent() {
    let mut dashboard = with_a_shipped_matrix();
    let screen = dashboard.screen_text(80, 24);
    for text in [
        "not your build",
        "claude 1.2.3",
        "yes*",
        "* = shipped result",
    ] {
        assert!(screen.contains(text), "{text}:\n{screen}");
    }
    dashboard.press(&["l"; 20].join(" "));
    assert!(dashboard.screen_text(80, 24).contains("copilot"));
}
