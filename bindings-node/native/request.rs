//! What is known of a call to a protected server before its arguments are read.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use argwall::Call;
use argwall::server::{Catalog, Expected, ResolvedCaller, ServerTools, Snapshot};
use argwall_compiler::document::quote;
use foldhash::HashMap;
use napi_derive::napi;

use crate::approval::ApprovalAnswer;
use crate::guard::LeftOut;
use crate::numbers::reads_exactly;
use crate::refusal::Unwritable;

/// A call, but for its arguments.
pub struct RequestHeader {
    pub request: Arc<ServerRequest>,
    pub id: RequestId,
    pub options: Option<Box<RequestOptions>>,
}

impl RequestHeader {
    /// `room` is for the text of its id.
    #[inline]
    pub fn call<'a>(&'a self, arguments: &'a [u8], room: &'a mut itoa::Buffer) -> Call<'a> {
        let options = self.options.as_deref();
        Call {
            continuation: options.is_some_and(|options| options.continuation == Some(true)),
            request_id: self.id.json(room),
            traceparent: options.and_then(|options| options.traceparent.as_deref()),
            ..self.request.call(arguments)
        }
    }
}

/// What a request carries besides its name, id and arguments. Most carry none of it.
#[napi(object, object_to_js = false)]
#[derive(Default)]
pub struct RequestOptions {
    /// These three are those of its `EarlierRound`, once that has been read.
    pub may_ask: Option<bool>,
    pub continuation: Option<bool>,
    pub answer: Option<ApprovalAnswer>,
    pub traceparent: Option<String>,
    /// The JSON of its `task`, and of the part of its `_meta` that has the client's capabilities.
    pub task: Option<String>,
    pub meta: Option<String>,
    /// Why the arguments stop short.
    pub fault: Option<Unwritable>,
    /// The long texts that the arguments are written without.
    pub left_out: Option<LeftOut>,
    /// The JSON of the very tool that it would run, where the list may have another.
    pub entry: Option<String>,
    /// The server's registry has no such tool, whatever the list says.
    pub is_unregistered: Option<bool>,
}

/// One caller's request for one tool. Calls that differ only in id and arguments may share it.
pub struct ServerRequest {
    pub catalog: Catalog,
    pub snapshot: Snapshot,
    pub tool: String,
    pub caller: ResolvedCaller,
    pub expected: Expected,
    pub may_block: bool,
    pub may_need_approval: bool,
    reads_exactly: OnceLock<bool>,
}

impl ServerRequest {
    #[inline(never)]
    pub fn new(
        (catalog, snapshot): (&Catalog, Snapshot),
        tool: &str,
        caller: &ResolvedCaller,
        expected: Expected,
    ) -> Arc<Self> {
        let compiled = snapshot.guard().ok().and_then(|guard| guard.tool(tool));
        Arc::new(Self {
            catalog: catalog.clone(),
            tool: tool.into(),
            caller: caller.clone(),
            expected,
            may_block: snapshot.may_block(tool),
            may_need_approval: compiled.is_some_and(|tool| tool.may_need_approval()),
            reads_exactly: OnceLock::new(),
            snapshot,
        })
    }

    #[inline]
    pub fn call<'a>(&'a self, arguments: &'a [u8]) -> Call<'a> {
        Call { caller: self.caller.claims(), ..Call::new(&self.tool, arguments) }
    }

    /// [`reads_exactly`], for its tool.
    #[inline]
    pub fn reads_exactly(&self) -> bool {
        *self.reads_exactly.get_or_init(|| reads_exactly(&self.snapshot, &self.tool))
    }
}

/// A server's tools, and its local caller's request for each that has been called.
pub struct RequestSource {
    pub tools: Arc<ServerTools>,
    /// By the tool's name. All are of one snapshot, which has listed those names.
    local: RefCell<HashMap<Box<str>, Arc<ServerRequest>>>,
}

impl RequestSource {
    pub fn new(catalog: Catalog) -> Self {
        Self { tools: Arc::new(ServerTools::new(catalog)), local: RefCell::default() }
    }

    /// The local caller's request for a tool result from `tool`, unless the list must be read first.
    #[inline]
    pub fn local_request(&self, tool: &str) -> Option<Arc<ServerRequest>> {
        if let Some(known) = self.local.borrow().get(tool) {
            let current = self.tools.current(known.caller.audience())?;
            if current.is_same(&known.snapshot) {
                return Some(known.clone());
            }
        }
        self.new_local_request(tool)
    }

    #[cold]
    fn new_local_request(&self, tool: &str) -> Option<Arc<ServerRequest>> {
        let (mut local, caller) = (self.local.borrow_mut(), ResolvedCaller::local());
        let snapshot = self.tools.for_call(caller.audience(), tool)?;
        if local.values().next().is_some_and(|known| !known.snapshot.is_same(&snapshot)) {
            local.clear();
        }
        let request =
            ServerRequest::new((self.tools.catalog(), snapshot), tool, caller, Expected::Result);
        if request.snapshot.has_tool(tool) {
            local.insert(tool.into(), request.clone());
        }
        Some(request)
    }
}

/// A JSON-RPC id. Most are integers, which are kept without an allocation.
pub enum RequestId {
    Integer(i64),
    Json(String),
    Absent,
}

impl RequestId {
    #[inline]
    pub fn of_number(number: f64) -> Self {
        let integer = number as i64;
        if integer as f64 == number {
            Self::Integer(integer)
        } else {
            Self::Json(number.to_string())
        }
    }

    pub fn of_text(text: Option<String>) -> Self {
        text.map_or(Self::Absent, |text| Self::Json(quote(&text)))
    }

    #[inline]
    fn json<'a>(&'a self, room: &'a mut itoa::Buffer) -> Option<&'a str> {
        match self {
            Self::Integer(number) => Some(room.format(*number)),
            Self::Json(json) => Some(json),
            Self::Absent => None,
        }
    }
}
