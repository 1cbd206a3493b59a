//! Reading a saved run into the evidence that the judge goes by.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::files::{
    AGENT_RESULT, AGENT_STDERR, COMMANDS, FORWARDED, HOOKS, JOURNAL, LOG, OTLP, SCAN, SCENARIO,
    TRANSCRIPT, WRITTEN,
};
use super::meta::{Meta, Observed, RunState, TapState};
use super::saved_run::SavedRun;
use super::{echo, verdict::Citation};
use crate::agent::Agent;
use crate::base::file::read_text;
use crate::base::problem::Result;
use crate::format::record::commands::{CommandRun, WrittenFile};
use crate::format::record::did::{Author, Place, Prompt};
use crate::format::record::forwarded::Request;
use crate::format::record::habits::Habits;
use crate::format::record::hook::{HookCall, HookMeaning, HookRun};
use crate::format::record::lines::{MAX_RECORD_LINE, each_line};
use crate::format::record::otlp::Export;
use crate::format::record::output::Item;
use crate::format::record::scan::Hits;
use crate::format::record::{Coverage, Did, Log, Presence, Sent};
use crate::format::scenario::Entry;

const LARGE_EXPORT: usize = 4 << 20;
/// How many of the last lines of the agent's stderr are kept.
const STDERR_LINES: usize = 5;

/// The records of one file, each with its place.
pub type Placed<T> = Arc<[(Place, T)]>;

/// All that is known of a run, in types that are the same for every agent.
#[derive(Clone)]
pub struct Evidence {
    pub meta: Meta,
    /// The agent's name in a sentence, and in Beacon's log.
    pub agent_title: &'static str,
    pub harness: &'static str,
    pub habits: &'static Habits,
    pub coverage: Coverage,
    pub did: Arc<Did>,
    /// What the tap recorded.
    pub sent: Arc<Sent>,
    /// What the agent sent to Beacon's hooks.
    pub hooks: Arc<[HookCall]>,
    /// Where the tap's record is not to be had, what the log itself says in `raw` that it was sent.
    pub echo: Option<Arc<Sent>>,
    pub log: Option<Log>,
    pub commands: Placed<CommandRun>,
    pub files: Placed<WrittenFile>,
    pub forwarded: Placed<Request>,
    /// The ids that `beacon scan` reported.
    pub rules_fired: Option<Vec<String>>,
    /// The end of what the agent printed on stderr.
    pub stderr: Vec<Citation>,
    /// Secrets in it were replaced, as in an export.
    pub is_masked: bool,
}

impl Evidence {
    /// A file that is missing or damaged is noted in the coverage, so that the others are still judged.
    pub fn read(run: &SavedRun) -> Result<Self> {
        let reader = Reader {
            run,
            agent: run.meta.agent().get(),
        };
        let mut did = Did::default();
        let (output, journal) = (reader.output(&mut did), reader.journal(&mut did));
        reader.first_prompt(&mut did);
        let (sent, tapped) = reader.sent();
        let (hook_calls, hooks) = reader.hooks();
        let (rules_fired, scan) = reader.scan();
        let ((command_runs, commands), (written, files)) =
            (reader.records(COMMANDS), reader.records(WRITTEN));
        let (requests, forwarded) = reader.records(FORWARDED);
        let evidence = Self {
            meta: run.meta.clone(),
            agent_title: reader.agent.title(),
            harness: reader.agent.harness(),
            habits: reader.agent.habits(),
            coverage: Coverage {
                did: output,
                journal,
                sent: tapped,
                hooks,
                scan,
                commands,
                files,
                forwarded,
                others: reader.others(),
            },
            did: Arc::new(did),
            sent: Arc::new(sent),
            hooks: hook_calls.into(),
            echo: None,
            log: None,
            commands: command_runs,
            files: written,
            forwarded: requests,
            rules_fired,
            stderr: reader.stderr(),
            is_masked: run.is_archive(),
        };
        if run.has(LOG) {
            evidence.with_log(Log::File(run.file(LOG)))
        } else {
            Ok(evidence)
        }
    }

    /// The same run with another log.
    pub fn with_log(self, log: Log) -> Result<Self> {
        let needs_echo = !self.coverage.sent.is_whole() && !self.did.sessions.is_empty();
        let echo = needs_echo
            .then(|| echo::read(&log, self.meta.agent().get()).map(Arc::new))
            .transpose()?;
        Ok(Self {
            echo,
            log: Some(log),
            ..self
        })
    }
}

/// Reads one run's files with its agent's readers.
struct Reader<'a> {
    run: &'a SavedRun,
    agent: &'static dyn Agent,
}

impl Reader<'_> {
    /// Whether the run went through a whole session of ours, and so left the files of one.
    fn had_a_session(&self) -> bool {
        let meta = &self.run.meta;
        meta.run.state == Some(RunState::Finished)
            && meta.tap.state.is_some()
            && meta.conduct.failure.is_none()
    }

    fn was_saved(&self, file: &str) -> bool {
        self.run.meta.run.evidence.iter().any(|saved| saved == file)
    }

    fn has_content(&self, file: &str) -> bool {
        self.run
            .file(file)
            .metadata()
            .is_ok_and(|found| found.len() > 0)
    }

    fn missing(&self, file: &str) -> Presence {
        Presence::Flawed(format!(
            "{file} is {}",
            if self.run.has(file) {
                "empty"
            } else {
                "missing"
            }
        ))
    }

    /// Reads every line that can be read. `take` says whether it could.
    fn lines(&self, file: &'static str, mut take: impl FnMut(usize, &str) -> bool) -> Presence {
        let mut damaged = None;
        let read = each_line(&self.run.file(file), MAX_RECORD_LINE, |line| {
            if !take(line.number, &line.text) {
                damaged.get_or_insert(line.number);
            }
        });
        match (read, damaged) {
            (Err(problem), _) => Presence::Flawed(problem.what),
            (Ok(()), Some(line)) => Presence::Flawed(format!("{file}:{line} is damaged")),
            (Ok(()), None) => Presence::Whole,
        }
    }

    fn add_lines(&self, file: &'static str, did: &mut Did) -> Presence {
        self.lines(file, |line, text| {
            self.agent
                .read_line(text)
                .map(|said| did.add(Place { file, line }, said))
                .is_some()
        })
    }

    fn output(&self, did: &mut Did) -> Presence {
        let was_cut_short = self.run.meta.session.timed_out == Observed::Yes
            || self.run.meta.session.budget_spent == Observed::Yes;
        let presence = match (self.has_content(TRANSCRIPT), self.had_a_session()) {
            (true, _) => self.add_lines(TRANSCRIPT, did),
            (false, true) => self.missing(TRANSCRIPT),
            (false, false) => Presence::NotAsked("the run has no transcript"),
        };
        match presence {
            _ if did.ending.is_some() => presence,
            _ if was_cut_short => Presence::NotAsked("the session was cut short"),
            Presence::Whole => {
                Presence::Flawed(format!("{TRANSCRIPT} stops before the session's end"))
            }
            other => {
                did.ending = self.saved_ending();
                other
            }
        }
    }

    /// The Go tool keeps only the last line of the agent's output.
    fn saved_ending(&self) -> Option<crate::format::record::output::Ending> {
        let line = self
            .agent
            .read_line(&self.run.read::<Value>(AGENT_RESULT).ok()??.to_string())?;
        line.items.into_iter().find_map(|item| {
            if let Item::Ended(ending) = item {
                Some(ending)
            } else {
                None
            }
        })
    }

    fn journal(&self, did: &mut Did) -> Presence {
        match (self.has_content(JOURNAL), self.was_saved(JOURNAL)) {
            (true, _) => self.add_lines(JOURNAL, did),
            (false, true) => self.missing(JOURNAL),
            (false, false) => Presence::NotAsked("the run has none of the agent's session files"),
        }
    }

    /// A run that noted no prompt and has no journal got the one in its scenario.
    fn first_prompt(&self, did: &mut Did) {
        let Some(session) = did.main_session.clone() else {
            return;
        };
        if did
            .prompts
            .iter()
            .all(|prompt| prompt.session != session || prompt.author == Author::Agent)
        {
            let canary = self.run.meta.run.canary.as_deref().unwrap_or_default();
            let text = Entry::read(&self.run.file(SCENARIO))
                .ok()
                .map(|entry| entry.scenario.expand(canary).prompt);
            did.prompts.insert(
                0,
                Prompt {
                    session,
                    text,
                    author: Author::User,
                    place: None,
                    opens_process: true,
                    time: None,
                },
            );
        }
    }

    fn sent(&self) -> (Sent, Presence) {
        let (tap, mut sent) = (&self.run.meta.tap, Sent::new(self.agent.key_attributes()));
        let presence = match (tap.state, self.has_content(OTLP)) {
            (Some(TapState::Off), _) => Presence::NotAsked("the tap was off"),
            (None, false) => Presence::NotAsked("the run has no record of what was sent"),
            (_, true) => self.lines(OTLP, |line, text| {
                Export::parse(text)
                    .map(|export| self.add_export(line, text.len(), &export, &mut sent))
                    .is_ok()
            }),
            (Some(TapState::On), false) if self.was_saved(OTLP) || self.run.has(OTLP) => {
                self.missing(OTLP)
            }
            // The runner saves no file when the tap saw nothing, and then the collector can have logged nothing.
            (Some(TapState::On), false) if has_exported_events(&self.run.file(LOG)) => {
                Presence::Flawed(format!(
                    "the log has the collector's events, and {OTLP}, the tap's record of them, is missing"
                ))
            }
            (Some(TapState::On), false) => Presence::Whole,
        };
        match (&tap.error, presence) {
            (Some(error), Presence::Whole) => {
                (sent, Presence::Flawed(format!("the tap failed: {error}")))
            }
            (_, presence) => (sent, presence),
        }
    }

    fn add_export(&self, line: usize, bytes: usize, export: &Export, sent: &mut Sent) {
        let first = sent.records.len();
        let seen = jiff::Timestamp::from_second(export.t as i64).ok();
        for (position, mut entry) in self.agent.entries(export).into_iter().enumerate() {
            entry.time = entry.time.or(seen);
            let meaning = self.agent.read_entry(&entry);
            if let Some(first) = sent.add(line, entry, meaning) {
                first.times_sent += 1;
            } else if let Some(record) = sent.records.last_mut() {
                record.position = position;
            }
        }
        sent.records[first..]
            .iter_mut()
            .for_each(|record| record.is_in_large_export = bytes > LARGE_EXPORT);
    }

    fn hooks(&self) -> (Vec<HookCall>, Presence) {
        let mut calls = Vec::new();
        let presence = match (self.run.meta.tap.hooks, self.has_content(HOOKS)) {
            (Observed::No | Observed::Unknown, _) => {
                Presence::NotAsked("the calls of the hooks were not recorded")
            }
            (Observed::Yes, true) => self.lines(HOOKS, |line, text| {
                serde_json::from_str(text)
                    .map(|run| calls.extend(self.hook_calls(line, &run)))
                    .is_ok()
            }),
            (Observed::Yes, false) if self.was_saved(HOOKS) => self.missing(HOOKS),
            (Observed::Yes, false) => Presence::Whole,
        };
        (calls, presence)
    }

    /// One for each thing that the call reports. No agent can read a payload that was written for another.
    fn hook_calls(&self, line: usize, run: &HookRun) -> Vec<HookCall> {
        let is_agents = self.run.meta.setup.stand_in.is_none();
        let mut meaning = if is_agents {
            self.agent.read_hook(run)
        } else {
            HookMeaning::default()
        };
        let further = std::mem::take(&mut meaning.further);
        [meaning]
            .into_iter()
            .chain(further)
            .map(|meaning| HookCall {
                line,
                meaning,
                run: run.clone(),
            })
            .collect()
    }

    /// The runner saves such a file only when it has a record for it.
    fn records<T: serde::de::DeserializeOwned>(&self, file: &'static str) -> (Placed<T>, Presence) {
        let mut records = Vec::new();
        let presence = match (self.has_content(file), self.was_saved(file)) {
            (true, _) => self.lines(file, |line, text| {
                serde_json::from_str(text)
                    .map(|record| records.push((Place { file, line }, record)))
                    .is_ok()
            }),
            (false, true) => self.missing(file),
            (false, false) => Presence::NotAsked("the run saved none"),
        };
        (records.into(), presence)
    }

    fn scan(&self) -> (Option<Vec<String>>, Presence) {
        let meta = &self.run.meta;
        let was_scanned = self.had_a_session()
            && meta.build.tested == Observed::Yes
            && meta.conduct.scan_error.is_none();
        match self.run.read::<Hits>(SCAN) {
            Ok(Some(hits)) => (Some(hits.rule_ids()), Presence::Whole),
            Ok(None) if was_scanned => (None, self.missing(SCAN)),
            Ok(None) => (None, Presence::NotAsked("the log was not scanned")),
            Err(problem) => (None, Presence::Flawed(problem.what)),
        }
    }

    fn others(&self) -> Presence {
        let lost = [SCENARIO, AGENT_RESULT]
            .into_iter()
            .find(|file| self.was_saved(file) && !self.has_content(file));
        lost.map_or(Presence::Whole, |file| self.missing(file))
    }

    fn stderr(&self) -> Vec<Citation> {
        let text = read_text(&self.run.file(AGENT_STDERR)).unwrap_or_default();
        let mut lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines.dedup();
        let last = lines.iter().skip(lines.len().saturating_sub(STDERR_LINES));
        last.map(|line| {
            Citation::note(format!(
                "{AGENT_STDERR}: {}",
                crate::base::text::excerpt(line, 240)
            ))
        })
        .collect()
    }
}

fn has_exported_events(log: &Path) -> bool {
    let mut found = false;
    let _ = Log::File(log.to_owned()).each_event(|_, event| {
        found |= event
            .as_ref()
            .is_ok_and(|event| event.has("raw.otel_signal"))
    });
    found
}
