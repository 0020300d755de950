//! The connections to one server, and the pipelining on them.
//!
//! A thread that finds a connection free sends its commands itself. Otherwise it queues them, and
//! the next connection to come free sends the whole queue in one write.
//!
//! A command is sent again only when the server says that it did not run it, or when a connection
//! that lay idle turns out to be closed. The second is safe even if it ran: a claim or a settlement
//! is recognised by its token, and a charge made twice admits less, not more. A refund is not.

use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use redis::{Cmd, Connection, RedisError, RedisResult, Value, cmd};

use super::settings::{HostAndPort, RedisSettings};
use crate::store::error::RecentFailure;
use crate::store::process::lock;
use crate::store::{StoreError, StoreErrorKind};

pub(super) const SCRIPT: &str = include_str!("steps.lua");

/// Fewer make larger batches. More let a command start without waiting for a distant server.
const MOST_CONNECTIONS: usize = 4;
/// How long an answer about eviction is believed.
const EVICTION_CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct RedisCommand {
    packed: Vec<u8>,
    /// It follows an `ASK` redirection.
    pub is_asking: bool,
    /// It relies on the server evicting nothing.
    pub needs_noeviction: bool,
    pub may_run_twice: bool,
}

impl RedisCommand {
    pub fn new(command: &Cmd) -> Self {
        let packed = command.get_packed_command();
        Self { packed, is_asking: false, needs_noeviction: false, may_run_twice: true }
    }
}

pub(super) enum RedisReply {
    Value(Value),
    /// The server's error for this command.
    Refused(RedisError),
    /// The server is not fit for this command.
    NotSent(StoreError),
    NodeFailed(StoreError),
}

#[derive(Default)]
pub(super) struct RedisNode(Mutex<RedisPool>);

#[derive(Default)]
struct RedisPool {
    idle: Vec<Open>,
    busy: usize,
    queue: Vec<Queued>,
    failure: RecentFailure,
}

struct Open {
    connection: Connection,
    /// When the server was last asked, and why it may not be trusted with records.
    eviction: Option<(Instant, Option<&'static str>)>,
}

/// One thread's commands, and the way to wake it.
struct Queued(Vec<RedisCommand>, Sender<Wake>);

enum Wake {
    Answers(Vec<RedisReply>),
    /// It is this thread's turn to send these, of which the first are its own.
    Send(Vec<Queued>),
}

/// The use of one of the node's connections. Dropping it, also in a panic, passes it on.
struct ConnectionUse<'a>(&'a RedisNode);

impl Drop for ConnectionUse<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.0.0);
        let queue = std::mem::take(&mut pool.queue);
        match queue.first().map(|first| first.1.clone()) {
            // Its thread is waiting on the receiver.
            Some(first) => drop(first.send(Wake::Send(queue))),
            None => pool.busy -= 1,
        }
    }
}

impl RedisNode {
    /// Gives one answer for each command. `learn` is shown what a new connection says of its cluster.
    pub fn send(
        &self,
        settings: &RedisSettings,
        address: &HostAndPort,
        commands: Vec<RedisCommand>,
        learn: &dyn Fn(&Value),
    ) -> Vec<RedisReply> {
        let (count, (sender, receiver)) = (commands.len(), mpsc::channel());
        let (own, mut pool) = (Queued(commands, sender), lock(&self.0));
        let wake = if pool.busy < MOST_CONNECTIONS {
            pool.busy += 1;
            drop(pool);
            Ok(Wake::Send(vec![own]))
        } else {
            pool.queue.push(own);
            drop(pool);
            receiver.recv()
        };
        let batch = match wake {
            Ok(Wake::Answers(answers)) => return answers,
            Ok(Wake::Send(batch)) => batch,
            Err(_) => {
                let error = StoreError::new(StoreErrorKind::Down, "a store step panicked");
                return (0..count)
                    .map(|_| RedisReply::NodeFailed(error.clone().doubted(true)))
                    .collect();
            }
        };
        let turn = ConnectionUse(self);
        let commands: Vec<_> = batch.iter().flat_map(|queued| &queued.0).collect();
        let exchange = || self.exchange(settings, address, &commands, learn);
        let mut answers = cfg_select! {
            all(unix, not(target_vendor = "apple")) => { super::sigpipe::blocked(exchange) }
            _ => { exchange() }
        }
        .into_iter();
        drop(turn);
        let own = answers.by_ref().take(count).collect();
        for Queued(commands, sender) in &batch[1..] {
            let _ = sender.send(Wake::Answers(answers.by_ref().take(commands.len()).collect()));
        }
        own
    }

    fn exchange(
        &self,
        settings: &RedisSettings,
        address: &HostAndPort,
        commands: &[&RedisCommand],
        learn: &dyn Fn(&Value),
    ) -> Vec<RedisReply> {
        let (recent, mut idle) = {
            let mut pool = lock(&self.0);
            (pool.failure.check(), pool.idle.pop())
        };
        if let Err(error) = recent {
            return commands.iter().map(|_| RedisReply::NodeFailed(error.clone())).collect();
        }
        let mut answers: Vec<_> = commands.iter().map(|_| None).collect();
        let mut was_sent = false;
        let cause = loop {
            let was_idle = idle.is_some();
            let mut open = match idle.take().map_or_else(|| connect(settings, address, learn), Ok) {
                Ok(open) => open,
                Err(error) => break error,
            };
            was_sent = true;
            match open.pipeline(settings, address, commands, &mut answers) {
                Ok(()) => {
                    lock(&self.0).idle.push(open);
                    return answers.into_iter().flatten().collect();
                }
                Err(error) if error.is_io_error() && !error.is_timeout() && was_idle => {
                    let lost = settings.describe(address, &error);
                    for (command, answer) in commands.iter().zip(&mut answers) {
                        if !command.may_run_twice {
                            answer.get_or_insert(RedisReply::NotSent(lost.clone()));
                        }
                    }
                }
                Err(error) => break error,
            }
        };
        let (error, mut pool) = (settings.describe(address, &cause), lock(&self.0));
        pool.idle.clear();
        pool.failure.trip(&error);
        let failed = || RedisReply::NodeFailed(error.clone().doubted(was_sent));
        answers.into_iter().map(|answer| answer.unwrap_or_else(failed)).collect()
    }
}

fn connect(
    settings: &RedisSettings,
    address: &HostAndPort,
    learn: &dyn Fn(&Value),
) -> RedisResult<Open> {
    let mut connection = settings.client(address)?.get_connection_with_timeout(settings.timeout)?;
    connection.set_read_timeout(Some(settings.timeout))?;
    connection.set_write_timeout(Some(settings.timeout))?;
    if let Some(slots) = if_allowed(cmd("CLUSTER").arg("SLOTS").query(&mut connection))? {
        learn(&slots);
    }
    Ok(Open { connection, eviction: None })
}

/// `None` if the server lacks the command, or this user may not give it.
fn if_allowed<T>(answer: RedisResult<T>) -> RedisResult<Option<T>> {
    match answer {
        Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => Ok(None),
        answer => answer.map(Some),
    }
}

impl Open {
    /// Fills in the answers that are missing. After an error the connection is of no more use.
    fn pipeline(
        &mut self,
        settings: &RedisSettings,
        address: &HostAndPort,
        commands: &[&RedisCommand],
        answers: &mut [Option<RedisReply>],
    ) -> RedisResult<()> {
        for (command, answer) in commands.iter().zip(&mut *answers) {
            if command.needs_noeviction
                && let Some(cause) = self.eviction(settings)?
            {
                let cause = format_args!("{}: {cause}", settings.name_of(address));
                *answer = Some(RedisReply::NotSent(StoreError::new(StoreErrorKind::Down, cause)));
            }
        }
        for is_loaded in [false, true] {
            let mut pending: Vec<_> =
                commands.iter().zip(&mut *answers).filter(|(_, answer)| answer.is_none()).collect();
            if pending.is_empty() {
                break;
            } else if is_loaded {
                cmd("SCRIPT").arg("LOAD").arg(SCRIPT).exec(&mut self.connection)?;
            }
            let mut bytes = Vec::new();
            for (command, _) in &pending {
                if command.is_asking {
                    bytes.extend(cmd("ASKING").get_packed_command());
                }
                bytes.extend_from_slice(&command.packed);
            }
            self.connection.send_packed_command(&bytes)?;
            for (command, answer) in &mut pending {
                if command.is_asking {
                    self.connection.recv_response()?;
                }
                **answer = match self.connection.recv_response()?.extract_error() {
                    Ok(value) => Some(RedisReply::Value(value)),
                    Err(error) => match error.code() {
                        Some("NOSCRIPT") if !is_loaded => None,
                        // After a failover the name may lead to the new primary, so connect again.
                        Some("READONLY" | "MASTERDOWN" | "NOAUTH") => return Err(error),
                        _ => Some(RedisReply::Refused(error)),
                    },
                };
            }
        }
        Ok(())
    }

    /// Why the server may evict what it holds, if it may.
    fn eviction(&mut self, settings: &RedisSettings) -> RedisResult<Option<&'static str>> {
        if let Some((_, cause)) =
            self.eviction.filter(|(asked, _)| asked.elapsed() < EVICTION_CHECK_INTERVAL)
        {
            return Ok(cause);
        }
        let memory = if_allowed(cmd("INFO").arg("memory").query::<String>(&mut self.connection))?;
        let setting = |name| memory.as_ref()?.lines().find_map(|line| line.strip_prefix(name));
        let cause = match (setting("maxmemory:"), setting("maxmemory_policy:")) {
            (Some("0"), _) | (_, Some("noeviction")) => None,
            (_, Some(_)) => Some(
                "the server may evict live records; set its `maxmemory-policy` to `noeviction`",
            ),
            (_, None) if settings.vouches_for_noeviction => None,
            (_, None) => Some(
                "the server does not say whether it evicts live records; allow this user `INFO`, \
                 or add `noeviction=true` to the URL if you know that it does not",
            ),
        };
        self.eviction = Some((Instant::now(), cause));
        Ok(cause)
    }
}
