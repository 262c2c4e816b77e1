//! Tests of the checkpoints.
