//! Modal's images. The stand-in builds none, so the steps are checked as requests.

use beacon_sandbox::internals::ProgressReporter;
use beacon_sandbox::internals::provider::{GuestSpec, GuestUser};
use libtest_mimic::Trial;

use super::rig::{Outcome, Rig, Target, modal_client};
use super::{assert_names, named, recorder, shell, with_new_build};

pub fn trials() -> Vec<Trial> {
    named![Target::Modal;
        layers_go_from_the_base_to_the_build(),
        only_what_changed_is_sent_again(),
        damaged_uploads_are_repeated(None),
        damaged_parts_are_repeated(),
        a_failed_build_says_why(),
    ]
}

async fn layers_go_from_the_base_to_the_build() -> Outcome {
    let ((rig, spec), (progress, updates)) = (Rig::with_spec(Target::Modal).await?, recorder());
    rig.provider
        .start(&spec, &progress)
        .await?
        .destroy()
        .await?;
    let copy = |path: &str| format!("COPY {path} {path}");
    let ours = |name: &str| copy(&format!("/opt/beacon-sandbox/{name}"));
    let base = || "FROM base".to_owned();
    let expected = [
        vec!["FROM ubuntu:24.04".to_owned()],
        vec![
            base(),
            ours("prepare.sh"),
            "RUN sh /opt/beacon-sandbox/prepare.sh".into(),
        ],
        vec![base(), ours("boot.sh"), ours("relay.py")],
        vec![base(), copy(&spec.executables[0].guest_path)],
        vec![base(), copy(&spec.executables[1].guest_path)],
    ];
    let built: Vec<_> = rig
        .stand_in()
        .ledger()
        .built
        .iter()
        .map(|image| image.dockerfile_commands.clone())
        .collect();
    assert_eq!(built, expected);
    let updates = updates();
    assert_eq!(
        updates.matches("=> Step").count(),
        expected.concat().len(),
        "each line of the log once:\n{updates}"
    );
    assert!(updates.contains("uploading large-tool"), "{updates}");
    Ok(())
}

async fn only_what_changed_is_sent_again() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let sent_and_built = async |spec: &GuestSpec, answer: &str| {
        let sandbox = modal_client(rig.stand_in(), None, &[])?
            .start(spec, &ProgressReporter::silent())
            .await?;
        assert_eq!(
            shell(&sandbox.connection, GuestUser::Agent, "small-tool").await?,
            answer
        );
        sandbox.destroy().await?;
        let ledger = &mut *rig.stand_in().ledger();
        Outcome::Ok((
            std::mem::take(&mut ledger.uploaded_bytes) as u64,
            std::mem::take(&mut ledger.built).len(),
        ))
    };
    assert!(
        sent_and_built(&spec, "small").await?.0 > spec.executables[0].host_path.metadata()?.len()
    );
    assert_eq!(sent_and_built(&spec, "small").await?, (0, 0));
    let rebuilt = with_new_build(&spec, &rig)?;
    assert_eq!(
        sent_and_built(&rebuilt, "rebuilt").await?,
        (rebuilt.executables[1].host_path.metadata()?.len(), 1)
    );
    Ok(())
}

async fn damaged_uploads_are_repeated(part_length: Option<usize>) -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    rig.stand_in().ledger().part_length = part_length;
    // Three tries at each of two addresses.
    rig.stand_in().ledger().damaged_uploads = 6;
    let failed = modal_client(rig.stand_in(), None, &[])?
        .start(&spec, &ProgressReporter::silent())
        .await;
    assert!(
        failed
            .as_ref()
            .is_err_and(|problem| !problem.what.contains("signature"))
    );
    assert_names(failed, "cannot upload large-tool", "");
    rig.stand_in().ledger().damaged_uploads = 5;
    let sandbox = rig.subject.start_guest(&spec).await?;
    let digest = shell(
        &sandbox.connection,
        GuestUser::Agent,
        "sha256sum < ~/.local/bin/large-tool",
    )
    .await?;
    assert!(digest.starts_with(&spec.executables[0].sha256));
    Ok(sandbox.destroy().await?)
}

async fn damaged_parts_are_repeated() -> Outcome {
    damaged_uploads_are_repeated(Some(1 << 21)).await
}

async fn a_failed_build_says_why() -> Outcome {
    let (rig, spec) = Rig::with_spec(Target::Modal).await?;
    let started = modal_client(rig.stand_in(), Some("no-such-image"), &[])?
        .start(&spec, &ProgressReporter::silent())
        .await;
    assert_names(
        started,
        "cannot fetch no-such-image: the build failed: manifest unknown",
        "--image",
    );
    assert!(rig.stand_in().ledger().definitions.is_empty());
    Ok(())
}
