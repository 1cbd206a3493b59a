//! Draws the top line of the dashboard: the settings that a run would use on the left, and a tab
//! for each screen on the right.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, saturating_u16, split_off_top};
use crate::agent::AgentName;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::store::meta::ModelKind;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{ClickTarget, DashboardScreen, DashboardState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The screens in the order of their tabs, each with the action that switches to it.
const SCREEN_TABS: [(DashboardScreen, KeyAction); 8] = [
    (DashboardScreen::Run, KeyAction::ShowRun),
    (DashboardScreen::History, KeyAction::ShowHistory),
    (DashboardScreen::Diff, KeyAction::ShowDiff),
    (DashboardScreen::Matrix, KeyAction::ShowMatrix),
    (DashboardScreen::Rules, KeyAction::ShowRules),
    (DashboardScreen::Explore, KeyAction::ShowExplore),
    (DashboardScreen::Gaps, KeyAction::ShowGaps),
    (DashboardScreen::Review, KeyAction::ShowReview),
];

const MAX_BEACON_LABEL_WIDTH: usize = 24;
/// The settings get a row of their own only if at least this many rows are under the tabs.
const MIN_HEIGHT_FOR_SECOND_ROW: u16 = 18;

/// How much room the tabs take.
#[derive(Clone, Copy, PartialEq)]
enum TabStyle {
    /// Two spaces between names.
    Spaced,
    /// One space between names.
    Tight,
    /// Only the current screen shows its name.
    KeysOnly,
}

/// How much room the settings take in the header.
#[derive(Clone, Copy, PartialEq)]
enum HeaderSettingsStyle {
    /// The program's name, and then the values, with labels such as `beacon` and dots between them.
    Labelled,
    /// Only the values.
    Compact,
}

/// Draws the header at the top of `area`, and removes its rows from `area`. If the settings do not fit
/// beside the named tabs, they get a second row, on the Run screen only.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: &mut Rect) {
    let state = canvas.state;
    let width = usize::from(area.width);
    let first_row = split_off_top(area, 1);
    let badge = match state.watch {
        Some(_) => StyledLine::new(StyleRole::Tab, " watching "),
        None => StyledLine::default(),
    };
    let settings_forms = [HeaderSettingsStyle::Labelled, HeaderSettingsStyle::Compact]
        .map(|style| settings_line(state, style));
    let fitting_settings = |spare_width: usize| {
        let mut forms = settings_forms.iter();
        forms.find(|line| line.width() < spare_width).cloned()
    };

    let mut named_tabs = tab_labels(state, TabStyle::Spaced);
    if tabs_width(&named_tabs) + badge.width() > width {
        named_tabs = tab_labels(state, TabStyle::Tight);
    }
    let spare_width = width.saturating_sub(tabs_width(&named_tabs) + badge.width());
    let [_, compact] = &settings_forms;
    if let Some(settings) = fitting_settings(spare_width) {
        draw_tab_row(canvas, first_row, badge.concat(settings), named_tabs);
    } else if tabs_width(&named_tabs) <= width && area.height >= MIN_HEIGHT_FOR_SECOND_ROW {
        draw_tab_row(canvas, first_row, badge, named_tabs);
        if state.screen == DashboardScreen::Run && state.pages.is_empty() {
            let settings = fitting_settings(width).unwrap_or_else(|| compact.clone());
            canvas.draw_row(split_off_top(area, 1), settings);
        }
    } else {
        let tabs = tab_labels(state, TabStyle::KeysOnly);
        draw_tab_row(canvas, first_row, badge.concat(compact.clone()), tabs);
    }
}

/// Draws `label` on the left, and clickable tabs on the right.
fn draw_tab_row(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    label: StyledLine,
    tabs: Vec<StyledLine>,
) {
    let mut tab_x = area
        .right()
        .saturating_sub(saturating_u16(tabs_width(&tabs)));
    canvas.draw_row(area, label.clip_to_width(tab_x.into()));

    for (tab, (_, action)) in tabs.into_iter().zip(SCREEN_TABS) {
        let unclipped_area = Rect {
            x: tab_x,
            width: saturating_u16(tab.width()),
            ..area
        };
        let tab_area = unclipped_area.intersection(area);
        let click_targets = &canvas.state.click_targets;
        click_targets.add(tab_area, ClickTarget::Command(action));
        canvas.draw_row(tab_area, tab);
        tab_x = tab_area.right();
    }
}

/// Returns the text of every tab.
fn tab_labels(state: &DashboardState, style: TabStyle) -> Vec<StyledLine> {
    let mut tabs = Vec::with_capacity(SCREEN_TABS.len());
    let mut follows_current = false;
    for (screen, action) in SCREEN_TABS {
        let key = state.keymap.key_name(KeyScope::Anywhere, action);
        if screen == state.screen {
            tabs.push(StyledLine::new(StyleRole::Tab, format!(" {key} {screen} ")));
            follows_current = true;
            continue;
        }

        // The current tab has a space on each side, so no name moves when another becomes current.
        let mut label = StyledLine::new(StyleRole::Key, key);
        if style != TabStyle::KeysOnly {
            label = label.append(StyleRole::Muted, format!(" {screen}"));
        }
        let is_spaced = style == TabStyle::Spaced;
        let left_margin =
            StyledLine::default().append_spaces(usize::from(is_spaced || !follows_current));
        tabs.push(
            left_margin
                .concat(label)
                .append_spaces(usize::from(is_spaced || follows_current)),
        );
    }
    tabs
}

fn tabs_width(tabs: &[StyledLine]) -> usize {
    tabs.iter().map(StyledLine::width).sum()
}

/// Returns the left half of the header: the provider (such as
/// Docker), the model, the Beacon build, the agents and any chosen collection modes (the ways in
/// which Beacon collects).
fn settings_line(state: &DashboardState, style: HeaderSettingsStyle) -> StyledLine {
    let choices = &state.environment.choices;

    let mut line = StyledLine::default();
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
