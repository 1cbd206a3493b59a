//! Tests of accepting the conventions of saved runs.

use super::{TestDashboard, samples};
use crate::analysis::judge::observation::ConventionSubject;
use crate::base::error::UserError;
use crate::engine::jobs::accept::AcceptancePlan;
use crate::format::scenario::mapping::MappingItem;
use crate::tui::message::{DashboardMessage, WriteFileOutcome};

/// Returns a dashboard that asks about a plan with one convention, one fixed gap, and two runs
/// that fail in the same ways.
fn asking_to_accept() -> TestDashboard {
    let item: MappingItem = serde_json::from_str(r#"{"is": "notice"}"#).unwrap();
    let subject = ConventionSubject::Field("severity".into());
    let mut failed_twice = samples::judged_run(1);
    failed_twice.verdict.findings.extend_from_within(..);

    let mut plan = Box::<AcceptancePlan>::default();
    plan.folder = "/home/me/work/scenarios/mappings".into();
    plan.new_mappings.insert(subject, vec![item.clone(), item]);
    plan.fixed_gap_ids = vec!["long-command-cut".into()];
    plan.runs = vec![samples::judged_run(0), samples::judged_run(1), failed_twice];

    let mut dashboard = TestDashboard::ended();
    dashboard.press("A");
    let effects = dashboard.send(DashboardMessage::AcceptancePlanned(Ok(plan)));
    assert!(effects.is_empty());
    dashboard
}

#[test]
fn accepting_takes_the_finished_batch_or_the_run_selected_in_the_history() {
    let run_dirs = [0, 1, 2].map(|index| samples::judged_run(index).dir);
    assert_eq!(
        TestDashboard::ended().press("A"),
        format!("[StartWork(PlanAcceptance({run_dirs:?}, Everything))]")
    );

    let mut dashboard = TestDashboard::ended();
    dashboard.press("2");
    let run_dirs = [&dashboard.state.history.selected().unwrap().dir];
    let expected = format!("[StartWork(PlanAcceptance({run_dirs:?}, Everything))]");
    assert_eq!(dashboard.press("A"), expected);

    let mut dashboard = TestDashboard::running();
    assert_eq!(dashboard.press("A"), "[]");
    dashboard.assert_shows("There is no finished run to accept yet.");
}

#[test]
fn the_confirmation_shows_the_conventions_the_gaps_and_each_kind_of_refusal() {
    let dashboard = asking_to_accept();
    for text in [
        "Accept 1 changed convention from 3 runs?",
        "scenarios/mappings",
        "refused capture.command: a logged command differs from the one that ran",
        "in 2 runs; see s02-bash-now",
        "drops the fixed gap long-command-cut",
        "- is: notice",
    ] {
        dashboard.assert_shows(text);
    }
    assert_eq!(dashboard.screen_text(120, 40).matches("refused").count(), 2);
}

#[test]
fn only_a_yes_writes_the_plan_and_the_suite_is_then_reloaded() {
    assert_eq!(asking_to_accept().press("n"), "[]");

    let mut dashboard = asking_to_accept();
    let effects = dashboard.press("y");
    assert!(effects.starts_with("[StartWork(WriteFile(Acceptance("));
    let effects = dashboard.send(DashboardMessage::FileWritten(Ok(WriteFileOutcome {
        message: "Updated 1 file.".into(),
        undo: None,
        path_to_edit: None,
    })));
    assert!(format!("{effects:?}").contains("LoadSuite"));
}

#[test]
fn runs_that_cannot_be_accepted_show_the_reason() {
    let mut dashboard = TestDashboard::ended();
    let error = UserError::new("none of these runs finished");
    dashboard.send(DashboardMessage::AcceptancePlanned(Err(error)));
    dashboard.assert_shows("of these runs finished");
    assert_eq!(dashboard.press("enter"), "[]");
}
