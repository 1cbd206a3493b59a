//! An exploration's progress and findings, with the selected one's evidence under them.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::base::text::count;
use crate::engine::jobs::explore::Find;
use crate::store::history::no_build_remark;
use crate::store::verdict::Severity;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};

const ABOUT: &str = "Sessions are generated with odd orders and values, and judged as any run is. Each new failure is \
    shrunk to the smallest session that shows it, and saved as a scenario.";

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let exploration = &canvas.state.exploration;
    let (log, next) = (
        &exploration.log,
        format!("next: {} sessions", exploration.size),
    );
    let seed = Row::of(
        Role::Muted,
        exploration
            .plan
            .map(|plan| format!("seed {}", plan.seed))
            .unwrap_or_default(),
    );
    let mut inside = canvas.pane(
        area,
        Chrome::new("Explore", true)
            .about(seed)
            .note(Row::of(Role::Muted, next)),
    );
    let Some(plan) = exploration.plan else {
        let start = canvas.state.hint(
            Scope::Explore,
            Action::RunAll,
            "starts, with the agents and paths of the settings",
        );
        return canvas.wrapped(
            inside,
            &[Row::of(Role::Muted, ABOUT), Row::default(), start],
        );
    };
    let spinner = if exploration.is_running {
        Row::of(Role::Accent, canvas.spinner()).gap(1)
    } else {
        Row::default()
    };
    let remark = if let Some(news) = &exploration.preparing {
        news.clone()
    } else if exploration.is_running && log.is_shrinking {
        "shrinking a session that failed".to_owned()
    } else if log.uses_reference && !exploration.is_running {
        "Beacon was not tested".to_owned()
    } else {
        let stopped = if log.was_stopped { "stopped; " } else { "" };
        format!(
            "{stopped}{} aside{}",
            count(log.known_gaps.len(), "known gap"),
            no_build_remark(log.no_build)
        )
    };
    let status = spinner
        .and(
            Role::Text,
            format!("{} of {} sessions  ", log.sessions, plan.sessions),
        )
        .and(
            if log.finds.is_empty() {
                Role::Pass
            } else {
                Role::Fail
            },
            count(log.finds.len(), "finding"),
        )
        .gap(2)
        .and(Role::Muted, remark);
    canvas.row(cut_top(&mut inside, 1), status);
    canvas.row(
        cut_top(&mut inside, 1),
        Row::of(Role::Muted, log.left_out_note().unwrap_or_default()),
    );
    let listed = log.finds.len().min(usize::from(inside.height) / 3).max(1);
    let row = |index: usize| vec![Row::of(Role::Text, log.finds[index].headline())];
    canvas.list(
        cut_top(&mut inside, listed),
        &List::new(&exploration.cursor, log.finds.len(), true),
        row,
    );
    cut_top(&mut inside, 1);
    canvas.wrapped(
        inside,
        &exploration.selected().map(evidence).unwrap_or_default(),
    );
}

fn evidence(find: &Find) -> Vec<Row> {
    let verdict = &find.run.verdict;
    let is_its = |check: &String| {
        find.causes
            .first()
            .is_some_and(|cause| cause.check == *check)
    };
    let finding = verdict
        .with(Severity::Fail)
        .find(|finding| is_its(&finding.check));
    let summary = finding
        .map(|finding| &finding.summary)
        .or(verdict.reason.as_ref());
    let mut rows = vec![
        Row::of(Role::Fail, summary.map_or("", String::as_str)),
        Row::of(Role::Muted, find.outline()),
    ];
    if let Some(labelled) =
        finding.and_then(|finding| Some(finding.labelled(finding.values.first()?)))
    {
        let row = |(label, value)| {
            Row::of(Role::Muted, format!("{label:<7} "))
                .hang()
                .and(Role::Text, value)
        };
        rows.extend(labelled.into_iter().map(row));
    }
    rows.push(Row::of(Role::Muted, find.scenario.display()));
    rows
}
