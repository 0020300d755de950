//! Code for macros. A chain of `map` and `filter` and whatever takes its result are one loop, so no
//! list is built unless the rule needs one. What does not depend on the item is worked out first.

use std::{mem, ptr};

use argwall_core::rule::RuleValue;
use argwall_core::rule::code::{Binary, Control, Unary, mode};
use argwall_core::rule::cost::INSTRUCTION;

use super::assemble::{JumpTarget, Operand};
use super::bound::SizeBound;
use super::emit::CodeWriter;
use super::price::Measured;
use super::term::{Term, TermKind, Variable};
use super::types::DURATION;

/// Past this many slots, the rest are left for what cannot do without one.
const HOISTING_SLOTS: usize = 128;

/// What takes the items at the end of a chain.
#[derive(Clone, Copy)]
enum Consumer<'t, 'g> {
    Quantify(Control, Variable, &'t Term<'g>),
    /// `in`, with its left side.
    Find(&'t Term<'g>),
    Sum,
    Count,
    Collect,
}

/// The slots and labels of one loop.
struct LoopFrame {
    result: u8,
    next: JumpTarget,
    exit: JumpTarget,
}

impl<'g> CodeWriter<'g> {
    /// Writes `term` as a loop, if it is one.
    pub(super) fn comprehension(&mut self, term: &Term<'g>) -> Option<SizeBound> {
        let (range, consumer, start) = match (&term.kind, term.parts.as_slice()) {
            (&TermKind::Quantify(logic, variable), [range, body]) => (
                range,
                Consumer::Quantify(logic, variable, body),
                RuleValue::bool(logic == Control::All),
            ),
            (TermKind::Binary(Binary::In, _), [wanted, range]) if range.is_stage() => {
                (range, Consumer::Find(wanted), RuleValue::bool(false))
            }
            (TermKind::Unary(Unary::Size), [range]) if range.is_stage() => {
                (range, Consumer::Count, RuleValue::int(0))
            }
            (TermKind::Sum, [range]) if term.known.kinds == DURATION => {
                (range, Consumer::Sum, RuleValue::NO_TIME)
            }
            (TermKind::Sum, [range]) if term.known.is_double() => {
                (range, Consumer::Sum, RuleValue::double(0.0))
            }
            (TermKind::Sum, [range]) => (range, Consumer::Sum, RuleValue::int(0)),
            _ if term.is_stage() => (term, Consumer::Collect, RuleValue::EMPTY_LIST),
            _ => return None,
        };
        Some(self.chain(range, consumer, start))
    }

    fn chain(
        &mut self,
        range: &Term<'g>,
        consumer: Consumer<'_, 'g>,
        start: RuleValue,
    ) -> SizeBound {
        let (mut source, mut stages) = (range, Vec::new());
        while source.is_stage() {
            stages.insert(0, source);
            source = &source.parts[0];
        }
        stages.iter().for_each(|stage| self.hoist(&stage.parts[1]));
        let (body, next, exit) = (self.code.label(), self.code.label(), self.code.label());
        match consumer {
            Consumer::Quantify(.., condition) => self.hoist(condition),
            Consumer::Find(wanted) => {
                let (operand, extent) = self.operand(wanted);
                self.jump(Control::Check, 0, operand, exit);
                let slot = self.store(Operand::default());
                self.hoisted.insert(ptr::from_ref(wanted), (slot, extent));
            }
            _ => {}
        }
        let key = if let TermKind::Entries(key) = source.kind { Some(key) } else { None };
        let (list, extent) = self.operand(if key.is_some() { &source.parts[0] } else { source });
        let slots = 3 + usize::from(key.is_some());
        let frame = LoopFrame { result: self.code.take_slots(slots), next, exit };
        if let Some(key) = key {
            let slot = frame.result.wrapping_add(3);
            self.push(Control::Store, slot, Operand::constant(RuleValue::int(-1)));
            self.variables.insert(key, (slot, extent.item(self.level + 1)));
        }
        self.push(Control::Store, frame.result, Operand::constant(start));
        self.jump(Control::Begin, frame.result, list, next);

        let outside = mem::take(&mut self.charges);
        self.level += 1;
        let (element, item) = (source.known.element(), extent.item(self.level));
        self.charges.load(Measured(&element, &item));
        self.code.place(body);
        let (last, last_extent) = self.stages(&stages, consumer, &frame, item);
        self.consume(range, consumer, &frame, last, &last_extent);
        self.code.place(next);
        let keeps = matches!(consumer, Consumer::Collect);
        let flags = if keeps { 0 } else { mode::RELEASE }
            | if element.is_double() { mode::AS_DOUBLE } else { 0 };
        let advance = if key.is_some() { Control::NextEntry } else { Control::Next };
        self.jump(advance, frame.result, Operand::default().with(flags), body);
        self.code.place(exit);

        let (turn, level) = (mem::replace(&mut self.charges, outside), self.level);
        self.level -= 1;
        self.charges.steps += turn.steps.summed(level, &extent) + INSTRUCTION;
        if !keeps {
            self.charges.heap += turn.heap.largest(level, &extent);
            return SizeBound::default();
        }
        self.charges.heap += turn.heap.summed(level, &extent);
        SizeBound { size: (last_extent.size + 2).summed(level, &extent), count: extent.count }
    }

    /// Passes an item through the stages. Gives the slot that then holds it, or `None` for the
    /// accumulator.
    fn stages(
        &mut self,
        stages: &[&Term<'g>],
        consumer: Consumer<'_, 'g>,
        frame: &LoopFrame,
        mut extent: SizeBound,
    ) -> (Option<u8>, SizeBound) {
        let slot = frame.result.wrapping_add(2);
        for (index, stage) in stages.iter().enumerate() {
            let (TermKind::Map(variable) | TermKind::Filter(variable)) = stage.kind else {
                continue;
            };
            self.variables.insert(variable, (slot, extent.clone()));
            if matches!(stage.kind, TermKind::Filter(_)) {
                self.branch(&stage.parts[1], frame.next, frame.exit);
                continue;
            }
            // These two consumers keep an error by themselves.
            if index + 1 == stages.len() && matches!(consumer, Consumer::Sum | Consumer::Collect) {
                return (None, self.load(&stage.parts[1]));
            }
            let operand;
            (operand, extent) = self.operand(&stage.parts[1]);
            self.jump(Control::Check, 0, operand, frame.exit);
            self.push(Control::Store, slot, Operand::default());
        }
        (Some(slot), extent)
    }

    fn consume(
        &mut self,
        range: &Term<'g>,
        consumer: Consumer<'_, 'g>,
        frame: &LoopFrame,
        slot: Option<u8>,
        extent: &SizeBound,
    ) {
        let item = slot.map(Operand::slot).unwrap_or_default();
        // An error in a later item of a stage is the result, even if this one has decided.
        let decided = if range.is_stage() { frame.next } else { frame.exit };
        match consumer {
            Consumer::Quantify(logic, variable, condition) => {
                self.variables.extend(slot.map(|slot| (variable, (slot, extent.clone()))));
                let (operand, _) = self.operand(condition);
                self.jump(logic, frame.result, operand, decided);
            }
            Consumer::Find(wanted) => {
                let wanted_extent = self.load(wanted);
                self.push(Binary::Equal, 0, item);
                let (a, b) = (Measured(&wanted.known, &wanted_extent), range.known.element());
                self.charges.binary(Binary::Equal, a, Measured(&b, extent), self.level + 1);
                self.jump(Control::Any, frame.result, Operand::default(), decided);
            }
            Consumer::Sum => {
                self.push(Control::Sum, frame.result, item);
                self.charges.add(&range.known.element());
            }
            Consumer::Count => {
                self.push(Control::Sum, frame.result, Operand::constant(RuleValue::int(1)))
            }
            Consumer::Collect => self.append(frame.result, item),
        }
    }

    /// Works out the largest parts of `term` that need no variable yet to be bound. An error among
    /// them is only a value, which counts where and if the loop reaches it.
    fn hoist(&mut self, term: &Term<'g>) {
        let is_at_hand = term.is_constant()
            || matches!(term.kind, TermKind::Variable(..) | TermKind::Document(..))
            || self.hoisted.contains_key(&ptr::from_ref(term));
        if is_at_hand || self.code.slots_in_use >= HOISTING_SLOTS {
            return;
        }
        // A stage is left to be fused with its consumer.
        let is_fused = term.is_stage() || matches!(term.kind, TermKind::Entries(_));
        if is_fused || !term.free.iter().all(|free| self.variables.contains_key(free)) {
            return term.parts.iter().for_each(|part| self.hoist(part));
        }
        let (operand, extent) = self.operand(term);
        let slot = self.store(operand);
        self.hoisted.insert(ptr::from_ref(term), (slot, extent));
    }
}
