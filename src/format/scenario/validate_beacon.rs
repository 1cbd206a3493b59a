//! What the keys that drive Beacon must get right: `install`, `before`, `after`, `forward` and `ci_session`.

use super::validator::ScenarioValidator;
use super::{
    BeaconOperation, CollectorServiceKind, InstallMode, InstallSettings, RepeatedInstallAction,
    Scenario, ScenarioPlatform,
};
use crate::format::record::CollectionMode;

/// `expanded` has its placeholders filled.
pub fn check_beacon_keys(validator: &mut ScenarioValidator<'_>, expanded: &Scenario) {
    let scenario = validator.scenario;
    if let Some((install, filled)) = scenario.install.as_ref().zip(expanded.install.as_ref()) {
        probes(validator, install);
        host(validator, install, filled);
    }
    for (list, written, filled) in [
        ("before", &scenario.before, &expanded.before),
        ("after", &scenario.after, &expanded.after),
    ] {
        for (index, (step, filled)) in written.iter().zip(filled).enumerate() {
            operation(validator, &format!("{list}[{index}]"), step, filled);
        }
    }
    paths(validator);
}

fn probes(validator: &mut ScenarioValidator<'_>, install: &InstallSettings) {
    if !validator.scenario.via.is_empty() && !validator.scenario.via.contains(&install.mode.into())
    {
        validator.add_error(
            "via",
            "`via` leaves out the mode of `install`",
            format!("add `{}`", install.mode),
        );
    }
    let need_system = [
        ("needs_real_systemd", install.needs_real_systemd),
        ("nss_only_user", install.nss_only_user),
        (
            "verify_unprivileged_uninstall_fails",
            install.verify_unprivileged_uninstall_fails,
        ),
    ];
    for (name, _) in need_system
        .iter()
        .filter(|(_, set)| *set && install.mode != InstallMode::System)
    {
        validator.add_error(
            &format!("install.{name}"),
            format!("`{name}` needs a system install"),
            "add `mode: system`",
        );
    }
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
            "status never reports the kind `auto`",
            "name the kind you expect",
        );
    }
}

fn host(
    validator: &mut ScenarioValidator<'_>,
    install: &InstallSettings,
    filled: &InstallSettings,
) {
    let is_octal = |mask: &String| {
        mask.len() <= 4 && u16::from_str_radix(mask, 8).is_ok_and(|mask| mask <= 0o777)
    };
    if !install.umask.iter().all(is_octal) {
        validator.add_error(
            "install.umask",
            "`umask` is no octal mask",
            "write it as `\"077\"`",
        );
    }
    for (name, written, filled) in [
        ("folder", &install.folder, &filled.folder),
        ("log_path", &install.log_path, &filled.log_path),
    ] {
        let key = format!("install.{name}");
        validator.check_placeholders(&key, written.as_deref().unwrap_or_default(), false);
        if filled.as_ref().is_some_and(|path| !path.starts_with('/')) {
            validator.add_error(
                &key,
                format!("`{name}` is no absolute path"),
                "start it with `/` or `{{workdir}}`",
            );
        }
    }
    if install
        .ports
        .is_some_and(|ports| ports.grpc == ports.http || ports.grpc.min(ports.http) < 1024)
    {
        validator.add_error(
            "install.ports",
            "a collector could not listen on these ports",
            "give two, each 1024 or more",
        );
    }
    for (path, text) in &install.settings {
        validator.check_placeholders("install.settings", text, false);
        if path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..") {
            let what = format!("{path:?} is not under the home directory");
            validator.add_error(
                "install.settings",
                what,
                "give a relative path, such as `.claude/settings.json`",
            );
        }
    }
    validator.check_text_list("install.args", &install.args);
}

fn operation(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    step: &BeaconOperation,
    filled: &BeaconOperation,
) {
    let kinds = [
        step.beacon.is_some(),
        step.again.is_some(),
        step.damage.is_some(),
    ];
    if kinds.into_iter().filter(|is_set| *is_set).count() != 1 {
        return validator.add_error(
            key,
            format!("`{key}` needs one of `beacon`, `again` and `damage`"),
            "give exactly one",
        );
    }
    let Some(command) = &step.beacon else {
        return operation_on_install(validator, key, step);
    };
    validator.check_placeholders(&format!("{key}.beacon"), command, false);
    if step.arguments().is_none() {
        validator.add_error(
            &format!("{key}.beacon"),
            "a quote in the command is not closed",
            "close it",
        );
    }
    step.env.iter().for_each(|(name, value)| {
        validator.check_environment_variable(&format!("{key}.env.{name}"), name, value)
    });
    validator.check_text_list(&format!("{key}.contains"), &step.contains);
    validator.check_text_list(&format!("{key}.lacks"), &step.lacks);
    validator.check_text_list(&format!("{key}.creates"), &step.creates);
    validator.check_json_conditions(
        key,
        &step.fields,
        &step.equals,
        [&step.matches, &filled.matches],
    );
}

fn operation_on_install(validator: &mut ScenarioValidator<'_>, key: &str, step: &BeaconOperation) {
    if *step
        != (BeaconOperation {
            again: step.again,
            damage: step.damage,
            why: step.why.clone(),
            ..BeaconOperation::default()
        })
    {
        validator.add_error(
            key,
            "only a `beacon` step takes conditions and settings",
            "remove them, or add such a step",
        );
    }
    let is_about_the_user = step.again == Some(RepeatedInstallAction::Configure);
    match &validator.scenario.install {
        None => validator.add_error(
            key,
            format!("`{key}` works on an install, and there is none"),
            "add `install:`",
        ),
        Some(install) if is_about_the_user && install.mode != InstallMode::System => {
            validator.add_error(
                key,
                "only a system install configures its user apart",
                "use `again: install`",
            );
        }
        Some(_) => {}
    }
}

fn paths(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    if scenario
        .forward
        .iter()
        .enumerate()
        .any(|(index, one)| scenario.forward[..index].contains(one))
    {
        validator.add_error(
            "forward",
            "`forward` names a destination twice",
            "remove one",
        );
    }
    if scenario.forward_outage > 0 && scenario.forward.is_empty() {
        validator.add_error(
            "forward_outage",
            "there is no destination to be down",
            "add `forward:`",
        );
    }
    if scenario.ci_session
        && (scenario.install.is_some() || !scenario.supports_mode(CollectionMode::Ci))
    {
        let fix = "remove `install`, `via` and `forward_outage`, and name one destination at most";
        validator.add_error(
            "ci_session",
            "`ci_session` runs only by `ci`, and other keys rule that out",
            fix,
        );
    } else if let Some(via) = scenario
        .via
        .iter()
        .find(|via| !scenario.supports_mode(**via))
    {
        validator.add_error(
            "via",
            format!("the scenario's other keys rule out `{via}`"),
            "remove it",
        );
    }
}
