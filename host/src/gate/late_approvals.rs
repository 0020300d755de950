//! The calls that turned out to need approval only once their tool's model had converted them.
//!
//! A person is asked before the model runs, so such a call is refused, and is put to a person when it
//! comes again. Forgetting one only costs it that refusal once more.

use std::collections::VecDeque;
use std::sync::Mutex;

use argwall_core::Sink;
use argwall_core::state::{Digest, Fingerprint};

use crate::Verdict;
use crate::shown_call::ShownCall;
use crate::store::lock;

const MOST_CALLS: usize = 1024;

#[derive(Default)]
pub(super) struct LateApprovals(Mutex<VecDeque<Digest>>);

fn name_of(call: &Verdict<'_>) -> Digest {
    let mut hash = Fingerprint::new();
    hash.put(call.tool().map_or(&[], |tool| tool.name()));
    ShownCall::write_identity(call, &mut hash);
    hash.finish()
}

impl LateApprovals {
    pub(super) fn remember(&self, call: &Verdict<'_>) {
        let (name, mut calls) = (name_of(call), lock(&self.0));
        calls.truncate(MOST_CALLS - 1);
        calls.push_front(name);
    }

    pub(super) fn contains(&self, call: &Verdict<'_>) -> bool {
        let is_empty = lock(&self.0).is_empty();
        let name = (!is_empty).then(|| name_of(call));
        name.is_some_and(|name| lock(&self.0).contains(&name))
    }
}
