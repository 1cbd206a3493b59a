//! One recorded command, and holding something about it to what was wanted.

use crate::analysis::judge::comparison::{Comparison, Subject};
use crate::analysis::judge::ledger::Ledger;
use crate::format::record::Hop;
use crate::format::record::commands::CommandRun;
use crate::format::record::did::Place;
use crate::format::scenario::{Operation, Rule};

/// A command, with its line in the run's record.
#[derive(Clone, Copy)]
pub struct Ran<'a> {
    pub place: Place,
    pub run: &'a CommandRun,
    /// The `beacon` step that it is; `None` if the runner started it of its own accord.
    pub step: Option<&'a Operation>,
}

/// One thing that should be so.
pub struct Claim<'a> {
    /// A path in the command's JSON, or a word for what was looked at.
    pub field: &'a str,
    pub wanted: &'a str,
    pub found: &'a str,
}

impl Ran<'_> {
    pub fn hold(&self, rule: Rule, kept: bool, claim: Claim<'_>, ledger: &mut Ledger<'_>) {
        self.hold_explained(rule, kept, claim, None, ledger);
    }

    /// [`Self::hold`], where it may be known what a wrong value is a copy of.
    pub fn hold_explained(
        &self,
        rule: Rule,
        kept: bool,
        claim: Claim<'_>,
        copy_of: Option<&str>,
        ledger: &mut Ledger<'_>,
    ) {
        let (
            name,
            Claim {
                field,
                wanted,
                found,
            },
        ) = (self.run.name(), claim);
        let comparison = Comparison::new(rule, Hop::DidToLogged, Subject::Named(&name));
        ledger.record(
            kept,
            Comparison {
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
    pub fn report(&self, ledger: &mut Ledger<'_>) -> Option<serde_json::Value> {
        self.run.code?;
        let report = self.run.json();
        self.hold(
            Rule::Report,
            report.is_some(),
            Claim {
                field: "stdout",
                wanted: "JSON",
                found: &self.run.ending(),
            },
            ledger,
        );
        report
    }

    /// [`Self::hold`], for two values that must be the same.
    pub fn compare(&self, rule: Rule, claim: Claim<'_>, ledger: &mut Ledger<'_>) {
        self.hold(rule, claim.wanted == claim.found, claim, ledger);
    }
}
