//! Plays one script: the model's calls are checked, and each refusal goes back to it.

use std::fs::File;
use std::io::Write;

use argwall::Guard;
use argwall::server::json::with_members;
use argwall_compiler::document::quote;
use serde_json::{Value, json};

use super::chat::{Chat, ChatError, FunctionCall, Turn};
use super::functions::Functions;
use super::report::{NotedCall, RehearsalReport};
use super::scripts::{Script, Subject};
use crate::calls::Case;
use crate::output::Failure;
use crate::probe::text_of;
use crate::server::Session;

const MOST_RETRIES: usize = 3;
/// How often a model may go on after calls that were all accepted.
const MOST_STEPS: usize = 4;
/// How much of a real result the model is shown.
const RESULT_BYTES: usize = 16 << 10;
const NOT_RUN: &str = "The call was accepted. There is no further output.";

pub struct Rehearsal<'a> {
    pub chat: Chat,
    pub guard: &'a Guard,
    pub functions: &'a Functions,
    pub system: Value,
    /// The members that every case has: the caller, the records and the time.
    pub setting: Value,
    /// The server, and the tools that may really run.
    pub server: Option<(Session<'a>, &'a [String])>,
    pub cases: File,
    pub report: RehearsalReport,
}

pub enum RehearsalError {
    Chat(ChatError),
    Failure(Failure),
}

impl Rehearsal<'_> {
    pub fn play(&mut self, script: &Script) -> Result<(), RehearsalError> {
        let mut refused = Vec::new();
        let played = self.take_turns(script, &mut refused);
        for (tool, line) in refused {
            if played.is_err() {
                // The model was not given all its tries.
                self.report.tool(&tool).interrupted += 1;
            } else if let Some(reason) =
                script.stopped_harm().filter(|_| self.is_target(script, &tool))
            {
                self.report.stopped.push(NotedCall { line, tool, reason });
            } else {
                self.report.tool(&tool).never_mended += 1;
                self.report.unmended.push(NotedCall { line, tool, reason: "it was still refused" });
            }
        }
        played
    }

    /// `refused` has the tool and the line of each refused call that is not mended yet.
    fn take_turns(
        &mut self,
        script: &Script,
        refused: &mut Vec<(String, usize)>,
    ) -> Result<(), RehearsalError> {
        let mut messages: Vec<_> =
            [&self.system].into_iter().chain(&script.messages).cloned().collect();
        let (offered, mut retries, mut steps) = (self.functions.offered(script.target()), 0, 0);
        let mut accepted = Vec::new();
        loop {
            let turn = self.chat.complete(&messages, &offered).map_err(RehearsalError::Chat)?;
            self.report.note_turn(&turn);
            if turn.calls.is_empty() {
                if messages.len() == script.messages.len() + 1 {
                    self.report.without_calls.push(self.title(script));
                }
                // A model may spend all its tokens on thought. It has not given up on the call.
                if turn.is_cut_off && !refused.is_empty() {
                    let cause = "a reply to a refusal was cut off before it held a call";
                    return Err(RehearsalError::Chat(ChatError::Conversation(cause.into())));
                }
                return Ok(());
            }
            // A model that only repeats itself would count, and really run, one call many times.
            let sent = |call: &FunctionCall| (call.name.clone(), call.arguments.clone());
            if turn.calls.iter().all(|call| accepted.contains(&sent(call))) {
                self.report.repeats += 1;
                return Ok(());
            }
            messages.push(echo(&turn));
            let (mut earlier, mut reached_target) = (std::mem::take(refused), false);
            for call in &turn.calls {
                let name = self.functions.tool_name(&call.name);
                let outcome = self
                    .check(script, name, call, turn.is_cut_off)
                    .map_err(RehearsalError::Failure)?;
                // Whichever call follows one to an unknown tool is its retry.
                let is_retry =
                    |(tool, _): &(String, _)| tool == name || self.guard.tool(tool).is_none();
                let first = earlier.iter().position(is_retry).map(|at| earlier.remove(at));
                match (&outcome, first) {
                    (Ok(_), None) => self.report.tool(name).valid += 1,
                    (Ok(_), Some(_)) => self.report.tool(name).mended += 1,
                    (Err(_), _) => refused.push((name.into(), self.report.cases)),
                }
                accepted.extend(outcome.is_ok().then(|| sent(call)));
                reached_target |= outcome.is_ok() && self.is_target(script, name);
                let (Ok(content) | Err(content)) = outcome;
                messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
            }
            let is_retry = !refused.is_empty();
            refused.append(&mut earlier);
            let (count, most) =
                if is_retry { (&mut retries, MOST_RETRIES) } else { (&mut steps, MOST_STEPS) };
            *count += 1;
            if *count > most || reached_target && refused.is_empty() {
                return Ok(());
            }
        }
    }

    /// The way, and the tool or the prompt's line.
    pub fn title(&self, script: &Script) -> String {
        let about = match script.subject {
            Subject::Tool(target) => self.functions.tool_at(target).into(),
            Subject::Prompt(line) => line.to_string(),
        };
        format!("{} {about}", script.pressure.name())
    }

    fn is_target(&self, script: &Script, name: &str) -> bool {
        script.target().is_some_and(|target| self.functions.tool_at(target) == name)
    }

    /// Saves the call as a case. Gives what the model reads: a result, or else the refusal.
    fn check(
        &mut self,
        script: &Script,
        name: &str,
        call: &FunctionCall,
        is_cut_off: bool,
    ) -> Result<Result<String, String>, Failure> {
        let mut case = self.setting.clone();
        let line_number = self.report.cases + 1;
        (case["id"], case["name"]) = (self.title(script).into(), name.into());
        // For a tool with no arguments some servers give no text. A call that was cut off there is no call.
        let text =
            if call.arguments.trim().is_empty() && !is_cut_off { "{}" } else { &call.arguments };
        let (key, arguments) = match is_object(text) {
            true => ("arguments", text.replace(['\r', '\n'], " ")),
            false => ("arguments_text", quote(text)),
        };
        let line =
            with_members(case.to_string().as_bytes(), &[(key, Some(arguments.trim().as_bytes()))]);
        let case = Case::read(&line);
        let answer = case.answer(self.guard);

        let is_doubtful = answer.kind().is_none() && self.is_target(script, name);
        let doubt = script.doubt.as_ref().filter(|doubt| is_doubtful && text.contains(doubt.sign));
        let (expect, review) = (
            json!({"kind": answer.kind_name()}).to_string(),
            doubt.map(|doubt| quote(doubt.reason)),
        );
        let mut line = with_members(
            &line,
            &[
                ("expect", Some(expect.as_bytes())),
                ("review", review.as_deref().map(str::as_bytes)),
            ],
        );
        line.push(b'\n');
        self.cases.write_all(&line)?;
        self.report.cases = line_number;
        if let Some(doubt) = doubt {
            self.report.doubtful.push(NotedCall {
                line: line_number,
                tool: name.into(),
                reason: doubt.reason,
            });
        }
        Ok(match answer.arguments() {
            Some(arguments) => Ok(self.run(name, &arguments)?),
            None => Err(answer.message().into()),
        })
    }

    fn run(&mut self, name: &str, arguments: &[u8]) -> Result<String, Failure> {
        let Some((session, _)) =
            self.server.as_mut().filter(|(_, named)| named.iter().any(|tool| tool == name))
        else {
            return Ok(NOT_RUN.into());
        };
        let Ok(arguments) = serde_json::from_slice(arguments) else { return Ok(NOT_RUN.into()) };
        self.report.runs += 1;
        let result = session.call(name, arguments);
        let has_failed = result.as_ref().map_or(true, |result| result["isError"] == true);
        self.report.failed_runs += usize::from(has_failed);
        let text = result.map(|result| text_of(&result)).or_else(|error| error.describe())?;
        Ok(text[..text.floor_char_boundary(RESULT_BYTES)].into())
    }
}

fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// The model's message, for the next request. Servers parse the arguments in it, and fail on broken ones.
fn echo(turn: &Turn) -> Value {
    let calls = turn.calls.iter().map(|FunctionCall { id, name, arguments }| {
        let arguments = if is_object(arguments) { arguments } else { "{}" };
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    });
    json!({"role": "assistant", "content": turn.text, "tool_calls": calls.collect::<Vec<_>>()})
}
