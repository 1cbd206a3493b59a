//! Makes sure that a checkout's binaries were built from its current sources.
//!
//! Such a binary is *fresh*, and any other is *stale*. For each binary that is known to be fresh,
//! the cache holds a *receipt*: the hashes of the files that it was built from. A binary that we
//! build gets its receipt if no input changed during the build. One that the user built by hand
//! gets its receipt if the files' timestamps show that it is newer than all its inputs.

mod assess;
mod hand_built;
mod refresh;

pub use assess::{BinaryFreshness, CheckoutBinary};
pub use refresh::{FreshBinaries, build, build_if_stale, rebuild_all};
pub(super) use refresh::{MAX_BUILD_ATTEMPTS, sources_keep_changing_error};
