//! What each mutation does to a copy of a run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{Kind, Mutation};
use crate::event::lines::{MAX_LOG_LINE, MAX_RECORD_LINE, each_line};
use crate::event::log::{CLAUDE_HARNESS, Channel, Event};
use crate::judge::examine::Case;
use crate::judge::expectation::Matcher;
use crate::problem::{Context, Result};
use crate::secret::random_hex;
use crate::store::meta::Observed;
use crate::store::{LOG, OTLP};
use crate::text::count;

/// Points the case at damaged copies in `scratch`. Says what was done; `None` if there was nothing to damage.
pub fn apply(mutation: &Mutation, case: &mut Case<'_>, scratch: &Path) -> Result<Option<String>> {
    if !case.log.exists() {
        return Ok(None);
    }
    let log = Copy { from: case.log.clone(), to: scratch.join(LOG) };
    let uninstalled = case.meta.uninstall_ran == Observed::Yes;
    let in_meta = |what: &str| Ok(uninstalled.then(|| format!("recorded that the uninstall {what}")));
    let damage = match mutation {
        Mutation::DropAction(action) => log.drop_all(|event| event.action() == action),
        Mutation::Expectation(index) => match case.scenario.expect.get(*index) {
            Some(expectation) => against_expectation(&log, Matcher::new(expectation)),
            None => Ok(None),
        },
        Mutation::Plain(Kind::LeaveService) => {
            case.meta.uninstall_service_gone = Observed::No;
            return in_meta("left the service");
        }
        Mutation::Plain(Kind::DropRetainedLog) => {
            case.meta.uninstall_log_retained = Observed::No;
            return in_meta("deleted the log");
        }
        Mutation::Plain(Kind::LeaveFile) => {
            case.meta.uninstall_leftovers.push("file: /etc/beacon/left-by-a-mutation".to_owned());
            return in_meta("left a file");
        }
        Mutation::Plain(Kind::UnsendRecord) => {
            let otlp = Copy { from: std::mem::replace(&mut case.otlp, scratch.join(OTLP)), to: scratch.join(OTLP) };
            let changed = otlp
                .rewrite(|_, line| Some(vec![line.replace("\"claude_code.user_prompt\"", "\"claude_code.unsent\"")]))?;
            return Ok((!changed.is_empty()).then(|| "took the prompt out of what was sent".to_owned()));
        }
        Mutation::Plain(Kind::PlantSecret) => {
            let key = case.planted.insert(format!("sk-ant-beacon-sandbox-selftest-{}{}", random_hex(8), random_hex(8)));
            log.set_first("put a made-up key in", |_| Some(("leaked", json!(key))))
        }
        Mutation::Plain(Kind::LeakValue) => {
            let value = case.scenario.never_logged.first();
            log.set_first("put a `never_logged` value in", |_| Some(("leaked", json!(format!("password={}", value?)))))
        }
        Mutation::Plain(kind) => in_log(*kind, &log),
    };
    case.log = log.to;
    damage
}

fn in_log(kind: Kind, log: &Copy) -> Result<Option<String>> {
    let record = |event: &Event<'_>, name: &str| {
        (event.text("message").strip_prefix("claude_code.") == Some(name)).then_some(())
    };
    let result = |event: &Event<'_>| record(event, "tool_result");
    let exported = |event: &Event<'_>| (event.channel() == Channel::Logs).then_some(());
    let text = |event: &Event<'_>, path: &str| Some(event.text(path).to_owned()).filter(|text| !text.is_empty());
    let half = |text: String| json!(text[..text.floor_char_boundary(text.len().min(80) / 2)]);
    match kind {
        Kind::CorruptLine => {
            let mut numbers = Vec::new();
            each_line(&log.from, MAX_LOG_LINE, |line| numbers.push(line.number))?;
            let middle = numbers.get(numbers.len() / 2);
            let changed =
                log.rewrite(|number, _| (Some(&number) == middle).then(|| vec!["{\"timestamp\": broken".to_owned()]))?;
            Ok(changed.first().map(|line| format!("replaced line {line} with broken JSON")))
        }
        Kind::DropCommands => log.drop_all(|event| event.action() == "command.executed"),
        Kind::DropHooks => {
            log.drop_all(|event| event.channel() == Channel::Direct && event.harness() == CLAUDE_HARNESS)
        }
        Kind::LoseEvent => log.replace_first("removed", |event| record(event, "api_request").map(|()| Vec::new())),
        Kind::RepeatEvent => {
            log.replace_first("repeated", |event| exported(event).map(|()| vec![event.line.to_owned(); 2]))
        }
        Kind::InventEvent => log.replace_first("added an event that was never sent after", |event| {
            let mut invented = exported(event).and_then(|()| value_of(event))?;
            set(&mut invented, "raw", json!({ "otel_signal": "logs", "attributes": { "event.sequence": -1 } }));
            Some(vec![event.line.to_owned(), invented.to_string()])
        }),
        Kind::SwapEvents => swap_neighbours(log),
        Kind::DropSession => {
            log.set_first("removed the session from", |event| exported(event).map(|()| ("session.id", Value::Null)))
        }
        Kind::ShiftTime => log.set_first("added two seconds to the time in", |event| {
            Some((
                "timestamp",
                json!(exported(event).and(event.time())?.checked_add(SignedDuration::from_secs(2)).ok()?),
            ))
        }),
        Kind::WrongAction => log.set_first("mislabelled", |event| {
            record(event, "user_prompt").map(|()| ("event.action", json!("session.activity")))
        }),
        Kind::FlipDecision => log.set_first("reversed the decision in", |event| {
            let opposite = if event.action() == "approval.denied" { "approval.allowed" } else { "approval.denied" };
            record(event, "tool_decision").map(|()| ("event.action", json!(opposite)))
        }),
        Kind::CutCommand => log.set_first("cut the command in", |event| {
            Some(("command.command", half(exported(event).and(text(event, "command.command"))?)))
        }),
        Kind::CutPrompt => log.set_first("cut the prompt in", |event| {
            Some(("prompt.text", half(exported(event).and(text(event, "prompt.text"))?)))
        }),
        Kind::WrongPath => log.set_first("cut the path in", |event| {
            Some(("file.path", half(result(event).and(text(event, "file.path"))?)))
        }),
        Kind::WrongMcp => log.set_first("renamed the server in", |event| {
            result(event)
                .filter(|()| event.action() == "mcp.tool_invoked")
                .map(|()| ("mcp.server", json!("another-server")))
        }),
        Kind::WrongTool => {
            log.set_first("renamed the tool in", |event| result(event).map(|()| ("tool.name", json!("AnotherTool"))))
        }
        Kind::DoubleUsage => log.set_first("doubled the tokens in", |event| {
            let tokens = event
                .at("gen_ai.usage.input_tokens")?
                .as_f64()
                .filter(|n| *n > 0.0 && event.action() == "token.usage")?;
            Some(("gen_ai.usage.input_tokens", json!((tokens * 2.0) as i64)))
        }),
        Kind::FakeFailure => log.set_first("marked as failed the successful call in", |event| {
            result(event)
                .filter(|()| event.text("raw.attributes.success") == "true")
                .map(|()| ("error.type", json!("Invented")))
        }),
        _ => Ok(None),
    }
}

/// Swaps the first two exported events, which Claude Code sends in one export.
fn swap_neighbours(log: &Copy) -> Result<Option<String>> {
    let (mut held, mut done) = (None, false);
    let changed = log.rewrite(|_, line| {
        Event::parse(line).ok().filter(|event| !done && event.channel() == Channel::Logs)?;
        done = held.is_some();
        Some(held.replace(line.to_owned()).map_or_else(Vec::new, |first| vec![line.to_owned(), first]))
    })?;
    Ok(changed.as_array().map(|[first, second]| format!("swapped lines {first} and {second}")))
}

/// Removes what meets an expectation, or adds what it forbids.
fn against_expectation(log: &Copy, mut matcher: Matcher) -> Result<Option<String>> {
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
        expectation.equals.iter().for_each(|(path, value)| set(&mut forbidden, path, value.clone()));
        let line = forbidden.to_string();
        let fits = Event::parse(&line).is_ok_and(|forbidden| matcher.accepts(&forbidden));
        fits.then(|| vec![event.line.to_owned(), line])
    })
}

fn value_of(event: &Event<'_>) -> Option<Value> {
    serde_json::from_str(event.line).ok().filter(Value::is_object)
}

fn set(event: &mut Value, path: &str, new: Value) {
    let mut place = event;
    for key in path.split('.') {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = new;
}

struct Copy {
    from: PathBuf,
    to: PathBuf,
}

impl Copy {
    /// Copies the file, putting what `edit` gives in place of a line. Returns the lines that changed.
    fn rewrite(&self, mut edit: impl FnMut(usize, &str) -> Option<Vec<String>>) -> Result<Vec<usize>> {
        let cannot = || format!("cannot write {}", self.to.display());
        let mut out = BufWriter::new(File::create(&self.to).context(cannot())?);
        let (mut changed, mut written) = (Vec::new(), Ok(()));
        each_line(&self.from, MAX_RECORD_LINE, |line| {
            let edited = edit(line.number, &line.text).filter(|lines| *lines != [line.text.as_ref()]);
            changed.extend(edited.as_ref().map(|_| line.number));
            let text = edited.map_or(line.text, |lines| lines.join("\n").into());
            if written.is_ok() {
                written = writeln!(out, "{text}");
            }
        })?;
        written.and_then(|()| out.flush()).context(cannot())?;
        Ok(changed)
    }

    fn drop_all(&self, mut unwanted: impl FnMut(&Event<'_>) -> bool) -> Result<Option<String>> {
        let changed = self.rewrite(|_, line| Event::parse(line).is_ok_and(|event| unwanted(&event)).then(Vec::new))?;
        Ok((!changed.is_empty()).then(|| format!("removed {}", count(changed.len(), "event"))))
    }

    fn replace_first(
        &self,
        verb: &str,
        mut edit: impl FnMut(&Event<'_>) -> Option<Vec<String>>,
    ) -> Result<Option<String>> {
        let mut done = false;
        let changed = self.rewrite(|_, line| {
            let lines = if done { None } else { edit(&Event::parse(line).ok()?) }?;
            done = true;
            Some(lines)
        })?;
        Ok(changed.first().map(|line| format!("{verb} line {line}")))
    }

    fn set_first(
        &self,
        verb: &str,
        change: impl Fn(&Event<'_>) -> Option<(&'static str, Value)>,
    ) -> Result<Option<String>> {
        self.replace_first(verb, |event| {
            let ((path, new), mut edited) = (change(event)?, value_of(event)?);
            set(&mut edited, path, new);
            Some(vec![edited.to_string()])
        })
    }
}
