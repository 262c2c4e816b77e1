//! Tests of the secrets.
