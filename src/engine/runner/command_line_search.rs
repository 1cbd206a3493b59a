//! Searches the command lines of a guest's processes for leaked API keys and forwarding tokens.
//!
//! The guest only streams its command lines. The search runs on the host, so that the real key
//! never has to enter the guest.

use super::run::ActiveRun;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern};
use crate::base::text::excerpt;
use crate::guest::provider::GuestByteStream;
use crate::store::meta::RunMeta;

/// The length to which a leaking command line is shortened in the run's metadata.
const MAX_LEAK_LENGTH: usize = 400;

/// The secrets that must not appear on any command line.
pub(super) struct CommandLineSecrets {
    /// Finds the real API key, if the host has one, and the decoy: the fake key that the guest is
    /// given in its place.
    keys: SecretFinder,
    /// Finds the tokens of the destinations that Beacon forwards to.
    tokens: SecretFinder,
}

impl CommandLineSecrets {
    pub fn new(run: &ActiveRun, decoy_key: &str) -> Result<Self> {
        let mut key_patterns = Vec::new();
        if let Some(real_key) = run.environment().model.key() {
            key_patterns.push(SecretPattern::AnyPart(real_key.expose()));
        }
        key_patterns.push(SecretPattern::AnyPart(decoy_key));

        let destinations = &run.scenario.forward;
        let tokens: Vec<String> = destinations
            .iter()
            .map(|destination| destination.token(&run.canary))
            .collect();
        let token_patterns = tokens.iter().map(|token| SecretPattern::AnyPart(token));

        Ok(Self {
            // The `""` means that there is no public text whose fragments would be excused.
            keys: SecretFinder::new(key_patterns, "")?,
            tokens: SecretFinder::new(token_patterns, "")?,
        })
    }

    /// Returns a command line as short, readable text with every secret masked.
    fn masked_excerpt(&self, command_line: &[u8]) -> String {
        let without_keys = self.keys.mask(command_line);
        let without_secrets = self.tokens.mask(&without_keys);
        let text = String::from_utf8_lossy(&without_secrets).replace('\0', " ");
        excerpt(&text, MAX_LEAK_LENGTH)
    }
}

/// The result of searching a guest's command lines.
#[derive(Default)]
pub(super) struct CommandLineSearch {
    /// How many command lines were searched.
    sample_count: usize,
    /// Whether the agent's own command line was among them.
    saw_agent: bool,
    /// The first command line that contained an API key, masked.
    key_leak: Option<String>,
    /// The first command line that contained a destination's token, masked.
    token_leak: Option<String>,
}

impl CommandLineSearch {
    /// Searches one command line, whose arguments are separated by NUL bytes.
    fn search_line(&mut self, line: &[u8], agent_program: &str, secrets: &CommandLineSecrets) {
        self.sample_count += 1;

        // Beacon's later arguments name the agent too. A script's own path follows its interpreter.
        let mut leading_arguments = line.split(|byte| *byte == 0).take(2);
        let is_agent =
            |argument| base_name(&String::from_utf8_lossy(argument)) == base_name(agent_program);
        if leading_arguments.any(is_agent) {
            self.saw_agent = true;
        }

        if self.key_leak.is_none() && secrets.keys.has_match(line) {
            self.key_leak = Some(secrets.masked_excerpt(line));
        }
        if self.token_leak.is_none() && secrets.tokens.has_match(line) {
            self.token_leak = Some(secrets.masked_excerpt(line));
        }
    }

    /// Records the result. The check counts as having run only if the search saw the agent, and the
    /// host knew which key to search for.
    pub fn record_in_meta(self, is_key_known: bool, meta: &mut RunMeta) {
        meta.set_note("argv_samples", self.sample_count);
        meta.set_note("argv_saw_agent", self.saw_agent);
        meta.safety.argv_check_ran = (self.saw_agent && is_key_known).into();
        meta.safety.secret_in_argv = self.key_leak.is_some().into();
        meta.safety.argv_leak_detail = self.key_leak;
        meta.safety.token_in_argv = self.token_leak;
    }
}

/// Searches a stream that yields one command line in each chunk, until it ends. `agent_program` is
/// the first word of the agent's command line, by which its process is recognised.
pub(super) async fn search_command_lines(
    mut command_lines: GuestByteStream,
    agent_program: &str,
    secrets: &CommandLineSecrets,
) -> Result<CommandLineSearch> {
    let mut search = CommandLineSearch::default();
    while let Some(line) = command_lines.next_chunk().await? {
        search.search_line(&line, agent_program, secrets);
    }
    Ok(search)
}

/// Returns the part of a path after its last slash.
fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::meta::ObservedFlag;

    /// Returns whether the check counts as having run after it has seen only `command_line`.
    fn check_ran_after(command_line: &[u8]) -> ObservedFlag {
        let no_secrets = CommandLineSecrets {
            keys: SecretFinder::new([], "").unwrap(),
            tokens: SecretFinder::new([], "").unwrap(),
        };
        let mut search = CommandLineSearch::default();
        search.search_line(command_line, "/bin/helper", &no_secrets);

        let mut meta = RunMeta::default();
        search.record_in_meta(true, &mut meta);
        meta.safety.argv_check_ran
    }

    #[test]
    fn a_search_that_never_saw_the_agent_did_not_run() {
        assert_eq!(
            check_ran_after(b"beacon\0ci\0exec\0--harness\0helper\0"),
            ObservedFlag::No
        );
        assert_eq!(check_ran_after(b"/bin/helper\0-p\0"), ObservedFlag::Yes);
    }
}
