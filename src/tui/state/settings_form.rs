//! The state of the Settings dialog, a form in which the user chooses how scenarios are run.
//! Nothing takes effect until the whole form has been validated.

use clap::ValueEnum;
use crossterm::event::KeyCode;

use super::{TextInputState, cycle_value};
use crate::agent::{AgentChoice, AgentName};
use crate::beacon::origin::BeaconChoice;
use crate::engine::settings::choices::RunChoices;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::store::meta::ModelKind;
use crate::tui::keys::KeyPress;

/// The most times that the dashboard lets one batch repeat each scenario.
pub const MAX_REPEATS: usize = 500;

/// One field of the form. `Display` returns its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum SettingsFormField {
    /// What starts the disposable machines that scenarios run in, such as Docker.
    Provider,
    /// Whether the agent talks to our free scripted model, or to the real (live) one.
    Model,
    /// The Beacon build to test.
    Beacon,
    /// The agents to run, and their versions.
    Agent,
    /// The collection modes, as with `--via`. A mode says whether Beacon runs under
    /// `beacon ci exec`, or is installed for a user or for the system.
    #[strum(serialize = "Mode")]
    Via,
    /// How many times each scenario runs.
    Repeat,
}

impl SettingsFormField {
    /// The fields from top to bottom.
    pub const ALL: [Self; 6] = [
        Self::Provider,
        Self::Model,
        Self::Beacon,
        Self::Agent,
        Self::Via,
        Self::Repeat,
    ];
}

/// The values in the form while the user edits them.
pub struct SettingsFormState {
    pub focused: SettingsFormField,
    /// The chosen provider, or `None` to use whichever works on this machine.
    pub provider: Option<ProviderKind>,
    pub model: ModelKind,
    /// The chosen collection modes. An empty list lets each scenario use its own default.
    pub modes: Vec<CollectionMode>,
    beacon_input: TextInputState,
    /// Agent names and versions, separated by spaces or commas.
    agent_input: TextInputState,
    repeat_input: TextInputState,
    /// Why the form was rejected when the user last submitted it, if it was.
    pub validation_error: Option<String>,
}

/// The values of a form that is valid.
pub struct ValidatedSettingsForm {
    pub choices: RunChoices,
    pub repeat_count: usize,
}

/// The reason that a form is not valid, with the field that the user must correct.
pub struct SettingsFormError {
    pub field: SettingsFormField,
    pub message: String,
}

impl SettingsFormState {
    /// The values that the user can choose for [`Self::modes`].
    pub const MODE_OPTIONS: [&[CollectionMode]; 5] = [
        &[],
        &[CollectionMode::Ci],
        &[CollectionMode::User],
        &[CollectionMode::System],
        &CollectionMode::ALL,
    ];

    /// Returns a form that is filled in with the current settings.
    pub fn new(choices: &RunChoices, repeat_count: usize) -> Self {
        let mut agent_words: Vec<String> = choices.agents.iter().map(ToString::to_string).collect();
        if agent_words.is_empty() {
            agent_words.push(AgentName::default().to_string());
        }
        agent_words.extend(choices.agent_versions.iter().map(ToString::to_string));
        let beacon = choices.beacon.as_ref().map(ToString::to_string);

        Self {
            focused: SettingsFormField::Provider,
            provider: choices.provider(),
            model: choices.model(),
            modes: choices.unique_modes(),
            beacon_input: TextInputState::new(beacon.unwrap_or_default()),
            agent_input: TextInputState::new(agent_words.join(" ")),
            repeat_input: TextInputState::new(repeat_count.to_string()),
            validation_error: None,
        }
    }

    /// Returns the values that the user can choose for [`Self::provider`].
    pub fn provider_options() -> Vec<Option<ProviderKind>> {
        let mut options = vec![None];
        options.extend(ProviderKind::value_variants().iter().copied().map(Some));
        options
    }

    /// Returns a field's text input, or `None` for a field that is chosen from a list of options.
    pub fn text_input(&self, field: SettingsFormField) -> Option<&TextInputState> {
        match field {
            SettingsFormField::Provider | SettingsFormField::Model | SettingsFormField::Via => None,
            SettingsFormField::Beacon => Some(&self.beacon_input),
            SettingsFormField::Agent => Some(&self.agent_input),
            SettingsFormField::Repeat => Some(&self.repeat_input),
        }
    }

    /// Returns the focused field's text input, or `None` if it is chosen from a list of options.
    pub fn focused_text_input_mut(&mut self) -> Option<&mut TextInputState> {
        match self.focused {
            SettingsFormField::Provider | SettingsFormField::Model | SettingsFormField::Via => None,
            SettingsFormField::Beacon => Some(&mut self.beacon_input),
            SettingsFormField::Agent => Some(&mut self.agent_input),
            SettingsFormField::Repeat => Some(&mut self.repeat_input),
        }
    }

    /// Handles the right or left arrow. It chooses the focused field's next or previous option, or
    /// moves the cursor in a text field.
    pub fn move_horizontally(&mut self, forward: bool) {
        match self.focused {
            SettingsFormField::Provider => {
                self.provider = cycle_value(&Self::provider_options(), self.provider, forward);
            }
            SettingsFormField::Model => {
                self.model = cycle_value(ModelKind::value_variants(), self.model, forward);
            }
            SettingsFormField::Via => {
                self.modes = cycle_value(&Self::MODE_OPTIONS, &self.modes, forward).to_vec();
            }
            SettingsFormField::Beacon | SettingsFormField::Agent | SettingsFormField::Repeat => {
                let arrow = if forward {
                    KeyCode::Right
                } else {
                    KeyCode::Left
                };
                if let Some(input) = self.focused_text_input_mut() {
                    input.handle_key(KeyPress::Named(arrow));
                }
            }
        }
    }

    /// Parses the form, and returns its values or its first error. The choices that the form has no
    /// field for are copied from `current`.
    pub fn validate(
        &self,
        current: &RunChoices,
    ) -> Result<ValidatedSettingsForm, SettingsFormError> {
        let mut choices = current.clone();
        choices.provider = self.provider;
        choices.model = Some(self.model);
        choices.modes.clone_from(&self.modes);
        choices.beacon = match self.beacon_input.text().trim() {
            "" => None,
            text => Some(BeaconChoice::from(text.to_owned())),
        };
        // A Modal secret implies the Modal provider, so it must go if the user chose otherwise.
        if self.provider != Some(ProviderKind::Modal) {
            choices.modal_secret = None;
        }

        self.parse_agents_into(&mut choices)
            .map_err(|message| SettingsFormError {
                field: SettingsFormField::Agent,
                message,
            })?;
        choices
            .require_model_supports_agents()
            .map_err(|error| SettingsFormError {
                field: SettingsFormField::Model,
                message: error.what,
            })?;
        let repeat_count = self.parse_repeat_count()?;
        Ok(ValidatedSettingsForm {
            choices,
            repeat_count,
        })
    }

    /// Sets the agents and their versions in `choices`. A word that does not start with a letter,
    /// such as `2.1.0`, is a version of the default agent.
    fn parse_agents_into(&self, choices: &mut RunChoices) -> Result<(), String> {
        let (agent_words, version_words): (Vec<&str>, Vec<&str>) = self
            .agent_input
            .text()
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .partition(|word| word.starts_with(char::is_alphabetic));
        choices.agents = agent_words
            .into_iter()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        choices.agent_versions = version_words
            .into_iter()
            .map(str::parse)
            .collect::<Result<_, _>>()?;

        // The form shows the default agent when none is chosen, so that agent without a version
        // (the `None`) counts as no choice.
        if choices.agents == [AgentChoice::One(AgentName::default(), None)] {
            choices.agents.clear();
        }
        Ok(())
    }

    fn parse_repeat_count(&self) -> Result<usize, SettingsFormError> {
        match self.repeat_input.text().trim().parse() {
            Ok(count @ 1..=MAX_REPEATS) => Ok(count),
            _ => Err(SettingsFormError {
                field: SettingsFormField::Repeat,
                message: format!("give a number from 1 to {MAX_REPEATS}"),
            }),
        }
    }
}
