//! Decides which key bindings apply in the dashboard's current state. A scope is a group of key
//! bindings that belongs to one part of the dashboard.

use super::{DashboardScreen, DashboardState, DialogKind, OverlayPage, RunScreenPane};
use crate::tui::keys::KeyScope;

/// The scopes that apply on every screen and page, after those of the screen or page itself.
const SHARED_SCOPES: &[KeyScope] = &[
    KeyScope::Moving,
    KeyScope::Work,
    KeyScope::Anywhere,
    KeyScope::Always,
];

impl DashboardState {
    /// Returns the scopes whose keys apply, innermost first. The first scope to bind a key gets it.
    pub fn active_scopes(&self) -> Vec<KeyScope> {
        if let Some(dialog) = self.active_dialog() {
            return dialog_scopes(&dialog.kind).to_vec();
        }
        if self.is_typing {
            return vec![KeyScope::Field, KeyScope::Always];
        }

        let local_scopes = match self.pages.last() {
            Some(page) => page_scopes(page),
            None => screen_scopes(self.screen, self.focus),
        };
        [local_scopes, SHARED_SCOPES].concat()
    }
}

fn dialog_scopes(kind: &DialogKind) -> &'static [KeyScope] {
    use KeyScope::{Always, Moving};

    match kind {
        DialogKind::Prompt(..) => &[KeyScope::Prompt, Always],
        DialogKind::Palette(_) => &[KeyScope::Palette, Always],
        DialogKind::Settings(_) => &[KeyScope::Choices, Always],
        DialogKind::Confirm(action) if action.is_irreversible() => {
            &[KeyScope::GraveQuestion, Moving, Always]
        }
        DialogKind::Confirm(_) => &[KeyScope::Question, Moving, Always],
        DialogKind::RepairProgress(_) => &[KeyScope::Repair, Moving, Always],
        DialogKind::Message(_) => &[KeyScope::Message, Moving, Always],
    }
}

fn page_scopes(page: &OverlayPage) -> &'static [KeyScope] {
    match page {
        OverlayPage::Text { .. } | OverlayPage::Mutants { .. } | OverlayPage::Fixtures { .. } => {
            &[]
        }
        OverlayPage::Log(log) if log.is_viewer_focused => &[KeyScope::Event],
        OverlayPage::Log(_) => &[KeyScope::Log],
        OverlayPage::Timeline { .. } => &[KeyScope::Timeline],
    }
}

fn screen_scopes(screen: DashboardScreen, focus: RunScreenPane) -> &'static [KeyScope] {
    use KeyScope::{Run, Selected};

    match screen {
        DashboardScreen::Run => match focus {
            RunScreenPane::Doctor => &[KeyScope::Doctor, Run],
            RunScreenPane::Scenarios => &[KeyScope::Scenarios, Run, Selected],
            RunScreenPane::Progress => &[KeyScope::Progress, Selected, Run],
            RunScreenPane::Events => &[KeyScope::Events, Selected, Run],
            RunScreenPane::Verdict => &[KeyScope::Verdict, Selected, Run],
        },
        DashboardScreen::History => &[KeyScope::History, Selected],
        DashboardScreen::Diff => &[KeyScope::Diff],
        DashboardScreen::Matrix => &[KeyScope::Matrix],
        DashboardScreen::Rules => &[KeyScope::Rules],
        DashboardScreen::Explore => &[KeyScope::Explore],
        DashboardScreen::Gaps => &[KeyScope::Gaps],
        DashboardScreen::Review => &[KeyScope::Review],
    }
}
