//! Events wait here, on the thread that raised them, to go to JavaScript with the step's report.

use std::cell::RefCell;

use argwall::Event;

thread_local! {
    static RAISED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn raise(event: &Event<'_>) {
    // A permit may be dropped as its thread ends, when nobody is left to listen.
    _ = RAISED.try_with(|raised| raised.borrow_mut().push(event.to_json()));
}

#[inline]
pub fn are_waiting() -> bool {
    RAISED.with_borrow(|raised| !raised.is_empty())
}

/// The JSON of each event that this thread has raised since it last asked.
pub fn take() -> Option<Vec<String>> {
    Some(RAISED.take()).filter(|events| !events.is_empty())
}
