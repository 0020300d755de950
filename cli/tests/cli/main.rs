//! The `argwall` binary, run as a user runs it.
