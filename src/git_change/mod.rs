//! A change to HEAD, refs and the index.
