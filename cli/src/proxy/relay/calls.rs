//! Admits calls, and finishes them.

use argwall::server::json::{member, string};
use argwall::server::jsonrpc::{CallParams, ClientRequest, RpcError, ServerResponse, response};
use argwall::server::refusal::stack_trace_in;
use argwall::server::{Answer, Channel, Expected, Round, Snapshot};
use argwall::{Call, Ending, Entry, Permit};

use super::approval::with_round;
use super::context::ClientContext;
use super::expectation::RunningCall;
use super::shared::Relay;

/// A call that may run.
pub(super) struct AdmittedCall {
    /// What the server is sent, if not the very message that came.
    pub(super) rewritten: Option<Vec<u8>>,
    pub(super) running: RunningCall,
}

pub(super) fn respond(id: &[u8], answer: Answer) -> Vec<u8> {
    match answer {
        Answer::Result(result) => response(id, "result", result.as_bytes()),
        Answer::Error { code, message } => RpcError::new(code, message).response(Some(id)),
    }
}

impl Relay {
    /// The error is the response to send in the server's place.
    pub(super) async fn admit(
        &self,
        context: &ClientContext,
        message: &[u8],
        (request, params): (&ClientRequest<'_>, &CallParams<'_>),
        snapshot: &Snapshot,
    ) -> Result<AdmittedCall, Vec<u8>> {
        let channel = self.channel(context, request);
        let state = params.request_state.and_then(string);
        let Round { mut approval, forwarded, is_continuation } =
            Round::of(channel, state.as_deref(), params.input_responses);
        let traceparent = request.meta.and_then(|meta| string(member(meta, "traceparent")?));
        let call = Call {
            caller: context.caller.claims(),
            continuation: is_continuation,
            request_id: str::from_utf8(request.id_json).ok(),
            traceparent: traceparent.as_deref(),
            ..Call::new(&params.name, params.arguments)
        };
        let (may_block, expected) =
            (snapshot.may_block(&params.name), Expected::of(params.task, request.meta));
        let permit = loop {
            let admission = match self
                .with_store(may_block, || snapshot.start_with_approval(call, approval))
                .await
            {
                Entry::Done(admission) => admission,
                Entry::Lookups(waiting) => {
                    Box::pin(self.look_up(context, (snapshot, may_block), request.meta, waiting))
                        .await
                }
            };
            let reply = match admission {
                Ok(permit) => break permit,
                Err(reply) => reply,
            };
            let answer = match (reply.question(), channel) {
                (None, _) => self.catalog().tasks().answer(&reply, expected, &context.caller),
                (Some(question), Channel::InputRequired) => {
                    Answer::Result(question.input_required())
                }
                (Some(question), _) => {
                    approval = Box::pin(self.ask_person(context, request, question)).await;
                    continue;
                }
            };
            return Err(respond(request.id_json, answer));
        };
        let mut rewritten =
            (!permit.is_unchanged()).then(|| params.with_arguments(message, &permit.arguments()));
        if let Some(round) = forwarded {
            rewritten = Some(with_round(rewritten.as_deref().unwrap_or(message), &round));
        }
        let (snapshot, tool) = (snapshot.clone(), params.name.to_string());
        let running = RunningCall { snapshot, tool, expected, permit: Some(permit.into_owned()) };
        Ok(AdmittedCall { rewritten, running })
    }

    /// Checks, stores and logs the server's answer to a call. Gives the response to send in its place.
    pub(super) async fn finish_call(
        &self,
        context: &ClientContext,
        RunningCall { snapshot, tool, expected, permit }: RunningCall,
        id: &[u8],
        answer: &ServerResponse<'_>,
    ) -> Option<Vec<u8>> {
        let again = Call { caller: context.caller.claims(), ..Call::new(&tool, "{}") };
        let permit: Permit<'_> = permit.or_else(|| snapshot.follow_up(again))?;
        let result = answer.result.unwrap_or_default();
        let error_result = answer
            .result
            .filter(|result| member(result, "isError").is_some_and(|is| is != b"false"));
        let trace = [error_result, answer.error].into_iter().flatten().find_map(stack_trace_in);
        // An observed exception is logged as one, and `finish` then replaces nothing.
        let trace = trace.filter(|_| permit.is_observed() || !permit.shows_errors());
        let ending = match (&trace, answer.error_code()) {
            (Some(trace), _) => Ending::Exception(trace),
            (None, Some(code)) => Ending::ServerError(code),
            (None, None) => Ending::Result(result),
        };
        if expected != Expected::Result {
            Box::pin(self.watch_task(context, &snapshot, &tool, result)).await;
        }
        let wraps_state = permit.was_approved() && permit.may_block();
        let wrapped = self.with_store(wraps_state, || permit.with_approved_state(result)).await;
        let replacement = self.end_call(permit, expected, id, ending).await;
        replacement.or_else(|| wrapped.map(|result| response(id, "result", result.as_bytes())))
    }

    /// Gives the response to send, if the ending calls for one of argwall's.
    pub(super) async fn end_call(
        &self,
        permit: Permit<'_>,
        expected: Expected,
        id: &[u8],
        ending: Ending<'_>,
    ) -> Option<Vec<u8>> {
        let result = self.with_store(permit.may_block(), || permit.finish(ending)).await?;
        Some(respond(id, Answer::in_place_of_result(result, expected)))
    }
}
