//! Modal's sandboxes: what is asked for, and what happens when the service misbehaves.

use std::time::Duration;

use beacon_sandbox::internals::ProgressReporter;
use beacon_sandbox::internals::provider::conformance::{CONFORMANCE_CHECKS, ConformanceOutcome};
use beacon_sandbox::internals::provider::modal::proto::*;
use beacon_sandbox::internals::provider::{GuestCommand, GuestRequirement, GuestSpec, GuestUser};
use futures_util::future::try_join_all;
use libtest_mimic::Trial;
use tonic::Code;

use super::rig::{Outcome, Rig, Target, modal_client};
use super::stand_in::{Call, Fault, SECRET};
use super::{assert_names, named, recorder, shell, until};

pub fn trials() -> Vec<Trial> {
    named![Target::Modal;
        a_sandbox_is_bounded_and_cut_off(),
        systemd_gets_a_virtual_machine(),
        a_secret_reaches_only_the_command_that_inherits_it(),
        bad_settings_name_their_fix(),
        the_second_server_is_a_fallback(),
        retries_keep_their_key_and_throttling_is_shown(),
        conformance_holds_in_a_storm(),
        expired_tokens_are_renewed(),
        a_queued_sandbox_is_waited_for(),
        a_dead_sandbox_says_why(),
        no_way_out_leaves_a_sandbox(),
        a_sandbox_that_will_not_stop_is_reported(),
        fifty_at_once(),
    ]
}

fn header<'a>(calls: &'a [Call], name: &str) -> Vec<&'a str> {
    calls
        .iter()
        .map(|call| {
            call.headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or("-")
        })
        .collect()
}

async fn a_sandbox_is_bounded_and_cut_off() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let sandbox = rig.subject.start_guest(&spec).await?;
    let token = format!("token-of-{}", sandbox.machine.id());
    sandbox.destroy().await?;
    let definition = rig.stand_in().ledger().definitions.remove(0);
    assert_eq!(
        (u64::from(definition.timeout_secs), definition.runtime()),
        (spec.lifetime.as_secs(), "gvisor")
    );
    assert_eq!(
        definition
            .network_access
            .unwrap_or_default()
            .network_access_type(),
        NetworkAccessType::Blocked
    );
    assert_eq!(
        definition
            .resources
            .map(|it| (it.milli_cpu_max, it.memory_mb_max)),
        Some((2000, 4096))
    );
    assert_eq!(
        format!(
            "{:.4}",
            rig.provider.usd_per_minute(GuestRequirement::Agent)
        ),
        "0.0063"
    );
    assert_eq!(
        header(
            &rig.stand_in().calls(SandboxTerminateV2),
            "x-modal-sandbox-token"
        ),
        [token]
    );
    Ok(())
}

async fn systemd_gets_a_virtual_machine() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    rig.require(GuestRequirement::Systemd).await?;
    let sandbox = rig
        .subject
        .start_guest(&GuestSpec {
            requirement: GuestRequirement::Systemd,
            ..spec
        })
        .await?;
    assert_eq!(rig.stand_in().ledger().definitions[0].runtime(), "vm");
    // The entry point runs in the outer namespace.
    shell(
        &sandbox.connection,
        GuestUser::Root,
        "! grep -qa 'sandbox_with_system[d]' /proc/[0-9]*/cmdline",
    )
    .await?;
    Ok(sandbox.destroy().await?)
}

async fn a_secret_reaches_only_the_command_that_inherits_it() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let sandbox = rig
        .subject
        .start_guest(&GuestSpec {
            provider_secret: Some(SECRET.0.into()),
            ..spec
        })
        .await?;
    let print = GuestCommand::new(GuestUser::Agent, ["printenv", "ANTHROPIC_API_KEY"]);
    assert_eq!(sandbox.connection.run(&print).await?.stdout_text(), "");
    assert_eq!(
        sandbox
            .connection
            .run(&print.inherit_env("ANTHROPIC_API_KEY"))
            .await?
            .stdout_text(),
        SECRET.1
    );
    let routes = rig
        .stand_in()
        .ledger()
        .definitions
        .remove(0)
        .outbound_policy
        .unwrap_or_default()
        .routes;
    let [allowed, rest] = routes.as_slice() else {
        panic!("{routes:?}")
    };
    assert_eq!(
        allowed.tls.clone().unwrap_or_default().domains,
        ["*.anthropic.com"]
    );
    assert!(
        rest.any
            .clone()
            .and_then(|any| any.redirect?.block)
            .is_some()
    );
    Ok(sandbox.destroy().await?)
}

/// An address that we hold and that refuses connections.
fn closed_port() -> Outcome<(tokio::net::TcpSocket, String)> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let url = format!("http://{}", socket.local_addr()?);
    Ok((socket, url))
}

async fn bad_settings_name_their_fix() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let (_held, nowhere) = closed_port()?;
    for (change, what, fix) in [
        (
            ("MODAL_TOKEN_SECRET", "as-wrong"),
            "rejected the token",
            "pip install modal && modal token new",
        ),
        (
            ("MODAL_ENVIRONMENT", "typo"),
            "'typo' not found",
            "MODAL_ENVIRONMENT",
        ),
        (
            ("MODAL_SERVER_URL", nowhere.as_str()),
            "cannot reach Modal",
            "check your network",
        ),
    ] {
        assert_names(
            modal_client(rig.stand_in(), None, &[change])?
                .check_support(GuestRequirement::Agent)
                .await,
            what,
            fix,
        );
    }
    let started = rig
        .subject
        .start_guest(&GuestSpec {
            provider_secret: Some("absent".into()),
            ..spec
        })
        .await;
    assert_names(
        started,
        "secret absent",
        "modal secret create absent ANTHROPIC_API_KEY=",
    );
    assert!(
        rig.stand_in().calls(ImageGetOrCreate).is_empty(),
        "the secret is looked up before the long build"
    );
    Ok(())
}

async fn the_second_server_is_a_fallback() -> Outcome {
    let ((rig, _), (_held, nowhere)) = (Rig::with_spec(Target::Modal).await?, closed_port()?);
    let servers = format!("{nowhere},{}", rig.stand_in().url);
    Ok(
        modal_client(rig.stand_in(), None, &[("MODAL_SERVER_URL", &servers)])?
            .check_support(GuestRequirement::Agent)
            .await?,
    )
}

async fn retries_keep_their_key_and_throttling_is_shown() -> Outcome {
    let ((rig, spec), (progress, updates)) = (Rig::with_spec(Target::Modal).await?, recorder());
    let (stand_in, down) = (rig.stand_in(), Fault::Refuse(Code::Unavailable));
    stand_in.inject(
        ClientHello,
        [down, Fault::Throttle, down, Fault::Throttle, down],
    );
    rig.provider
        .start(&spec, &progress)
        .await?
        .destroy()
        .await?;
    let calls = stand_in.calls(ClientHello);
    assert_eq!(
        header(&calls, "x-retry-attempt"),
        ["0", "1", "1", "2", "2", "3"]
    );
    assert_eq!(
        header(&calls, "x-throttle-retry-attempt"),
        ["0", "0", "1", "1", "2", "2"]
    );
    assert!(
        header(&calls, "x-idempotency-key")
            .windows(2)
            .all(|pair| pair[0] == pair[1] && pair[0] != "-")
    );
    let updates = updates();
    assert_eq!(
        ["slow down", "not the réal thing"].map(|notice| updates.matches(notice).count()),
        [1, 1],
        "{updates}"
    );

    stand_in.inject(ClientHello, [down; 4]);
    assert_names(
        modal_client(stand_in, None, &[])?
            .check_support(GuestRequirement::Agent)
            .await,
        "Unavailable",
        "",
    );
    stand_in.inject(ClientHello, [Fault::Throttle]);
    let impatient = modal_client(stand_in, None, &[("MODAL_MAX_THROTTLE_WAIT", "0")])?;
    assert_names(
        impatient.check_support(GuestRequirement::Agent).await,
        "rate limit",
        "--jobs",
    );
    Ok(())
}

async fn conformance_holds_in_a_storm() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    rig.stand_in().storm();
    let names = [
        "streams_and_exit_codes",
        "files_round_trip",
        "ports_are_carried_both_ways",
        "guests_share_nothing",
    ];
    for name in names {
        let finding = rig
            .subject
            .run_check(
                CONFORMANCE_CHECKS
                    .iter()
                    .find(|check| check.name == name)
                    .expect("a check"),
            )
            .await;
        assert!(
            matches!(finding, ConformanceOutcome::Passed),
            "{name}: {finding:?}"
        );
    }
    assert!(
        rig.stand_in().calls(TaskExecStdioRead).len() > 2 * names.len(),
        "streams were dropped"
    );
    assert_eq!(rig.stand_in().sandboxes_up(), 0);
    Ok(())
}

async fn expired_tokens_are_renewed() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let (sandbox, stand_in) = (rig.subject.start_guest(&spec).await?, rig.stand_in());
    for round in ["1", "2"] {
        stand_in.expire_auth_tokens();
        stand_in.expire_router_tokens();
        stand_in.cut_streams();
        assert_eq!(
            shell(
                &sandbox.connection,
                GuestUser::Agent,
                "echo >> /tmp/log; wc -l < /tmp/log"
            )
            .await?,
            round
        );
    }
    stand_in.expire_auth_tokens();
    sandbox.destroy().await?;
    assert!(stand_in.calls(AuthTokenGet).len() >= 4);
    assert_eq!(stand_in.sandboxes_up(), 0);
    Ok(())
}

async fn a_queued_sandbox_is_waited_for() -> Outcome {
    let ((rig, spec), (progress, updates)) = (Rig::with_spec(Target::Modal).await?, recorder());
    rig.stand_in().ledger().queueing = 2;
    rig.provider
        .start(&spec, &progress)
        .await?
        .destroy()
        .await?;
    assert!(updates().contains("waiting for Modal"));

    rig.stand_in().ledger().queueing = usize::MAX;
    let never = rig
        .subject
        .start_guest(&GuestSpec {
            lifetime: Duration::from_secs(1),
            ..spec
        })
        .await;
    assert_names(never, "reached its time limit", "");
    Ok(rig.provider.finish_cleanup().await?)
}

async fn a_dead_sandbox_says_why() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    for (status, why) in [
        (GenericStatus::KernelOomKill, "ran out of memory"),
        (GenericStatus::Terminated, "was terminated"),
    ] {
        let sandbox = rig.subject.start_guest(&spec).await?;
        let mut sleeper = sandbox
            .connection
            .spawn(&GuestCommand::new(GuestUser::Agent, ["sleep", "1000"]))
            .await?;
        rig.stand_in().kill_sandboxes(status).await;
        assert!(sleeper.next_event().await.is_err());
        assert_eq!(
            sandbox.machine.exit_reason().await,
            Some(format!("the Modal sandbox {why}"))
        );
        sandbox.destroy().await?;
    }
    Ok(())
}

async fn no_way_out_leaves_a_sandbox() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let stand_in = rig.stand_in();
    let made_and_left = async || {
        rig.provider.finish_cleanup().await?;
        let made = std::mem::take(&mut stand_in.ledger().definitions).len();
        Outcome::Ok((made, stand_in.sandboxes_up()))
    };

    stand_in.inject(SandboxCreateV2, [Fault::Delay(Duration::from_secs(1))]);
    tokio::select! {
        _ = rig.subject.start_guest(&spec) => panic!("the creation was not interrupted"),
        asked = until("it is asked for", async || Ok(!stand_in.calls(SandboxCreateV2).is_empty())) => asked?,
    }
    assert_eq!(
        made_and_left().await?,
        (1, 0),
        "interrupted during creation"
    );

    stand_in.inject(SandboxCreateV2, [Fault::LoseReply; 4]);
    assert_names(
        rig.subject.start_guest(&spec).await,
        "cannot create a sandbox",
        "",
    );
    assert_eq!(made_and_left().await?, (4, 0), "no reply ever came");

    stand_in.inject(SandboxCreateV2, [Fault::LoseReply]);
    drop(rig.subject.start_guest(&spec).await?);
    assert_eq!(made_and_left().await?, (2, 0), "a retry made a second one");

    stand_in.inject(TaskExecStart, [Fault::Refuse(Code::InvalidArgument)]);
    assert_names(rig.subject.start_guest(&spec).await, "InvalidArgument", "");
    assert_eq!(made_and_left().await?, (1, 0), "the relay did not start");
    Ok(())
}

async fn a_sandbox_that_will_not_stop_is_reported() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    rig.stand_in()
        .inject(SandboxTerminateV2, [Fault::Refuse(Code::Internal); 4]);
    drop(rig.subject.start_guest(&spec).await?);
    assert_names(
        rig.provider.finish_cleanup().await,
        "may still be running",
        "beacon-sandbox sandboxes",
    );

    let later = modal_client(rig.stand_in(), None, &[])?;
    let strays = later.list().await?;
    assert_eq!(
        strays.iter().map(|stray| &stray.name).collect::<Vec<_>>(),
        [&spec.name]
    );
    later.stop(&strays[0].id).await?;
    assert_eq!(rig.stand_in().sandboxes_up(), 0);
    Ok(())
}

async fn fifty_at_once() -> Outcome {
    let ((rig, spec), progress) = (
        Rig::with_spec(Target::Modal).await?,
        ProgressReporter::silent(),
    );
    let sandboxes = try_join_all((0..50).map(|_| rig.provider.start(&spec, &progress))).await?;
    assert_eq!(
        (
            rig.stand_in().sandboxes_up(),
            rig.provider.list().await?.len()
        ),
        (50, 50)
    );
    assert_eq!(
        (
            rig.stand_in().calls(MountBatchedCheckExistence).len(),
            rig.stand_in().calls(AuthTokenGet).len()
        ),
        (1, 1)
    );
    try_join_all(sandboxes.into_iter().map(|sandbox| sandbox.destroy())).await?;
    assert_eq!(rig.stand_in().sandboxes_up(), 0);
    Ok(())
}
