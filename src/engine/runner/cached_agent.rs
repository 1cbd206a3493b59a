//! Makes an agent ready for the guests of a batch: downloads it, and does once what each guest would
//! otherwise do at the agent's first start.
//!
//! A native guest can share folders of the host, read-only. It is given the agent unpacked, and the
//! agent's own cache filled. Any other guest gets the downloaded files, and starts the agent cold.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::time::Duration;

use crate::agent::AGENT_CACHE_FOLDER;
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{ErrorContext, Result};
use crate::base::progress::ProgressReporter;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::record::ProviderKind;
use crate::guest::package::{AgentProgram, folder};
use crate::guest::provider::{
    GuestCommand, GuestExecutable, GuestRequirement, GuestSpec, GuestUser,
};

/// Starts the agent with its arguments `$2...`, and packs what it left in `$1` into `$1.tar`.
const WARM_UP_SCRIPT: &str = r#"
    cache=$1; shift; mkdir "$cache"
    timeout 60 "$@" < /dev/null > /dev/null 2>&1
    case $? in 124|137) echo "it did not end" >&2; exit 1;; esac
    tar -cf "$cache.tar" -C "$cache" ."#;
const WARM_UP_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_WARM_CACHE_BYTES: usize = 1 << 30;

/// One version of an agent that is in the cache.
#[derive(Clone)]
pub(super) struct CachedAgent {
    /// The agent, its version and its CPU architecture.
    pub program: AgentProgram,
    /// The cached files and folders that are placed in each guest.
    pub guest_files: Vec<GuestExecutable>,
}

impl CachedAgent {
    /// The version of `program` must not be a tag.
    pub async fn prepare(
        program: AgentProgram,
        provider: &ChosenProvider,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        let guest_files = program.find_or_download(directories, progress).await?;
        let mut agent = Self {
            program,
            guest_files,
        };
        if provider.kind == ProviderKind::Native {
            agent.share_unpacked_archive(directories, progress).await?;
            agent
                .share_warm_cache(provider, directories, progress)
                .await?;
        }
        Ok(agent)
    }

    /// Returns the folder in which to keep something that is derived from the agent's download and
    /// from `further_inputs`.
    fn derived_folder(
        &self,
        directories: &AppDirectories,
        name: &str,
        further_inputs: &str,
    ) -> PathBuf {
        let hashes: Vec<&String> = self.guest_files.iter().map(|file| &file.sha256).collect();
        let hash = cache::sha256(format!("{hashes:?} {further_inputs}"));
        let cache_folder = self.program.cache_folder(directories);
        cache_folder.join(format!("{name}-{hash:.12}"))
    }

    /// Replaces the archive of a Node agent with a folder of its files.
    async fn share_unpacked_archive(
        &mut self,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let Some(guest_folder) = self.program.guest_unpack_folder() else {
            return Ok(());
        };
        let host_folder = self.derived_folder(directories, "unpacked", "");
        let Some(archive) = self.guest_files.first_mut() else {
            return Ok(());
        };

        if !folder::is_unpacked(&host_folder) {
            let cache_folder = self.program.cache_folder(directories);
            let _lock = cache::lock_and_clean_folder(&cache_folder, progress).await?;
            if !folder::is_unpacked(&host_folder) {
                let file =
                    File::open(&archive.host_path).context("cannot read the cached agent")?;
                let target = host_folder.clone();
                cache::run_blocking(move || folder::unpack(BufReader::new(file), &target)).await?;
            }
        }
        archive.host_path = host_folder;
        guest_folder.clone_into(&mut archive.guest_path);
        Ok(())
    }

    /// Adds the folder that the agent fills when it is started with its `warm_up` arguments.
    async fn share_warm_cache(
        &mut self,
        provider: &ChosenProvider,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<()> {
        let agent = self.program.agent.adapter();
        let arguments = &agent.file().warm_up;
        if arguments.is_empty() {
            return Ok(());
        }
        let launch_argv = self.program.launch_argv();
        let inputs = format!(
            "{launch_argv:?} {arguments:?} {:?}",
            agent.base_environment()
        );
        let host_folder = self.derived_folder(directories, "warm", &inputs);

        if !folder::is_unpacked(&host_folder) {
            let cache_folder = self.program.cache_folder(directories);
            let _lock = cache::lock_and_clean_folder(&cache_folder, progress).await?;
            if !folder::is_unpacked(&host_folder) {
                progress.report_line(format!("starting {} once, to fill its cache", self.program));
                let archive = self.run_warm_up(provider, progress).await?;
                let target = host_folder.clone();
                cache::run_blocking(move || folder::unpack(&archive[..], &target)).await?;
            }
        }
        self.guest_files.push(GuestExecutable {
            host_path: host_folder,
            guest_path: AGENT_CACHE_FOLDER.to_owned(),
            sha256: cache::sha256(inputs),
        });
        Ok(())
    }

    /// Starts the agent in a guest of its own, and returns an archive of the cache that it filled.
    async fn run_warm_up(
        &self,
        provider: &ChosenProvider,
        progress: &ProgressReporter,
    ) -> Result<Vec<u8>> {
        let program = &self.program;
        let agent = program.agent.adapter();
        let mut command = GuestCommand::shell(GuestUser::Agent, WARM_UP_SCRIPT)
            .args([AGENT_CACHE_FOLDER])
            .args(program.launch_argv())
            .args(&agent.file().warm_up)
            .envs(agent.base_environment())
            .timeout(WARM_UP_TIMEOUT);
        if let Some(folder) = program.path_prefix() {
            command = command.prepend_to_path(&folder);
        }

        let spec = GuestSpec {
            name: "warm-up".into(),
            requirement: GuestRequirement::Agent,
            arch: program.arch,
            executables: self.guest_files.clone(),
            lifetime: WARM_UP_TIMEOUT,
            provider_secret: None,
        };
        let sandbox = provider.provider.start(&spec, progress).await?;
        let failure = format!("the `warm_up` command of {program} failed");
        let guest = &sandbox.connection;
        let archive_path = format!("{AGENT_CACHE_FOLDER}.tar");
        let archive = match guest.run_checked(&failure, &command).await {
            Ok(_) => guest.read_file(&archive_path, MAX_WARM_CACHE_BYTES).await,
            Err(error) => Err(error),
        };
        sandbox.destroy().await?;
        Ok(archive?.unwrap_or_default())
    }
}
