//! Writes the build context of one image layer to the stdin of `docker build -`.
//!
//! The context is a tar stream and not a directory, because a `docker` program with restricted file
//! access, such as one installed as a snap, may not be allowed to read our directories.

use std::io;

use tokio::io::{AsyncBufRead, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;

use crate::guest::provider::image::{GuestImageLayer, ImageFileContent};

/// A tar archive pads each entry to a multiple of this size, and ends with two blocks of zeros.
const TAR_BLOCK_BYTES: usize = 512;
const READ_BUFFER_BYTES: usize = 1 << 20;

/// Writes an archive that holds the layer's files and a Dockerfile that adds them to
/// `parent_image`, and then closes `stdin`. A missing `stdin` is reported as a broken pipe.
pub async fn send_build_context(
    stdin: Option<ChildStdin>,
    layer: &GuestImageLayer,
    parent_image: &str,
) -> io::Result<()> {
    let mut archive = stdin.ok_or(io::ErrorKind::BrokenPipe)?;
    append_text(&mut archive, "Dockerfile", &dockerfile(layer, parent_image)).await?;

    for file in &layer.files {
        let entry_path = file.guest_path.trim_start_matches('/');
        match &file.content {
            ImageFileContent::Script(text) => append_text(&mut archive, entry_path, text).await?,
            ImageFileContent::HostExecutable(host_path) => {
                let executable = tokio::fs::File::open(host_path).await?;
                let size = executable.metadata().await?.len();
                let content = BufReader::with_capacity(READ_BUFFER_BYTES, executable);
                append_entry(&mut archive, entry_path, size, content).await?;
            }
        }
    }

    // Some clients stop reading after the first of the two final blocks, so this write may fail.
    let _ = archive.write_all(&[0; 2 * TAR_BLOCK_BYTES]).await;
    Ok(())
}

/// Returns the Dockerfile of one layer. A layer that runs a script switches to root first, because
/// the script installs packages and the base image may have another default user.
fn dockerfile(layer: &GuestImageLayer, parent_image: &str) -> String {
    let user_line = if layer.has_run_step() {
        "USER root\n"
    } else {
        ""
    };
    let instructions = layer.dockerfile_lines().join("\n");
    format!("FROM {parent_image}\n{user_line}{instructions}\n")
}

async fn append_text(archive: &mut ChildStdin, path: &str, text: &str) -> io::Result<()> {
    append_entry(archive, path, text.len() as u64, text.as_bytes()).await
}

/// Writes one executable file of `size` bytes to the archive: its header, content and padding.
async fn append_entry(
    archive: &mut ChildStdin,
    path: &str,
    size: u64,
    mut content: impl AsyncBufRead + Unpin,
) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_path(path)?;
    header.set_size(size);
    header.set_mode(0o755);
    header.set_cksum();
    archive.write_all(header.as_bytes()).await?;

    tokio::io::copy_buf(&mut content, archive).await?;

    let padding = (size.next_multiple_of(TAR_BLOCK_BYTES as u64) - size) as usize;
    archive.write_all(&[0; TAR_BLOCK_BYTES][..padding]).await
}
