//! An exploration's progress and findings, with the selected one's evidence under them.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::base::text::pluralize;
use crate::engine::events::ExploreFinding;
use crate::store::history::no_build_suffix;
use crate::store::verdict::FindingSeverity;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::styling::{StyleRole, StyledLine};

const ABOUT: &str = "Sessions are generated with odd orders and values, and judged as any run is. Each new failure is \
    shrunk to the smallest session that shows it, and saved as a scenario.";

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let exploration = &canvas.state.exploration;
    let (log, next) = (
        &exploration.log,
        format!("next: {} sessions", exploration.session_count),
    );
    let seed = StyledLine::new(
        StyleRole::Muted,
        exploration
            .plan
            .map(|plan| format!("seed {}", plan.seed))
            .unwrap_or_default(),
    );
    let mut inside = canvas.draw_pane(
        area,
        PaneBorder::new("Explore", true)
            .with_subtitle(seed)
            .with_note(StyledLine::new(StyleRole::Muted, next)),
    );
    let Some(plan) = exploration.plan else {
        let start = canvas.state.key_hint(
            KeyScope::Explore,
            KeyAction::RunAll,
            "starts, with the agents and paths of the settings",
        );
        return canvas.draw_wrapped(
            inside,
            &[
                StyledLine::new(StyleRole::Muted, ABOUT),
                StyledLine::default(),
                start,
            ],
        );
    };
    let spinner = if exploration.is_running {
        StyledLine::new(StyleRole::Accent, canvas.spinner_glyph()).append_spaces(1)
    } else {
        StyledLine::default()
    };
    let remark = if let Some(news) = &exploration.preparation_message {
        news.clone()
    } else if exploration.is_running && log.is_shrinking {
        "shrinking a session that failed".to_owned()
    } else if log.uses_reference && !exploration.is_running {
        "Beacon was not tested".to_owned()
    } else {
        let stopped = if log.was_stopped { "stopped; " } else { "" };
        format!(
            "{stopped}{} aside{}",
            pluralize(log.known_gaps.len(), "known gap"),
            no_build_suffix(log.no_build)
        )
    };
    let status = spinner
        .append(
            StyleRole::Text,
            format!("{} of {} sessions  ", log.session_count, plan.session_count),
        )
        .append(
            if log.findings.is_empty() {
                StyleRole::Pass
            } else {
                StyleRole::Fail
            },
            pluralize(log.findings.len(), "finding"),
        )
        .append_spaces(2)
        .append(StyleRole::Muted, remark);
    canvas.draw_row(split_off_top(&mut inside, 1), status);
    canvas.draw_row(
        split_off_top(&mut inside, 1),
        StyledLine::new(
            StyleRole::Muted,
            log.skipped_agents_note().unwrap_or_default(),
        ),
    );
    let listed = log
        .findings
        .len()
        .min(usize::from(inside.height) / 3)
        .max(1);
    let row = |index: usize| {
        vec![StyledLine::new(
            StyleRole::Text,
            log.findings[index].headline(),
        )]
    };
    canvas.draw_list(
        split_off_top(&mut inside, listed),
        &ListWidget::new(&exploration.cursor, log.findings.len(), true),
        row,
    );
    split_off_top(&mut inside, 1);
    canvas.draw_wrapped(
        inside,
        &exploration.selected().map(evidence).unwrap_or_default(),
    );
}

fn evidence(find: &ExploreFinding) -> Vec<StyledLine> {
    let verdict = &find.run.verdict;
    let is_its = |check: &String| {
        find.causes
            .first()
            .is_some_and(|cause| cause.check == *check)
    };
    let finding = verdict
        .findings_with_severity(FindingSeverity::Fail)
        .find(|finding| is_its(&finding.check));
    let summary = finding
        .map(|finding| &finding.summary)
        .or(verdict.reason.as_ref());
    let mut rows = vec![
        StyledLine::new(StyleRole::Fail, summary.map_or("", String::as_str)),
        StyledLine::new(StyleRole::Muted, find.summary_line()),
    ];
    if let Some(labelled) =
        finding.and_then(|finding| Some(finding.labelled_values(finding.values.first()?)))
    {
        let row = |(label, value)| {
            StyledLine::new(StyleRole::Muted, format!("{label:<7} "))
                .indent_wrapped_here()
                .append(StyleRole::Text, value)
        };
        rows.extend(labelled.into_iter().map(row));
    }
    rows.push(StyledLine::new(StyleRole::Muted, find.scenario.display()));
    rows
}
