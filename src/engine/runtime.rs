//! The async runtime that the engine needs.

use std::time::Duration;

use crate::base::error::{ErrorContext, Result};

/// The stack size of the runtime's threads, 8 MiB. A watch or a bisection runs its batches in
/// deeply nested calls on one thread, which would overflow the default stack.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// How long blocking work, such as a read of the terminal, may delay the exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// Starts a runtime, runs `work` on it, and shuts the runtime down.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(THREAD_STACK_BYTES)
        .build()
        .unexpected("cannot start the async runtime")?;
    let result = runtime.block_on(work);
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    result
}
