//! Validates the scenario keys that say how Beacon is installed and operated: `install`, `before`,
//! `after`, `forward`, `ci_session` and `via`.
//!
//! `via` lists the allowed *collection modes*, which say how Beacon is run: under `beacon ci`
//! (`ci`), or installed for one `user` or for the `system`. An *operation* is a step under `before`
//! or `after`.

use super::validate_snapshot::check_request_checks;
use super::validator::{FIRST_UNPRIVILEGED_PORT, JsonConditions, ScenarioValidator};
use super::{
    BeaconOperation, CollectorServiceKind, InstallMode, InstallSettings, RepeatedInstallAction,
    Scenario, ScenarioPlatform,
};
use crate::format::record::CollectionMode;

/// Adds every error in those keys to `validator`. `expanded` is the validator's scenario with its
/// placeholders filled in.
pub fn check_beacon_keys(validator: &mut ScenarioValidator<'_>, expanded: &Scenario) {
    let scenario = validator.scenario;
    if let Some(install) = &scenario.install
        && let Some(expanded_install) = &expanded.install
    {
        check_install_mode(validator, install);
        check_install_service(validator, install);
        check_install_environment(validator, install, expanded_install);
    }
    check_operations(validator, "before", &scenario.before, &expanded.before);
    check_operations(validator, "after", &scenario.after, &expanded.after);
    check_forwarding(validator);
    check_collection_modes(validator);
}

/// Checks that `install.mode` agrees with `via` and with the keys that need a system install.
fn check_install_mode(validator: &mut ScenarioValidator<'_>, install: &InstallSettings) {
    let allowed_modes = &validator.scenario.via;
    if !allowed_modes.is_empty() && !allowed_modes.contains(&install.mode.into()) {
        validator.add_error(
            "via",
            "`via` does not include the collection mode that `install.mode` sets",
            format!("add `{}`", install.mode),
        );
    }

    let system_only_keys = [
        ("needs_real_systemd", install.needs_real_systemd),
        ("nss_only_user", install.nss_only_user),
        (
            "verify_unprivileged_uninstall_fails",
            install.verify_unprivileged_uninstall_fails,
        ),
    ];
    for (name, is_set) in system_only_keys {
        if is_set && install.mode != InstallMode::System {
            validator.add_error(
                &format!("install.{name}"),
                format!("`{name}` needs a system install"),
                "add `mode: system`",
            );
        }
    }
}

/// Checks the `install` keys about the service manager that keeps the collector running.
fn check_install_service(validator: &mut ScenarioValidator<'_>, install: &InstallSettings) {
    if install.needs_real_systemd && install.service == Some(CollectorServiceKind::None) {
        validator.add_error(
            "install.service",
            "`service: none` would leave systemd unused",
            "use `service: systemd`",
        );
    }
    if install.needs_real_systemd && validator.scenario.platform == ScenarioPlatform::Windows {
        validator.add_error(
            "install.needs_real_systemd",
            "Windows has no systemd",
            "remove `needs_real_systemd`",
        );
    }
    if install.expect_service_kind == Some(CollectorServiceKind::Auto) {
        validator.add_error(
            "install.expect_service_kind",
            "Beacon's status never reports the service kind `auto`",
            "name the kind you expect",
        );
    }
}

/// Checks the install's umask, paths, ports, existing settings files and extra arguments.
fn check_install_environment(
    validator: &mut ScenarioValidator<'_>,
    install: &InstallSettings,
    expanded: &InstallSettings,
) {
    if let Some(umask) = &install.umask
        && !is_valid_umask(umask)
    {
        validator.add_error(
            "install.umask",
            "`umask` is not a valid octal mask",
            "write it as `\"077\"`",
        );
    }

    for (name, path, expanded_path) in [
        ("folder", &install.folder, &expanded.folder),
        ("log_path", &install.log_path, &expanded.log_path),
    ] {
        let key = format!("install.{name}");
        validator.check_placeholders(&key, path.as_deref().unwrap_or_default());
        if let Some(expanded_path) = expanded_path
            && !expanded_path.starts_with('/')
        {
            validator.add_error(
                &key,
                format!("`{name}` is not an absolute path"),
                "start it with `/` or `{{workdir}}`",
            );
        }
    }

    if let Some(ports) = install.ports
        && (ports.grpc == ports.http || ports.grpc.min(ports.http) < FIRST_UNPRIVILEGED_PORT)
    {
        validator.add_error(
            "install.ports",
            "a collector could not listen on these ports",
            "give two different ports, each 1024 or higher",
        );
    }

    for (path, content) in &install.settings {
        validator.check_placeholders("install.settings", content);
        if path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..") {
            validator.add_error(
                "install.settings",
                format!("{path:?} is not under the home directory"),
                "give a relative path, such as `.claude/settings.json`",
            );
        }
    }

    validator.check_text_list("install.args", &install.args);
}

fn is_valid_umask(text: &str) -> bool {
    text.len() <= 4 && u16::from_str_radix(text, 8).is_ok_and(|mask| mask <= 0o777)
}

/// Checks the steps under `list_key`, which is `before` or `after`.
fn check_operations(
    validator: &mut ScenarioValidator<'_>,
    list_key: &str,
    operations: &[BeaconOperation],
    expanded_operations: &[BeaconOperation],
) {
    for (index, (operation, expanded)) in operations.iter().zip(expanded_operations).enumerate() {
        let key = format!("{list_key}[{index}]");
        match (
            &operation.beacon,
            operation.sync,
            operation.again,
            operation.damage,
        ) {
            (Some(_), false, None, None) | (None, true, None, None) => {
                check_command_operation(validator, &key, operation, expanded);
            }
            (None, false, Some(_), None) | (None, false, None, Some(_)) => {
                check_install_operation(validator, &key, operation);
            }
            _ => validator.add_error(
                &key,
                format!("`{key}` needs one of `beacon`, `sync`, `again` and `damage`"),
                "give exactly one",
            ),
        }
    }
}

/// Checks a `beacon` or `sync` step.
fn check_command_operation(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    operation: &BeaconOperation,
    expanded: &BeaconOperation,
) {
    if let Some(command) = &operation.beacon {
        let command_key = format!("{key}.beacon");
        validator.check_placeholders(&command_key, command);
        if operation.arguments().is_none() {
            validator.add_error(
                &command_key,
                "a quote in the command is not closed",
                "add the closing quote",
            );
        }
    }

    for (name, value) in &operation.env {
        validator.check_environment_variable(&format!("{key}.env.{name}"), name, value);
    }
    validator.check_text_list(&format!("{key}.contains"), &operation.contains);
    validator.check_text_list(&format!("{key}.lacks"), &operation.lacks);
    validator.check_text_list(&format!("{key}.creates"), &operation.creates);
    check_request_checks(validator, key, &operation.requests);

    let conditions = JsonConditions {
        fields: &operation.fields,
        equals: &operation.equals,
        matches: &operation.matches,
        expanded_matches: &expanded.matches,
        is_forbidden: false,
    };
    validator.check_json_conditions(key, &conditions);
}

/// Checks an `again` step, which repeats part of the scenario's install, or a `damage` step, which
/// breaks it on purpose.
fn check_install_operation(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    operation: &BeaconOperation,
) {
    let with_allowed_keys_only = BeaconOperation {
        again: operation.again,
        damage: operation.damage,
        why: operation.why.clone(),
        ..BeaconOperation::default()
    };
    if *operation != with_allowed_keys_only {
        validator.add_error(
            key,
            "only a `beacon` or `sync` step takes conditions and settings",
            "remove them, or add such a step",
        );
    }

    let Some(install) = &validator.scenario.install else {
        validator.add_error(
            key,
            format!("`{key}` needs an installed Beacon, and the scenario does not install one"),
            "add `install:`",
        );
        return;
    };
    if operation.again == Some(RepeatedInstallAction::Configure)
        && install.mode != InstallMode::System
    {
        validator.add_error(
            key,
            "only a system install has a separate step that configures the user",
            "use `again: install`",
        );
    }
}

fn check_forwarding(validator: &mut ScenarioValidator<'_>) {
    let destinations = &validator.scenario.forward;
    let has_duplicate = destinations
        .iter()
        .enumerate()
        .any(|(index, destination)| destinations[..index].contains(destination));
    if has_duplicate {
        validator.add_error(
            "forward",
            "`forward` names a destination twice",
            "remove one",
        );
    }

    // `forward_outage` is the number of requests that each destination refuses at first.
    if validator.scenario.forward_outage > 0 && destinations.is_empty() {
        validator.add_error(
            "forward_outage",
            "`forward_outage` is set, but the scenario forwards to no destination",
            "add `forward:`",
        );
    }
}

/// Checks that no other key rules out a collection mode that `ci_session` or `via` asks for.
fn check_collection_modes(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    let is_ci_ruled_out = scenario.install.is_some() || !scenario.supports_mode(CollectionMode::Ci);
    // `ci_session` runs the session between `beacon ci start` and `beacon ci finish`.
    if scenario.ci_session && is_ci_ruled_out {
        validator.add_error(
            "ci_session",
            "`ci_session` needs the collection mode `ci`, which other keys of the scenario rule \
             out",
            "remove `install`, `via` and `forward_outage`, and name one destination at most",
        );
        return;
    }

    let unsupported_mode = scenario
        .via
        .iter()
        .find(|mode| !scenario.supports_mode(**mode));
    if let Some(mode) = unsupported_mode {
        validator.add_error(
            "via",
            format!("other keys of the scenario rule out the collection mode `{mode}`"),
            "remove it",
        );
    }
}
