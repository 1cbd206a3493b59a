//! Tests of the dashboard that need no terminal. They send messages and keys to `update`, and check
//! the effects that it returns and the frames that `view` draws.

mod accept;
mod frames;
mod generated;
mod lists;
mod review;
mod samples;
mod update;
mod work;

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::keys::Keymap;
use super::message::{DashboardEffect, DashboardMessage};
use super::settings::DashboardSettings;
use super::state::{DashboardState, ResolvedSetup};
use super::styling::Theme;
use crate::base::app_directories::AppDirectories;
use crate::engine::events::BatchPlanSummary;
use crate::engine::events::{JobId, RunEvent};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;

/// A dashboard's state, with helpers to drive it and to read its screen. Effects are returned to
/// the test, and never performed.
struct TestDashboard {
    state: DashboardState,
}

impl TestDashboard {
    /// Returns the dashboard as on its first frame, when nothing has been loaded.
    fn blank() -> Self {
        let folder = |name: &str| std::path::Path::new("/home/me").join(name);
        let (cwd, home, cache, config, data) = ("work", "", ".cache", ".config", ".data");
        let [cwd, home, cache, config, data] = [cwd, home, cache, config, data].map(folder);
        let directories = AppDirectories {
            cwd,
            home,
            checkout: None,
            cache,
            config,
            data,
        };
        let environment = RunEnvironment {
            choices: Default::default(),
            directories,
            suite_path: None,
            runs_dir: folder("runs"),
        };
        let theme = Theme::load_shipped(Theme::DEFAULT).unwrap().unwrap();
        let mut state = DashboardState::new(DashboardSettings {
            environment,
            options: BatchOptions::new(folder("runs")),
            theme,
            mouse: false,
            keymap: Keymap::default(),
        });
        state.now = samples::time(3600);
        Self { state }
    }

    /// Returns an idle dashboard that has loaded the sample scenarios, checks and history.
    fn ready() -> Self {
        let mut dashboard = Self::blank();
        dashboard.send(DashboardMessage::SuiteLoaded(Ok(samples::suite())));
        dashboard.send(DashboardMessage::SetupResolved(ResolvedSetup {
            provider: Some(ProviderKind::Native),
            beacon_label: Some("0f3a369+".into()),
            collector_instructions: None,
        }));
        dashboard.send(DashboardMessage::DoctorStarted(
            samples::doctor_checks()
                .iter()
                .map(|check| check.name)
                .collect(),
        ));
        samples::doctor_checks()
            .into_iter()
            .for_each(|check| drop(dashboard.send(DashboardMessage::DoctorCheckFinished(check))));
        dashboard.send(DashboardMessage::DoctorFinished);
        dashboard.send(DashboardMessage::HistoryLoaded(Ok(samples::history())));
        dashboard
    }

    /// Returns a dashboard that is running all three scenarios. Two are in their sessions, and the
    /// third is queued.
    fn running() -> Self {
        let mut dashboard = Self::ready();
        dashboard.press("a");
        dashboard.send(DashboardMessage::BatchPlanned(BatchPlanSummary {
            name: "20260102-150405-9f3a".into(),
            ..BatchPlanSummary::default()
        }));
        for (index, scenario) in samples::SCENARIO_IDS.into_iter().enumerate() {
            dashboard.send_run_event(RunEvent::Queued {
                job: JobId(index),
                scenario: scenario.into(),
                agent: Default::default(),
                via: Default::default(),
            });
        }
        [1, 0]
            .into_iter()
            .flat_map(samples::session_events)
            .for_each(|event| drop(dashboard.send_run_event(event)));
        dashboard.send(DashboardMessage::ClockTick(
            dashboard.state.now + Duration::from_millis(1400),
        ));
        dashboard
    }

    /// Returns a dashboard whose batch has ended. The second run failed, and the others passed.
    fn ended() -> Self {
        let mut dashboard = Self::running();
        for index in 0..samples::SCENARIO_IDS.len() {
            dashboard.send_run_event(RunEvent::Finished {
                job: JobId(index),
                run: Box::new(samples::judged_run(index)),
            });
        }
        dashboard.send_run_event(RunEvent::Ended { problem: None });
        dashboard
    }

    fn send(&mut self, message: DashboardMessage) -> Vec<DashboardEffect> {
        super::update::update(&mut self.state, message)
    }

    fn send_run_event(&mut self, event: RunEvent) -> Vec<DashboardEffect> {
        self.send(DashboardMessage::RunProgress(event))
    }

    /// Presses keys, whose names are separated by spaces. Returns the `Debug` text of all the
    /// resulting effects, such as `[StartWork(RunDoctor)]`, or `[]` if there are none.
    fn press(&mut self, keys: &str) -> String {
        let effects: Vec<DashboardEffect> = keys
            .split(' ')
            .flat_map(|name| self.send(DashboardMessage::Key(key_event(name))))
            .collect();
        format!("{effects:?}")
    }

    fn draw_frame(&self, width: u16, height: u16) -> Buffer {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| super::view::draw_dashboard(&self.state, frame))
            .unwrap()
            .buffer
            .clone()
    }

    /// Draws a frame, and returns its text without styles or trailing spaces.
    fn screen_text(&self, width: u16, height: u16) -> String {
        use unicode_width::UnicodeWidthStr;
        let frame = self.draw_frame(width, height);
        let line = |y| {
            let mut text = String::new();
            // A wide character covers the next cell too, which is then skipped.
            (0..width).for_each(|x| {
                text.push_str(if text.width() > x.into() {
                    ""
                } else {
                    frame[(x, y)].symbol()
                })
            });
            text.trim_end().to_owned()
        };
        (0..height).map(line).collect::<Vec<_>>().join("\n")
    }

    /// Asserts that `text` is on a screen of 120 by 40.
    #[track_caller]
    fn assert_shows(&self, text: &str) {
        let screen = self.screen_text(120, 40);
        assert!(screen.contains(text), "{text:?} is not on:\n{screen}");
    }
}

/// Returns the event for a key name such as `enter`, `ctrl-c` or `a`.
fn key_event(name: &str) -> KeyEvent {
    let letter = |name: &str| KeyCode::Char(name.chars().next().unwrap());
    match name {
        "enter" => KeyCode::Enter.into(),
        "esc" => KeyCode::Esc.into(),
        "tab" => KeyCode::Tab.into(),
        "shift-tab" => KeyCode::BackTab.into(),
        "space" => KeyCode::Char(' ').into(),
        "↓" => KeyCode::Down.into(),
        "↑" => KeyCode::Up.into(),
        "→" => KeyCode::Right.into(),
        "←" => KeyCode::Left.into(),
        "pgup" => KeyCode::PageUp.into(),
        "pgdn" => KeyCode::PageDown.into(),
        "home" => KeyCode::Home.into(),
        "end" => KeyCode::End.into(),
        _ => name
            .strip_prefix("ctrl-")
            .map_or(letter(name).into(), |rest| {
                KeyEvent::new(letter(rest), KeyModifiers::CONTROL)
            }),
    }
}
