//! One Claude Code session in a guest, with everything that watches it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::events::{Phase, RunEvent};
use super::evidence::Evidence;
use super::leaks::KeyFinder;
use super::run::Run;
use super::watchers::{self, AgentWatcher};
use crate::agent::claude::GUEST_PATH;
use crate::agent::live::{Stop, lasting_refusal};
use crate::beacon::{SCRATCH, tap};
use crate::event::transcript::Final;
use crate::problem::{Problem, Result};
use crate::sandbox::{Command, Guest, Output, Process, User};
use crate::secret::{Secret, decoy_key};
use crate::store::meta::{Meta, ModelKind, Observed, TapState};
use crate::text::{excerpt, shell_word};

/// The prompt and the scenario's variables go through files, so they are on no command line, and
/// reach Claude Code but not Beacon.
pub(super) const LAUNCHER: [&str; 2] = ["/bin/sh", "/var/tmp/beacon-sandbox/launch.sh"];
/// Keeps Claude Code from calling home, which it could not reach.
pub(super) const QUIET: (&str, &str) = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
/// Beacon gives its collector 5 s to flush.
const GRACE: Duration = Duration::from_secs(7);
const LARGEST_STDERR: usize = 1 << 20;

pub(super) struct Session {
    /// Of the command around Claude Code.
    pub output: Output,
    /// The launcher ran.
    pub started: bool,
    /// How many events the tapped exports should become.
    pub sent: Option<u64>,
    /// How long the command went on after the last of them.
    pub lingered: Option<Duration>,
}

impl Session {
    pub fn require_started(&self) -> Result<()> {
        if self.started {
            Ok(())
        } else {
            Err(Problem::new(format!("cannot start Claude Code: {}", self.output.summary())))
        }
    }
}

fn scratch(name: &str) -> String {
    format!("{SCRATCH}/{name}")
}

impl Run {
    fn launcher(&self) -> String {
        let scenario = &self.scenario;
        let mut words =
            [GUEST_PATH, "-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]
                .map(String::from)
                .to_vec();
        if self.common.rig.model.kind() == ModelKind::Live {
            words.push(format!("--max-budget-usd={}", self.budget));
        }
        words.extend(scenario.tools.iter().flat_map(|tools| ["--tools".into(), tools.join(",")]));
        words.extend(
            (!scenario.disallowed_tools.is_empty())
                .then(|| format!("--disallowedTools={}", scenario.disallowed_tools.join(","))),
        );
        let proxy = format!("http://127.0.0.1:{}", tap::PORT);
        let ours = [QUIET, ("ENABLE_TOOL_SEARCH", "false"), ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")];
        let tapped = self.common.options.tap.then_some(("grpc_proxy", proxy.as_str()));
        let variables = ours
            .into_iter()
            .chain(tapped)
            .chain(scenario.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let exports: String =
            variables.map(|(name, value)| format!("export {}\n", shell_word(&format!("{name}={value}")))).collect();
        let words: Vec<String> = words.iter().map(|word| shell_word(word)).collect();
        format!(
            "exec < {SCRATCH}/prompt > {SCRATCH}/transcript 2> {SCRATCH}/stderr\n{exports}cd {} && exec {}\n",
            shell_word(&self.session_folder()),
            words.join(" ")
        )
    }

    /// `command` must run [`LAUNCHER`].
    pub async fn session(&self, guest: &Guest, command: Command, evidence: &mut Evidence) -> Result<Session> {
        self.phase(Phase::Session, None);
        let (model, decoy, tapping) = (&self.common.rig.model, decoy_key(&self.canary), self.common.options.tap);
        let (launcher, prompt, transcript) = (self.launcher(), scratch("prompt"), scratch("transcript"));
        let (_server, tap, (), (), transcript, command_lines) = tokio::try_join!(
            model.serve(guest, self.scenario.script.as_deref().unwrap_or_default(), self.gateway.as_ref()),
            async { if tapping { guest.tap(tap::PORT).await.map(Some) } else { Ok(None) } },
            guest.put(LAUNCHER[1], launcher.as_bytes(), 0o644, User::Agent),
            guest.put(&prompt, self.scenario.prompt.as_bytes(), 0o644, User::Agent),
            guest.follow(&transcript),
            guest.sample_command_lines(),
        )?;
        let keys = KeyFinder::new(model.key().map(Secret::expose).into_iter().chain([decoy.as_str()]))?;
        evidence.meta.tap = Some(if tapping { TapState::On } else { TapState::Off });

        let process = guest.spawn(&model.connect(command, &decoy).cwd(self.session_folder())).await?;
        let (ended, mut agent) = (CancellationToken::new(), AgentWatcher::new(self));
        let (give_up, inputs) = (agent.give_up.clone(), [transcript.input(), command_lines.input()]);
        let recorded = Mutex::new((&mut evidence.otlp, 0, None));
        let record = |export: crate::event::otlp::Export| {
            let (lines, events, latest) = &mut *recorded.lock().unwrap_or_else(PoisonError::into_inner);
            lines.extend(serde_json::to_vec(&export).unwrap_or_default().into_iter().chain([b'\n']));
            *latest = Some(Instant::now());
            *events += export.expected_events() as u64;
            self.outlet.offer(RunEvent::Sent { job: self.id, events: *events });
        };
        let (waited, watched, sampled, tapped) = tokio::join!(
            async {
                let waited = self.wait(process, &give_up).await;
                ended.cancel();
                futures_util::future::join_all(inputs.iter().map(|input| input.finish())).await;
                waited
            },
            agent.follow(transcript, &mut evidence.transcript),
            watchers::search_command_lines(command_lines, &keys),
            async { Some(tap::record(tap?, &ended, record).await) },
        );
        let (_, sent, latest) = recorded.into_inner().unwrap_or_else(PoisonError::into_inner);
        let lingered = latest.map(|latest| latest.elapsed());
        let meta = &mut evidence.meta;
        if let Some(report) = tapped {
            (meta.tap_error, meta.tap_refused) = (report.error, report.refused.into_iter().collect());
        }
        let ((output, timed_out), (), sampled) = (waited?, watched?, sampled?);
        // With a provider's secret the guest holds a key that we cannot search for.
        sampled.record(model.provider_secret().is_none(), meta);
        meta.timed_out = timed_out.into();

        let stderr = guest.read(&scratch("stderr"), LARGEST_STDERR).await?;
        let (result_line, result) = agent.result.unzip();
        evidence.files.extend(result_line.map(|line| (crate::store::CLAUDE_RESULT, line.into_bytes())));
        evidence
            .files
            .extend(stderr.clone().filter(|said| !said.is_empty()).map(|said| (crate::store::CLAUDE_STDERR, said)));
        match (&stderr, agent.refusal) {
            (_, Some(problem)) => return Err(problem),
            (Some(stderr), None) => self.record_ending(result, &String::from_utf8_lossy(stderr), meta)?,
            (None, None) => {}
        }
        Ok(Session { output, started: stderr.is_some(), sent: tapping.then_some(sent), lingered })
    }

    /// Also says whether it passed its timeout.
    async fn wait(&self, mut process: Process, give_up: &CancellationToken) -> Result<(Output, bool)> {
        let mut output = Output::default();
        process.stdin().finish().await?;
        let model_failed = async {
            match &self.gateway {
                Some(gateway) => gateway.failed().await,
                None => std::future::pending().await,
            }
        };
        let timed_out = tokio::select! {
            gathered = process.gather(&mut output) => return gathered.map(|()| (output, false)),
            () = tokio::time::sleep(self.scenario.timeout()) => true,
            () = model_failed => false,
            () = give_up.cancelled() => false,
        };
        process.terminate().await?;
        tokio::time::timeout(GRACE, process.gather(&mut output)).await.unwrap_or(Ok(()))?;
        Ok((output, timed_out))
    }

    /// A session that the model or Claude Code broke off says nothing about Beacon, so it is an error.
    fn record_ending(&self, result: Option<Final>, stderr: &str, meta: &mut Meta) -> Result<()> {
        let stop = self.gateway.as_ref().and_then(|gateway| gateway.stop());
        let budget_spent = matches!(stop, Some(Stop::BudgetSpent)) || result.as_ref().is_some_and(Final::budget_spent);
        let cut_short = budget_spent || meta.timed_out == Observed::Yes;
        let succeeded =
            if cut_short { Some(false) } else { result.as_ref().and_then(|result| Some(!result.is_error?)) };
        (meta.session_known, meta.session_ok, meta.budget_spent) =
            (succeeded.is_some().into(), succeeded.into(), budget_spent.into());
        if self.common.rig.model.kind() == ModelKind::Live {
            meta.cost_usd = result.as_ref().map(|result| result.cost_usd);
        }
        let said = |text: &str| excerpt(&self.key.mask_text(text), 300);
        match (stop, result) {
            (Some(Stop::Failed(problem)), _) => Err(problem),
            _ if cut_short => Ok(()),
            (_, None) => Err(Problem::new(format!(
                "Claude Code ended without a result: {}",
                if stderr.is_empty() { "it printed nothing".into() } else { said(stderr) }
            ))
            .fix("try another --claude-version, or look around with --keep-sandbox")),
            (_, Some(result)) if result.terminal_reason == "api_error" => {
                let status = result.api_error_status.and_then(|status| status.try_into().ok()).unwrap_or_default();
                Err(lasting_refusal(status, &result.text).unwrap_or_else(|| {
                    Problem::new(format!("the model's API failed: {}", said(&result.text))).fix("try again")
                }))
            }
            (_, Some(_)) => Ok(()),
        }
    }
}
