//! Admits a call, with its lookups and any question to a person.

use std::sync::Arc;

use ::rmcp::ServerHandler;
use ::rmcp::model::{CallToolRequestParams, CustomRequest, ServerRequest};
use tokio::time::timeout;

use super::{CallContext, Found, Protected, caught, off_loop};
use crate::server::{Channel, ResolvedCaller, Round, Snapshot};
use crate::{APPROVAL_TIME, Admission, Approval, Call, Entry, Question, Reply};

/// A call, in a form that can go to another thread.
#[derive(Clone)]
struct OwnedCall {
    snapshot: Snapshot,
    caller: ResolvedCaller,
    name: String,
    arguments: Vec<u8>,
    continuation: bool,
    request_id: String,
    traceparent: Option<String>,
}

impl OwnedCall {
    fn start(&self, approval: Approval) -> Entry<'static> {
        let call = Call {
            caller: self.caller.claims(),
            continuation: self.continuation,
            request_id: Some(&self.request_id),
            traceparent: self.traceparent.as_deref(),
            ..Call::new(&self.name, &self.arguments)
        };
        self.snapshot.start_with_approval(call, approval).into_owned()
    }
}

impl<H: ServerHandler> Protected<H> {
    /// A reply that still has its question is to be sent as `input_required`.
    pub(super) async fn admit(
        &self,
        (snapshot, caller): (&Snapshot, &ResolvedCaller),
        request: &mut CallToolRequestParams,
        context: &mut CallContext,
    ) -> Admission<'static> {
        let capabilities = context.client_capabilities().map(|client| to_json(&client));
        let are_per_request =
            context.protocol_version().is_some_and(|revision| !revision.has_initialize());
        let channel = Channel::of(
            self.protection.0.approve.is_some(),
            capabilities.as_deref(),
            are_per_request,
        );
        let responses = request.input_responses.as_ref().map(to_json);
        let Round { mut approval, is_continuation, forwarded } =
            Round::of(channel, request.request_state.as_deref(), responses.as_deref());
        let call = Arc::new(OwnedCall {
            snapshot: snapshot.clone(),
            caller: caller.clone(),
            name: request.name.to_string(),
            arguments: to_json(&request.arguments),
            continuation: is_continuation,
            request_id: context.id.clone().into_json_value().to_string(),
            traceparent: context.meta.get_traceparent().map(str::to_owned),
        });
        loop {
            let admission = self.admit_once(call.clone(), approval, context).await;
            let question = admission.as_ref().err().and_then(Reply::question);
            let Some(question) = question.filter(|_| channel != Channel::InputRequired).cloned()
            else {
                if let Some(forwarded) = forwarded
                    .filter(|_| admission.as_ref().is_ok_and(|permit| !permit.is_observed()))
                {
                    request.request_state = forwarded.state;
                    request.input_responses.take_if(|_| !forwarded.keeps_responses);
                }
                return admission;
            };
            let answer = timeout(APPROVAL_TIME, self.ask(&question, context)).await;
            // rmcp lets a cancelled call go on, but nobody is waiting for this one any more.
            approval = answer
                .ok()
                .filter(|_| !context.ct.is_cancelled())
                .unwrap_or_else(|| question.answer(false));
        }
    }

    async fn admit_once(
        &self,
        call: Arc<OwnedCall>,
        approval: Approval,
        context: &mut CallContext,
    ) -> Admission<'static> {
        let (may_block, mut found) = (call.snapshot.may_block(&call.name), Found::default());
        let mut entry = off_loop(may_block, move || call.start(approval)).await;
        loop {
            let waiting = match entry {
                Entry::Done(admission) => return admission,
                Entry::Lookups(waiting) => waiting,
            };
            let records = match self.look_up(&waiting, context, &mut found).await {
                Ok(records) => records,
                Err(error) => return waiting.fail(error),
            };
            context.extensions.insert(found.clone());
            entry = off_loop(may_block, move || waiting.answer(records.iter().map(Option::as_ref)))
                .await;
        }
    }

    async fn ask(&self, question: &Question, context: &CallContext) -> Approval {
        let value = |json: &str| serde_json::from_str(json).unwrap_or_default();
        if let Some(approve) = &self.protection.0.approve {
            return question
                .answer(caught(async { approve(value(question.json())).await }).await == Ok(true));
        }
        let request =
            CustomRequest::new("elicitation/create", Some(value(&question.elicitation())));
        let result = context.peer.send_request(ServerRequest::CustomRequest(request)).await;
        question.elicited(result.ok().map(|result| to_json(&result)).as_deref())
    }
}

/// rmcp's own types always have a JSON form.
fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
