//! Learns the server's tools, and rewrites its lists for the caller.
//!
//! A reading runs as a task of its own, so that all who need it share it and none can cut it short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use argwall::server::json::{member, string, with_members};
use argwall::server::jsonrpc::{RpcError, ServerMessage, ServerResponse, response};
use argwall::server::{Pager, Snapshot};
use argwall_compiler::document::quote;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::time::{timeout, timeout_at};

use super::context::{ClientContext, NoAnswer};
use super::expectation::RunningList;
use super::shared::{ListReading, Relay, SharedReading};

/// How often a list is read, for one call, if it keeps changing meanwhile.
const MOST_ATTEMPTS: usize = 3;
/// While the policy only observes: how long a reading may hold calls up, and how long one that has
/// failed is not tried again.
const OBSERVER_PATIENCE: Duration = Duration::from_secs(5);

/// The `params` of a request of the proxy's own. From 2026-07-28 each request carries the revision and
/// the client's capabilities, so it takes the `_meta` of the client's.
pub(super) fn own_params(meta: Option<&[u8]>, members: &[(&str, Option<&[u8]>)]) -> Vec<u8> {
    let meta = meta.map(|meta| with_members(meta, &[("progressToken", None)]));
    with_members(b"{}", &[members, &[("_meta", meta.as_deref())]].concat())
}

impl Relay {
    /// Notes that the server's tools may have changed.
    pub fn forget_tools(&self) {
        self.tools.invalidate();
    }

    /// The tools to judge a call to `name` by, which came in at `arrived`. There are none if the call is
    /// only observed, and cannot wait for them. The error is the server's answer to any request of this
    /// client's.
    pub(super) async fn snapshot_for(
        self: &Arc<Self>,
        context: &ClientContext,
        name: &str,
        meta: Option<&[u8]>,
        arrived: Instant,
    ) -> Result<Option<Snapshot>, NoAnswer> {
        let mut latest = None;
        for _ in 0..MOST_ATTEMPTS {
            if let Some(snapshot) = self.tools.for_call(context.audience, name) {
                return Ok(Some(snapshot));
            }
            let only_observes = self.only_observes();
            let since = arrived.checked_sub(OBSERVER_PATIENCE).filter(|_| only_observes);
            let (mut reading, started, is_own) =
                self.join_reading(context, meta, since.unwrap_or(arrived));
            let ended = async { reading.wait_for(Option::is_some).await.ok()?.clone() };
            let reading = match only_observes {
                true => {
                    timeout_at((started + OBSERVER_PATIENCE).into(), ended).await.ok().flatten()
                }
                false => Some(ended.await.ok_or(NoAnswer::Unsent("The proxy is shutting down."))?),
            };
            let reading = match reading {
                None => return Ok(None),
                // What another client was refused says nothing of this one.
                Some(ListReading { failure: Some(failure), .. })
                    if failure.is_refusal() && !is_own && !only_observes =>
                {
                    self.read_tools(context, meta).await
                }
                Some(reading) => reading,
            };
            match reading.failure {
                Some(failure) if failure.is_refusal() && !only_observes => return Err(failure),
                Some(_) => return Ok(Some(reading.snapshot)),
                None => latest = Some(reading.snapshot),
            }
            // A list that was asked for after the call came in is not searched again for its name.
            if started >= arrived && self.tools.current(context.audience).is_some() {
                break;
            }
        }
        Ok(latest)
    }

    /// The reading that is under way, or that failed after `since`; or else a new one. Also when it began,
    /// and whether it is new.
    fn join_reading(
        self: &Arc<Self>,
        context: &ClientContext,
        meta: Option<&[u8]>,
        since: Instant,
    ) -> (SharedReading, Instant, bool) {
        let mut readings = self.readings.lock().unwrap();
        if let Some((reading, started)) = readings.get(&context.audience)
            && reading.borrow().as_ref().is_none_or(|reading| reading.ended > since)
        {
            return (reading.clone(), *started, false);
        }
        let ((sender, reading), started) = (watch::channel(None), Instant::now());
        readings.insert(context.audience, (reading.clone(), started));
        let (relay, context, meta) = (Arc::clone(self), context.clone(), meta.map(<[u8]>::to_vec));
        tokio::spawn(async move {
            let reading = relay.read_tools(&context, meta.as_deref()).await;
            if reading.failure.is_none() {
                relay.readings.lock().unwrap().remove(&context.audience);
            }
            sender.send_replace(Some(reading));
        });
        (reading, started, true)
    }

    /// Reads every page.
    async fn read_tools(&self, context: &ClientContext, meta: Option<&[u8]>) -> ListReading {
        let (mut pager, mut cursor) = (self.tools.pager(), None::<String>);
        let failure = loop {
            let params = own_params(meta, &[("cursor", cursor.as_deref().map(str::as_bytes))]);
            let answer = match self.ask_server(context, "tools/list", &params, None).await {
                Ok(answer) => answer,
                Err(failure) => {
                    pager.fail(failure.error().text);
                    break Some(failure);
                }
            };
            match ServerMessage::read(&answer) {
                ServerMessage::Response(ServerResponse { result: Some(page), .. }) => {
                    cursor = pager.feed(page).as_deref().map(quote);
                }
                _ => {
                    let cause = member(&answer, "error")
                        .and_then(|error| string(member(error, "message")?));
                    pager.fail(cause.unwrap_or("its answer has no result".into()));
                    cursor = None;
                }
            }
            if cursor.is_none() {
                break None;
            }
        };
        let unread = NoAnswer::Unsent("The server did not list its tools.");
        let failure = pager.has_failed().then(|| failure.unwrap_or(unread));
        ListReading { snapshot: self.learn(context, pager), failure, ended: Instant::now() }
    }

    fn learn(&self, context: &ClientContext, mut pager: Pager) -> Snapshot {
        if let Some(lifetime) = self.list_lifetime {
            pager.expire_within(lifetime);
        }
        block_in_place(|| self.tools.learn(context.audience, pager, &[]))
    }

    /// The server's response to a request of the proxy's own.
    pub(super) async fn ask_server(
        &self,
        context: &ClientContext,
        method: &str,
        params: &[u8],
        tools: Option<&Snapshot>,
    ) -> Result<Bytes, NoAnswer> {
        let (id, request) = self.own_request(method, params);
        let answer = timeout(self.timeout, context.link.ask_server(&id, &request, tools));
        answer.await.unwrap_or(Err(NoAnswer::TOO_LATE))
    }

    /// The response to send in place of the one with `page`, which the client asked for. A policy is
    /// checked against every tool, so unless that page has them all, the others are read first.
    pub(super) async fn check_list(
        self: &Arc<Self>,
        context: &ClientContext,
        RunningList { pager, meta }: RunningList,
        id: &[u8],
        page: &[u8],
    ) -> Option<Vec<u8>> {
        let is_first = pager.is_some();
        let whole = pager.and_then(|mut pager| pager.feed(page).is_none().then_some(pager));
        let known = match whole {
            Some(pager) => Some(self.learn(context, pager)),
            None => self.tools.current(context.audience).filter(|_| !is_first),
        };
        if self.only_observes() {
            return None;
        }
        let snapshot = match known {
            Some(snapshot) => Some(snapshot),
            None => {
                let (mut reading, ..) = self.join_reading(context, meta.as_deref(), Instant::now());
                let reading = reading.wait_for(Option::is_some).await.ok();
                reading.and_then(|reading| Some(reading.as_ref()?.snapshot.clone()))
            }
        };
        let page = snapshot.map(|snapshot| snapshot.list_page(page, &context.caller));
        Some(match page.unwrap_or(Err(argwall::Gate::NOT_SET_UP)) {
            Ok(page) => response(id, "result", page.as_bytes()),
            Err(text) => RpcError::internal(text).response(Some(id)),
        })
    }
}
