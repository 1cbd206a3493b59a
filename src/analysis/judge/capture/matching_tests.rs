//! Tests [`super::matching`], which decides which source each event in Beacon's log reports. The
//! sources here are made-up tool calls. Each has a *slot*, which collects the log lines matched to
//! it. A *faithful* log has exactly one right event for each source.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::matching::{
    MAX_REQUIRED_CANDIDATES, MAX_WRONG_FIELDS, MatchEvaluator, MatchSlot, MismatchScore,
    SlotMatcher,
};
use crate::format::record::logged::LoggedEvent;

const ACTION: &str = "command.executed";
const REDACTED: &str = "[REDACTED]";

/// Returns a configuration that tries the same cases on every run.
/// `BEACON_SANDBOX_TEST_FUZZ=100` tries a hundred times as many.
pub fn seeded(cases: u32) -> Config {
    let factor: u32 =
        std::env::var("BEACON_SANDBOX_TEST_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    Config {
        cases: cases * factor,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A tool call, which serves both as a source and as the content of an event. The tool is its
/// label, under which the matcher looks for candidates. The tool, the action and each word of the
/// command count as one field each.
#[derive(Clone, Debug, PartialEq)]
struct TestCall {
    tool: &'static str,
    action: &'static str,
    command: String,
    is_required: bool,
    /// The index of the slot that the event's id names, if the event has an id.
    id: Option<usize>,
    start_time: Option<Timestamp>,
}

fn call(command: &str) -> TestCall {
    TestCall {
        tool: "shell",
        action: ACTION,
        command: command.to_owned(),
        is_required: true,
        id: None,
        start_time: None,
    }
}

fn optional_call(command: &str) -> TestCall {
    TestCall {
        is_required: false,
        ..call(command)
    }
}

/// Returns a call with so many wrong fields that it cannot be taken for any other call in a test.
fn unrelated_call() -> TestCall {
    TestCall {
        action: "file.read",
        ..call(&["unrelated"; MAX_WRONG_FIELDS + 1].join(" "))
    }
}

/// Everything that the matcher reported for one log. Lines are counted from 0.
#[derive(Debug, Default)]
struct MatchReport {
    lines_by_slot: Vec<Vec<usize>>,
    matched_lines: Vec<usize>,
    /// The lines of the events that were matched to a source that they do not fit.
    wrong_lines: Vec<usize>,
    invented_lines: Vec<usize>,
}

impl MatchReport {
    fn slots_with_line_count(&self, count: usize) -> Vec<usize> {
        (0..self.lines_by_slot.len())
            .filter(|slot| self.lines_by_slot[*slot].len() == count)
            .collect()
    }

    fn has_only_fitting_matches(&self) -> bool {
        self.wrong_lines.is_empty() && self.invented_lines.is_empty()
    }

    fn is_one_to_one(&self) -> bool {
        self.has_only_fitting_matches() && self.lines_by_slot.iter().all(|lines| lines.len() == 1)
    }
}

impl MatchEvaluator<TestCall> for MatchReport {
    /// A redacted word fits any word. A word in another letter case counts as an explained field.
    fn score(&self, slot: &MatchSlot<TestCall>, event: &LoggedEvent<'_>) -> MismatchScore {
        let source = &slot.source;
        let mut score = MismatchScore {
            wrong_fields: usize::from(event.text("tool.name") != source.tool)
                + usize::from(event.action() != source.action),
            explained_fields: 0,
            is_optional: !slot.is_required,
        };
        let mut expected_words = source.command.split(' ');
        for word in event.text("command.command").split(' ') {
            let expected = expected_words.next().unwrap_or_default();
            if word == expected || word == REDACTED {
                continue;
            }
            if word.eq_ignore_ascii_case(expected) {
                score.explained_fields += 1;
            } else {
                score.wrong_fields += 1;
            }
        }
        score
    }

    fn has_accepted_action(&self, source: &TestCall, event: &LoggedEvent<'_>) -> bool {
        event.action() == source.action
    }

    fn is_plausible_time(&self, _: &TestCall, _: Timestamp) -> bool {
        true
    }

    fn start_time(&self, source: &TestCall) -> Option<Timestamp> {
        source.start_time
    }

    fn record_match(&mut self, slot: &MatchSlot<TestCall>, line: usize, event: &LoggedEvent<'_>) {
        self.matched_lines.push(line);
        if self.score(slot, event).wrong_fields > 0 {
            self.wrong_lines.push(line);
        }
    }

    fn record_invented(&mut self, line: usize, _: &LoggedEvent<'_>) {
        self.invented_lines.push(line);
    }
}

/// Matches a whole log, calling the matcher in the same order as `CaptureChecker` does.
fn match_log(sources: &[TestCall], log: &[TestCall]) -> MatchReport {
    let slots = sources
        .iter()
        .map(|source| MatchSlot::new(source.clone(), source.is_required))
        .collect();
    let mut matcher = SlotMatcher::new(slots, |source| vec![source.tool]);
    let mut report = MatchReport::default();

    for (line, logged) in log.iter().enumerate() {
        let fields = json!({
            "event": { "action": logged.action },
            "tool": { "name": logged.tool },
            "command": { "command": logged.command },
        });
        let text = fields.to_string();
        let event = LoggedEvent::parse(&text).unwrap();
        match logged.id {
            Some(slot_index) => matcher.assign(slot_index, line, &event, &mut report),
            None => matcher.match_or_defer(&[logged.tool], line, &event, &mut report),
        }
    }
    matcher.confirm_reservations(&mut report);
    matcher.match_deferred_events(&mut report);

    for slot in matcher.slots() {
        report.lines_by_slot.push(slot.logged_lines.clone());
    }
    report
}

/// Generates calls of two tools with three-word commands. So few commands exist that many calls are
/// identical or nearly so.
fn any_call() -> impl Strategy<Value = TestCall> {
    let tools = prop::sample::select(vec!["shell", "script"]);
    (tools, "[ab] [ab] [ab]").prop_map(|(tool, command)| TestCall {
        tool,
        ..call(&command)
    })
}

/// Generates no more calls than one search compares an event with.
fn any_calls() -> impl Strategy<Value = Vec<TestCall>> {
    prop::collection::vec(any_call(), 1..=MAX_REQUIRED_CANDIDATES)
}

/// Generates calls, and a log that has an exact event for each of them in any order.
fn exact_logs() -> impl Strategy<Value = (Vec<TestCall>, Vec<TestCall>)> {
    any_calls().prop_flat_map(|calls| (Just(calls.clone()), Just(calls).prop_shuffle()))
}

/// Generates calls, and a log with an event for each in any order, in which any word may be
/// redacted.
fn redacted_logs() -> impl Strategy<Value = (Vec<TestCall>, Vec<TestCall>)> {
    let redactions = prop::collection::vec(any::<[bool; 3]>(), MAX_REQUIRED_CANDIDATES);
    (exact_logs(), redactions).prop_map(|((calls, mut log), redactions)| {
        for (event, redacted_words) in log.iter_mut().zip(redactions) {
            let words = event.command.split(' ').zip(redacted_words);
            let words: Vec<&str> = words
                .map(|(word, is_redacted)| if is_redacted { REDACTED } else { word })
                .collect();
            event.command = words.join(" ");
        }
        (calls, log)
    })
}

#[test]
fn a_faithful_log_matches_one_to_one_in_any_order() {
    proptest!(seeded(100), |((calls, log) in exact_logs())| {
        let report = match_log(&calls, &log);
        prop_assert!(report.is_one_to_one(), "{report:?}");
    });
}

#[test]
fn a_faithful_log_matches_one_to_one_whatever_is_redacted() {
    proptest!(seeded(100), |((calls, log) in redacted_logs())| {
        let report = match_log(&calls, &log);
        prop_assert!(report.is_one_to_one(), "{report:?}");
    });
}

#[test]
fn each_event_of_any_log_is_reported_once_and_fills_at_most_one_slot() {
    proptest!(seeded(100), |(calls in any_calls(), (_, log) in redacted_logs())| {
        let report = match_log(&calls, &log);
        let all_lines: Vec<usize> = (0..log.len()).collect();
        for matched_lines in [report.lines_by_slot.concat(), report.matched_lines] {
            let mut lines = [matched_lines, report.invented_lines.clone()].concat();
            lines.sort_unstable();
            prop_assert_eq!(&lines, &all_lines);
        }
    });
}

#[test]
fn removing_one_event_leaves_exactly_one_source_unmatched() {
    proptest!(seeded(100), |((calls, mut log) in redacted_logs(), lost in any::<Index>())| {
        log.remove(lost.index(log.len()));
        let report = match_log(&calls, &log);
        prop_assert!(report.has_only_fitting_matches(), "{report:?}");
        prop_assert_eq!(report.slots_with_line_count(0).len(), 1);
        prop_assert_eq!(report.slots_with_line_count(1).len(), log.len());
    });
}

#[test]
fn a_repeated_event_is_a_duplicate_and_never_fills_the_slot_of_another_call() {
    proptest!(seeded(100), |((calls, mut log) in exact_logs(), picks in any::<[Index; 2]>())| {
        // The repeat takes the place of another call's event, whose slot is thus left open.
        let repeated = picks[0].get(&log).clone();
        let lost = std::mem::replace(picks[1].get_mut(&mut log), repeated.clone());
        if lost == repeated {
            return Ok(());
        }

        let report = match_log(&calls, &log);
        let calls_with_line_count = |count| -> Vec<&TestCall> {
            report.slots_with_line_count(count).into_iter().map(|slot| &calls[slot]).collect()
        };
        prop_assert!(report.has_only_fitting_matches(), "{report:?}");
        prop_assert_eq!(calls_with_line_count(2), [&repeated]);
        prop_assert_eq!(calls_with_line_count(0), [&lost]);
    });
}

#[test]
fn an_invented_event_matches_nothing_and_displaces_no_true_event() {
    proptest!(seeded(100), |((calls, mut log) in redacted_logs(), place in any::<Index>())| {
        // The event resembles the true ones in all but one word.
        let line = place.index(log.len() + 1);
        log.insert(line, call("a a invented"));
        let report = match_log(&calls, &log);
        prop_assert_eq!(&report.invented_lines, &[line]);
        prop_assert!(report.wrong_lines.is_empty());
        prop_assert_eq!(report.slots_with_line_count(1).len(), calls.len());
    });
}

#[test]
fn an_unrelated_event_does_not_stand_in_for_a_lost_one() {
    proptest!(seeded(100), |((calls, mut log) in redacted_logs(), lost in any::<Index>())| {
        let line = lost.index(log.len());
        log[line] = unrelated_call();
        let report = match_log(&calls, &log);
        prop_assert_eq!(&report.invented_lines, &[line]);
        prop_assert_eq!(report.slots_with_line_count(0).len(), 1);
    });
}

#[test]
fn identical_calls_are_paired_with_their_events_in_order() {
    proptest!(seeded(100), |((calls, log) in exact_logs())| {
        let lines_by_slot = match_log(&calls, &log).lines_by_slot;
        for later in 0..calls.len() {
            for earlier in (0..later).filter(|earlier| calls[*earlier] == calls[later]) {
                prop_assert!(lines_by_slot[earlier] < lines_by_slot[later]);
            }
        }
    });
}

#[test]
fn an_id_beats_similarity_and_closes_its_slot() {
    let with_id = TestCall {
        id: Some(1),
        ..call("a")
    };
    let report = match_log(&[call("a"), call("b")], std::slice::from_ref(&with_id));
    assert_eq!(report.lines_by_slot, [vec![], vec![0]]);
    assert_eq!(report.wrong_lines, [0]);

    let calls = [call("b"), call("a"), call("a")];
    let report = match_log(&calls, &[with_id, call("a")]);
    assert_eq!(report.lines_by_slot, [vec![], vec![0], vec![1]]);
}

#[test]
fn a_required_source_is_preferred_to_an_identical_optional_one() {
    let report = match_log(&[optional_call("a"), call("a")], &[call("a")]);
    assert_eq!(report.lines_by_slot, [vec![], vec![0]]);
}

#[test]
fn an_exact_fit_is_preferred_to_one_with_an_explained_field() {
    let report = match_log(&[call("A"), call("a")], &[call("a"), call("a")]);
    assert_eq!(report.lines_by_slot, [[1], [0]]);
    assert!(report.is_one_to_one());
}

#[test]
fn of_equally_good_optional_sources_the_earliest_is_matched() {
    let report = match_log(&[optional_call("a"), optional_call("a")], &[call("a")]);
    assert_eq!(report.lines_by_slot, [vec![0], vec![]]);
}

#[test]
fn redacted_events_move_along_a_chain_to_make_room() {
    let calls = [call("a a"), call("a b"), call("b b")];
    let log = [call("a [REDACTED]"), call("[REDACTED] b"), call("a a")];
    let report = match_log(&calls, &log);
    assert_eq!(report.lines_by_slot, [[2], [0], [1]]);
    assert_eq!(report.matched_lines, [0, 1, 2]);
}

#[test]
fn an_event_with_the_right_action_is_a_wrong_report_however_many_fields_are_wrong() {
    let event = TestCall {
        action: ACTION,
        ..unrelated_call()
    };
    let report = match_log(&[call("a")], &[event]);
    assert_eq!(report.lines_by_slot, [[0]]);
    assert_eq!(report.wrong_lines, [0]);
}

#[test]
fn an_event_with_a_wrong_label_is_matched_only_to_a_required_source() {
    let log = [TestCall {
        tool: "script",
        ..call("a")
    }];
    assert_eq!(match_log(&[call("a")], &log).wrong_lines, [0]);
    assert_eq!(match_log(&[optional_call("a")], &log).invented_lines, [0]);
}

/// This is a known limit of the search, which can fail a faithful log. A reversed log is searched
/// twice, once as it is read and once for the deferred events, and each round can reach
/// `MAX_REQUIRED_CANDIDATES` slots.
#[test]
fn a_log_that_is_too_far_out_of_order_is_reported_as_wrong() {
    let is_matched_in_reverse = |call_count: usize| {
        let calls: Vec<TestCall> = (0..call_count).map(|n| call(&n.to_string())).collect();
        let log: Vec<TestCall> = calls.iter().rev().cloned().collect();
        assert!(match_log(&calls, &calls).is_one_to_one());
        match_log(&calls, &log).is_one_to_one()
    };
    assert!(is_matched_in_reverse(2 * MAX_REQUIRED_CANDIDATES));
    assert!(!is_matched_in_reverse(2 * MAX_REQUIRED_CANDIDATES + 1));
}

#[test]
fn events_that_redaction_made_the_same_are_paired_in_the_order_of_their_reports() {
    let started_at = |command, second| TestCall {
        start_time: Timestamp::from_second(second).ok(),
        ..call(command)
    };
    let parallel_calls = [started_at("true one", 2), started_at("true two", 1)];
    let redacted = call(&format!("true {REDACTED}"));
    let report = match_log(&parallel_calls, &[redacted.clone(), redacted]);
    assert_eq!(report.lines_by_slot, [[1], [0]]);
}
