//! What an image says of a tool's state.

use super::Objection;
use crate::image::layout::{self, MOST_RATES, Ref};
use crate::json::Json;
use crate::state::Rate;
use crate::{Image, Tool};

fn rate(setting: layout::Rate) -> Option<Rate> {
    let (calls, period_ms) = (setting.count.get(), u64::from(setting.seconds.get()) * 1000);
    (calls != 0).then_some(Rate { calls, period_ms })
}

impl Image<'_> {
    /// Each caller's overall rate.
    #[inline]
    pub fn rate(self) -> Option<Rate> {
        rate(self.header().ok()?.rate)
    }
}

impl<'a> Tool<'a> {
    /// Whether the policy's `identity` says who has these claims, whatever the others are.
    pub fn is_named_by_identity(self, claims: &Json<'_>) -> bool {
        self.image.identity().is_some_and(|identity| identity.is_complete_in(claims))
    }

    /// How long its idempotency records are kept.
    pub fn ttl_ms(self) -> u64 {
        self.policy().map_or(0, |policy| u64::from(policy.idempotency_seconds.get()) * 1000)
    }

    /// Whether its calls leave idempotency records.
    #[inline]
    pub fn is_idempotent(self) -> bool {
        self.ttl_ms() != 0
    }

    /// Whether admitting a call to it counts towards a rate of its own or a budget, or sets a mark.
    #[inline]
    pub fn is_charged(self) -> bool {
        let is_rated = self
            .policy()
            .is_ok_and(|policy| policy.rates.is_some() || policy.session_rates.is_some());
        #[cfg(feature = "extended-rules")]
        let is_rated = is_rated || self.spends().len() + self.marks().len() > 0;
        is_rated
    }

    /// Whether calls to it use a store for more than the overall rate.
    pub fn uses_store(self) -> bool {
        #[cfg(feature = "extended-rules")]
        if self.marks_read().len() > 0 {
            return true;
        }
        self.is_charged() || self.is_idempotent()
    }

    /// Whether checking a call asks [`Context::links`](crate::Context::links).
    #[cfg(feature = "guards")]
    pub fn guards_paths(self) -> bool {
        use crate::guard::{GuardKind, kind};
        let guards = self.policy().and_then(|policy| self.image.list(policy.guards));
        let guards: &[layout::GuardRecord] = guards.unwrap_or_default();
        guards.iter().any(|guard| kind(self.image.text(guard.program)) == Some(GuardKind::Path))
    }

    /// The field that holds its idempotency key, unless the key is derived.
    pub(super) fn key_name(self) -> Option<&'a [u8]> {
        let name = self.policy().ok()?.idempotency_key;
        name.is_some().then(|| self.image.text(name))
    }

    pub(super) fn name_text(self) -> Result<&'a str, Objection> {
        core::str::from_utf8(self.name()).map_err(|_| Objection::NotSetUp)
    }

    #[inline]
    pub(super) fn rates(self, list: Ref) -> Result<heapless::Vec<Rate, MOST_RATES>, Objection> {
        let mut rates = heapless::Vec::new();
        for setting in self.image.list(list).map_err(|_| Objection::NotSetUp)? {
            rate(*setting).and_then(|rate| rates.push(rate).ok()).ok_or(Objection::NotSetUp)?;
        }
        Ok(rates)
    }

    /// The scopes that it needs and `caller` lacks.
    pub fn missing_scopes(self, caller: &Json<'_>) -> impl Iterator<Item = &'a [u8]> {
        let held =
            caller.root().get("scopes").filter(|held| held.kind() == crate::json::Type::Array);
        let needed = self.scopes().unwrap_or_default().iter();
        needed.map(move |scope| self.image.text(*scope)).filter(move |scope| {
            held.is_none_or(|held| held.children().all(|one| one.as_bytes() != Some(scope)))
        })
    }
}
