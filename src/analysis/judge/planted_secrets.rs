//! Checks that Beacon redacts the made-up secrets that a scenario lists under `never_logged`.
//!
//! The scenario has the agent use these values. No recognisable fragment of one may be in Beacon's
//! log, in the output of its commands, or in a file that it writes.
//!
//! Whether Beacon redacts a secret depends on the text before it, such as `TOKEN="`. Comparisons
//! therefore use a *snippet*, which is the secret together with that text, in place of the secret
//! alone. A *known gap* (a confirmed fault that does not fail a run) can then excuse one way of
//! writing a secret and no other. The *ledger* records each comparison and applies the gaps.
//!
//! A leak in an event is compared with what was sent for that very event. A gap about a secret that
//! Beacon fails to redact thus does not excuse a copy of it in any other event.

use std::collections::BTreeSet;

use super::beacon_output;
use super::capture::SyncSteps;
use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::key_leaks::for_each_secret_match;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::quoting::quote;
use super::sent_texts::SourceTexts;
use super::wording::rule_check_name;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretMatch, SecretPattern};
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// How many bytes of the text before a secret a snippet includes.
const SNIPPET_PREFIX_BYTES: usize = 40;
/// The most snippets that are stored in one set.
const MAX_SNIPPETS: usize = 20;
/// The markers that Beacon and the agents put where they have truncated a text.
const TRUNCATION_MARKERS: [&str; 2] = ["...[truncated]", "…["];

/// What is known about one `never_logged` value.
#[derive(Default)]
struct PlantedSecretState {
    /// The value as a finding shows it.
    quoted_value: String,
    /// A snippet for each way in which the value was sent to Beacon.
    sent_snippets: BTreeSet<String>,
    /// The snippets from the unparsed JSON input of a hook (a program of Beacon's that the agent
    /// calls around each step). They are used only to explain a leak. A hook parses its input, so a
    /// clean log does not prove that Beacon would redact the unparsed form.
    raw_hook_snippets: BTreeSet<String>,
    /// Whether the value was found in Beacon's log, output or files.
    has_leaked: bool,
}

/// Searches everything that Beacon wrote for a scenario's `never_logged` values.
pub struct PlantedSecretScanner {
    finder: SecretFinder,
    /// The state of each value, in the order of the finder's patterns.
    secrets: Vec<PlantedSecretState>,
    /// The number and the text of each line of the log that holds a value.
    leaked_lines: Vec<(usize, String)>,
}

impl PlantedSecretScanner {
    /// Creates a scanner, and finds each way in which the values were sent to Beacon.
    pub fn new(context: &JudgeContext<'_>) -> Result<Self> {
        let values = &context.scenario.never_logged;
        let finder = SecretFinder::new(
            values.iter().map(|value| SecretPattern::AnyPart(value)),
            &context.scenario.non_secret_text(context.canary()),
        )?;
        let secrets = values.iter().map(|value| PlantedSecretState {
            quoted_value: quote(value),
            ..PlantedSecretState::default()
        });

        let mut scanner = Self {
            finder,
            secrets: secrets.collect(),
            leaked_lines: Vec::new(),
        };
        if !values.is_empty() {
            scanner.collect_telemetry_snippets(context);
            scanner.collect_hook_snippets(context);
        }
        Ok(scanner)
    }

    /// Finds the values in the telemetry that the agent sent to Beacon's collector. If that was not
    /// recorded, the agent's prompts and tool inputs are the best guide to what it sent.
    fn collect_telemetry_snippets(&mut self, context: &JudgeContext<'_>) {
        // With no telemetry, a sync finds those same prompts and inputs in the session files.
        if context.is_tapped() && !SyncSteps::new(context).replaces_telemetry() {
            for record in &context.sent.entries {
                for attribute in &record.attributes {
                    let (_name, value) = attribute.as_ref();
                    self.collect_sent_snippets(&value_to_text(value));
                }
            }
            return;
        }

        for prompt in &context.did.prompts {
            if let Some(text) = &prompt.text {
                self.collect_sent_snippets(text);
            }
        }
        for call in &context.did.calls {
            self.collect_sent_snippets(&call.input.to_string());
        }
    }

    fn collect_sent_snippets(&mut self, sent_text: &str) {
        for secret_match in self.finder.find(sent_text.as_bytes()) {
            let secret = &mut self.secrets[secret_match.secret_index];
            add_snippet(&mut secret.sent_snippets, sent_text, &secret_match);
        }
    }

    /// Finds the values in the input of each hook call, both parsed and unparsed.
    fn collect_hook_snippets(&mut self, context: &JudgeContext<'_>) {
        for call in context.evidence.hook_calls.iter() {
            let input = &call.run.input;
            for_each_secret_match(&self.finder, input, |_path, text, secret_match| {
                let secret = &mut self.secrets[secret_match.secret_index];
                add_snippet(&mut secret.sent_snippets, text, secret_match);
            });
            for secret_match in self.finder.find(input.as_bytes()) {
                let secret = &mut self.secrets[secret_match.secret_index];
                add_snippet(&mut secret.raw_hook_snippets, input, &secret_match);
            }
        }
    }

    /// Keeps this line of the log for [`Self::record_log_leaks`] if it holds a value.
    pub fn scan_line(&mut self, line: usize, text: &str, ledger: &mut ComparisonLedger<'_>) {
        if !self.secrets.is_empty() && self.finder.has_match(text.as_bytes()) {
            ledger.leaked_line_sources.add_leaked_line(line);
            self.leaked_lines.push((line, text.to_owned()));
        }
    }

    /// Records a failure for each occurrence of a value in the log. Call this when every event has
    /// been matched to what was sent for it.
    pub fn record_log_leaks(&mut self, ledger: &mut ComparisonLedger<'_>) {
        for (line, text) in std::mem::take(&mut self.leaked_lines) {
            let source_texts = ledger.leaked_line_sources.take_texts(line);
            let own_snippets = source_texts.map(|texts| self.snippets_by_secret(&texts));
            let place = RunFileLine { file: LOG, line };
            self.record_leaks(place, None, &text, own_snippets.as_deref(), ledger);
        }
    }

    /// Returns the snippets of each value in what was sent for one event.
    fn snippets_by_secret(&self, texts: &SourceTexts) -> Vec<BTreeSet<String>> {
        let mut snippets = vec![BTreeSet::new(); self.secrets.len()];
        let mut add = |text: &str, secret_match: &SecretMatch| {
            add_snippet(&mut snippets[secret_match.secret_index], text, secret_match);
        };
        if let Some(input) = &texts.hook_input {
            for_each_secret_match(&self.finder, input, |_path, text, secret_match| {
                add(text, secret_match);
            });
        }
        for text in texts.telemetry.iter().chain(&texts.hook_input) {
            for secret_match in self.finder.find(text.as_bytes()) {
                add(text, &secret_match);
            }
        }
        snippets
    }

    /// Records a failure for each occurrence of a value in `line`. `output_name` names the command
    /// output or the file that the line is from, and is `None` for the log. `own_snippets` are
    /// those of each value in the line's source. If that is unknown, any sent snippet may be the
    /// origin.
    fn record_leaks(
        &mut self,
        place: RunFileLine,
        output_name: Option<&str>,
        line: &str,
        own_snippets: Option<&[BTreeSet<String>]>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for_each_secret_match(&self.finder, line, |field, text, secret_match| {
            let secret = &mut self.secrets[secret_match.secret_index];
            secret.has_leaked = true;

            let subject = match output_name {
                Some(name) => format!("{} in {name}", secret.quoted_value),
                None => secret.quoted_value.clone(),
            };
            let following_text = text.get(secret_match.range.end..).unwrap_or_default();
            let is_truncated = TRUNCATION_MARKERS
                .iter()
                .any(|marker| following_text.starts_with(marker));

            let mut leak = RuleComparison {
                place: Some(place),
                field,
                logged: Some(snippet_of(text, secret_match)),
                copy_of: is_truncated.then_some("the value up to a cut"),
                ..secret_comparison(&subject)
            };
            leak.sent = match own_snippets {
                Some(snippets) => {
                    likeliest_origin(&snippets[secret_match.secret_index], leak, ledger)
                }
                None => {
                    let snippets = secret.sent_snippets.union(&secret.raw_hook_snippets);
                    likeliest_origin(snippets, leak, ledger)
                }
            };
            ledger.record(false, leak);
        });
    }

    /// Searches Beacon's command output and files, after the whole log has been scanned. Each value
    /// that leaked nowhere then passes, or gets a warning if it is not known to have been sent.
    pub fn finish(
        mut self,
        context: &JudgeContext<'_>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        if self.secrets.is_empty() {
            return;
        }
        self.scan_outputs_and_files(context, ledger, findings);

        for secret in self.secrets.iter().filter(|secret| !secret.has_leaked) {
            for snippet in &secret.sent_snippets {
                let mut comparison = secret_comparison(&secret.quoted_value);
                comparison.sent = Some(snippet);
                ledger.record(true, comparison);
            }

            // The scenario may mean to show that the value is never sent.
            if secret.sent_snippets.is_empty() && !context.withholds_any_content() {
                let summary = format!(
                    "the secret {} may never have been sent to Beacon, so its redaction was not \
                     tested",
                    secret.quoted_value
                );
                findings
                    .warn(rule_check_name(JudgeRule::Secret), summary)
                    .set_why("Have the agent use the value in a command or a prompt.");
            }
        }
    }

    fn scan_outputs_and_files(
        &mut self,
        context: &JudgeContext<'_>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        for output in beacon_output::outputs_and_files(context) {
            for line in output.text.lines() {
                self.record_leaks(output.place, Some(&output.name), line, None, ledger);
            }
            if output.file.is_some_and(|file| file.is_cut) {
                let summary = format!("only the start of {} was searched for secrets", output.name);
                findings.warn(rule_check_name(JudgeRule::Secret), summary);
            }
        }
    }
}

/// Returns the sent snippet from which a leak most likely came. That is the one that has the
/// longest ending in common with the leaked snippet. Returns `None` if there are no candidates.
fn likeliest_origin<'s>(
    candidates: impl IntoIterator<Item = &'s String>,
    leak: RuleComparison<'_>,
    ledger: &ComparisonLedger<'_>,
) -> Option<&'s str> {
    let leaked_snippet = leak.logged.unwrap_or_default();
    // Snippets may end alike, such as a text and the same text inside JSON. Any of them could be
    // the origin, so a tie goes to one that a known gap excuses.
    let candidates = candidates.into_iter().map(String::as_str);
    candidates.max_by_key(|snippet| {
        let sent = Some(*snippet);
        let is_excused = ledger.would_excuse(&RuleComparison { sent, ..leak });
        (common_suffix_chars(snippet, leaked_snippet), is_excused)
    })
}

fn secret_comparison(subject: &str) -> RuleComparison<'_> {
    RuleComparison::for_named(JudgeRule::Secret, EvidenceHop::SentToLogged, subject)
}

/// Returns the matched part of `text`, with about [`SNIPPET_PREFIX_BYTES`] bytes before it.
fn snippet_of<'t>(text: &'t str, secret_match: &SecretMatch) -> &'t str {
    let range = &secret_match.range;
    let start = text.floor_char_boundary(range.start.saturating_sub(SNIPPET_PREFIX_BYTES));
    text.get(start..range.end).unwrap_or_default()
}

/// Adds the snippet for a match in `text` to a set, unless the set is full.
fn add_snippet(snippets: &mut BTreeSet<String>, text: &str, secret_match: &SecretMatch) {
    if snippets.len() < MAX_SNIPPETS {
        snippets.insert(snippet_of(text, secret_match).to_owned());
    }
}

fn common_suffix_chars(first: &str, second: &str) -> usize {
    let pairs = first.chars().rev().zip(second.chars().rev());
    pairs.take_while(|(left, right)| left == right).count()
}
