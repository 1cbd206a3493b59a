//! Reads what a guest streams during a session: the transcript, the log and the command lines.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::activity_tracker::ActivityTracker;
use super::event_sender::RunEventSender;
use super::idle_runs::IdleRunGuard;
use super::run::ActiveRun;
use crate::analysis::judge::LiveLogTracker;
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretFinder;
use crate::base::text::excerpt;
use crate::beacon::log::is_otlp_event;
use crate::engine::events::LiveLogBuffer;
use crate::engine::events::{JobId, RunEvent};
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::{AgentFinalReport, AgentOutputItem, AgentOutputLine};
use crate::format::record::user_action::SessionUserAction;
use crate::guest::model::api_errors::permanent_api_error;
use crate::guest::provider::{Guest, GuestByteStream};
use crate::store::meta::{ModelKind, RunMeta};

const LARGEST_TRANSCRIPT: usize = 512 << 20;
/// An agent that has said nothing for this long is taken to be waiting.
const LONG_SILENCE: std::time::Duration = std::time::Duration::from_secs(1);

/// Where the whole lines of `bytes` end.
fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1)
}

/// What the agent's output says about waiting for it.
#[derive(Clone, Default)]
pub(super) struct SessionEndSignals {
    /// It has printed its last line.
    pub agent_finished: CancellationToken,
    /// Waiting for the session's end would be pointless.
    pub give_up: CancellationToken,
}

/// Reads the agent's output as it comes.
pub(super) struct AgentOutputWatcher<'a> {
    run: &'a ActiveRun,
    narrator: ActivityTracker,
    /// Its last line, and what that says.
    pub ending: Option<(String, AgentFinalReport)>,
    /// Why it gave up.
    pub abort_error: Option<UserError>,
    pub signals: SessionEndSignals,
    pub compactions: usize,
    /// How many calls have begun and not ended.
    open_calls: usize,
    /// Held while the agent only waits.
    rest: Option<IdleRunGuard>,
    to_user: UnboundedSender<AgentOutputLine>,
    acts: UnboundedReceiver<SessionUserAction>,
}

impl<'a> AgentOutputWatcher<'a> {
    /// Also gives the user's ends: where they hear the agent, and where they tell what they do.
    pub fn new(
        run: &'a ActiveRun,
    ) -> (
        Self,
        UnboundedReceiver<AgentOutputLine>,
        UnboundedSender<SessionUserAction>,
    ) {
        let ((to_user, lines), (from_user, acts)) = (unbounded_channel(), unbounded_channel());
        let (narrator, signals) = (ActivityTracker::default(), SessionEndSignals::default());
        (
            Self {
                run,
                narrator,
                ending: None,
                abort_error: None,
                signals,
                compactions: 0,
                open_calls: 0,
                rest: None,
                to_user,
                acts,
            },
            lines,
            from_user,
        )
    }

    /// Fills the transcript with the agent's lines and the user's acts, in their order.
    pub async fn follow(
        &mut self,
        mut feed: GuestByteStream,
        transcript: &mut Vec<u8>,
    ) -> Result<()> {
        let mut unread = Vec::new();
        while transcript.len() + unread.len() <= LARGEST_TRANSCRIPT {
            let lines = tokio::select! {
                biased;
                Some(act) = self.acts.recv() => act.to_transcript_line().into_bytes(),
                () = tokio::time::sleep(LONG_SILENCE), if self.may_be_waiting() && self.rest.is_none() => {
                    self.rest = Some(self.run.context.idle_runs.mark_idle());
                    continue;
                }
                bytes = feed.next_chunk() => {
                    let Some(bytes) = bytes? else {
                        transcript.append(&mut unread);
                        return Ok(());
                    };
                    unread.extend_from_slice(&bytes);
                    unread.drain(..if bytes.contains(&b'\n') { whole_lines(&unread) } else { 0 }).collect()
                }
            };
            String::from_utf8_lossy(&lines)
                .lines()
                .for_each(|line| self.line(line));
            transcript.extend(lines);
        }
        self.refuse(
            UserError::new("the transcript is over 512 MiB").with_fix("make the scenario smaller"),
        );
        Ok(())
    }

    /// For a call, or after its last line for its telemetry to be taken.
    fn may_be_waiting(&self) -> bool {
        self.open_calls > 0 || self.ending.is_some()
    }

    fn refuse(&mut self, problem: UserError) {
        self.abort_error = Some(problem);
        self.signals.give_up.cancel();
    }

    fn line(&mut self, line: &str) {
        let run = self.run;
        let said = run.agent().parse_transcript_line(line).unwrap_or_default();
        for item in &said.items {
            let activity = self
                .narrator
                .track_item(&said, item, |text| run.key_finder.mask_text(text));
            let cost = &mut self.narrator.totals.cost_usd;
            *cost = run
                .gateway
                .as_ref()
                .map(|gateway| gateway.spent_usd())
                .or(*cost);
            match item {
                AgentOutputItem::Compacted => self.compactions += 1,
                AgentOutputItem::CallStarted(_) => self.open_calls += 1,
                AgentOutputItem::CallEnded(_) => {
                    (self.open_calls, self.rest) = (self.open_calls.saturating_sub(1), None)
                }
                AgentOutputItem::UserAction(
                    SessionUserAction::Prompt { .. } | SessionUserAction::Resume { .. },
                ) => (self.ending, self.rest) = (None, None),
                AgentOutputItem::ApiRetry {
                    status: Some(status),
                    ..
                } if !run.has_planned_outage() => {
                    let refusal = (*status).try_into().ok().and_then(|status| {
                        permanent_api_error(
                            status,
                            &format!("as {} reports", run.agent().display_name()),
                        )
                    });
                    refusal.into_iter().for_each(|problem| self.refuse(problem));
                }
                AgentOutputItem::AnswerEnded(ending) => {
                    *cost = ending
                        .usage
                        .get(UsageMeasure::Cost)
                        .filter(|_| run.context.testbed.model.kind() == ModelKind::Live);
                    self.ending = Some((line.to_owned(), ending.clone()));
                    self.signals.agent_finished.cancel();
                }
                _ => {}
            }
            if let Some(activity) = activity {
                run.event_sender.send_unless_backlogged(RunEvent::Agent {
                    job: run.id,
                    activity,
                    totals: self.narrator.totals,
                });
            }
        }
        let _ = self.to_user.send(said);
    }
}

/// Ticks off expectations as the log grows. The verdict never rests on it.
#[derive(Clone)]
pub(super) struct BeaconLogWatcher {
    job: JobId,
    event_sender: RunEventSender,
    /// With the bytes of a line that is not whole yet.
    live: Arc<Mutex<(LiveLogTracker, Vec<u8>)>>,
    otlp_events: watch::Sender<u64>,
    lines: LiveLogBuffer,
    /// Finds the real key, which no front may be shown.
    key: Arc<SecretFinder>,
}

impl BeaconLogWatcher {
    pub fn new(run: &ActiveRun) -> Self {
        let live = LiveLogTracker::new(&run.job.entry.scenario, &run.canary);
        run.event_sender.send_unless_backlogged(RunEvent::Logged {
            job: run.id,
            tally: live.snapshot(),
            log: None,
        });
        Self {
            job: run.id,
            event_sender: run.event_sender.clone(),
            live: Arc::new(Mutex::new((live, Vec::new()))),
            otlp_events: watch::Sender::new(0),
            lines: LiveLogBuffer::default(),
            key: run.key_finder.clone(),
        }
    }

    pub fn feed(&self, bytes: &[u8]) {
        let (live, unread) = &mut *self.live.lock().unwrap_or_else(PoisonError::into_inner);
        unread.extend_from_slice(bytes);
        let lines: Vec<u8> = unread.drain(..whole_lines(unread)).collect();
        for line in String::from_utf8_lossy(&lines)
            .lines()
            .filter(|line| !line.is_empty())
        {
            live.observe_line(line);
            self.lines.push(|| self.key.mask_text(line));
            self.otlp_events
                .send_modify(|count| *count += u64::from(is_otlp_event(line)));
        }
        self.event_sender.send_unless_backlogged(RunEvent::Logged {
            job: self.job,
            tally: live.snapshot(),
            log: Some(self.lines.clone()),
        });
    }

    /// Counts the final log afresh, since following it may have stopped short of its end.
    pub fn report_final_tally(run: &ActiveRun, log: &[u8]) {
        let mut live = LiveLogTracker::new(&run.job.entry.scenario, &run.canary);
        String::from_utf8_lossy(log)
            .lines()
            .for_each(|line| live.observe_line(line));
        run.event_sender.send_unless_backlogged(RunEvent::Logged {
            job: run.id,
            tally: live.snapshot(),
            log: None,
        });
    }

    /// Until the handle is dropped.
    pub async fn follow(&self, guest: &Guest, path: &str) -> Result<AbortOnDropHandle<()>> {
        let (mut feed, watcher) = (guest.follow_file(path).await?, self.clone());
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Some(bytes)) = feed.next_chunk().await {
                watcher.feed(&bytes);
            }
        })))
    }

    pub fn subscribe_to_otlp_count(&self) -> watch::Receiver<u64> {
        self.otlp_events.subscribe()
    }
}

/// What the search of the guest's command lines has seen.
#[derive(Default)]
pub(super) struct CommandLineSearch {
    seen: usize,
    saw_agent: bool,
    /// The first one that held a key, masked.
    leak: Option<String>,
    /// The same for a destination's token.
    token_leak: Option<String>,
}

impl CommandLineSearch {
    fn add(
        &mut self,
        line: &[u8],
        agent_program: &str,
        keys: &SecretFinder,
        tokens: &SecretFinder,
    ) {
        self.seen += 1;
        // The program itself: Beacon's own command line names the agent too.
        let program =
            String::from_utf8_lossy(line.split(|byte| *byte == 0).next().unwrap_or_default());
        self.saw_agent |= program.rsplit('/').next() == agent_program.rsplit('/').next();
        for (leak, secrets) in [(&mut self.leak, keys), (&mut self.token_leak, tokens)] {
            if leak.is_none() && secrets.has_match(line) {
                let masked = tokens.mask(&keys.mask(line)).to_vec();
                *leak = Some(excerpt(
                    &String::from_utf8_lossy(&masked).replace('\0', " "),
                    400,
                ));
            }
        }
    }

    pub fn record_in_meta(self, key_known: bool, meta: &mut RunMeta) {
        meta.set_note("argv_samples", self.seen);
        meta.set_note("argv_saw_agent", self.saw_agent);
        meta.safety.argv_check_ran = (self.saw_agent && key_known).into();
        meta.safety.secret_in_argv = self.leak.is_some().into();
        (meta.safety.argv_leak_detail, meta.safety.token_in_argv) = (self.leak, self.token_leak);
    }
}

/// The search is done here, so the real key never enters the guest.
pub(super) async fn search_command_lines(
    mut feed: GuestByteStream,
    agent_program: &str,
    keys: &SecretFinder,
    tokens: &SecretFinder,
) -> Result<CommandLineSearch> {
    let mut lines = CommandLineSearch::default();
    while let Some(line) = feed.next_chunk().await? {
        lines.add(&line, agent_program, keys, tokens);
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::meta::ObservedFlag;

    #[test]
    fn a_search_that_never_saw_the_agent_did_not_run() {
        let ran = |line: &[u8]| {
            let (mut lines, mut meta) = (CommandLineSearch::default(), RunMeta::default());
            let nothing = SecretFinder::new([], "").unwrap();
            lines.add(line, "/bin/helper", &nothing, &nothing);
            lines.record_in_meta(true, &mut meta);
            meta.safety.argv_check_ran
        };
        assert_eq!(
            ran(b"beacon\0ci\0exec\0--harness\0helper\0"),
            ObservedFlag::No
        );
        assert_eq!(ran(b"/bin/helper\0-p\0"), ObservedFlag::Yes);
    }
}
