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

use self::canvas::{Canvas, Chrome};
use self::layout::Slot;
use super::look::{Role, Row};
use super::state::{Page, Pane, Screen, Spot, State};

pub fn view(state: &State, frame: &mut Frame<'_>) {
    let area = frame.area();
    let mut canvas = Canvas::new(state, frame.buffer_mut());
    canvas.clear(area);
    state.spots.clear();
    let bar = Constraint::Length(u16::from(area.height >= 5));
    let [header, body, footer] = Layout::vertical([bar, Constraint::Fill(1), bar]).areas(area);
    header::draw(&mut canvas, header);
    match (state.pages.last(), state.screen) {
        (Some(page), _) => draw_page(&mut canvas, body, page),
        (None, Screen::Run) => draw_run_screen(&mut canvas, body),
        (None, Screen::History) => history::draw(&mut canvas, body),
        (None, Screen::Diff) => diff::draw(&mut canvas, body),
        (None, Screen::Matrix) => matrix::draw(&mut canvas, body),
        (None, Screen::Rules) => rules::draw(&mut canvas, body),
        (None, Screen::Explore) => explore::draw(&mut canvas, body),
        (None, Screen::Gaps) => gaps::draw(&mut canvas, body),
    }
    if let Some(dialog) = state.dialog() {
        state.spots.clear();
        dialog::draw(&mut canvas, body, dialog);
    }
    footer::draw(&mut canvas, footer);
    footer::draw_toast(&mut canvas, body);
    if let Some(position) = canvas.caret {
        frame.set_cursor_position(position);
    }
    state.support.reduce(frame.buffer_mut(), state.theme.ascii);
}

fn draw_run_screen(canvas: &mut Canvas<'_>, body: Rect) {
    for (slot, area) in layout::run_screen(canvas.state, body) {
        if let Slot::Pane(pane) = slot {
            canvas.state.spots.add(area, Spot::Pane(pane));
        }
        match slot {
            Slot::Pane(Pane::Doctor) => doctor::draw(canvas, area),
            Slot::Pane(Pane::Scenarios) => picker::draw(canvas, area),
            Slot::Preview => picker::draw_preview(canvas, area),
            Slot::Pane(Pane::Progress) => progress::draw(canvas, area),
            Slot::Pane(Pane::Events) => histogram::draw(
                canvas,
                area,
                canvas.state.board(),
                canvas.has_focus(Pane::Events),
            ),
            Slot::Pane(Pane::Verdict) => verdict::draw(canvas, area),
        }
    }
}

fn draw_page(canvas: &mut Canvas<'_>, area: Rect, page: &Page) {
    match page {
        Page::Fixtures {
            fixture_results,
            cursor,
        } => fixtures::draw(canvas, area, fixture_results, cursor),
        Page::Log(log) => log::draw(canvas, area, log),
        Page::Timeline {
            run,
            timeline,
            cursor,
        } => timeline::draw(canvas, area, run, timeline, cursor),
        Page::Reader { title, text } => {
            let inside = canvas.pane(area, Chrome::new(title, true));
            canvas.pager(inside, text);
        }
        Page::Mutants { name, text } => {
            let inside = canvas.pane(
                area,
                Chrome::new("Mutations", true).about(Row::of(Role::Text, name)),
            );
            if let Some(text) = canvas.awaited(inside, text, "Damaging copies of the run…") {
                canvas.pager(inside, text);
            }
        }
    }
}
