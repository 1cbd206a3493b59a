//! Checks that the access token for a forwarding destination (Splunk or Falcon) stays in Beacon's
//! private settings. It must not be in the log, in a command's output, in any other file, or on a
//! command line.
//!
//! The tokens are fakes that are derived from the canary (the run's random marker word), so they
//! can be computed again here.

use crate::analysis::judge::beacon_output;
use crate::analysis::judge::comparison::RuleComparison;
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

/// The extensions of the settings files in which a token may be stored.
const SETTINGS_EXTENSIONS: [&str; 4] = [".json", ".yaml", ".yml", ".env"];
/// A finding shows this many bytes of the text that comes before a leaked token.
const EXCERPT_PREFIX_BYTES: usize = 50;

/// A line of the log that holds a token.
struct LoggedTokenLeak {
    line: usize,
    /// The text before the token, followed by a placeholder for the token.
    masked_excerpt: String,
}

/// Searches everything that Beacon wrote for the tokens of the run's destinations.
pub struct DestinationTokenScanner {
    finder: SecretFinder,
    leaks_in_log: Vec<LoggedTokenLeak>,
}

impl DestinationTokenScanner {
    pub fn new(context: &JudgeContext<'_>) -> Result<Self> {
        let tokens: Vec<String> = context
            .destinations()
            .into_iter()
            .map(|destination| destination.token(context.canary()))
            .collect();
        let patterns = tokens.iter().map(|token| SecretPattern::AnyPart(token));
        Ok(Self {
            // The second argument is text whose fragments are not secret. Nothing is exempt here.
            finder: SecretFinder::new(patterns, "")?,
            leaks_in_log: Vec::new(),
        })
    }

    /// Returns the text just before the first token in `text`, which shows how the token got there,
    /// followed by `<the token>`. Returns `None` if `text` holds no token.
    fn find_masked_excerpt(&self, text: &str) -> Option<String> {
        let token_start = self.finder.find(text.as_bytes()).first()?.range.start;
        let prefix_start =
            text.floor_char_boundary(token_start.saturating_sub(EXCERPT_PREFIX_BYTES));
        let prefix = text.get(prefix_start..token_start).unwrap_or_default();
        Some(format!("{prefix}<the token>"))
    }

    /// Searches one line of the log, and remembers a leak for [`Self::finish`] to record.
    pub fn scan_line(&mut self, line: usize, text: &str) {
        if let Some(masked_excerpt) = self.find_masked_excerpt(text) {
            self.leaks_in_log.push(LoggedTokenLeak {
                line,
                masked_excerpt,
            });
        }
    }

    /// Records the leaks in the log, and searches Beacon's output and its files. Command lines were
    /// searched during the run, by `engine/runner/command_line_search.rs`, so only that result is
    /// recorded here.
    pub fn finish(&self, context: &JudgeContext<'_>, ledger: &mut ComparisonLedger<'_>) {
        // Always record one pass, so that a clean log counts as checked too.
        record_search("the log", None, None, ledger);
        for leak in &self.leaks_in_log {
            let place = RunFileLine {
                file: LOG,
                line: leak.line,
            };
            record_search("the log", Some(place), Some(&leak.masked_excerpt), ledger);
        }

        for output in beacon_output::outputs_and_files(context) {
            if output.file.is_some_and(is_private_settings_file) {
                continue;
            }
            let leak = self.find_masked_excerpt(output.text);
            record_search(&output.name, Some(output.place), leak.as_deref(), ledger);
        }

        let safety = &context.meta.safety;
        if safety.argv_check_ran == ObservedFlag::Yes {
            let leak = safety.token_in_argv.as_deref();
            record_search("a command line", None, leak, ledger);
        }
    }
}

/// Records the result of searching the text that `subject` names. `masked_leak` shows where a token
/// was found, and is `None` if the text is clean.
fn record_search(
    subject: &str,
    place: Option<RunFileLine>,
    masked_leak: Option<&str>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let comparison = RuleComparison {
        place,
        expected: Some("no token"),
        logged: masked_leak,
        ..RuleComparison::for_named(JudgeRule::Token, EvidenceHop::DidToLogged, subject)
    };
    ledger.record(masked_leak.is_none(), comparison);
}

/// Whether this is a settings file that only its owner may read.
fn is_private_settings_file(file: &BeaconWrittenFile) -> bool {
    file.is_private
        && SETTINGS_EXTENSIONS
            .iter()
            .any(|extension| file.path.ends_with(extension))
}
