//! Wraps one `beacon` command from a saved run, with methods that record checks about it in the
//! ledger. The ledger collects the results of all checks, and turns the failures into findings.

use serde_json::Value;

use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::EvidenceHop;
use crate::format::record::commands::BeaconCommandRun;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::{BeaconOperation, JudgeRule};

/// One execution of `beacon` that is being judged.
#[derive(Clone, Copy)]
pub struct JudgedCommand<'a> {
    /// The line of `commands.jsonl` that records the command.
    pub place: RunFileLine,
    /// The command's arguments, output and exit code, and the state of Beacon's install just after
    /// it.
    pub run: &'a BeaconCommandRun,
    /// The scenario's `beacon` step that asked for the command. `None` if the runner, which carries
    /// out the run, chose the command itself.
    pub step: Option<&'a BeaconOperation>,
}

/// The description of one check about a command, in the words that a finding shows.
pub struct CommandAssertion<'a> {
    /// What was checked: a path in the command's JSON output, or a word such as `code`.
    pub field: &'a str,
    pub expected: &'a str,
    pub actual: &'a str,
}

impl JudgedCommand<'_> {
    /// Records whether a check about this command `passed`.
    pub fn record_check(
        &self,
        rule: JudgeRule,
        passed: bool,
        assertion: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.record_check_with_copy_of(rule, passed, assertion, None, ledger);
    }

    /// Like [`Self::record_check`], with an explanation of where a wrong value came from, such as
    /// `a second count` for a doubled total. A known gap (a file that describes a confirmed fault)
    /// can match that explanation with its `copy_of` condition.
    pub fn record_check_with_copy_of(
        &self,
        rule: JudgeRule,
        passed: bool,
        assertion: CommandAssertion<'_>,
        copy_of: Option<&str>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let label = self.run.label();
        let comparison = RuleComparison {
            copy_of,
            ..self.comparison_of(rule, assertion, &label)
        };
        ledger.record(passed, comparison);
    }

    /// Records whether one of several statements in the command's report is true.
    pub fn record_statement(
        &self,
        statement: &str,
        passed: bool,
        assertion: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let label = self.run.label();
        let comparison = RuleComparison {
            statement,
            ..self.comparison_of(JudgeRule::Report, assertion, &label)
        };
        ledger.record(passed, comparison);
    }

    fn comparison_of<'c>(
        &self,
        rule: JudgeRule,
        assertion: CommandAssertion<'c>,
        label: &'c str,
    ) -> RuleComparison<'c> {
        RuleComparison {
            place: Some(self.place),
            field: assertion.field,
            expected: Some(assertion.expected),
            logged: Some(assertion.actual),
            ..RuleComparison::for_named(rule, EvidenceHop::DidToLogged, label)
        }
    }

    /// Records a check that passes if the expected and the actual text are equal.
    pub fn check_equal(
        &self,
        rule: JudgeRule,
        assertion: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let passed = assertion.expected == assertion.actual;
        self.record_check(rule, passed, assertion, ledger);
    }

    /// Records whether the command ended in the way that `expected` describes, such as `exit 0`.
    pub fn record_exit_check(
        &self,
        rule: JudgeRule,
        passed: bool,
        expected: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let assertion = CommandAssertion {
            field: "code",
            expected,
            actual: &self.run.exit_summary(),
        };
        self.record_check(rule, passed, assertion, ledger);
    }

    /// Returns the JSON that the command printed, and records a check that it printed some.
    ///
    /// If the command never ended, this returns `None` and records nothing, because
    /// `process_health.rs` reports that as `beacon.ended`.
    pub fn require_json_report(&self, ledger: &mut ComparisonLedger<'_>) -> Option<Value> {
        let has_ended = self.run.code.is_some();
        if !has_ended {
            return None;
        }

        let report = self.run.stdout_json();
        let assertion = CommandAssertion {
            field: "stdout",
            expected: "JSON",
            actual: &self.run.exit_summary(),
        };
        self.record_check(JudgeRule::Report, report.is_some(), assertion, ledger);
        report
    }
}
