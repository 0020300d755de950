//! Takes a call through the core, adding what needs an operating system: memory, the clock and the
//! file system.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use argwall_compiler::Document;
use argwall_compiler::policy::MOST_LOOKUPS;
use argwall_core::admit::Objection;
use argwall_core::fast::FaultSites;
use argwall_core::fast::tree::Tree;
use argwall_core::image::layout::{Ref, tool_flag};
use argwall_core::json::{Json, Value};
use argwall_core::{Check, Context, Kind, Machine, Parked, Progress, Sink, Tool, Wanted};

use crate::guard::caller_json;
use crate::known_records::{KnownRecords, question};
use crate::rounds::{self, LookupRequest, Rounds, Unanswered};
use crate::verdict::Verdict;
use crate::workspace::{LazyLease, PooledWorkspace};
use crate::{Guard, links};

/// One `tools/call`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Call<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// The JSON text of the arguments; `{}` or `null` if there are none.
    pub arguments: &'a [u8],
    /// Who is calling: `id`, `scopes` and other claims, from the host and never from the call.
    pub caller: Option<&'a Document>,
    /// What rules see as `now`, in place of the system's clock.
    pub now: Option<SystemTime>,
    /// The marks that rules see. A gate has them from its store instead.
    pub marks: &'a [&'a str],
    /// Whether the request carries `inputResponses` or `requestState`. Only a gate reads it.
    pub continuation: bool,
    /// The JSON text of the request's `id`, for events.
    pub request_id: Option<&'a str>,
    /// The W3C `traceparent` in the request's `_meta`. Events give its trace id.
    pub traceparent: Option<&'a str>,
}

impl<'a> Call<'a> {
    /// A call by an unidentified caller with no scopes.
    #[inline]
    pub fn new(name: &'a str, arguments: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self {
            name,
            arguments: arguments.as_ref(),
            caller: None,
            now: None,
            marks: &[],
            continuation: false,
            request_id: None,
            traceparent: None,
        }
    }

    /// The same call by `caller`.
    #[inline]
    pub fn by(self, caller: &'a Document) -> Self {
        Self { caller: Some(caller), ..self }
    }
}

/// How far [`Guard::start`] came.
#[derive(Debug)]
#[must_use]
pub enum Step<'a> {
    /// All the way.
    Done(Verdict<'a>),
    /// To the policy's lookups, which the server may now answer in its own time.
    Lookups(Pending<'a>),
}

impl<'a> Step<'a> {
    /// The verdict where nothing can be looked up.
    #[inline]
    pub(crate) fn without_records(self) -> Verdict<'a> {
        match self {
            Self::Done(verdict) => verdict,
            Self::Lookups(pending) => pending.fail(),
        }
    }
}

/// A check that is waiting for records.
#[derive(Debug)]
#[must_use]
pub struct Pending<'a> {
    pub(crate) verdict: Verdict<'a>,
    caller: Option<Cow<'a, Document>>,
    now: Option<(i64, u32)>,
    /// For a tool whose lookups are staged.
    rounds: Option<Box<Rounds>>,
}

type LookedUp<'r> = heapless::Vec<Option<Cow<'r, Document>>, MOST_LOOKUPS>;

#[inline]
fn fetch<'v, 'r, E>(
    lookups: impl Iterator<Item = (&'v [u8], Option<Value<'v>>)>,
    mut lookup: impl FnMut(&str, Value<'_>) -> Result<Option<Cow<'r, Document>>, E>,
    records: &mut LookedUp<'r>,
) -> Result<(), E> {
    for (name, value) in lookups.take(MOST_LOOKUPS) {
        let found = value.map(|value| lookup(str::from_utf8(name).unwrap_or_default(), value));
        records.extend([found.transpose()?.flatten()]);
    }
    Ok(())
}

#[inline]
fn views<'r>(
    records: impl IntoIterator<Item = Option<&'r Document>>,
) -> heapless::Vec<Json<'r>, MOST_LOOKUPS> {
    records.into_iter().take(MOST_LOOKUPS).map(caller_json).collect()
}

fn unix_time(time: SystemTime) -> (i64, u32) {
    let nanos = time.duration_since(UNIX_EPOCH).map_or_else(
        |before| -(before.duration().as_nanos() as i128),
        |after| after.as_nanos() as i128,
    );
    (nanos.div_euclid(1_000_000_000) as i64, nanos.rem_euclid(1_000_000_000) as u32)
}

fn stays_inside(program: &[u8], path: &[u8]) -> bool {
    str::from_utf8(path).is_ok_and(|path| links::stays_inside(program, path))
}

/// The system's clock and file system, for a check of `tool` in memory of the caller's.
#[inline]
pub fn system_context(tool: Tool<'_>) -> Context<'static> {
    context(tool, &Call::new("", ""))
}

#[inline]
pub(crate) fn context<'a>(tool: Tool<'_>, call: &Call<'a>) -> Context<'a> {
    let now = tool
        .has(tool_flag::READS_CLOCK)
        .then(|| unix_time(call.now.unwrap_or_else(SystemTime::now)));
    Context { caller: caller_json(call.caller), now, records: &[], links: Some(stays_inside) }
}

#[inline(always)]
pub(crate) fn answer_at_once(
    tool: Tool<'_>,
    wanted: Wanted,
    caller: Option<&Document>,
    arguments: &[u8],
    sites: &mut FaultSites,
) -> Option<bool> {
    let caller = caller.map(Document::json);
    tool.answer_at_once(
        wanted,
        caller.as_ref().unwrap_or(&Json::NULL),
        arguments,
        &mut LazyLease::default(),
        sites,
    )
}

impl Guard {
    /// Checks a call by an unidentified caller. It keeps no state and opens no store.
    #[inline]
    pub fn check<'a>(
        &'a self,
        name: &'a str,
        arguments: &'a (impl AsRef<[u8]> + ?Sized),
    ) -> Verdict<'a> {
        // As `start` does, but with no `Call` to build for a call that is accepted at once.
        let (text, sites) = (arguments.as_ref(), &mut FaultSites::new());
        let Some(tool) = self.tool(name) else { return self.unknown_tool(&Call::new(name, text)) };
        if answer_at_once(tool, Wanted::Verdict, None, text, sites) == Some(true) {
            return Verdict::accepted(self, tool, text);
        }
        self.judge_sites(tool, text, sites, true).unwrap_or_else(|| {
            self.start_check(tool, Call::new(name, text), |check, context| check.run(context))
                .without_records()
        })
    }

    /// Checks a call, asking `lookup` for each record that the policy needs: it gets the lookup's
    /// name and the field's value. If it fails, the call is `unavailable`.
    pub fn check_with<'a, 'r, E>(
        &'a self,
        call: Call<'a>,
        mut lookup: impl FnMut(&str, Value<'_>) -> Result<Option<Cow<'r, Document>>, E>,
    ) -> Verdict<'a> {
        if self.tool(call.name).is_some_and(Tool::has_staged_lookups)
            || self.reads_converted(call.name)
        {
            return match self.start(call) {
                Step::Done(verdict) => verdict,
                Step::Lookups(pending) => pending.look_up(lookup),
            };
        }
        // The records come at once, so the check is not parked for them.
        let run = |check: &mut Check<'_>, context: &Context<'_>| match check.run(context) {
            Progress::Lookups => {
                let mut records = LookedUp::new();
                if fetch(check.verdict().lookups(), &mut lookup, &mut records).is_err() {
                    return Progress::Lookups;
                }
                check.run(&Context {
                    records: &views(records.iter().map(Option::as_deref)),
                    ..*context
                })
            }
            progress => progress,
        };
        self.start_with(call, run).without_records()
    }

    /// Whether [`check`](Self::check) would accept the call. No text is made.
    #[inline]
    pub fn is_valid(&self, name: &str, arguments: &(impl AsRef<[u8]> + ?Sized)) -> bool {
        self.tool(name).is_some_and(|tool| self.accepts(tool, arguments.as_ref()))
    }

    /// The same, for a binding that has found the tool by its name already and has its [`Tool::place`].
    #[doc(hidden)]
    #[inline]
    pub fn is_valid_at(&self, place: u32, text: &[u8]) -> bool {
        Tool::at(self.image(), Ref::new(place)).is_ok_and(|tool| self.accepts(tool, text))
    }

    #[inline(always)]
    fn accepts(&self, tool: Tool<'_>, text: &[u8]) -> bool {
        let sites = &mut FaultSites::new();
        answer_at_once(tool, Wanted::YesOrNo, None, text, sites)
            .unwrap_or_else(|| self.evaluate_for_yes_or_no(tool, text, sites).is_ok())
    }

    /// A verdict with no text, for a call that had no answer at once.
    #[inline(never)]
    pub(crate) fn evaluate_for_yes_or_no<'a>(
        &'a self,
        tool: Tool<'a>,
        text: &'a [u8],
        sites: &FaultSites,
    ) -> Verdict<'a> {
        self.judge_sites(tool, text, sites, false).unwrap_or_else(|| {
            self.evaluate(tool, &Call::new("", text), &mut |check, context| {
                check.run_for_yes_or_no(context)
            })
            .0
        })
    }

    /// True only if [`is_valid`](Self::is_valid) would be, for the compact JSON text of `arguments`.
    /// False says nothing: write the text, and ask.
    #[inline]
    pub fn accepts_tree<'a>(&self, name: &str, arguments: impl Tree<'a>) -> bool {
        self.tool(name).is_some_and(|tool| {
            tool.machine(Wanted::YesOrNo, &Json::NULL) == Machine::Plans
                && tool.accepts_tree_with(arguments, &mut LazyLease::default())
        })
    }

    /// Checks a call as far as it can without records.
    #[inline]
    pub fn start<'a>(&'a self, call: Call<'a>) -> Step<'a> {
        self.start_with(call, |check, context| check.run(context))
    }

    /// [`start`](Self::start), with `run` to move the core's check on where one is needed.
    #[inline]
    pub(crate) fn start_with<'a>(
        &'a self,
        call: Call<'a>,
        run: impl FnMut(&mut Check<'_>, &Context<'_>) -> Progress,
    ) -> Step<'a> {
        let Some(tool) = self.tool(call.name) else { return Step::Done(self.unknown_tool(&call)) };
        self.start_tool(tool, call, run)
    }

    #[inline]
    pub(crate) fn start_tool<'a>(
        &'a self,
        tool: Tool<'a>,
        call: Call<'a>,
        run: impl FnMut(&mut Check<'_>, &Context<'_>) -> Progress,
    ) -> Step<'a> {
        let sites = &mut FaultSites::new();
        if answer_at_once(tool, Wanted::Verdict, call.caller, call.arguments, sites) == Some(true) {
            return Step::Done(Verdict::accepted(self, tool, call.arguments));
        }
        match self.judge_sites(tool, call.arguments, sites, true) {
            Some(verdict) => Step::Done(verdict),
            None => self.start_check(tool, call, run),
        }
    }

    /// The verdict that `sites` lead to, unless it takes a whole check.
    #[inline(never)]
    fn judge_sites<'a>(
        &'a self,
        tool: Tool<'a>,
        text: &'a [u8],
        sites: &FaultSites,
        needs_message: bool,
    ) -> Option<Verdict<'a>> {
        let mut lease = PooledWorkspace::new(tool.words_to_conclude_from(sites, text)?);
        let is_concluded = lease.check_with_message(|memory, out| {
            tool.conclude_from(sites, text, memory, needs_message.then_some(out))
        });
        is_concluded.then(|| Verdict::checked(self, tool, text, lease))
    }

    #[inline]
    fn start_check<'a>(
        &'a self,
        tool: Tool<'a>,
        call: Call<'a>,
        run: impl FnMut(&mut Check<'_>, &Context<'_>) -> Progress,
    ) -> Step<'a> {
        match self.evaluate(tool, &call, &mut { run }) {
            (mut verdict, Some(now)) => {
                verdict.known_records = verdict.converted_check().map(|_| Box::default());
                let rounds = tool.has_staged_lookups().then(Box::default);
                let pending =
                    Pending { verdict, caller: call.caller.map(Cow::Borrowed), now, rounds };
                if pending.rounds.is_some() { pending.answer([]) } else { Step::Lookups(pending) }
            }
            (verdict, None) => Step::Done(verdict.explained()),
        }
    }

    /// The verdict without its text and, if records are wanted, the time that rules have seen.
    #[inline(never)]
    fn evaluate<'a>(
        &'a self,
        tool: Tool<'a>,
        call: &Call<'a>,
        run: &mut dyn FnMut(&mut Check<'_>, &Context<'_>) -> Progress,
    ) -> (Verdict<'a>, Option<Option<(i64, u32)>>) {
        let start = Parked::start(tool, call.arguments);
        let mut lease = PooledWorkspace::new(start.workspace_words());
        let (workspace, context) = (&mut *lease, context(tool, call));
        let mut check = Check::resume(&start, tool, call.arguments, &mut workspace.memory);
        if !call.marks.is_empty() {
            let is_held = |name: &[u8]| call.marks.iter().any(|mark| mark.as_bytes() == name);
            let bits =
                tool.marks_read().zip(0..).map(|(name, bit)| u32::from(is_held(name)) << bit);
            check.set_marks(bits.sum());
        }
        let progress = run(&mut check, &context);
        workspace.parked = Some(check.park());
        (
            Verdict::checked(self, tool, call.arguments, lease),
            (progress == Progress::Lookups).then_some(context.now),
        )
    }

    #[cold]
    fn unknown_tool<'a>(&'a self, call: &Call<'a>) -> Verdict<'a> {
        Verdict::refused(self, Kind::UnknownTool, |out| {
            self.write_unknown_tool((call.name, call.caller), |_| true, out);
        })
    }
}

impl<'a> Pending<'a> {
    /// The records that this round needs. They may be fetched in any order, or all at once.
    pub fn requests(&self) -> impl Iterator<Item = LookupRequest<'_>> {
        self.round().filter(|request| !self.knows(request.name, request.key, request.tool))
    }

    /// Those requests, and the ones that an earlier check has had answered.
    fn round(&self) -> impl Iterator<Item = LookupRequest<'_>> {
        let plain = self.plain_lookups().filter_map(|(name, key)| {
            Some(LookupRequest { name, key: key?, is_item: false, first_item: 0, tool: None })
        });
        plain.chain(self.staged_requests())
    }

    /// Goes on with one record for each of [`requests`](Self::requests); `None` if none was found.
    /// Another round may follow.
    pub fn answer<'r>(
        mut self,
        records: impl IntoIterator<Item = Option<&'r Document>>,
    ) -> Step<'a> {
        if self.verdict.known_records.is_none() {
            return self.answer_round(records);
        }
        let asked = |one: LookupRequest<'_>| question(one.name, one.key, one.tool);
        let records = records.into_iter().map(|record| record.cloned().map(Arc::new));
        let mut fresh: Vec<_> = self.requests().map(asked).zip(records).collect();
        loop {
            let round: Vec<_> = self.round().map(asked).collect();
            let known = self.verdict.known_records.get_or_insert_default();
            known.extend(fresh.drain(..));
            let records: Vec<_> =
                round.iter().map(|one| known.get(one).cloned().flatten()).collect();
            match self.answer_round(records.iter().map(Option::as_deref)) {
                Step::Lookups(next) if next.requests().next().is_none() => self = next,
                step => return step,
            }
        }
    }

    /// Goes on as far as the records of an earlier check allow.
    pub(crate) fn knowing(mut self, records: Option<Box<KnownRecords>>) -> Step<'a> {
        self.verdict.known_records = Some(records.unwrap_or_default());
        if self.requests().next().is_none() { self.answer([]) } else { Step::Lookups(self) }
    }

    fn knows(&self, name: &str, key: Value<'_>, tool: Option<rounds::ToolRequest<'_>>) -> bool {
        let known = self.verdict.known_records.as_deref().filter(|known| !known.is_empty());
        known.is_some_and(|known| known.contains_key(&question(name, key, tool)))
    }

    fn answer_round<'r>(
        mut self,
        records: impl IntoIterator<Item = Option<&'r Document>>,
    ) -> Step<'a> {
        let mut answers = records.into_iter();
        let by_lookup = self.plain_lookups().map(|(_, key)| key.and_then(|_| answers.next()?));
        let context = Context {
            caller: caller_json(self.caller.as_deref()),
            now: self.now,
            records: &views(by_lookup),
            links: Some(stays_inside),
        };
        let asks_more = self.verdict.advance(|tool, check| match &mut self.rounds {
            Some(rounds) => rounds.advance((tool, check), &context, answers),
            None => Ok(check.run(&context) == Progress::Lookups),
        });
        match asks_more {
            Some(Ok(true)) => return Step::Lookups(self),
            Some(Err(Unanswered::TooMany(index))) => {
                let message = self.verdict.tool().map(|tool| rounds::too_many(tool, index));
                self.verdict.refuse(Kind::Limit, |out| out.text(&message.unwrap_or_default()));
            }
            Some(Ok(false) | Err(Unanswered::Refused)) | None => {}
        }
        Step::Done(self.verdict.explained())
    }

    fn plain_lookups(&self) -> impl Iterator<Item = (&str, Option<Value<'_>>)> {
        let lookups = self.verdict.core().into_iter().flat_map(|verdict| verdict.lookups());
        lookups.map(|(name, value)| (str::from_utf8(name).unwrap_or_default(), value))
    }

    fn staged_requests(&self) -> impl Iterator<Item = LookupRequest<'_>> {
        let rounds = self.rounds.as_deref().zip(self.verdict.tool());
        rounds.into_iter().flat_map(|(rounds, tool)| rounds.requests(tool))
    }

    /// Each lookup's name, and the value to look up. With no value, nothing is to be looked up.
    pub fn lookups(&self) -> impl Iterator<Item = (&str, Option<Value<'_>>)> {
        let plain = self.plain_lookups();
        let plain =
            plain.map(|(name, key)| (name, key.filter(|&key| !self.knows(name, key, None))));
        let staged = self.staged_requests().filter(|one| !self.knows(one.name, one.key, one.tool));
        plain.chain(staged.map(|one| (one.name, Some(one.key))))
    }

    /// Goes on with one record for each of [`lookups`](Self::lookups); `None` if none was found.
    /// A call that needs a second round is `unavailable`: see [`answer`](Self::answer).
    pub fn resume<'r>(
        self,
        records: impl IntoIterator<Item = Option<&'r Document>>,
    ) -> Verdict<'a> {
        self.answer_each_lookup(records).without_records()
    }

    pub(crate) fn answer_each_lookup<'r>(
        self,
        records: impl IntoIterator<Item = Option<&'r Document>>,
    ) -> Step<'a> {
        if self.rounds.is_some() {
            return self.answer(records);
        }
        let asked = self.lookups().zip(records).filter(|((_, key), _)| key.is_some());
        let answers: heapless::Vec<_, MOST_LOOKUPS> =
            asked.map(|(_, record)| record).take(MOST_LOOKUPS).collect();
        self.answer(answers)
    }

    /// Asks `lookup` for each record in turn, through all the rounds, and goes on.
    pub fn look_up<'r, E>(
        mut self,
        mut lookup: impl FnMut(&str, Value<'_>) -> Result<Option<Cow<'r, Document>>, E>,
    ) -> Verdict<'a> {
        loop {
            // A tool with plain lookups is checked without allocating.
            let (mut first, mut more) = (LookedUp::new(), Vec::new());
            let fetched = self.requests().try_for_each(|request| {
                more.extend(first.push(lookup(request.name, request.key)?).err());
                Ok::<(), E>(())
            });
            if fetched.is_err() {
                return self.fail();
            }
            match self.answer(first.iter().chain(&more).map(Option::as_deref)) {
                Step::Done(verdict) => return verdict,
                Step::Lookups(next) => self = next,
            }
        }
    }

    /// Gives up, because a lookup failed. The call is `unavailable`.
    pub fn fail(mut self) -> Verdict<'a> {
        self.verdict.object(Objection::LookupFailed);
        self.verdict
    }

    /// The same check, holding on to its guard. `call` is the one that it was started with.
    pub(crate) fn borrowing_only<'c>(self, call: &Call<'c>) -> Pending<'c> {
        let verdict = self.verdict.borrowing_only(call.arguments);
        Pending {
            verdict,
            caller: call.caller.map(Cow::Borrowed),
            now: self.now,
            rounds: self.rounds,
        }
    }

    /// The same check, borrowing nothing, so that it can wait in another task or thread.
    pub fn into_owned(self) -> Pending<'static> {
        let caller = self.caller.map(|caller| Cow::Owned(caller.into_owned()));
        Pending { verdict: self.verdict.into_owned(), caller, now: self.now, rounds: self.rounds }
    }
}
