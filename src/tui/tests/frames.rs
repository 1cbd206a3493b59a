//! Whole frames, as snapshots and at every size.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::style::{Color, Modifier};

use super::{Dashboard, generated, samples, work};
use crate::base::progress::ProgressUpdate;
use crate::engine::events::BatchPlanSummary;
use crate::store::SavedRun;
use crate::tui::keys::Keymap;
use crate::tui::message::DashboardMessage;
use crate::tui::state::{
    JobDisplayState, JsonViewerState, LogIndexEntry, LogJumpTarget, LogPageIndex,
};
use crate::tui::styling::{TerminalCapabilities, Theme};

fn after(
    mut dashboard: Dashboard,
    keys: &str,
    news: impl IntoIterator<Item = DashboardMessage>,
) -> Dashboard {
    dashboard.press(keys);
    news.into_iter()
        .for_each(|message| drop(dashboard.send(message)));
    dashboard
}

fn log() -> [DashboardMessage; 2] {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("meta.json"),
        r#"{"scenario": "s02-bash"}"#,
    )
    .unwrap();
    let mut run = SavedRun::open(folder.path()).unwrap();
    run.path = samples::judged(1).dir;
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
    let record = JsonViewerState::new(
        samples::EVENT.into(),
        serde_json::from_str(samples::EVENT),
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
        DashboardMessage::LogLineLoaded(Ok(record)),
    ]
}

fn scenes() -> Vec<(&'static str, Dashboard)> {
    let download = || ProgressUpdate::Transfer {
        what: "Claude Code".into(),
        done: 30_000_000,
        total: Some(80_000_000),
    };
    let paid = BatchPlanSummary {
        run_count: 3,
        max_cost_usd: Some(3.0),
        setup_description: "native · live".into(),
        ..BatchPlanSummary::default()
    };
    let peek = DashboardMessage::VerdictPreviewLoaded(Box::new(JobDisplayState::from_saved_run(
        samples::judged(1),
    )));
    vec![
        ("first_frame", Dashboard::blank()),
        ("first_launch", Dashboard::ready()),
        (
            "broken_scenario",
            after(
                Dashboard::ready(),
                "g",
                [DashboardMessage::SuiteLoaded(Ok(
                    samples::suite_with_broken_file(),
                ))],
            ),
        ),
        (
            "fixing",
            after(
                Dashboard::ready(),
                "f y",
                [DashboardMessage::RepairProgress(download())],
            ),
        ),
        (
            "preparing",
            after(
                Dashboard::ready(),
                "enter",
                [DashboardMessage::PreparationProgress(download())],
            ),
        ),
        (
            "cost",
            after(
                Dashboard::ready(),
                "a",
                [DashboardMessage::BatchPlanned(paid)],
            ),
        ),
        ("running", Dashboard::running()),
        ("failed", Dashboard::ended()),
        ("evidence", after(Dashboard::ended(), "j j enter", log())),
        (
            "timeline",
            after(
                Dashboard::ended(),
                "t",
                [DashboardMessage::TimelineLoaded(Ok(samples::timeline()))],
            ),
        ),
        ("history", after(Dashboard::ready(), "2 space k", [peek])),
        (
            "diff",
            after(
                Dashboard::ready(),
                "2 B G d",
                [DashboardMessage::DiffLoaded(Ok(samples::diff()))],
            ),
        ),
        (
            "rules",
            after(Dashboard::ready(), "5 a", [generated::acted_out()]),
        ),
        (
            "fixtures",
            after(
                after(Dashboard::ready(), "5 a", [generated::acted_out()]),
                "enter",
                [],
            ),
        ),
        (
            "explore",
            after(Dashboard::ready(), "6 a", [generated::found()]),
        ),
        ("settings", after(Dashboard::ready(), "s tab tab", [])),
        ("help", after(Dashboard::ready(), "?", [])),
        ("palette", after(Dashboard::ended(), ": m a r k d", [])),
        (
            "collector_command",
            work::asked_for_the_collectors_command(),
        ),
        ("compile_error", work::after_a_compile_error()),
        ("fixed_gap", work::with_a_fixed_gap()),
        ("gaps", after(Dashboard::ready(), "7", [work::gaps()])),
        ("coverage", work::with_coverage()),
        ("over_time", after(Dashboard::running(), "tab o", [])),
        ("doctor", after(Dashboard::ready(), "shift-tab", [])),
        ("matrix", after(Dashboard::ready(), "4", [])),
    ]
}

#[test]
fn snapshots() {
    for (name, dashboard) in scenes() {
        let everywhere = ["running", "failed", "evidence", "history", "diff"].contains(&name);
        for (width, height) in [(80, 24), (160, 45), (50, 12)]
            .into_iter()
            .take(if everywhere { 3 } else { 2 })
        {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{name}_{width}x{height}"), dashboard.screen(width, height));
            });
        }
    }
}

#[test]
fn the_footer_has_the_keys_of_each_pane() {
    let mut dashboard = Dashboard::ended();
    let footers = [(); 5].map(|()| {
        dashboard.press("tab");
        dashboard.screen(80, 24).lines().last().unwrap().to_owned()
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
                    dashboard.frame(width, height).content.len(),
                    usize::from(width * height)
                );
            }
        }
    }
}

#[test]
fn no_escape_sequence_leaves_a_trace() {
    for (name, dashboard) in scenes() {
        let screen = dashboard.screen(200, 50).replace("\\u001b[31m", "");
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
    let mut dashboard = Dashboard::ended();
    dashboard.state.theme = Theme::load_shipped(Theme::NO_COLOUR).unwrap().unwrap();
    let frame = dashboard.frame(80, 24);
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
fn each_glyph_of_ours_has_an_ascii_stand_in_and_a_console_gets_named_colours() {
    for (name, mut dashboard) in scenes() {
        dashboard.state.theme = Theme::load_shipped("dark").unwrap().unwrap();
        dashboard.state.theme.is_ascii_only = true;
        let screen = dashboard
            .screen(200, 50)
            .replace(['日', '本', '語', '👩', '👧', '\u{200d}'], "");
        assert!(screen.is_ascii(), "{name}:\n{screen}");
        dashboard.state.terminal_support =
            TerminalCapabilities::detect(|name| (name == "TERM").then(|| "linux".into()));
        let is_named = |colour| !matches!(colour, Color::Rgb(..) | Color::Indexed(_));
        assert!(
            dashboard
                .frame(80, 24)
                .content
                .iter()
                .all(|cell| cell.symbol().is_ascii() && is_named(cell.fg) && is_named(cell.bg))
        );
    }
}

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
    fn no_keys_at_any_size_can_crash_it_or_spend_without_a_y(
        steps in prop::collection::vec((prop::sample::select(all_keys()), 0_u16..100, 0_u16..26), 25),
    ) {
        for (_, mut dashboard) in scenes() {
            for (key, width, height) in &steps {
                prop_assert!(!dashboard.press(key).contains("ControlBatch(Start)") || key == "y");
                dashboard.frame(*width, *height);
            }
        }
    }
}
