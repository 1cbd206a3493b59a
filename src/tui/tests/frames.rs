//! Tests of whole frames: snapshots of every screen, page and dialog, and properties that must hold
//! at any size and for any keys.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::style::{Color, Modifier};

use super::{TestDashboard, generated, lists, review, samples, work};
use crate::base::progress::ProgressUpdate;
use crate::engine::events::BatchPlanSummary;
use crate::store::SavedRun;
use crate::tui::keys::Keymap;
use crate::tui::message::DashboardMessage;
use crate::tui::state::{
    JobDisplayState, JsonViewerState, LogIndexEntry, LogJumpTarget, LogPageIndex,
};
use crate::tui::styling::{TerminalCapabilities, Theme};

/// Presses keys and then sends messages, such as the results of the work that the keys started.
fn press_then_send(
    mut dashboard: TestDashboard,
    keys: &str,
    messages: impl IntoIterator<Item = DashboardMessage>,
) -> TestDashboard {
    dashboard.press(keys);
    messages
        .into_iter()
        .for_each(|message| drop(dashboard.send(message)));
    dashboard
}

/// Returns the messages that fill a Log page with two lines, and its viewer with the second.
fn log_page_messages() -> [DashboardMessage; 2] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("meta.json"),
        r#"{"scenario": "s02-bash"}"#,
    )
    .unwrap();
    let mut run = SavedRun::open(folder.path()).unwrap();
    run.path = samples::judged_run(1).dir;
    let line = |(number, action): (usize, &str)| LogIndexEntry {
        run_index: 0,
        line_number: number,
        time: "15:04:05".into(),
        action: action.into(),
        summary: "echo 日本".into(),
    };
    let lines = [(11, "approval.allowed"), (12, "command.executed")]
        .map(line)
        .into();
    let viewer = JsonViewerState::new(
        samples::LOGGED_EVENT_LINE.into(),
        serde_json::from_str(samples::LOGGED_EVENT_LINE),
        &LogJumpTarget {
            field: Some("command.command".into()),
            ..LogJumpTarget::at_line(12)
        },
    );
    [
        DashboardMessage::LogIndexed(Ok(LogPageIndex {
            runs: vec![run],
            lines,
            total_lines: 2,
        })),
        DashboardMessage::LogLineLoaded(Ok(viewer)),
    ]
}

/// Returns a dashboard in each state that is worth drawing, with the name of its snapshots.
fn scenes() -> Vec<(&'static str, TestDashboard)> {
    let download = || ProgressUpdate::Transfer {
        what: "Claude Code".into(),
        done: 30_000_000,
        total: Some(80_000_000),
    };
    let paid_plan = BatchPlanSummary {
        run_count: 3,
        max_cost_usd: Some(3.0),
        setup_description: "native · live".into(),
        ..BatchPlanSummary::default()
    };
    let preview = DashboardMessage::VerdictPreviewLoaded(Box::new(
        JobDisplayState::from_saved_run(samples::judged_run(1)),
    ));
    vec![
        ("first_frame", TestDashboard::blank()),
        ("first_launch", TestDashboard::ready()),
        (
            "broken_scenario",
            press_then_send(
                TestDashboard::ready(),
                "g",
                [DashboardMessage::SuiteLoaded(Ok(
                    samples::suite_with_broken_file(),
                ))],
            ),
        ),
        (
            "fixing",
            press_then_send(
                TestDashboard::ready(),
                "f y",
                [DashboardMessage::RepairProgress(download())],
            ),
        ),
        (
            "preparing",
            press_then_send(
                TestDashboard::ready(),
                "enter",
                [DashboardMessage::PreparationProgress(download())],
            ),
        ),
        (
            "cost",
            press_then_send(
                TestDashboard::ready(),
                "a",
                [DashboardMessage::BatchPlanned(paid_plan)],
            ),
        ),
        ("running", TestDashboard::running()),
        ("failed", TestDashboard::ended()),
        (
            "evidence",
            press_then_send(TestDashboard::ended(), "j j enter", log_page_messages()),
        ),
        (
            "timeline",
            press_then_send(
                TestDashboard::ended(),
                "t",
                [DashboardMessage::TimelineLoaded(Ok(samples::timeline()))],
            ),
        ),
        (
            "history",
            press_then_send(TestDashboard::ready(), "2 space k", [preview]),
        ),
        (
            "diff",
            press_then_send(
                TestDashboard::ready(),
                "2 B G d",
                [DashboardMessage::DiffLoaded(Ok(samples::diff()))],
            ),
        ),
        (
            "rules",
            press_then_send(
                TestDashboard::ready(),
                "5 a",
                [generated::rules_finished_message()],
            ),
        ),
        (
            "fixtures",
            press_then_send(
                press_then_send(
                    TestDashboard::ready(),
                    "5 a",
                    [generated::rules_finished_message()],
                ),
                "enter",
                [],
            ),
        ),
        (
            "explore",
            press_then_send(
                TestDashboard::ready(),
                "6 a",
                [generated::exploration_progress_message()],
            ),
        ),
        (
            "settings",
            press_then_send(TestDashboard::ready(), "s tab tab", []),
        ),
        ("help", press_then_send(TestDashboard::ready(), "?", [])),
        (
            "palette",
            press_then_send(TestDashboard::ended(), ": m a r k d", []),
        ),
        ("collector_command", work::asking_for_collector_command()),
        ("compile_error", work::after_a_compile_error()),
        ("fixed_gap", work::with_a_fixed_gap()),
        (
            "gaps",
            press_then_send(TestDashboard::ready(), "7", [work::gaps_loaded_message()]),
        ),
        (
            "folded",
            press_then_send(lists::with_a_mixed_suite(), "G", []),
        ),
        (
            "review_empty",
            press_then_send(TestDashboard::ready(), "8", []),
        ),
        ("review", review::reviewing("j j")),
        ("review_again", review::reviewing("V")),
        ("review_values", review::reviewing("enter")),
        ("review_source", review::reviewing("j j j enter")),
        ("coverage", work::with_coverage()),
        (
            "over_time",
            press_then_send(TestDashboard::running(), "tab o", []),
        ),
        (
            "doctor",
            press_then_send(TestDashboard::ready(), "shift-tab", []),
        ),
        ("matrix", lists::with_a_shipped_matrix()),
    ]
}

#[test]
fn every_scene_matches_its_snapshots() {
    for (name, dashboard) in scenes() {
        let has_small_snapshot =
            ["running", "failed", "evidence", "history", "diff"].contains(&name);
        for (width, height) in [(80, 24), (160, 45), (50, 12)]
            .into_iter()
            .take(if has_small_snapshot { 3 } else { 2 })
        {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{name}_{width}x{height}"), dashboard.screen_text(width, height));
            });
        }
    }
}

#[test]
fn the_footer_has_the_keys_of_each_pane() {
    let mut dashboard = TestDashboard::ended();
    let footers = [(); 5].map(|()| {
        dashboard.press("tab");
        dashboard
            .screen_text(80, 24)
            .lines()
            .last()
            .unwrap()
            .to_owned()
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("footers", footers.join("\n"));
    });
}

#[test]
fn every_scene_draws_at_every_size_down_to_nothing() {
    for (_, dashboard) in scenes() {
        for width in [0, 1, 2, 3, 4, 5, 12, 70, 150] {
            for height in [0, 1, 2, 3, 5, 7, 18] {
                assert_eq!(
                    dashboard.draw_frame(width, height).content.len(),
                    usize::from(width * height)
                );
            }
        }
    }
}

#[test]
fn no_part_of_an_escape_sequence_reaches_the_screen() {
    for (name, dashboard) in scenes() {
        let screen = dashboard.screen_text(200, 50).replace("\\u001b[31m", "");
        assert!(
            !screen.contains("[31m")
                && !screen.contains("title")
                && !screen.contains(['\x1b', '\t', '\r']),
            "{name}"
        );
    }
}

#[test]
fn without_colour_the_selection_is_a_marker_and_reverse_video() {
    let mut dashboard = TestDashboard::ended();
    dashboard.state.theme = Theme::load_shipped(Theme::NO_COLOUR).unwrap().unwrap();
    let frame = dashboard.draw_frame(80, 24);
    assert!(
        frame
            .content
            .iter()
            .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
    );
    let marked = frame
        .content
        .windows(2)
        .filter(|pair| pair[0].symbol() == "▌" && pair[1].modifier.contains(Modifier::REVERSED));
    assert_eq!(marked.count(), 1);
}

#[test]
fn every_glyph_has_an_ascii_fallback_and_the_linux_console_gets_named_colours() {
    for (name, mut dashboard) in scenes() {
        dashboard.state.theme = Theme::load_shipped("dark").unwrap().unwrap();
        dashboard.state.theme.is_ascii_only = true;
        let screen = dashboard
            .screen_text(200, 50)
            .replace(['日', '本', '語', '👩', '👧', '\u{200d}'], "");
        assert!(screen.is_ascii(), "{name}:\n{screen}");
        dashboard.state.terminal_support =
            TerminalCapabilities::detect(|name| (name == "TERM").then(|| "linux".into()));
        let is_named = |colour| !matches!(colour, Color::Rgb(..) | Color::Indexed(_));
        assert!(
            dashboard
                .draw_frame(80, 24)
                .content
                .iter()
                .all(|cell| cell.symbol().is_ascii() && is_named(cell.fg) && is_named(cell.bg))
        );
    }
}

/// Returns the name of the first key of every command that has one.
fn all_keys() -> Vec<String> {
    let keys = Keymap::default();
    keys.scopes()
        .into_iter()
        .flat_map(|scope| keys.bindings_in_scope(scope))
        .filter_map(|binding| binding.key_names().into_iter().next())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]
    #[test]
    fn random_keys_at_any_size_never_panic_and_start_a_paid_batch_only_on_y(
        steps in prop::collection::vec((prop::sample::select(all_keys()), 0_u16..100, 0_u16..26), 25),
    ) {
        for (_, mut dashboard) in scenes() {
            for (key, width, height) in &steps {
                prop_assert!(!dashboard.press(key).contains("ControlBatch(Start)") || key == "y");
                dashboard.draw_frame(*width, *height);
            }
        }
    }
}
