//! Following the config file, and taking the user's own choices.

use super::batch;
use super::context::UpdateContext;
use crate::base::error::Result;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::tui::message::BackgroundWork;
use crate::tui::settings::DashboardSettings;
use crate::tui::state::{ConfiguredDefaults, ResolvedSetup};

/// The new value, unless the user has chosen one of their own in the dashboard.
fn follow<T: PartialEq + Clone>(current: &T, old: &T, new: &T) -> T {
    if current == old { new } else { current }.clone()
}

pub(super) fn on_settings_loaded(
    update: &mut UpdateContext<'_>,
    settings: Result<Box<DashboardSettings>>,
) {
    let DashboardSettings {
        mut environment,
        options,
        theme,
        mouse,
        keymap: keys,
    } = match settings {
        Ok(settings) => *settings,
        Err(problem) => {
            return update.show_or_replace_error(
                "The config is broken, so the last good one holds",
                &problem,
            );
        }
    };
    let state = &mut *update.state;
    let usual = ConfiguredDefaults {
        choices: environment.choices.clone(),
        theme: theme.name.clone(),
        mouse,
    };
    let old = std::mem::replace(&mut state.defaults, usual);
    let (now, was, new) = (
        &state.environment.choices,
        &old.choices,
        &environment.choices,
    );
    let choices = RunChoices {
        provider: follow(&now.provider, &was.provider, &new.provider),
        model: follow(&now.model, &was.model, &new.model),
        beacon: follow(&now.beacon, &was.beacon, &new.beacon),
        agents: follow(&now.agents, &was.agents, &new.agents),
        agent_versions: follow(
            &now.agent_versions,
            &was.agent_versions,
            &new.agent_versions,
        ),
        modes: follow(&now.modes, &was.modes, &new.modes),
        ..new.clone()
    };
    (state.mouse_enabled, state.keymap) = (follow(&state.mouse_enabled, &old.mouse, &mouse), keys);
    if theme.name != old.theme {
        (state.last_tried_theme, state.theme) = (theme.name.clone(), theme);
    }
    state.options = BatchOptions {
        repeat: state.options.repeat,
        ..options
    };
    let has_moved = (&environment.runs_dir, &environment.suite_path)
        != (&state.environment.runs_dir, &state.environment.suite_path);
    environment.choices = state.environment.choices.clone();
    state.environment = environment;
    if has_moved {
        update.start_work(BackgroundWork::LoadSuite);
        update.start_work(BackgroundWork::LoadHistory);
    }
    if has_moved || choices != update.state.environment.choices {
        apply_choices(update, choices);
    }
    if let Some(request) = update.state.pending_request.take_if(|_| {
        update
            .state
            .environment
            .choices
            .collector_build_command
            .is_some()
    }) {
        batch::submit_request(update, request);
    }
}

pub(super) fn apply_choices(update: &mut UpdateContext<'_>, choices: RunChoices) {
    (update.state.environment.choices, update.state.setup) = (choices, ResolvedSetup::default());
    update.start_work(BackgroundWork::RunDoctor);
    update.start_work(BackgroundWork::WatchDisk);
    update
        .state
        .watch
        .iter_mut()
        .for_each(|watch| watch.is_outdated = true);
    batch::restart_watch_if_outdated(update);
}
