//! The choices of a run, while the user changes them.

use clap::ValueEnum;
use crossterm::event::KeyCode;

use super::TextInputState;
use crate::agent::{AgentChoice, AgentName};
use crate::beacon::origin::BeaconChoice;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::CollectionMode;
use crate::format::record::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::KeyPress;

pub const MAX_REPEATS: usize = 500;

/// One row of the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum SettingsFormField {
    Provider,
    Model,
    Beacon,
    Agent,
    #[strum(serialize = "Path")]
    Via,
    Repeat,
}

impl SettingsFormField {
    pub const ALL: [Self; 6] = [
        Self::Provider,
        Self::Model,
        Self::Beacon,
        Self::Agent,
        Self::Via,
        Self::Repeat,
    ];
}

/// The settings, while they are edited.
pub struct SettingsFormState {
    pub focused: SettingsFormField,
    pub provider: Option<ProviderKind>,
    pub model: ModelKind,
    /// None leaves each scenario its own.
    pub modes: Vec<CollectionMode>,
    beacon: TextInputState,
    agent: TextInputState,
    repeat: TextInputState,
    pub validation_error: Option<String>,
}

/// The value before or after `value`, going round at the ends.
pub fn cycle_value<T: Copy + PartialEq>(values: &[T], value: T, forward: bool) -> T {
    let at = values.iter().position(|one| *one == value).unwrap_or(0);
    values[(at + if forward { 1 } else { values.len() - 1 }) % values.len()]
}

impl SettingsFormState {
    pub const MODE_OPTIONS: [&[CollectionMode]; 5] = [
        &[],
        &[CollectionMode::Ci],
        &[CollectionMode::User],
        &[CollectionMode::System],
        &CollectionMode::ALL,
    ];

    pub fn new(choices: &RunChoices, repeat: usize) -> Self {
        let mut agents: Vec<String> = choices.agents.iter().map(ToString::to_string).collect();
        agents.extend(agents.is_empty().then(|| AgentName::default().to_string()));
        agents.extend(choices.agent_versions.iter().map(ToString::to_string));
        Self {
            focused: SettingsFormField::Provider,
            provider: choices.provider(),
            model: choices.model(),
            modes: choices.unique_modes(),
            beacon: TextInputState::new(
                choices
                    .beacon
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            ),
            agent: TextInputState::new(agents.join(" ")),
            repeat: TextInputState::new(repeat.to_string()),
            validation_error: None,
        }
    }

    /// `None` leaves it to this machine.
    pub fn provider_options() -> Vec<Option<ProviderKind>> {
        [None]
            .into_iter()
            .chain(ProviderKind::value_variants().iter().copied().map(Some))
            .collect()
    }

    pub fn text_input(&self, choice: SettingsFormField) -> Option<&TextInputState> {
        match choice {
            SettingsFormField::Provider | SettingsFormField::Model | SettingsFormField::Via => None,
            SettingsFormField::Beacon => Some(&self.beacon),
            SettingsFormField::Agent => Some(&self.agent),
            SettingsFormField::Repeat => Some(&self.repeat),
        }
    }

    pub fn focused_text_input_mut(&mut self) -> Option<&mut TextInputState> {
        match self.focused {
            SettingsFormField::Provider | SettingsFormField::Model | SettingsFormField::Via => None,
            SettingsFormField::Beacon => Some(&mut self.beacon),
            SettingsFormField::Agent => Some(&mut self.agent),
            SettingsFormField::Repeat => Some(&mut self.repeat),
        }
    }

    pub fn move_horizontally(&mut self, forward: bool) {
        match (self.focused, self.focused_text_input_mut()) {
            (_, Some(field)) => field.handle_key(KeyPress::Named(if forward {
                KeyCode::Right
            } else {
                KeyCode::Left
            })),
            (SettingsFormField::Model, None) => {
                self.model = cycle_value(ModelKind::value_variants(), self.model, forward)
            }
            (SettingsFormField::Via, None) => {
                self.modes = cycle_value(&Self::MODE_OPTIONS, &self.modes, forward).to_vec()
            }
            (_, None) => {
                self.provider = cycle_value(&Self::provider_options(), self.provider, forward)
            }
        }
    }

    /// The new choices and the repeat count, or the choice that is wrong and why.
    pub fn validate(
        &self,
        old: &RunChoices,
    ) -> Result<(RunChoices, usize), (SettingsFormField, String)> {
        // A version that stands alone is the default agent's.
        let words = self
            .agent
            .text()
            .split([' ', ','])
            .filter(|word| !word.is_empty());
        let (agents, versions): (Vec<&str>, Vec<&str>) =
            words.partition(|word| word.starts_with(char::is_alphabetic));
        let about_agent = |complaint| (SettingsFormField::Agent, complaint);
        let mut agents: Vec<AgentChoice> = agents
            .into_iter()
            .map(str::parse)
            .collect::<Result<_, _>>()
            .map_err(about_agent)?;
        if agents == [AgentChoice::One(AgentName::default(), None)] {
            agents.clear();
        }
        let repeat = self
            .repeat
            .text()
            .trim()
            .parse()
            .ok()
            .filter(|times| (1..=MAX_REPEATS).contains(times));
        let beacon = Some(self.beacon.text().trim()).filter(|text| !text.is_empty());
        let choices = RunChoices {
            provider: self.provider,
            model: Some(self.model),
            modes: self.modes.clone(),
            beacon: beacon.map(|text| BeaconChoice::from(text.to_owned())),
            agents,
            agent_versions: versions
                .into_iter()
                .map(str::parse)
                .collect::<Result<_, _>>()
                .map_err(about_agent)?,
            // It would imply the provider that the user has just left.
            modal_secret: old
                .modal_secret
                .clone()
                .filter(|_| self.provider == Some(ProviderKind::Modal)),
            ..old.clone()
        };
        choices
            .require_model_supports_agents()
            .map_err(|problem| (SettingsFormField::Model, problem.what))?;
        Ok((
            choices,
            repeat.ok_or((
                SettingsFormField::Repeat,
                format!("give a number from 1 to {MAX_REPEATS}"),
            ))?,
        ))
    }
}
