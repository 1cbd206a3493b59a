//! The mutations of what Beacon's commands did, and of what its destinations got.

use serde::Serialize;
use serde_json::{Value, json};

use super::edit::RunFileEditor;
use super::mode::MutationKind;
use crate::base::error::Result;
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun, CommandPhase};
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::format::record::json::set_at_path;
use crate::format::scenario::Scenario;
use crate::store::RunEvidence;

/// Damages the last record that `damage` can, and says so in the words that it gives.
fn last_of<T: Clone + Serialize>(
    records: &[(RunFileLine, T)],
    file: &RunFileEditor<'_>,
    damage: impl Fn(&mut T) -> Option<&'static str>,
) -> Result<Option<String>> {
    let damaged = records.iter().rev().find_map(|(place, record)| {
        let mut record = record.clone();
        Some((damage(&mut record)?, place.line, record))
    });
    let Some((what, line, record)) = damaged else {
        return Ok(None);
    };
    file.rewrite_lines(|number, _| (number == line).then(|| vec![json!(record).to_string()]))?;
    Ok(Some(format!("{what} in {}:{line}", file.file_name)))
}

pub fn mutate_commands(
    kind: MutationKind,
    evidence: &RunEvidence,
    commands: &RunFileEditor<'_>,
) -> Result<Option<String>> {
    let canary = evidence.meta.run.canary.as_deref().unwrap_or_default();
    last_of(
        &evidence.commands,
        commands,
        |run: &mut BeaconCommandRun| match (kind, run.kind(), run.moment) {
            (MutationKind::PrintToken, ..) => {
                run.stderr += &evidence.forwarded.first()?.1.destination.token(canary);
                Some("printed a destination's token")
            }
            (_, Some(BeaconCommandKind::CiExec), _)
            | (_, _, CommandPhase::Probe | CommandPhase::EarlierBuild | CommandPhase::PortTaken) => {
                None
            }
            (MutationKind::CrashCommand, ..) => {
                (run.code, run.stderr) = (Some(2), "panic: made by a mutation".to_owned());
                Some("made a command crash")
            }
            (MutationKind::FalseReport, Some(BeaconCommandKind::Status), _)
                if run.host.is_some() =>
            {
                edit_report(run, "service.running", |running| json!(*running != true))
            }
            (MutationKind::FalseReport, Some(BeaconCommandKind::TokenUsage), _) => {
                edit_report(run, "totals.input_tokens", |tokens| {
                    json!(tokens.as_u64().unwrap_or_default() + 1)
                })
            }
            (
                MutationKind::SecondCollector,
                Some(BeaconCommandKind::Install),
                CommandPhase::Install,
            ) => {
                run.host
                    .as_mut()?
                    .collectors
                    .push("/opt/another/beacon-otelcol".to_owned());
                Some("left a second collector")
            }
            (
                MutationKind::LoseSettings,
                Some(BeaconCommandKind::Install | BeaconCommandKind::Configure),
                CommandPhase::Before(_) | CommandPhase::After(_),
            ) => {
                run.host.as_mut()?.settings.clear();
                Some("removed the agent's settings")
            }
            _ => None,
        },
    )
}

fn edit_report(
    run: &mut BeaconCommandRun,
    path: &str,
    change: impl Fn(&Value) -> Value,
) -> Option<&'static str> {
    let mut report = run.stdout_json()?;
    let changed = change(path.split('.').fold(&report, |value, key| &value[key]));
    set_at_path(&mut report, path, changed);
    run.stdout = report.to_string();
    Some("falsified a report")
}

pub fn mutate_forwarded(
    kind: MutationKind,
    evidence: &RunEvidence,
    scenario: &Scenario,
    file: &RunFileEditor<'_>,
) -> Result<Option<String>> {
    // One that is forwarded already would show nothing new.
    let is_hidden = |value: &&String| {
        evidence
            .forwarded
            .iter()
            .all(|(_, request)| !request.body.contains(*value))
    };
    let secret = scenario.never_logged.iter().find(is_hidden);
    last_of(
        &evidence.forwarded,
        file,
        |request: &mut ForwardedRequest| {
            let mut envelopes = request
                .parse_event_envelopes()
                .ok()
                .filter(|_| !request.was_refused)?;
            let session = if request.destination == ForwardDestination::Falcon {
                "/event/session/id"
            } else {
                "/fields/session.id"
            };
            // Of a metric, the log may have only a summary.
            let at = envelopes
                .iter()
                .position(|one| one.pointer(session).is_some() && one["event"] != "metric")?;
            let what = match kind {
                MutationKind::LoseForwarded if envelopes.len() > 1 => {
                    envelopes.remove(at);
                    "lost an event"
                }
                MutationKind::RepeatForwarded => {
                    envelopes.push(envelopes[at].clone());
                    "repeated an event"
                }
                MutationKind::AlterForwarded => {
                    *envelopes[at].pointer_mut(session)? = json!("another-session");
                    "changed an event's session"
                }
                MutationKind::WrongToken => {
                    request.authorization += "0";
                    "changed the token"
                }
                MutationKind::ForwardSecret => {
                    set_at_path(&mut envelopes[at], "source", json!(secret?));
                    "put a `never_logged` value"
                }
                _ => return None,
            };
            request.body = envelopes.iter().map(Value::to_string).collect();
            Some(what)
        },
    )
}
