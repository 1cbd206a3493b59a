//! Draws the top line of the dashboard: the settings that a run would use on the left, and a tab
//! for each screen on the right.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, saturating_u16};
use crate::agent::AgentName;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::store::meta::ModelKind;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{ClickTarget, DashboardScreen, DashboardState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The screens in the order of their tabs, each with the action that switches to it.
const SCREEN_TABS: [(DashboardScreen, KeyAction); 7] = [
    (DashboardScreen::Run, KeyAction::ShowRun),
    (DashboardScreen::History, KeyAction::ShowHistory),
    (DashboardScreen::Diff, KeyAction::ShowDiff),
    (DashboardScreen::Matrix, KeyAction::ShowMatrix),
    (DashboardScreen::Rules, KeyAction::ShowRules),
    (DashboardScreen::Explore, KeyAction::ShowExplore),
    (DashboardScreen::Gaps, KeyAction::ShowGaps),
];

const MAX_BEACON_LABEL_WIDTH: usize = 24;

/// The two halves of the header.
struct HeaderContent {
    settings: StyledLine,
    /// The text of each tab, in the order of [`SCREEN_TABS`].
    tabs: Vec<StyledLine>,
}

/// How much room the settings take in the header.
#[derive(Clone, Copy, PartialEq)]
enum HeaderSettingsStyle {
    /// The program's name, and then the values, with labels such as `beacon` and dots between them.
    Labelled,
    /// Only the values.
    Compact,
}

/// Draws the header, and makes its tabs clickable.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let HeaderContent { settings, tabs } = fit_content(state, area.width.into());

    let mut tab_x = area
        .right()
        .saturating_sub(saturating_u16(tabs_width(&tabs)));
    canvas.draw_row(area, settings.clip_to_width(tab_x.into()));

    for (tab, (_, action)) in tabs.into_iter().zip(SCREEN_TABS) {
        let unclipped_area = Rect {
            x: tab_x,
            width: saturating_u16(tab.width()),
            ..area
        };
        let tab_area = unclipped_area.intersection(area);
        state
            .click_targets
            .add(tab_area, ClickTarget::Command(action));
        canvas.draw_row(tab_area, tab);
        tab_x = tab_area.right();
    }
}

/// Returns the most detailed header that fits in `width`, or the shortest one if none does. The
/// settings matter more than the names of the screens, so those names are dropped first.
fn fit_content(state: &DashboardState, width: usize) -> HeaderContent {
    let labelled = settings_line(state, HeaderSettingsStyle::Labelled);
    let compact = settings_line(state, HeaderSettingsStyle::Compact);

    // Each pair is a form of the settings, and the number of tabs that show their screen's name.
    for (settings, named_tab_count) in [
        (&labelled, SCREEN_TABS.len()),
        (&labelled, 4),
        (&compact, SCREEN_TABS.len()),
        (&compact, 4),
        (&compact, 2),
    ] {
        let tabs = tab_labels(state, named_tab_count);
        if settings.width() + tabs_width(&tabs) < width {
            return HeaderContent {
                settings: settings.clone(),
                tabs,
            };
        }
    }
    HeaderContent {
        settings: compact,
        tabs: tab_labels(state, 0),
    }
}

/// Returns the text of every tab. The current screen and the first `named_tab_count` screens show
/// their key and their name, and the others only their key.
fn tab_labels(state: &DashboardState, named_tab_count: usize) -> Vec<StyledLine> {
    let mut tabs = Vec::with_capacity(SCREEN_TABS.len());
    for (index, (screen, action)) in SCREEN_TABS.into_iter().enumerate() {
        let key = state.keymap.key_name(KeyScope::Anywhere, action);
        if screen == state.screen {
            tabs.push(StyledLine::new(StyleRole::Tab, format!(" {key} {screen} ")));
            continue;
        }

        let mut tab = StyledLine::default()
            .append_spaces(1)
            .append(StyleRole::Key, key);
        if index < named_tab_count {
            tab = tab.append(StyleRole::Muted, format!(" {screen} "));
        }
        tabs.push(tab);
    }
    tabs
}

/// Returns the width of all tabs, including a column of margin after the last.
fn tabs_width(tabs: &[StyledLine]) -> usize {
    tabs.iter().map(StyledLine::width).sum::<usize>() + 1
}

/// Returns the left half of the header: a badge in watch mode, and then the provider (such as
/// Docker), the model, the Beacon build, the agents and any chosen collection modes (the ways in
/// which Beacon collects).
fn settings_line(state: &DashboardState, style: HeaderSettingsStyle) -> StyledLine {
    let choices = &state.environment.choices;

    let mut line = StyledLine::default();
    if state.watch.is_some() {
        line = line.append(StyleRole::Tab, " watching ");
    }
    line = match style {
        HeaderSettingsStyle::Labelled => line
            .append(StyleRole::Strong, " beacon-sandbox")
            .append_spaces(2),
        HeaderSettingsStyle::Compact => line.append_spaces(1),
    };

    let model = choices.model();
    line = line
        .concat(provider_label(state))
        .append(StyleRole::Muted, style.separator())
        .append(setting_role(model == ModelKind::Live), model)
        .append(StyleRole::Muted, style.prefix("beacon"))
        .concat(beacon_label(state));
    line = append_agents(line, choices, style);

    let modes = choices.unique_modes();
    if !modes.is_empty() {
        line = line
            .append(StyleRole::Muted, style.prefix("via"))
            .append(StyleRole::Accent, CollectionMode::format_list(&modes));
    }
    line
}

impl HeaderSettingsStyle {
    /// Returns the text between two settings.
    fn separator(self) -> &'static str {
        match self {
            Self::Labelled => " · ",
            Self::Compact => "  ",
        }
    }

    /// Returns the text before a setting's value: the separator, and `label` if this style has
    /// labels.
    fn prefix(self, label: &str) -> String {
        match self {
            Self::Labelled => format!("{}{label} ", self.separator()),
            Self::Compact => self.separator().to_owned(),
        }
    }
}

/// Returns the style of a setting's value. A value needs a warning if it costs money, or if it
/// means that Beacon itself is not tested.
fn setting_role(needs_warning: bool) -> StyleRole {
    if needs_warning {
        StyleRole::Warn
    } else {
        StyleRole::Accent
    }
}

/// Returns the provider that starts the guests (the runs' disposable machines), or `auto` if none
/// is chosen or detected yet.
fn provider_label(state: &DashboardState) -> StyledLine {
    // `setup` holds what was detected, which takes precedence over the user's choice.
    match state
        .setup
        .provider
        .or(state.environment.choices.provider())
    {
        Some(provider) => StyledLine::new(setting_role(provider == ProviderKind::Modal), provider),
        None => StyledLine::new(StyleRole::Accent, "auto"),
    }
}

/// Returns the Beacon build to test, or an ellipsis if none is chosen or detected yet. `reference`
/// is shown as a warning, because it is our own substitute and not Beacon.
fn beacon_label(state: &DashboardState) -> StyledLine {
    let name = match (&state.setup.beacon_label, &state.environment.choices.beacon) {
        (Some(resolved), _) => resolved.clone(),
        (None, Some(chosen)) => chosen.to_string(),
        (None, None) => "…".to_owned(),
    };
    StyledLine::new(setting_role(name == "reference"), name).clip_to_width(MAX_BEACON_LABEL_WIDTH)
}

/// Appends the chosen agents, or the versions of the default agent if none is chosen.
fn append_agents(line: StyledLine, choices: &RunChoices, style: HeaderSettingsStyle) -> StyledLine {
    let (label, values): (&str, Vec<String>) = if choices.agents.is_empty() {
        let releases = choices.agent_releases();
        let versions = releases.iter().map(|(_, version)| version.to_string());
        (AgentName::default().as_str(), versions.collect())
    } else {
        let agents = choices.agents.iter().map(ToString::to_string);
        ("agent", agents.collect())
    };
    line.append(StyleRole::Muted, style.prefix(label))
        .append(StyleRole::Accent, values.join(","))
}
