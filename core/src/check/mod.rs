//! The path of one call, from its bytes to a verdict. It keeps no state between calls and does no
//! I/O: the caller, the clock and looked-up records come in as arguments.

#[cfg(any(feature = "guards", feature = "rules"))]
mod allowance;
#[cfg(any(feature = "guards", feature = "rules"))]
mod ambiguity;
#[cfg(feature = "state")]
mod as_sent;
#[cfg(feature = "state")]
mod canonical;
#[cfg(all(feature = "device", any(feature = "guards", feature = "rules")))]
mod decoded;
mod fields;
#[cfg(feature = "guards")]
mod guards;
#[cfg(feature = "fast")]
mod one_pass;
mod passes;
#[cfg(feature = "recursive-guards")]
mod recursion;
mod repair;
#[cfg(feature = "extended-rules")]
mod rule_modes;
#[cfg(feature = "rules")]
mod rules;
#[cfg(feature = "fast")]
mod sites;
#[cfg(feature = "url-repair")]
mod urls;

use crate::eval::{EvalMode, Evaluator, PassUsage};
use crate::image::Tool;
use crate::image::layout::tool_flag;
use crate::json::{Json, Tape, TokenId, Value};
use crate::memory::take_mut;
use crate::policy_state::PolicyState;
use crate::problem::Problems;
use crate::stage::{Parked, Refusal, Stage};
use crate::verdict::Verdict;
use crate::workspace::Layout;
use crate::{Budget, Limit};
#[cfg(feature = "state")]
pub(crate) use canonical::CanonicalForm;
pub(crate) use fields::{HAS_HINT, field_around, select_first};
#[cfg(feature = "extended-rules")]
pub use rule_modes::ObservedRule;

/// What a check is told of the world around the call.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The caller: an object from the host, never from the arguments.
    pub caller: Json<'a>,
    /// Unix seconds and nanoseconds. Without them, a rule that reads `now` refuses the call.
    pub now: Option<(i64, u32)>,
    /// After [`Progress::Lookups`], one record for each of [`Verdict::lookups`]; `null` for none.
    pub records: &'a [Json<'a>],
    /// Without it, path guards decide by text alone.
    pub links: Option<StaysInside>,
}

/// Given a path guard's program and a path that it accepts as text, says whether the path is still
/// inside once symbolic links are resolved.
pub type StaysInside = fn(&[u8], &[u8]) -> bool;

impl Context<'_> {
    /// No caller, clock, records or file system.
    pub const NONE: Self = Self { caller: Json::NULL, now: None, records: &[], links: None };
}

/// Where [`Check::advance`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The verdict is ready.
    Done,
    /// The tool is idempotent, and the call has passed its schema and the `deny` rules that read no
    /// lookup. A stored record may answer it now; otherwise, advance again.
    Authorized,
    /// Advance again with the records that [`Verdict::lookups`] asks for.
    Lookups,
}

/// One call being checked.
pub struct Check<'a> {
    eval: Evaluator<'a>,
    layout: Layout,
    stage: Stage,
    /// The handler gets something other than the bytes that were sent.
    edited: bool,
    /// The reference evaluator checks the schema, and so leaves its marks on the tape.
    evaluated: bool,
    policy_state: PolicyState,
}

impl<'a> Check<'a> {
    /// Starts on `input`, the JSON text of a call's arguments. `memory` must hold
    /// [`Tool::workspace_words`] for its length; its content does not matter.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn new(tool: Tool<'a>, input: &'a [u8], memory: &'a mut [u32]) -> Self {
        Self::resume(&Parked::start(tool, input), tool, input, memory)
    }

    /// Takes up a parked check, with the tool, input and memory that it had.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn resume(
        parked: &Parked,
        tool: Tool<'a>,
        input: &'a [u8],
        mut memory: &'a mut [u32],
    ) -> Self {
        let fits = parked.layout.total() <= memory.len();
        let stage = if fits { parked.stage } else { Stage::Refused(Limit::Workspace.into()) };
        let (layout, memory) = (parked.layout, &mut memory);
        let mut tape =
            Tape::new(input, take_mut(memory, layout.tokens), take_mut(memory, layout.arena));
        tape.image = tool.image.bytes;
        (tape.tokens_used, tape.arena_used) = parked.used;
        let (len, more) = parked.problems;
        let mut pass = PassUsage::default();
        pass.declarations = parked.declarations;
        let eval = Evaluator {
            tool,
            tape,
            budget: Budget::new(parked.steps_left),
            problems: Problems { records: take_mut(memory, layout.problems), len, more },
            declarations: take_mut(memory, layout.declarations),
            frames: take_mut(memory, layout.frames),
            extras: take_mut(memory, layout.extras),
            remembered: take_mut(memory, layout.remembered),
            scratch: take_mut(memory, layout.scratch),
            pass,
        };
        Self {
            eval,
            layout,
            stage,
            edited: parked.edited,
            evaluated: parked.evaluated,
            policy_state: parked.policy_state,
        }
    }

    /// What [`resume`](Self::resume) and [`Verdict::of`] need besides the memory.
    #[inline]
    pub fn park(&self) -> Parked {
        let eval = &self.eval;
        Parked {
            layout: self.layout,
            stage: self.stage,
            edited: self.edited,
            problems: (eval.problems.len, eval.problems.more),
            declarations: eval.pass.declarations,
            steps_left: eval.budget.left(),
            used: eval.tape.used(),
            evaluated: self.evaluated,
            policy_state: self.policy_state,
        }
    }

    /// Goes straight to the reference evaluator.
    #[inline]
    pub fn skip_one_pass(&mut self) {
        self.evaluated = true;
    }

    /// The verdict so far. Until [`Progress::Done`] it is a refusal.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn verdict(&self) -> Verdict<'_> {
        let eval = &self.eval;
        Verdict::new(
            &self.park(),
            eval.tool,
            eval.tape.json(),
            eval.problems.records,
            eval.declarations,
        )
    }

    /// Runs until the verdict, or until the host has something to do.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn advance(&mut self, context: &Context<'_>) -> Progress {
        self.stage = self.next_stage(context).unwrap_or_else(Stage::Refused);
        match self.stage {
            Stage::Authorized => Progress::Authorized,
            Stage::Lookups => Progress::Lookups,
            _ => Progress::Done,
        }
    }

    /// Advances until the verdict or [`Progress::Lookups`], for a host that keeps no records.
    #[inline(always)]
    pub fn run(&mut self, context: &Context<'_>) -> Progress {
        match self.advance(context) {
            Progress::Authorized => self.advance(context),
            progress => progress,
        }
    }

    /// Like [`run`](Self::run), but it may stop at the first fault. A refusal may then lack its
    /// problems, and be `invalid` where a later fault would have given it another kind.
    pub fn run_for_yes_or_no(&mut self, context: &Context<'_>) -> Progress {
        let (tool, record) = (self.eval.tool, self.eval.tool.record);
        let is_plain = !record.policy.is_some()
            && record.repair == 0
            && !tool.has(tool_flag::CLOSED | tool_flag::READS_ARGUMENTS);
        if self.stage != Stage::Start || !is_plain {
            return self.run(context);
        }
        let faults = self.open(context).and_then(|()| self.read_arguments()).and_then(|is_valid| {
            if is_valid {
                return Ok(0);
            }
            self.eval.begin_pass();
            Ok(self.eval.run(record.root, TokenId::ROOT, EvalMode::Test)?)
        });
        self.stage = match faults {
            Ok(0) => Stage::Accepted,
            other => Stage::Refused(other.err().unwrap_or(Refusal::Invalid)),
        };
        Progress::Done
    }

    fn open(&self, context: &Context<'_>) -> Result<(), Refusal> {
        let tool = self.eval.tool;
        if !tool.is_open_to(&context.caller) {
            return Err(Refusal::Closed);
        }
        if tool.has(tool_flag::UNAVAILABLE) { Err(Refusal::Uncompiled) } else { Ok(()) }
    }

    #[cfg_attr(target_os = "none", inline(always))]
    fn next_stage(&mut self, context: &Context<'_>) -> Result<Stage, Refusal> {
        let tool = self.eval.tool;
        let policy = tool.policy()?;
        if self.stage == Stage::Start {
            self.open(context)?;
            self.check_schema()?;
            #[cfg(feature = "rules")]
            self.apply_rules((rules::RuleGroup::Deny, 0), context)?;
            self.stage = Stage::Authorized;
            if policy.idempotency_seconds.get() != 0 && self.may_go_on() {
                return Ok(self.stage);
            }
        }
        match self.stage {
            Stage::Authorized => {
                #[cfg(any(feature = "guards", feature = "rules"))]
                {
                    let grant = self.grant(policy.guard_allowance, 0, false);
                    self.refuse_ambiguous_members()?;
                    #[cfg(feature = "guards")]
                    if policy.guards.is_some() {
                        self.apply_guards(context)?;
                    }
                    self.take_back(grant);
                }
                #[cfg(feature = "rules")]
                {
                    self.deny_ambiguity_in_audit()?;
                    self.apply_rules((rules::RuleGroup::Other, 0), context)?;
                }
                if policy.lookups.is_some() && self.may_go_on() {
                    return Ok(Stage::Lookups);
                }
            }
            #[cfg(feature = "rules")]
            Stage::Lookups if crate::linked::EVALUATOR => {
                let unasked = self.judge_records(context)?;
                self.apply_rules((rules::RuleGroup::DenyWithRecords, unasked), context)?;
                self.apply_rules((rules::RuleGroup::OtherWithRecords, unasked), context)?;
            }
            settled => return Ok(settled),
        }
        #[cfg(feature = "guards")]
        if crate::linked::EVALUATOR
            && policy.guards.is_some()
            && self.may_go_on()
            && !tool.has(tool_flag::AUDIT)
        {
            let grant = self.grant(policy.guard_allowance, 0, false);
            self.rewrite_paths(context)?;
            self.take_back(grant);
        }
        if self.eval.problems.is_empty() { Ok(Stage::Accepted) } else { Err(Refusal::Invalid) }
    }

    /// Whether the call can still reach its handler.
    fn may_go_on(&self) -> bool {
        self.eval.problems.is_empty() || self.eval.tool.has(tool_flag::AUDIT)
    }

    /// The arguments as far as they have been checked, with their defaults and added fields.
    pub fn arguments(&self) -> Value<'_> {
        self.eval.tape.json().root()
    }
}
