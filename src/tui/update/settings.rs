//! Following the config file, and taking the user's own choices.

use super::batch;
use super::context::Update;
use crate::base::problem::Result;
use crate::engine::runner::Options;
use crate::engine::settings::choices::Choices;
use crate::tui::message::Work;
use crate::tui::settings::Settings;
use crate::tui::state::{Setup, Usual};

/// The new value, unless the user has chosen one of their own in the dashboard.
fn follow<T: PartialEq + Clone>(current: &T, old: &T, new: &T) -> T {
    if current == old { new } else { current }.clone()
}

pub(super) fn read(update: &mut Update<'_>, settings: Result<Box<Settings>>) {
    let Settings {
        mut environment,
        options,
        theme,
        mouse,
        keys,
    } = match settings {
        Ok(settings) => *settings,
        Err(problem) => {
            return update
                .complain_once("The config is broken, so the last good one holds", &problem);
        }
    };
    let state = &mut *update.state;
    let usual = Usual {
        choices: environment.choices.clone(),
        theme: theme.name.clone(),
        mouse,
    };
    let old = std::mem::replace(&mut state.usual, usual);
    let (now, was, new) = (
        &state.environment.choices,
        &old.choices,
        &environment.choices,
    );
    let choices = Choices {
        provider: follow(&now.provider, &was.provider, &new.provider),
        model: follow(&now.model, &was.model, &new.model),
        beacon: follow(&now.beacon, &was.beacon, &new.beacon),
        agents: follow(&now.agents, &was.agents, &new.agents),
        agent_versions: follow(
            &now.agent_versions,
            &was.agent_versions,
            &new.agent_versions,
        ),
        via: follow(&now.via, &was.via, &new.via),
        ..new.clone()
    };
    (state.mouse, state.keys) = (follow(&state.mouse, &old.mouse, &mouse), keys);
    if theme.name != old.theme {
        (state.theme_tried, state.theme) = (theme.name.clone(), theme);
    }
    state.options = Options {
        repeat: state.options.repeat,
        ..options
    };
    let has_moved = (&environment.runs, &environment.suite)
        != (&state.environment.runs, &state.environment.suite);
    environment.choices = state.environment.choices.clone();
    state.environment = environment;
    if has_moved {
        update.ask_for(Work::LoadSuite);
        update.ask_for(Work::ListHistory);
    }
    if has_moved || choices != update.state.environment.choices {
        take_choices(update, choices);
    }
    if let Some(request) = update.state.waiting_request.take_if(|_| {
        update
            .state
            .environment
            .choices
            .collector_build_command
            .is_some()
    }) {
        batch::request(update, request);
    }
}

pub(super) fn take_choices(update: &mut Update<'_>, choices: Choices) {
    (update.state.environment.choices, update.state.setup) = (choices, Setup::default());
    update.ask_for(Work::Examine);
    update.ask_for(Work::WatchDisk);
    update
        .state
        .watch
        .iter_mut()
        .for_each(|watch| watch.is_outdated = true);
    batch::renew_watch(update);
}
