//! The masking.
