//! The calls that count towards one rate: a sliding log of fixed size.
//!
//! A token bucket of N lets nearly 2N calls through in one period, and a full log grows with N.
//! Here calls are logged in eight groups of up to N/8 (rounded up), and a group is forgotten one
//! period after its last call. So no span of one period holds more than N admitted calls. Only the
//! oldest group can hold calls that are past their period, so a call is refused only if more than
//! N - ceil(N/8) were admitted in the last one. Up to N = 8 the log is exact.

const GROUPS: usize = 8;

/// At most `calls` in any span of `period_ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many calls.
    pub calls: u32,
    /// In how many milliseconds.
    pub period_ms: u64,
}

/// The recent calls under one rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Window {
    until: [u64; GROUPS],
    calls: [u32; GROUPS],
}

impl Window {
    /// No calls.
    pub const EMPTY: Self = Self { until: [0; GROUPS], calls: [0; GROUPS] };

    /// One call, which is forgotten at `until`.
    #[inline]
    pub fn of_one_call(until: u64) -> Self {
        Self::from_groups([(until, 1)].into_iter()).unwrap_or(Self::EMPTY)
    }

    /// The milliseconds until one more call fits, if it does not fit now.
    ///
    /// If the clock has stepped back, the calls count for one period from `now`. Keep the window
    /// even after a refusal, or that period never starts.
    #[inline]
    pub fn wait(&mut self, rate: Rate, now: u64) -> Option<u64> {
        let latest = now.saturating_add(rate.period_ms);
        for (until, calls) in self.until.iter_mut().zip(&mut self.calls) {
            (*until, *calls) = if *until > now { (latest.min(*until), *calls) } else { (0, 0) };
        }
        let fits_at = |time: u64| {
            let counted = self.groups().filter(|&(until, _)| until > time);
            counted.map(|(_, calls)| u64::from(calls)).sum::<u64>() < u64::from(rate.calls)
        };
        if fits_at(now) {
            return None;
        }
        let first = self.until.into_iter().filter(|&time| time > now && fits_at(time)).min();
        Some(first.unwrap_or(latest).saturating_sub(now))
    }

    /// Counts a call for which [`wait`](Self::wait) has just found room.
    #[inline]
    pub fn add(&mut self, rate: Rate, now: u64) {
        let size = rate.calls.div_ceil(GROUPS as u32);
        let groups = self.until.iter_mut().zip(&mut self.calls);
        if let Some((until, calls)) = groups.max_by_key(|(_, calls)| (**calls < size, **calls)) {
            *until = now.saturating_add(rate.period_ms);
            *calls = calls.saturating_add(1);
        }
    }

    /// When the last call is forgotten.
    #[inline]
    pub fn end(&self) -> u64 {
        self.until.into_iter().max().unwrap_or(0)
    }

    /// Each group's expiry and number of calls.
    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = (u64, u32)> {
        self.until.iter().copied().zip(self.calls.iter().copied())
    }

    /// The window with these [`groups`](Self::groups), unless there are too many.
    pub fn from_groups(mut groups: impl Iterator<Item = (u64, u32)>) -> Option<Self> {
        let mut window = Self::EMPTY;
        for ((until, calls), group) in
            window.until.iter_mut().zip(&mut window.calls).zip(&mut groups)
        {
            (*until, *calls) = group;
        }
        groups.next().is_none().then_some(window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_bounds_of_an_exact_log() {
        let mut random = fastrand::Rng::with_seed(1);
        for calls in [1, 2, 7, 8, 9, 10, 17, 100, 600] {
            let rate = Rate { calls, period_ms: 6000 };
            let (mut window, mut log, mut now, mut refusals) = (Window::EMPTY, Vec::new(), 0, 0);
            for _ in 0..20_000 {
                let pause = if random.u16(..2000) == 0 { 9000 } else { 9000 / u64::from(calls) };
                now += random.u64(..pause);
                log.retain(|&time| time + rate.period_ms > now);
                if let Some(wait) = window.wait(rate, now) {
                    refusals += 1;
                    assert!(log.len() as u32 > calls - calls.div_ceil(8));
                    assert!({ window }.wait(rate, now + wait - 1).is_some());
                    assert!({ window }.wait(rate, now + wait).is_none());
                } else {
                    window.add(rate, now);
                    log.push(now);
                    assert!(log.len() as u32 <= calls);
                }
            }
            assert!(refusals > 100, "{calls}");
        }
    }
}
