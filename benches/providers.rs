//! What a container and a distant sandbox add to a warm s02. `.ci/providers` sets up the engines.

#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../tests/e2e/providers/stand_in/mod.rs"]
mod stand_in;

use std::time::Duration;

use self::stand_in::StandIn;
use crate::support::{Home, Skip, Tested, real_beacon};
use crate::{in_turns, row, shown, timed};

const ROUNDS: usize = 7;
const LATENCY: Duration = Duration::from_millis(50);

fn variable(name: &str) -> Result<String, Skip> {
    std::env::var(name).map_err(|_| Skip(format!("{name} is not set")))
}

/// Takes turns with `native`, so that both meet the same machine. `warmed` is called before the clock starts.
fn compare(what: &str, home: &Home, flags: &[&str], warmed: impl FnOnce()) {
    let beacon = real_beacon().unwrap_or_else(|_| "reference".into());
    let s02 = |flags: &[&str]| {
        let run = [
            &[
                "run",
                "--scenario",
                "s02",
                "--model",
                "scripted",
                "--beacon",
                &beacon,
            ],
            flags,
        ]
        .concat();
        timed(|| _ = home.run(&run).expect(0, &["PASS"]))
    };
    s02(flags);
    warmed();
    let (theirs, native) = in_turns(ROUNDS, || s02(flags), || s02(&["--provider", "native"]));
    row(
        what,
        shown(theirs),
        format!(
            "native {}, so {} more",
            shown(native),
            shown(theirs.saturating_sub(native))
        ),
    );
}

pub fn measure() -> Tested {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let stand_in = runtime.block_on(StandIn::start(LATENCY)).map_err(Skip)?;
    let home = stand_in
        .variables()
        .into_iter()
        .fold(Home::ready()?, |home, (name, value)| home.with(name, value));
    let mut first_upload = 0;
    compare(
        "Warm s02 on Modal's stand-in, 50 ms a round trip",
        &home,
        &["--provider", "modal"],
        || {
            first_upload = std::mem::take(&mut stand_in.ledger().uploaded_bytes);
        },
    );
    let uploaded = format!("{} bytes", stand_in.ledger().uploaded_bytes);
    row(
        "Uploaded by those runs",
        uploaded,
        format!("{} MB by the first", first_upload / 1_000_000),
    );
    stand_in.stop_listening();

    let image = variable("BEACON_SANDBOX_TEST_IMAGE")?;
    for (what, client) in [
        ("Docker", "BEACON_SANDBOX_TEST_DOCKER"),
        ("rootless Podman", "BEACON_SANDBOX_TEST_PODMAN"),
    ] {
        let home = Home::ready()?.with("BEACON_SANDBOX_ENGINE", variable(client)?);
        compare(
            &format!("Warm s02 on {what}"),
            &home,
            &["--provider", "docker", "--image", &image],
            || (),
        );
    }
    Ok(())
}
