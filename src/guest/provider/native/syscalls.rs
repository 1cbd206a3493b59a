//! The system calls that have no safe wrapper. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::signal::{SigHandler, Signal};
use nix::unistd::{ForkResult, Pid};

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// The child's pid, or `None` in the child. Only the keeper calls it.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the keeper runs before any thread is started, so the child inherits no held lock.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Keeps from the guest what our own parent left open, and the user's kernel keyring.
pub fn drop_inherited_fds_and_keyring() {
    const JOIN_SESSION_KEYRING: libc::c_long = 1;
    // SAFETY: called first thing in the keeper, when no Rust value owns a descriptor above 2. A
    // null name asks for a new anonymous keyring.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        libc::syscall(
            libc::SYS_keyctl,
            JOIN_SESSION_KEYRING,
            std::ptr::null::<libc::c_char>(),
        );
    }
}

/// Makes the kernel reap our children, which lasts across `exec`.
pub fn reap_children_automatically() -> io::Result<()> {
    // SAFETY: ignoring a signal installs no handler, so no code runs in signal context.
    unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    Ok(())
}

/// Makes a mount and all beneath it read-only and blind to set-uid bits. Needs Linux 5.12.
pub fn make_mount_read_only(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of::<libc::mount_attr>();
    // SAFETY: both pointers are to values that outlive the call, and `size` is that of the struct.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const attributes,
            size,
        )
    })
}

pub fn bring_up_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    // SAFETY: `ifreq` is plain data, for which all zeros is a valid value.
    let mut request = libc::ifreq {
        ifr_name,
        ..unsafe { std::mem::zeroed() }
    };
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the descriptor is open, and SIOCSIFFLAGS only reads the `ifreq` it is given.
    checked(
        unsafe {
            libc::ioctl(
                socket.as_raw_fd(),
                libc::SIOCSIFFLAGS as _,
                &raw const request,
            )
        }
        .into(),
    )
}
