//! What becomes of each message from a client.

use std::sync::Arc;
use std::time::Instant;

use argwall::Ending;
use argwall::server::Snapshot;
use argwall::server::json::{member, members, string, unless_null, with_members};
use argwall::server::jsonrpc::{ClientMessage, ClientRequest, RequestId, RpcError};

use super::context::{ClientContext, NoAnswer};
use super::conversation::{Handshake, Side};
use super::expectation::{Expectation, RunningList};
use super::shared::Relay;

/// A session keeps it for as long as it lasts.
const MOST_CAPABILITY_BYTES: usize = 1024;

/// What a transport is to do with a request.
pub enum Disposition {
    /// Call [`Relay::start`], and send the server this or else the message that came.
    Forward(Option<Vec<u8>>, Expectation),
    /// Send the client this response.
    Answer(Vec<u8>),
    /// Nothing: it was cancelled.
    Drop,
}

/// What a transport is to do with a message that is no request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    Forward,
    Drop,
    /// Drop it and, if there is a way to, tell the client [`Routing::NO_ID`].
    Refuse,
}

impl Routing {
    pub const NO_ID: &str = "A request about tools or tasks that had no `id` was dropped.";
}

impl Relay {
    /// Enters a request whose message has `bytes`, and gives its serial number. It has none if it cannot
    /// be entered, but must be sent on all the same.
    pub fn open(
        &self,
        context: &ClientContext,
        request: &ClientRequest<'_>,
        bytes: usize,
    ) -> Result<Option<u64>, RpcError> {
        let serial = match context.conversation.open(&request.id, request.id_json, bytes) {
            Ok(serial) => serial,
            Err(error) => return if self.objects_to(&error.text) { Err(error) } else { Ok(None) },
        };
        if request.method == "initialize" {
            let [revision, capabilities] =
                members(request.params, ["protocolVersion", "capabilities"]);
            let elicitation = capabilities
                .and_then(|all| member(all, "elicitation"))
                .filter(|modes| modes.len() <= MOST_CAPABILITY_BYTES);
            let handshake = Handshake {
                revision: revision.and_then(string).map(String::from),
                capabilities: Some(with_members(b"{}", &[("elicitation", elicitation)])),
                is_per_request: false,
            };
            context.conversation.handshake(|known| *known = handshake);
        } else if request.revision().is_some() {
            context.conversation.handshake(|handshake| handshake.is_per_request = true);
        }
        Ok(Some(serial))
    }

    /// The tools that [`decide`](Self::decide) needs for a request that came in at `arrived`. After an
    /// error the request is no longer open.
    pub async fn tools_for(
        self: &Arc<Self>,
        context: &ClientContext,
        request: &ClientRequest<'_>,
        arrived: Instant,
    ) -> Result<Option<Snapshot>, NoAnswer> {
        let Some(call) = &request.call else { return Ok(None) };
        if let Some(snapshot) = self.tools.for_call(context.audience, &call.name) {
            return Ok(Some(snapshot));
        }
        let tools = Box::pin(self.snapshot_for(context, &call.name, request.meta, arrived)).await;
        tools.inspect_err(|_| drop(context.conversation.take(&request.id, |_| true)))
    }

    /// Decides on an open request, which was read from `message`.
    pub async fn decide(
        self: &Arc<Self>,
        context: &ClientContext,
        message: &[u8],
        request: &ClientRequest<'_>,
        tools: Option<&Snapshot>,
    ) -> Disposition {
        let is_wanted =
            context.conversation.inspect(&request.id, |open| !open.is_cancelled) == Some(true);
        let answer = match (&request.call, tools) {
            _ if !is_wanted => Vec::new(),
            (Some(call), Some(tools)) => {
                match self.admit(context, message, (request, call), tools).await {
                    Ok(admitted) => {
                        return Disposition::Forward(
                            admitted.rewritten,
                            Expectation::Call(Box::new(admitted.running)),
                        );
                    }
                    Err(answer) => answer,
                }
            }
            _ if request.method.starts_with("tasks/") && request.method != "tasks/list" => {
                match Box::pin(self.admit_task_request(context, message, request)).await {
                    Ok((rewritten, expectation)) => {
                        return Disposition::Forward(rewritten, expectation);
                    }
                    Err(answer) => answer,
                }
            }
            _ => return Disposition::Forward(None, self.expect(request)),
        };
        match context.conversation.take(&request.id, |_| true) {
            Some(open) if !open.is_cancelled => Disposition::Answer(answer),
            _ => Disposition::Drop,
        }
    }

    /// For a request that is always sent on.
    fn expect(&self, request: &ClientRequest<'_>) -> Expectation {
        let ClientRequest { method, params, meta, .. } = request;
        match &**method {
            "tools/list" => Expectation::List(Box::new(RunningList {
                pager: unless_null(member(params, "cursor")).is_none().then(|| self.tools.pager()),
                meta: meta.map(Box::from),
            })),
            "initialize" | "server/discover" => Expectation::Capabilities,
            "subscriptions/listen" => {
                let wanted =
                    member(params, "notifications").and_then(|all| member(all, "toolsListChanged"));
                match wanted {
                    Some(b"true") => Expectation::Subscription { is_acknowledged: false },
                    _ => Expectation::Unchecked,
                }
            }
            "tasks/list" => Expectation::TaskList,
            _ => Expectation::Unchecked,
        }
    }

    /// Notes that a request is about to be sent. If it has been cancelled meanwhile it must not be, and its
    /// key is freed.
    #[must_use]
    pub fn start(&self, context: &ClientContext, id: &RequestId, expectation: Expectation) -> bool {
        // Over HTTP a client ends its own wait, by closing the connection.
        let is_timed = matches!(expectation, Expectation::List(_))
            && !self.serves_http
            && !self.only_observes();
        let deadline = is_timed.then(|| Instant::now() + self.timeout);
        let Err(expectation) = context.conversation.start(id, expectation, deadline) else {
            return true;
        };
        context.conversation.take(id, |_| true);
        if let Expectation::Call(call) = expectation
            && let Some(permit) = call.permit
        {
            let _ = tokio::task::block_in_place(|| permit.finish(Ending::Rejected));
        }
        false
    }

    /// Decides on `message`, which was read from `text` and is no request.
    pub fn route(
        &self,
        context: &ClientContext,
        text: &[u8],
        message: &ClientMessage<'_>,
    ) -> Routing {
        match message {
            ClientMessage::Cancellation(id) => {
                // The server of an observed call hears both of the call and of its cancellation.
                let is_held =
                    context.conversation.inspect(id, |open| !open.is_sent()) == Some(true);
                let passes = (is_held && self.only_observes()) || context.conversation.cancel(id);
                if passes { Routing::Forward } else { Routing::Drop }
            }
            ClientMessage::Unanswerable if self.objects_to(Routing::NO_ID) => Routing::Refuse,
            ClientMessage::Response(Some(id)) if self.is_own(id) => {
                context.conversation.answer_own(Side::Client, id.clone(), text);
                Routing::Drop
            }
            _ => Routing::Forward,
        }
    }

    /// Enters and starts the requests of a batch that is to be sent on whole, since the policy only
    /// observes. Gives the id and serial number of each.
    pub async fn observe_batch(
        self: &Arc<Self>,
        context: &ClientContext,
        batch: &[&[u8]],
    ) -> Vec<(RequestId, u64)> {
        let (mut started, arrived) = (Vec::new(), Instant::now());
        for text in batch {
            let request = match ClientMessage::read(text) {
                Ok(ClientMessage::Request(request)) => request,
                Ok(other) => {
                    self.route(context, text, &other);
                    continue;
                }
                Err(error) => {
                    self.objects_to(&error.text);
                    continue;
                }
            };
            if let Ok(Some(serial)) = self.open(context, &request, text.len())
                && let Ok(tools) = self.tools_for(context, &request, arrived).await
                && let Disposition::Forward(_, expectation) =
                    self.decide(context, text, &request, tools.as_ref()).await
                && self.start(context, &request.id, expectation)
            {
                started.push((request.id, serial));
            }
        }
        started
    }
}
