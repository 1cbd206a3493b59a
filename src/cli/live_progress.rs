//! Progress while a command works: live lines on a terminal, plain ones in a pipe, or JSON lines.

use std::collections::{BTreeMap, HashMap};
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::console::{
    BOLD, CAUTION, DIM, has_colour, paint, print_bytes, print_error, print_note, print_stderr,
};
use super::offline::render::outcome_style;
use super::signals::{InterruptSignal, SignalListener};
use crate::base::output::StandardStream;
use crate::base::progress::{ProgressReporter, ProgressUpdate};
use crate::base::text::{format_duration, one_line, pluralize, printable};
use crate::engine::events::{JobId, RunEvent, SessionActivity};
use crate::engine::jobs::launch::FinishedBatch;
use crate::engine::runner::PlannedBatch;
use crate::format::record::ProviderKind;
use crate::store::JudgedRun;
use crate::store::meta::RunState;

fn on_terminal() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Where bars are drawn.
fn screen() -> MultiProgress {
    let terminal = console::Term::read_write_pair(std::io::stdin(), StandardStream::Stderr);
    MultiProgress::with_draw_target(ProgressDrawTarget::term(terminal, 15))
}

fn bar(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .progress_chars("━╸ ")
}

/// Shows downloads and builds. The bars go when the last clone is dropped.
pub fn preparation_progress() -> ProgressReporter {
    let (screen, bars) = (screen(), Mutex::new(HashMap::new()));
    ProgressReporter::new(move |update| match update {
        ProgressUpdate::Line { text } => screen.suspend(|| print_stderr(paint(DIM, text))),
        ProgressUpdate::Transfer { what, done, total } => {
            let mut bars = bars.lock().unwrap_or_else(PoisonError::into_inner);
            let shown = bars.entry(what.clone()).or_insert_with(|| {
                if !on_terminal() {
                    print_stderr(format!("downloading {}", printable(&what)));
                }
                let template = if total.is_some() {
                    "{msg} {wide_bar:.cyan} {bytes}/{total_bytes} {eta}"
                } else {
                    "{msg} {bytes}"
                };
                screen.add(
                    ProgressBar::new(total.unwrap_or_default())
                        .with_style(bar(template))
                        .with_message(one_line(&what)),
                )
            });
            shown.set_position(done);
            if Some(done) == total {
                shown.finish_and_clear();
            }
        }
    })
}

/// How a batch ended.
#[derive(Default)]
pub struct ConsoleBatchResult {
    pub batch: FinishedBatch,
    pub interrupted_by: Option<InterruptSignal>,
    /// A guest may be left, which fails the command.
    pub may_leave_guests: bool,
}

/// One run that has not ended.
struct JobProgressRow {
    label: String,
    scenario: String,
    started: Instant,
    phase: String,
    bar: Option<ProgressBar>,
}

/// The progress of a batch, as the console shows it.
struct BatchProgressDisplay {
    screen: Option<MultiProgress>,
    rows: BTreeMap<JobId, JobProgressRow>,
    width: usize,
    queued: usize,
    done: usize,
    several_versions: bool,
    several_paths: bool,
}

impl BatchProgressDisplay {
    fn say(&self, line: String) {
        match &self.screen {
            Some(screen) => screen.suspend(|| print_stderr(line)),
            None => print_stderr(line),
        }
    }

    fn show(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Queued {
                job,
                scenario,
                agent,
                via,
            } => {
                let version = agent
                    .version
                    .as_ref()
                    .filter(|_| self.several_versions)
                    .map(|_| format!(" {agent}"));
                let via = if self.several_paths {
                    format!(" {via}")
                } else {
                    String::new()
                };
                let label = one_line(&format!("{scenario}{}{via}", version.unwrap_or_default()));
                (self.width, self.queued) = (self.width.max(label.len()), self.queued + 1);
                self.rows.insert(
                    *job,
                    JobProgressRow {
                        label,
                        scenario: scenario.clone(),
                        started: Instant::now(),
                        phase: String::new(),
                        bar: None,
                    },
                );
            }
            RunEvent::Started { job, .. } => self.start(*job),
            RunEvent::Phase { job, phase, step } => {
                let Some(row) = self.rows.get_mut(job) else {
                    return;
                };
                row.phase =
                    step.map_or_else(|| phase.to_string(), |step| format!("{phase}: {step}"));
                match &row.bar {
                    Some(bar) => bar.set_message(row.phase.clone()),
                    None => print_stderr(format!(
                        "{:width$} {:>6}  {}",
                        row.label,
                        format_duration(row.started.elapsed()),
                        row.phase,
                        width = self.width
                    )),
                }
            }
            RunEvent::Provider { job, update } => self.provider(*job, update),
            RunEvent::Agent {
                job,
                activity: SessionActivity::Called { tool, subject, .. },
                ..
            } => self.detail(*job, &format!("{tool} {subject}")),
            RunEvent::Kept {
                sandbox,
                provider,
                until,
                ..
            } => {
                let flag = if *provider == ProviderKind::Modal {
                    " --provider modal"
                } else {
                    ""
                };
                let minutes = (until.as_second() - jiff::Timestamp::now().as_second() + 30) / 60;
                self.say(format!(
                    "kept for {minutes} min; for a shell: {}",
                    paint(
                        BOLD,
                        format!("beacon-sandbox sandboxes enter {sandbox}{flag}")
                    )
                ));
            }
            RunEvent::Finished { job, run }
                if run.meta.run.state == Some(RunState::Interrupted) =>
            {
                self.end(*job, "interrupted")
            }
            RunEvent::Finished { job, run } => self.end(
                *job,
                &paint(outcome_style(run.verdict.outcome), run.verdict.outcome),
            ),
            RunEvent::Skipped { job, .. } => self.end(*job, "skipped"),
            RunEvent::Lost { job, .. } => self.end(*job, "ERROR"),
            _ => {}
        }
    }

    fn start(&mut self, job: JobId) {
        let Some(row) = self.rows.get_mut(&job) else {
            return;
        };
        row.started = Instant::now();
        let tenths = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&format_duration(state.elapsed()));
        };
        row.bar = self.screen.as_ref().map(|screen| {
            let style =
                bar("{prefix} {tenths:>6} {spinner:.cyan} {wide_msg}").with_key("tenths", tenths);
            let bar = screen.add(
                ProgressBar::new_spinner()
                    .with_style(style)
                    .with_prefix(format!("{:1$}", row.label, self.width)),
            );
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
    }

    fn detail(&self, job: JobId, text: &str) {
        if let Some(JobProgressRow {
            bar: Some(bar),
            phase,
            ..
        }) = self.rows.get(&job)
        {
            bar.set_message(format!("{phase}  {}", console_dim(&one_line(text))));
        }
    }

    fn provider(&self, job: JobId, update: &ProgressUpdate) {
        match update {
            ProgressUpdate::Line { text } if self.screen.is_none() => print_stderr(printable(text)),
            ProgressUpdate::Line { text } => self.detail(job, text),
            ProgressUpdate::Transfer { what, done, .. } => {
                self.detail(job, &format!("{what} {}", indicatif::HumanBytes(*done)))
            }
        }
    }

    fn end(&mut self, job: JobId, outcome: &str) {
        let Some(row) = self.rows.remove(&job) else {
            return;
        };
        row.bar.inspect(ProgressBar::finish_and_clear);
        self.done += 1;
        let position = paint(DIM, format!("{}/{}", self.done, self.queued));
        self.say(format!(
            "{:width$} {:>6}  {outcome} {position}",
            row.label,
            format_duration(row.started.elapsed()),
            width = self.width
        ));
    }
}

/// indicatif writes past the filter that drops colour.
fn console_dim(text: &str) -> String {
    if has_colour(StandardStream::Stderr) {
        paint(DIM, text)
    } else {
        text.to_owned()
    }
}

fn introduce(batch: &PlannedBatch) {
    print_stderr(format!(
        "{}  {}",
        paint(BOLD, batch.testbed()),
        paint(
            DIM,
            format!(
                "{}, batch {}",
                pluralize(batch.run_count(), "run"),
                batch.name()
            )
        )
    ));
    batch.notes.iter().for_each(|text| print_note(text));
    if let Some(ceiling) = batch.max_cost_usd() {
        print_stderr(paint(
            CAUTION,
            format!(
                "this can cost at most {}",
                crate::base::text::dollars_rounded_up(ceiling)
            ),
        ));
    }
}

/// Runs a batch to its end. The first signal cancels it; a second gives up on tidying.
pub async fn run_with_progress(
    batch: PlannedBatch,
    as_json_lines: bool,
    signals: &mut SignalListener,
) -> ConsoleBatchResult {
    introduce(&batch);
    let mut results = ConsoleBatchResult::default();
    (
        results.batch.skipped,
        results.batch.coverage_instrumentation,
    ) = (
        batch.skipped.clone(),
        batch.testbed().coverage_counters.clone(),
    );
    let screen = (on_terminal() && !as_json_lines).then(screen);
    let mut board = BatchProgressDisplay {
        screen,
        rows: BTreeMap::new(),
        width: 0,
        queued: 0,
        done: 0,
        several_versions: batch.testbed().has_several_agents(),
        several_paths: batch.testbed().has_several_modes(),
    };
    let mut running = batch.start();
    loop {
        let event = match signals.run_unless_interrupted(running.events.recv()).await {
            Ok(Some(event)) => event,
            Ok(None) => {
                return ConsoleBatchResult {
                    may_leave_guests: true,
                    ..results
                };
            }
            Err(_) if results.interrupted_by.is_some() => return results,
            Err(signal) => {
                results.interrupted_by = Some(signal);
                running.canceller.cancel_all();
                board.say(paint(CAUTION, "interrupted: removing the guests"));
                continue;
            }
        };
        if as_json_lines {
            print_bytes(&crate::format::record::json_lines::to_json_lines(
                std::slice::from_ref(&event),
            ));
        }
        if let RunEvent::Lost { job, problem } = &event {
            let scenario = board.rows.get(job).map_or("", |row| &row.scenario);
            results.batch.runs.push(JudgedRun::from_error(
                std::path::Path::new(""),
                scenario,
                problem,
            ));
        }
        board.show(&event);
        match event {
            RunEvent::Finished { run, .. } => results.batch.runs.push(*run),
            RunEvent::Skipped { skipped, .. } => results.batch.skipped.push(skipped),
            RunEvent::Ended { problem } => {
                return ConsoleBatchResult {
                    may_leave_guests: problem.inspect(print_error).is_some(),
                    ..results
                };
            }
            _ => {}
        }
    }
}
