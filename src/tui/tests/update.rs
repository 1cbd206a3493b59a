//! Tests of how keys and messages change the dashboard's state, and which effects they ask for.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::{TestDashboard, samples};
use crate::base::error::UserError;
use crate::base::progress::ProgressUpdate;
use crate::engine::doctor::DoctorFix;
use crate::engine::events::BatchPlanSummary;
use crate::engine::events::{JobId, RunEvent, SessionActivity, SessionTotals};
use crate::format::record::ProviderKind;
use crate::store::meta::ModelKind;
use crate::store::verdict::VerdictOutcome;
use crate::tui::message::{DashboardEffect, DashboardExit, DashboardMessage};
use crate::tui::state::{DashboardScreen, RunScreenPane, VerdictNodeSegment};

/// Asserts that the `Debug` text of some effects contains `expected`.
#[track_caller]
fn assert_effects_contain(effects: &str, expected: &str) {
    assert!(effects.contains(expected), "{expected} is not in {effects}");
}

/// Returns the plan of a batch whose cost must be rounded up to $3.01.
fn paid_plan() -> DashboardMessage {
    DashboardMessage::BatchPlanned(BatchPlanSummary {
        run_count: 3,
        max_cost_usd: Some(3.001),
        ..BatchPlanSummary::default()
    })
}

#[test]
fn enter_runs_the_marked_scenarios_or_else_the_selected_one() {
    assert_effects_contain(
        &TestDashboard::ready().press("j enter"),
        r#"Scenarios(["s02-bash"])"#,
    );
    assert_effects_contain(
        &TestDashboard::ready().press("space j space enter"),
        r#"Scenarios(["s01-hello", "s03-wide"])"#,
    );
    assert_effects_contain(
        &TestDashboard::ready().press("/ W I D enter a"),
        r#"Scenarios(["s03-wide"])"#,
    );
    assert_effects_contain(
        &TestDashboard::ready().press("F"),
        r#"RunAgain { scenario_ids: ["s02-bash"]"#,
    );
    assert_eq!(TestDashboard::running().press("a"), "[]");
}

#[test]
fn typed_and_pasted_letters_are_never_commands() {
    let mut dashboard = TestDashboard::ready();
    assert!(
        dashboard
            .send(DashboardMessage::Paste("q\na".into()))
            .is_empty()
    );
    assert_eq!(dashboard.press("/ q a"), "[]");
    assert!(
        dashboard
            .send(DashboardMessage::Paste("q\r\x1b[31m".into()))
            .is_empty()
    );
    assert_eq!(dashboard.state.picker.filter.text(), "qaq");
    dashboard.assert_shows("No scenario matches.");
    dashboard.press("esc");
    assert_eq!(dashboard.state.picker.visible_items().len(), 3);
}

#[test]
fn releasing_a_key_does_nothing() {
    let release = KeyEvent::new_with_kind(
        KeyCode::Char('q'),
        KeyModifiers::NONE,
        KeyEventKind::Release,
    );
    assert!(
        TestDashboard::ready()
            .send(DashboardMessage::Key(release))
            .is_empty()
    );
}

#[test]
fn a_paid_batch_starts_only_on_a_y_pressed_after_its_cost_is_shown() {
    let mut dashboard = TestDashboard::ended();
    dashboard.press("a h /");
    assert!(dashboard.send(paid_plan()).is_empty());
    assert_eq!(
        dashboard.press("y enter enter"),
        "[]",
        "a y typed into the filter, and Enter twice"
    );
    dashboard.assert_shows("3 runs can cost at most $3.01.");
    assert_eq!(
        dashboard.press("esc"),
        "[StartWork(ControlBatch(CancelAll))]"
    );
    dashboard.send(DashboardMessage::RequestFinished(None));
    assert_eq!(
        dashboard.state.live_runs.jobs.len(),
        3,
        "the last batch is still shown"
    );

    dashboard.press("esc a");
    dashboard.send(paid_plan());
    assert_eq!(dashboard.press("y"), "[StartWork(ControlBatch(Start))]");
}

#[test]
fn a_plan_that_arrives_after_cancelling_is_not_started() {
    let mut dashboard = TestDashboard::ready();
    assert_effects_contain(&dashboard.press("enter x"), "CancelAll");
    assert!(
        dashboard
            .send(DashboardMessage::BatchPlanned(BatchPlanSummary::default()))
            .is_empty()
    );
}

#[test]
fn quitting_during_a_batch_asks_and_then_waits_for_the_guests() {
    let mut dashboard = TestDashboard::running();
    assert_eq!(dashboard.press("q esc"), "[]");
    assert_eq!(
        dashboard.press("q y"),
        "[StartWork(ControlBatch(CancelAll))]"
    );
    let effects = dashboard.send_run_event(RunEvent::Ended { problem: None });
    assert!(matches!(
        effects[..],
        [DashboardEffect::Exit(DashboardExit {
            code: 0,
            forced: false
        })]
    ));
}

#[test]
fn ctrl_c_cancels_from_anywhere_and_a_second_one_forces() {
    for keys in ["?", "s", "h /", "q", "2 D", "f y"] {
        let mut dashboard = TestDashboard::running();
        dashboard.press(keys);
        assert_eq!(
            dashboard.press("ctrl-c"),
            "[StartWork(ControlBatch(CancelAll))]",
            "after {keys}"
        );
        assert_effects_contain(&dashboard.press("ctrl-c"), "code: 130, forced: true");
    }
}

#[test]
fn a_closed_terminal_that_is_noticed_twice_still_waits_for_the_guests() {
    let mut dashboard = TestDashboard::running();
    let effects =
        [(); 2].map(|()| dashboard.send(DashboardMessage::Terminate(DashboardExit::SIGHUP_CODE)));
    assert!(
        !effects
            .iter()
            .flatten()
            .any(|effect| matches!(effect, DashboardEffect::Exit(_)))
    );
}

#[test]
fn one_run_can_be_cancelled_alone() {
    assert_eq!(
        TestDashboard::running().press("G x"),
        "[StartWork(ControlBatch(Cancel(JobId(2))))]"
    );
}

#[test]
fn a_flood_of_events_keeps_exact_counts_bounded_output_and_the_users_selection() {
    let mut dashboard = TestDashboard::running();
    dashboard.press("g K tab j");
    let selected_action = dashboard.state.live_runs.selected_action.clone();
    let send_call_events = |dashboard: &mut TestDashboard, calls| {
        let (job, activity) = (
            JobId(0),
            SessionActivity::Said {
                text: format!("line {calls}"),
            },
        );
        dashboard.send_run_event(RunEvent::Agent {
            job,
            activity,
            totals: SessionTotals {
                turns: 1,
                calls,
                ..SessionTotals::default()
            },
        });
        dashboard.send_run_event(RunEvent::Logged {
            job,
            tally: samples::log_progress(calls),
            log: None,
        });
    };
    (1..=500).for_each(|calls| send_call_events(&mut dashboard, calls));
    dashboard.assert_shows("echo 日本語 | tee out");
    (501..=10_000).for_each(|calls| send_call_events(&mut dashboard, calls));
    dashboard.assert_shows("10001 logged");
    dashboard.assert_shows("10000 calls");
    assert!(dashboard.state.live_runs.jobs[0].session_output.rows.len() <= 1000);
    assert_eq!(
        (
            dashboard.state.live_runs.selected_action,
            dashboard.state.live_runs.cursor.index
        ),
        (selected_action, 0)
    );
}

#[test]
fn a_finished_batch_selects_its_failure_and_enter_opens_the_cited_log_line() {
    let mut dashboard = TestDashboard::ended();
    assert_eq!(
        (
            dashboard.state.focus,
            &dashboard.state.live_runs.selected_node
        ),
        (RunScreenPane::Verdict, &vec![VerdictNodeSegment::Job(1)])
    );
    assert!(!dashboard.state.is_animated());
    let effects = dashboard.press("j j j j enter");
    assert_effects_contain(
        &effects,
        r#"runs: ["/runs/s02-bash-now"], file: "runtime.jsonl""#,
    );
    assert_effects_contain(&effects, r#"line: 12, field: Some("command.command")"#);
    assert_effects_contain(
        &dashboard.press("esc y"),
        "CopyToClipboard(\"FAIL capture.command: a logged command",
    );
}

#[test]
fn a_command_acts_on_the_selected_run_or_on_all_runs_from_the_batch_row() {
    let mut dashboard = TestDashboard::ended();
    assert_eq!(
        dashboard.press("v"),
        r#"[StartWork(VerifyRuns(["/runs/s02-bash-now"]))]"#
    );
    assert_effects_contain(
        &dashboard.press("g R"),
        r#"Replays(["/runs/s01-hello-now", "/runs/s02-bash-now", "/runs/s03-wide-now"])"#,
    );
}

#[test]
fn a_new_verdict_replaces_the_one_shown() {
    let (mut dashboard, mut run) = (TestDashboard::ended(), samples::judged_run(0));
    run.verdict.outcome = VerdictOutcome::Fail;
    dashboard.send(DashboardMessage::RunsVerified(Ok(vec![run])));
    dashboard.assert_shows("2 failed · 1 passed");
}

#[test]
fn the_histogram_counts_a_run_or_the_batch_and_lists_an_action() {
    let mut dashboard = TestDashboard::ended();
    dashboard.assert_shows("7 sent · 6 logged");
    dashboard.press("shift-tab b");
    dashboard.assert_shows("21 sent · 20 logged");
    assert_effects_contain(
        &dashboard.press("j enter"),
        r#"action: Some("token.usage")"#,
    );
}

#[test]
fn a_warning_with_a_repair_is_shown_before_one_with_only_advice() {
    let mut dashboard = TestDashboard::ready();
    let mut checks = samples::doctor_checks();
    checks[0].detail = "one scenario will be skipped".into();
    checks[0].fix = Some(DoctorFix::Advice("ask for a cgroup".into()));
    for check in checks {
        dashboard.send(DashboardMessage::DoctorCheckFinished(check));
    }

    dashboard.assert_shows("Doctor ready · there is no token");
    assert_eq!(
        dashboard.press("f y"),
        r#"[RunExternalCommand(Shell("sign in"))]"#
    );
}

#[test]
fn a_fix_is_shown_before_it_runs_and_the_doctor_then_checks_again() {
    let mut dashboard = TestDashboard::ready();
    assert_eq!(dashboard.press("f esc f"), "[]");
    dashboard.assert_shows("build the guest's image");
    assert_eq!(
        dashboard.press("enter"),
        "[StartWork(RunRepair(BuildImage))]"
    );
    dashboard.send(DashboardMessage::RepairProgress(ProgressUpdate::Line {
        text: "step 1 of 3".into(),
    }));
    dashboard.assert_shows("step 1 of 3");
    assert_effects_contain(
        &format!(
            "{:?}",
            dashboard.send(DashboardMessage::RepairFinished(Err(UserError::new(
                "no space left"
            ))))
        ),
        "RunDoctor",
    );
    dashboard.assert_shows("no space left");
    dashboard.assert_shows("step 1 of 3");
    assert_eq!(
        dashboard.press("esc shift-tab j f y"),
        r#"[RunExternalCommand(Shell("sign in"))]"#
    );
}

#[test]
fn editing_copies_a_shipped_scenario_which_stays_selected_when_it_breaks() {
    let mut dashboard = TestDashboard::ready();
    assert_eq!(
        dashboard.press("e"),
        r#"[StartWork(WriteFile(CopyShippedScenario("s01-hello")))]"#
    );
    dashboard.send(DashboardMessage::SuiteLoaded(Ok(
        samples::suite_with_broken_file(),
    )));
    dashboard.assert_shows("scenarios/s01-hello.yaml:3:");
    dashboard.assert_shows("did you mean `prompt`?");
    assert_eq!(
        dashboard.press("enter esc e"),
        r#"[RunExternalCommand(Edit("/home/me/work/scenarios/s01-hello.yaml"))]"#
    );
}

#[test]
fn the_history_filters_by_scenario_outcome_and_build() {
    let visible_runs_after = |keys| {
        let mut dashboard = TestDashboard::ready();
        dashboard.press(keys);
        let history = &dashboard.state.history;
        (0..history.visible_count())
            .map(|index| history.visible_run(index).unwrap().name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        visible_runs_after("2 / s 0 2 space p a s s"),
        ["s02-bash-old"]
    );
    assert_eq!(
        visible_runs_after("2 / v 1 . 2"),
        ["s02-bash-old", "s01-hello-old"]
    );
    assert_eq!(visible_runs_after("2 o"), ["s02-bash-new"]);
}

#[test]
fn a_new_run_leaves_the_selection_where_it_was() {
    let mut dashboard = TestDashboard::ready();
    dashboard.press("2 j");
    dashboard.send(DashboardMessage::HistoryEntryLoaded(Box::new(
        samples::history_entry("s03-wide", "newer", 50, VerdictOutcome::Pass),
    )));
    assert_effects_contain(
        &dashboard.press("enter"),
        r#"OpenRuns(["/runs/s01-hello-new"])"#,
    );
    dashboard.press("esc");
    assert_eq!(dashboard.state.screen, DashboardScreen::History);
}

#[test]
fn a_diff_puts_the_older_side_first() {
    assert_effects_contain(
        &TestDashboard::ready().press("2 d"),
        r#"DiffRuns { before: ["/runs/s02-bash-old"], after: ["/runs/s02-bash-new"] }"#,
    );
    assert_effects_contain(
        &TestDashboard::ready().press("2 space j d"),
        r#"DiffRuns { before: ["/runs/s02-bash-old"], after: ["/runs/s02-bash-new"] }"#,
    );
    let batches = r#"{ before: ["/runs/s01-hello-old", "/runs/s02-bash-old"], after: ["/runs/s01-hello-new", "/runs/s02-bash-new"] }"#;
    assert_effects_contain(&TestDashboard::ready().press("2 B G d"), batches);
    assert!(!TestDashboard::ready().press("2 G d").contains("DiffRuns"));
}

#[test]
fn deleting_runs_is_confirmed_by_y_and_not_by_enter() {
    let mut dashboard = TestDashboard::ready();
    assert!(!dashboard.press("2 B D enter esc").contains("DeleteRuns"));
    assert_effects_contain(
        &dashboard.press("D y"),
        r#"DeleteRuns(["/runs/s02-bash-new", "/runs/s01-hello-new"])"#,
    );
}

#[test]
fn the_timeline_selects_the_failed_call_and_each_column_opens_its_file() {
    let mut dashboard = TestDashboard::ended();
    dashboard.press("t");
    dashboard.send(DashboardMessage::TimelineLoaded(Ok(samples::timeline())));
    assert_effects_contain(
        &dashboard.press("enter"),
        r#"line: 12, field: Some("command.command")"#,
    );
    assert_effects_contain(
        &dashboard.press("esc S"),
        r#"file: "otlp.jsonl", action: None, target: Some(LogJumpTarget { line: 2,"#,
    );
    assert_effects_contain(
        &dashboard.press("esc H"),
        r#"file: "hooks.jsonl", action: None, target: Some(LogJumpTarget { line: 4,"#,
    );
    assert_effects_contain(
        &dashboard.press("esc D"),
        r#"file: "transcript.jsonl", action: None, target: Some(LogJumpTarget { line: 3,"#,
    );
}

#[test]
fn the_settings_form_changes_the_choices_only_when_every_field_is_valid() {
    let mut dashboard = TestDashboard::ready();
    assert_eq!(
        dashboard.press("s → → tab → tab l a t e s t tab @ ! enter"),
        "[]"
    );
    dashboard.assert_shows("\"!\" is not a version");
    assert_eq!(dashboard.state.environment.choices, Default::default());
    assert_eq!(
        dashboard.press("ctrl-h ctrl-h tab ← tab 0 enter"),
        "[StartWork(RunDoctor), StartWork(WatchDisk)]"
    );
    let choices = &dashboard.state.environment.choices;
    assert_eq!(
        (choices.provider, choices.model),
        (Some(ProviderKind::Docker), Some(ModelKind::Live))
    );
    assert_eq!(
        (dashboard.state.options.repeat, &choices.modes[..]),
        (10, &crate::format::record::CollectionMode::ALL[..])
    );
    assert!(
        dashboard
            .screen_text(160, 45)
            .contains("docker · live · beacon latest")
    );
}
