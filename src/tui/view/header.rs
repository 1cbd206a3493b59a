//! The top line: what a run would use, and the screens.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, saturating_u16};
use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{ClickTarget, DashboardScreen, DashboardState};
use crate::tui::styling::{StyleRole, StyledLine};

const SCREENS: [(DashboardScreen, KeyAction); 7] = [
    (DashboardScreen::Run, KeyAction::ShowRun),
    (DashboardScreen::History, KeyAction::ShowHistory),
    (DashboardScreen::Diff, KeyAction::ShowDiff),
    (DashboardScreen::Matrix, KeyAction::ShowMatrix),
    (DashboardScreen::Rules, KeyAction::ShowRules),
    (DashboardScreen::Explore, KeyAction::ShowExplore),
    (DashboardScreen::Gaps, KeyAction::ShowGaps),
];

/// The choices matter more than the names of the screens, so those go first when room is short.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, width) = (canvas.state, usize::from(area.width));
    let watch = StyledLine::new(
        StyleRole::Tab,
        if state.watch.is_some() {
            " watching "
        } else {
            ""
        },
    );
    let labelled = watch
        .clone()
        .append(StyleRole::Strong, " beacon-sandbox")
        .append_spaces(2)
        .concat(choices(state, true, " · "));
    let bare = watch.append_spaces(1).concat(choices(state, false, "  "));
    let width_of = |tabs: &[StyledLine]| tabs.iter().map(StyledLine::width).sum::<usize>() + 1;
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
    let mut x = area.right().saturating_sub(saturating_u16(width_of(&tabs)));
    canvas.draw_row(area, choices.clip_to_width(x.into()));
    for (tab, (_, action)) in tabs.into_iter().zip(SCREENS) {
        let place = Rect {
            x,
            width: saturating_u16(tab.width()),
            ..area
        }
        .intersection(area);
        x = place.right();
        state.click_targets.add(place, ClickTarget::Command(action));
        canvas.draw_row(place, tab);
    }
}

/// The screen that is shown has its name, and so have the first `named`.
fn tabs(state: &DashboardState, named: usize) -> Vec<StyledLine> {
    let tab = |(index, (screen, action))| match state.keymap.key_name(KeyScope::Anywhere, action) {
        key if screen == state.screen => {
            StyledLine::new(StyleRole::Tab, format!(" {key} {screen} "))
        }
        key if index >= named => StyledLine::default()
            .append_spaces(1)
            .append(StyleRole::Key, key),
        key => StyledLine::default()
            .append_spaces(1)
            .append(StyleRole::Key, key)
            .append(StyleRole::Muted, format!(" {screen} ")),
    };
    SCREENS.into_iter().enumerate().map(tab).collect()
}

/// What costs money, or tests no Beacon, stands out.
fn choices(state: &DashboardState, labelled: bool, dot: &str) -> StyledLine {
    let choices = &state.environment.choices;
    let flagged = |flag: bool| {
        if flag {
            StyleRole::Warn
        } else {
            StyleRole::Accent
        }
    };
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
                .agent_releases()
                .iter()
                .map(|(_, version)| version.to_string())
                .collect(),
        ),
        agents => (
            "agent",
            agents.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ),
    };
    let paths = choices.unique_modes();
    StyledLine::new(
        flagged(provider == Some(ProviderKind::Modal)),
        provider.map_or("auto".to_owned(), |kind| kind.to_string()),
    )
    .append(StyleRole::Muted, dot)
    .append(flagged(choices.model() == ModelKind::Live), choices.model())
    .append(StyleRole::Muted, format!("{dot}{}", label("beacon ")))
    .concat(
        StyledLine::new(
            flagged(beacon.as_deref() == Some("reference")),
            beacon.as_deref().unwrap_or("…"),
        )
        .clip_to_width(24),
    )
    .append(
        StyleRole::Muted,
        format!("{dot}{}", label(&format!("{agent} "))),
    )
    .append(StyleRole::Accent, versions.join(","))
    .concat(match paths.as_slice() {
        [] => StyledLine::default(),
        paths => StyledLine::new(StyleRole::Muted, format!("{dot}{}", label("via ")))
            .append(StyleRole::Accent, CollectionMode::format_list(paths)),
    })
}
