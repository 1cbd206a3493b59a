//! Building, watching, the palette, the mouse, and following the disk.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{Dashboard, samples};
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::UserError;
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::events::BatchPlanSummary;
use crate::engine::events::{JobId, LiveLogBuffer, RunEvent};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::format::coverage::{ChangedLineRange, CoverageSummary};
use crate::store::verdict::{ObservedGap, VerdictOutcome};
use crate::tui::keys::Keymap;
use crate::tui::message::{BatchConclusion, DashboardMessage};
use crate::tui::settings::DashboardSettings;
use crate::tui::state::{DashboardScreen, DashboardTask, RunScreenPane};

pub fn asked_for_the_collectors_command() -> Dashboard {
    let mut dashboard = Dashboard::ready();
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

pub fn after_a_compile_error() -> Dashboard {
    let mut dashboard = Dashboard::ready();
    dashboard.press("w");
    let problem =
        UserError::new("Beacon does not compile:\nexporter/writer.go:12:2: undefined: limit")
            .with_fix("correct that");
    dashboard.send(DashboardMessage::RequestFinished(Some(problem)));
    dashboard
}

/// A round of one passing run, which ends in this conclusion.
fn after_a_round(
    keys: &str,
    fixed_gaps: Vec<ObservedGap>,
    conclusion: BatchConclusion,
) -> Dashboard {
    let (mut dashboard, mut run, job) =
        (Dashboard::ready(), Box::new(samples::judged(0)), JobId(0));
    run.verdict.fixed_gaps = fixed_gaps;
    dashboard.press(keys);
    dashboard.send(DashboardMessage::BatchPlanned(BatchPlanSummary::default()));
    dashboard.hear(RunEvent::Queued {
        job,
        scenario: "s01-hello".into(),
        agent: Default::default(),
        via: Default::default(),
    });
    dashboard.hear(RunEvent::Started {
        job,
        dir: run.dir.clone(),
    });
    dashboard.hear(RunEvent::Finished { job, run });
    dashboard.hear(RunEvent::Ended { problem: None });
    dashboard.send(DashboardMessage::BatchConcluded(conclusion.into()));
    dashboard.send(DashboardMessage::RequestFinished(None));
    dashboard
}

pub fn with_a_fixed_gap() -> Dashboard {
    let mut changes = samples::diff();
    changes.scenarios.truncate(1);
    changes.scenarios[0].after.dir = samples::judged(0).dir.display().to_string();
    changes.scenarios[0]
        .changes
        .retain(|change| change.direction == crate::analysis::diff::ChangeDirection::Improvement);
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

pub fn with_coverage() -> Dashboard {
    let stretch = ChangedLineRange {
        file: "exporter/codex.go".into(),
        lines: Some([7, 8]),
        function: Some("name".into()),
        why: None,
    };
    let not_exercised = vec![stretch.clone()];
    let summary = CoverageSummary {
        base: Some("0f3a369".into()),
        changed_lines: 3,
        exercised_lines: 1,
        not_exercised,
        ..CoverageSummary::default()
    };
    let sources = vec![crate::engine::events::UncoveredSource {
        range: stretch,
        lines: vec!["\tif isCodex {".to_owned(), "\t\treturn tool".to_owned()],
    }];
    let exercise = ChangeCoverageReport {
        coverage: Some(summary),
        ..ChangeCoverageReport::default()
    };
    after_a_round(
        "C",
        Vec::new(),
        BatchConclusion {
            change_coverage: exercise,
            uncovered_sources: sources,
            ..BatchConclusion::default()
        },
    )
}

pub fn gaps() -> DashboardMessage {
    let gap = |(id, state): (&str, GapStatus)| GapListEntry {
        id: id.into(),
        reason: Some("Something is logged without its name.".into()),
        scenario: Some("s02-bash".into()),
        file: None,
        state,
        run: None,
        beacon: Some("0f3a369+".into()),
        is_current: true,
    };
    DashboardMessage::GapsLoaded(Ok([
        ("long-command-cut", GapStatus::Occurred),
        ("mcp-names-empty", GapStatus::Fixed),
    ]
    .map(gap)
    .into()))
}

fn config(dashboard: &Dashboard, change: impl FnOnce(&mut DashboardSettings)) -> DashboardMessage {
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
    let mut dashboard = asked_for_the_collectors_command();
    assert!(
        dashboard
            .press("enter")
            .contains("CollectorCommand(\"cd collector-builder && builder --config")
    );
    let saved = config(&dashboard, |settings| {
        settings.environment.choices.collector_build_command = Some("make".into())
    });
    assert!(format!("{:?}", dashboard.send(saved)).contains("PlanBatch(Watch([]))"));

    let mut dashboard = asked_for_the_collectors_command();
    assert_eq!(
        dashboard.press("ctrl-u enter"),
        "[StartWork(PlanBatch(Watch([])))]"
    );
}

#[test]
fn a_round_takes_no_key_and_leaves_the_dashboard_idle() {
    let mut dashboard = after_a_compile_error();
    dashboard.shows("exporter/writer.go:12:2: undefined: limit");
    assert!(dashboard.state.active_dialog().is_none() && !dashboard.state.is_animated());
    dashboard.send(DashboardMessage::RequestStarted(Some(
        DashboardTask::Round(2),
    )));
    dashboard.shows("Progress round 2");
    with_a_fixed_gap().shows("↑ better");
}

#[test]
fn a_new_config_holds_at_once_and_leaves_the_users_own_choices() {
    let mut dashboard = with_a_fixed_gap();
    dashboard.state.environment.choices.modes = vec![crate::format::record::CollectionMode::System];
    let edited = config(&dashboard, |settings| {
        settings.environment.choices.beacon = Some("v1.2.2".to_owned().into())
    });
    assert!(
        format!("{:?}", dashboard.send(edited)).contains("PlanBatch(Watch([]))"),
        "the watch starts anew"
    );
    dashboard.shows("v1.2.2");
    dashboard.shows("system");
}

#[test]
fn the_build_key_runs_the_last_batch_again_or_the_selected_scenario() {
    assert!(
        Dashboard::ended()
            .press("B")
            .contains(r#"BuildThenRun(Scenarios(["s01-hello", "s02-bash", "s03-wide"]))"#)
    );
    assert!(
        Dashboard::ended()
            .press("h h B")
            .contains(r#"BuildThenRun(Scenarios(["s02-bash"]))"#)
    );
}

#[test]
fn the_palette_finds_a_command_by_its_words_or_its_letters() {
    assert!(
        Dashboard::ready()
            .press(": c h a n g e d space b r a n c h enter")
            .contains("PlanBatch(ChangedScenarios)")
    );
    assert!(
        Dashboard::ready()
            .press(": b i s c t enter enter")
            .contains(r#"Bisect { good: "main", bad: "HEAD""#)
    );
    assert!(
        Dashboard::ended()
            .press(": e x p o r t enter enter")
            .contains("s02-bash-now.tar.gz")
    );
}

#[test]
fn all_panes_have_one_selection() {
    let mut dashboard = Dashboard::ended();
    assert_eq!(dashboard.screen(160, 45).matches('▌').count(), 1);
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
fn a_failure_shows_its_three_values_at_80_by_24() {
    let screen = Dashboard::ended().screen(80, 24);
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
fn half_a_batch_has_no_markdown() {
    assert_eq!(Dashboard::running().press("M"), "[]");
    assert!(Dashboard::ended().press("M").contains("capture.command"));
}

#[test]
fn the_log_of_a_running_job_is_listed_again_as_it_grows() {
    let (mut dashboard, log) = (Dashboard::running(), Some(LiveLogBuffer::default()));
    let logged = || RunEvent::Logged {
        job: JobId(0),
        tally: samples::tally(1),
        log: log.clone(),
    };
    dashboard.hear(logged());
    assert!(dashboard.press("g L").contains("live_log: Some"));
    assert!(format!("{:?}", dashboard.hear(logged())).contains("Index"));
}

#[test]
fn a_click_folds_a_node_and_changes_the_screen() {
    let mut dashboard = Dashboard::ended();
    let mut click = |text: &str| {
        let screen = dashboard.screen(160, 45);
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
            dashboard.screen(160, 45),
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
    let mut dashboard = Dashboard::ready();
    dashboard.press("2");
    dashboard.shows("FAIL was PASS");
    let mut again = samples::listed("s01-hello", "new", 40, VerdictOutcome::Fail);
    again.name += "-again";
    dashboard.send(DashboardMessage::HistoryEntryLoaded(again.into()));
    dashboard.shows("FAIL flaky");
}

#[test]
fn a_scenario_that_failed_by_one_path_does_not_read_as_passed() {
    use crate::store::verdict::VerdictOutcome::{Fail, Pass};
    let mut dashboard = Dashboard::ready();
    let runs = [(50, Pass), (40, Fail)]
        .map(|(second, outcome)| samples::listed("s03-wide", "new", second, outcome));
    dashboard.send(DashboardMessage::HistoryLoaded(Ok(runs.into())));
    let screen = dashboard.screen(80, 24);
    assert!(
        screen
            .lines()
            .any(|line| line.contains("s03-wide") && line.contains("FAIL")),
        "{screen}"
    );
}

#[test]
fn a_filter_that_matches_nothing_watches_nothing() {
    assert_eq!(Dashboard::ready().press("/ z z z enter w"), "[]");
}
