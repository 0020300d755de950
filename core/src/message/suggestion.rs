//! Offers the name that was probably meant.

use core::cell::Cell;

use super::echo;
use crate::suggest::NearestSoFar;
use crate::{Buffer, Sink, phrase};

/// Offers near names, within an allowance of work for the whole message.
pub(super) struct Suggester {
    work_left: Cell<usize>,
}

impl Suggester {
    pub(super) fn new() -> Self {
        Self { work_left: Cell::new(600_000) }
    }

    /// Whether one of `names` is near enough to `sent`, and was offered.
    #[inline]
    pub(super) fn suggest<'a>(
        &self,
        sent: &[u8],
        names: impl Iterator<Item = &'a [u8]>,
        out: &mut Buffer<'_>,
    ) -> bool {
        let mut search = NearestSoFar::new();
        search.start(sent);
        for name in names {
            if !self.consider(&mut search, name) {
                break;
            }
        }
        offer(&search, out)
    }

    /// Whether the search goes on.
    #[cfg_attr(target_os = "none", inline(never))]
    fn consider<'a>(&self, search: &mut NearestSoFar<'a>, name: &'a [u8]) -> bool {
        let left = self.work_left.get().saturating_sub(search.work_for(name));
        self.work_left.set(left);
        left > 0 && search.consider(name).is_continue()
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn offer(search: &NearestSoFar<'_>, out: &mut Buffer<'_>) -> bool {
    let Some(name) = search.best() else { return false };
    out.say(phrase::DID_YOU_MEAN);
    if echo::is_plain_name(name) {
        out.byte(b'"');
        out.put(name);
        out.byte(b'"');
    } else {
        echo::quoted(name, out);
    }
    out.byte(b'?');
    true
}
