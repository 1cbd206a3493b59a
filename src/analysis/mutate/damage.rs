//! What each mutation does to a copy of a run.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::beyond_the_log;
use super::copy::RunCopy;
use super::edit::{Copy, value_of};
use super::mode::{Kind, Mutation};
use crate::analysis::judge::{Matcher, Options};
use crate::base::problem::Result;
use crate::base::secret::{Secret, random_hex};
use crate::format::record;
use crate::format::record::habits::Hooking;
use crate::format::record::hook::HookRun;
use crate::format::record::json::set;
use crate::format::record::lines::{MAX_LOG_LINE, each_line};
use crate::format::record::logged::{Channel, Event};
use crate::format::record::otlp::Signal;
use crate::format::record::sent::Meaning;
use crate::format::scenario::{Rule, Scenario};
use crate::store::meta::Observed;
use crate::store::{COMMANDS, Evidence, FORWARDED, HOOKS, LOG, OTLP, SavedRun, echo};

/// What a mutation may change: the files of `copy`, the `meta` of `run`, and the options.
pub struct Target<'a> {
    pub run: SavedRun,
    pub copy: RunCopy,
    /// Of the run before any damage.
    pub evidence: &'a Evidence,
    /// With its placeholders filled.
    pub scenario: Scenario,
    pub options: Options,
}

/// Says what was done; `None` if there was nothing to damage.
pub fn apply(mutation: &Mutation, target: &mut Target<'_>) -> Result<Option<String>> {
    let Target {
        run,
        copy,
        evidence,
        scenario,
        options,
    } = target;
    if !run.has(LOG) {
        return Ok(None);
    }
    let [log, otlp, hooks, commands, forwarded] =
        [LOG, OTLP, HOOKS, COMMANDS, FORWARDED].map(|file| Copy {
            from: run.file(file),
            to: copy,
            file,
        });
    let meta = &mut run.meta;
    let uninstalled = meta.probes.uninstall_ran == Observed::Yes;
    let in_meta =
        |what: &str| Ok(uninstalled.then(|| format!("recorded that the uninstall {what}")));
    match mutation {
        Mutation::DropAction(action) => log.drop_all(|event| event.action() == action),
        Mutation::Expectation(index) => match scenario.expect.get(*index) {
            Some(expectation) => against_expectation(&log, Matcher::new(expectation)),
            None => Ok(None),
        },
        Mutation::Plain(Kind::LeaveService) => {
            meta.probes.uninstall_service_gone = Observed::No;
            in_meta("left the service")
        }
        Mutation::Plain(Kind::DropRetainedLog) => {
            meta.probes.uninstall_log_retained = Observed::No;
            in_meta("deleted the log")
        }
        Mutation::Plain(Kind::LeaveFile) => {
            meta.probes
                .uninstall_leftovers
                .push("file: /etc/beacon/left-by-a-mutation".to_owned());
            in_meta("left a file")
        }
        Mutation::Plain(Kind::UnsendRecord) => {
            let Some(prompt) = evidence
                .sent
                .records
                .iter()
                .find(|record| record.meaning.kind == record::Kind::Prompt)
            else {
                return Ok(None);
            };
            let own_name = prompt
                .event_name()
                .filter(|_| prompt.message.is_empty() || prompt.message.contains(' '));
            let by_operation =
                (prompt.envelope.signal == Signal::Traces).then_some(prompt.meaning.name.as_str());
            let name = by_operation.or(own_name).unwrap_or(&prompt.message);
            let (name, another) = (format!("\"{name}\""), format!("\"{name}_unsent\""));
            let changed = otlp.rewrite(|_, line| Some(vec![line.replace(&name, &another)]))?;
            Ok((!changed.is_empty()).then(|| "took the prompt out of what was sent".to_owned()))
        }
        Mutation::Plain(Kind::PlantSecret) => {
            let key = format!("sk-ant-selftest-{}{}", random_hex(12), random_hex(12));
            options.key = Secret::new(&key);
            meta.safety.credential_fingerprint = options.key.as_ref().map(Secret::fingerprint);
            log.set_first("put a made-up key in", |_| Some(("leaked", json!(key))))
        }
        Mutation::Plain(Kind::DropHooks) => log.drop_all(|event| {
            event.channel() == Channel::Direct && event.harness() == evidence.harness
        }),
        Mutation::Plain(kind @ (Kind::CrashHook | Kind::HangHook | Kind::BlockCall)) => {
            in_hook_call(*kind, evidence, &hooks)
        }
        Mutation::Plain(Kind::LeakValue) => {
            let value = scenario.never_logged.first();
            log.set_first("put a `never_logged` value in", |_| {
                Some(("leaked", json!(format!("password={}", value?))))
            })
        }
        Mutation::Plain(kind)
            if kind.rule().is_some_and(Rule::has_no_hop) && *kind != Kind::WrongToken =>
        {
            beyond_the_log::in_commands(*kind, evidence, &commands)
        }
        Mutation::Plain(
            kind @ (Kind::LoseForwarded
            | Kind::RepeatForwarded
            | Kind::AlterForwarded
            | Kind::WrongToken
            | Kind::ForwardSecret),
        ) => beyond_the_log::in_forwarded(*kind, evidence, scenario, &forwarded),
        Mutation::Plain(kind) => in_log(*kind, evidence, &log),
    }
}

/// Changes how the hook for the first prompt ended.
fn in_hook_call(kind: Kind, evidence: &Evidence, hooks: &Copy<'_>) -> Result<Option<String>> {
    let Some(call) = evidence
        .hooks
        .iter()
        .find(|call| call.meaning.kind == Some(record::Kind::HookPrompt))
    else {
        return Ok(None);
    };
    let (damaged, what) = match kind {
        Kind::CrashHook => (
            HookRun {
                code: Some(1),
                ..call.run.clone()
            },
            "crashed",
        ),
        Kind::HangHook => (
            HookRun {
                hung: true,
                ..call.run.clone()
            },
            "hung",
        ),
        // A plugin only tells of what has happened.
        _ if evidence.habits.hooks == Hooking::Plugin => return Ok(None),
        _ => (
            HookRun {
                code: Some(2),
                ..call.run.clone()
            },
            "blocked the prompt",
        ),
    };
    hooks.rewrite(|number, _| (number == call.line).then(|| vec![json!(damaged).to_string()]))?;
    Ok(Some(format!("recorded that a hook {what}")))
}

/// What an event reports: by the record in its `raw`, or, of an agent that has only hooks, by its action.
fn meaning_of(event: &Event<'_>, evidence: &Evidence) -> Option<Meaning> {
    if evidence.habits.exports {
        return echo::entry_of(event).map(|entry| evidence.meta.agent().get().read_entry(&entry));
    }
    let kind = match event.action() {
        "prompt.submitted" => record::Kind::Prompt,
        "approval.allowed" | "approval.denied" => record::Kind::Decision,
        "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked" => {
            record::Kind::Result
        }
        _ => record::Kind::Activity,
    };
    (event.harness() == evidence.harness).then(|| Meaning::of(kind, event.action()))
}

fn in_log(kind: Kind, evidence: &Evidence, log: &Copy<'_>) -> Result<Option<String>> {
    let sent = evidence.echo.as_ref().unwrap_or(&evidence.sent);
    let record = |event: &Event<'_>, kind| {
        meaning_of(event, evidence)
            .filter(|meaning| meaning.kind == kind)
            .map(drop)
    };
    let result = |event: &Event<'_>| record(event, record::Kind::Result);
    let channel = if evidence.habits.exports {
        Channel::Logs
    } else {
        Channel::Direct
    };
    let exported = |event: &Event<'_>| {
        (event.channel() == channel && event.harness() == evidence.harness).then_some(())
    };
    let text = |event: &Event<'_>, path: &str| {
        Some(event.text(path).to_owned()).filter(|text| !text.is_empty())
    };
    let half = |text: String| json!(text[..text.floor_char_boundary(text.len().min(80) / 2)]);
    match kind {
        Kind::CorruptLine => {
            let mut numbers = Vec::new();
            each_line(&log.from, MAX_LOG_LINE, |line| numbers.push(line.number))?;
            let middle = numbers.get(numbers.len() / 2);
            let changed = log.rewrite(|number, _| {
                (Some(&number) == middle).then(|| vec!["{\"timestamp\": broken".to_owned()])
            })?;
            Ok(changed
                .first()
                .map(|line| format!("replaced line {line} with broken JSON")))
        }
        Kind::DropCommands => log.drop_all(|event| event.action() == "command.executed"),
        // These are about the collector.
        Kind::LoseEvent | Kind::InventEvent if !evidence.habits.exports => Ok(None),
        Kind::LoseEvent => {
            let has_requests = sent
                .records
                .iter()
                .any(|record| record.meaning.kind == record::Kind::Request);
            let lost = if has_requests {
                record::Kind::Request
            } else {
                record::Kind::Prompt
            };
            log.replace_first("removed", |event| record(event, lost).map(|()| Vec::new()))
        }
        Kind::RepeatEvent => log.replace_first("repeated", |event| {
            exported(event).map(|()| vec![event.line.to_owned(); 2])
        }),
        Kind::InventEvent => {
            log.replace_first("added an event that was never sent after", |event| {
                let mut invented = exported(event).and_then(|()| value_of(event))?;
                set(
                    &mut invented,
                    "raw",
                    json!({ "otel_signal": "logs", "attributes": { "event.sequence": -1 } }),
                );
                Some(vec![event.line.to_owned(), invented.to_string()])
            })
        }
        Kind::SwapEvents => swap_neighbours(log, |event| exported(event).is_some()),
        Kind::DropSession => log.set_first("removed the session from", |event| {
            exported(event).map(|()| ("session.id", Value::Null))
        }),
        Kind::ShiftTime => log.set_first("put two seconds too early the time in", |event| {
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
        }),
        Kind::WrongAction => log.set_first("mislabelled", |event| {
            record(event, record::Kind::Prompt)
                .map(|()| ("event.action", json!("session.activity")))
        }),
        Kind::FlipDecision => log.set_first("reversed the decision in", |event| {
            let opposite = if event.action() == "approval.denied" {
                "approval.allowed"
            } else {
                "approval.denied"
            };
            record(event, record::Kind::Decision)
                .filter(|()| event.action().starts_with("approval."))
                .map(|()| ("event.action", json!(opposite)))
        }),
        Kind::CutCommand => log.set_first("cut the command in", |event| {
            Some((
                "command.command",
                half(exported(event).and(text(event, "command.command"))?),
            ))
        }),
        Kind::CutPrompt => log.set_first("cut the prompt in", |event| {
            Some((
                "prompt.text",
                half(exported(event).and(text(event, "prompt.text"))?),
            ))
        }),
        Kind::WrongPath => log.set_first("cut the path in", |event| {
            Some((
                "file.path",
                half(result(event).and(text(event, "file.path"))?),
            ))
        }),
        Kind::WrongMcp => log.set_first("renamed the server in", |event| {
            result(event)
                .filter(|()| event.action() == "mcp.tool_invoked")
                .map(|()| ("mcp.server", json!("another-server")))
        }),
        Kind::WrongTool => log.set_first("renamed the tool in", |event| {
            result(event).map(|()| ("tool.name", json!("AnotherTool")))
        }),
        Kind::DoubleUsage => log.set_first("doubled the tokens in", |event| {
            let tokens = event
                .at("gen_ai.usage.input_tokens")?
                .as_f64()
                .filter(|n| *n > 0.0 && event.action() == "token.usage")?;
            Some(("gen_ai.usage.input_tokens", json!((tokens * 2.0) as i64)))
        }),
        Kind::FakeFailure => log.set_first("marked as failed the successful call in", |event| {
            let calls = || sent.records.iter().filter_map(|record| record.call());
            let has_failed = calls()
                .any(|call| call.failed == Some(true) && call.tool.name == event.text("tool.name"));
            result(event)
                .filter(|()| !has_failed)
                .map(|()| ("error.type", json!("Invented")))
        }),
        _ => Ok(None),
    }
}

/// Swaps the first two exported events, which an agent sends in one export.
fn swap_neighbours(
    log: &Copy<'_>,
    is_exported: impl Fn(&Event<'_>) -> bool,
) -> Result<Option<String>> {
    let (mut held, mut done) = (None, false);
    let changed = log.rewrite(|_, line| {
        Event::parse(line)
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
fn against_expectation(log: &Copy<'_>, mut matcher: Matcher) -> Result<Option<String>> {
    let expectation = matcher.expectation.clone();
    if expectation.minimum() > 0 {
        return log.drop_all(|event| {
            let accepted = matcher.accepts(event);
            matcher.feed(0, event);
            accepted
        });
    }
    log.replace_first("added the forbidden event after", |event| {
        matcher.feed(0, event);
        let mut forbidden = value_of(event)?;
        set(&mut forbidden, "event.action", json!(expectation.action));
        set(&mut forbidden, "forbidden", json!(expectation.contains));
        expectation
            .fields
            .iter()
            .filter(|path| !event.has(path))
            .for_each(|path| set(&mut forbidden, path, json!("x")));
        expectation
            .equals
            .iter()
            .for_each(|(path, value)| set(&mut forbidden, path, value.clone()));
        let line = forbidden.to_string();
        let fits = Event::parse(&line).is_ok_and(|forbidden| matcher.accepts(&forbidden));
        fits.then(|| vec![event.line.to_owned(), line])
    })
}
