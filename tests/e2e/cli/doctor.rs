//! `doctor`, freshness and the config file.

use super::downloads::{github, home_with_github};
use crate::support::{Home, Ran, Tested, named_trials};

const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};
const CONFIG: &str = ".config/beacon-sandbox/config.yaml";

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        it_checks_only_what_the_choices_need_and_names_the_next_command,
        fix_builds_the_cli_and_downloads_only_a_missing_collector,
        an_edit_warns_in_doctor_until_a_run_has_built_it,
        a_bad_config_names_its_line_and_flags_beat_a_good_one,
        a_config_of_the_first_release_still_opens,
    ]
}

#[track_caller]
fn check(ran: &Ran, name: &str) -> serde_json::Value {
    ran.json()["checks"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|check| check["name"] == name)
        .cloned()
        .unwrap_or_default()
}

/// Makes the working directory a checkout whose Makefile builds the fake Beacon.
fn make_checkout(home: &Home) -> String {
    let fake = home.fake_beacon("none");
    home.write("work/cli/beacon/go.mod", "module beacon");
    home.write(
        "work/cli/beacon/Makefile",
        format!("build-linux-{ARCH}:\n\tcp {fake}/beacon beacon-linux-{ARCH}\n"),
    );
    home.write("work/pkg/asymptoteobserve/privacy.go", "package one");
    fake
}

fn it_checks_only_what_the_choices_need_and_names_the_next_command() -> Tested {
    let home = Home::ready()?.with("ANTHROPIC_API_KEY", "made-up");
    let ran = home.run(&["doctor", "--json", "--beacon", "reference"]);
    let report = ran.expect(0, &[]).json();
    assert!(
        report["ready"] == true
            && check(&ran, "sandbox")["status"] == "ok"
            && check(&ran, "anthropic_credential").is_null()
    );
    assert_eq!(report["next"], "beacon-sandbox run --beacon reference");
    assert_eq!(
        report["unused"][0]["command"],
        "beacon-sandbox run --model live --beacon reference"
    );

    home.write("work/scenarios/bad.yaml", "id: bad\npromt: x");
    home.write("work/file", "");
    let ran = home.run(&[
        "doctor",
        "--json",
        "--api-key-command",
        "false",
        "--out",
        "file/runs",
        "--provider",
        "docker",
    ]);
    assert_eq!(ran.expect(1, &[]).json()["ready"], false);
    for name in [
        "sandbox",
        "anthropic_credential",
        "scenarios",
        "runs_directory",
    ] {
        assert!(
            check(&ran, name)["status"] == "fail" && check(&ran, name)["fix"].is_string(),
            "{name}: {}",
            ran.stdout
        );
    }
    let modal = check(
        &home.run(&["doctor", "--json", "--provider", "modal"]),
        "modal_auth",
    );
    assert_eq!(
        (&modal["fix"], &modal["fix_kind"]),
        (
            &"pip install modal && modal token new".into(),
            &"interactive".into()
        )
    );
    Ok(())
}

fn fix_builds_the_cli_and_downloads_only_a_missing_collector() -> Tested {
    let github = github(true);
    let home = home_with_github(&github.url)?;
    make_checkout(&home);
    home.run(&["doctor"]).expect(
        1,
        &[
            "fail beacon_binary",
            "fail collector_binary",
            "Next: beacon-sandbox doctor --fix",
        ],
    );
    let ran = home.run(&["doctor", "--fix", "--json"]);
    assert_eq!(check(&ran, "beacon_freshness")["status"], "ok");
    // Nothing shows that the release has the sources of this checkout.
    assert!(
        check(ran.expect(1, &[]), "collector_freshness")["detail"]
            .to_string()
            .contains("this clone does not have that tag")
    );

    let own = home.write(
        &format!("work/collector-builder/dist/beacon-otelcol/linux_{ARCH}/beacon-otelcol"),
        "MZ, built by the user",
    );
    home.run(&["doctor", "--fix"])
        .expect(1, &["built for Windows", "collector_build_command"]);
    assert_eq!(
        std::fs::read_to_string(own).expect("a collector"),
        "MZ, built by the user"
    );
    Ok(())
}

fn an_edit_warns_in_doctor_until_a_run_has_built_it() -> Tested {
    let home = Home::ready()?;
    let (fake, dist) = (
        make_checkout(&home),
        format!("collector-builder/dist/beacon-otelcol/linux_{ARCH}"),
    );
    let command =
        format!("mkdir -p {dist} && cat {fake}/beacon-otelcol pkg/*/*.go > {dist}/beacon-otelcol");
    home.write(CONFIG, format!("collector_build_command: {command}"));
    home.run(&["doctor", "--fix"])
        .expect(0, &["ok   collector_freshness"]);

    home.write("work/pkg/asymptoteobserve/privacy.go", "package two");
    home.run(&["doctor"]).expect(
        0,
        &[
            "warn beacon_freshness",
            "warn collector_freshness",
            "pkg/asymptoteobserve/privacy.go",
        ],
    );
    home.verdict("s01", &["--no-build"])?
        .1
        .is("PASS", "privacy.go")
        .has("warn", "build.fresh");
    home.verdict("s01", &[])?.1.is_clean();
    assert!(
        !home
            .run(&["doctor"])
            .expect(0, &[])
            .stdout
            .contains("is stale")
    );
    Ok(())
}

fn a_bad_config_names_its_line_and_flags_beat_a_good_one() -> Tested {
    let home = Home::ready()?;
    home.write(CONFIG, "jobs: 2\nmodle: live\n");
    home.run(&["list"]).expect(1, &["config.yaml:2", "`model`"]);
    assert_eq!(
        check(&home.run(&["doctor", "--json"]), "config")["status"],
        "fail"
    );

    home.write(
        CONFIG,
        "\u{feff}model: live\r\nout: ~/elsewhere\r\nclaude_version: 2.1.220",
    );
    home.run(&["run"])
        .expect(1, &["needs an Anthropic API key"]);
    assert!(
        home.verdict("s01", &["--model", "scripted"])?
            .1
            .dir()
            .starts_with(home.path("elsewhere"))
    );
    Ok(())
}

fn a_config_of_the_first_release_still_opens() -> Tested {
    let home = Home::new();
    home.write(CONFIG, include_str!("../../fixtures/config/0.1.yaml"));
    home.write(
        "my-scenarios/own.yaml",
        "id: own\nprompt: Hello\nexpect: [{ action: prompt.submitted, why: It was asked. }]",
    );
    home.run(&["list"]).expect(0, &["my-scenarios/own.yaml"]);
    Ok(())
}
