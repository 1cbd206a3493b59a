//! The metrics channel. How points fall into exports varies with timing, so sums are compared, not events.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::actions;
use super::logged::Logged;
use super::pair::is_time_of;
use super::sent::{Measure, Sent, amount, metric_action, same_amount};
use super::telemetry::did_total;
use crate::event::log::CLAUDE_HARNESS;
use crate::judge::did::Did;
use crate::judge::ledger::{Ledger, Trial};
use crate::scenario::Rule;
use crate::store::{LOG, OTLP};
use crate::text::count;

#[derive(Default)]
pub struct Metrics {
    events: BTreeMap<String, usize>,
    /// By model: the sum, and the first line that adds to it.
    usage: BTreeMap<(Measure, String), (f64, usize)>,
}

impl Metrics {
    pub fn event(&mut self, logged: &Logged, sent: &Sent, tap_is_whole: bool, ledger: &mut Ledger<'_>) {
        let name = logged.get("raw.metric_name").unwrap_or_else(|| logged.text("message"));
        let Some(metric) = sent.metrics.get(name) else {
            if tap_is_whole {
                logged.invented(ledger);
            }
            return;
        };
        let mut compare = |rule, field, sent: &str, kept| {
            ledger.record(kept, logged.trial(Trial { subject: name, sent: Some(sent), ..Trial::of(rule) }, field));
        };
        let action = metric_action(name);
        compare(Rule::Action, "event.action", action, logged.action() == action);
        compare(Rule::Action, "event.category", "metric", logged.get("event.category") == actions::category(action));
        compare(Rule::Field, "message", name, logged.text("message") == name);
        compare(Rule::Session, "harness.name", CLAUDE_HARNESS, logged.text("harness.name") == CLAUDE_HARNESS);

        let measured = || Measure::iter().filter_map(|measure| Some((measure, logged.number(measure.names().1)?)));
        if action != "metric.observed" && tap_is_whole {
            let session = sent.usage_sessions.first().map_or("", String::as_str);
            compare(Rule::Session, "session.id", session, sent.usage_sessions.contains(logged.text("session.id")));
            let next = logged.time.and_then(|time| sent.usage_times.range(time..).next());
            if let Some(nearest) = next.or(sent.usage_times.last()) {
                compare(
                    Rule::Time,
                    "timestamp",
                    &nearest.to_string(),
                    logged.time.is_some_and(|time| is_time_of(time, *nearest)),
                );
            }
        }
        if action == "token.usage" {
            let labelled = Measure::of_token_type(logged.text("gen_ai.token.type"));
            for (measure, _) in measured() {
                compare(
                    Rule::Usage,
                    "gen_ai.token.type",
                    &format!("the type of its {measure}"),
                    Some(measure) == labelled,
                );
            }
        }
        for (measure, value) in measured() {
            self.usage.entry((measure, logged.text("model").to_owned())).or_insert((0.0, logged.line)).0 += value;
        }

        let events = self.events.entry(name.to_owned()).or_default();
        *events += 1;
        if tap_is_whole {
            let (points, so_far) = (count(metric.points, "data point"), count(*events, "event"));
            let trial = Trial { subject: name, place: Some((LOG, logged.line)), ..Trial::of(Rule::Once) };
            ledger.record(*events <= metric.points, Trial { sent: Some(&points), logged: Some(&so_far), ..trial });
        }
    }

    pub fn finish(&self, did: &Did, sent: &Sent, tap_is_whole: bool, ledger: &mut Ledger<'_>) {
        for (name, metric) in sent.metrics.iter().filter(|(_, metric)| metric.events > 0) {
            let events = self.events.get(name).copied().unwrap_or(0);
            // The sums below speak for usage points. Any other metric makes one event an export.
            let needed = if metric_action(name) == "metric.observed" { metric.events } else { 1 };
            let (exports, logged) = (count(metric.events, "time"), count(events, "time"));
            let trial = Trial { subject: name, place: Some((OTLP, metric.line)), ..Trial::of(Rule::Present) };
            ledger.record(events >= needed, Trial { sent: Some(&exports), logged: Some(&logged), ..trial });
        }
        let keys: BTreeSet<&(Measure, String)> = sent.usage.keys().chain(self.usage.keys()).collect();
        for key @ (measure, model) in keys {
            let (sent_sum, logged) = (sent.usage.get(key).copied().unwrap_or(0.0), self.usage.get(key));
            let logged_sum = logged.map_or(0.0, |(sum, _)| *sum);
            let only_model = sent.usage.keys().all(|(_, other)| other == model);
            let did = did_total(did, *measure).filter(|_| only_model).map(amount);
            let subject = format!("the {measure} of {}", if model.is_empty() { "no model" } else { model });
            let (sent, sum) = (amount(sent_sum), amount(logged_sum));
            let trial = Trial {
                subject: &subject,
                place: logged.map(|(_, line)| (LOG, *line)),
                field: measure.names().1,
                did: did.as_deref(),
                sent: Some(&sent),
                logged: Some(&sum),
                ..Trial::of(Rule::Usage)
            };
            ledger.record(same_amount(sent_sum, logged_sum) || (!tap_is_whole && logged_sum > sent_sum), trial);
        }
    }
}
