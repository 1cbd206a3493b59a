//! Shows a batch while it runs: a progress bar on a terminal, and one line for each run elsewhere.
//!
//! Each run takes place in a guest, which is a disposable Linux machine. The provider is what
//! starts the guest, such as Docker or Modal. A `JobId` identifies one run of the batch.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressState};
use jiff::Timestamp;

use super::console::{
    BOLD, CAUTION, DIM, has_colour, paint, print_bytes, print_error, print_note, print_stderr,
};
use super::offline::render::outcome_style;
use super::progress_bars::{bar_style, can_draw_bars, new_bar_group};
use crate::agent::AgentRelease;
use crate::base::output::StandardStream;
use crate::base::progress::ProgressUpdate;
use crate::base::text::{dollars_rounded_up, format_duration, one_line, pluralize, printable};
use crate::engine::events::{BatchPlanSummary, JobId, RunEvent, RunPhase, SessionActivity};
use crate::format::record::json_lines::to_json_lines;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::store::meta::RunState;
use crate::store::verdict::VerdictOutcome;

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

/// How a batch's events are printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchProgressFormat {
    /// Progress on stderr only.
    Text,
    /// Also each event as a line of JSON on stdout, for `--events`.
    JsonLines,
}

/// The progress of one batch, as the console shows it.
pub struct BatchProgressDisplay {
    format: BatchProgressFormat,
    /// `None` if progress is printed as plain lines.
    bar_group: Option<MultiProgress>,
    /// The bar that counts the finished runs, under the live lines of the runs in progress.
    total_bar: Option<ProgressBar>,
    /// Whether the batch has one run only, whose phases are then worth a plain line each.
    is_single_run: bool,
    unfinished_runs: BTreeMap<JobId, RunProgressRow>,
    /// The length of the longest label, to which all labels are padded.
    label_width: usize,
    queued_count: usize,
    finished_count: usize,
    /// How many runs have ended with each outcome.
    outcome_counts: BTreeMap<VerdictOutcome, usize>,
    /// Whether the batch has several agents, so that each label has to name one.
    shows_agent_in_labels: bool,
    /// Whether the batch has several collection modes (ways for Beacon to collect), so that each
    /// label has to name one.
    shows_mode_in_labels: bool,
}

/// One run that has not ended.
struct RunProgressRow {
    /// The scenario's id, with the agent and the collection mode if the batch has several.
    label: String,
    started: Instant,
    /// The text for the run's current phase and step.
    phase: String,
    /// The run's live line, once it has started on a terminal.
    bar: Option<ProgressBar>,
}

impl BatchProgressDisplay {
    /// Prints what the batch is going to do, and returns a display for its events.
    pub fn start(plan: &BatchPlanSummary, format: BatchProgressFormat) -> Self {
        let size = format!("{}, batch {}", pluralize(plan.run_count, "run"), plan.name);
        print_stderr(format!(
            "{}  {}",
            paint(BOLD, &plan.setup_description),
            paint(DIM, size)
        ));
        for note in &plan.notes {
            print_note(note);
        }
        if let Some(max_cost) = plan.max_cost_usd {
            print_stderr(paint(
                CAUTION,
                format!("this can cost at most {}", dollars_rounded_up(max_cost)),
            ));
        }

        let draws_bars = format == BatchProgressFormat::Text && can_draw_bars();
        let bar_group = draws_bars.then(new_bar_group);
        let is_single_run = plan.run_count == 1;
        let mut total_bar = None;
        if let Some(bar_group) = &bar_group
            && !is_single_run
        {
            total_bar = Some(add_total_bar(bar_group, plan.run_count));
        }
        Self {
            format,
            bar_group,
            total_bar,
            is_single_run,
            unfinished_runs: BTreeMap::new(),
            label_width: 0,
            queued_count: 0,
            finished_count: 0,
            outcome_counts: BTreeMap::new(),
            shows_agent_in_labels: plan.has_several_agents,
            shows_mode_in_labels: plan.has_several_modes,
        }
    }

    /// Tells the user that the batch is being stopped.
    pub fn show_interruption(&self) {
        self.print_line(paint(CAUTION, "interrupted: removing the guests"));
    }

    /// Updates the display with one event of the batch.
    pub fn show(&mut self, event: &RunEvent) {
        if self.format == BatchProgressFormat::JsonLines {
            print_bytes(&to_json_lines(std::slice::from_ref(event)));
        }
        match event {
            RunEvent::Queued {
                job,
                scenario,
                agent,
                via,
            } => self.add_run(*job, scenario, agent, *via),
            RunEvent::Started { job, .. } => self.start_run(*job),
            RunEvent::Phase { job, phase, step } => self.show_phase(*job, *phase, *step),
            RunEvent::Provider { job, update } => self.show_provider_progress(*job, update),
            RunEvent::Agent {
                job,
                activity: SessionActivity::Called { tool, subject, .. },
                ..
            } => {
                self.show_detail(*job, &format!("{tool} {subject}"));
            }
            RunEvent::Kept {
                sandbox,
                provider,
                until,
                ..
            } => self.show_kept_guest(sandbox, *provider, *until),
            RunEvent::Finished { job, run } => {
                if run.meta.run.state == Some(RunState::Interrupted) {
                    self.finish_without_outcome(*job, "interrupted");
                } else {
                    self.finish_with_outcome(*job, run.verdict.outcome);
                }
            }
            RunEvent::Skipped { job, .. } => self.finish_without_outcome(*job, "skipped"),
            RunEvent::Lost { job, .. } => self.finish_with_outcome(*job, VerdictOutcome::Error),
            RunEvent::Ended {
                problem: Some(error),
            } => print_error(error),
            _ => {}
        }
    }

    /// Prints a permanent line above the live ones.
    fn print_line(&self, line: String) {
        match &self.bar_group {
            Some(bar_group) => bar_group.suspend(|| print_stderr(line)),
            None => print_stderr(line),
        }
    }

    /// Adds a row for a run that has been queued. Nothing is shown until it starts.
    ///
    /// The label leaves out an agent without a version, such as one whose payloads come from files.
    fn add_run(&mut self, job: JobId, scenario: &str, agent: &AgentRelease, mode: CollectionMode) {
        let mut label = scenario.to_owned();
        if self.shows_agent_in_labels && agent.version.is_some() {
            label += &format!(" {agent}");
        }
        if self.shows_mode_in_labels {
            label += &format!(" {mode}");
        }
        let label = one_line(&label);

        self.label_width = self.label_width.max(label.len());
        self.queued_count += 1;
        let row = RunProgressRow {
            label,
            started: Instant::now(),
            phase: String::new(),
            bar: None,
        };
        self.unfinished_runs.insert(job, row);
    }

    /// Starts a run's clock, and on a terminal adds its live line.
    fn start_run(&mut self, job: JobId) {
        let Some(row) = self.unfinished_runs.get_mut(&job) else {
            return;
        };
        row.started = Instant::now();
        let Some(bar_group) = &self.bar_group else {
            return;
        };

        let write_elapsed = |state: &ProgressState, output: &mut dyn std::fmt::Write| {
            let _ = output.write_str(&format_duration(state.elapsed()));
        };
        let style = bar_style("{prefix} {tenths:>6} {spinner:.cyan} {wide_msg}")
            .with_key("tenths", write_elapsed);
        let padded_label = format!("{:1$}", row.label, self.label_width);
        let bar = bar_group.insert_from_back(
            usize::from(self.total_bar.is_some()),
            ProgressBar::new_spinner()
                .with_style(style)
                .with_prefix(padded_label),
        );
        bar.enable_steady_tick(SPINNER_INTERVAL);
        row.bar = Some(bar);
    }

    fn show_phase(&mut self, job: JobId, phase: RunPhase, step: Option<&str>) {
        let Some(row) = self.unfinished_runs.get_mut(&job) else {
            return;
        };
        row.phase = match step {
            Some(step) => format!("{phase}: {step}"),
            None => phase.to_string(),
        };
        match &row.bar {
            Some(bar) => bar.set_message(row.phase.clone()),
            None if self.is_single_run => {
                print_stderr(row.status_line(self.label_width, &row.phase))
            }
            None => {}
        }
    }

    /// Shows what the provider reports while it prepares a guest, such as the download of an image.
    fn show_provider_progress(&self, job: JobId, update: &ProgressUpdate) {
        match update {
            ProgressUpdate::Line { text } if self.bar_group.is_none() => {
                print_stderr(printable(text))
            }
            ProgressUpdate::Line { text } => self.show_detail(job, text),
            ProgressUpdate::Transfer { what, done, .. } => {
                self.show_detail(job, &format!("{what} {}", indicatif::HumanBytes(*done)));
            }
        }
    }

    /// Shows what a run is doing beside its phase, on its live line only.
    fn show_detail(&self, job: JobId, text: &str) {
        let Some(row) = self.unfinished_runs.get(&job) else {
            return;
        };
        let Some(bar) = &row.bar else {
            return;
        };
        let mut detail = one_line(text);
        // indicatif does not print through `print_stderr`, which would strip unwanted colour.
        if has_colour(StandardStream::Stderr) {
            detail = paint(DIM, detail);
        }
        bar.set_message(format!("{}  {detail}", row.phase));
    }

    /// Prints how long a guest stays up, and the command that opens a shell in it.
    fn show_kept_guest(&self, guest_id: &str, provider: ProviderKind, until: Timestamp) {
        // `sandboxes` finds local guests by itself, but asks Modal only when told to.
        let provider_flag = if provider == ProviderKind::Modal {
            " --provider modal"
        } else {
            ""
        };
        let command = format!("beacon-sandbox sandboxes enter {guest_id}{provider_flag}");
        // Adding 30 seconds rounds to the nearest minute.
        let rounded_minutes = (until.as_second() - Timestamp::now().as_second() + 30) / 60;
        self.print_line(format!(
            "the guest is kept for {rounded_minutes} min; for a shell: {}",
            paint(BOLD, command)
        ));
    }

    /// Ends a run's progress. Under the bar, only a run that did not pass leaves a line behind.
    fn finish_with_outcome(&mut self, job: JobId, outcome: VerdictOutcome) {
        *self.outcome_counts.entry(outcome).or_default() += 1;
        let line = self.finish_run(job, &paint(outcome_style(outcome), outcome));
        let is_counted_by_bar = self.total_bar.is_some() && outcome == VerdictOutcome::Pass;
        if !is_counted_by_bar && let Some(line) = line {
            self.print_line(line);
        }
    }

    fn finish_without_outcome(&mut self, job: JobId, status: &str) {
        if let Some(line) = self.finish_run(job, status) {
            self.print_line(line);
        }
    }

    /// Removes a run's live line and advances the bar. Returns the permanent line for the run.
    fn finish_run(&mut self, job: JobId, status: &str) -> Option<String> {
        let row = self.unfinished_runs.remove(&job)?;
        if let Some(bar) = &row.bar {
            bar.finish_and_clear();
        }
        self.finished_count += 1;
        if let Some(total_bar) = &self.total_bar {
            let counts: Vec<String> = self
                .outcome_counts
                .iter()
                .map(|(outcome, count)| format!("{count} {outcome}"))
                .collect();
            // A retry adds a run to the batch.
            total_bar.set_length(self.queued_count as u64);
            total_bar.set_position(self.finished_count as u64);
            total_bar.set_message(counts.join(", "));
        }

        let position = format!("(run {}/{})", self.finished_count, self.queued_count);
        let status = format!("{status} {}", paint(DIM, position));
        Some(row.status_line(self.label_width, &status))
    }
}

/// Adds the bar for a whole batch, which disappears when it is dropped.
fn add_total_bar(bar_group: &MultiProgress, run_count: usize) -> ProgressBar {
    let bar = ProgressBar::new(run_count as u64)
        .with_style(bar_style("{elapsed:>4} {bar:30.cyan} {pos}/{len}  {msg}"))
        .with_finish(ProgressFinish::AndClear);
    let bar = bar_group.add(bar);
    bar.enable_steady_tick(SPINNER_INTERVAL);
    bar
}

impl RunProgressRow {
    /// Returns the run's padded label and its elapsed time, followed by `status`.
    fn status_line(&self, label_width: usize, status: &str) -> String {
        let elapsed = format_duration(self.started.elapsed());
        format!("{:label_width$} {elapsed:>6}  {status}", self.label)
    }
}
