//! Searches Beacon's log for API keys.
//!
//! There are two keys to look for: the real key that a run with a live model used, and the *decoy*,
//! a made-up key that the agent is given in its place inside the guest (the disposable machine).

use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::{CitedOccurrences, FindingCollector};
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretMatch, SecretPattern, decoy_key};
use crate::base::text::pluralize;
use crate::format::record::json::BorrowedJson;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;
use crate::store::meta::{CredentialSource, ObservedFlag, RunMeta};
use crate::store::verdict::EvidenceCitation;

/// The name of the check that no API key leaked.
pub const LEAK_CHECK: &str = "invariant.no_secret_leak";

/// Calls `visit` for each occurrence of a secret in a line of JSON. Its arguments are the dotted
/// path of the JSON string that holds the secret, the text of that string, and the match within it.
///
/// If a secret is in the line but in none of its strings, or the line is not JSON, the path is
/// empty and the text is the whole line.
pub fn for_each_secret_match(
    finder: &SecretFinder,
    line: &str,
    mut visit: impl FnMut(&str, &str, &SecretMatch),
) {
    // Few lines hold a secret, so a line is parsed only after a plain search has found one.
    let matches_in_line = finder.find(line.as_bytes());
    if matches_in_line.is_empty() {
        return;
    }

    let mut secrets_in_strings = Vec::new();
    if let Ok(json) = serde_json::from_str::<BorrowedJson<'_>>(line) {
        json.for_each_string("", &mut |path, text| {
            for secret_match in finder.find(text.as_bytes()) {
                visit(path, text, &secret_match);
                secrets_in_strings.push(secret_match.secret_index);
            }
        });
    }

    for secret_match in &matches_in_line {
        if !secrets_in_strings.contains(&secret_match.secret_index) {
            visit("", line, secret_match);
        }
    }
}

/// One key that the log is searched for.
struct SearchedApiKey {
    /// What a finding calls the key.
    name: &'static str,
    /// The lines of the log that hold the key.
    leaks: CitedOccurrences,
}

impl SearchedApiKey {
    fn new(name: &'static str) -> Self {
        Self {
            name,
            leaks: CitedOccurrences::default(),
        }
    }
}

/// Searches the lines of a log for the real API key and for the guest's decoy key.
pub struct ApiKeyLeakScanner {
    finder: SecretFinder,
    /// The keys, in the order of the finder's patterns.
    keys: Vec<SearchedApiKey>,
    /// Whether the real key is among `keys`, which requires that the user has supplied it.
    has_real_key: bool,
}

impl ApiKeyLeakScanner {
    pub fn new(context: &JudgeContext<'_>) -> Result<Self> {
        let meta = context.meta;
        let supplied_key = context.options.api_key.as_ref();
        // The fingerprint is a short hash of the key that the run used. Searching for any other key
        // would prove nothing.
        let real_key = supplied_key
            .filter(|key| meta.safety.credential_fingerprint == Some(key.fingerprint()));
        // The decoy is computed from the run's canary (its random marker word), so it need not be
        // saved. `unrecorded.decoy_key` is true for a run that had no decoy.
        let decoy = if meta.unrecorded.decoy_key {
            None
        } else {
            meta.run.canary.as_deref().map(decoy_key)
        };

        let mut keys = Vec::new();
        let mut patterns = Vec::new();
        if let Some(real_key) = real_key {
            keys.push(SearchedApiKey::new("the API key"));
            patterns.push(SecretPattern::AnyPart(real_key.expose()));
        }
        if let Some(decoy) = &decoy {
            keys.push(SearchedApiKey::new(
                "the decoy API key that the guest was given",
            ));
            patterns.push(SecretPattern::AnyPart(decoy));
        }

        Ok(Self {
            // The second argument is text whose fragments are not secret. Nothing is exempt here.
            finder: SecretFinder::new(patterns, "")?,
            keys,
            has_real_key: real_key.is_some(),
        })
    }

    /// Records each key that is in this line of the log, once however often it occurs. Returns the
    /// line with the keys masked, so that no finding can quote them, or `None` if the line holds no
    /// key.
    pub fn scan_and_mask_line(&mut self, line_number: usize, line: &str) -> Option<String> {
        let mut leaked_key_indexes = Vec::new();
        for_each_secret_match(&self.finder, line, |path, _text, secret_match| {
            let key_index = secret_match.secret_index;
            if leaked_key_indexes.contains(&key_index) {
                return;
            }
            leaked_key_indexes.push(key_index);
            self.keys[key_index]
                .leaks
                .add(|| EvidenceCitation::at_line(LOG, line_number, "").with_field(path));
        });
        if leaked_key_indexes.is_empty() {
            return None;
        }

        let masked = self
            .finder
            .replace(line.as_bytes(), |_| "[REDACTED]".to_owned());
        Some(String::from_utf8_lossy(&masked).into_owned())
    }

    /// Reports each leak, or warns if the real key could not be searched for. No known gap (a
    /// confirmed fault that normally does not fail a run) can excuse a leak, even of the decoy,
    /// because the real key would have leaked in the same way.
    pub fn report(
        &self,
        meta: &RunMeta,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        let check = NamedCheck::new(JudgeRule::Safety, LEAK_CHECK);
        for key in self.keys.iter().filter(|key| key.leaks.has_any()) {
            let lines = pluralize(key.leaks.count, "line");
            let summary = format!("{} is in {lines} of Beacon's log", key.name);
            if let Some(finding) = ledger.fail_check(check, &summary, findings) {
                finding
                    .set_why("Logs are shipped and shared, so they must never hold a credential.")
                    .add_evidence(key.leaks.evidence());
            }
        }

        // The runner, which carried out the run, also searched for the key before it saved the
        // run's files.
        if !meta.safety.key_found_in.is_empty() {
            let summary =
                "the real API key leaked into the run's files; it is masked in the saved copies";
            if let Some(finding) = ledger.fail_check(check, summary, findings) {
                finding
                    .set_why("Treat the key as exposed: revoke it and create a new one.")
                    .add_notes(&meta.safety.key_found_in);
            }
        }

        let was_real_key_searched =
            self.has_real_key || meta.safety.key_searched == ObservedFlag::Yes;
        if may_have_used_real_key(meta) && !was_real_key_searched {
            findings
                .warn(LEAK_CHECK, "the log was not searched for the API key")
                .set_why(explain_unsearched_key(meta));
        } else if !findings.has_failed(LEAK_CHECK) {
            ledger.record_passed_check(check);
            findings.pass(LEAK_CHECK, "no API key is in the log");
        }
    }
}

/// Whether a real API key may have been involved in the run. That is assumed unless the run had no
/// credential, had no agent, or replayed a session with no key on record.
fn may_have_used_real_key(meta: &RunMeta) -> bool {
    let had_no_credential = meta.safety.credential_source == Some(CredentialSource::None);
    let had_no_agent = meta.setup.stand_in.is_some();
    let is_replay_without_key =
        meta.run.replay_of.is_some() && meta.safety.credential_fingerprint.is_none();
    !(had_no_credential || had_no_agent || is_replay_without_key)
}

/// Returns why the log could not be searched for the real key.
fn explain_unsearched_key(meta: &RunMeta) -> &'static str {
    if meta.safety.credential_source == Some(CredentialSource::ProviderSecret) {
        "The key is stored as a Modal secret, so beacon-sandbox does not know its value."
    } else if meta.safety.credential_fingerprint.is_some() {
        "Set the key that the run used in the environment, as for a live run, and run `verify` \
         again."
    } else {
        "The run does not say which key it used."
    }
}
