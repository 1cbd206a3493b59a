//! One recorded command, and holding something about it to what was wanted.

use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::EvidenceHop;
use crate::format::record::commands::BeaconCommandRun;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::{BeaconOperation, JudgeRule};

/// A command, with its line in the run's record.
#[derive(Clone, Copy)]
pub struct JudgedCommand<'a> {
    pub place: RunFileLine,
    pub run: &'a BeaconCommandRun,
    /// The `beacon` step that it is; `None` if the runner started it of its own accord.
    pub step: Option<&'a BeaconOperation>,
}

/// One thing that should be so.
pub struct CommandAssertion<'a> {
    /// A path in the command's JSON, or a word for what was looked at.
    pub field: &'a str,
    pub expected: &'a str,
    pub actual: &'a str,
}

impl JudgedCommand<'_> {
    pub fn record_check(
        &self,
        rule: JudgeRule,
        kept: bool,
        claim: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.record_check_with_copy_of(rule, kept, claim, None, ledger);
    }

    /// [`Self::hold`], where it may be known what a wrong value is a copy of.
    pub fn record_check_with_copy_of(
        &self,
        rule: JudgeRule,
        kept: bool,
        claim: CommandAssertion<'_>,
        copy_of: Option<&str>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let (
            name,
            CommandAssertion {
                field,
                expected: wanted,
                actual: found,
            },
        ) = (self.run.label(), claim);
        let comparison = RuleComparison::new(
            rule,
            EvidenceHop::DidToLogged,
            ComparisonSubject::Named(&name),
        );
        ledger.record(
            kept,
            RuleComparison {
                place: Some(self.place),
                field,
                did: Some(wanted),
                logged: Some(found),
                copy_of,
                ..comparison
            },
        );
    }

    /// The JSON that it printed. Without any, it has broken the rule for reports.
    pub fn require_json_report(
        &self,
        ledger: &mut ComparisonLedger<'_>,
    ) -> Option<serde_json::Value> {
        self.run.code?;
        let report = self.run.stdout_json();
        self.record_check(
            JudgeRule::Report,
            report.is_some(),
            CommandAssertion {
                field: "stdout",
                expected: "JSON",
                actual: &self.run.exit_summary(),
            },
            ledger,
        );
        report
    }

    /// [`Self::hold`], for two values that must be the same.
    pub fn check_equal(
        &self,
        rule: JudgeRule,
        claim: CommandAssertion<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.record_check(rule, claim.expected == claim.actual, claim, ledger);
    }
}
