//! The steps of a scenario in its guest, for each way of running Beacon.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::task::AbortOnDropHandle;

use super::events::Phase;
use super::evidence::Evidence;
use super::run::Run;
use super::session::{LAUNCHER, QUIET};
use super::watchers::LogWatcher;
use crate::beacon::install::{self, Installation, Probe};
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, GRPC_PORT, SCRATCH, ci, log, reference};
use crate::problem::{Advise, Result};
use crate::sandbox::{Command, Guest, User};
use crate::scenario::{Install, WORKDIR};
use crate::store::{self, meta::Meta};

const WORKSPACE: &str = r#"
    mkdir -p "$1" "$2/repo" && cd "$2/repo" &&
    printf '[user]\nname = agent\nemail = agent@sandbox.invalid\n[init]\ndefaultBranch = main\n' > ~/.gitconfig &&
    printf '# Sample\n\nA repository for the agent to work in.\n' > README.md &&
    git init -q --template= && git add README.md && git -c maintenance.auto=false commit -qm 'Add a README'"#;
const LARGEST_SENTINEL: usize = 16 << 20;

impl Run {
    pub async fn play_scenario(&self, guest: &Guest, evidence: &mut Evidence) -> Result<(), Fault> {
        self.phase(Phase::Setup, None);
        self.set_up(guest, &mut evidence.meta).await?;
        let watcher = LogWatcher::new(self);
        let Some(binaries) = self.common.rig.build.binaries() else {
            return self.with_reference(guest, &watcher, evidence).await;
        };
        let scan = Scan::start(guest, binaries.rules.as_ref()).await?;
        match &self.scenario.install {
            Some(plan) => self.with_install(guest, plan, scan, &watcher, evidence).await,
            None => self.with_ci_exec(guest, scan, &watcher, evidence).await,
        }
    }

    async fn set_up(&self, guest: &Guest, meta: &mut Meta) -> Result<()> {
        if let Some(plan) = &self.scenario.install {
            install::prepare_guest(guest, plan, meta).await?;
        }
        let workspace = Command::shell(User::Agent, WORKSPACE).args([SCRATCH, WORKDIR]);
        guest
            .require("cannot make the work directory", &workspace)
            .await
            .advise("see `guest_tools` in `beacon-sandbox doctor`")?;
        let source = self.job.entry.source.label(&self.common.rig.places);
        if let Some(script) = &self.scenario.setup {
            let path = format!("{SCRATCH}/setup.sh");
            guest.put(&path, script.as_bytes(), 0o644, User::Agent).await?;
            let setup = Command::new(User::Agent, ["bash", &path]).cwd(WORKDIR).env(QUIET.0, QUIET.1);
            let task = format!("the `setup` of {} ({source}) failed", self.scenario.id);
            guest.require(&task, &setup).await.advise(
                "correct it; it runs in bash as `agent`, with no network, and --keep-sandbox lets you try it there",
            )?;
            // A sentinel that is there already would prove nothing about the agent.
            if self.read_sentinel(guest).await?.is_some_and(|content| content.contains(&self.canary)) {
                let what =
                    format!("the `setup` of {} ({source}) already put the canary in the sentinel", self.scenario.id);
                return Err(crate::problem::Problem::new(what).fix("leave that to the agent"));
            }
        }
        if self.scenario.cwd.is_some() {
            let task = format!("the `cwd` of {} ({source}) is no folder", self.scenario.id);
            let enter = Command::shell(User::Agent, r#"cd "$1""#).args([self.session_folder()]);
            guest.require(&task, &enter).await.advise("make it in `setup`")?;
        }
        Ok(())
    }

    pub fn session_folder(&self) -> String {
        std::path::Path::new(WORKDIR).join(self.scenario.cwd.as_deref().unwrap_or(".")).to_string_lossy().into_owned()
    }

    async fn read_sentinel(&self, guest: &Guest) -> Result<Option<String>> {
        let Some(path) = &self.scenario.sentinel else { return Ok(None) };
        let path = std::path::Path::new(&self.session_folder()).join(path);
        Ok(guest
            .read(&path.to_string_lossy(), LARGEST_SENTINEL)
            .await?
            .map(|content| String::from_utf8_lossy(&content).into_owned()))
    }

    async fn probe_sentinel(&self, guest: &Guest, meta: &mut Meta) {
        let Some(path) = &self.scenario.sentinel else { return };
        let content = self.read_sentinel(guest).await;
        meta.sentinel_probed = content.is_ok().into();
        meta.sentinel_present = matches!(&content, Ok(Some(content)) if content.contains(&self.canary)).into();
        meta.sentinel_detail = Some(match content {
            Ok(Some(content)) if content.contains(&self.canary) => format!("{path} holds the canary"),
            Ok(Some(content)) => format!(
                "{path} lacks the canary, and holds {:?}",
                crate::text::excerpt(&self.key.mask_text(&content), 120)
            ),
            Ok(None) => format!("{path} does not exist"),
            Err(problem) => problem.what,
        });
    }

    async fn with_reference(&self, guest: &Guest, watcher: &LogWatcher, evidence: &mut Evidence) -> Result<(), Fault> {
        let log = Arc::new(Mutex::new(String::new()));
        let (written, watcher) = (log.clone(), watcher.clone());
        let connections = futures_util::stream::unfold(guest.listen(GRPC_PORT).await?, async |mut port| {
            Some((port.accept().await?, port))
        });
        let _collector = AbortOnDropHandle::new(tokio::spawn(reference::serve(connections, move |lines| {
            watcher.feed(lines.as_bytes());
            written.lock().unwrap_or_else(PoisonError::into_inner).push_str(&lines);
        })));
        let command = reference::TELEMETRY
            .iter()
            .fold(Command::new(User::Agent, LAUNCHER), |command, (name, value)| command.env(*name, *value));
        let session = self.session(guest, command, evidence).await;
        self.probe_sentinel(guest, &mut evidence.meta).await;
        evidence
            .files
            .push((store::LOG, std::mem::take(&mut *log.lock().unwrap_or_else(PoisonError::into_inner)).into_bytes()));
        Ok(session?.require_started()?)
    }

    async fn with_ci_exec(
        &self,
        guest: &Guest,
        scan: Scan,
        watcher: &LogWatcher,
        evidence: &mut Evidence,
    ) -> Result<(), Fault> {
        let following = watcher.follow(guest, ci::LOG).await?;
        let session = self.session(guest, ci::exec(LAUNCHER), evidence).await;
        drop(following);
        // `ci exec` flushes its collector before it returns, so the log is final.
        self.phase(Phase::Settle, None);
        let ((), log) = tokio::join!(self.probe_sentinel(guest, &mut evidence.meta), log::collect(guest, ci::LOG));
        let (session, log) = match (session, log) {
            (Ok(session), log) => (session, log?),
            (Err(problem), log) => {
                evidence.files.extend(log.ok().map(|log| (store::LOG, log)));
                return Err(problem.into());
            }
        };
        evidence.meta.shutdown_ms = session.lingered.and_then(|time| time.as_millis().try_into().ok());
        evidence.meta.ci_exec_rc = Some(session.output.code);
        if !session.output.succeeded() {
            evidence.meta.ci_exec_error = Some(session.output.summary());
            evidence.files.push((store::CI_EXEC_OUTPUT, session.output.text().into_bytes()));
        }
        self.keep_log(log, scan, evidence).await;
        if session.started { Ok(()) } else { Err(Fault::Beacon(ci::never_started(&session.output))) }
    }

    async fn with_install(
        &self,
        guest: &Guest,
        plan: &Install,
        scan: Scan,
        watcher: &LogWatcher,
        evidence: &mut Evidence,
    ) -> Result<(), Fault> {
        let installation =
            Installation::install(guest, plan, &mut evidence.meta, |step| self.phase(Phase::Install, Some(step)))
                .await?;
        let following = watcher.follow(guest, &installation.log_path).await?;
        let session = self.session(guest, Command::new(User::Agent, LAUNCHER), evidence).await?;
        session.require_started()?;
        self.phase(Phase::Settle, None);
        self.probe_sentinel(guest, &mut evidence.meta).await;
        let log = installation.final_log(session.sent, watcher.otlp_events(), &mut evidence.meta).await?;
        drop(following);
        let ((), footprint) = tokio::join!(self.keep_log(log, scan, evidence), installation.footprint());
        evidence.meta.note("collector_footprint", footprint.unwrap_or_default());
        for probe in Probe::wanted(plan) {
            self.phase(Phase::Probes, Some(probe.into()));
            installation.probe(probe, &mut evidence.meta).await;
        }
        // Probes that saw nothing because the guest died must not read as mere warnings.
        guest.require("the guest did not outlast the probes", &Command::new(User::Agent, ["true"])).await?;
        Ok(())
    }

    /// Saves the final log, and the rules that it fires.
    pub async fn keep_log(&self, log: Vec<u8>, scan: Scan, evidence: &mut Evidence) {
        LogWatcher::recount(self, &log);
        match scan.finish(&log).await {
            Ok(findings) => evidence.files.push((store::SCAN, findings)),
            Err(Fault::Ours(problem)) => evidence.meta.scan_error = Some(problem.what),
            Err(Fault::Beacon(failure)) => {
                (evidence.meta.scan_error, evidence.meta.scan_failed) = (Some(failure), true.into());
            }
        }
        evidence.files.push((store::LOG, log));
    }
}
