//! Making sure that a checkout's binaries are the ones that its present sources make.
//!
//! Each binary that is known to be fresh gets a receipt, with the content of its inputs. Ours earn it by a build during
//! which nothing changed, and one that was built by hand earns it by dates.

mod assess;
mod hand_built;
mod refresh;

pub use assess::{BinaryFreshness, CheckoutBinary};
pub use refresh::{FreshBinaries, build, build_if_stale, rebuild_all};
