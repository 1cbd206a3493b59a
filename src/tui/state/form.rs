//! The choices of a run, while the user changes them.

use clap::ValueEnum;
use crossterm::event::KeyCode;

use super::Field;
use crate::agent::{AgentChoice, AgentName};
use crate::beacon::origin::BeaconChoice;
use crate::engine::settings::choices::Choices;
use crate::format::record::Via;
use crate::guest::provider::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::Key;

pub const MOST_REPEATS: usize = 500;

/// One row of the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Choice {
    Provider,
    Model,
    Beacon,
    Agent,
    #[strum(serialize = "Path")]
    Via,
    Repeat,
}

impl Choice {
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
pub struct Form {
    pub at: Choice,
    pub provider: Option<ProviderKind>,
    pub model: ModelKind,
    /// None leaves each scenario its own.
    pub via: Vec<Via>,
    beacon: Field,
    agent: Field,
    repeat: Field,
    pub complaint: Option<String>,
}

/// The value before or after `value`, going round at the ends.
pub fn turned<T: Copy + PartialEq>(values: &[T], value: T, forward: bool) -> T {
    let at = values.iter().position(|one| *one == value).unwrap_or(0);
    values[(at + if forward { 1 } else { values.len() - 1 }) % values.len()]
}

impl Form {
    pub const PATHS: [&[Via]; 5] = [&[], &[Via::Ci], &[Via::User], &[Via::System], &Via::ALL];

    pub fn new(choices: &Choices, repeat: usize) -> Self {
        let mut agents: Vec<String> = choices.agents.iter().map(ToString::to_string).collect();
        agents.extend(agents.is_empty().then(|| AgentName::default().to_string()));
        agents.extend(choices.agent_versions.iter().map(ToString::to_string));
        Self {
            at: Choice::Provider,
            provider: choices.provider(),
            model: choices.model(),
            via: choices.paths(),
            beacon: Field::new(
                choices
                    .beacon
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            ),
            agent: Field::new(agents.join(" ")),
            repeat: Field::new(repeat.to_string()),
            complaint: None,
        }
    }

    /// `None` leaves it to this machine.
    pub fn providers() -> Vec<Option<ProviderKind>> {
        [None]
            .into_iter()
            .chain(ProviderKind::value_variants().iter().copied().map(Some))
            .collect()
    }

    pub fn field(&self, choice: Choice) -> Option<&Field> {
        match choice {
            Choice::Provider | Choice::Model | Choice::Via => None,
            Choice::Beacon => Some(&self.beacon),
            Choice::Agent => Some(&self.agent),
            Choice::Repeat => Some(&self.repeat),
        }
    }

    pub fn field_mut(&mut self) -> Option<&mut Field> {
        match self.at {
            Choice::Provider | Choice::Model | Choice::Via => None,
            Choice::Beacon => Some(&mut self.beacon),
            Choice::Agent => Some(&mut self.agent),
            Choice::Repeat => Some(&mut self.repeat),
        }
    }

    pub fn turn(&mut self, forward: bool) {
        match (self.at, self.field_mut()) {
            (_, Some(field)) => field.press(Key::Named(if forward {
                KeyCode::Right
            } else {
                KeyCode::Left
            })),
            (Choice::Model, None) => {
                self.model = turned(ModelKind::value_variants(), self.model, forward)
            }
            (Choice::Via, None) => self.via = turned(&Self::PATHS, &self.via, forward).to_vec(),
            (_, None) => self.provider = turned(&Self::providers(), self.provider, forward),
        }
    }

    /// The new choices and the repeat count, or the choice that is wrong and why.
    pub fn read(&self, old: &Choices) -> Result<(Choices, usize), (Choice, String)> {
        // A version that stands alone is the default agent's.
        let words = self
            .agent
            .text()
            .split([' ', ','])
            .filter(|word| !word.is_empty());
        let (agents, versions): (Vec<&str>, Vec<&str>) =
            words.partition(|word| word.starts_with(char::is_alphabetic));
        let about_agent = |complaint| (Choice::Agent, complaint);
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
            .filter(|times| (1..=MOST_REPEATS).contains(times));
        let beacon = Some(self.beacon.text().trim()).filter(|text| !text.is_empty());
        let choices = Choices {
            provider: self.provider,
            model: Some(self.model),
            via: self.via.clone(),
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
            .check_model()
            .map_err(|problem| (Choice::Model, problem.what))?;
        Ok((
            choices,
            repeat.ok_or((
                Choice::Repeat,
                format!("give a number from 1 to {MOST_REPEATS}"),
            ))?,
        ))
    }
}
