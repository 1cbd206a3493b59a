//! `never_logged`: values that the scenario plants, and Beacon must redact.

use std::collections::BTreeSet;

use crate::event::lines::{MAX_RECORD_LINE, each_line};
use crate::judge::examine::Case;
use crate::judge::findings::{Findings, quote};
use crate::judge::leak::Needle;
use crate::judge::ledger::{Ledger, Trial, check_name};
use crate::problem::Result;
use crate::scenario::Rule;
use crate::store::{LOG, TRANSCRIPT};

/// How much of the text before a value shows its shape, as in `TOKEN="`.
const LEAD_BYTES: usize = 40;
const MAX_SHAPES: usize = 20;

struct Planted {
    needle: Needle,
    subject: String,
    /// Each way in which it was sent: the text before it, and the value.
    shapes: BTreeSet<String>,
    logged: bool,
}

pub struct Secrets(Vec<Planted>);

fn shape<'t>(text_to_end: &'t str, value: &str) -> &'t str {
    &text_to_end[text_to_end.floor_char_boundary(text_to_end.len().saturating_sub(value.len() + LEAD_BYTES))..]
}

impl Secrets {
    pub fn new(case: &Case<'_>) -> Result<Self> {
        let plant = |value: &String| Planted {
            needle: Needle::new(value),
            subject: quote(value),
            shapes: BTreeSet::new(),
            logged: false,
        };
        let mut planted: Vec<Planted> = case.scenario.never_logged.iter().map(plant).collect();
        // Without the tap, the transcript is the best sign that a value was on its way.
        let has_content = |path: &std::path::PathBuf| path.metadata().is_ok_and(|file| file.len() > 0);
        let source = [case.otlp.clone(), case.run.file(TRANSCRIPT)].into_iter().find(has_content);
        if let Some(source) = source.filter(|_| !planted.is_empty()) {
            each_line(&source, MAX_RECORD_LINE, |line| {
                for Planted { needle, shapes, .. } in &mut planted {
                    needle.search(&line.text, &mut |_, text| {
                        if shapes.len() < MAX_SHAPES {
                            shapes.insert(shape(text, &needle.value).to_owned());
                        }
                    });
                }
            })?;
        }
        Ok(Self(planted))
    }

    pub fn line(&mut self, number: usize, line: &str, ledger: &mut Ledger<'_>) {
        for Planted { needle, subject, shapes, logged: seen } in &mut self.0 {
            needle.search(line, &mut |field, text| {
                *seen = true;
                let logged = shape(text, &needle.value);
                let shared_ending =
                    |sent: &&String| sent.chars().rev().zip(logged.chars().rev()).take_while(|(a, b)| a == b).count();
                let sent = shapes.iter().max_by_key(shared_ending).map(String::as_str);
                let trial = Trial { subject, place: Some((LOG, number)), field, ..Trial::of(Rule::Secret) };
                ledger.record(false, Trial { sent, logged: Some(logged), ..trial });
            });
        }
    }

    pub fn finish(&self, ledger: &mut Ledger<'_>, findings: &mut Findings) {
        for planted in self.0.iter().filter(|planted| !planted.logged) {
            for shape in &planted.shapes {
                ledger.record(true, Trial { sent: Some(shape), ..Trial::of(Rule::Secret) });
            }
            if planted.shapes.is_empty() {
                let summary = format!(
                    "{} is not known to have been sent, so its absence from the log proves nothing",
                    planted.subject
                );
                findings
                    .warn(check_name(Rule::Secret), summary)
                    .why("Have the agent use the value in a command or a prompt.");
            }
        }
    }
}
