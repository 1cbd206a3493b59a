//! Whether a destination's token stayed in Beacon's private settings.

use crate::analysis::judge::beacon_output;
use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern};
use crate::format::record::EvidenceHop;
use crate::format::record::commands::BeaconWrittenFile;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;
use crate::store::meta::ObservedFlag;

/// The endings of the files in which a token belongs.
const SETTINGS: [&str; 4] = [".json", ".yaml", ".yml", ".env"];

/// The search for a run's tokens.
pub struct DestinationTokenScanner {
    finder: SecretFinder,
    /// The lines of the log that hold one, masked.
    logged: Vec<(usize, String)>,
}

impl DestinationTokenScanner {
    pub fn new(case: &JudgeContext<'_>) -> Result<Self> {
        let tokens: Vec<String> = case
            .destinations()
            .into_iter()
            .map(|to| to.token(case.canary()))
            .collect();
        Ok(Self {
            finder: SecretFinder::new(
                tokens.iter().map(|token| SecretPattern::AnyPart(token)),
                "",
            )?,
            logged: Vec::new(),
        })
    }

    /// The text before a token, which says how it got there.
    fn lead(&self, text: &str) -> Option<String> {
        let start = self.finder.find(text.as_bytes()).first()?.range.start;
        Some(format!(
            "{}<the token>",
            text.get(text.floor_char_boundary(start.saturating_sub(50))..start)
                .unwrap_or_default()
        ))
    }

    pub fn scan_line(&mut self, number: usize, line: &str) {
        self.logged
            .extend(self.lead(line).map(|lead| (number, lead)));
    }

    pub fn finish(&self, case: &JudgeContext<'_>, ledger: &mut ComparisonLedger<'_>) {
        let mut hold = |holder: &str, place, found: Option<&str>| {
            let comparison = RuleComparison::new(
                JudgeRule::Token,
                EvidenceHop::DidToLogged,
                ComparisonSubject::Named(holder),
            );
            ledger.record(
                found.is_none(),
                RuleComparison {
                    place,
                    did: Some("no token"),
                    logged: found,
                    ..comparison
                },
            );
        };
        hold("the log", None, None);
        self.logged.iter().for_each(|(line, lead)| {
            hold(
                "the log",
                Some(RunFileLine {
                    file: LOG,
                    line: *line,
                }),
                Some(lead),
            )
        });
        for said in beacon_output::outputs_and_files(case)
            .filter(|said| !said.file.is_some_and(is_private_settings))
        {
            hold(
                &said.name,
                Some(said.place),
                self.lead(said.text).as_deref(),
            );
        }
        if case.meta.safety.argv_check_ran == ObservedFlag::Yes {
            hold(
                "a command line",
                None,
                case.meta.safety.token_in_argv.as_deref(),
            );
        }
    }
}

fn is_private_settings(file: &BeaconWrittenFile) -> bool {
    file.is_private && SETTINGS.iter().any(|ending| file.path.ends_with(ending))
}
