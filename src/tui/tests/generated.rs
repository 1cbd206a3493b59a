//! Tests of the Rules and Explore screens, which generate their own sessions.

use serde_json::json;

use super::{TestDashboard, samples};
use crate::engine::events::{ExploreFinding, ExploreProgress, ShrinkOutcome};
use crate::engine::explore::FailureCause;
use crate::engine::rules::fixture::{ExpectedRuleMatch, RuleFixture};
use crate::engine::rules::{FixtureResult, FixtureStatus, ThreatRulesReport};
use crate::tui::message::DashboardMessage;

/// Returns the results for two threat rules. The second cannot fire on what Beacon logged.
pub fn rules_finished_message() -> DashboardMessage {
    let event = |command: &str| json!({ "event": { "action": "command.executed" }, "command": { "command": command } });
    let fixture_result = |(rule, standing): (&str, FixtureStatus)| FixtureResult {
        fixture: RuleFixture {
            rule: rule.into(),
            name: "loud".into(),
            conditions: String::new(),
            verdict: ExpectedRuleMatch::Match,
            events: vec![event("echo alarm")],
        },
        agent: Default::default(),
        via: Default::default(),
        standing,
        acted_out: true,
        reason: None,
        difference: None,
        all_differences: Vec::new(),
        known_gap: None,
        logged: vec![event("echo \x1b[31mal")],
        runs: vec![samples::judged_run(1).dir],
    };
    let fixture_results = [
        ("first-rule", FixtureStatus::Agrees),
        ("second-rule", FixtureStatus::CannotFire),
    ]
    .map(fixture_result)
    .into();
    DashboardMessage::RuleFixturesFinished(Ok(Some(ThreatRulesReport::new(
        "beacon 0f3a369+".into(),
        fixture_results,
        Vec::new(),
        &[],
    ))))
}

/// Returns the progress of an exploration that has run 16 sessions and has one finding.
pub fn exploration_progress_message() -> DashboardMessage {
    let run = samples::judged_run(1);
    let finding = ExploreFinding {
        agent: Default::default(),
        causes: FailureCause::all_from_verdict(&run.verdict),
        traits: ["shell".into(), "shell: 512 bytes".into()].into(),
        steps: 1,
        sessions: vec![4, 9],
        form: ShrinkOutcome::Shrunk,
        scenario: "runs/explore/scenarios/e1-4-7.yaml".into(),
        command: String::new(),
        run,
    };
    DashboardMessage::ExplorationProgress(ExploreProgress {
        session_count: 16,
        findings: vec![finding],
        ..ExploreProgress::default()
    })
}

#[test]
fn the_rules_table_opens_on_its_failure_and_enter_shows_the_fixture_beside_the_event() {
    let mut dashboard = TestDashboard::ready();
    assert_eq!(dashboard.press("5 enter"), "[StartWork(RunRuleFixtures)]");
    assert_eq!(
        dashboard.press("a 6 a 5 x"),
        "[StartWork(StopGeneratedSessions)]"
    );
    dashboard.send(rules_finished_message());
    dashboard.press("enter");
    ["second-rule", "command.command echo alarm", "Logged"]
        .iter()
        .for_each(|text| dashboard.assert_shows(text));
}

#[test]
fn findings_show_while_exploring_goes_on() {
    let mut dashboard = TestDashboard::ready();
    assert!(dashboard.press("6 + a").contains("session_count: 300"));
    dashboard.send(exploration_progress_message());
    [
        "16 of 300 sessions",
        "1 step (shell: 512 bytes), seen in 2 sessions",
    ]
    .iter()
    .for_each(|text| dashboard.assert_shows(text));
    assert!(dashboard.press("enter").contains("OpenRuns(["));
    dashboard.press("q");
    dashboard.assert_shows("Quit while sessions run?");
}
