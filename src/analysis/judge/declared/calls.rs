//! Checks that each tool call is logged once as what it was, with its command, path or MCP names,
//! and as failed if it failed.
//!
//! An event that says what a call was, or that it failed, is the call's *report*. Beacon may also
//! log *vague* events, which say only that some tool began or ended.

use super::checker::{DeclaredLogChecker, ExpectedField, MeaningfulEvent};
use super::pairing::EventPairing;
use crate::analysis::judge::capture::record_presence;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::text_comparison::LoggedTextComparer;
use crate::base::text::excerpt;
use crate::format::record::did::DidCall;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::ActionMeaning;
use crate::store::meta::ObservedFlag;

const CALL_ID_FIELD: &str = "gen_ai.tool.call.id";
const EXIT_CODE_FIELD: &str = "command.exit_code";

pub fn check(checker: &mut DeclaredLogChecker<'_, '_>, findings: &mut FindingCollector) {
    use ActionMeaning as Meaning;
    let calls = &checker.context.did.calls;
    let events = checker.events;
    let reports = pair_with_calls(checker, |meaning| {
        meaning.is_specific_call() || meaning == Meaning::FailedCall
    });
    let starts = pair_with_calls(checker, |meaning| meaning == Meaning::Call);
    let ends = pair_with_calls(checker, |meaning| meaning == Meaning::Completion);

    for (index, call) in calls.iter().enumerate() {
        let events_of = |pairing: &EventPairing| -> Vec<&MeaningfulEvent<'_>> {
            let event_indexes = pairing.events_by_source[index].iter();
            event_indexes
                .map(|event_index| &events[*event_index])
                .collect()
        };
        let call_events = [events_of(&reports), events_of(&ends), events_of(&starts)];
        check_call(checker, call, &call_events, findings);
    }

    for pairing in [reports, starts, ends] {
        for event_index in pairing.events_without_source {
            let event = &events[event_index];
            // A completion that names no tool marks the end of an answer.
            let is_end_of_answer =
                event.meaning == Some(Meaning::Completion) && event.text("tool.name").is_none();
            checker.check_has_source(event, is_end_of_answer);
        }
    }
}

/// Pairs the calls with the events whose meaning `is_wanted`.
fn pair_with_calls(
    checker: &DeclaredLogChecker<'_, '_>,
    is_wanted: impl Fn(ActionMeaning) -> bool,
) -> EventPairing {
    let calls = &checker.context.did.calls;
    let events = checker.events;
    let comparer = checker.context.text_comparer();

    let has_id =
        |event: usize, call: usize| events[event].event.text(CALL_ID_FIELD) == calls[call].id;
    let has_key_field = |event: usize, call: usize| {
        is_of_same_tool(&events[event], &calls[call])
            && has_key_field(&comparer, &events[event], &calls[call])
    };
    let has_tool = |event: usize, call: usize| is_of_same_tool(&events[event], &calls[call]);
    let wanted_events =
        (0..events.len()).filter(|index| events[*index].meaning.is_some_and(&is_wanted));
    EventPairing::new(
        wanted_events.collect(),
        calls.len(),
        &[&has_id, &has_key_field],
        &has_tool,
    )
}

/// Whether an event names the call's tool, or else says that a tool of that kind was used.
fn is_of_same_tool(event: &MeaningfulEvent<'_>, call: &DidCall) -> bool {
    match event.text("tool.name") {
        Some(name) => is_name_of_tool(name, call),
        None => event.meaning.is_some() && event.meaning == meaning_of_call(call),
    }
}

fn is_name_of_tool(name: &str, call: &DidCall) -> bool {
    name.eq_ignore_ascii_case(&call.tool.name)
        || call.tool.mcp.as_ref().is_some_and(|mcp| mcp.tool == name)
}

fn has_key_field(
    comparer: &LoggedTextComparer<'_>,
    event: &MeaningfulEvent<'_>,
    call: &DidCall,
) -> bool {
    let is_command = |logged| {
        call.tool
            .command
            .as_ref()
            .is_some_and(|command| comparer.is_copy(command, logged))
    };
    event.text("command.command").is_some_and(is_command)
        || event
            .text("file.path")
            .is_some_and(|path| call.tool.matches_path(path))
}

/// Returns what the report of a call must say, or `None` if a vague event is enough.
fn meaning_of_call(call: &DidCall) -> Option<ActionMeaning> {
    match call.tool.kind {
        ToolKind::Shell => Some(ActionMeaning::Command),
        ToolKind::Read => Some(ActionMeaning::Read),
        ToolKind::Write | ToolKind::Edit | ToolKind::Delete => Some(ActionMeaning::Write),
        ToolKind::Mcp => Some(ActionMeaning::Mcp),
        ToolKind::Search | ToolKind::Fetch | ToolKind::Subagent | ToolKind::Other => None,
    }
}

fn usual_action(call: &DidCall) -> &'static str {
    match meaning_of_call(call) {
        Some(ActionMeaning::Command) => "command.executed",
        Some(ActionMeaning::Read) => "file.read",
        Some(ActionMeaning::Write) => "file.modified",
        Some(ActionMeaning::Mcp) => "mcp.tool_invoked",
        _ => "tool.invoked",
    }
}

/// Checks one call against its reports, its vague ends and its vague starts, in that order.
fn check_call<'a>(
    checker: &mut DeclaredLogChecker<'a, '_>,
    call: &DidCall,
    events_by_stage: &[Vec<&MeaningfulEvent<'a>>; 3],
    findings: &mut FindingCollector,
) {
    let source = EventSource::from_call(ReportedEventKind::HookAfter, call);
    let main_event = events_by_stage.iter().flatten().next().copied();

    // An agent answers with an error also for a call that it rejects before any hook is told of it.
    let may_not_have_run = call.outcome != CallOutcome::Succeeded && call.exit_code.is_none();
    let subject = call.tool.command_or_path().unwrap_or(&call.tool.name);
    if main_event.is_none() && may_not_have_run && !checker.sent.has_text(subject) {
        let summary = format!(
            "a failed tool call is not in the log, but the agent may have rejected it before it \
             ran: {}",
            excerpt(subject, 120)
        );
        findings.warn("capture.refused", summary);
        return;
    }
    let presence = RuleComparison {
        place: Some(call.location),
        expected: Some(usual_action(call)),
        ..checker.comparison(JudgeRule::Present, source, subject)
    };
    record_presence(
        checker.context,
        main_event.is_some(),
        presence,
        checker.ledger,
    );

    for stage_events in events_by_stage {
        for (position, &event) in stage_events.iter().enumerate() {
            let is_main = main_event.is_some_and(|main| main.line == event.line);
            let mut event_checker = CallEventChecker {
                checker: &mut *checker,
                call,
                event,
                source: if is_main {
                    source
                } else {
                    EventSource::from_call(ReportedEventKind::HookBefore, call)
                },
                is_main,
            };
            event_checker.check(position == 0);
        }
    }
}

/// Checks one event of a call.
struct CallEventChecker<'c, 'a, 'ledger> {
    checker: &'c mut DeclaredLogChecker<'a, 'ledger>,
    call: &'c DidCall,
    event: &'c MeaningfulEvent<'a>,
    source: EventSource<'c>,
    /// Whether it is the event that says most about the call, and so must have every fact of it. Any
    /// other may leave them out.
    is_main: bool,
}

impl CallEventChecker<'_, '_, '_> {
    fn check(&mut self, is_first_of_stage: bool) {
        let Self {
            call,
            event,
            source,
            ..
        } = *self;
        self.checker
            .ledger
            .add_logged(&source, event.line, &event.event);
        self.checker.check_has_source(event, true);
        self.checker.check_once(source, event, is_first_of_stage);

        for path in ["tool.name", "gen_ai.tool.name"] {
            if event.text(path).is_some() {
                self.check_field(JudgeRule::Field, path, &call.tool.name, |name| {
                    is_name_of_tool(name, call)
                });
            }
        }
        if event.event.text(CALL_ID_FIELD) == call.id {
            self.checker.mark_as_checked(event, CALL_ID_FIELD);
        }
        self.check_key_fields();
        if self.is_main {
            self.check_action();
            self.check_failure();
        }
    }

    fn check_field(
        &mut self,
        rule: JudgeRule,
        path: &'static str,
        value: &str,
        is_right: impl Fn(&str) -> bool,
    ) {
        let expected = ExpectedField { rule, path, value };
        self.checker
            .check_field(self.source, self.event, expected, is_right);
    }

    /// Like [`Self::check_field`], for a field that only the main event needs.
    fn check_key_field(
        &mut self,
        rule: JudgeRule,
        path: &'static str,
        value: &str,
        is_right: impl Fn(&str) -> bool,
    ) {
        if self.is_main || self.event.text(path).is_some() {
            self.check_field(rule, path, value, is_right);
        }
    }

    fn check_key_fields(&mut self) {
        let tool = &self.call.tool;
        let comparer = self.checker.context.text_comparer();
        if let Some(command) = &tool.command {
            self.check_key_field(JudgeRule::Command, "command.command", command, |logged| {
                comparer.is_sufficient_copy(command, logged)
            });
        }
        if let Some(path) = tool.path.as_ref().filter(|_| tool.is_file_operation()) {
            self.check_key_field(JudgeRule::Path, "file.path", path, |logged| {
                tool.matches_path(logged)
            });
        }
        if let Some(mcp) = &tool.mcp {
            self.check_key_field(JudgeRule::Mcp, "mcp.server", &mcp.server, |logged| {
                logged == mcp.server
            });
            self.check_key_field(JudgeRule::Mcp, "mcp.tool", &mcp.tool, |logged| {
                logged == mcp.tool
            });
        }
    }

    fn check_action(&mut self) {
        let Self { call, event, .. } = *self;
        let Some(true_meaning) = meaning_of_call(call) else {
            return;
        };
        // `check_failure` checks whether a call that is logged as failed did fail.
        let is_right =
            [Some(true_meaning), Some(ActionMeaning::FailedCall)].contains(&event.meaning);
        self.check_field(
            JudgeRule::Action,
            "event.action",
            usual_action(call),
            |_| is_right,
        );

        // Whether a write created its file is not known, so either word will do.
        if call.tool.is_file_operation() && event.text("file.operation").is_some() {
            let is_read = call.tool.kind == ToolKind::Read;
            let operation = if is_read { "read" } else { "modify" };
            self.check_field(JudgeRule::Action, "file.operation", operation, |logged| {
                (logged == "read") == is_read && logged != "delete"
            });
        }
    }

    fn check_failure(&mut self) {
        let Self { call, event, .. } = *self;
        let has_failed = call.outcome == CallOutcome::Failed;
        let is_success_certain = call.outcome == CallOutcome::Succeeded
            && self.checker.context.meta.setup.failures_recognised == ObservedFlag::Yes;
        if !has_failed && !is_success_certain {
            return;
        }

        let logged_code = event
            .event
            .get_path(EXIT_CODE_FIELD)
            .and_then(|code| code.as_f64());
        let is_logged_as_failed = event.meaning == Some(ActionMeaning::FailedCall)
            || event.event.is_populated("error.type")
            || logged_code.is_some_and(|code| code != 0.0);
        let comparison = RuleComparison {
            place: event.place(),
            field: "error.type",
            did: Some(call.outcome.into()),
            logged: is_logged_as_failed.then_some("failed"),
            ..RuleComparison::for_source(JudgeRule::Failure, self.source)
        };
        self.checker
            .ledger
            .record(is_logged_as_failed == has_failed, comparison);
        self.checker.mark_as_checked(event, "error.type");

        let true_code = if has_failed { call.exit_code } else { Some(0) };
        if let Some(true_code) = true_code.filter(|_| logged_code.is_some()) {
            let true_code = true_code.to_string();
            self.check_field(JudgeRule::Field, EXIT_CODE_FIELD, &true_code, |logged| {
                logged == true_code
            });
        }
    }
}
