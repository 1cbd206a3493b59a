//! Splits a byte stream at line boundaries, for readers whose chunks can end in the middle of a
//! line.

/// Removes the complete lines from the start of `buffer` and returns them with their newlines.
/// An unfinished last line stays in the buffer.
pub fn take_complete_lines(buffer: &mut Vec<u8>) -> Vec<u8> {
    match memchr::memrchr(b'\n', buffer) {
        Some(last_newline) => buffer.drain(..=last_newline).collect(),
        None => Vec::new(),
    }
}
