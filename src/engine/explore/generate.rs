//! Generates a random agent session from a seed.
//!
//! Users reproduce a failure by its seed, so the order of the random draws here must not change.

use std::ops::Range;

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

const MCP_TOOL_NAMES: [&str; 4] = [DEFAULT_MCP_TOOL, "read_file", "run-command", "Search2"];
const FAILURE_EXIT_CODES: [u8; 4] = [1, 2, 127, 255];
const PERMISSION_ANSWERS: [PermissionAnswer; 2] = [PermissionAnswer::Allow, PermissionAnswer::Deny];

const STEPS_PER_SESSION: Range<u32> = 4..10;
const CALLS_PER_PARALLEL_STEP: Range<u32> = 2..5;
const CALLS_PER_SUBAGENT: Range<u32> = 1..3;
const REPEAT_COUNTS: Range<u32> = 2..4;

impl GeneratedSession {
    /// Generates session `number` of the series that `seed` defines, using only steps that `agent`
    /// supports. The same seed, number and agent always produce the same session.
    pub fn generate(
        seed: u64,
        number: u64,
        agent: AgentName,
        mode: Option<CollectionMode>,
    ) -> Self {
        // The seed is scrambled before it is combined with the number. Otherwise nearby seeds would
        // share sessions: `1 ^ 2` equals `2 ^ 1`.
        let session_seed = Rng::with_seed(seed).u64(..) ^ number;
        let mut generator = SessionGenerator::new(Rng::with_seed(session_seed).fork(), agent);

        let prompt = generator.generate_text();
        let step_count = generator.rng.u32(STEPS_PER_SESSION);
        let steps = (0..step_count).map(|_| generator.generate_step()).collect();
        Self {
            agent,
            mode,
            prompt,
            steps,
        }
    }
}

/// The state kept while one session is generated.
struct SessionGenerator {
    rng: Rng,
    agent: AgentName,
    /// Whether tool calls in this session may ask the user for permission. That changes how the
    /// agent is started, so most sessions have no such calls.
    can_ask_permission: bool,
    /// The most recently generated path, which a later call may use again.
    last_file: Option<GeneratedFilePath>,
}

impl SessionGenerator {
    fn new(mut rng: Rng, agent: AgentName) -> Self {
        let wants_to_ask = one_in(&mut rng, 3);
        Self {
            rng,
            agent,
            can_ask_permission: wants_to_ask
                && agent.unsupported_reason(AgentFeature::Answer).is_none(),
            last_file: None,
        }
    }

    fn is_supported(&self, feature: AgentFeature) -> bool {
        self.agent.unsupported_reason(feature).is_none()
    }

    fn generate_step(&mut self) -> GeneratedStep {
        // The width of each range is the weight of that kind of step. A kind that the agent does
        // not support becomes a single call.
        match self.rng.u32(..40) {
            0..6 => GeneratedStep::Parallel(self.generate_calls(CALLS_PER_PARALLEL_STEP)),
            6..9 if self.is_supported(AgentFeature::Subagent) => {
                GeneratedStep::Subagent(self.generate_calls(CALLS_PER_SUBAGENT))
            }
            9 => GeneratedStep::Think(self.generate_text()),
            10..13 if self.is_supported(AgentFeature::User) => {
                GeneratedStep::Prompt(self.generate_text())
            }
            13 if self.is_supported(AgentFeature::Resume) => {
                GeneratedStep::Resume(self.generate_text())
            }
            _ => GeneratedStep::Single(self.generate_call()),
        }
    }

    fn generate_calls(&mut self, count_range: Range<u32>) -> Vec<GeneratedCall> {
        let count = self.rng.u32(count_range);
        (0..count).map(|_| self.generate_call()).collect()
    }

    fn generate_call(&mut self) -> GeneratedCall {
        let action = self.generate_action();

        // Calls on files get no permission answer. An agent may refuse such a call by itself, and
        // would then never ask the user about it.
        let can_be_asked_about = self.can_ask_permission && action.file().is_none();
        let answer = if can_be_asked_about && one_in(&mut self.rng, 3) {
            Some(pick(&mut self.rng, &PERMISSION_ANSWERS))
        } else {
            None
        };
        let repeat_count = if one_in(&mut self.rng, 8) {
            self.rng.u32(REPEAT_COUNTS)
        } else {
            1
        };
        GeneratedCall {
            action,
            repeat_count,
            answer,
        }
    }

    fn generate_action(&mut self) -> GeneratedAction {
        let can_read = self.is_supported(AgentFeature::Read);
        let can_write = self.is_supported(AgentFeature::Write);
        let can_edit = self.is_supported(AgentFeature::Edit);
        // The width of each range is the weight of that kind of action. One that the agent has no
        // tool for becomes a quiet shell command.
        match self.rng.u32(..20) {
            0..3 if can_read => GeneratedAction::Read(self.choose_file()),
            3 if can_read => GeneratedAction::ReadMissing(self.choose_file()),
            4..7 if can_write => GeneratedAction::Write(self.choose_file(), self.generate_text()),
            7..9 if can_edit => GeneratedAction::Edit(self.choose_file(), self.generate_text()),
            9..11 if self.is_supported(AgentFeature::Mcp) => {
                let tool = pick(&mut self.rng, &MCP_TOOL_NAMES);
                GeneratedAction::Mcp(tool, self.generate_text())
            }
            11..13 => {
                let exit_code = pick(&mut self.rng, &FAILURE_EXIT_CODES);
                let behavior = GeneratedShellBehavior::Fails(exit_code);
                GeneratedAction::Shell(behavior, self.generate_text())
            }
            13..16 => GeneratedAction::Shell(GeneratedShellBehavior::Prints, self.generate_text()),
            _ => GeneratedAction::Shell(GeneratedShellBehavior::Quiet, self.generate_text()),
        }
    }

    fn generate_text(&mut self) -> GeneratedText {
        GeneratedText::generate(&mut self.rng)
    }

    /// Returns a new path or, sometimes, the previous one, so that several calls touch one file.
    fn choose_file(&mut self) -> GeneratedFilePath {
        if let Some(last_file) = &self.last_file
            && one_in(&mut self.rng, 3)
        {
            return last_file.clone();
        }
        let file = GeneratedFilePath::generate(&mut self.rng);
        self.last_file = Some(file.clone());
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::ScenarioCompatibility;
    use crate::format::scenario::{ScenarioEntry, ScriptAction};

    /// Asserts that the session is a valid scenario which its agent supports, and that each of its
    /// commands is a shell builtin with a single variable word.
    fn assert_valid_and_harmless(session: &GeneratedSession) {
        let document = session.to_scenario_document("a");
        let scenario = ScenarioEntry::from_generated(&document).unwrap().scenario;
        assert_eq!(
            session.agent.compatibility_with(&scenario),
            ScenarioCompatibility::Compatible
        );

        for call in scenario.calls() {
            let ScriptAction::Shell(command) = &call.action else {
                continue;
            };
            let words = shlex::split(command).unwrap();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let is_harmless = matches!(
                words[..],
                ["true", _] | ["printf", "%s\\n", _] | ["true", _, "(exit", _]
            );
            assert!(is_harmless, "{command}");
        }
    }

    #[test]
    fn sessions_depend_only_on_the_seed_and_stay_valid_and_harmless_when_shrunk() {
        for agent in AgentName::all() {
            for number in 0..40 {
                let session = GeneratedSession::generate(7, number, agent, None);
                assert_eq!(session, GeneratedSession::generate(7, number, agent, None));
                assert_ne!(session, GeneratedSession::generate(8, number, agent, None));

                assert_valid_and_harmless(&session);
                // A sample of the candidates keeps the test fast.
                for candidate in session.shrink_candidates().iter().step_by(7) {
                    assert_valid_and_harmless(candidate);
                }
            }
        }
    }

    #[test]
    fn shrinking_ends_with_only_the_step_that_causes_the_failure() {
        let is_failing =
            |session: &GeneratedSession| session.feature_labels().contains("shell: 512 bytes");
        let mut session = (0..)
            .map(|number| GeneratedSession::generate(1, number, AgentName::default(), None))
            .find(is_failing)
            .unwrap();

        while let Some(smaller) = session.shrink_candidates().into_iter().find(is_failing) {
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
