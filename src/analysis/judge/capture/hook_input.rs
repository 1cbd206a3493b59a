//! Checks that the input that the agent gave to one of Beacon's hooks is what the agent did.
//!
//! A hook is a program of Beacon's that the agent calls around each step. For example, the hook for
//! the start of a shell call must be given the command that the agent's own output shows. Results
//! go to the ledger, which collects the run's comparisons and turns the failed ones into findings.

use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::text_comparison::is_sent_in_full;
use crate::format::record::did::RunFileLine;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::record::usage::format_amount;
use crate::format::record::{CallOutcome, EvidenceHop, ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::store::HOOKS;

/// Compares the input of one hook call with the step that it was linked to.
pub struct HookInputChecker<'a> {
    pub context: &'a JudgeContext<'a>,
    pub hook_call: &'a ParsedHookCall,
    /// The step that the hook was called for.
    pub source: &'a EventSource<'a>,
}

impl<'a> HookInputChecker<'a> {
    /// Records all of the comparisons. `is_repeat` says that the hook call belongs to no expected
    /// step, and that another hook call had the same input.
    pub fn check(&self, is_repeat: bool, ledger: &mut ComparisonLedger<'_>) {
        let once = RuleComparison {
            sent: Some("to two hooks of Beacon's, or twice"),
            expected: Some("once"),
            ..self.comparison(JudgeRule::Once)
        };
        ledger.record(!is_repeat, once);

        // A repeat has just failed as such, and is not reported a second time as invented.
        if !is_repeat {
            self.check_not_invented(ledger);
        }
        self.check_command_and_path(ledger);
        self.check_failure(ledger);
        self.check_usage(ledger);
        self.check_prompt(ledger);
    }

    /// Returns a comparison that cites the hook call. The caller adds the values.
    fn comparison(&self, rule: JudgeRule) -> RuleComparison<'a> {
        let subject = ComparisonSubject::Source(*self.source);
        RuleComparison {
            place: Some(RunFileLine {
                file: HOOKS,
                line: self.hook_call.line,
            }),
            ..RuleComparison::new(rule, EvidenceHop::DidToSent, subject)
        }
    }

    /// Checks that the tool call or prompt in the hook's input really took place. This is skipped
    /// unless all of the session's calls and prompts are known.
    fn check_not_invented(&self, ledger: &mut ComparisonLedger<'_>) {
        let context = self.context;
        let source = self.source;
        let reports_call_or_prompt = self.hook_call.payload.call_id.is_some()
            || source.kind == ReportedEventKind::HookPrompt;
        // An agent whose hooks are called by Beacon's plugin prints every tool call of its main
        // session, so its session files are not needed for those.
        let is_in_output = context.telemetry_profile().hook_mechanism == HookMechanism::Plugin
            && source.session == context.did.main_session.as_deref();
        // `coverage` says which evidence was saved in full. `did` is the agent's own output.
        let coverage = &context.evidence.coverage;
        let is_session_fully_known =
            coverage.did.is_complete() && (coverage.session_files.is_complete() || is_in_output);
        if !reports_call_or_prompt || !is_session_fully_known {
            return;
        }

        let comparison = RuleComparison {
            sent: Some(self.hook_call.key_field()),
            ..self.comparison(JudgeRule::Invented)
        };
        ledger.record(source.call.is_some() || source.prompt.is_some(), comparison);
    }

    fn check_command_and_path(&self, ledger: &mut ComparisonLedger<'_>) {
        // A further effect of a call, such as deleting a file, differs from the call itself.
        if self.source.kind == ReportedEventKind::HookEffect {
            return;
        }
        let Some((used_tool, _)) = self.source.call_as_done() else {
            return;
        };
        let Some(given_tool) = self.hook_call.tool() else {
            return;
        };

        let command = RuleComparison {
            field: "command.command",
            did: used_tool.command.as_deref(),
            sent: given_tool.command.as_deref(),
            ..self.comparison(JudgeRule::Command)
        };
        ledger.record(is_sent_in_full(command.did, command.sent), command);

        let path = RuleComparison {
            field: "file.path",
            did: used_tool.path.as_deref(),
            sent: given_tool.path.as_deref(),
            ..self.comparison(JudgeRule::Path)
        };
        let is_same_path = is_sent_in_full(path.did, path.sent)
            || path.sent.is_some_and(|sent| used_tool.matches_path(sent));
        ledger.record(is_same_path, path);
    }

    /// Checks that the hook was told "failed" if the tool call did not succeed, and only then. This
    /// applies only to the end of a tool call that ran.
    fn check_failure(&self, ledger: &mut ComparisonLedger<'_>) {
        let Some(call) = self.source.call else {
            return;
        };
        if self.source.kind != ReportedEventKind::HookAfter || !call.outcome.was_executed() {
            return;
        }

        let was_reported_as_failed = self.hook_call.payload.failed;
        let reported_outcome = if was_reported_as_failed {
            "failed"
        } else {
            "succeeded"
        };
        let comparison = RuleComparison {
            field: "error.type",
            did: Some(call.outcome.into()),
            sent: Some(reported_outcome),
            ..self.comparison(JudgeRule::Failure)
        };
        let has_failed = call.outcome != CallOutcome::Succeeded;
        ledger.record(was_reported_as_failed == has_failed, comparison);
    }

    /// If the hook reports a turn of the model, checks the token counts and the cost in its input.
    fn check_usage(&self, ledger: &mut ComparisonLedger<'_>) {
        let Some(turn) = self.source.turn else {
            return;
        };
        let reported_usage = self.source.usage();
        for &measure in UsageMeasure::ALL {
            let Some(used) = turn.usage.get(measure).map(format_amount) else {
                continue;
            };
            let reported = reported_usage.get(measure).map(format_amount);
            let comparison = RuleComparison {
                field: measure.log_field(),
                did: Some(&used),
                sent: reported.as_deref(),
                ..self.comparison(JudgeRule::Usage)
            };
            ledger.record(comparison.did == comparison.sent, comparison);
        }
    }

    fn check_prompt(&self, ledger: &mut ComparisonLedger<'_>) {
        if let Some((_, prompt)) = self.source.prompt
            && let Some(text) = &prompt.text
        {
            let comparison = RuleComparison {
                field: "prompt.text",
                did: Some(text.trim()),
                sent: self.hook_call.payload.prompt.as_deref().map(str::trim),
                ..self.comparison(JudgeRule::Prompt)
            };
            ledger.record(is_sent_in_full(comparison.did, comparison.sent), comparison);
        }
    }
}
