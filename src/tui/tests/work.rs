//! Tests of building and watching Beacon, the command palette, the mouse, and how the dashboard
//! follows changes on disk.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{TestDashboard, samples};
use crate::agent::AgentName;
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::UserError;
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::events::BatchPlanSummary;
use crate::engine::events::{JobId, LiveLogBuffer, RunEvent};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::format::coverage::{ChangedLineRange, CoverageSummary};
use crate::format::scenario::gap_triage::{GapOwner, GapSeverity, GapTriage};
use crate::store::verdict::{ObservedGap, VerdictOutcome};
use crate::tui::keys::Keymap;
use crate::tui::message::{BatchConclusion, DashboardMessage};
use crate::tui::settings::DashboardSettings;
use crate::tui::state::{DashboardScreen, DashboardTask, RunScreenPane};

/// Returns a dashboard that must ask how to build Beacon's collector before watch mode can start.
pub fn asking_for_collector_command() -> TestDashboard {
    let mut dashboard = TestDashboard::ready();
    let lines = vec![
        "cd collector-builder".to_owned(),
        "builder --config builder.yaml".to_owned(),
    ];
    dashboard.state.setup.collector_instructions = Some(CollectorBuildInstructions {
        location: Some(("AGENTS.md", 90)),
        lines,
    });
    assert_eq!(dashboard.press("w"), "[]");
    dashboard
}

/// Returns a dashboard in watch mode whose first round could not compile Beacon.
pub fn after_a_compile_error() -> TestDashboard {
    let mut dashboard = TestDashboard::ready();
    dashboard.press("w");
    let error =
        UserError::new("Beacon does not compile:\nexporter/writer.go:12:2: undefined: limit")
            .with_fix("correct that");
    dashboard.send(DashboardMessage::RequestFinished(Some(error)));
    dashboard
}

/// Presses `keys` to start a request, and plays it through with one run that passes.
fn after_a_round(
    keys: &str,
    fixed_gaps: Vec<ObservedGap>,
    conclusion: BatchConclusion,
) -> TestDashboard {
    let (mut dashboard, mut run, job) = (
        TestDashboard::ready(),
        Box::new(samples::judged_run(0)),
        JobId(0),
    );
    run.verdict.fixed_gaps = fixed_gaps;
    dashboard.press(keys);
    dashboard.send(DashboardMessage::BatchPlanned(BatchPlanSummary::default()));
    dashboard.send_run_event(RunEvent::Queued {
        job,
        scenario: "s01-hello".into(),
        agent: Default::default(),
        via: Default::default(),
    });
    dashboard.send_run_event(RunEvent::Started {
        job,
        dir: run.dir.clone(),
    });
    dashboard.send_run_event(RunEvent::Finished { job, run });
    dashboard.send_run_event(RunEvent::Ended { problem: None });
    dashboard.send(DashboardMessage::BatchConcluded(conclusion.into()));
    dashboard.send(DashboardMessage::RequestFinished(None));
    dashboard
}

/// Returns a dashboard in watch mode whose last round fixed a known gap and improved a rule.
pub fn with_a_fixed_gap() -> TestDashboard {
    let mut changes = samples::diff();
    changes.scenarios.truncate(1);
    changes.scenarios[0].after.dir = samples::judged_run(0).dir.display().to_string();
    changes.scenarios[0].changes.retain(|change| {
        change.key.direction == crate::analysis::diff::ChangeDirection::Improvement
    });
    let gap = ObservedGap {
        id: "mcp-names-empty".into(),
        reason: String::new(),
        evidence: Vec::new(),
    };
    after_a_round(
        "w",
        vec![gap],
        BatchConclusion {
            changes_since_last_run: Some(changes),
            ..BatchConclusion::default()
        },
    )
}

/// Returns a dashboard that shows the Coverage page, with two changed lines that did not run.
pub fn with_coverage() -> TestDashboard {
    let range = ChangedLineRange {
        file: "exporter/codex.go".into(),
        lines: Some([7, 8]),
        line_count: 2,
        function: Some("name".into()),
        why: None,
    };
    let not_exercised = vec![range.clone()];
    let summary = CoverageSummary {
        base: Some("0f3a369".into()),
        changed_lines: 3,
        exercised_lines: 1,
        not_exercised,
        ..CoverageSummary::default()
    };
    let sources = vec![crate::engine::events::UncoveredSource {
        range,
        lines: vec!["\tif isCodex {".to_owned(), "\t\treturn tool".to_owned()],
    }];
    let change_coverage = ChangeCoverageReport {
        coverage: Some(summary),
        ..ChangeCoverageReport::default()
    };
    after_a_round(
        "C",
        Vec::new(),
        BatchConclusion {
            change_coverage,
            uncovered_sources: sources,
            ..BatchConclusion::default()
        },
    )
}

/// Returns three known gaps. The first two are one fault, of which one agent's gap is fixed.
pub fn gaps_loaded_message() -> DashboardMessage {
    let gap = |id: &str, fault: &str, severity, agent: &str, state| GapListEntry {
        id: id.into(),
        triage: Some(GapTriage {
            severity,
            owner: GapOwner::Beacon,
            fault: fault.into(),
        }),
        agents: vec![AgentName::parse_known(agent).unwrap()],
        reason: Some("Something is logged without its name.".into()),
        scenario: Some("s02-bash".into()),
        state,
        beacon: Some("0f3a369+".into()),
        is_current: true,
        ..GapListEntry::default()
    };
    let mut gaps = vec![
        gap(
            "mcp-names-empty",
            "mcp-names",
            GapSeverity::High,
            "claude",
            GapStatus::Fixed,
        ),
        gap(
            "codex-mcp-names",
            "mcp-names",
            GapSeverity::High,
            "codex",
            GapStatus::Occurred,
        ),
        gap(
            "long-command-cut",
            "long-command",
            GapSeverity::Low,
            "claude",
            GapStatus::Occurred,
        ),
    ];
    gaps[0].disables.insert("external-mcp-tool-call".into());
    DashboardMessage::GapsLoaded(Ok(gaps))
}

/// Returns the message for a config that equals the dashboard's defaults, except for `change`.
fn config_reloaded_message(
    dashboard: &TestDashboard,
    change: impl FnOnce(&mut DashboardSettings),
) -> DashboardMessage {
    let state = &dashboard.state;
    let (mut environment, options, theme) = (
        state.environment.clone(),
        state.options.clone(),
        state.theme.clone(),
    );
    environment.choices = state.defaults.choices.clone();
    let mut settings = DashboardSettings {
        environment,
        options,
        theme,
        mouse: false,
        keymap: Keymap::default(),
    };
    change(&mut settings);
    DashboardMessage::SettingsLoaded(Ok(settings.into()))
}

#[test]
fn the_collectors_command_is_asked_for_once_and_the_watch_then_starts() {
    let mut dashboard = asking_for_collector_command();
    assert!(
        dashboard
            .press("enter")
            .contains("CollectorCommand(\"cd collector-builder && builder --config")
    );
    let saved = config_reloaded_message(&dashboard, |settings| {
        settings.environment.choices.collector_build_command = Some("make".into())
    });
    assert!(format!("{:?}", dashboard.send(saved)).contains("StartRequest(Watch([]))"));

    let mut dashboard = asking_for_collector_command();
    assert_eq!(
        dashboard.press("ctrl-u enter"),
        "[StartWork(StartRequest(Watch([])))]"
    );
}

#[test]
fn a_watch_round_shows_its_result_without_a_dialog_and_leaves_the_dashboard_idle() {
    let mut dashboard = after_a_compile_error();
    dashboard.assert_shows("exporter/writer.go:12:2: undefined: limit");
    assert!(dashboard.state.active_dialog().is_none() && !dashboard.state.is_animated());
    dashboard.send(DashboardMessage::RequestStarted(Some(
        DashboardTask::Round(2),
    )));
    dashboard.assert_shows("Progress round 2");
    with_a_fixed_gap().assert_shows("↑ better");
}

#[test]
fn a_saved_config_applies_at_once_and_keeps_the_users_own_choices() {
    let mut dashboard = with_a_fixed_gap();
    dashboard.state.environment.choices.modes = vec![crate::format::record::CollectionMode::System];
    let edited = config_reloaded_message(&dashboard, |settings| {
        settings.environment.choices.beacon = Some("v1.2.2".to_owned().into())
    });
    assert!(
        format!("{:?}", dashboard.send(edited)).contains("StartRequest(Watch([]))"),
        "the watch starts anew"
    );
    dashboard.assert_shows("v1.2.2");
    dashboard.assert_shows("system");
}

#[test]
fn the_build_key_runs_the_last_batch_again_or_the_selected_scenario() {
    assert!(
        TestDashboard::ended()
            .press("B")
            .contains(r#"BuildThenRun(Scenarios(["s01-hello", "s02-bash", "s03-wide"]))"#)
    );
    assert!(
        TestDashboard::ended()
            .press("h h B")
            .contains(r#"BuildThenRun(Scenarios(["s02-bash"]))"#)
    );
}

#[test]
fn the_palette_finds_a_command_by_its_words_or_its_letters() {
    assert!(
        TestDashboard::ready()
            .press(": c h a n g e d space b r a n c h enter")
            .contains("StartRequest(ChangedScenarios)")
    );
    assert!(
        TestDashboard::ready()
            .press(": b i s c t enter enter")
            .contains(r#"Bisect { good: "main", bad: "HEAD""#)
    );
    assert!(
        TestDashboard::ended()
            .press(": e x p o r t enter enter")
            .contains("s02-bash-now.tar.gz")
    );
}

#[test]
fn all_panes_share_one_selection() {
    let mut dashboard = TestDashboard::ended();
    assert_eq!(dashboard.screen_text(160, 45).matches('▌').count(), 1);
    assert_eq!(dashboard.state.picker.selected().unwrap().id(), "s02-bash");
    assert!(
        dashboard
            .press("esc k t")
            .contains(r#"LoadTimeline("/runs/s01-hello-now")"#)
    );
    assert_eq!(
        dashboard.state.live_runs.selected_job().unwrap().scenario,
        "s01-hello"
    );
}

#[test]
fn a_failure_shows_its_did_sent_and_logged_values_at_80_by_24() {
    let screen = TestDashboard::ended().screen_text(80, 24);
    assert!(
        [
            "a logged command",
            "did    echo",
            "sent   echo",
            "logged echo"
        ]
        .iter()
        .all(|text| screen.contains(text)),
        "{screen}"
    );
}

#[test]
fn an_unfinished_batch_has_no_markdown_report() {
    assert_eq!(TestDashboard::running().press("M"), "[]");
    assert!(
        TestDashboard::ended()
            .press("M")
            .contains("capture.command")
    );
}

#[test]
fn the_log_of_a_running_job_is_listed_again_as_it_grows() {
    let (mut dashboard, log) = (TestDashboard::running(), Some(LiveLogBuffer::default()));
    let logged = || RunEvent::Logged {
        job: JobId(0),
        tally: samples::log_progress(1),
        log: log.clone(),
    };
    dashboard.send_run_event(logged());
    assert!(dashboard.press("g L").contains("live_log: Some"));
    assert!(format!("{:?}", dashboard.send_run_event(logged())).contains("IndexLog"));
}

#[test]
fn a_click_collapses_a_node_focuses_a_pane_or_switches_the_screen() {
    let mut dashboard = TestDashboard::ended();
    // Clicks on `text`, and returns the new screen text, the current screen and the focused pane.
    let mut click = |text: &str| {
        let screen = dashboard.screen_text(160, 45);
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(text))
            .unwrap();
        let column =
            unicode_width::UnicodeWidthStr::width(&line[..line.find(text).unwrap()]) as u16;
        let kind = MouseEventKind::Down(MouseButton::Left);
        dashboard.send(DashboardMessage::Mouse(MouseEvent {
            kind,
            column,
            row: row as u16,
            modifiers: KeyModifiers::NONE,
        }));
        (
            dashboard.screen_text(160, 45),
            dashboard.state.screen,
            dashboard.state.focus,
        )
    };
    assert!(!click("FAIL capture.command").0.contains("a logged command"));
    assert_eq!(click("Events").2, RunScreenPane::Events);
    assert_eq!(click("History").1, DashboardScreen::History);
}

#[test]
fn the_history_shows_flaky_runs_and_the_build_at_which_an_outcome_changed() {
    let mut dashboard = TestDashboard::ready();
    dashboard.press("2");
    dashboard.assert_shows("FAIL was PASS");
    let mut again = samples::history_entry("s01-hello", "new", 40, VerdictOutcome::Fail);
    again.name += "-again";
    dashboard.send(DashboardMessage::HistoryEntryLoaded(again.into()));
    dashboard.assert_shows("FAIL flaky");
}

#[test]
fn a_scenario_is_listed_as_failed_if_any_run_of_its_last_batch_failed() {
    use crate::store::verdict::VerdictOutcome::{Fail, Pass};
    let mut dashboard = TestDashboard::ready();
    let runs = [(50, Pass), (40, Fail)]
        .map(|(second, outcome)| samples::history_entry("s03-wide", "new", second, outcome));
    dashboard.send(DashboardMessage::HistoryLoaded(Ok(runs.into())));
    let screen = dashboard.screen_text(80, 24);
    assert!(
        screen
            .lines()
            .any(|line| line.contains("s03-wide") && line.contains("FAIL")),
        "{screen}"
    );
}

#[test]
fn a_filter_that_matches_nothing_watches_nothing() {
    assert_eq!(TestDashboard::ready().press("/ z z z enter w"), "[]");
}
