//! The `argwall` binary, run as a user runs it.

mod check;
mod compile;
mod init;
mod lint;
mod manual;
mod probe;
mod proxy;
mod records;
mod rehearse;
mod report;
mod support;
mod test;
