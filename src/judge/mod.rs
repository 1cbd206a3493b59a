//! Saved run in, verdict out.
