//! Reading and deleting saved runs.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::event::lines::{MAX_RECORD_LINE, each_line};
use crate::event::transcript::{self, Item};
use crate::judge::{self, Judged};
use crate::runner::Activity;
use crate::store::history::{Listed, Standing, name_of};
use crate::store::{self, SavedRun};
use crate::text::excerpt;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::message::Message;
use crate::tui::state::{Job, Stage};

const SHOWN: usize = 240;

/// A run that cannot be read is shown as an ERROR that says why.
pub fn verdict(dir: &Path) -> Job {
    match (judge::saved(dir), Listed::read(dir)) {
        (Ok(run), _) => Job::saved(run),
        (Err(_), Some(run)) if run.standing == Standing::InProgress => {
            Job { scenario: run.scenario, dir: Some(run.dir), stage: Stage::Elsewhere, ..Job::default() }
        }
        (Err(mut problem), run) => {
            if run.as_ref().is_some_and(|run| run.standing == Standing::Unjudged) {
                problem = problem.fix(format!("press {} to judge it", keys::name(Scope::Selected, Action::Verify)));
            }
            let scenario = run.map(|run| run.scenario).filter(|id| !id.is_empty());
            Job::saved(Judged::failed(dir, &scenario.unwrap_or_else(|| name_of(dir)), &problem))
        }
    }
}

pub fn open(dirs: &[PathBuf]) -> Vec<Job> {
    dirs.par_iter().map(|dir| with_session(verdict(dir), dir)).collect()
}

/// The Go tool keeps no transcript, so its runs have no session to show.
fn with_session(mut job: Job, dir: &Path) -> Job {
    let Ok(run) = SavedRun::open(dir) else { return job };
    let mut take = |item| {
        let activity = match item {
            Item::Text { text, .. } => Activity::Said { text: excerpt(&text, SHOWN) },
            Item::Call(call) => {
                job.totals.calls += 1;
                let (subject, by_subagent) = (excerpt(&call.subject(), SHOWN), call.parent.is_some());
                Activity::Called { tool: call.tool, subject, by_subagent }
            }
            Item::Result(result) => Activity::Returned { failed: result.is_error, text: excerpt(&result.text, SHOWN) },
            Item::Retry { attempt, status } => Activity::Retried { attempt, status },
            Item::Final(result) => {
                job.totals.turns = result.turns.unwrap_or_default();
                job.totals.tokens = result.usage.unwrap_or_default().total();
                Activity::Ended
            }
            Item::Init { .. } | Item::Turn { .. } => return,
        };
        job.note(&activity);
    };
    let _ = each_line(&run.file(store::TRANSCRIPT), MAX_RECORD_LINE, |line| {
        transcript::parse(&line.text).into_iter().flatten().for_each(&mut take);
    });
    job
}

pub fn delete(dirs: &[PathBuf]) -> Message {
    let problems: Vec<_> = dirs.iter().filter_map(|dir| store::clean::delete(dir).err()).collect();
    Message::Deleted(dirs.len() - problems.len(), problems.into_iter().next())
}
