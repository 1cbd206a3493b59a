//! Docker and Podman, on real engines.

use std::os::unix::fs::PermissionsExt;

use beacon_sandbox::internals::provider::{GuestRequirement, GuestSpec, GuestUser, docker};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::rig::{Outcome, Rig, Target};
use super::{assert_names, named, recorder, script_tool, shell, until, with_new_build};

const SYS_ADMIN: u64 = 1 << 21;

pub fn trials() -> Vec<Trial> {
    let on_each = |target| {
        named![target;
            a_container_has_no_mount_and_no_privilege(target),
            only_a_changed_layer_is_built_again(target),
            a_killed_container_says_so(target),
            a_kept_container_that_ended_and_was_left_is_removed(target),
            a_systemd_that_misses_the_order_to_halt_is_told_again(target),
        ]
    };
    let without_an_engine = named![Target::Docker; an_engine_out_of_reach_names_its_fix()];
    [
        on_each(Target::Docker),
        on_each(Target::Podman),
        without_an_engine,
    ]
    .into_iter()
    .flatten()
    .collect()
}

async fn engine(target: Target, arguments: &[&str]) -> Outcome<String> {
    let output = tokio::process::Command::new(target.engine()?.0)
        .args(arguments)
        .output()
        .await?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

async fn a_container_has_no_mount_and_no_privilege(target: Target) -> Outcome {
    let (rig, spec) = Rig::with_spec(target).await?;
    for needs in [GuestRequirement::Agent, GuestRequirement::Systemd] {
        let sandbox = rig
            .subject
            .start_guest(&GuestSpec {
                requirement: needs,
                ..spec.clone()
            })
            .await?;
        let inspected = engine(
            target,
            &[
                "inspect",
                &format!("beacon-sandbox-{}", sandbox.machine.id()),
            ],
        )
        .await?;
        let container = &serde_json::from_str::<Value>(&inspected).expect("JSON")[0];
        let (host, label) = (
            &container["HostConfig"],
            &container["Config"]["Labels"]["beacon-sandbox"],
        );
        assert_eq!(
            json!([
                container["Mounts"],
                host["Privileged"],
                host["NetworkMode"],
                host["LogConfig"]["Type"],
                label
            ]),
            json!([[], false, "none", "none", spec.name])
        );
        for bounds in shell(
            &sandbox.connection,
            GuestUser::Root,
            "grep -h CapBnd /proc/1/status /proc/self/status",
        )
        .await?
        .lines()
        {
            assert_eq!(
                u64::from_str_radix(&bounds[8..], 16).expect("a mask") & SYS_ADMIN,
                0,
                "{needs:?}"
            );
        }
        sandbox.destroy().await?;
    }
    Ok(())
}

async fn only_a_changed_layer_is_built_again(target: Target) -> Outcome {
    let ((rig, spec), (progress, updates)) = (Rig::with_spec(target).await?, recorder());
    rig.subject.start_guest(&spec).await?.destroy().await?;
    // Of one size and one date, so an engine that caches by those would run a stale build.
    let (first, second) = (with_new_build(&spec, &rig)?, with_new_build(&spec, &rig)?);
    for (rebuilt, layers) in [(&first, 1), (&second, 1), (&first, 0)] {
        let sandbox = Rig::open(target)
            .await?
            .provider
            .start(rebuilt, &progress)
            .await?;
        let digest = shell(
            &sandbox.connection,
            GuestUser::Agent,
            "sha256sum < /opt/beacon/bin/small-tool",
        )
        .await?;
        assert!(digest.starts_with(&rebuilt.executables[1].sha256));
        sandbox.destroy().await?;
        let updates = updates();
        assert_eq!(
            ["adding ", "adding small-tool"].map(|it| updates.matches(it).count()),
            [layers; 2],
            "{updates}"
        );
    }
    Ok(())
}

async fn a_killed_container_says_so(target: Target) -> Outcome {
    let (rig, spec) = Rig::with_spec(target).await?;
    let sandbox = rig.subject.start_guest(&spec).await?;
    engine(
        target,
        &["kill", &format!("beacon-sandbox-{}", sandbox.machine.id())],
    )
    .await?;
    assert!(
        shell(&sandbox.connection, GuestUser::Agent, "sleep 1000")
            .await
            .is_err()
    );
    let cause = sandbox.machine.exit_reason().await.unwrap_or_default();
    assert!(
        cause.contains("the container ended") && cause.contains("137"),
        "{cause}"
    );
    sandbox.destroy().await?;
    assert!(rig.is_gone(&spec).await?);
    Ok(())
}

async fn a_kept_container_that_ended_and_was_left_is_removed(target: Target) -> Outcome {
    let (rig, spec) = Rig::with_spec(target).await?;
    let id = format!("beacon-sandbox-{}", spec.name);
    let (name, label) = (
        format!("--name={id}"),
        format!("--label=beacon-sandbox={}", spec.name),
    );
    // Without `--rm`, as if the engine had failed to honour it.
    engine(
        target,
        &[
            "run",
            "--network=none",
            &name,
            &label,
            &target.engine()?.1,
            "true",
        ],
    )
    .await?;
    engine(target, &["rename", &id, &format!("{id}-until-1")]).await?;
    assert!(rig.is_gone(&spec).await?);
    assert_eq!(
        engine(
            target,
            &["ps", "--all", "--quiet", &format!("--filter=name={id}")]
        )
        .await?,
        ""
    );
    Ok(())
}

async fn a_systemd_that_misses_the_order_to_halt_is_told_again(target: Target) -> Outcome {
    const DEAF_AT_FIRST: &str = "#!/usr/bin/python3
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [47])
signal.sigwait([47])
signal.sigwait([47])
";
    let (rig, mut spec) = Rig::with_spec(target).await?;
    rig.require(GuestRequirement::Systemd).await?;
    spec.executables.push(script_tool(
        &rig,
        "/usr/lib/systemd/systemd",
        DEAF_AT_FIRST,
    )?);
    let spec = GuestSpec {
        requirement: GuestRequirement::Systemd,
        ..spec
    };
    rig.subject
        .start_guest(&spec)
        .await?
        .keep_until(jiff::Timestamp::now())
        .await?;
    until("it has ended", async || rig.is_gone(&spec).await).await
}

async fn an_engine_out_of_reach_names_its_fix() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert_names(
        docker::open(Vec::new(), None).await,
        "neither docker nor podman",
        "install",
    );

    // The real clients, each told of a socket that nobody listens on.
    let socket = format!("unix://{}/stopped.sock", folder.path().display());
    let mut clients = Vec::new();
    for (target, flag, fix) in [
        (Target::Docker, "--host", "start Docker"),
        (Target::Podman, "--url", "podman machine start"),
    ] {
        let client = folder.path().join(target.to_string());
        std::fs::write(
            &client,
            format!(
                "#!/bin/sh\nexec '{}' {flag} {socket} \"$@\"\n",
                target.engine()?.0.display()
            ),
        )?;
        std::fs::set_permissions(&client, std::fs::Permissions::from_mode(0o755))?;
        assert_names(
            docker::open(vec![client.clone()], None).await,
            "cannot connect to its container engine",
            fix,
        );
        clients.push(client);
    }
    clients.push(Target::Podman.engine()?.0);
    docker::open(clients, None).await?;
    Ok(())
}
