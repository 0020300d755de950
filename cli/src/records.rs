//! `argwall records`: lists a store's idempotency records, and frees a key that is stuck.

use std::io::Write;
use std::path::{Path, PathBuf};

use argwall::store::{self, RecordSummary, Reference, Store, StoreError};
use argwall::{Gate, Policy};
use serde_json::json;

use crate::output::{
    BAD, BufferedStdout, CommandResult, FAINT, Failure, STRONG, counted, printable,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: RecordsCommand,
    /// The server's policy, whose store is used unless ARGWALL_STORE is set [default: argwall.toml]
    #[arg(long, value_name = "FILE", global = true)]
    policy: Option<PathBuf>,
    /// The store itself: sqlite:FILE or a redis:// URL
    #[arg(long, value_name = "STORE", global = true, conflicts_with = "policy")]
    store: Option<String>,
}

#[derive(clap::Subcommand)]
enum RecordsCommand {
    /// List the live records, or one
    List {
        /// The `record` of an event
        reference: Option<Reference>,
        /// One JSON object for each record
        #[arg(long)]
        json: bool,
    },
    /// Delete one record, so that a call with its key runs again
    Release {
        /// The `record` of an event
        reference: Reference,
    },
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(format!("cannot use the store: {error}"))
    }
}

impl Args {
    fn open(&self) -> Result<Store, Failure> {
        if let Some(spec) = &self.store {
            return store::open(spec, Path::new("."))
                .map_err(|error| Failure::new(format!("--store: {error}")));
        }
        let usual = Some(Path::new("argwall.toml")).filter(|file| file.exists());
        let policy = self.policy.as_deref().or(usual).map(Policy::from_file).transpose()?;
        Gate::find_store(&policy.unwrap_or_default())?.ok_or_else(|| {
            Failure::new("there is no store: give --store, or the --policy of a server with one")
        })
    }
}

pub fn run(args: &Args) -> CommandResult {
    let store = args.open()?;
    match args.action {
        RecordsCommand::List { reference, json } => list(&store, reference, json),
        RecordsCommand::Release { reference } => release(&store, reference),
    }
}

fn list(store: &Store, only: Option<Reference>, is_json: bool) -> CommandResult {
    let (records, mut out) = (store.records(only)?, BufferedStdout::new(is_json));
    if !is_json && !records.is_empty() {
        writeln!(
            out,
            "{STRONG}{:32}  {:9}  {:>10}  result{STRONG:#}",
            "record", "state", "expires in"
        )?;
    }
    for RecordSummary { reference, state, expires_in, result_bytes, .. } in &records {
        if is_json {
            let record = json!({"record": reference.to_string(), "state": state,
                "expiresInMs": expires_in.as_millis() as u64, "resultBytes": result_bytes});
            out.json(record.to_string().as_bytes())?;
        } else {
            let (state, time) = (printable(state), rounded(expires_in.as_secs()));
            let size = counted(*result_bytes as usize, "byte");
            writeln!(out, "{reference}  {state:9}  {time:>10}  {size}")?;
        }
    }
    if !is_json {
        let (count, store) = (counted(records.len(), "record"), printable(&store.to_string()));
        writeln!(out, "{FAINT}{count} in {store}{FAINT:#}")?;
    }
    out.finish(only.is_none() || !records.is_empty())
}

/// A time in the policy's units, rounded down.
fn rounded(seconds: u64) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "min")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

fn release(store: &Store, reference: Reference) -> CommandResult {
    let (record, mut out) = (store.records(Some(reference))?.pop(), BufferedStdout::new(false));
    let is_released = record.is_some() && store.release(reference)?;
    match record.map(|record| printable(&record.state)) {
        Some(state) if is_released => {
            writeln!(out, "Released {reference}, which was {state}. A call with its key will run.")
        }
        Some(_) => {
            writeln!(out, "{BAD}Not released:{BAD:#} the handler of {reference} is running.")
        }
        None => {
            let store = printable(&store.to_string());
            writeln!(out, "{BAD}Not released:{BAD:#} {store} has no live record {reference}.")
        }
    }?;
    out.finish(is_released)
}
