//! Making a session from a seed.

use fastrand::Rng;

use super::edge_values::{GeneratedFilePath, GeneratedText, one_in, pick};
use super::session::{
    DEFAULT_MCP_TOOL, GeneratedAction, GeneratedCall, GeneratedSession, GeneratedShellBehavior,
    GeneratedStep,
};
use crate::agent::AgentName;
use crate::format::record::CollectionMode;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::scenario::AgentFeature;

const TOOLS: [&str; 4] = [DEFAULT_MCP_TOOL, "read_file", "run-command", "Search2"];

/// What one session is made with.
struct SessionGenerator {
    rng: Rng,
    agent: AgentName,
    /// A session with questions starts its agent in another way, so most have none.
    asks: bool,
    files: Vec<GeneratedFilePath>,
}

impl GeneratedSession {
    /// The same seed, number and agent always give the same session, which that agent can play.
    pub fn generate(seed: u64, number: u64, agent: AgentName, via: Option<CollectionMode>) -> Self {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let asks = one_in(&mut rng, 3) && agent.unsupported_reason(AgentFeature::Answer).is_none();
        let (prompt, steps) = (GeneratedText::generate(&mut rng), rng.u32(4..10));
        let mut generator = SessionGenerator {
            rng,
            agent,
            asks,
            files: Vec::new(),
        };
        Self {
            agent,
            mode: via,
            prompt,
            steps: (0..steps).map(|_| generator.next_move()).collect(),
        }
    }
}

impl SessionGenerator {
    fn can(&self, feature: AgentFeature) -> bool {
        self.agent.unsupported_reason(feature).is_none()
    }

    fn text(&mut self) -> GeneratedText {
        GeneratedText::generate(&mut self.rng)
    }

    fn next_move(&mut self) -> GeneratedStep {
        match self.rng.u32(..40) {
            0..6 => GeneratedStep::Parallel(self.deeds(2..5)),
            6..9 if self.can(AgentFeature::Subagent) => GeneratedStep::Subagent(self.deeds(1..3)),
            9 => GeneratedStep::Think(self.text()),
            10..13 if self.can(AgentFeature::User) => GeneratedStep::Prompt(self.text()),
            13 => GeneratedStep::Resume(self.text()),
            _ => GeneratedStep::Single(self.deed()),
        }
    }

    fn deeds(&mut self, how_many: std::ops::Range<u32>) -> Vec<GeneratedCall> {
        (0..self.rng.u32(how_many)).map(|_| self.deed()).collect()
    }

    fn deed(&mut self) -> GeneratedCall {
        let work = match self.rng.u32(..20) {
            0..3 if self.can(AgentFeature::Read) => GeneratedAction::Read(self.file()),
            3 if self.can(AgentFeature::Read) => GeneratedAction::ReadMissing(self.file()),
            4..7 => GeneratedAction::Write(self.file(), self.text()),
            7..9 => GeneratedAction::Edit(self.file(), self.text()),
            9..11 => GeneratedAction::Mcp(pick(&mut self.rng, &TOOLS), self.text()),
            11..13 => GeneratedAction::Shell(
                GeneratedShellBehavior::Fails(pick(&mut self.rng, &[1, 2, 127, 255])),
                self.text(),
            ),
            13..16 => GeneratedAction::Shell(GeneratedShellBehavior::Prints, self.text()),
            _ => GeneratedAction::Shell(GeneratedShellBehavior::Quiet, self.text()),
        };
        // An agent asks about no call that it has refused, and it may refuse one on a file.
        let is_asked = self.asks && work.file().is_none() && one_in(&mut self.rng, 3);
        let answer = is_asked.then(|| {
            pick(
                &mut self.rng,
                &[PermissionAnswer::Allow, PermissionAnswer::Deny],
            )
        });
        GeneratedCall {
            action: work,
            repeat_count: if one_in(&mut self.rng, 8) {
                self.rng.u32(2..4)
            } else {
                1
            },
            answer,
        }
    }

    fn file(&mut self) -> GeneratedFilePath {
        match self.files.last().filter(|_| one_in(&mut self.rng, 3)) {
            Some(last) => last.clone(),
            None => self
                .files
                .push_mut(GeneratedFilePath::generate(&mut self.rng))
                .clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::ScenarioCompatibility;
    use crate::format::scenario::{ScenarioEntry, ScriptAction};

    #[test]
    fn every_session_and_every_smaller_one_is_valid_and_its_commands_are_builtins_with_one_word() {
        for (agent, number) in
            AgentName::all().flat_map(|agent| (0..40).map(move |number| (agent, number)))
        {
            let session = GeneratedSession::generate(7, number, agent, None);
            assert_eq!(session, GeneratedSession::generate(7, number, agent, None));
            assert_ne!(session, GeneratedSession::generate(8, number, agent, None));
            for session in session
                .shrink_candidates()
                .into_iter()
                .step_by(7)
                .chain([session])
            {
                let scenario = ScenarioEntry::from_generated(&session.to_scenario_document("a"))
                    .unwrap()
                    .scenario;
                assert_eq!(
                    agent.compatibility_with(&scenario),
                    ScenarioCompatibility::Compatible
                );
                for call in scenario.calls() {
                    let ScriptAction::Shell(command) = &call.action else {
                        continue;
                    };
                    let words = shlex::split(command).unwrap();
                    let words: Vec<&str> = words.iter().map(String::as_str).collect();
                    assert!(
                        matches!(
                            words[..],
                            ["true", _] | ["printf", "%s\\n", _] | ["true", _, "(exit", _]
                        ),
                        "{command}"
                    );
                }
            }
        }
    }

    #[test]
    fn shrinking_ends_at_the_one_step_that_matters() {
        let fails =
            |session: &GeneratedSession| session.feature_labels().contains("shell: 512 bytes");
        let mut session = (0..)
            .map(|number| GeneratedSession::generate(1, number, AgentName::default(), None))
            .find(fails)
            .unwrap();
        while let Some(smaller) = session.shrink_candidates().into_iter().find(fails) {
            session = smaller;
        }
        assert_eq!(
            Vec::from_iter(session.feature_labels()),
            [
                "shell",
                "shell: 128 bytes",
                "shell: 256 bytes",
                "shell: 512 bytes"
            ]
        );
        assert_eq!(session.step_count(), 1);
    }
}
