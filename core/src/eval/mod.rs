//! The reference evaluator: applies a node to a value with an explicit stack of frames.
//!
//! Whether a schema matches is always decided in [`EvalMode::Test`], which has no side effects. The
//! other modes visit the schemas that apply and leave problems or marks behind, so closing objects
//! and repairing values can never change which branch matches.

mod assert;
mod equality;
mod in_place;
mod inside;
mod memo;
pub(crate) mod scalar;
mod union;

use bytemuck::{Contiguous, Pod, Zeroable};

use crate::image::layout::{Applicator, Keyword, Ref, node_flag};
use crate::image::{Image, Tool};
use crate::json::{Padding, Tape, TokenId, mark};
use crate::problem::{ProblemRecord, Problems};
use crate::{Budget, Limit, steps};
pub(crate) use equality::Extra;
pub(crate) use inside::COLLECTION_HEADER;
pub(crate) use memo::Remembered;

/// Why a node is applied. The answer is always a number of faults.
#[derive(Clone, Copy, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub(crate) enum EvalMode {
    /// Whether it matches; stops at the first fault.
    Test,
    /// How far it is from matching, to find a union's closest branch.
    Count,
    /// Records problems, and marks what is declared, closed or repairable.
    Report,
    /// Marks only what is repairable, in a branch that is not the closest.
    Survey,
    /// Marks only the names that a condition mentions. Nothing is checked.
    Declare,
    /// Finds the children that it evaluates, for `unevaluated*`. Nothing is checked.
    Collect,
}

/// A node to apply.
#[derive(Clone, Copy)]
struct Application {
    node: Ref,
    value: TokenId,
    mode: EvalMode,
    /// The condition under which the node applies, in words. In [`EvalMode::Collect`], where the
    /// collection lies in scratch.
    context: Ref,
}

/// A node whose applicators are under way.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Frame {
    node: Ref,
    value: TokenId,
    padding: Padding,
    context: Ref,
    mode: u32,
    faults: u32,
    /// The applicator under way.
    step: u32,
    turn: ApplicatorProgress,
}

/// How far one applicator has come. It starts as all zeros; each kind gives the fields their use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ApplicatorProgress {
    phase: u32,
    child: TokenId,
    padding: Padding,
    index: u32,
    tally: u32,
    best: u32,
    tied: u32,
}

impl Frame {
    fn mode(&self) -> EvalMode {
        EvalMode::from_integer(self.mode as u8).unwrap_or(EvalMode::Test)
    }

    /// Applies `node` to `value`, for the same reason as this frame.
    fn apply(&self, node: Ref, value: TokenId) -> Application {
        Application { node, value, mode: self.mode(), context: self.context }
    }

    fn add(&mut self, faults: u32) {
        self.faults = self.faults.saturating_add(faults);
    }

    fn is_settled(&self) -> bool {
        self.faults > 0 && self.mode() == EvalMode::Test
    }
}

impl Application {
    fn to(self, mode: EvalMode) -> Self {
        Self { mode, ..self }
    }
}

/// The next node that an applicator needs applied, or `None` when it has finished.
type Flow = Result<Option<Application>, Limit>;

/// A name table that applies to an object with an unknown field.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Declaration {
    pub(crate) object: TokenId,
    pub(crate) names: Ref,
}

/// The memory and the running totals of one check.
pub(crate) struct Evaluator<'a> {
    pub(crate) tool: Tool<'a>,
    pub(crate) tape: Tape<'a>,
    pub(crate) budget: Budget,
    pub(crate) problems: Problems<'a>,
    pub(crate) frames: &'a mut [Frame],
    pub(crate) extras: &'a mut [Extra],
    pub(crate) remembered: &'a mut [Remembered],
    pub(crate) scratch: &'a mut [u32],
    pub(crate) declarations: &'a mut [Declaration],
    pub(crate) pass: PassUsage,
}

/// What one pass over the arguments has used and seen.
#[derive(Clone, Copy, Default)]
pub(crate) struct PassUsage {
    /// Collect [`Declaration`]s, and record no problems.
    pub(crate) gathering: bool,
    /// Every mark that was left on some value.
    pub(crate) marks: u32,
    pub(crate) declarations: usize,
    remembered: usize,
    scratch: usize,
    collections: u32,
}

impl<'a> Evaluator<'a> {
    #[inline]
    pub(crate) fn image(&self) -> Image<'a> {
        self.tool.image
    }

    /// Forgets all that was worked out about the values, which may have changed.
    pub(crate) fn begin_pass(&mut self) {
        self.pass = PassUsage::default();
        self.forget_extras(0);
    }

    /// Applies `node` to `value`, and gives the number of faults.
    pub(crate) fn run(&mut self, node: Ref, value: TokenId, mode: EvalMode) -> Result<u32, Limit> {
        let image = self.image();
        let mut frame = Frame::zeroed();
        let first = Application { node, value, mode, context: Ref::NONE };
        let mut node = match self.enter(first, true, &mut frame)? {
            Entered::Answer(faults) => return Ok(faults),
            Entered::Frame(node) => node,
        };
        let (mut depth, mut reply) = (0, None);
        loop {
            let step = node.applicators.get(frame.step as usize).filter(|_| !frame.is_settled());
            let Some(&step) = step else {
                if node.head.flags & node_flag::REMEMBERED != 0 {
                    self.remember(&frame.apply(node.at, frame.value), frame.faults)?;
                }
                if depth == 0 {
                    return Ok(frame.faults);
                }
                (depth, reply) = (depth - 1, Some(frame.faults));
                frame = *self.frames.get(depth).ok_or(Limit::Workspace)?;
                node = image.node(frame.node)?;
                continue;
            };
            self.budget.spend(steps::TURN)?;
            let Some(call) = self.turn(step, &mut frame, reply.take())? else {
                (frame.step, frame.turn) = (frame.step + 1, ApplicatorProgress::zeroed());
                continue;
            };
            let mut inner = Frame::zeroed();
            match self.enter(call, call.value != frame.value, &mut inner)? {
                Entered::Answer(faults) => reply = Some(faults),
                Entered::Frame(entered) => {
                    *self.frames.get_mut(depth).ok_or(Limit::Workspace)? = frame;
                    (frame, node, depth) = (inner, entered, depth + 1);
                }
            }
        }
    }

    /// Does all of a call that needs no frame. `outermost` is true for a node that was reached
    /// from the value's parent.
    #[inline]
    fn enter(
        &mut self,
        call: Application,
        outermost: bool,
        frame: &mut Frame,
    ) -> Result<Entered<'a>, Limit> {
        #[cfg(feature = "fast")]
        if self.tape.token(call.value).has(mark::VOUCHED) {
            return Ok(Entered::Answer(0));
        }
        self.budget.spend(steps::ENTER)?;
        let node = self.image().node(call.node)?;
        let call = Application { node: node.at, ..call };
        if node.head.flags & node_flag::REMEMBERED != 0
            && let Some(faults) = self.recall(&call)?
        {
            return Ok(Entered::Answer(faults));
        }
        let (faults, go_on) = self.assert(&node, &call, outermost)?;
        if !go_on || node.applicators.is_empty() {
            if node.head.flags & node_flag::REMEMBERED != 0 {
                self.remember(&call, faults)?;
            }
            return Ok(Entered::Answer(faults));
        }
        let Application { node: at, value, mode, context } = call;
        *frame = Frame { node: at, value, context, mode: mode as u32, faults, ..*frame };
        Ok(Entered::Frame(node))
    }

    /// Moves an applicator on, given the answer to its last call.
    #[inline]
    fn turn(&mut self, step: Keyword, frame: &mut Frame, reply: Option<u32>) -> Flow {
        let (image, at) = (self.image(), step.operand);
        match Applicator::from_integer(step.code).ok_or(Limit::Image)? {
            Applicator::Members => self.members(image.record(at)?, frame, reply),
            Applicator::PropertyNames => self.property_names(at, frame, reply),
            Applicator::Items => self.items(image.record(at)?, frame, reply),
            Applicator::Contains => self.contains(image.record(at)?, frame, reply),
            Applicator::AllOf => Ok(in_place::all_of(at, frame, reply)),
            Applicator::AnyOf => self.union(image.record(at)?, false, frame, reply),
            Applicator::OneOf => self.union(image.record(at)?, true, frame, reply),
            Applicator::Not => self.not(image.record(at)?, frame, reply),
            Applicator::If => Ok(in_place::conditional(image.record(at)?, frame, reply)),
            Applicator::Dependents => self.dependents(at, frame, reply),
            Applicator::UnevaluatedProperties => {
                self.unevaluated(at, crate::json::Type::Object, frame, reply)
            }
            Applicator::UnevaluatedItems => {
                self.unevaluated(at, crate::json::Type::Array, frame, reply)
            }
        }
    }

    #[inline]
    pub(crate) fn mark(&mut self, value: TokenId, marks: u32) {
        self.pass.marks |= marks;
        self.tape.mark(value, marks);
    }

    /// Counts a fault of the frame's own, and records it if the frame reports.
    fn fault(&mut self, frame: &mut Frame, record: ProblemRecord) -> Result<(), Limit> {
        frame.add(1);
        if frame.mode() == EvalMode::Report {
            self.report(record.when(frame.context))
        } else {
            Ok(())
        }
    }

    /// Records a problem, and marks its value so that no guard or rule reads it.
    #[cold]
    pub(crate) fn report(&mut self, record: ProblemRecord) -> Result<(), Limit> {
        if self.pass.gathering {
            return Ok(());
        }
        let own = if record.is_missing_field() { mark::INCOMPLETE } else { mark::FAULTY };
        self.mark(record.value, own);
        // Each container is marked once, so all the climbs together are linear.
        let mut holder = record.value;
        while holder != TokenId::NONE && !self.tape.token(holder).has(mark::HOLDS_FAULT) {
            self.tape.mark(holder, mark::HOLDS_FAULT);
            holder = self.tape.token(holder).parent;
        }
        self.problems.add(record, &self.tape.json(), &mut self.budget)
    }
}

enum Entered<'a> {
    Answer(u32),
    Frame(crate::image::Node<'a>),
}
