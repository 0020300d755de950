//! Rates on a device. It has one link, so each rate has one window, which all callers share.

use crate::admit::Limited;
use crate::image::decoding::DeviceTool;
use crate::image::layout;
use crate::state::{Rate, RateScope, Window};
use crate::{Image, Tool};

fn rate_of(record: &layout::Rate) -> Rate {
    Rate { calls: record.count.get(), period_ms: u64::from(record.seconds.get()) * 1000 }
}

/// Counts a call towards the overall rate, if the policy sets one.
pub(super) fn charge_overall(
    image: Image<'_>,
    windows: &mut [Window],
    now: u64,
) -> Result<(), Limited> {
    let header = image.header().ok().filter(|header| header.rate.count.get() != 0);
    let rates = header.map_or(&[][..], |header| core::slice::from_ref(&header.rate));
    charge_all([(RateScope::Overall, rates), (RateScope::Overall, &[])], windows, now)
}

/// Counts a call towards every rate of its tool, or towards none.
pub(super) fn charge(
    tool: Tool<'_>,
    record: &DeviceTool,
    windows: &mut [Window],
    now: u64,
) -> Result<(), Limited> {
    let Ok(policy) = tool.policy() else { return Ok(()) };
    let list = |rates| tool.image.list(rates).unwrap_or_default();
    let windows = windows.get_mut(record.first_window.get().into()..).unwrap_or_default();
    let rates =
        [(RateScope::Tool, list(policy.rates)), (RateScope::Session, list(policy.session_rates))];
    charge_all(rates, windows, now)
}

#[inline(never)]
fn charge_all(
    rates: [(RateScope, &[layout::Rate]); 2],
    windows: &mut [Window],
    now: u64,
) -> Result<(), Limited> {
    let mut longest: Option<Limited> = None;
    for is_counting in [false, true] {
        let mut windows = windows.iter_mut();
        for (scope, rates) in rates {
            for (rate, window) in rates.iter().map(rate_of).zip(&mut windows) {
                if is_counting {
                    window.add(rate, now);
                } else if let Some(retry_after_ms) = window.wait(rate, now)
                    && longest.is_none_or(|other| other.retry_after_ms < retry_after_ms)
                {
                    longest = Some(Limited { scope, rate, retry_after_ms });
                }
            }
        }
        longest.map_or(Ok(()), Err)?;
    }
    Ok(())
}
