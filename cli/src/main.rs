//! The `argwall` command.

mod calls;
mod check;
mod compile;
mod expect;
mod generate;
mod init;
mod lines;
mod lint;
mod output;
mod probe;
mod proxy;
mod records;
mod rehearse;
mod report;
mod server;
mod setup;
mod survey;
mod test;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Checks an MCP tool call before the tool runs, and tells the model how to mend it.
#[derive(Parser)]
#[command(name = "argwall", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUSES: &str =
    "Exit status: 0 all passed, 1 something was refused or failed, 2 bad set-up.";

#[derive(Subcommand)]
enum Command {
    /// Check each call in a file, keeping no state between calls
    Check(check::Args),
    /// Compare each call's verdict with its "expect"
    Test(test::Args),
    /// Compile tools and a policy into an image, and print what each tool costs
    Compile(compile::Args),
    /// Write the structs, image and dispatch of a device's tools, in C or Rust
    Generate(generate::Args),
    /// Write a commented starting policy for a server's tools
    Init(init::Args),
    /// Report what makes tools hard to call or unsafe, with a mend for each
    Lint(lint::Args),
    /// Stand before a server, on stdio or HTTP, and check each call on its way there
    Proxy(proxy::Args),
    /// Connect to a server, time its answers, and see what it does with bad calls
    Probe(probe::Args),
    /// Put a real model in front of the tools, push it, and save its calls as test cases
    Rehearse(rehearse::Args),
    /// Tabulate what logs say was refused, or would have been
    Report(report::Args),
    /// List idempotency records, or release one
    Records(records::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Check(args) => check::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Compile(args) => compile::run(&args),
        Command::Generate(args) => generate::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Lint(args) => lint::run(&args),
        Command::Proxy(args) => proxy::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Rehearse(args) => rehearse::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Records(args) => records::run(&args),
    };
    outcome.unwrap_or_else(output::Failure::report)
}
