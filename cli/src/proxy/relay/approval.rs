//! Asks a person to approve a call, through the operator's program or the client.

use std::path::Path;
use std::process::Stdio;

use argwall::server::json::{member, with_members};
use argwall::server::jsonrpc::ClientRequest;
use argwall::server::{Channel, ForwardedRound};
use argwall::{APPROVAL_TIME, Approval, Level, Question};
use argwall_compiler::document::quote;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use super::context::ClientContext;
use super::conversation::Side;
use super::shared::Relay;

/// The call `message` as the server is to see it, without the state and answers that are argwall's.
pub(super) fn with_round(message: &[u8], round: &ForwardedRound) -> Vec<u8> {
    let (params, state) =
        (member(message, "params").unwrap_or_default(), round.state.as_deref().map(quote));
    let responses = member(params, "inputResponses").filter(|_| round.keeps_responses);
    let changes =
        [("requestState", state.as_deref().map(str::as_bytes)), ("inputResponses", responses)];
    with_members(message, &[("params", Some(&with_members(params, &changes)))])
}

impl Relay {
    pub(super) fn channel(&self, context: &ClientContext, request: &ClientRequest<'_>) -> Channel {
        let has_program = self.approver.is_some();
        match request.capabilities() {
            Some(capabilities) => Channel::of(has_program, Some(capabilities), true),
            None => context.conversation.handshake(|handshake| {
                Channel::of(has_program, handshake.capabilities.as_deref(), false)
            }),
        }
    }

    /// Waits for the answer, unless the call `request` is cancelled first.
    pub(super) async fn ask_person(
        &self,
        context: &ClientContext,
        request: &ClientRequest<'_>,
        question: &Question,
    ) -> Approval {
        let cancelled = async {
            let serial = context.conversation.inspect(&request.id, |open| open.serial);
            let _ = timeout(
                APPROVAL_TIME,
                context.conversation.until_needless(&request.id, serial.unwrap_or(0)),
            )
            .await;
        };
        if let Some(program) = &self.approver {
            return tokio::select! {
                is_approved = self.run_approver(program, question) => question.answer(is_approved),
                () = cancelled => question.answer(false),
            };
        }
        let (id, asking) =
            self.own_request("elicitation/create", question.elicitation().as_bytes());
        let response = context.conversation.own_response(Side::Client, &id);
        if !context.link.tell_client(&asking).await {
            return question.elicited(None);
        }
        tokio::select! {
            response = response => question.elicited(response.as_deref().and_then(|response| member(response, "result"))),
            () = cancelled => {
                // So that the person is not left with a question that no longer counts.
                let head = br#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"#;
                context.link.tell_client(&[head, member(&asking, "id").unwrap_or_default(), b"}}"].concat()).await;
                question.elicited(None)
            }
        }
    }

    /// The program is killed if this is dropped.
    async fn run_approver(&self, program: &Path, question: &Question) -> bool {
        let _place = self.approver_runs.acquire().await;
        let mut command = Command::new(program);
        // The proxy's own standard output may be the client's pipe.
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .env_remove("ARGWALL_STORE")
            .kill_on_drop(true);
        let run = async {
            let mut child = command.spawn()?;
            let mut input = child.stdin.take().expect("it was piped");
            // A program that decides without reading closes the pipe, which is no failure.
            let _ = input.write_all(format!("{}\n", question.json()).as_bytes()).await;
            drop(input);
            child.wait().await
        };
        let status = run.await.inspect_err(|error| {
            self.log.note(
                Level::Error,
                "fault",
                &format!("cannot run the program of --approve-command: {error}"),
            );
        });
        status.is_ok_and(|status| status.success())
    }
}
