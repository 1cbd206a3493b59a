//! Draws the Explore screen. An exploration runs randomly generated agent sessions to look for new
//! failures. The screen shows its progress, its findings, and the selected finding's evidence.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::base::text::pluralize;
use crate::engine::events::ExploreFinding;
use crate::engine::jobs::request::ExplorePlan;
use crate::store::history::no_build_suffix;
use crate::store::verdict::FindingSeverity;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::ExploreScreenState;
use crate::tui::styling::{StyleRole, StyledLine};

const INTRODUCTION: &str = "Explore generates sessions with unusual calls and values, and checks them as any \
    other run. Each new failure is reduced to the smallest session that shows it, and saved as a \
    scenario.";

/// Draws the latest exploration, or an introduction if none has been started.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let exploration = &canvas.state.exploration;

    let next_size = format!("next: {} sessions", exploration.session_count);
    let mut border =
        PaneBorder::new("Explore", true).with_note(StyledLine::new(StyleRole::Muted, next_size));
    if let Some(plan) = exploration.plan {
        let seed = format!("seed {}", plan.seed);
        border = border.with_subtitle(StyledLine::new(StyleRole::Muted, seed));
    }
    let mut content_area = canvas.draw_pane(area, border);

    let Some(plan) = exploration.plan else {
        draw_introduction(canvas, content_area);
        return;
    };

    let progress = progress_line(exploration, plan, canvas.spinner_glyph());
    canvas.draw_row(split_off_top(&mut content_area, 1), progress);

    let skipped_agents = exploration
        .progress
        .skipped_agents_note()
        .unwrap_or_default();
    let skipped_agents = StyledLine::new(StyleRole::Muted, skipped_agents);
    canvas.draw_row(split_off_top(&mut content_area, 1), skipped_agents);

    draw_findings(canvas, content_area, exploration);
}

fn draw_introduction(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let start_hint = canvas.state.key_hint(
        KeyScope::Explore,
        KeyAction::RunAll,
        "starts, with the agents and collection modes chosen in the settings",
    );
    let lines = [
        StyledLine::new(StyleRole::Muted, INTRODUCTION),
        StyledLine::default(),
        start_hint,
    ];
    canvas.draw_wrapped(area, &lines);
}

/// Returns the numbers of sessions and findings so far, followed by the [`status_text`].
fn progress_line(exploration: &ExploreScreenState, plan: ExplorePlan, spinner: &str) -> StyledLine {
    let progress = &exploration.progress;
    let sessions = format!(
        "{} of {} sessions  ",
        progress.session_count, plan.session_count
    );
    let findings_role = if progress.findings.is_empty() {
        StyleRole::Pass
    } else {
        StyleRole::Fail
    };

    let mut line = StyledLine::default();
    if exploration.is_running {
        line = line.append(StyleRole::Accent, spinner).append_spaces(1);
    }
    line.append(StyleRole::Text, sessions)
        .append(findings_role, pluralize(progress.findings.len(), "finding"))
        .append_spaces(2)
        .append(StyleRole::Muted, status_text(exploration))
}

/// Returns what the exploration is busy with, or else the caveats on its result.
fn status_text(exploration: &ExploreScreenState) -> String {
    let progress = &exploration.progress;
    if let Some(message) = &exploration.preparation_message {
        return message.clone();
    }
    if exploration.is_running && progress.is_shrinking {
        return "reducing a session that failed".to_owned();
    }
    // The reference collector, our own substitute, ran in place of Beacon.
    if progress.uses_reference && !exploration.is_running {
        return "Beacon was not tested".to_owned();
    }

    let stopped = if progress.was_stopped {
        "stopped; "
    } else {
        ""
    };
    let known_gaps = pluralize(progress.known_gaps.len(), "known gap");
    format!(
        "{stopped}apart from {known_gaps}{}",
        no_build_suffix(progress.no_build)
    )
}

/// Draws the list of findings in up to a third of `area`, and the selected one's evidence below.
fn draw_findings(
    canvas: &mut DashboardCanvas<'_>,
    mut area: Rect,
    exploration: &ExploreScreenState,
) {
    let findings = &exploration.progress.findings;
    let list_height = findings.len().min(usize::from(area.height) / 3).max(1);
    let list = ListWidget::new(&exploration.cursor, findings.len(), true);
    canvas.draw_list(split_off_top(&mut area, list_height), &list, |index| {
        vec![StyledLine::new(StyleRole::Text, findings[index].headline())]
    });

    split_off_top(&mut area, 1);
    if let Some(finding) = exploration.selected() {
        canvas.draw_wrapped(area, &evidence_lines(finding));
    }
}

/// Returns why a finding's session failed, the values that were compared (such as what the agent
/// sent and what Beacon logged), and the path of the scenario that reproduces it.
fn evidence_lines(explore_finding: &ExploreFinding) -> Vec<StyledLine> {
    let verdict = &explore_finding.run.verdict;
    // The verdict can hold several failures. The one to show is that of the first cause.
    let failure = explore_finding.causes.first().and_then(|cause| {
        verdict
            .findings_with_severity(FindingSeverity::Fail)
            .find(|failure| failure.check == cause.check)
    });
    let summary = match failure {
        Some(failure) => failure.summary.as_str(),
        None => verdict.reason.as_deref().unwrap_or_default(),
    };

    let mut lines = vec![
        StyledLine::new(StyleRole::Fail, summary),
        StyledLine::new(StyleRole::Muted, explore_finding.summary_line()),
    ];
    if let Some(failure) = failure
        && let Some(values) = failure.values.first()
    {
        for (label, value) in values.labelled(failure.hop) {
            let line = StyledLine::new(StyleRole::Muted, format!("{label:<8} "))
                .indent_wrapped_here()
                .append(StyleRole::Text, value);
            lines.push(line);
        }
    }
    lines.push(StyledLine::new(
        StyleRole::Muted,
        explore_finding.scenario.display(),
    ));
    lines
}
