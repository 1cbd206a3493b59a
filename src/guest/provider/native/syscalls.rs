//! Wraps the system calls that the `native` provider needs and for which no safe wrapper exists.
//! All of the crate's `unsafe` code is here.
//!
//! Only the supervisor and its children may call these functions. The supervisor is the
//! single-threaded copy of this program that sets up a guest.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::sys::signal::{SigHandler, Signal};
use nix::unistd::{ForkResult, Pid};

/// Turns the negative return value of a system call into the error that `errno` holds.
fn check_return_value(return_value: libc::c_long) -> io::Result<()> {
    if return_value < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Forks the process. Returns the child's pid in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the supervisor runs before any thread is started, so the child inherits no held lock.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

/// Closes every file descriptor above stderr and leaves the user's kernel keyring, so that the
/// guest inherits neither. Failures are ignored.
pub fn drop_inherited_fds_and_keyring() {
    const FIRST_FD_AFTER_STDERR: libc::c_int = 3;
    const KEYCTL_JOIN_SESSION_KEYRING: libc::c_long = 1;
    // SAFETY: this is the supervisor's first call, when no Rust value owns a descriptor above 2. A
    // null name asks `keyctl` for a new anonymous keyring.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            FIRST_FD_AFTER_STDERR,
            libc::c_uint::MAX,
            0,
        );
        libc::syscall(
            libc::SYS_keyctl,
            KEYCTL_JOIN_SESSION_KEYRING,
            std::ptr::null::<libc::c_char>(),
        );
    }
}

/// Makes the kernel reap this process's children, by ignoring SIGCHLD. This lasts across `exec`.
pub fn reap_children_automatically() -> io::Result<()> {
    // SAFETY: ignoring a signal installs no handler, so no code runs in signal context.
    unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    Ok(())
}

/// Makes a mount and all the mounts below it read-only, and makes them ignore set-uid bits. This
/// needs Linux 5.12.
pub fn make_mount_read_only(mount_point: &Path) -> io::Result<()> {
    let path = CString::new(mount_point.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of::<libc::mount_attr>();
    // SAFETY: both pointers are to values that outlive the call, and `size` is that of the struct.
    let return_value = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const attributes,
            size,
        )
    };
    check_return_value(return_value)
}

/// Enables the interface `lo`, which starts out disabled in a new network namespace.
pub fn bring_up_loopback() -> io::Result<()> {
    // The request can be made on a socket of any kind.
    let socket = UnixDatagram::unbound()?;

    // SAFETY: `ifreq` is plain data, for which all zeros is a valid value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;

    // SAFETY: the descriptor is open, and SIOCSIFFLAGS only reads the `ifreq` that it is given.
    let return_value = unsafe {
        libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &raw const request,
        )
    };
    check_return_value(return_value.into())
}
