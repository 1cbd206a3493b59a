//! Hides the text that differs between any two runs whatever Beacon does, so that the records of
//! two runs can be paired and compared.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::store::meta::RunMeta;

/// The group `time` is an RFC 3339 timestamp. The other alternatives are a UUID, 16 or more hex
/// digits, and a prefixed id such as `toolu_` followed by 22 or more letters and digits.
static TIMES_AND_IDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?<time> \d{4}-\d\d-\d\dT\d\d[:-]\d\d[:-]\d\d [\d.]* (?: Z | [+-]\d\d:\d\d )? )
      | [0-9a-f]{8} (?: -[0-9a-f]{4} ){3} -[0-9a-f]{12}
      | \b [0-9a-f]{16,} \b
      | [a-z]{3,8} _ [0-9A-Za-z]{22,} \b";
    Regex::new(pattern).ok()
});

/// Replaces one run's canary (its random marker word), times and ids with placeholders.
#[derive(Clone, Debug, Default)]
pub struct NoiseMask {
    canary: Option<String>,
}

impl NoiseMask {
    pub fn for_run(meta: &RunMeta) -> Self {
        let canary = meta.run.canary.clone();
        Self {
            canary: canary.filter(|canary| !canary.is_empty()),
        }
    }

    pub fn apply(&self, text: &str) -> String {
        let text = match &self.canary {
            Some(canary) => text.replace(canary, "{{canary}}"),
            None => text.to_owned(),
        };
        let Some(pattern) = TIMES_AND_IDS.as_ref() else {
            return text;
        };
        let placeholder = |found: &Captures<'_>| match found.name("time") {
            Some(_) => "{{time}}",
            None => "{{id}}",
        };
        pattern.replace_all(&text, placeholder).into_owned()
    }
}
