//! Explains why a scenario cannot run with the user's choices. Only the reasons that can be known
//! without asking the provider of the guests, such as Docker, are checked here.

use crate::base::error::UserError;
use crate::format::record::CollectionMode;
use crate::format::scenario::{CollectorServiceKind, InstallSettings, Scenario, ScenarioPlatform};
use crate::store::meta::ModelKind;

/// Returns the reason that the scenario must be skipped, or `None` if none is known.
///
/// `has_beacon` is false when the reference collector, our own small substitute, is used instead of
/// Beacon.
pub fn find_skip_reason(
    scenario: &Scenario,
    mode: CollectionMode,
    model: ModelKind,
    has_beacon: bool,
) -> Option<UserError> {
    if scenario.platform == ScenarioPlatform::Windows {
        return Some(
            UserError::new("Windows scenarios are not supported").with_fix(
                "run it with the earlier Go version of beacon-sandbox (--provider github); \
                    `verify` can read those runs",
            ),
        );
    }
    if model == ModelKind::Live && scenario.budget() == 0.0 {
        return Some(
            UserError::new("its `budget_usd` is 0, so it may not use the live model")
                .with_fix("raise it, or use --model scripted"),
        );
    }
    // The inert shell executes nothing, so that a scenario can contain dangerous commands. Only the
    // scripted model withholds them until it has checked that the agent uses that shell.
    if model == ModelKind::Live && scenario.inert_shell {
        return Some(
            UserError::new(
                "a scenario with `inert_shell` is safe only with the scripted model, which first \
                checks that the shell executes nothing",
            )
            .with_fix("use --model scripted"),
        );
    }

    let install = scenario.install_for_mode(mode);
    if has_beacon {
        find_unsupported_service(&install?)
    } else {
        find_missing_reference_feature(scenario, install.is_some())
    }
}

/// Returns an error if the install asks for a service manager that Linux does not have.
fn find_unsupported_service(install: &InstallSettings) -> Option<UserError> {
    match install.service? {
        service @ (CollectorServiceKind::Launchd | CollectorServiceKind::Windows) => Some(
            UserError::new(format!("a Linux guest has no {service}"))
                .with_fix("use `service: systemd` or `service: none`"),
        ),
        _ => None,
    }
}

/// Returns an error if the scenario needs a part of Beacon that the reference collector lacks.
fn find_missing_reference_feature(scenario: &Scenario, needs_install: bool) -> Option<UserError> {
    let missing = if needs_install {
        "it cannot be installed"
    } else if scenario.needs_real_beacon() {
        "it has no `beacon ci start` and no forwarding"
    } else {
        return None;
    };
    Some(
        UserError::new(format!(
            "the scenario needs a real Beacon, not the reference collector: {missing}"
        ))
        .with_fix("give --beacon a checkout, a folder or a release"),
    )
}
