//! Installs, repairs and uninstalls the hooks of each platform, and calls each hook with recorded
//! payloads, with the checkout's examples, and with variations of those.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::build::SnapshotBuild;
use super::examples::{PayloadExample, find_examples};
use super::session::{SnapshotSession, steps_for_platform};
use super::variations::{PayloadVariation, generator_for};
use crate::base::error::Result;
use crate::format::scenario::snapshot::{NameFilter, SnapshotCase, SnapshotStep};

/// How many variations each payload gets.
const VARIATION_COUNT: usize = 2;

/// How many hooks get an example that names none.
const HOOKS_FOR_OTHER_EXAMPLES: usize = 2;

/// The subcommands of each platform's hooks.
type HooksByPlatform = BTreeMap<String, Vec<String>>;

pub(super) async fn record_hooks(
    session: &mut SnapshotSession<'_>,
    filter: &NameFilter,
    build: &SnapshotBuild,
) -> Result<()> {
    let settings = &session.inputs.settings.hooks;
    let examples = example_cases(session, filter, build).await?;

    let mut cases = Vec::new();
    for platform in list_platforms(session).await? {
        if !filter.includes(&platform) || settings.other_platforms.contains_key(&platform) {
            continue;
        }
        for template in &settings.lifecycle {
            cases.push(SnapshotCase {
                name: format!("{} of {platform}", template.name),
                steps: steps_for_platform(&template.steps, &platform),
                ..template.clone()
            });
        }
    }
    cases.extend(session_cases(&examples));
    for example in examples {
        let mut random = generator_for(&example.identity());
        for variation in random.choose_multiple(PayloadVariation::VARIANTS.iter(), VARIATION_COUNT)
        {
            let mut varied = example.clone();
            variation.apply(&mut varied, settings, &mut random);
            cases.push(varied);
        }
        cases.push(example);
    }
    session.record(without_repeats(cases)).await?;
    Ok(())
}

fn without_repeats(mut cases: Vec<SnapshotCase>) -> Vec<SnapshotCase> {
    let mut identities = BTreeSet::new();
    cases.retain(|case| identities.insert(case.identity()));
    cases
}

async fn list_platforms(session: &mut SnapshotSession<'_>) -> Result<BTreeSet<String>> {
    let settings = &session.inputs.settings.hooks;
    let case = SnapshotCase {
        name: "the list of platforms".to_owned(),
        steps: vec![SnapshotStep::beacon_command(&settings.platforms_from)],
        ..SnapshotCase::default()
    };
    let printed = session.record_output(case).await?;
    let listed: Map<String, Value> = serde_json::from_str(&printed).unwrap_or_default();
    let known_platforms = settings
        .other_platforms
        .keys()
        .chain([&settings.default_platform]);
    Ok(listed.keys().chain(known_platforms).cloned().collect())
}

/// Returns a case for each payload and each hook that it may be meant for.
pub(super) async fn example_cases(
    session: &mut SnapshotSession<'_>,
    filter: &NameFilter,
    build: &SnapshotBuild,
) -> Result<Vec<SnapshotCase>> {
    let inputs = session.inputs;
    let settings = &inputs.settings.hooks;
    let platforms = list_platforms(session).await?;
    let mut hooks_by_platform = HooksByPlatform::new();
    for platform in platforms
        .iter()
        .filter(|platform| filter.includes(platform))
    {
        hooks_by_platform.insert(platform.clone(), session.hook_names(platform).await?);
    }

    let mut cases = Vec::new();
    for example in find_examples(&build.read_files(&settings.examples), &settings.other_keys) {
        let mut named_platforms = Vec::from_iter(&platforms);
        // A family of platforms shares the first word of its names, and often its payloads.
        named_platforms.retain(|platform| {
            platform
                .split('-')
                .take(1)
                .any(|word| example.is_near(word))
        });
        if named_platforms.is_empty() {
            named_platforms.push(&settings.default_platform);
        }
        for platform in named_platforms {
            for hook in hooks_for_example(&example, platform, &hooks_by_platform) {
                cases.push(hook_case(platform, hook, example.payload.clone()));
            }
        }
    }
    // One platform's hook often gets another's payloads, since agents read each other's settings.
    for (platform, hooks) in &hooks_by_platform {
        for hook in hooks {
            let recorded = inputs
                .recorded_payloads
                .iter()
                .filter(|payload| payload.hook == *hook);
            let payloads = recorded.map(|payload| payload.input.clone());
            for payload in payloads.chain([json!({}), json!("not JSON")]) {
                cases.push(hook_case(platform, hook, payload));
            }
        }
    }
    Ok(without_repeats(cases))
}

/// Returns the platform's hooks that are named near the example, or else some at random.
fn hooks_for_example<'a>(
    example: &PayloadExample,
    platform: &str,
    hooks_by_platform: &'a HooksByPlatform,
) -> Vec<&'a String> {
    let all_hooks = Vec::from_iter(hooks_by_platform.get(platform).into_iter().flatten());
    let mut named_hooks = all_hooks.clone();
    named_hooks.retain(|hook| example.is_near(hook));
    if named_hooks.is_empty() {
        let mut random = generator_for(&example.payload.to_string());
        return random.choose_multiple(all_hooks, HOOKS_FOR_OTHER_EXAMPLES);
    }
    named_hooks
}

fn hook_case(platform: &str, hook: &str, payload: Value) -> SnapshotCase {
    let step = SnapshotStep {
        hook: Some(hook.to_owned()),
        input: Some(payload),
        ..SnapshotStep::default()
    };
    SnapshotCase {
        name: format!("the hook {hook} of {platform}"),
        platform: Some(platform.to_owned()),
        steps: vec![step],
        ..SnapshotCase::default()
    }
}

/// Returns a case for each platform that calls each of its hooks twice in one home, to show what a
/// hook remembers of earlier calls.
fn session_cases(examples: &[SnapshotCase]) -> Vec<SnapshotCase> {
    let mut steps_by_platform: BTreeMap<&String, Vec<SnapshotStep>> = BTreeMap::new();
    for example in examples {
        if let (Some(platform), [step]) = (&example.platform, example.steps.as_slice()) {
            let steps = steps_by_platform.entry(platform).or_default();
            if steps.iter().all(|earlier| earlier.hook != step.hook) {
                steps.extend([step.clone(), step.clone()]);
            }
        }
    }
    let cases = steps_by_platform
        .into_iter()
        .map(|(platform, steps)| SnapshotCase {
            name: format!("all hooks of {platform} in turn"),
            platform: Some(platform.clone()),
            steps,
            ..SnapshotCase::default()
        });
    cases.collect()
}
