//! Draws the dashboard's state into a terminal frame.
//!
//! A frame has a one-line header, a body and a one-line footer. The body shows one of the numbered
//! screens, or an overlay page that covers it, and a dialog may be drawn on top. Each screen, pane
//! and page has its own module, and all of them draw through [`DashboardCanvas`].
//!
//! Drawing changes the state only to record what depends on the terminal's size: scroll positions,
//! and the areas that the mouse can click.

mod bars;
mod build_label;
mod canvas;
mod comparison;
mod dialog;
mod diff;
mod doctor;
mod explore;
mod fixture_status;
mod fixtures;
mod footer;
mod gaps;
mod header;
mod histogram;
mod history;
mod layout;
mod log;
mod matrix;
mod output_tail;
mod picker;
mod preview;
mod progress;
mod review;
mod review_detail;
mod rules;
mod settings_form;
mod timeline;
mod verdict;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use self::canvas::{DashboardCanvas, PaneBorder};
use self::layout::{PlacedRegion, RunScreenRegion};
use super::state::{ClickTarget, DashboardScreen, DashboardState, OverlayPage, RunScreenPane};
use super::styling::{StyleRole, StyledLine};

/// The header and the footer are left out if the terminal has fewer rows than this.
const MIN_HEIGHT_FOR_HEADER_AND_FOOTER: u16 = 5;

/// Draws one whole frame, using only the colours and glyphs that the terminal can show.
pub fn draw_dashboard(state: &DashboardState, frame: &mut Frame<'_>) {
    let area = frame.area();
    let mut canvas = DashboardCanvas::new(state, frame.buffer_mut());
    canvas.clear(area);
    state.click_targets.clear();

    let has_header_and_footer = area.height >= MIN_HEIGHT_FOR_HEADER_AND_FOOTER;
    let edge_row = Constraint::Length(u16::from(has_header_and_footer));
    let [mut body_area, footer_area] =
        Layout::vertical([Constraint::Fill(1), edge_row]).areas(area);

    if has_header_and_footer {
        header::draw(&mut canvas, &mut body_area);
    }
    match state.pages.last() {
        Some(page) => draw_overlay_page(&mut canvas, body_area, page),
        None => draw_screen(&mut canvas, body_area),
    }
    if let Some(dialog) = state.active_dialog() {
        // Nothing behind a dialog can be clicked.
        state.click_targets.clear();
        dialog::draw(&mut canvas, body_area, dialog);
    }
    footer::draw(&mut canvas, footer_area);
    footer::draw_toast(&mut canvas, body_area);

    if let Some(position) = canvas.text_cursor_position {
        frame.set_cursor_position(position);
    }
    state
        .terminal_support
        .downgrade_frame(frame.buffer_mut(), state.theme.is_ascii_only);
}

/// Draws whichever of the numbered screens is current.
fn draw_screen(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    match canvas.state.screen {
        DashboardScreen::Run => draw_run_screen(canvas, area),
        DashboardScreen::History => history::draw(canvas, area),
        DashboardScreen::Diff => diff::draw(canvas, area),
        DashboardScreen::Matrix => matrix::draw(canvas, area),
        DashboardScreen::Rules => rules::draw(canvas, area),
        DashboardScreen::Explore => explore::draw(canvas, area),
        DashboardScreen::Gaps => gaps::draw(canvas, area),
        DashboardScreen::Review => review::draw(canvas, area),
    }
}

fn draw_run_screen(canvas: &mut DashboardCanvas<'_>, screen_area: Rect) {
    for PlacedRegion { region, area } in layout::run_screen_layout(canvas.state, screen_area) {
        match region {
            RunScreenRegion::Pane(pane) => draw_run_screen_pane(canvas, area, pane),
            RunScreenRegion::Preview => preview::draw(canvas, area),
        }
    }
}

/// Draws one pane of the Run screen, and makes it clickable.
fn draw_run_screen_pane(canvas: &mut DashboardCanvas<'_>, area: Rect, pane: RunScreenPane) {
    let state = canvas.state;
    state.click_targets.add(area, ClickTarget::Pane(pane));
    match pane {
        RunScreenPane::Doctor => doctor::draw(canvas, area),
        RunScreenPane::Scenarios => picker::draw(canvas, area),
        RunScreenPane::Progress => progress::draw(canvas, area),
        RunScreenPane::Events => {
            let is_focused = canvas.has_focus(RunScreenPane::Events);
            histogram::draw(canvas, area, state.shown_runs(), is_focused);
        }
        RunScreenPane::Verdict => verdict::draw(canvas, area),
    }
}

/// Draws a page that covers the current screen until the user goes back.
fn draw_overlay_page(canvas: &mut DashboardCanvas<'_>, area: Rect, page: &OverlayPage) {
    match page {
        OverlayPage::Fixtures {
            fixture_results,
            cursor,
        } => fixtures::draw(canvas, area, fixture_results, cursor),
        OverlayPage::Log(log_page) => log::draw(canvas, area, log_page),
        OverlayPage::Timeline {
            run,
            timeline,
            cursor,
        } => timeline::draw(canvas, area, run, timeline, cursor),
        OverlayPage::Text { title, text } => {
            let content_area = canvas.draw_pane(area, PaneBorder::new(title, true));
            canvas.draw_pager(content_area, text);
        }
        OverlayPage::Mutants { name, text } => {
            let border = PaneBorder::new("Mutations", true)
                .with_subtitle(StyledLine::new(StyleRole::Text, name));
            let content_area = canvas.draw_pane(area, border);
            let loading_text = "Damaging copies of the run…";
            if let Some(text) = canvas.loaded_or_draw_placeholder(content_area, text, loading_text)
            {
                canvas.draw_pager(content_area, text);
            }
        }
    }
}
