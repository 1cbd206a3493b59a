//! Checks that the made-up secrets that a scenario lists under `never_logged` are not forwarded to
//! a *destination*, which is Splunk or Falcon.
//!
//! A request that the destination refused counts too, because the secret was still sent.

use std::collections::BTreeSet;

use serde_json::Value;

use super::destination::DestinationEvidence;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::quoting::quote;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern};
use crate::format::record::EvidenceHop;
use crate::format::record::forwarded::ForwardedRequest;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;

/// What a forwarded text is a copy of, if its only fault is that it was not redacted. A known gap
/// uses this to excuse that fault and no other.
pub const UNREDACTED_TEXT_LABEL: &str = "the text before redaction";

/// Searches the forwarded requests for the secrets that Beacon kept out of its log.
pub struct ForwardedSecretScanner<'a> {
    context: &'a JudgeContext<'a>,
    finder: SecretFinder,
    /// The indexes of the values that leak into the log. The rule `secret` reports those.
    secrets_in_log: BTreeSet<usize>,
}

impl<'a> ForwardedSecretScanner<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Result<Self> {
        let scenario = &context.scenario;
        let secrets = scenario.never_logged.iter();
        let finder = SecretFinder::new(
            secrets.map(|value| SecretPattern::AnyPart(value)),
            &scenario.non_secret_text(context.canary()),
        )?;
        Ok(Self {
            context,
            finder,
            secrets_in_log: BTreeSet::new(),
        })
    }

    /// Searches one line of the log.
    pub fn scan_line(&mut self, line: &str) {
        for secret_match in self.finder.find(line.as_bytes()) {
            self.secrets_in_log.insert(secret_match.secret_index);
        }
    }

    /// Records a failure for each forwarded text that has a secret, except for the texts in
    /// `reported_values`, which the comparison with the log has reported.
    pub fn check(
        &self,
        evidence: &DestinationEvidence<'_>,
        reported_values: &[&Value],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut reported_texts = BTreeSet::new();
        for value in reported_values {
            collect_texts(value, &mut reported_texts);
        }

        for (index, secret) in self.context.scenario.never_logged.iter().enumerate() {
            if self.secrets_in_log.contains(&index) {
                continue;
            }
            let subject = format!("{}: {}", evidence.destination, quote(secret));
            let hop = EvidenceHop::LoggedToForwarded;
            let template = RuleComparison {
                expected: Some("hidden"),
                ..RuleComparison::for_named(JudgeRule::Exposure, hop, &subject)
            };

            let mut is_forwarded = false;
            for (place, request) in self.context.evidence.forwarded.iter() {
                if request.destination != evidence.destination {
                    continue;
                }
                for text in self.texts_with_secret(request, index) {
                    is_forwarded = true;
                    if reported_texts.contains(&text) {
                        continue;
                    }
                    let was_sent = evidence.values.was_sent(&text);
                    let leak = RuleComparison {
                        place: Some(*place),
                        forwarded: Some(&text),
                        copy_of: was_sent.then_some(UNREDACTED_TEXT_LABEL),
                        ..template
                    };
                    ledger.record(false, leak);
                }
            }
            if !is_forwarded {
                ledger.record(true, template);
            }
        }
    }

    /// Returns the texts of a request that have the secret with this index.
    fn texts_with_secret(&self, request: &ForwardedRequest, index: usize) -> BTreeSet<String> {
        let has_secret = |text: &str| {
            let matches = self.finder.find(text.as_bytes());
            matches.iter().any(|found| found.secret_index == index)
        };
        let mut texts = BTreeSet::new();
        if !has_secret(&request.body) {
            return texts;
        }
        match request.parse_event_envelopes() {
            Ok(envelopes) => collect_texts(&Value::Array(envelopes), &mut texts),
            Err(_) => texts = BTreeSet::from([request.body.clone()]),
        }
        texts.retain(|text| has_secret(text));
        texts
    }
}

/// Adds every key, string and number in `value` to `texts`.
fn collect_texts(value: &Value, texts: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(members) => {
            for (key, member) in members {
                texts.insert(key.clone());
                collect_texts(member, texts);
            }
        }
        _ => {
            texts.insert(value_to_text(value));
        }
    }
}
