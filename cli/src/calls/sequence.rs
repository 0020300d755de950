//! Plays the lines of a calls file through one gate, with a store in memory and a clock that the
//! lines set.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use argwall::{
    Approval, Call, Document, Ending, Entry, Gate, Guard, LookupRequest, Reply, ToolError, store,
};
use argwall_core::Image;

use crate::output::Failure;

/// How the handler of an admitted call ends.
#[derive(Clone, Copy, Default)]
pub enum Handler {
    #[default]
    Succeeds,
    Fails,
    DoesNothing,
    Crashes,
}

impl Handler {
    /// Each value of a line's `handler`.
    pub const NAMES: [(&str, Self); 4] = [
        ("ok", Self::Succeeds),
        ("error", Self::Fails),
        ("nothing_happened", Self::DoesNothing),
        ("exception", Self::Crashes),
    ];

    fn ending(self) -> Ending<'static> {
        let error = ToolError::new("The handler failed.");
        match self {
            Self::Succeeds => Ending::Result(br#"{"content":[]}"#),
            Self::Fails => Ending::ToolError(error),
            Self::DoesNothing => Ending::ToolError(ToolError { nothing_happened: true, ..error }),
            Self::Crashes => Ending::Exception(error.text),
        }
    }
}

pub struct Sequence {
    gate: Gate,
    /// The last `now` that a line gave. Until one does, the system's clock runs.
    now: Arc<Mutex<Option<SystemTime>>>,
}

impl Sequence {
    /// Whether some tool's policy has no meaning for one call alone.
    pub fn is_needed(guard: &Guard) -> bool {
        let mut tools =
            Image::load(guard.image_bytes()).into_iter().flat_map(|image| image.tools());
        tools.any(|tool| tool.spends().len() + tool.marks().len() > 0 || tool.may_need_approval())
    }

    pub fn new(guard: &Guard) -> Result<Self, Failure> {
        let now = Arc::new(Mutex::new(None));
        let time = Arc::clone(&now);
        let clock = move || {
            let now: SystemTime = time.lock().expect(HELD).unwrap_or_else(SystemTime::now);
            now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
        };
        let options = store::Options { clock: Some(Arc::new(clock)), ..Default::default() };
        let store = store::open_with("memory", ".".as_ref(), options)
            .map_err(|error| Failure::new(error.to_string()))?;
        let gate = Gate::builder(Guard::builder()).store(store).build()?;
        gate.set_guard(guard.clone())?;
        Ok(Self { gate, now })
    }

    /// Makes one call. Gives what the handler got, or else the reply. `approved` is what a person
    /// answers, if there is one to ask.
    pub fn play<'a>(
        &'a self,
        call: Call<'a>,
        (handler, approved): (Handler, Option<bool>),
        record: impl Fn(LookupRequest<'_>) -> Option<Document>,
    ) -> Result<Vec<u8>, Reply<'a>> {
        let now = {
            let mut now = self.now.lock().expect(HELD);
            *now = call.now.or(*now);
            *now
        };
        let start = |approval| self.gate.start_with_approval(Call { now, ..call }, approval);
        let mut entry = start(approved.map_or(Approval::NobodyToAsk, |_| Approval::MayAsk));
        let permit = loop {
            entry = match entry {
                Entry::Done(Ok(permit)) => break permit,
                Entry::Done(Err(reply)) => match reply.question() {
                    Some(question) => start(question.answer(approved == Some(true))),
                    None => return Err(reply),
                },
                Entry::Lookups(waiting) => {
                    let records: Vec<_> = waiting.requests().map(&record).collect();
                    waiting.answer(records.iter().map(Option::as_ref))
                }
            };
        };
        let arguments = permit.arguments().into_owned();
        _ = permit.finish(handler.ending());
        Ok(arguments)
    }
}

const HELD: &str = "nothing panics while it holds the clock";
