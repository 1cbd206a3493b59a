//! Making a session from a seed.

use fastrand::Rng;

use super::session::{Deed, Ending, Move, PLAIN_TOOL, Session, Work};
use super::wording::{FileName, Text, one_in, pick};
use crate::agent::AgentName;
use crate::format::record::Via;
use crate::format::record::user::Answer;
use crate::format::scenario::Feature;

const TOOLS: [&str; 4] = [PLAIN_TOOL, "read_file", "run-command", "Search2"];

/// What one session is made with.
struct Generator {
    rng: Rng,
    agent: AgentName,
    /// A session with questions starts its agent in another way, so most have none.
    asks: bool,
    files: Vec<FileName>,
}

impl Session {
    /// The same seed, number and agent always give the same session, which that agent can play.
    pub fn generate(seed: u64, number: u64, agent: AgentName, via: Option<Via>) -> Self {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let asks = one_in(&mut rng, 3) && agent.lack_of(Feature::Answer).is_none();
        let (prompt, steps) = (Text::generate(&mut rng), rng.u32(4..10));
        let mut generator = Generator {
            rng,
            agent,
            asks,
            files: Vec::new(),
        };
        Self {
            agent,
            via,
            prompt,
            moves: (0..steps).map(|_| generator.next_move()).collect(),
        }
    }
}

impl Generator {
    fn can(&self, feature: Feature) -> bool {
        self.agent.lack_of(feature).is_none()
    }

    fn text(&mut self) -> Text {
        Text::generate(&mut self.rng)
    }

    fn next_move(&mut self) -> Move {
        match self.rng.u32(..40) {
            0..6 => Move::Together(self.deeds(2..5)),
            6..9 if self.can(Feature::Subagent) => Move::Subagent(self.deeds(1..3)),
            9 => Move::Think(self.text()),
            10..13 if self.can(Feature::User) => Move::Prompt(self.text()),
            13 => Move::Resume(self.text()),
            _ => Move::Alone(self.deed()),
        }
    }

    fn deeds(&mut self, how_many: std::ops::Range<u32>) -> Vec<Deed> {
        (0..self.rng.u32(how_many)).map(|_| self.deed()).collect()
    }

    fn deed(&mut self) -> Deed {
        let work = match self.rng.u32(..20) {
            0..3 if self.can(Feature::Read) => Work::Read(self.file()),
            3 if self.can(Feature::Read) => Work::ReadAbsent(self.file()),
            4..7 => Work::Write(self.file(), self.text()),
            7..9 => Work::Edit(self.file(), self.text()),
            9..11 => Work::Mcp(pick(&mut self.rng, &TOOLS), self.text()),
            11..13 => Work::Shell(
                Ending::Fails(pick(&mut self.rng, &[1, 2, 127, 255])),
                self.text(),
            ),
            13..16 => Work::Shell(Ending::Prints, self.text()),
            _ => Work::Shell(Ending::Quiet, self.text()),
        };
        // An agent asks about no call that it has refused, and it may refuse one on a file.
        let is_asked = self.asks && work.file().is_none() && one_in(&mut self.rng, 3);
        let answer = is_asked.then(|| pick(&mut self.rng, &[Answer::Allow, Answer::Deny]));
        Deed {
            work,
            times: if one_in(&mut self.rng, 8) {
                self.rng.u32(2..4)
            } else {
                1
            },
            answer,
        }
    }

    fn file(&mut self) -> FileName {
        match self.files.last().filter(|_| one_in(&mut self.rng, 3)) {
            Some(last) => last.clone(),
            None => self
                .files
                .push_mut(FileName::generate(&mut self.rng))
                .clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Fitness;
    use crate::format::scenario::{Action, Entry};

    #[test]
    fn every_session_and_every_smaller_one_is_valid_and_its_commands_are_builtins_with_one_word() {
        for (agent, number) in
            AgentName::all().flat_map(|agent| (0..40).map(move |number| (agent, number)))
        {
            let session = Session::generate(7, number, agent, None);
            assert_eq!(session, Session::generate(7, number, agent, None));
            assert_ne!(session, Session::generate(8, number, agent, None));
            for session in session.smaller().into_iter().step_by(7).chain([session]) {
                let scenario = Entry::generated(&session.scenario("a")).unwrap().scenario;
                assert_eq!(agent.fitness(&scenario), Fitness::Fits);
                for call in scenario.calls() {
                    let Action::Shell(command) = &call.action else {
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
        let fails = |session: &Session| session.traits().contains("shell: 512 bytes");
        let mut session = (0..)
            .map(|number| Session::generate(1, number, AgentName::default(), None))
            .find(fails)
            .unwrap();
        while let Some(smaller) = session.smaller().into_iter().find(fails) {
            session = smaller;
        }
        assert_eq!(
            Vec::from_iter(session.traits()),
            [
                "shell",
                "shell: 128 bytes",
                "shell: 256 bytes",
                "shell: 512 bytes"
            ]
        );
        assert_eq!(session.steps(), 1);
    }
}
