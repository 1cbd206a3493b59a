//! Acts on the text that the user has typed into a prompt. Most answers lead to a file being
//! written, so the result of writing a file is handled here too.

use super::context::UpdateContext;
use super::{batch, review};
use crate::base::error::Result;
use crate::tui::message::{BackgroundWork, WriteFileOutcome, WriteFileRequest};
use crate::tui::state::{ComparisonChoice, DashboardRunRequest, PromptKind};

/// Acts on a prompt's answer. An empty answer cancels, with two exceptions. For the collector's
/// command it means that the user declines, and for a comparison it means the default build.
pub(super) fn on_answer(context: &mut UpdateContext<'_>, prompt: PromptKind, typed_text: &str) {
    let answer = typed_text.trim().to_owned();
    let allows_empty_answer = matches!(
        prompt,
        PromptKind::CollectorCommand { .. } | PromptKind::CompareWith
    );
    if answer.is_empty() && !allows_empty_answer {
        context.show_toast("Nothing was typed, so nothing was done.");
        return;
    }

    match prompt {
        PromptKind::CollectorCommand { waiting_request } => {
            save_collector_command(context, answer, waiting_request);
        }
        PromptKind::CompareWith => {
            let choice = ComparisonChoice {
                base: Some(answer).filter(|base| !base.is_empty()),
                ids: context.state.picker.marked_or_filtered_ids(),
            };
            review::start_comparison(context, choice);
        }
        PromptKind::BisectBetween => {
            // If only one commit is given, it is the good one, and `HEAD` is the bad one.
            let (good, bad) = answer.split_once(' ').unwrap_or((&answer, "HEAD"));
            let request = DashboardRunRequest::Bisect {
                good: good.to_owned(),
                bad: bad.trim().to_owned(),
                ids: context.state.picker.marked_or_filtered_ids(),
            };
            batch::submit_request(context, request);
        }
        PromptKind::ScenarioId { source_run } => {
            context.write_file(WriteFileRequest::NewScenario {
                id: answer,
                source_run,
            });
        }
        PromptKind::ExpectationReason { run, event_line } => {
            context.write_file(WriteFileRequest::Expectation {
                run,
                event_line,
                reason: answer,
            });
        }
        PromptKind::MarkdownPath { markdown } => {
            context.write_file(WriteFileRequest::Markdown {
                path: answer,
                text: markdown,
            });
        }
        PromptKind::ArchivePath { run_dirs } => {
            context.write_file(WriteFileRequest::Export {
                runs: run_dirs,
                path: answer,
            });
        }
    }
}

/// Saves the command that builds Beacon's collector (its telemetry server) in the config.
/// `settings::on_settings_loaded` submits `waiting_request` once the config has been read back.
///
/// An empty command means that the user declines. The request is then submitted at once, and later
/// requests do not ask again.
fn save_collector_command(
    context: &mut UpdateContext<'_>,
    command: String,
    waiting_request: Option<DashboardRunRequest>,
) {
    if command.is_empty() {
        context.state.has_declined_collector_command = true;
        if let Some(request) = waiting_request {
            batch::submit_request(context, request);
        }
    } else {
        context.state.pending_request = waiting_request;
        context.write_file(WriteFileRequest::CollectorCommand(command));
    }
}

/// Reports a written file, and opens it in the editor if the user is meant to work on it. The file
/// may be a scenario or the config, so both are reloaded.
pub(super) fn on_file_written(context: &mut UpdateContext<'_>, result: Result<WriteFileOutcome>) {
    match result {
        Ok(outcome) => {
            context.show_toast(outcome.message);
            let undo_step = outcome.undo.filter(|step| !step.write.files.is_empty());
            context.state.undo_steps.extend(undo_step);
            if let Some(path) = outcome.path_to_edit {
                context.open_editor(path);
            }
            context.start_work(BackgroundWork::LoadSuite);
            context.start_work(BackgroundWork::ReadSettings);
        }
        Err(error) => {
            // A request that was waiting for the collector's command to be saved cannot go on.
            context.state.pending_request = None;
            context.show_error("Cannot write the file", &error);
        }
    }
}
