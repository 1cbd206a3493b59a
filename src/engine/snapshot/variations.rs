//! Varies the payload of a hook: a failure or a denial, a missing or odd field, another tool's name or
//! other variables.

use fastrand::Rng;
use serde_json::Value;

use crate::base::cache::sha256;
use crate::format::scenario::snapshot::{HookSettings, SnapshotCase};

/// Returns a generator that depends only on `text`. So a case keeps its variations when another is added.
pub(super) fn generator_for(text: &str) -> Rng {
    let hash = sha256(text);
    Rng::with_seed(u64::from_str_radix(&hash[..16], 16).unwrap_or_default())
}

/// Returns the JSON pointer of each field of each object in `value`, outer ones first.
pub fn field_paths(value: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    let mut pending = std::collections::VecDeque::from([(String::new(), value)]);
    while let Some((path, value)) = pending.pop_front() {
        for (key, member) in value.as_object().into_iter().flatten() {
            let member_path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
            paths.push(member_path.clone());
            pending.push_back((member_path, member));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            pending.push_back((format!("{path}/{index}"), item));
        }
    }
    paths
}

/// Returns a copy of `value` without the fields at these JSON pointers.
pub fn without_fields(value: &Value, paths: &[String]) -> Value {
    let mut remaining = value.clone();
    for (parent, key) in paths.iter().filter_map(|path| path.rsplit_once('/')) {
        if let Some(Value::Object(members)) = remaining.pointer_mut(parent) {
            members.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
        }
    }
    remaining
}

/// Sets a field, which is chosen at random among `paths`.
pub(super) fn set_any_field(payload: &mut Value, paths: &[String], value: Value, random: &mut Rng) {
    if let Some(field) = random
        .choice(paths)
        .and_then(|path| payload.pointer_mut(path))
    {
        *field = value;
    }
}

/// One way to vary a payload.
#[derive(Clone, Copy, strum::VariantArray)]
pub(super) enum PayloadVariation {
    Overlay,
    MissingField,
    OddValue,
    OtherTool,
    OtherEnvironment,
}

impl PayloadVariation {
    /// Varies the last step of `case`. That stays as it is if the settings offer no such variation.
    pub fn apply(self, case: &mut SnapshotCase, settings: &HookSettings, random: &mut Rng) {
        let Some(step) = case.steps.last_mut() else {
            return;
        };
        let payload = step.input.get_or_insert_default();
        let mut paths = field_paths(payload);
        match self {
            Self::Overlay => {
                if let (Some(members), Some(overlay)) =
                    (payload.as_object_mut(), random.choice(&settings.overlays))
                {
                    members.extend(overlay.clone());
                }
            }
            Self::MissingField => {
                *payload = without_fields(payload, random.choice(paths).as_slice())
            }
            Self::OddValue => {
                if let Some(value) = random.choice(&settings.odd_values) {
                    set_any_field(payload, &paths, value.clone(), random);
                }
            }
            Self::OtherTool => {
                paths.retain(|path| {
                    settings
                        .tool_keys
                        .iter()
                        .any(|key| path.ends_with(&format!("/{key}")))
                });
                if let Some(name) = random.choice(&settings.tool_names) {
                    set_any_field(payload, &paths, name.as_str().into(), random);
                }
            }
            Self::OtherEnvironment => {
                step.env = random
                    .choice(&settings.environments)
                    .cloned()
                    .unwrap_or_default();
            }
        }
    }
}
