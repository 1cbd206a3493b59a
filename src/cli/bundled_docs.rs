//! The `skill`, `completions` and `man` commands, which print or install the documentation that is
//! built into the binary.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::console::{BOLD, paint, print, print_bytes};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::temp_folder::TempFolder;
use crate::base::user_file;

/// The name of the folder that the skill is installed in.
const SKILL_NAME: &str = "self-verify-beacon-in-sandbox";

/// The skill, which is a Markdown page that teaches a coding agent how to use this program.
const SKILL_TEXT: &str = include_str!("../../skill/SKILL.md");

// These commands only use what is built into the binary, so they do not read the config file.
#[derive(clap::Subcommand)]
pub enum BundledDocsCommand {
    /// Print or install the skill that teaches a coding agent this tool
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

/// The man page of one command.
struct RenderedManPage {
    file_name: OsString,
    contents: Vec<u8>,
}

/// Runs one of the commands. `cli` is the definition of the whole command line, from which the
/// completions and the man pages are generated.
pub fn execute(command: BundledDocsCommand, mut cli: clap::Command) -> Result<ExitCode> {
    let mut output = Vec::new();
    match command {
        BundledDocsCommand::Skill { install, force } => match install {
            Some(skills_folder) => install_skill(skills_folder, force)?,
            None => output.extend(SKILL_TEXT.bytes()),
        },
        BundledDocsCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut cli, "beacon-sandbox", &mut output);
        }
        BundledDocsCommand::Man { dir: Some(folder) } => write_man_pages(cli, &folder)?,
        BundledDocsCommand::Man { dir: None } => clap_mangen::Man::new(cli)
            .render(&mut output)
            .context("cannot write the man page")?,
    }
    print_bytes(&output);
    Ok(ExitCode::SUCCESS)
}

fn write_man_pages(cli: clap::Command, folder: &Path) -> Result<()> {
    for page in render_man_pages(cli).context("cannot make the man pages")? {
        user_file::replace(&folder.join(page.file_name), &page.contents)?;
    }
    Ok(())
}

/// Returns a man page for every command. `clap_mangen` writes them only to files, so they are
/// generated in a temporary folder and read back.
fn render_man_pages(cli: clap::Command) -> std::io::Result<Vec<RenderedManPage>> {
    let temp_folder = TempFolder::new()?;
    clap_mangen::generate_to(cli, temp_folder.path())?;

    let mut pages = Vec::new();
    for entry in temp_folder.path().read_dir()? {
        let entry = entry?;
        pages.push(RenderedManPage {
            file_name: entry.file_name(),
            contents: std::fs::read(entry.path())?,
        });
    }
    Ok(pages)
}

/// Writes the skill into `skills_folder`, or by default into Claude Code's. A different file that
/// is already there is replaced only with `force`.
fn install_skill(skills_folder: Option<PathBuf>, force: bool) -> Result<()> {
    let directories = AppDirectories::discover()?;
    let skills_folder = skills_folder.unwrap_or_else(|| directories.home.join(".claude/skills"));
    let path = skills_folder.join(SKILL_NAME).join("SKILL.md");
    if !force
        && let Ok(existing_text) = std::fs::read(&path)
        && existing_text != SKILL_TEXT.as_bytes()
    {
        let message = format!("{} is there, and differs", path.display());
        return Err(UserError::new(message).with_fix("add --force to replace it"));
    }

    user_file::replace(&path, SKILL_TEXT.as_bytes())?;
    let short_path = directories.abbreviate_path(&path);
    print(format!("installed {}", paint(BOLD, short_path)));
    Ok(())
}
