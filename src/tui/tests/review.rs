//! Tests of the Review screen: starting a comparison, acting on its items, and undoing that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{TestDashboard, samples};
use crate::analysis::diff::{ChangeDirection, ChangeTopic};
use crate::analysis::judge::observation::ConventionSubject;
use crate::analysis::report::DiffReportContext;
use crate::base::error::UserError;
use crate::base::user_file;
use crate::engine::events::ComparisonResult;
use crate::engine::jobs::review::{ConventionFailure, ReviewAssessment};
use crate::engine::jobs::undo::UndoableWrite;
use crate::format::coverage::{ChangedLineRange, CoverageSummary};
use crate::tui::message::{DashboardMessage, WriteFileOutcome};
use crate::tui::state::{DashboardScreen, DashboardTask, UndoStep};

fn changed_run_dirs() -> Vec<PathBuf> {
    vec![samples::judged_run(1).dir]
}

/// Returns a comparison with a regression, a fixed gap, a new field, and two lines that did not run.
fn comparison() -> ComparisonResult {
    let mut diff = samples::diff();
    diff.only_after.clear();
    let changes = &mut diff.scenarios[0].changes;
    changes[1].key.topic = ChangeTopic::Gap;
    changes[1].key.cause = "fixed: known gap mcp-names-empty".into();
    let mut new_field = changes[0].clone();
    new_field.key.direction = ChangeDirection::Neutral;
    new_field.key.topic = ChangeTopic::Field;
    new_field.key.cause = "tool.source is new".into();
    new_field.key.field = "tool.source".into();
    new_field.records = [crate::analysis::judge::trace::RecordId::named("other")].into();
    new_field.before = "missing".into();
    new_field.after = "\"builtin\"".into();
    changes.push(new_field);

    let file = "exporter/internal/codex.go";
    let mut context = DiffReportContext::default();
    context.change_coverage.coverage = Some(CoverageSummary {
        base: Some("0f3a369".into()),
        changed_lines: 5,
        exercised_lines: 3,
        not_exercised: vec![ChangedLineRange {
            file: file.into(),
            lines: Some([2, 3]),
            line_count: 2,
            function: Some("name".into()),
            why: None,
        }],
        ..CoverageSummary::default()
    });
    let source = [
        "func name() {",
        "\tif isCodex {",
        "\t\treturn tool",
        "\t}",
        "}",
    ];
    ComparisonResult {
        diff,
        context,
        changed_run_dirs: changed_run_dirs(),
        changed_sources: BTreeMap::from([(file.into(), source.map(String::from).into())]),
    }
}

fn new_field() -> ConventionSubject {
    ConventionSubject::Field("tool.source".into())
}

fn finish_comparison(dashboard: &mut TestDashboard) {
    dashboard.send(DashboardMessage::ComparisonFinished(comparison().into()));
    dashboard.send(DashboardMessage::RequestFinished(None));
    let assessment = ReviewAssessment {
        new_mappings: [(new_field(), "- field: tool.source\n  is: builtin\n".into())].into(),
        fixed_gap_ids: vec!["mcp-names-empty".into()],
        ..ReviewAssessment::default()
    };
    dashboard.send(DashboardMessage::ReviewAssessed(
        changed_run_dirs(),
        Ok(assessment),
    ));
}

/// Returns a dashboard that shows a finished review, after pressing `keys` in it.
pub fn reviewing(keys: &str) -> TestDashboard {
    let mut dashboard = TestDashboard::ready();
    dashboard.press("V");
    finish_comparison(&mut dashboard);
    dashboard.press(keys);
    dashboard
}

#[test]
fn one_key_compares_with_the_base_and_the_compare_key_still_takes_a_ref() {
    let mut dashboard = TestDashboard::ready();
    assert_eq!(
        dashboard.press("V"),
        "[StartWork(StartRequest(Compare(ComparisonChoice { base: None, ids: [] })))]"
    );
    assert_eq!(dashboard.state.screen, DashboardScreen::Review);

    let effects = TestDashboard::ready().press("/ s 0 2 enter c v 1 enter");
    assert!(effects.contains(r#"base: Some("v1"), ids: ["s02-bash"]"#));
}

#[test]
fn watch_compares_on_the_review_screen_and_a_review_takes_over_a_running_watch() {
    assert!(reviewing("g").press("w").contains("WatchComparison"));

    let mut dashboard = TestDashboard::ready();
    assert!(dashboard.press("w").contains("Watch([])"));
    dashboard.send(DashboardMessage::RequestFinished(None));
    assert!(dashboard.press("V").contains("WatchComparison"));

    // The comparison in progress must remove its guests before the watch starts.
    let mut dashboard = TestDashboard::ready();
    dashboard.press("V");
    assert_eq!(dashboard.press("w"), "[StartWork(ControlBatch(CancelAll))]");
    let effects = dashboard.send(DashboardMessage::RequestFinished(None));
    assert!(format!("{effects:?}").contains("WatchComparison"));
}

#[test]
fn accepting_one_change_takes_the_changed_builds_runs_and_needs_a_mapping_to_write() {
    let mut dashboard = reviewing("g");
    assert_eq!(dashboard.press("a"), "[]");
    dashboard.assert_shows("There is nothing to accept");

    let effects = dashboard.press("j j a");
    assert!(effects.contains(r#"PlanAcceptance(["/runs/s02-bash-now"], OneChange"#));
    assert!(effects.contains(r#"chosen: ConventionFilter { fields: {"tool.source"}"#));
    assert!(dashboard.press("A").contains("Everything"));
}

#[test]
fn a_fixed_gap_is_dropped_only_after_a_yes() {
    assert_eq!(reviewing("j").press("f n"), "[]");
    assert!(
        reviewing("j")
            .press("f y")
            .contains(r#"DropGaps(["mcp-names-empty"])"#)
    );
}

#[test]
fn a_result_for_other_sources_cannot_be_copied_accepted_or_used_to_drop_a_gap() {
    assert!(reviewing("g").press("y").contains("## 1 regression"));

    let after_a_save = || {
        let mut dashboard = reviewing("j j");
        dashboard.send(DashboardMessage::BuildChanged);
        dashboard
    };
    let saved_while_comparing = || {
        let mut dashboard = reviewing("j j V");
        dashboard.send(DashboardMessage::BuildChanged);
        finish_comparison(&mut dashboard);
        dashboard
    };
    let cancelled = || {
        let mut dashboard = reviewing("j j V x");
        dashboard.send(DashboardMessage::RequestFinished(None));
        dashboard
    };
    for mut dashboard in [after_a_save(), saved_while_comparing(), cancelled()] {
        dashboard.assert_shows("This result is out of date");
        assert_eq!(dashboard.press("y M a A f y"), "[]");
    }
    assert_eq!(reviewing("j j V").press("y M a A f y"), "[]");
}

#[test]
fn a_round_keeps_the_selection_and_shows_a_compile_error_without_a_dialog() {
    let mut dashboard = reviewing("j j w");
    let error = UserError::new("writer.go:12:2: undefined: limit");
    dashboard.send(DashboardMessage::RequestFinished(Some(error)));
    dashboard.assert_shows("writer.go:12:2");
    assert!(dashboard.state.active_dialog().is_none());

    dashboard.send(DashboardMessage::RequestStarted(Some(
        DashboardTask::Compare,
    )));
    // The watch has seen this save too, and is comparing because of it.
    dashboard.send(DashboardMessage::BuildChanged);
    finish_comparison(&mut dashboard);
    dashboard.assert_shows("▌● tool.source is new");
    assert!(dashboard.press("y").contains("CopyToClipboard"));
}

#[test]
fn a_broken_mapping_shows_as_a_failure_whether_or_not_the_builds_differ_in_it() {
    let mut dashboard = reviewing("g");
    let failure = |field: &str| ConventionFailure {
        description: "a field differs from its mapping".into(),
        fields: BTreeSet::from([field.to_owned()]),
        run_count: 1,
        ..ConventionFailure::default()
    };
    let assessment = ReviewAssessment {
        accepted: [new_field()].into(),
        failures: vec![failure("tool.source"), failure("event.id")],
        ..ReviewAssessment::default()
    };
    dashboard.send(DashboardMessage::ReviewAssessed(
        changed_run_dirs(),
        Ok(assessment),
    ));
    dashboard.assert_shows("it breaks 2 mappings");
    dashboard.assert_shows("● event.id: not as the mappings say");
}

#[test]
fn a_write_is_undone_after_a_yes_and_stays_if_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("fixed.txt")];
    let ((), write) =
        UndoableWrite::record(&paths, || user_file::replace(&paths[0], b"a")).unwrap();
    let step = UndoStep {
        description: "dropping a".into(),
        write,
    };
    let mut dashboard = reviewing("u");
    dashboard.assert_shows("There is nothing to undo");

    dashboard.send(DashboardMessage::FileWritten(Ok(WriteFileOutcome {
        message: String::new(),
        undo: Some(step.clone()),
        path_to_edit: None,
    })));
    assert_eq!(dashboard.press("u n"), "[]");
    assert!(dashboard.press("u y").contains("UndoWrite"));
    dashboard.send(DashboardMessage::WriteUndone(
        step.clone(),
        Err(UserError::new("edited")),
    ));
    assert!(dashboard.press("enter u y").contains("UndoWrite"));
    dashboard.send(DashboardMessage::WriteUndone(step, Ok(())));
    assert_eq!(dashboard.press("u"), "[]");
    dashboard.assert_shows("There is nothing to undo");
}
