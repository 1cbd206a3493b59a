//! A git repository whose commands build the fake Beacon.

use std::process::Command;

use super::{Home, Ran, Skip};

pub const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};
pub const CONFIG: &str = ".config/beacon-sandbox/config.yaml";
pub const MAKEFILE: &str = "work/cli/beacon/Makefile";
/// Names the fault of the fake Beacon that the Makefile builds.
pub const FAULT: &str = "work/cli/beacon/fault.txt";

/// A home whose working directory is a checkout, with one commit on `main`.
pub struct Repository(pub Home);

impl Repository {
    pub fn new() -> Result<Self, Skip> {
        let home = Home::ready()?;
        let fake = home.fake_beacon("@FAULT@");
        let binary = format!("beacon-linux-{ARCH}");
        let make = format!(
            "test -s fault.txt && sed \"s/@FAULT@/$$(cat fault.txt)/\" {fake}/beacon > {binary} && chmod +x {binary}"
        );
        home.write(MAKEFILE, format!("build-linux-{ARCH}:\n\t{make}\n"));
        home.write(
            "work/cli/beacon/go.mod",
            "module example.invalid/beacon/cli/beacon\n",
        );
        home.write(
            "work/collector-builder/exporter/one.go",
            "package exporter\n",
        );
        home.write("work/.gitignore", "dist/\nbeacon-linux-*\nbuild.sh\n");
        // Like Go, it leaves the exporter's folder in the binary.
        let script = format!(
            "out=collector-builder/dist/beacon-otelcol/linux_{ARCH}; mkdir -p $out\n\
             {{ cat {fake}/beacon-otelcol; printf '\\n=>\\t%s/collector-builder/exporter\\t' \"${{1:-$PWD}}\"; }} > $out/beacon-otelcol\n\
             chmod +x $out/beacon-otelcol\n"
        );
        home.write("work/build.sh", script);
        home.write(CONFIG, "collector_build_command: sh ./build.sh");
        let repository = Self(home);
        repository.git(&["init", "--quiet", "--initial-branch", "main"]);
        repository.commit("none", "First");
        repository.git(&["switch", "--quiet", "--create", "change"]);
        Ok(repository)
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "--no-optional-locks",
        ])
        .args(arguments);
        let ran = Ran::of(
            git.current_dir(self.0.path("work"))
                .env_clear()
                .envs(self.0.variables()),
        );
        ran.expect(0, &[]).stdout.trim().to_owned()
    }

    pub fn commit(&self, fault: &str, message: &str) -> String {
        self.0.write(FAULT, fault);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// As a user would, without us.
    pub fn build_by_hand(&self) {
        self.wait_for_clock_tick();
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("make -C cli/beacon build-linux-{ARCH} && sh ./build.sh"),
        ]);
        Ran::of(
            shell
                .current_dir(self.0.path("work"))
                .env_clear()
                .envs(self.0.variables()),
        )
        .expect(0, &[]);
        self.wait_for_clock_tick();
    }

    /// Files that are written within one tick of the file system's clock have the same date.
    pub fn wait_for_clock_tick(&self) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }

    /// All of it that a build could have touched.
    pub fn state(&self) -> (String, Vec<u8>) {
        let index = std::fs::read(self.0.path("work/.git/index")).expect("an index");
        (
            self.git(&["status", "--porcelain=v2", "--branch", "--ignored"]),
            index,
        )
    }
}
