//! What is to be done with the answer to a request that the server has.

use argwall::Permit;
use argwall::server::{Expected, Pager, Snapshot};

pub enum Expectation {
    Call(Box<RunningCall>),
    /// A call that was cancelled, and whose result nothing needs.
    Unwanted,
    List(Box<RunningList>),
    /// `tasks/result`, with its `params`.
    TaskResult(Box<[u8]>),
    /// `tasks/get`, `tasks/cancel` and the like.
    TaskState,
    TaskList,
    /// `initialize` or `server/discover`.
    Capabilities,
    /// A `subscriptions/listen` that asks for changes to the tools.
    Subscription {
        is_acknowledged: bool,
    },
    Unchecked,
}

pub struct RunningCall {
    pub(super) snapshot: Snapshot,
    pub(super) tool: String,
    pub(super) expected: Expected,
    /// None for a result that comes a second time.
    pub(super) permit: Option<Permit<'static>>,
}

pub struct RunningList {
    /// Only if the first page was asked for.
    pub(super) pager: Option<Pager>,
    pub(super) meta: Option<Box<[u8]>>,
}

impl Expectation {
    /// The same check, for a stream that is resumed and brings the answer again.
    pub fn repeated(&self) -> Self {
        match self {
            Self::Call(call) => {
                let RunningCall { snapshot, tool, expected, .. } = &**call;
                let (snapshot, tool, expected) = (snapshot.clone(), tool.clone(), *expected);
                Self::Call(Box::new(RunningCall { snapshot, tool, expected, permit: None }))
            }
            Self::List(list) => {
                Self::List(Box::new(RunningList { pager: None, meta: list.meta.clone() }))
            }
            Self::TaskResult(params) => Self::TaskResult(params.clone()),
            Self::Unwanted => Self::Unwanted,
            Self::TaskState => Self::TaskState,
            Self::TaskList => Self::TaskList,
            Self::Capabilities => Self::Capabilities,
            Self::Subscription { .. } | Self::Unchecked => Self::Unchecked,
        }
    }

    pub(super) fn permit(&self) -> Option<&Permit<'static>> {
        if let Self::Call(call) = self { call.permit.as_ref() } else { None }
    }

    /// Whether a retry would be answered from the result, so that it is wanted even if its client is not
    /// there to read it.
    pub(super) fn is_stored(&self) -> bool {
        self.permit().is_some_and(Permit::stores_result)
    }

    pub(super) fn is_observed(&self) -> bool {
        self.permit().is_some_and(Permit::is_observed)
    }
}
