//! Searching Beacon's log for keys.

use memchr::memmem::Finder;

use super::Evidence;
use super::examine::Case;
use super::findings::{Findings, Sightings};
use crate::event::json::{Json, parse_value};
use crate::secret::decoy_key;
use crate::store::LOG;
use crate::store::meta::{CredentialSource, Meta, Observed};
use crate::text::count;

pub const CHECK: &str = "invariant.no_secret_leak";

/// A value, and the ways in which JSON can write it.
pub struct Needle {
    pub value: String,
    /// As it is, then as it stands in JSON that is itself inside a string.
    pub forms: Vec<String>,
    finder: Finder<'static>,
    escapes: Finder<'static>,
}

impl Needle {
    pub fn new(value: &str) -> Self {
        let quoted = serde_json::Value::from(value).to_string();
        let mut forms = vec![value.to_owned(), quoted[1..quoted.len() - 1].to_owned()];
        forms.dedup();
        // Most lines have some escape, but only a `\u` can hide a letter or a digit.
        let simple = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let escapes = Finder::new(if simple { "\\u" } else { "\\" });
        Self { value: value.to_owned(), forms, finder: Finder::new(value).into_owned(), escapes }
    }

    /// Calls `found` with the dotted path and the text, up to the value's end, of each occurrence in a
    /// line of JSON. In a line that is not JSON, or outside any string, the path is empty.
    pub fn search(&self, line: &str, found: &mut impl FnMut(&str, &str)) {
        let as_written = self.finder.find(line.as_bytes());
        if as_written.is_none() && self.escapes.find(line.as_bytes()).is_none() {
            return;
        }
        let mut decoded = false;
        if let Ok(json) = serde_json::from_str::<Json<'_>>(line) {
            json.each_text("", &mut |path, text| {
                for (at, form) in self.forms.iter().flat_map(|form| text.match_indices(form.as_str())) {
                    decoded = true;
                    found(path, &text[..at + form.len()]);
                }
            });
        }
        if let Some(at) = as_written.filter(|_| !decoded) {
            found("", &line[..at + self.value.len()]);
        }
    }
}

pub struct Leaks {
    sought: Vec<(&'static str, Needle, Sightings)>,
    has_real_key: bool,
}

impl Leaks {
    pub fn new(case: &Case<'_>) -> Self {
        let meta = &case.meta;
        let real = case.options.key.as_ref().filter(|key| meta.credential_fingerprint == Some(key.fingerprint()));
        let values = [
            ("the API key", real.map(|key| key.expose().to_owned())),
            ("the guest's decoy key", meta.format_version.and(meta.canary.as_deref()).map(decoy_key)),
            ("the planted key", case.planted.clone()),
        ];
        let sought =
            values.into_iter().filter_map(|(what, value)| Some((what, Needle::new(&value?), Sightings::default())));
        Self { sought: sought.collect(), has_real_key: real.is_some() }
    }

    /// Returns the line with the keys masked if it held one, so that no finding can quote them.
    pub fn line(&mut self, number: usize, line: &str) -> Option<String> {
        let mut masked = None;
        for (_, needle, seen) in &mut self.sought {
            let mut place = None;
            needle.search(line, &mut |path, _| _ = place.get_or_insert_with(|| path.to_owned()));
            if let Some(path) = place {
                seen.add(|| Evidence::at(LOG, number, "").field(&path));
                // Written afresh, a line has no needless escape left to hide the key in.
                let text = masked.as_deref().unwrap_or(line);
                let plain = parse_value(text).map_or_else(|_| text.to_owned(), |value| value.to_string());
                masked = Some(needle.forms.iter().fold(plain, |text, form| text.replace(form, "[REDACTED]")));
            }
        }
        masked
    }

    pub fn report(&self, meta: &Meta, findings: &mut Findings) {
        let before = findings.found.len();
        for (what, _, seen) in self.sought.iter().filter(|(_, _, seen)| seen.any()) {
            findings
                .fail(CHECK, format!("{what} is in {} of Beacon's log", count(seen.count, "line")))
                .why("Logs are shipped and shared, so they must never hold a credential.")
                .evidence(seen.evidence());
        }
        if !meta.key_found_in.is_empty() {
            findings
                .fail(CHECK, "the real API key reached the run's files, and is masked in what was kept")
                .why("The key left the place where it was held. Replace it.")
                .notes(&meta.key_found_in);
        }
        let had_no_key = meta.credential_source == Some(CredentialSource::None)
            || (meta.replay_of.is_some() && meta.credential_fingerprint.is_none());
        if !(had_no_key || self.has_real_key || meta.key_searched == Observed::Yes) {
            let why = match (meta.credential_source, &meta.credential_fingerprint) {
                (Some(CredentialSource::ProviderSecret), _) => "The provider holds it, so its value is unknown here.",
                (_, Some(_)) => "Set ANTHROPIC_API_KEY to the key that the run used, and verify again.",
                (_, None) => "The run does not say which key it used.",
            };
            findings.warn(CHECK, "the log was not searched for the API key").why(why);
        }
        if findings.found.len() == before {
            findings.pass(CHECK, "no key is in the log");
        }
    }
}
