//! Checks the log of an agent that is only a file, and has no reader.
//!
//! What it *did* is what the scripted model saw: each prompt, call, result and token count. The log
//! is checked for those facts. Beacon's conventions for such an agent are not known, so they are not
//! checked, and the verdict lists every field that was not.

mod calls;
mod checker;
mod pairing;
mod prompts;
mod sent_values;
mod tokens;

use std::collections::BTreeSet;

use self::checker::{DeclaredLogChecker, MeaningfulEvent};
use super::capture::report_unchecked_fields;
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::hook_behavior;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::format::record::ReportedEventKind;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::mapping::ActionMeaning;
use crate::store::meta::ObservedFlag;

/// Collects the events of a run, to check them once all are known.
pub struct DeclaredAgentChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// The number and the text of each line of the log that is about the agent.
    lines: Vec<(usize, String)>,
}

impl<'a> DeclaredAgentChecker<'a> {
    /// Returns `None` if the run's agent has a reader.
    pub fn begin(context: &'a JudgeContext<'a>) -> Option<Self> {
        let lines = Vec::new();
        (!context.telemetry_profile().has_reader).then_some(Self { context, lines })
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let meaning = self.context.mappings.meaning_of(event.action());
        if meaning != Some(ActionMeaning::Endpoint) && !event.is_marked_as_synced() {
            self.lines.push((line, event.line.to_owned()));
        }
    }

    /// Checks the events. Returns the dotted paths of the fields that could not be checked.
    pub fn finish(
        self,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) -> BTreeSet<String> {
        let context = self.context;
        for call in context.evidence.hook_calls.iter() {
            let source = EventSource {
                hook_call: Some(call),
                ..EventSource::from_kind(ReportedEventKind::Activity)
            };
            hook_behavior::check(context, call, source, ledger);
        }
        hook_behavior::report_hook_time(&context.evidence.hook_calls, findings);

        // If the session went off the script, the model does not know what the agent did instead.
        let is_session_known =
            context.evidence.coverage.did.is_complete() && context.meta.session.unplayed.is_empty();
        if !is_session_known {
            return BTreeSet::new();
        }

        let mut events = Vec::new();
        for (line, text) in &self.lines {
            if let Ok(event) = LoggedEvent::parse(text) {
                let meaning = context.mappings.meaning_of(event.action());
                events.push(MeaningfulEvent {
                    line: *line,
                    meaning,
                    event,
                });
            }
        }
        let mut checker = DeclaredLogChecker::new(context, &events, ledger);
        prompts::check(&mut checker);
        calls::check(&mut checker, findings);
        let were_tokens_checked = tokens::check(&mut checker);
        checker.check_common_fields();

        let unchecked_fields = checker.unchecked_fields();
        report_unchecked_fields(&unchecked_fields, findings);
        report_limits(context, were_tokens_checked, findings);
        unchecked_fields
    }
}

/// Says what the verdict does not cover.
fn report_limits(
    context: &JudgeContext<'_>,
    were_tokens_checked: bool,
    findings: &mut FindingCollector,
) {
    let mut unchecked = vec![
        "the events' times and order",
        "whether the session id is the agent's own",
        "decisions",
        "calls that a hook rewrote",
    ];
    if context.meta.setup.failures_recognised != ObservedFlag::Yes {
        unchecked.push(
            "whether failed calls are logged as failed, unless the agent tells the model that \
            they failed",
        );
    }
    if !were_tokens_checked {
        unchecked.push("token counts, since none were sent or logged");
    }

    let agent = context.evidence.agent_display_name;
    let summary = format!(
        "the log was checked only against what {agent} told the scripted model. Not checked: {}",
        unchecked.join("; ")
    );
    findings
        .info("capture.declared", summary)
        .set_why("beacon-sandbox can read the output and telemetry of its built-in agents only.");
}
