//! What becomes of each message from a server, and of each request that it leaves unanswered.

use std::sync::Arc;

use argwall::server::json::{member, string, with_members};
use argwall::server::jsonrpc::{RequestId, RpcError, ServerMessage, ServerResponse, response};
use argwall::server::refusal::stack_trace_in;
use argwall_core::json::raw;

use super::changes::LIST_CHANGED;
use super::context::{ClientContext, NoAnswer};
use super::conversation::{OpenRequest, Side};
use super::expectation::Expectation;
use super::shared::Relay;

/// What the client is sent.
pub enum Delivery {
    Same,
    Replaced(Vec<u8>),
    Nothing,
}

impl Delivery {
    fn or_same(replacement: Option<Vec<u8>>) -> Self {
        replacement.map_or(Self::Same, Self::Replaced)
    }

    /// `original` is the server's message.
    pub fn text<'a>(&'a self, original: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Same => Some(original),
            Self::Replaced(replacement) => Some(replacement),
            Self::Nothing => None,
        }
    }
}

fn array(items: &[impl std::borrow::Borrow<[u8]>]) -> Vec<u8> {
    [b"[", &*items.join(&b','), b"]"].concat()
}

impl Relay {
    /// Checks a message, or a batch of them. `take` gives the request that a response's id stands for.
    pub async fn check(
        self: &Arc<Self>,
        context: &ClientContext,
        message: &[u8],
        mut take: impl FnMut(&RequestId) -> Option<OpenRequest> + Send,
    ) -> Delivery {
        if !message.starts_with(b"[") {
            return self.check_one(context, message, &mut take).await;
        }
        let (mut passed, mut is_changed) = (Vec::new(), false);
        for item in raw::items(message).flatten() {
            let delivery = Box::pin(self.check_one(context, item.value, &mut take)).await;
            is_changed |= !matches!(delivery, Delivery::Same);
            passed.extend(delivery.text(item.value).map(<[u8]>::to_vec));
        }
        match (is_changed, passed.is_empty()) {
            (false, _) => Delivery::Same,
            (true, false) => Delivery::Replaced(array(&passed)),
            (true, true) => Delivery::Nothing,
        }
    }

    async fn check_one(
        self: &Arc<Self>,
        context: &ClientContext,
        message: &[u8],
        take: &mut (impl FnMut(&RequestId) -> Option<OpenRequest> + Send),
    ) -> Delivery {
        let answer = match ServerMessage::read(message) {
            ServerMessage::Response(answer) => answer,
            ServerMessage::Notification { method, params } => {
                return Delivery::or_same(
                    self.check_notification(context, message, &method, params),
                );
            }
            ServerMessage::Request | ServerMessage::Other => return Delivery::Same,
        };
        let request = match answer.id.and_then(RequestId::read) {
            Some(id) if self.is_own(&id) => {
                context.conversation.answer_own(Side::Server, id, message);
                return Delivery::Nothing;
            }
            id => id.and_then(|id| take(&id)),
        };
        match request {
            Some(request) => self.check_response(context, request, message, &answer).await,
            // Nothing has checked it, and the client may take it for the result of a call.
            None if answer.result.and(answer.id).is_some()
                && self.objects_to("A result that answers no request was dropped.") =>
            {
                Delivery::Nothing
            }
            None => Delivery::or_same(self.mask_stray_error(&answer)),
        }
    }

    /// An error that answers no open request may still be a call's.
    fn mask_stray_error(&self, answer: &ServerResponse<'_>) -> Option<Vec<u8>> {
        let trace = answer.error.and_then(stack_trace_in).filter(|_| !self.only_observes())?;
        let id = answer.id.filter(|id| RequestId::read(id).is_some());
        Some(RpcError::internal(self.catalog().gate().mask("", &trace)).response(id))
    }

    fn check_notification(
        &self,
        context: &ClientContext,
        message: &[u8],
        method: &str,
        params: &[u8],
    ) -> Option<Vec<u8>> {
        match method {
            LIST_CHANGED => {
                self.forget_tools();
                None
            }
            "notifications/subscriptions/acknowledged" => {
                self.acknowledge(&context.conversation, message, params)
            }
            _ if method.starts_with("notifications/tasks") => {
                let state = self.catalog().tasks().check_state(params, &context.caller)?;
                Some(with_members(message, &[("params", Some(state.as_bytes()))]))
            }
            _ => None,
        }
    }

    async fn check_response(
        self: &Arc<Self>,
        context: &ClientContext,
        OpenRequest { id_json: id, expectation, is_cancelled, .. }: OpenRequest,
        message: &[u8],
        answer: &ServerResponse<'_>,
    ) -> Delivery {
        let (tasks, caller) = (self.catalog().tasks(), &context.caller);
        let with_result = |result: String| response(&id, "result", result.as_bytes());
        let expectation = expectation.unwrap_or(Expectation::Unwanted);
        let is_unwanted = is_cancelled && !expectation.is_observed();
        Delivery::or_same(match (expectation, answer.result) {
            (Expectation::Call(call), _) => {
                match self.finish_call(context, *call, &id, answer).await {
                    _ if is_unwanted => return Delivery::Nothing,
                    replacement => replacement,
                }
            }
            (Expectation::Unwanted, _) => return Delivery::Nothing,
            (Expectation::TaskResult(params), Some(result)) => {
                tasks.check_result(&params, result, caller).map(with_result)
            }
            (Expectation::TaskResult(params), None) => answer
                .error
                .and_then(|error| tasks.check_error(&params, error, caller))
                .map(with_result),
            (Expectation::List(list), Some(page)) => {
                Box::pin(self.check_list(context, *list, &id, page)).await
            }
            (Expectation::TaskState, Some(state)) => {
                tasks.check_state(state, caller).map(with_result)
            }
            (Expectation::TaskList, Some(page)) => Box::pin(self.check_task_list(context, page))
                .await
                .map(|page| response(&id, "result", &page)),
            (Expectation::Capabilities, Some(result)) => {
                if let Some(revision) = member(result, "protocolVersion").and_then(string) {
                    context
                        .conversation
                        .handshake(|handshake| handshake.revision = Some(revision.into()));
                }
                self.promise_changes(message)
            }
            _ => None,
        })
    }

    /// Ends a request that the server will not answer. Gives the response to send the client, unless it
    /// has cancelled.
    pub async fn abandon(&self, request: OpenRequest, cause: &NoAnswer) -> Option<Vec<u8>> {
        let OpenRequest { id_json: id, expectation, is_cancelled, .. } = request;
        let answer = match expectation {
            Some(Expectation::Call(call)) => match call.permit {
                Some(permit) => self.end_call(permit, call.expected, &id, cause.ending()).await,
                None => None,
            },
            _ => None,
        };
        (!is_cancelled).then(|| answer.unwrap_or_else(|| cause.response(Some(&id))))
    }
}
