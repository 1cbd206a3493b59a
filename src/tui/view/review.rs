//! Draws the Review screen: the result of comparing the work tree with its base, as a list of items,
//! with the selected item's details under it.

use ratatui::layout::Rect;

use super::canvas::{
    DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PANE_FRAME_WIDTH, PaneBorder, split_off_top,
};
use super::{progress, review_detail};
use crate::base::text::{format_duration, one_line, pluralize};
use crate::engine::jobs::review::{ChangeReview, ReviewEvidence, ReviewItem, ReviewItemState};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardBatchStatus, DashboardState, ReviewFreshness};
use crate::tui::styling::{StyleRole, StyledLine};

/// The details get a pane under the list if it can have this many rows.
const MIN_DETAIL_HEIGHT: usize = 6;
/// The list may take more than this share of the screen only if the details would get too little.
const LIST_PERCENT: usize = 55;
/// On a screen shorter than this, a long list gets all the rows.
const MIN_HEIGHT_TO_SHARE: usize = 28;
const MIN_LABEL_SPACING: usize = 3;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let screen = &state.review;
    if let Some(error) = &screen.error {
        let mut lines = vec![StyledLine::new(
            StyleRole::Fail,
            "The comparison could not be made",
        )];
        lines.push(next_step_hint(state));
        lines.push(StyledLine::default());
        lines.extend(StyledLine::from_error(error));
        let inside = canvas.draw_pane(area, review_border(state));
        let wrapped = lines.iter().flat_map(|line| line.wrap(inside.width.into()));
        canvas.draw_scrolled(inside, wrapped.collect(), &screen.detail_scroll);
        return;
    }

    match (&screen.review, screen.selected()) {
        (Some(review), Some(item)) if screen.is_item_open => {
            draw_details(canvas, area, review, item)
        }
        (Some(review), _) => draw_result(canvas, area, review),
        (None, _) if state.is_comparing() => draw_first_comparison(canvas, area),
        (None, _) => draw_instructions(canvas, area),
    }
}

/// Returns a border that names the base, and the scenarios if the user chose some.
fn review_border(state: &DashboardState) -> PaneBorder {
    let choice = &state.review.choice;
    let mut subtitle = format!(
        "your work tree against {}",
        choice.base.as_deref().unwrap_or("its base")
    );
    match choice.ids.as_slice() {
        [] => {}
        [id] => subtitle += &format!(", only {id}"),
        ids => subtitle += &format!(", only {}", pluralize(ids.len(), "scenario")),
    }
    let border =
        PaneBorder::new("Review", true).with_subtitle(StyledLine::new(StyleRole::Muted, subtitle));
    if state.review.is_assessing {
        return border.with_note(StyledLine::new(
            StyleRole::Accent,
            "checking the gaps and mappings…",
        ));
    }
    border
}

fn draw_instructions(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let inside = canvas.draw_pane(area, PaneBorder::new("Review", true));
    let introduction = "A review runs the same scenarios with your change to Beacon and without it. \
        It lists what got worse, what got better, what else changed, and which changed code did not run.";
    let hint = |action, text| state.key_hint(KeyScope::Work, action, text);
    let lines = [
        StyledLine::new(StyleRole::Text, introduction),
        StyledLine::default(),
        hint(
            KeyAction::Review,
            "compares your work tree with the commit that your branch started from",
        ),
        hint(KeyAction::Watch, "does that now, and again on every save"),
        hint(KeyAction::Compare, "compares it with another git ref"),
    ];
    canvas.draw_wrapped(inside, &lines);
}

/// With no earlier result to show, the builds and the runs take the screen.
fn draw_first_comparison(canvas: &mut DashboardCanvas<'_>, mut area: Rect) {
    let status_area = split_off_top(&mut area, 1 + PANE_FRAME_HEIGHT);
    let inside = canvas.draw_pane(status_area, review_border(canvas.state));
    let text = " Comparing. The first time, both builds are compiled from scratch.";
    let status = StyledLine::new(StyleRole::Accent, canvas.spinner_glyph());
    canvas.draw_row(inside, status.append(StyleRole::Text, text));
    progress::draw(canvas, area);
}

fn draw_result(canvas: &mut DashboardCanvas<'_>, mut area: Rect, review: &ChangeReview) {
    let state = canvas.state;
    let screen = &state.review;
    let items = &review.items;
    let width = usize::from(area.width.saturating_sub(PANE_FRAME_WIDTH));
    let summary = summary_lines(canvas, review, width);
    let has_heading = |index: usize| index == 0 || items[index - 1].section != items[index].section;

    let heading_count = (0..items.len()).filter(|index| has_heading(*index)).count();
    let wanted_height = summary.len() + heading_count + items.len() + PANE_FRAME_HEIGHT;
    let list_height = list_pane_height(wanted_height, area.height.into());
    let mut inside = canvas.draw_pane(split_off_top(&mut area, list_height), review_border(state));
    canvas.draw_rows(split_off_top(&mut inside, summary.len()), summary);

    let list = ListWidget {
        has_heading: &has_heading,
        ..ListWidget::new(&screen.cursor, items.len(), true)
    };
    canvas.draw_list(inside, &list, |index| {
        let item = &items[index];
        let line = item_line(item, width);
        if has_heading(index) {
            vec![StyledLine::new(StyleRole::Strong, item.section), line]
        } else {
            vec![line]
        }
    });
    if let Some(item) = screen.selected().filter(|_| !area.is_empty()) {
        draw_details(canvas, area, review, item);
    }
}

fn list_pane_height(wanted_height: usize, screen_height: usize) -> usize {
    if screen_height >= MIN_HEIGHT_TO_SHARE {
        wanted_height.min(screen_height * LIST_PERCENT / 100)
    } else if wanted_height + MIN_DETAIL_HEIGHT <= screen_height {
        wanted_height
    } else {
        screen_height
    }
}

/// Returns the lines above the list: whether it is up to date, the headline, and what was compared.
fn summary_lines(
    canvas: &DashboardCanvas<'_>,
    review: &ChangeReview,
    width: usize,
) -> Vec<StyledLine> {
    let screen = &canvas.state.review;
    let mut lines = Vec::from_iter(freshness_line(canvas).map(|line| line.clip_to_width(width)));
    let headline_role = match screen.freshness {
        ReviewFreshness::Outdated => StyleRole::Muted,
        _ => review.view.tone.into(),
    };
    lines.push(StyledLine::new(headline_role, &review.view.headline));

    let broken_count = review.broken_mapping_count();
    if broken_count > 0 {
        let mappings = pluralize(broken_count, "mapping");
        let text = format!("Runs of your build FAIL: it breaks {mappings}.");
        lines.push(StyledLine::new(StyleRole::Fail, text));
    }
    if let Some(error) = &screen.assessment_error {
        let text = format!(
            "The runs could not be checked against the mappings: {}",
            one_line(&error.what)
        );
        lines.push(StyledLine::new(StyleRole::Warn, text));
    }
    lines.push(StyledLine::new(StyleRole::Muted, &review.view.scope));
    lines.iter().flat_map(|line| line.wrap(width)).collect()
}

/// Returns a line that says why the result may not describe the files on disk, if it may not.
fn freshness_line(canvas: &DashboardCanvas<'_>) -> Option<StyledLine> {
    let state = canvas.state;
    let reason = match state.review.freshness {
        ReviewFreshness::Current => return None,
        ReviewFreshness::Outdated if state.is_comparing() => {
            let label = format!("{} Comparing again: ", canvas.spinner_glyph());
            return Some(StyledLine::new(StyleRole::Accent, label).concat(current_step(state)));
        }
        ReviewFreshness::Outdated => "This result is out of date. ",
        ReviewFreshness::SuiteChanged => "A scenario, gap or mapping has changed since. ",
    };
    Some(StyledLine::new(StyleRole::Warn, reason).concat(next_step_hint(state)))
}

fn next_step_hint(state: &DashboardState) -> StyledLine {
    if state.is_watching_comparison() {
        return StyledLine::new(StyleRole::Muted, "The next save compares again.");
    }
    state.key_hint(KeyScope::Work, KeyAction::Review, "compares again.")
}

/// Returns what the comparison in progress is doing, such as `running, 2 of 5 done`.
fn current_step(state: &DashboardState) -> StyledLine {
    let text = match &state.batch_status {
        DashboardBatchStatus::Preparing { since, .. } => {
            let step = if state.has_started_batch {
                "checking the runs"
            } else {
                "building"
            };
            let elapsed = state.now.duration_since(*since).unsigned_abs();
            format!("{step}, {}", format_duration(elapsed))
        }
        DashboardBatchStatus::Running => {
            let jobs = &state.live_runs.jobs;
            let ended_count = jobs.iter().filter(|job| job.has_ended()).count();
            format!("running, {ended_count} of {} done", jobs.len())
        }
        DashboardBatchStatus::Cancelling | DashboardBatchStatus::Idle => "cancelling".to_owned(),
    };
    StyledLine::new(StyleRole::Text, text).append(StyleRole::Muted, ". Below is the last result.")
}

/// Returns an item's title, how widely it shows if that fits, and its state on the right.
fn item_line(item: &ReviewItem, width: usize) -> StyledLine {
    let state_label = state_label(item);
    let mut line = StyledLine::new(item.tone, "● ").append(StyleRole::Text, one_line(&item.title));
    if let ReviewEvidence::Cause(cause) = &item.evidence {
        let extent = StyledLine::new(StyleRole::Muted, format!("  {}", cause.extent));
        if line.width() + extent.width() + state_label.width() + MIN_LABEL_SPACING <= width {
            line = line.concat(extent);
        }
    }
    line.append_right_aligned(state_label, width)
}

fn state_label(item: &ReviewItem) -> StyledLine {
    let (role, text) = match item.state {
        None => return StyledLine::default(),
        Some(ReviewItemState::NotAccepted) => (StyleRole::Warn, "not accepted"),
        Some(ReviewItemState::Accepted) => (StyleRole::Pass, "accepted"),
        Some(ReviewItemState::BreaksMapping) => (StyleRole::Fail, "FAIL: breaks a mapping"),
        Some(ReviewItemState::GapFixed(_)) => (StyleRole::Warn, "gap can be dropped"),
        Some(ReviewItemState::GapDropped) => (StyleRole::Pass, "gap dropped"),
    };
    StyledLine::new(role, text)
}

/// Draws an item's details, which scroll only while they fill the screen.
fn draw_details(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    review: &ChangeReview,
    item: &ReviewItem,
) {
    let state = canvas.state;
    let screen = &state.review;
    let width = usize::from(area.width.saturating_sub(PANE_FRAME_WIDTH));
    let mut lines = review_detail::detail_lines(state, review, item, width);

    let mut border = PaneBorder::new(item.section, screen.is_item_open);
    if screen.is_item_open {
        let position = format!("{} of {}", screen.cursor.index + 1, review.items.len());
        border = border.with_status(StyledLine::new(StyleRole::Muted, position));
        lines.splice(0..0, freshness_line(canvas));
        let inside = canvas.draw_pane(area, border);
        canvas.draw_scrolled(inside, lines, &screen.detail_scroll);
        return;
    }
    if lines.len() + PANE_FRAME_HEIGHT > usize::from(area.height) {
        border = border.with_note(state.key_hint(KeyScope::Review, KeyAction::Enter, "more"));
    }
    let inside = canvas.draw_pane(area, border);
    canvas.draw_rows(inside, lines);
}
