//! What the binary carries besides itself: the agent skill, shell completions and the man page.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::console::{BOLD, paint, print, print_bytes};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::temp_folder::TempFolder;
use crate::base::user_file;

const SKILL_NAME: &str = "self-verify-beacon-in-sandbox";
const SKILL: &str = include_str!("../../skill/SKILL.md");

#[derive(clap::Subcommand)]
pub enum BundledDocsCommand {
    /// Print the skill that teaches a coding agent this tool, or install it
    #[command(
        after_help = "Examples:\n  beacon-sandbox skill --install\n  beacon-sandbox skill --install .claude/skills --force"
    )]
    Skill {
        /// Write it into this folder of skills [default: ~/.claude/skills]
        #[arg(long, value_name = "DIR")]
        install: Option<Option<PathBuf>>,
        /// Replace a different skill of that name
        #[arg(long, requires = "install")]
        force: bool,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  beacon-sandbox completions bash > ~/.local/share/bash-completion/completions/beacon-sandbox"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  beacon-sandbox man | man -l -")]
    Man {
        /// Write a page for every command into this folder instead
        #[arg(long, value_name = "DIR")]
        dir: Option<PathBuf>,
    },
}

pub fn execute(command: BundledDocsCommand, mut cli: clap::Command) -> Result<ExitCode> {
    let mut out = Vec::new();
    match command {
        BundledDocsCommand::Skill { install: None, .. } => out.extend(SKILL.bytes()),
        BundledDocsCommand::Skill {
            install: Some(folder),
            force,
        } => install_skill(folder, force)?,
        BundledDocsCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut cli, "beacon-sandbox", &mut out)
        }
        BundledDocsCommand::Man { dir: None } => clap_mangen::Man::new(cli)
            .render(&mut out)
            .context("cannot write the man page")?,
        BundledDocsCommand::Man { dir: Some(dir) } => write_man_pages(cli, &dir)?,
    }
    print_bytes(&out);
    Ok(ExitCode::SUCCESS)
}

fn write_man_pages(cli: clap::Command, folder: &Path) -> Result<()> {
    let generate = || -> std::io::Result<Vec<(PathBuf, Vec<u8>)>> {
        let scratch = TempFolder::new()?;
        clap_mangen::generate_to(cli, scratch.path())?;
        let mut pages = Vec::new();
        for page in scratch.path().read_dir()? {
            let page = page?;
            pages.push((folder.join(page.file_name()), std::fs::read(page.path())?));
        }
        Ok(pages)
    };
    for (path, page) in generate().context("cannot make the man pages")? {
        user_file::replace(&path, &page)?;
    }
    Ok(())
}

fn install_skill(folder: Option<PathBuf>, force: bool) -> Result<()> {
    let places = AppDirectories::discover()?;
    let path = folder
        .unwrap_or_else(|| places.home.join(".claude/skills"))
        .join(SKILL_NAME)
        .join("SKILL.md");
    if !force && std::fs::read(&path).is_ok_and(|present| present != SKILL.as_bytes()) {
        return Err(
            UserError::new(format!("{} is there, and differs", path.display()))
                .with_fix("add --force to replace it"),
        );
    }
    user_file::replace(&path, SKILL.as_bytes())?;
    print(format!(
        "installed {}",
        paint(BOLD, places.abbreviate_path(&path))
    ));
    Ok(())
}
