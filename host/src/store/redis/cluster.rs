//! Gets a command to the server that holds its keys. A single server is a cluster of one.
//!
//! Each new connection asks for the cluster's nodes, replicas too, so that there is someone to ask
//! when a node fails. Redirections correct the rest, and are enough where that question is not
//! allowed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use redis::{FromRedisValue, RedisError, Value};

use argwall_compiler::sort;

use super::node::{RedisCommand, RedisNode, RedisReply};
use super::settings::{HostAndPort, RedisSettings};
use crate::store::process::{PerProcess, lock};
use crate::store::{StoreError, StoreErrorKind};

const MOST_HOPS: usize = 6;

static CLUSTERS: PerProcess<Mutex<Vec<Weak<Cluster>>>> = PerProcess::new();

pub(super) struct Cluster {
    settings: Arc<RedisSettings>,
    map: Mutex<NodeMap>,
}

#[derive(Default)]
struct NodeMap {
    nodes: BTreeMap<HostAndPort, Arc<RedisNode>>,
    /// Each range's last slot and its primary, by its first slot.
    ranges: BTreeMap<u16, (u16, HostAndPort)>,
    /// What redirections have said since.
    moved: BTreeMap<u16, HostAndPort>,
    /// Whom to ask about a slot with no known owner, once the URL's server has failed.
    entry: Option<HostAndPort>,
}

impl Cluster {
    /// The connections of this process for these settings. They close with their last user.
    pub fn of(settings: &Arc<RedisSettings>) -> Arc<Self> {
        let mut clusters = lock(CLUSTERS.get());
        clusters.retain(|cluster| cluster.strong_count() > 0);
        let mut known = clusters.iter().filter_map(Weak::upgrade);
        known.find(|cluster| cluster.settings.connects_like(settings)).unwrap_or_else(|| {
            let cluster = Arc::new(Self { settings: Arc::clone(settings), map: Mutex::default() });
            clusters.push(Arc::downgrade(&cluster));
            cluster
        })
    }

    fn owner(&self, slot: u16) -> HostAndPort {
        let map = lock(&self.map);
        let range = map.ranges.range(..=slot).next_back().filter(|(_, (last, _))| slot <= *last);
        let owner = map.moved.get(&slot).or(range.map(|(_, (_, owner))| owner));
        owner.or(map.entry.as_ref()).unwrap_or(&self.settings.seed).clone()
    }

    /// The nodes that hold keys, as far as they are known.
    pub fn primaries(&self) -> Vec<HostAndPort> {
        let mut primaries: Vec<_> =
            lock(&self.map).ranges.values().map(|(_, owner)| owner.clone()).collect();
        sort::by(&mut primaries, Ord::cmp);
        primaries.dedup();
        if primaries.is_empty() { vec![self.settings.seed.clone()] } else { primaries }
    }

    /// Sends commands to one node, and gives one answer for each.
    pub fn send(&self, address: &HostAndPort, commands: Vec<RedisCommand>) -> Vec<RedisReply> {
        let node = Arc::clone(lock(&self.map).nodes.entry(address.clone()).or_default());
        let answers =
            node.send(&self.settings, address, commands, &|slots| self.learn(address, slots));
        if answers.iter().any(|answer| matches!(answer, RedisReply::NodeFailed(_))) {
            self.turn_from(address);
        }
        answers
    }

    /// Runs a command whose keys have this hash tag. The inner error is the server's own answer.
    pub fn run(
        &self,
        tag: &str,
        mut command: RedisCommand,
    ) -> Result<Result<Value, (HostAndPort, RedisError)>, StoreError> {
        let slot = slot_of(tag);
        let (mut node, mut failed) = (self.owner(slot), Vec::new());
        for _ in 0..MOST_HOPS {
            let refusal = match self.send(&node, vec![command.clone()]).remove(0) {
                RedisReply::Value(value) => return Ok(Ok(value)),
                RedisReply::Refused(refusal) => refusal,
                RedisReply::NotSent(error) => return Err(error),
                // If it was not sent, another node may know who has taken over.
                RedisReply::NodeFailed(error) => {
                    failed.push(std::mem::replace(&mut node, self.owner(slot)));
                    if error.in_doubt() || failed.contains(&node) {
                        return Err(error);
                    }
                    command.is_asking = false;
                    continue;
                }
            };
            let Some(next) = redirection(&refusal, &node) else { return Ok(Err((node, refusal))) };
            (node, command.is_asking) = (next, refusal.code() == Some("ASK"));
            if !command.is_asking {
                lock(&self.map).moved.insert(slot, node.clone());
            }
        }
        let cause = format_args!("{}: too many redirections", self.settings.name());
        Err(StoreError::new(StoreErrorKind::Down, cause))
    }

    /// Runs commands whose answers do not matter, with one exchange for each node.
    pub fn run_all(&self, commands: Vec<(String, RedisCommand)>) {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (tag, command) in commands {
            by_node.entry(self.owner(slot_of(&tag))).or_default().push((tag, command));
        }
        for (node, tagged) in by_node {
            let commands = tagged.iter().map(|(_, command)| command.clone()).collect();
            for (answer, (tag, command)) in self.send(&node, commands).into_iter().zip(tagged) {
                if matches!(answer, RedisReply::Refused(error) if error.redirect_node().is_some()) {
                    let _ = self.run(&tag, command);
                }
            }
        }
    }

    /// Takes in `from`'s answer to `CLUSTER SLOTS`.
    fn learn(&self, from: &HostAndPort, slots: &Value) {
        let address = |node: &Value| match node.as_sequence()? {
            [host, port, ..] => {
                let host = String::from_redis_value_ref(host).unwrap_or_default();
                (host != "?").then_some(())?;
                Some((host_or(&host, from), u16::from_redis_value_ref(port).ok()?))
            }
            _ => None,
        };
        let map = &mut *lock(&self.map);
        (map.ranges, map.moved) = Default::default();
        for range in slots.as_sequence().unwrap_or_default() {
            let Some([first, last, nodes @ ..]) = range.as_sequence() else { continue };
            for node in nodes.iter().filter_map(address) {
                map.nodes.entry(node).or_default();
            }
            if let ([Ok(first), Ok(last)], Some(primary)) =
                ([first, last].map(u16::from_redis_value_ref), nodes.first().and_then(address))
            {
                map.ranges.insert(first, (last, primary));
            }
        }
    }

    /// Forgets what `node` held, and turns to the next node for directions.
    fn turn_from(&self, node: &HostAndPort) {
        let map = &mut *lock(&self.map);
        map.ranges.retain(|_, (_, owner)| owner != node);
        map.moved.retain(|_, owner| owner != node);
        map.entry =
            map.nodes.keys().find(|other| *other > node).or(map.nodes.keys().next()).cloned();
    }
}

/// An empty host means the one that answered.
fn host_or(host: &str, answering: &HostAndPort) -> String {
    if host.is_empty() { &answering.0 } else { host.trim_matches(['[', ']']) }.into()
}

fn redirection(error: &RedisError, from: &HostAndPort) -> Option<HostAndPort> {
    let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
    Some((host_or(host, from), port.parse().ok()?))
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
