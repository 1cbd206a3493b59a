//! Applies changes to the dashboard's settings, which come from the user in the dashboard and from
//! the config file whenever it is saved. A choice made in the dashboard wins over the config,
//! except that naming another theme in the config always switches to it.

use super::batch;
use super::context::UpdateContext;
use crate::base::error::Result;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::tui::message::BackgroundWork;
use crate::tui::settings::DashboardSettings;
use crate::tui::state::{ConfiguredDefaults, ResolvedSetup};
use crate::tui::styling::{StyleRole, StyledLine, Theme};

/// Applies the config after it has been read again. If it is invalid, no setting changes.
pub(super) fn on_settings_loaded(
    context: &mut UpdateContext<'_>,
    result: Result<Box<DashboardSettings>>,
) {
    match result {
        Ok(settings) => apply_config(context, *settings),
        Err(error) => {
            // The previous settings stay in effect. Each further bad save replaces this dialog.
            let title = "The config is invalid, so the previous settings stay in use";
            context.show_or_replace_error(title, &error);
            return;
        }
    }

    // `prompts::save_collector_command` may have left a request waiting until the config has the
    // command that builds Beacon's collector (its telemetry server).
    if context
        .state
        .environment
        .choices
        .collector_build_command
        .is_some()
        && let Some(request) = context.state.pending_request.take()
    {
        batch::submit_request(context, request);
    }
}

/// Replaces the settings with those of the new config, but keeps what the user has changed in the
/// dashboard. If the folders or the choices have changed, the work that depends on them restarts.
fn apply_config(context: &mut UpdateContext<'_>, settings: DashboardSettings) {
    let state = &mut *context.state;
    let new_defaults = ConfiguredDefaults::from_settings(&settings);
    let old_defaults = std::mem::replace(&mut state.defaults, new_defaults);

    state.keymap = settings.keymap;
    state.mouse_enabled = merge_setting(
        &state.mouse_enabled,
        &old_defaults.mouse_enabled,
        &settings.mouse,
    );
    if settings.theme.name != old_defaults.theme_name {
        // The key that cycles through the themes continues from `last_tried_theme`.
        state.last_tried_theme.clone_from(&settings.theme.name);
        state.theme = settings.theme;
    }
    // The config has no repeat count, so reloading it would reset the one that the user chose.
    state.options = BatchOptions {
        repeat: state.options.repeat,
        ..settings.options
    };

    let old_environment = std::mem::replace(&mut state.environment, settings.environment);
    state.environment.choices = merge_choices(
        &old_environment.choices,
        &old_defaults.choices,
        &state.defaults.choices,
    );
    let have_folders_changed = state.environment.runs_dir != old_environment.runs_dir
        || state.environment.suite_path != old_environment.suite_path;
    let have_choices_changed = state.environment.choices != old_environment.choices;

    if have_folders_changed {
        context.start_work(BackgroundWork::LoadSuite);
        context.start_work(BackgroundWork::LoadHistory);
    }
    if have_folders_changed || have_choices_changed {
        restart_dependent_work(context);
    }
}

/// Returns the new config's choices, except for those that the user has changed in the dashboard.
fn merge_choices(current: &RunChoices, old: &RunChoices, new: &RunChoices) -> RunChoices {
    RunChoices {
        provider: merge_setting(&current.provider, &old.provider, &new.provider),
        model: merge_setting(&current.model, &old.model, &new.model),
        beacon: merge_setting(&current.beacon, &old.beacon, &new.beacon),
        agents: merge_setting(&current.agents, &old.agents, &new.agents),
        agent_versions: merge_setting(
            &current.agent_versions,
            &old.agent_versions,
            &new.agent_versions,
        ),
        modes: merge_setting(&current.modes, &old.modes, &new.modes),
        ..new.clone()
    }
}

/// Returns the new default, unless the user has changed the setting from its old default.
fn merge_setting<T: PartialEq + Clone>(current: &T, old_default: &T, new_default: &T) -> T {
    if current == old_default {
        new_default.clone()
    } else {
        current.clone()
    }
}

/// Uses these choices, such as the agent and the model, for all later runs, and restarts the work
/// that depends on them.
pub(super) fn apply_choices(context: &mut UpdateContext<'_>, choices: RunChoices) {
    context.state.environment.choices = choices;
    restart_dependent_work(context);
}

/// Restarts what depends on the choices and the folders: the doctor (which checks that everything a
/// run needs is in place), the file watchers, and watch mode (which builds and runs after each
/// save).
fn restart_dependent_work(context: &mut UpdateContext<'_>) {
    context.state.setup = ResolvedSetup::default();
    context.start_work(BackgroundWork::RunDoctor);
    context.start_work(BackgroundWork::WatchDisk);
    if let Some(watch) = &mut context.state.watch {
        watch.is_outdated = true;
    }
    batch::restart_watch_if_outdated(context);
}

/// Records which Beacon build and which provider (such as Docker) a run would use. The first time,
/// it also submits any request that the user made before this was known.
pub(super) fn on_setup_resolved(context: &mut UpdateContext<'_>, setup: ResolvedSetup) {
    let is_first_time = !context.state.has_inspected_checkout;
    context.state.has_inspected_checkout = true;
    context.state.setup = setup;
    if is_first_time && let Some(request) = context.state.pending_request.take() {
        batch::submit_request(context, request);
    }
}

pub(super) fn toggle_mouse(context: &mut UpdateContext<'_>) {
    context.state.mouse_enabled = !context.state.mouse_enabled;
    if context.state.mouse_enabled {
        context.show_toast("The mouse is on. Hold shift to select text.");
    } else {
        context.show_toast("The mouse is off.");
    }
}

pub(super) fn load_next_theme(context: &mut UpdateContext<'_>) {
    let current_name = context.state.last_tried_theme.clone();
    context.start_work(BackgroundWork::LoadNextTheme(current_name));
}

/// Switches to a theme, or shows why it could not be loaded. Its name is recorded in either case,
/// so that cycling through the themes gets past a broken one.
pub(super) fn on_theme_loaded(context: &mut UpdateContext<'_>, name: String, theme: Result<Theme>) {
    context.state.last_tried_theme = name;
    match theme {
        Ok(theme) => {
            let label = StyledLine::new(StyleRole::Text, "Theme: ");
            context.state.toast = Some(label.append(StyleRole::Strong, &theme.name));
            context.state.theme = theme;
        }
        Err(error) => context.show_error("This theme cannot be used", &error),
    }
}
