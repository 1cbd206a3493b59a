//! The mutations of what Beacon's commands did, and of what its destinations got.

use serde::Serialize;
use serde_json::{Value, json};

use super::edit::Copy;
use super::mode::Kind;
use crate::base::problem::Result;
use crate::format::record::commands::{CommandRun, Moment, Verb};
use crate::format::record::did::Place;
use crate::format::record::forwarded::{Destination, Request};
use crate::format::record::json::set;
use crate::format::scenario::Scenario;
use crate::store::Evidence;

/// Damages the last record that `damage` can, and says so in the words that it gives.
fn last_of<T: Clone + Serialize>(
    records: &[(Place, T)],
    file: &Copy<'_>,
    damage: impl Fn(&mut T) -> Option<&'static str>,
) -> Result<Option<String>> {
    let damaged = records.iter().rev().find_map(|(place, record)| {
        let mut record = record.clone();
        Some((damage(&mut record)?, place.line, record))
    });
    let Some((what, line, record)) = damaged else {
        return Ok(None);
    };
    file.rewrite(|number, _| (number == line).then(|| vec![json!(record).to_string()]))?;
    Ok(Some(format!("{what} in {}:{line}", file.file)))
}

pub fn in_commands(kind: Kind, evidence: &Evidence, commands: &Copy<'_>) -> Result<Option<String>> {
    let canary = evidence.meta.run.canary.as_deref().unwrap_or_default();
    last_of(&evidence.commands, commands, |run: &mut CommandRun| match (
        kind,
        run.verb(),
        run.moment,
    ) {
        (Kind::PrintToken, ..) => {
            run.stderr += &evidence.forwarded.first()?.1.destination.token(canary);
            Some("printed a destination's token")
        }
        (_, Some(Verb::CiExec), _)
        | (_, _, Moment::Probe | Moment::EarlierBuild | Moment::PortTaken) => None,
        (Kind::CrashCommand, ..) => {
            (run.code, run.stderr) = (Some(2), "panic: made by a mutation".to_owned());
            Some("made a command crash")
        }
        (Kind::FalseReport, Some(Verb::Status), _) if run.host.is_some() => {
            edit_report(run, "service.running", |running| json!(*running != true))
        }
        (Kind::FalseReport, Some(Verb::TokenUsage), _) => {
            edit_report(run, "totals.input_tokens", |tokens| {
                json!(tokens.as_u64().unwrap_or_default() + 1)
            })
        }
        (Kind::SecondCollector, Some(Verb::Install), Moment::Install) => {
            run.host
                .as_mut()?
                .collectors
                .push("/opt/another/beacon-otelcol".to_owned());
            Some("left a second collector")
        }
        (
            Kind::LoseSettings,
            Some(Verb::Install | Verb::Configure),
            Moment::Before(_) | Moment::After(_),
        ) => {
            run.host.as_mut()?.settings.clear();
            Some("removed the agent's settings")
        }
        _ => None,
    })
}

fn edit_report(
    run: &mut CommandRun,
    path: &str,
    change: impl Fn(&Value) -> Value,
) -> Option<&'static str> {
    let mut report = run.json()?;
    let changed = change(path.split('.').fold(&report, |value, key| &value[key]));
    set(&mut report, path, changed);
    run.stdout = report.to_string();
    Some("falsified a report")
}

pub fn in_forwarded(
    kind: Kind,
    evidence: &Evidence,
    scenario: &Scenario,
    file: &Copy<'_>,
) -> Result<Option<String>> {
    // One that is forwarded already would show nothing new.
    let is_hidden = |value: &&String| {
        evidence
            .forwarded
            .iter()
            .all(|(_, request)| !request.body.contains(*value))
    };
    let secret = scenario.never_logged.iter().find(is_hidden);
    last_of(&evidence.forwarded, file, |request: &mut Request| {
        let mut envelopes = request.envelopes().ok().filter(|_| !request.was_refused)?;
        let session = if request.destination == Destination::Falcon {
            "/event/session/id"
        } else {
            "/fields/session.id"
        };
        // Of a metric, the log may have only a summary.
        let at = envelopes
            .iter()
            .position(|one| one.pointer(session).is_some() && one["event"] != "metric")?;
        let what = match kind {
            Kind::LoseForwarded if envelopes.len() > 1 => {
                envelopes.remove(at);
                "lost an event"
            }
            Kind::RepeatForwarded => {
                envelopes.push(envelopes[at].clone());
                "repeated an event"
            }
            Kind::AlterForwarded => {
                *envelopes[at].pointer_mut(session)? = json!("another-session");
                "changed an event's session"
            }
            Kind::WrongToken => {
                request.authorization += "0";
                "changed the token"
            }
            Kind::ForwardSecret => {
                set(&mut envelopes[at], "source", json!(secret?));
                "put a `never_logged` value"
            }
            _ => return None,
        };
        request.body = envelopes.iter().map(Value::to_string).collect();
        Some(what)
    })
}
