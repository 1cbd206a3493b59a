//! Sends a saved run's OTLP through another build, with no agent and no model.

use super::aftermath::{self, keep_log};
use super::events::Phase;
use super::observations::Observations;
use super::recording::Recording;
use super::run::Run;
use super::watchers::LogWatcher;
use crate::beacon::reference::Converter;
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, SCRATCH, ci, log};
use crate::sandbox::{Guest, RELAY_COMMAND, User};
use crate::store;
use crate::store::meta::REFERENCE_HOSTNAME;

pub async fn replay(run: &Run, guest: &Guest, recording: &Recording, seen: &mut Observations) -> Result<(), Fault> {
    seen.files.extend(recording.files.clone());
    run.phase(Phase::Session, None);
    let Some(binaries) = run.common.rig.build.binaries() else {
        let mut converter = Converter::new(run.agent_name(), REFERENCE_HOSTNAME, "agent");
        let log: String = recording.exports.iter().map(|export| converter.log_lines(export)).collect();
        LogWatcher::recount(run, log.as_bytes());
        seen.files.push((store::LOG, log.into_bytes()));
        return Ok(());
    };
    let posts: String = recording.exports.iter().map(|export| format!("{}\n{}\n", export.path, export.body)).collect();
    let path = format!("{SCRATCH}/recording");
    ((), seen.meta.guest.hostname) =
        tokio::try_join!(guest.put(&path, posts.as_bytes(), 0o644, User::Agent), aftermath::hostname(guest))?;
    let scan = Scan::start(guest, binaries.rules.as_ref()).await?;
    let command = ci::exec(run.agent_name(), RELAY_COMMAND).args(["-c", include_str!("post.py"), &path]);
    let output = guest.run_within_limit(&command).await?.ok_or_else(|| Fault::Hung(command.overdue().what))?;
    run.phase(Phase::Settle, None);
    keep_log(run, log::collect(guest, ci::LOG).await?, scan, seen).await;
    if output.succeeded() {
        return Ok(());
    }
    seen.files.push((store::CI_EXEC_OUTPUT, output.text().into_bytes()));
    Err(Fault::Beacon(format!("the collector did not take the recording (exit {}): {}", output.code, output.summary())))
}
