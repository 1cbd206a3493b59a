//! The commands that work on files alone, through the real binary.
