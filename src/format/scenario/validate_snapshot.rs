//! Validates a scenario's `snapshot` and `serve` keys, and the `requests` of its steps.

use super::serve::{RequestCheck, RequestPattern, ServiceReply};
use super::snapshot::{SnapshotCase, SnapshotScope};
use super::validator::{FIRST_UNPRIVILEGED_PORT, ScenarioValidator};
use crate::base::file::spelling_suggestion;

/// Checks a `snapshot`, and that the scenario has no key that needs an agent or its log.
pub fn check_snapshot(validator: &mut ScenarioValidator<'_>, scope: &SnapshotScope) {
    let discovers_cases =
        scope.commands.is_some() || scope.hooks.is_some() || scope.servers || scope.rules;
    if !discovers_cases && scope.cases.is_empty() {
        validator.add_error(
            "snapshot",
            "the snapshot records nothing",
            "add `commands: {}`, `hooks: {}`, `servers: true`, `rules: true` or `cases`",
        );
    }
    for (index, case) in scope.cases.iter().enumerate() {
        check_case(validator, &format!("snapshot.cases[{index}]"), case);
    }
    for (index, reply) in scope.failures.iter().enumerate() {
        check_reply(validator, &format!("snapshot.failures[{index}]"), reply);
    }

    let scenario = validator.scenario;
    validator.reject_keys_that_need_an_agent("snapshot");
    for (key, is_set) in [
        ("stand_in", scenario.stand_in.is_some()),
        ("setup", scenario.setup.is_some()),
        ("cwd", scenario.cwd.is_some()),
        ("expect", !scenario.expect.is_empty()),
        ("detects", !scenario.detects.is_empty()),
        ("never_detects", !scenario.never_detects.is_empty()),
    ] {
        if is_set {
            let message = format!("`{key}` cannot be used together with `snapshot`");
            validator.add_error(key, message, "remove it");
        }
    }
}

fn check_case(validator: &mut ScenarioValidator<'_>, key: &str, case: &SnapshotCase) {
    if case.steps.is_empty() {
        validator.add_error(key, "the case has no steps", "add one under `steps`");
    }
    if let Some(failing) = &case.failing_request {
        check_reply(validator, &format!("{key}.failing_request"), &failing.reply);
    }
    for (index, step) in case.steps.iter().enumerate() {
        let step_key = format!("{key}.steps[{index}]");
        if let Err(message) = step.action() {
            validator.add_error(&step_key, message, "write it as `beacon: endpoint status`");
        }
        if step.hook.is_some() && case.platform.is_none() {
            let fix = "add one to the case, such as `platform: cursor`";
            validator.add_error(&step_key, "a `hook` step needs a `platform`", fix);
        }
        for (name, value) in &step.env {
            validator.check_environment_variable(&format!("{step_key}.env.{name}"), name, value);
        }
        check_request_checks(validator, &step_key, &step.requests);
    }
}

/// Checks the services under `serve`.
pub fn check_services(validator: &mut ScenarioValidator<'_>) {
    let services = &validator.scenario.serve;
    for (index, service) in services.iter().enumerate() {
        let key = format!("serve[{index}]");
        let is_taken = services[..index]
            .iter()
            .any(|earlier| earlier.port == service.port);
        if is_taken || service.port < FIRST_UNPRIVILEGED_PORT {
            validator.add_error(
                &format!("{key}.port"),
                format!("the service cannot listen on port {}", service.port),
                "give each service a different port, 1024 or higher",
            );
        }
        for (index, route) in service.routes.iter().enumerate() {
            let route_key = format!("{key}.routes[{index}]");
            check_pattern(validator, &route_key, &route.request);
            if route.replies.is_empty() {
                let fix = "add one, such as `{ status: 200 }`";
                validator.add_error(&route_key, "the route has no replies", fix);
            }
            for (index, reply) in route.replies.iter().enumerate() {
                check_reply(validator, &format!("{route_key}.replies[{index}]"), reply);
            }
        }
    }
}

fn check_reply(validator: &mut ScenarioValidator<'_>, key: &str, reply: &ServiceReply) {
    if let Some(status) = reply.status.filter(|status| !(200..600).contains(status)) {
        let message = format!("{status} is not a valid HTTP status");
        validator.add_error(key, message, "give one from 200 to 599");
    }
    let contents = [
        reply.json.is_some(),
        reply.text.is_some(),
        reply.base64.is_some(),
        reply.disconnect,
    ];
    if contents.into_iter().filter(|is_set| *is_set).count() > 1 {
        let fix = "keep one of `json`, `text`, `base64` and `disconnect`";
        validator.add_error(key, "the reply has more than one body", fix);
    }
    if reply.body().is_none() {
        let fix = "paste the output of `base64 FILE`";
        validator.add_error(key, "`base64` is not valid Base64", fix);
    }
}

fn check_pattern(validator: &mut ScenarioValidator<'_>, key: &str, pattern: &RequestPattern) {
    if !pattern.is_valid() {
        validator.add_error(
            &format!("{key}.request"),
            "`request` is not a method and a path",
            "write it as `GET /sessions/*`",
        );
    }
}

/// Checks the `requests` of the step at `step_key`.
pub fn check_request_checks(
    validator: &mut ScenarioValidator<'_>,
    step_key: &str,
    checks: &[RequestCheck],
) {
    let services = &validator.scenario.serve;
    let names: Vec<&str> = services.iter().map(|found| found.name.as_str()).collect();
    for (index, check) in checks.iter().enumerate() {
        let key = format!("{step_key}.requests[{index}]");
        check_pattern(validator, &key, &check.request);
        validator.check_text_list(&format!("{key}.contains"), &check.contains);
        if names.is_empty() {
            validator.add_error(
                &key,
                "the step expects a request, but the scenario has no fake service to receive it",
                "add `serve`",
            );
        } else if let Some(name) = &check.service
            && !names.contains(&name.as_str())
        {
            let message = format!("`serve` has no service `{name}`");
            validator.add_error(&key, message, spelling_suggestion(name, &names));
        }
    }
}
