//! The top line: what a run would use, and the screens.

use ratatui::layout::Rect;

use super::canvas::{Canvas, columns};
use crate::agent::AgentName;
use crate::format::record::Via;
use crate::guest::provider::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Screen, Spot, State};

const SCREENS: [(Screen, Action); 7] = [
    (Screen::Run, Action::ShowRun),
    (Screen::History, Action::ShowHistory),
    (Screen::Diff, Action::ShowDiff),
    (Screen::Matrix, Action::ShowMatrix),
    (Screen::Rules, Action::ShowRules),
    (Screen::Explore, Action::ShowExplore),
    (Screen::Gaps, Action::ShowGaps),
];

/// The choices matter more than the names of the screens, so those go first when room is short.
pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, width) = (canvas.state, usize::from(area.width));
    let watch = Row::of(
        Role::Tab,
        if state.watch.is_some() {
            " watching "
        } else {
            ""
        },
    );
    let labelled = watch
        .clone()
        .and(Role::Strong, " beacon-sandbox")
        .gap(2)
        .join(choices(state, true, " · "));
    let bare = watch.gap(1).join(choices(state, false, "  "));
    let width_of = |tabs: &[Row]| tabs.iter().map(Row::width).sum::<usize>() + 1;
    let forms = [
        (&labelled, SCREENS.len()),
        (&labelled, 4),
        (&bare, SCREENS.len()),
        (&bare, 4),
        (&bare, 2),
    ];
    let mut forms = forms
        .into_iter()
        .map(|(choices, named)| (choices.clone(), tabs(state, named)));
    let (choices, tabs) = forms
        .find(|(choices, tabs)| choices.width() + width_of(tabs) < width)
        .unwrap_or_else(|| (bare.clone(), tabs(state, 0)));
    let mut x = area.right().saturating_sub(columns(width_of(&tabs)));
    canvas.row(area, choices.clip(x.into()));
    for (tab, (_, action)) in tabs.into_iter().zip(SCREENS) {
        let place = Rect {
            x,
            width: columns(tab.width()),
            ..area
        }
        .intersection(area);
        x = place.right();
        state.spots.add(place, Spot::Command(action));
        canvas.row(place, tab);
    }
}

/// The screen that is shown has its name, and so have the first `named`.
fn tabs(state: &State, named: usize) -> Vec<Row> {
    let tab = |(index, (screen, action))| match state.keys.name(Scope::Anywhere, action) {
        key if screen == state.screen => Row::of(Role::Tab, format!(" {key} {screen} ")),
        key if index >= named => Row::default().gap(1).and(Role::Key, key),
        key => Row::default()
            .gap(1)
            .and(Role::Key, key)
            .and(Role::Muted, format!(" {screen} ")),
    };
    SCREENS.into_iter().enumerate().map(tab).collect()
}

/// What costs money, or tests no Beacon, stands out.
fn choices(state: &State, labelled: bool, dot: &str) -> Row {
    let choices = &state.environment.choices;
    let flagged = |flag: bool| if flag { Role::Warn } else { Role::Accent };
    let label = |word: &str| {
        if labelled {
            word.to_owned()
        } else {
            String::new()
        }
    };
    let provider = state.setup.provider.or(choices.provider());
    let beacon = state
        .setup
        .beacon
        .clone()
        .or_else(|| choices.beacon.as_ref().map(ToString::to_string));
    let (agent, versions) = match choices.agents.as_slice() {
        [] => (
            AgentName::default().as_str(),
            choices
                .releases()
                .iter()
                .map(|(_, version)| version.to_string())
                .collect(),
        ),
        agents => (
            "agent",
            agents.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ),
    };
    let paths = choices.paths();
    Row::of(
        flagged(provider == Some(ProviderKind::Modal)),
        provider.map_or("auto".to_owned(), |kind| kind.to_string()),
    )
    .and(Role::Muted, dot)
    .and(flagged(choices.model() == ModelKind::Live), choices.model())
    .and(Role::Muted, format!("{dot}{}", label("beacon ")))
    .join(
        Row::of(
            flagged(beacon.as_deref() == Some("reference")),
            beacon.as_deref().unwrap_or("…"),
        )
        .clip(24),
    )
    .and(Role::Muted, format!("{dot}{}", label(&format!("{agent} "))))
    .and(Role::Accent, versions.join(","))
    .join(match paths.as_slice() {
        [] => Row::default(),
        paths => Row::of(Role::Muted, format!("{dot}{}", label("via ")))
            .and(Role::Accent, Via::name_of(paths)),
    })
}
