//! Walks Beacon's `--help`, and runs each command that it leads to: as it is, with `--json`, and with
//! each of its other flags. A command that changes a file is run again, and then undone.

use std::collections::BTreeMap;

use super::help_text::{CommandFlag, CommandHelp};
use super::session::SnapshotSession;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::format::scenario::snapshot::{NameFilter, SnapshotCase, SnapshotSettings, SnapshotStep};

/// The most words of a command. It ends the walk if a build prints the same help for any command.
const MAX_COMMAND_WORDS: usize = 6;

const JSON_FLAG: &str = "json";

/// The help of each command, by the command's words without `beacon`.
type CommandTree = BTreeMap<String, CommandHelp>;

pub(super) async fn record_commands(
    session: &mut SnapshotSession<'_>,
    filter: &NameFilter,
) -> Result<()> {
    let cases = plan_each_command(session, filter, |planner, command, help| {
        planner.cases_of(command, help)
    })
    .await?;
    session.record(cases).await?;
    Ok(())
}

/// Returns a case of one step for each command, and for each of its switches, for a search to start from.
pub(super) async fn example_cases(
    session: &mut SnapshotSession<'_>,
    filter: &NameFilter,
) -> Result<Vec<SnapshotCase>> {
    plan_each_command(session, filter, |planner, command, help| {
        planner.examples_of(command, help)
    })
    .await
}

async fn plan_each_command(
    session: &mut SnapshotSession<'_>,
    filter: &NameFilter,
    cases_of: fn(&CommandPlanner<'_>, &str, &CommandHelp) -> Vec<SnapshotCase>,
) -> Result<Vec<SnapshotCase>> {
    let tree = walk_help(session, filter).await?;
    let planner = CommandPlanner {
        settings: &session.inputs.settings,
        tree: &tree,
    };
    let mut cases = Vec::new();
    for (command, help) in &tree {
        if help.is_runnable && filter.includes(command) {
            cases.extend(cases_of(&planner, command, help));
        }
    }
    Ok(cases)
}

/// Reads the help of every command. It is recorded for those that `filter` includes.
async fn walk_help(session: &mut SnapshotSession<'_>, filter: &NameFilter) -> Result<CommandTree> {
    let mut tree = CommandTree::new();
    let mut unread = session.inputs.settings.commands.hidden.clone();
    unread.push(String::new());
    while !unread.is_empty() {
        let commands = std::mem::take(&mut unread);
        let cases = commands.iter().map(|command| {
            let line = join_words([command.as_str(), "--help"]);
            SnapshotCase {
                name: format!("`beacon {line}`"),
                steps: vec![SnapshotStep::beacon_command(line)],
                ..SnapshotCase::default()
            }
        });
        let tried_cases = session.try_cases(cases.collect(), false).await?;
        for (command, tried) in commands.into_iter().zip(tried_cases) {
            let results = tried.recorded.results.iter();
            let help = CommandHelp::parse(
                &results
                    .map(|result| result.stdout.as_str())
                    .collect::<String>(),
            );
            if command.split(' ').count() < MAX_COMMAND_WORDS {
                let names = help.subcommands.iter();
                unread.extend(names.map(|name| join_words([command.as_str(), name])));
            }
            if filter.includes(&command) {
                session.recorded.push(tried.recorded);
            }
            tree.insert(command, help);
        }
    }
    Ok(tree)
}

fn join_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words = words.into_iter().filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ")
}

/// A flag with a value, as it is typed.
struct FlagUse<'a> {
    name: &'a str,
    text: String,
    /// Whether the value is a guess, which the command may be right to refuse.
    is_guess: bool,
}

impl<'a> FlagUse<'a> {
    fn switch(name: &'a str, is_on: bool) -> Self {
        let value = if is_on { "" } else { "=false" };
        Self {
            name,
            text: format!("--{name}{value}"),
            is_guess: false,
        }
    }
}

/// Makes the cases of commands.
struct CommandPlanner<'a> {
    settings: &'a SnapshotSettings,
    tree: &'a CommandTree,
}

impl CommandPlanner<'_> {
    fn cases_of(&self, command: &str, help: &CommandHelp) -> Vec<SnapshotCase> {
        let json_flag = FlagUse::switch(JSON_FLAG, true);
        let mut formats = vec![None];
        formats.extend(help.has_flag(JSON_FLAG).then_some(Some(&json_flag)));
        let flag_uses: Vec<FlagUse<'_>> = help
            .flags
            .iter()
            .flat_map(|flag| self.uses_of(flag))
            .collect();
        let used_home = &self.settings.commands.home;

        let mut cases = Vec::new();
        for format in formats {
            let plain = Vec::from_iter(format);
            cases.push(self.case_of(command, &plain, &None));
            cases.push(self.case_of(command, &plain, used_home));
            if self.settings.commands.troubled_home.is_some() {
                cases.push(SnapshotCase {
                    may_fail: true,
                    ..self.case_of(command, &plain, &self.settings.commands.troubled_home)
                });
            }
            // A flag with a value is tried in one format only, since there are many of those.
            let is_last_format = format.is_some() || !help.has_flag(JSON_FLAG);
            for flag_use in flag_uses
                .iter()
                .filter(|flag| is_last_format || !flag.text.contains(' '))
            {
                let flags = [vec![flag_use], plain.clone()].concat();
                cases.push(self.case_of(command, &flags, used_home));
            }
        }
        // Flags that share their first word, such as an address and its token, may work only together.
        let mut families: BTreeMap<&str, Vec<&FlagUse<'_>>> = BTreeMap::new();
        for flag_use in &flag_uses {
            if let Some((first_word, _)) = flag_use.name.split_once('-') {
                families.entry(first_word).or_default().push(flag_use);
            }
        }
        for flags in families.values().filter(|flags| flags.len() > 1) {
            cases.push(self.case_of(command, flags, used_home));
        }
        // Without its arguments, a command shows how it refuses.
        if !self.arguments_of(command).is_empty() {
            cases.push(SnapshotCase {
                name: format!("`beacon {command}` without arguments"),
                may_fail: true,
                steps: vec![server_step(command.to_owned())],
                ..SnapshotCase::default()
            });
        }
        cases
    }

    fn examples_of(&self, command: &str, help: &CommandHelp) -> Vec<SnapshotCase> {
        let json_flag = FlagUse::switch(JSON_FLAG, true);
        let plain = Vec::from_iter(help.has_flag(JSON_FLAG).then_some(&json_flag));
        let switches = help.flags.iter().filter(|flag| flag.value_type.is_none());
        let switch_uses: Vec<FlagUse<'_>> = switches.flat_map(|flag| self.uses_of(flag)).collect();

        let mut cases = Vec::new();
        for switch in [None].into_iter().chain(switch_uses.iter().map(Some)) {
            let flags = [Vec::from_iter(switch), plain.clone()].concat();
            let mut case = self.case_of(command, &flags, &self.settings.commands.home);
            case.steps.truncate(1);
            cases.push(case);
        }
        cases
    }

    fn uses_of<'f>(&self, flag: &'f CommandFlag) -> Vec<FlagUse<'f>> {
        let name = flag.name.as_str();
        if name == JSON_FLAG || self.settings.commands.skipped_flags.contains(&flag.name) {
            return Vec::new();
        }
        let Some(value_type) = &flag.value_type else {
            return vec![FlagUse::switch(name, !flag.is_on_by_default)];
        };
        let mut uses = Vec::new();
        for value in self.settings.values_for(name, value_type) {
            uses.push(FlagUse {
                name,
                text: format!("--{name} {}", shell_quote(value)),
                is_guess: !self.settings.is_usual_value(name, value),
            });
        }
        uses
    }

    /// Returns the arguments from the settings, or else a value for each name in the usage line.
    fn arguments_of(&self, command: &str) -> String {
        if let Some(arguments) = self.settings.commands.arguments.get(command) {
            return arguments.clone();
        }
        let names = self
            .tree
            .get(command)
            .into_iter()
            .flat_map(|help| &help.argument_names);
        let values = names.filter_map(|name| self.settings.values_for(name, "string").first());
        Vec::from_iter(values.map(|value| shell_quote(value))).join(" ")
    }

    /// The flags come after the usual arguments, so that they win, but before a `--` among those.
    fn command_line(&self, command: &str, flags: &[&FlagUse<'_>]) -> String {
        let arguments = format!(" {}", self.arguments_of(command));
        let (own_arguments, passed_on) =
            arguments.split_at(arguments.find(" -- ").unwrap_or(arguments.len()));
        let mut words = vec![command, own_arguments.trim()];
        words.extend(flags.iter().map(|flag| flag.text.as_str()));
        words.push(passed_on.trim());
        join_words(words)
    }

    fn case_of(
        &self,
        command: &str,
        flags: &[&FlagUse<'_>],
        home: &Option<String>,
    ) -> SnapshotCase {
        let line = self.command_line(command, flags);
        let mut steps = vec![server_step(line.clone())];
        for later_line in [Some(line), self.undo_line(command, flags)]
            .into_iter()
            .flatten()
        {
            steps.push(SnapshotStep {
                only_after_change: true,
                ..server_step(later_line)
            });
        }
        SnapshotCase {
            name: format!("`{}`", join_words(["beacon", command])),
            home: home.clone(),
            may_fail: flags.iter().any(|flag| flag.is_guess),
            steps,
            ..SnapshotCase::default()
        }
    }

    /// Returns the command that undoes this one, with those of the flags that it has too.
    fn undo_line(&self, command: &str, flags: &[&FlagUse<'_>]) -> Option<String> {
        let (parent, last_word) = command.rsplit_once(' ').unwrap_or(("", command));
        let undo_command = join_words([parent, self.settings.commands.undo.get(last_word)?]);
        let undo_help = self.tree.get(&undo_command)?;
        let mut shared_flags = flags.to_vec();
        shared_flags.retain(|flag| undo_help.has_flag(flag.name));
        Some(self.command_line(&undo_command, &shared_flags))
    }
}

/// Any command that is discovered may turn out to be a server, which must not count as a hang.
pub(super) fn server_step(command_line: String) -> SnapshotStep {
    SnapshotStep {
        background: true,
        ..SnapshotStep::beacon_command(command_line)
    }
}
