//! The top line: what a run would use, and the screens.

use ratatui::layout::Rect;

use super::canvas::Canvas;
use crate::agent::AgentName;
use crate::record::Via;
use crate::sandbox::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Screen, State};

/// Under this width, only the screen that is shown has its name.
const MOST_NAMED: u16 = 80;
/// Under this width, the screens of generated sessions have none either.
const ALL_NAMED: u16 = 100;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let state = canvas.state;
    let screens = [
        (Screen::Run, Action::ShowRun),
        (Screen::History, Action::ShowHistory),
        (Screen::Diff, Action::ShowDiff),
        (Screen::Matrix, Action::ShowMatrix),
        (Screen::Rules, Action::ShowRules),
        (Screen::Explore, Action::ShowExplore),
    ];
    let named_from = |screen| if matches!(screen, Screen::Rules | Screen::Explore) { ALL_NAMED } else { MOST_NAMED };
    let tab = |row: Row, (screen, action)| match keys::name(Scope::Anywhere, action) {
        key if screen == state.screen => row.and(Role::Tab, format!(" {key} {screen} ")),
        key if area.width < named_from(screen) => row.gap(1).and(Role::Key, key).gap(1),
        key => row.gap(1).and(Role::Key, key).and(Role::Muted, format!(" {screen} ")),
    };
    let tabs = screens.into_iter().fold(Row::default(), tab);
    let room = usize::from(area.width).saturating_sub(tabs.width());
    let name = || Row::of(Role::Strong, " beacon-sandbox").gap(2);
    let forms = [(true, " · "), (false, "  ")].map(|(labelled, dot)| name().join(choices(state, labelled, dot)));
    let fitting = forms.into_iter().find(|form| form.width() <= room);
    canvas.row(area, fitting.unwrap_or_else(|| Row::default().gap(1).join(choices(state, false, "  ")).clip(room)));
    canvas.row_at_right(area, tabs);
}

/// What costs money, or tests no Beacon, stands out.
fn choices(state: &State, labelled: bool, dot: &str) -> Row {
    let choices = &state.patient.choices;
    let flagged = |flag: bool| if flag { Role::Warn } else { Role::Accent };
    let label = |word: &str| if labelled { word.to_owned() } else { String::new() };
    let provider = state.setup.provider.or(choices.provider());
    let beacon = state.setup.beacon.clone().or_else(|| choices.beacon.as_ref().map(ToString::to_string));
    let (agent, versions) = match choices.agents.as_slice() {
        [] => {
            (AgentName::default().as_str(), choices.releases().iter().map(|(_, version)| version.to_string()).collect())
        }
        agents => ("agent", agents.iter().map(ToString::to_string).collect::<Vec<_>>()),
    };
    let paths = choices.paths();
    Row::of(flagged(provider == Some(ProviderKind::Modal)), provider.map_or("auto".to_owned(), |kind| kind.to_string()))
        .and(Role::Muted, dot)
        .and(flagged(choices.model() == ModelKind::Live), choices.model())
        .and(Role::Muted, format!("{dot}{}", label("beacon ")))
        .join(Row::of(flagged(beacon.as_deref() == Some("reference")), beacon.as_deref().unwrap_or("…")).clip(24))
        .and(Role::Muted, format!("{dot}{}", label(&format!("{agent} "))))
        .and(Role::Accent, versions.join(","))
        .join(match paths.as_slice() {
            [] => Row::default(),
            paths => Row::of(Role::Muted, format!("{dot}{}", label("via "))).and(Role::Accent, Via::name_of(paths)),
        })
}
