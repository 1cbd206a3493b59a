//! What each mutation does to a copy of a run.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::commands_and_forwarding;
use super::edit::{RunFileEditor, event_as_json};
use super::mode::{MutationKind, MutationMode};
use super::run_copy::MutableRunCopy;
use crate::analysis::judge::{ExpectationMatcher, JudgeOptions};
use crate::base::error::Result;
use crate::base::secret::{SecretKey, random_hex};
use crate::format::record;
use crate::format::record::hook::HookRun;
use crate::format::record::json::set_at_path;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::scenario::{JudgeRule, Scenario};
use crate::store::meta::ObservedFlag;
use crate::store::{COMMANDS, FORWARDED, HOOKS, LOG, OTLP, RunEvidence, SavedRun, sent_from_log};

/// What a mutation may change: the files of `copy`, the `meta` of `run`, and the options.
pub struct MutationTarget<'a> {
    pub run: SavedRun,
    pub copy: MutableRunCopy,
    /// Of the run before any damage.
    pub evidence: &'a RunEvidence,
    /// With its placeholders filled.
    pub scenario: Scenario,
    pub options: JudgeOptions,
}

/// Says what was done; `None` if there was nothing to damage.
pub fn apply(mutation: &MutationMode, target: &mut MutationTarget<'_>) -> Result<Option<String>> {
    let MutationTarget {
        run,
        copy,
        evidence,
        scenario,
        options,
    } = target;
    if !run.has_file(LOG) {
        return Ok(None);
    }
    let [log, otlp, hooks, commands, forwarded] =
        [LOG, OTLP, HOOKS, COMMANDS, FORWARDED].map(|file| RunFileEditor {
            source_path: run.file_path(file),
            run_copy: copy,
            file_name: file,
        });
    let meta = &mut run.meta;
    let uninstalled = meta.probes.uninstall_ran == ObservedFlag::Yes;
    let in_meta =
        |what: &str| Ok(uninstalled.then(|| format!("recorded that the uninstall {what}")));
    match mutation {
        MutationMode::DropAction(action) => {
            log.drop_matching_events(|event| event.action() == action)
        }
        MutationMode::Expectation(index) => match scenario.expect.get(*index) {
            Some(expectation) => against_expectation(&log, ExpectationMatcher::new(expectation)),
            None => Ok(None),
        },
        MutationMode::Simple(MutationKind::LeaveService) => {
            meta.probes.uninstall_service_gone = ObservedFlag::No;
            in_meta("left the service")
        }
        MutationMode::Simple(MutationKind::DropRetainedLog) => {
            meta.probes.uninstall_log_retained = ObservedFlag::No;
            in_meta("deleted the log")
        }
        MutationMode::Simple(MutationKind::LeaveFile) => {
            meta.probes
                .uninstall_leftovers
                .push("file: /etc/beacon/left-by-a-mutation".to_owned());
            in_meta("left a file")
        }
        MutationMode::Simple(MutationKind::UnsendRecord) => {
            let Some(prompt) = evidence
                .sent
                .entries
                .iter()
                .find(|record| record.interpreted.kind == record::ReportedEventKind::Prompt)
            else {
                return Ok(None);
            };
            let own_name = prompt
                .event_name()
                .filter(|_| prompt.message.is_empty() || prompt.message.contains(' '));
            let by_operation = (prompt.envelope.signal == OtlpSignal::Traces)
                .then_some(prompt.interpreted.name.as_str());
            let name = by_operation.or(own_name).unwrap_or(&prompt.message);
            let (name, another) = (format!("\"{name}\""), format!("\"{name}_unsent\""));
            let changed =
                otlp.rewrite_lines(|_, line| Some(vec![line.replace(&name, &another)]))?;
            Ok((!changed.is_empty()).then(|| "took the prompt out of what was sent".to_owned()))
        }
        MutationMode::Simple(MutationKind::PlantSecret) => {
            let key = format!("sk-ant-selftest-{}{}", random_hex(12), random_hex(12));
            options.api_key = SecretKey::new(&key);
            meta.safety.credential_fingerprint =
                options.api_key.as_ref().map(SecretKey::fingerprint);
            log.set_field_in_first_event("put a made-up key in", |_| Some(("leaked", json!(key))))
        }
        MutationMode::Simple(MutationKind::DropHooks) => log.drop_matching_events(|event| {
            event.channel() == LoggedEventChannel::Direct && event.harness() == evidence.harness
        }),
        MutationMode::Simple(
            kind @ (MutationKind::CrashHook | MutationKind::HangHook | MutationKind::BlockCall),
        ) => in_hook_call(*kind, evidence, &hooks),
        MutationMode::Simple(MutationKind::LeakValue) => {
            let value = scenario.never_logged.first();
            log.set_field_in_first_event("put a `never_logged` value in", |_| {
                Some(("leaked", json!(format!("password={}", value?))))
            })
        }
        MutationMode::Simple(kind)
            if kind.target_rule().is_some_and(JudgeRule::has_no_hop)
                && *kind != MutationKind::WrongToken =>
        {
            commands_and_forwarding::mutate_commands(*kind, evidence, &commands)
        }
        MutationMode::Simple(
            kind @ (MutationKind::LoseForwarded
            | MutationKind::RepeatForwarded
            | MutationKind::AlterForwarded
            | MutationKind::WrongToken
            | MutationKind::ForwardSecret),
        ) => commands_and_forwarding::mutate_forwarded(*kind, evidence, scenario, &forwarded),
        MutationMode::Simple(kind) => in_log(*kind, evidence, &log),
    }
}

/// Changes how the hook for the first prompt ended.
fn in_hook_call(
    kind: MutationKind,
    evidence: &RunEvidence,
    hooks: &RunFileEditor<'_>,
) -> Result<Option<String>> {
    let Some(call) = evidence
        .hook_calls
        .iter()
        .find(|call| call.payload.kind == Some(record::ReportedEventKind::HookPrompt))
    else {
        return Ok(None);
    };
    let (damaged, what) = match kind {
        MutationKind::CrashHook => (
            HookRun {
                code: Some(1),
                ..call.run.clone()
            },
            "crashed",
        ),
        MutationKind::HangHook => (
            HookRun {
                hung: true,
                ..call.run.clone()
            },
            "hung",
        ),
        // A plugin only tells of what has happened.
        _ if evidence.telemetry_profile.hook_mechanism == HookMechanism::Plugin => return Ok(None),
        _ => (
            HookRun {
                code: Some(2),
                ..call.run.clone()
            },
            "blocked the prompt",
        ),
    };
    hooks.rewrite_lines(|number, _| {
        (number == call.line).then(|| vec![json!(damaged).to_string()])
    })?;
    Ok(Some(format!("recorded that a hook {what}")))
}

/// What an event reports: by the record in its `raw`, or, of an agent that has only hooks, by its action.
fn meaning_of(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> Option<InterpretedEntry> {
    if evidence.telemetry_profile.exports_otlp {
        return sent_from_log::otlp_entry_from_event(event)
            .map(|entry| evidence.meta.agent().adapter().interpret_otlp_entry(&entry));
    }
    let kind = match event.action() {
        "prompt.submitted" => record::ReportedEventKind::Prompt,
        "approval.allowed" | "approval.denied" => record::ReportedEventKind::Decision,
        "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked" => {
            record::ReportedEventKind::Result
        }
        _ => record::ReportedEventKind::Activity,
    };
    (event.harness() == evidence.harness).then(|| InterpretedEntry::new(kind, event.action()))
}

fn in_log(
    kind: MutationKind,
    evidence: &RunEvidence,
    log: &RunFileEditor<'_>,
) -> Result<Option<String>> {
    let sent = evidence.sent_from_log.as_ref().unwrap_or(&evidence.sent);
    let record = |event: &LoggedEvent<'_>, kind| {
        meaning_of(event, evidence)
            .filter(|meaning| meaning.kind == kind)
            .map(drop)
    };
    let result = |event: &LoggedEvent<'_>| record(event, record::ReportedEventKind::Result);
    let channel = if evidence.telemetry_profile.exports_otlp {
        LoggedEventChannel::Logs
    } else {
        LoggedEventChannel::Direct
    };
    let exported = |event: &LoggedEvent<'_>| {
        (event.channel() == channel && event.harness() == evidence.harness).then_some(())
    };
    let text = |event: &LoggedEvent<'_>, path: &str| {
        Some(event.text(path).to_owned()).filter(|text| !text.is_empty())
    };
    let half = |text: String| json!(text[..text.floor_char_boundary(text.len().min(80) / 2)]);
    match kind {
        MutationKind::CorruptLine => {
            let mut numbers = Vec::new();
            for_each_file_line(&log.source_path, MAX_LOG_LINE_BYTES, |line| {
                numbers.push(line.number)
            })?;
            let middle = numbers.get(numbers.len() / 2);
            let changed = log.rewrite_lines(|number, _| {
                (Some(&number) == middle).then(|| vec!["{\"timestamp\": broken".to_owned()])
            })?;
            Ok(changed
                .first()
                .map(|line| format!("replaced line {line} with broken JSON")))
        }
        MutationKind::DropCommands => {
            log.drop_matching_events(|event| event.action() == "command.executed")
        }
        // These are about the collector.
        MutationKind::LoseEvent | MutationKind::InventEvent
            if !evidence.telemetry_profile.exports_otlp =>
        {
            Ok(None)
        }
        MutationKind::LoseEvent => {
            let has_requests = sent
                .entries
                .iter()
                .any(|record| record.interpreted.kind == record::ReportedEventKind::Request);
            let lost = if has_requests {
                record::ReportedEventKind::Request
            } else {
                record::ReportedEventKind::Prompt
            };
            log.replace_first_event("removed", |event| record(event, lost).map(|()| Vec::new()))
        }
        MutationKind::RepeatEvent => log.replace_first_event("repeated", |event| {
            exported(event).map(|()| vec![event.line.to_owned(); 2])
        }),
        MutationKind::InventEvent => {
            log.replace_first_event("added an event that was never sent after", |event| {
                let mut invented = exported(event).and_then(|()| event_as_json(event))?;
                set_at_path(
                    &mut invented,
                    "raw",
                    json!({ "otel_signal": "logs", "attributes": { "event.sequence": -1 } }),
                );
                Some(vec![event.line.to_owned(), invented.to_string()])
            })
        }
        MutationKind::SwapEvents => swap_neighbours(log, |event| exported(event).is_some()),
        MutationKind::DropSession => log
            .set_field_in_first_event("removed the session from", |event| {
                exported(event).map(|()| ("session.id", Value::Null))
            }),
        MutationKind::ShiftTime => {
            log.set_field_in_first_event("put two seconds too early the time in", |event| {
                let time = exported(event)
                    .and(meaning_of(event, evidence))?
                    .time
                    .or(event.time())?;
                Some((
                    "timestamp",
                    json!(format!(
                        "{:.0}",
                        time.checked_sub(SignedDuration::from_secs(2)).ok()?
                    )),
                ))
            })
        }
        MutationKind::WrongAction => log.set_field_in_first_event("mislabelled", |event| {
            record(event, record::ReportedEventKind::Prompt)
                .map(|()| ("event.action", json!("session.activity")))
        }),
        MutationKind::FlipDecision => {
            log.set_field_in_first_event("reversed the decision in", |event| {
                let opposite = if event.action() == "approval.denied" {
                    "approval.allowed"
                } else {
                    "approval.denied"
                };
                record(event, record::ReportedEventKind::Decision)
                    .filter(|()| event.action().starts_with("approval."))
                    .map(|()| ("event.action", json!(opposite)))
            })
        }
        MutationKind::CutCommand => log.set_field_in_first_event("cut the command in", |event| {
            Some((
                "command.command",
                half(exported(event).and(text(event, "command.command"))?),
            ))
        }),
        MutationKind::CutPrompt => log.set_field_in_first_event("cut the prompt in", |event| {
            Some((
                "prompt.text",
                half(exported(event).and(text(event, "prompt.text"))?),
            ))
        }),
        MutationKind::WrongPath => log.set_field_in_first_event("cut the path in", |event| {
            Some((
                "file.path",
                half(result(event).and(text(event, "file.path"))?),
            ))
        }),
        MutationKind::WrongMcp => log.set_field_in_first_event("renamed the server in", |event| {
            result(event)
                .filter(|()| event.action() == "mcp.tool_invoked")
                .map(|()| ("mcp.server", json!("another-server")))
        }),
        MutationKind::WrongTool => log.set_field_in_first_event("renamed the tool in", |event| {
            result(event).map(|()| ("tool.name", json!("AnotherTool")))
        }),
        MutationKind::DoubleUsage => {
            log.set_field_in_first_event("doubled the tokens in", |event| {
                let tokens = event
                    .get_path("gen_ai.usage.input_tokens")?
                    .as_f64()
                    .filter(|n| *n > 0.0 && event.action() == "token.usage")?;
                Some(("gen_ai.usage.input_tokens", json!((tokens * 2.0) as i64)))
            })
        }
        MutationKind::FakeFailure => {
            log.set_field_in_first_event("marked as failed the successful call in", |event| {
                let calls = || sent.entries.iter().filter_map(|record| record.call());
                let has_failed = calls().any(|call| {
                    call.failed == Some(true) && call.tool.name == event.text("tool.name")
                });
                result(event)
                    .filter(|()| !has_failed)
                    .map(|()| ("error.type", json!("Invented")))
            })
        }
        _ => Ok(None),
    }
}

/// Swaps the first two exported events, which an agent sends in one export.
fn swap_neighbours(
    log: &RunFileEditor<'_>,
    is_exported: impl Fn(&LoggedEvent<'_>) -> bool,
) -> Result<Option<String>> {
    let (mut held, mut done) = (None, false);
    let changed = log.rewrite_lines(|_, line| {
        LoggedEvent::parse(line)
            .ok()
            .filter(|event| !done && is_exported(event))?;
        done = held.is_some();
        Some(
            held.replace(line.to_owned())
                .map_or_else(Vec::new, |first| vec![line.to_owned(), first]),
        )
    })?;
    Ok(changed
        .as_array()
        .map(|[first, second]| format!("swapped lines {first} and {second}")))
}

/// Removes what meets an expectation, or adds what it forbids.
fn against_expectation(
    log: &RunFileEditor<'_>,
    mut matcher: ExpectationMatcher,
) -> Result<Option<String>> {
    let expectation = matcher.expectation.clone();
    if expectation.min_matches() > 0 {
        return log.drop_matching_events(|event| {
            let accepted = matcher.accepts(event);
            matcher.observe_event(0, event);
            accepted
        });
    }
    log.replace_first_event("added the forbidden event after", |event| {
        matcher.observe_event(0, event);
        let mut forbidden = event_as_json(event)?;
        set_at_path(&mut forbidden, "event.action", json!(expectation.action));
        set_at_path(&mut forbidden, "forbidden", json!(expectation.contains));
        expectation
            .fields
            .iter()
            .filter(|path| !event.is_populated(path))
            .for_each(|path| set_at_path(&mut forbidden, path, json!("x")));
        expectation
            .equals
            .iter()
            .for_each(|(path, value)| set_at_path(&mut forbidden, path, value.clone()));
        let line = forbidden.to_string();
        let fits = LoggedEvent::parse(&line).is_ok_and(|forbidden| matcher.accepts(&forbidden));
        fits.then(|| vec![event.line.to_owned(), line])
    })
}
