//! From did to sent: whether Claude Code, as Beacon set it up, reported what the agent did.

use std::collections::HashMap;

use strum::IntoEnumIterator;

use super::Books;
use super::actions::of_decision;
use super::sent::{Measure, Record, Sent, amount, same_amount};
use crate::judge::Evidence;
use crate::judge::did::{Did, Fate};
use crate::judge::findings::{Findings, Sightings};
use crate::judge::ledger::Trial;
use crate::scenario::Rule;
use crate::store::TRANSCRIPT;
use crate::store::meta::Meta;
use crate::text::count;

/// By the transcript's last line, which counts subagents too.
pub fn did_total(did: &Did, measure: Measure) -> Option<f64> {
    let result = did.result.as_ref()?;
    let usage = result.usage?;
    Some(match measure {
        Measure::Input => usage.input as f64,
        Measure::Output => usage.output as f64,
        Measure::CacheRead => usage.cache_read as f64,
        Measure::CacheCreation => usage.cache_creation as f64,
        Measure::Cost => result.cost_usd,
    })
}

pub fn check(meta: &Meta, did: &Did, sent: &Sent, books: &mut Books<'_, '_>, findings: &mut Findings) {
    let about = |subject| Trial { subject, ..Trial::of(Rule::Sent) };
    for address in &meta.tap_refused {
        let went = format!("to {address}, where nothing listens");
        books.ledger.record(false, Trial { sent: Some(&went), ..about("telemetry") });
    }
    if sent.is_empty() {
        let session = format!("a session with {}", count(did.calls.len(), "tool call"));
        books.ledger.record(false, Trial { did: Some(&session), sent: Some("nothing at all"), ..about("telemetry") });
        return;
    }

    let prompt = sent.records.iter().find(|record| record.name == "user_prompt");
    let text = prompt.and_then(|record| record.get("prompt"));
    let trial = Trial { did: Some("a prompt"), sent: text, ..about("the prompt") };
    books.record(
        prompt.and_then(|record| record.row),
        "user_prompt",
        text.is_some_and(|text| text != "<REDACTED>"),
        trial,
    );

    calls(did, sent, books, findings);

    for (measure, total) in Measure::iter().filter_map(|measure| Some((measure, did_total(did, measure)?))) {
        let requests = sent.records.iter().filter(|record| record.name == "api_request");
        let in_logs: f64 = requests.filter_map(|record| record.number(measure.names().0)).sum();
        let in_metrics: f64 = sent.usage.iter().filter(|((other, _), _)| *other == measure).map(|(_, sum)| sum).sum();
        for (channel, sum) in [("api_request records", in_logs), ("metrics", in_metrics)] {
            let (subject, did, sent) = (format!("the {measure} in {channel}"), amount(total), amount(sum));
            let trial = Trial { subject: &subject, did: Some(&did), sent: Some(&sent), ..Trial::of(Rule::Sent) };
            books.ledger.record(same_amount(total, sum), trial);
        }
    }
}

fn calls(did: &Did, sent: &Sent, books: &mut Books<'_, '_>, findings: &mut Findings) {
    let of_calls = sent.records.iter().filter_map(|record| Some(((record.call?, record.name.as_str()), record)));
    let records: HashMap<(usize, &str), &Record> = of_calls.collect();
    let mut refused = Sightings::default();
    for (index, call) in did.calls.iter().enumerate() {
        let decision = records.get(&(index, "tool_decision")).and_then(|record| record.get("decision"));
        let rejected = decision.map(of_decision) == Some("approval.denied");
        let mut compare = |stage: &str, kept: bool, sent: Option<&str>| {
            let (subject, did) =
                (format!("{stage} of {}", did.name_of(index)), format!("{}: {}", call.fate, call.subject));
            let trial = Trial { subject: &subject, place: Some((TRANSCRIPT, call.line)), ..Trial::of(Rule::Sent) };
            books.record(Some(index), stage, kept, Trial { did: Some(&did), sent, ..trial });
        };
        match call.fate {
            Fate::Refused => refused.add(|| Evidence::at(TRANSCRIPT, call.line, &call.tool)),
            Fate::Unfinished => {}
            Fate::Denied => compare("tool_decision", rejected, decision),
            // The transcript does not list every denial as one.
            Fate::Failed if rejected => compare("tool_decision", true, decision),
            Fate::Succeeded | Fate::Failed => {
                compare("tool_decision", decision.is_some() && !rejected, decision);
                compare("tool_result", records.contains_key(&(index, "tool_result")), None);
            }
        }
    }
    if refused.any() {
        let summary =
            format!("Claude Code refused {} itself, and sends nothing for such a call", count(refused.count, "call"));
        findings.info("capture.refused", summary).evidence(refused.evidence());
    }
}
