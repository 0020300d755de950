//! The probe's command line.

use std::ffi::OsString;
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use serde_json::{Map, Value};

use crate::output::Failure;
use crate::server::endpoint::EndpointArgs;
use crate::server::{DEFAULT_TIMEOUT, ServerAddress, Target, seconds};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    endpoint: EndpointArgs,
    /// The command that starts the server, on stdio
    #[arg(last = true, value_name = "SERVER", required_unless_present = "url")]
    server: Vec<OsString>,
    /// A call that should succeed: {"name": ..., "arguments": ...}, or a tool's name. May be repeated
    #[arg(long, value_name = "CALL", value_parser = good_call)]
    pub call: Vec<GoodCall>,
    /// Send bad calls to the tools that are marked read-only
    #[arg(long)]
    pub malformed: bool,
    /// Send them to this tool instead, even if it may change things. May be repeated
    #[arg(long, value_name = "NAME", requires = "malformed")]
    pub tool: Vec<String>,
    /// The most bad calls for each tool
    #[arg(long, value_name = "N", default_value = "40", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_calls: u16,
    /// Fail if the list or a --call takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub max_latency: Option<Duration>,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    timeout: Duration,
    /// The revision to speak [default: 2025-11-25, or 2026-07-28 if the server refuses that]
    #[arg(long, value_name = "REVISION", value_parser = revision)]
    protocol: Option<ProtocolVersion>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone)]
pub struct GoodCall {
    pub name: String,
    pub arguments: Map<String, Value>,
}

fn good_call(text: &str) -> Result<GoodCall, String> {
    if !text.trim_start().starts_with('{') {
        return Ok(GoodCall { name: text.into(), arguments: Map::new() });
    }
    let call: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut keys = call.as_object().into_iter().flat_map(Map::keys);
    if let Some(key) = keys.find(|key| !["name", "arguments"].contains(&key.as_str())) {
        return Err(format!("unknown key {key:?}; a call has `name` and `arguments`"));
    }
    let name = call["name"].as_str().ok_or("`name` must be a string")?.into();
    match &call["arguments"] {
        Value::Null => Ok(GoodCall { name, arguments: Map::new() }),
        Value::Object(arguments) => Ok(GoodCall { name, arguments: arguments.clone() }),
        _ => Err("`arguments` must be an object".into()),
    }
}

fn revision(text: &str) -> Result<ProtocolVersion, String> {
    let known = ProtocolVersion::KNOWN_VERSIONS;
    known.iter().find(|revision| revision.as_str() == text).cloned().ok_or_else(|| {
        let known: Vec<_> = known.iter().map(ProtocolVersion::as_str).collect();
        format!("expected one of {}", known.join(", "))
    })
}

impl Args {
    pub fn target(&self) -> Result<Target, Failure> {
        let address = ServerAddress::of(&self.endpoint, &self.server)?;
        Ok(Target { address, revision: self.protocol.clone(), timeout: self.timeout })
    }
}
