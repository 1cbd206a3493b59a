//! Draws the state. Each pane has a file.

mod bars;
mod canvas;
mod dialog;
mod diff;
mod doctor;
mod explore;
mod fixtures;
mod footer;
mod gaps;
mod header;
mod histogram;
mod history;
mod layout;
mod log;
mod matrix;
mod picker;
mod progress;
mod rules;
mod timeline;
mod verdict;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use self::canvas::{DashboardCanvas, PaneBorder};
use self::layout::RunScreenRegion;
use super::state::{ClickTarget, DashboardScreen, DashboardState, OverlayPage, RunScreenPane};
use super::styling::{StyleRole, StyledLine};

pub fn draw_dashboard(state: &DashboardState, frame: &mut Frame<'_>) {
    let area = frame.area();
    let mut canvas = DashboardCanvas::new(state, frame.buffer_mut());
    canvas.clear(area);
    state.click_targets.clear();
    let bar = Constraint::Length(u16::from(area.height >= 5));
    let [header, body, footer] = Layout::vertical([bar, Constraint::Fill(1), bar]).areas(area);
    header::draw(&mut canvas, header);
    match (state.pages.last(), state.screen) {
        (Some(page), _) => draw_page(&mut canvas, body, page),
        (None, DashboardScreen::Run) => draw_run_screen(&mut canvas, body),
        (None, DashboardScreen::History) => history::draw(&mut canvas, body),
        (None, DashboardScreen::Diff) => diff::draw(&mut canvas, body),
        (None, DashboardScreen::Matrix) => matrix::draw(&mut canvas, body),
        (None, DashboardScreen::Rules) => rules::draw(&mut canvas, body),
        (None, DashboardScreen::Explore) => explore::draw(&mut canvas, body),
        (None, DashboardScreen::Gaps) => gaps::draw(&mut canvas, body),
    }
    if let Some(dialog) = state.active_dialog() {
        state.click_targets.clear();
        dialog::draw(&mut canvas, body, dialog);
    }
    footer::draw(&mut canvas, footer);
    footer::draw_toast(&mut canvas, body);
    if let Some(position) = canvas.text_cursor_position {
        frame.set_cursor_position(position);
    }
    state
        .terminal_support
        .downgrade_frame(frame.buffer_mut(), state.theme.is_ascii_only);
}

fn draw_run_screen(canvas: &mut DashboardCanvas<'_>, body: Rect) {
    for (slot, area) in layout::run_screen_layout(canvas.state, body) {
        if let RunScreenRegion::Pane(pane) = slot {
            canvas
                .state
                .click_targets
                .add(area, ClickTarget::Pane(pane));
        }
        match slot {
            RunScreenRegion::Pane(RunScreenPane::Doctor) => doctor::draw(canvas, area),
            RunScreenRegion::Pane(RunScreenPane::Scenarios) => picker::draw(canvas, area),
            RunScreenRegion::Preview => picker::draw_preview(canvas, area),
            RunScreenRegion::Pane(RunScreenPane::Progress) => progress::draw(canvas, area),
            RunScreenRegion::Pane(RunScreenPane::Events) => histogram::draw(
                canvas,
                area,
                canvas.state.shown_runs(),
                canvas.has_focus(RunScreenPane::Events),
            ),
            RunScreenRegion::Pane(RunScreenPane::Verdict) => verdict::draw(canvas, area),
        }
    }
}

fn draw_page(canvas: &mut DashboardCanvas<'_>, area: Rect, page: &OverlayPage) {
    match page {
        OverlayPage::Fixtures {
            fixture_results,
            cursor,
        } => fixtures::draw(canvas, area, fixture_results, cursor),
        OverlayPage::Log(log) => log::draw(canvas, area, log),
        OverlayPage::Timeline {
            run,
            timeline,
            cursor,
        } => timeline::draw(canvas, area, run, timeline, cursor),
        OverlayPage::Text { title, text } => {
            let inside = canvas.draw_pane(area, PaneBorder::new(title, true));
            canvas.draw_pager(inside, text);
        }
        OverlayPage::Mutants { name, text } => {
            let inside = canvas.draw_pane(
                area,
                PaneBorder::new("Mutations", true)
                    .with_subtitle(StyledLine::new(StyleRole::Text, name)),
            );
            if let Some(text) =
                canvas.loaded_or_draw_placeholder(inside, text, "Damaging copies of the run…")
            {
                canvas.draw_pager(inside, text);
            }
        }
    }
}
