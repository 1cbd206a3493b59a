//! Whether the agent's settings stay the user's: nothing of theirs is lost, and a second install adds nothing.

use std::collections::BTreeMap;

use serde_json::Value;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::base::text::pluralize;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::record::json::array_items;
use crate::format::scenario::{InstallSettings, JudgeRule};

pub fn check(plan: &InstallSettings, all: &[JudgedCommand<'_>], ledger: &mut ComparisonLedger<'_>) {
    let changes = all.iter().filter(|ran| {
        matches!(
            ran.run.kind(),
            Some(
                BeaconCommandKind::Install
                    | BeaconCommandKind::Configure
                    | BeaconCommandKind::Uninstall
            )
        )
    });
    let changes: Vec<(&JudgedCommand<'_>, &GuestInstallSnapshot)> = changes
        .filter_map(|ran| Some((ran, ran.run.host.as_ref()?)))
        .collect();
    for (ran, host) in changes
        .iter()
        .filter(|(ran, _)| ran.run.moment != CommandPhase::EarlierBuild)
    {
        plan.settings
            .iter()
            .for_each(|(file, own)| survives(file, own, ran, host, ledger));
    }
    // A system install takes two commands, and only the second leaves the user's settings whole.
    let mut results = changes
        .chunk_by(|(a, _), (b, _)| a.run.moment == b.run.moment)
        .filter_map(<[_]>::last);
    let Some((_, first)) = results.find(|(ran, _)| ran.run.moment == CommandPhase::Install) else {
        return;
    };
    for (ran, host) in
        results.filter(|(ran, _)| ran.step.is_none() && ran.run.moment != CommandPhase::Probe)
    {
        is_as_after_first_install(first, ran, host, ledger);
    }
    if let Some((ran, host)) = changes
        .iter()
        .rfind(|(ran, _)| ran.run.moment == CommandPhase::Install)
    {
        has_each_hook_once(ran, host, ledger);
    }
}

/// A file's settings, where it is of a kind that has any and is not broken.
fn parse(file: &str, text: &str) -> Option<Value> {
    if file.ends_with(".toml") {
        toml::from_str(text).ok()
    } else {
        serde_json::from_str(text).ok()
    }
}

/// Each value that is no object, by its dotted path.
fn entries(settings: &Value) -> BTreeMap<String, &Value> {
    let Some(members) = settings.as_object() else {
        return BTreeMap::from([(String::new(), settings)]);
    };
    let under = |(name, member)| {
        entries(member)
            .into_iter()
            .map(move |(path, value)| match path.as_str() {
                "" => (String::clone(name), value),
                _ => (format!("{name}.{path}"), value),
            })
    };
    members.iter().flat_map(under).collect()
}

fn survives(
    file: &str,
    own: &str,
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    // Only the files that Beacon configures are looked at.
    let Some(now) = host.settings.get(file).map(String::as_str).or(host
        .watched
        .iter()
        .any(|one| one == file)
        .then_some(""))
    else {
        return;
    };
    let Some(own_settings) = parse(file, own) else {
        let copies: Vec<&String> = host
            .settings
            .iter()
            .filter(|(path, _)| path.starts_with(file))
            .map(|(_, text)| text)
            .collect();
        let is_kept = copies.iter().any(|text| text.contains(own.trim()));
        let found = if copies.len() > 1 {
            "other text in both"
        } else {
            "other text, and no backup"
        };
        let claim = CommandAssertion {
            field: file,
            expected: "the user's text, in the file or in a backup beside it",
            actual: found,
        };
        return ran.record_check(JudgeRule::Settings, is_kept, claim, ledger);
    };
    let now = parse(file, now).unwrap_or_default();
    let found = entries(&now);
    for (path, wanted) in entries(&own_settings) {
        let found = found.get(&path);
        let is_kept = found.is_some_and(|found| match wanted {
            Value::Array(own_items) => own_items
                .iter()
                .all(|item| array_items(found).contains(item)),
            _ => *found == wanted,
        });
        let (field, found) = (
            format!("{file}: {path}"),
            found.map_or("nothing".to_owned(), ToString::to_string),
        );
        ran.record_check(
            JudgeRule::Settings,
            is_kept,
            CommandAssertion {
                field: &field,
                expected: &wanted.to_string(),
                actual: &found,
            },
            ledger,
        );
    }
}

fn is_as_after_first_install(
    first: &GuestInstallSnapshot,
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    for file in &first.watched {
        let texts = [first, host].map(|host| host.settings.get(file).map_or("", String::as_str));
        let [Some(wanted), Some(found)] = texts.map(|text| parse(file, text)) else {
            ran.check_equal(
                JudgeRule::Settings,
                CommandAssertion {
                    field: file,
                    expected: texts[0],
                    actual: texts[1],
                },
                ledger,
            );
            continue;
        };
        let (wanted, found) = (entries(&wanted), entries(&found));
        for path in wanted
            .keys()
            .chain(found.keys().filter(|path| !wanted.contains_key(*path)))
        {
            let [wanted, found] = [&wanted, &found].map(|entries| entries.get(path).copied());
            let claim = CommandAssertion {
                field: &format!("{file}: {path}"),
                expected: &shown(wanted),
                actual: &shown(found),
            };
            ran.record_check(JudgeRule::Settings, wanted == found, claim, ledger);
        }
    }
}

fn shown(value: Option<&Value>) -> String {
    match value {
        Some(list @ Value::Array(items)) => format!("{}: {list}", pluralize(items.len(), "item")),
        Some(value) => value.to_string(),
        None => "nothing".to_owned(),
    }
}

/// After an upgrade there is no first install to compare with.
fn has_each_hook_once(
    ran: &JudgedCommand<'_>,
    host: &GuestInstallSnapshot,
    ledger: &mut ComparisonLedger<'_>,
) {
    for (index, hook) in host
        .hooks
        .iter()
        .enumerate()
        .filter(|(index, hook)| !host.hooks[..*index].contains(hook))
    {
        let found = pluralize(
            host.hooks[index..]
                .iter()
                .filter(|other| *other == hook)
                .count(),
            "time",
        );
        ran.check_equal(
            JudgeRule::Settings,
            CommandAssertion {
                field: &format!("the hook {hook}"),
                expected: "1 time",
                actual: &found,
            },
            ledger,
        );
    }
}
