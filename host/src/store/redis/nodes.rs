//! Gets a step to the server that holds its keys, and the reply back.
//!
//! A cluster is learnt from its redirections, so a single server needs no other code. A step is
//! sent again only when the server says that it did not run it, or when a connection that lay idle
//! turns out to be closed. The second is safe even if it ran: a claim or a settlement is recognised
//! by its token, and a rate charged twice admits less, not more.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use redis::{Cmd, Connection, RedisError, RedisResult, cmd};

use super::settings::{HostAndPort, Settings};
use crate::store::error::RecentFailure;
use crate::store::process::lock;
use crate::store::{StoreError, StoreErrorKind};

const MOST_IDLE: usize = 32;
const MOST_REDIRECTIONS: usize = 5;

pub(super) struct ScriptCall<'a> {
    /// The hash tag of its keys.
    pub tag: &'a str,
    pub script: &'a str,
    pub command: Cmd,
}

pub(super) struct ScriptReply {
    pub word: String,
    pub values: Vec<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Nodes(Mutex<Cluster>);

#[derive(Default)]
struct Cluster {
    nodes: BTreeMap<HostAndPort, Node>,
    owners: HashMap<u16, HostAndPort>,
    /// Whom to ask about a slot with no known owner, once the URL's server has failed.
    entry: Option<HostAndPort>,
}

#[derive(Default)]
struct Node {
    idle: Vec<Connection>,
    failure: RecentFailure,
}

impl Nodes {
    pub fn run(&self, settings: &Settings, call: &ScriptCall) -> Result<ScriptReply, StoreError> {
        cfg_select! {
            all(unix, not(target_vendor = "apple")) => {
                super::sigpipe::blocked(|| self.route(settings, call))
            }
            _ => { self.route(settings, call) }
        }
    }

    fn route(&self, settings: &Settings, call: &ScriptCall) -> Result<ScriptReply, StoreError> {
        let slot = slot_of(call.tag);
        let mut node = {
            let map = lock(&self.0);
            map.owners.get(&slot).or(map.entry.as_ref()).unwrap_or(&settings.seed).clone()
        };
        let mut asking = false;
        for _ in 0..=MOST_REDIRECTIONS {
            let refusal = match self.send(settings, &node, call, asking)? {
                Ok(values) => {
                    let mut values = values.into_iter();
                    let word = String::from_utf8_lossy(&values.next().unwrap_or_default()).into();
                    return Ok(ScriptReply { word, values: values.collect() });
                }
                Err(refusal) => refusal,
            };
            node =
                redirection(&refusal, &node).ok_or_else(|| describe(settings, &node, &refusal))?;
            asking = refusal.code() == Some("ASK");
            if !asking {
                lock(&self.0).owners.insert(slot, node.clone());
            }
        }
        Err(StoreError::new(
            StoreErrorKind::Down,
            format_args!("{}: too many redirections", settings.name()),
        ))
    }

    /// The inner error is the server's answer to this call; the outer one is the node's failure.
    fn send(
        &self,
        settings: &Settings,
        node: &HostAndPort,
        call: &ScriptCall,
        asking: bool,
    ) -> Result<RedisResult<Vec<Vec<u8>>>, StoreError> {
        let mut idle = {
            let mut map = lock(&self.0);
            let known = map.nodes.entry(node.clone()).or_default();
            known.failure.check()?;
            known.idle.pop()
        };
        let mut sent = false;
        loop {
            let was_idle = idle.is_some();
            let mut connection = (idle.take().map_or_else(|| connect(settings, node), Ok))
                .map_err(|error| self.fail(node, error.doubted(sent)))?;
            sent = true;
            match exchange(&mut connection, call, asking) {
                Err(error) if error.is_io_error() && !error.is_timeout() && was_idle => {}
                // After a failover the name may lead to the new primary, so connect again.
                Err(error)
                    if matches!(
                        error.code(),
                        None | Some("READONLY" | "MASTERDOWN" | "NOAUTH")
                    ) =>
                {
                    return Err(self.fail(node, describe(settings, node, &error).doubted(true)));
                }
                answer => {
                    let mut map = lock(&self.0);
                    if let Some(known) =
                        map.nodes.get_mut(node).filter(|known| known.idle.len() < MOST_IDLE)
                    {
                        known.idle.push(connection);
                    }
                    return Ok(answer);
                }
            }
        }
    }

    /// Forgets what is known of `node`, and turns to the next node for directions.
    fn fail(&self, node: &HostAndPort, error: StoreError) -> StoreError {
        let map = &mut *lock(&self.0);
        if let Some(known) = map.nodes.get_mut(node) {
            known.idle.clear();
            known.failure.trip(&error);
        }
        map.owners.retain(|_, owner| owner != node);
        map.entry =
            map.nodes.keys().find(|other| *other > node).or(map.nodes.keys().next()).cloned();
        error
    }
}

fn connect(settings: &Settings, node: &HostAndPort) -> Result<Connection, StoreError> {
    let open = || {
        let connection = settings.client(node)?.get_connection_with_timeout(settings.timeout)?;
        connection.set_read_timeout(Some(settings.timeout))?;
        connection.set_write_timeout(Some(settings.timeout))?;
        Ok(connection)
    };
    let mut connection = open().map_err(|error| describe(settings, node, &error))?;
    let memory = match cmd("INFO").arg("memory").query::<String>(&mut connection) {
        // A user who may not ask is trusted to have set the server up.
        Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => String::new(),
        memory => memory.map_err(|error| describe(settings, node, &error))?,
    };
    let setting = |name| memory.lines().find_map(|line| line.strip_prefix(name));
    if setting("maxmemory:").is_some_and(|bytes| bytes != "0")
        && setting("maxmemory_policy:").is_some_and(|policy| policy != "noeviction")
    {
        let cause = "the server may evict live records; set its `maxmemory-policy` to `noeviction`";
        return Err(StoreError::new(
            StoreErrorKind::Down,
            format_args!("{}: {cause}", settings.name_of(node)),
        ));
    }
    Ok(connection)
}

fn exchange(
    connection: &mut Connection,
    call: &ScriptCall,
    asking: bool,
) -> RedisResult<Vec<Vec<u8>>> {
    let ask = |connection: &mut Connection| {
        if asking {
            cmd("ASKING").exec(connection)?;
        }
        call.command.query(connection)
    };
    match ask(connection) {
        Err(error) if error.code() == Some("NOSCRIPT") => {
            cmd("SCRIPT").arg("LOAD").arg(call.script).exec(connection)?;
            ask(connection)
        }
        answer => answer,
    }
}

fn redirection(error: &RedisError, from: &HostAndPort) -> Option<HostAndPort> {
    let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
    // An empty host means the one that answered.
    let host = if host.is_empty() { &from.0 } else { host.trim_matches(['[', ']']) };
    Some((host.into(), port.parse().ok()?))
}

fn describe(settings: &Settings, node: &HostAndPort, error: &RedisError) -> StoreError {
    let kind = match error.code() {
        Some("OOM") => StoreErrorKind::Full,
        Some("DAMAGED" | "WRONGTYPE") => StoreErrorKind::Damaged,
        _ => StoreErrorKind::Down,
    };
    let cause = if error.is_timeout() {
        format!("no answer in {} ms", settings.timeout.as_millis())
    } else {
        settings.redact(error.to_string())
    };
    StoreError::new(kind, format_args!("{}: {cause}", settings.name_of(node)))
}

/// The cluster's slot for a hash tag: CRC-16/XMODEM, modulo 16384.
fn slot_of(tag: &str) -> u16 {
    let shift = |crc: u16, _| if crc & 0x8000 == 0 { crc << 1 } else { crc << 1 ^ 0x1021 };
    tag.bytes().fold(0, |crc, byte| (0..8).fold(crc ^ u16::from(byte) << 8, shift)) % 16384
}

#[cfg(test)]
mod tests {
    #[test]
    fn slots_follow_the_checksum_of_the_cluster_specification() {
        assert_eq!(super::slot_of("123456789"), 0x31c3);
    }
}
