//! Checked terms to code, adding up the bounds on steps and scratch on the way.

use std::ptr;

use argwall_core::Linear;
use argwall_core::rule::RuleValue;
use argwall_core::rule::code::{Binary, Control, Function, Op, SubstringPlace, Unary, mode};
use argwall_core::rule::cost::{CELL_WORDS, INSTRUCTION, OPERATION, SLOT_WORDS};
use foldhash::HashMap;

use super::assemble::{Assembler, JumpTarget, Operand};
use super::bound::{SizeBound, UpperBound};
use super::price::{Measured, RuleUsage, limited, part_of};
use super::shortcut::shortcut;
use super::term::{MemberAccess, Term, TermKind, Variable};
use super::{RuleError, RulePurpose, RuleResult};
use crate::field_path::display_path;

pub(super) struct Emitted {
    pub(super) program: Vec<u8>,
    pub(super) steps: Option<Linear>,
    pub(super) scratch_words: Linear,
    pub(super) needs_matcher: bool,
    pub(super) needs_extended: bool,
}

/// The scratch of a key or message whose size has no linear bound, such as a prefix on each item.
/// Only its own lookup or message fails if that runs out.
const FALLBACK_SCRATCH: Linear = Linear { fixed: 1 << 15, per_byte: 1 };

pub(super) fn emit(rule: &Term<'_>, purpose: RulePurpose) -> RuleResult<Emitted> {
    let mut emitter = CodeWriter::default();
    emitter.code.intern(&shortcut(rule));
    let extent = emitter.load(rule);
    if matches!(purpose, RulePurpose::Key | RulePurpose::Arguments) {
        emitter.charges.write_json(&extent);
    }
    let slot_words = (emitter.code.most_slots * SLOT_WORDS) as u64;
    let fallback =
        matches!(purpose, RulePurpose::Key | RulePurpose::Arguments | RulePurpose::Message);
    let scratch_words = (emitter.charges.heap + slot_words).linear();
    let scratch_words =
        scratch_words.or(fallback.then_some(FALLBACK_SCRATCH)).ok_or_else(|| {
            RuleError::new(&rule.span, "the rule builds a value that can grow faster than the call")
                .with_help(
                    "use what `map` gives at once, with `all`, `exists`, `sum`, `size` or `in`",
                )
        })?;
    Ok(Emitted {
        needs_extended: emitter.code.needs_extended,
        program: emitter.code.finish().ok_or_else(|| RuleError::too_complex(&rule.span))?,
        steps: emitter.charges.steps.linear(),
        scratch_words,
        needs_matcher: emitter.needs_matcher,
    })
}

#[derive(Default)]
pub(super) struct CodeWriter<'g> {
    pub(super) code: Assembler,
    /// What the code since the start of the innermost loop may use.
    pub(super) charges: RuleUsage,
    /// How many loops enclose the code being written.
    pub(super) level: usize,
    pub(super) variables: HashMap<Variable, (u8, SizeBound)>,
    /// The terms that were worked out before the loop that they stand in, and their slots.
    pub(super) hoisted: HashMap<*const Term<'g>, (u8, SizeBound)>,
    needs_matcher: bool,
}

impl<'g> CodeWriter<'g> {
    pub(super) fn push(&mut self, operation: impl Into<Op>, detail: u8, operand: Operand) {
        self.charges.steps += INSTRUCTION;
        self.code.push(operation.into(), detail, operand, None);
    }

    pub(super) fn jump(
        &mut self,
        operation: Control,
        detail: u8,
        operand: Operand,
        target: JumpTarget,
    ) {
        self.charges.steps += INSTRUCTION;
        self.code.push(operation.into(), detail, operand, Some(target));
    }

    /// Keeps `operand` in a new slot.
    pub(super) fn store(&mut self, operand: Operand) -> u8 {
        let slot = self.code.take_slots(1);
        self.push(Control::Store, slot, operand);
        slot
    }

    /// Leaves the value of `term` in the accumulator.
    pub(super) fn load(&mut self, term: &Term<'g>) -> SizeBound {
        let (operand, extent) = self.operand(term);
        if !operand.is_accumulator() {
            self.push(Control::Load, 0, operand);
        }
        extent
    }

    /// Whether `term` is an operand as it stands, with no code and no use of the accumulator.
    fn is_direct(&self, term: &Term<'g>) -> bool {
        match term.kind {
            _ if self.hoisted.contains_key(&ptr::from_ref(term)) => true,
            TermKind::Now | TermKind::Document(..) | TermKind::Variable(..) => true,
            TermKind::Member(_) => self.is_direct(&term.parts[0]),
            _ => term.is_constant(),
        }
    }

    /// Writes whatever code `term` needs, and gives the operand that then has its value. That is
    /// paid for here, so it must be used once.
    pub(super) fn operand(&mut self, term: &Term<'g>) -> (Operand, SizeBound) {
        if let Some((slot, extent)) = self.hoisted.get(&ptr::from_ref(term)) {
            return (Operand::slot(*slot), extent.clone());
        }
        match &term.kind {
            _ if term.is_constant() => {
                let (value, size) = self.code.constant(term);
                let count = (term.parts.len() as u64).into();
                (Operand::constant(value), SizeBound { size: size.into(), count })
            }
            TermKind::Now => (Operand::new(mode::CLOCK, 0), SizeBound::default()),
            TermKind::Variable(variable, _) => {
                let (slot, extent) = &self.variables[variable];
                (Operand::slot(*slot), limited(extent.clone(), &term.known))
            }
            TermKind::Document(..) | TermKind::Member(_) => {
                let (operand, extent) = self.path(term);
                self.charges.load(Measured(&term.known, &extent));
                let as_double = if term.known.is_double() { mode::AS_DOUBLE } else { 0 };
                (operand.with(as_double), extent)
            }
            _ => {
                let slots_in_use = self.code.slots_in_use;
                let extent = self.compute(term);
                self.code.slots_in_use = slots_in_use;
                (Operand::default(), extent)
            }
        }
    }

    /// An operand that leads to `term`, and that more names can be added to.
    fn path(&mut self, term: &Term<'g>) -> (Operand, SizeBound) {
        let (mut operand, extent) = match &term.kind {
            _ if self.hoisted.contains_key(&ptr::from_ref(term)) => self.operand(term),
            TermKind::Document(place, _) => {
                (Operand::new(mode::DOCUMENT, *place), SizeBound::of_size(UpperBound::size_at(0)))
            }
            TermKind::Member(MemberAccess { name, presence, .. }) => {
                let object = &term.parts[0];
                let (mut operand, extent) = self.path(object);
                self.charges.search(Measured(&object.known, &extent));
                operand.push_name(name);
                return match presence {
                    true => (operand.with(mode::PRESENCE), SizeBound::default()),
                    false => (operand, part_of(&extent, &term.known)),
                };
            }
            _ => self.operand(term),
        };
        operand.push_name(&label(term));
        (operand, extent)
    }

    /// Writes the code of a term that is not an operand, leaving its value in the accumulator.
    fn compute(&mut self, term: &Term<'g>) -> SizeBound {
        if let Some(extent) = self.comprehension(term) {
            return extent;
        }
        match (&term.kind, term.parts.as_slice()) {
            (TermKind::Unary(operation), [inner]) => {
                let (operand, extent) = self.operand(inner);
                self.push(*operation, 0, operand);
                // Without the feature, a duration in days or ISO 8601 would be refused.
                self.code.needs_extended |= *operation == Unary::Duration;
                self.charges.unary(*operation, Measured(&inner.known, &extent))
            }
            (TermKind::Binary(operation, detail), [left, right]) => {
                let (a, b) = self.pair(*operation, *detail, left, right);
                let (a, b) = (Measured(&left.known, &a), Measured(&right.known, &b));
                let mut extent = self.charges.binary(*operation, a, b, self.level + 1);
                if *operation == Binary::Index {
                    extent = part_of(a.1, &term.known);
                    self.charges.load(Measured(&term.known, &extent));
                }
                extent
            }
            (TermKind::Matches(pattern), [text]) => {
                let size = self.load(text).size;
                let (start, length) = self.code.intern(&pattern.program);
                self.push(
                    Binary::Search(SubstringPlace::Matches),
                    0,
                    Operand::constant(RuleValue::pooled_text(start, length)),
                );
                self.charges.steps += UpperBound::of(pattern.steps, &size) + OPERATION;
                self.charges.heap += UpperBound::of(Some(pattern.scratch_words), &size);
                self.needs_matcher |= pattern.needs_matcher;
                SizeBound::default()
            }
            (TermKind::Logic(logic), parts) => {
                let end = self.code.label();
                let so_far = self.store(Operand::constant(RuleValue::bool(*logic == Control::All)));
                for part in parts {
                    let (operand, _) = self.operand(part);
                    self.jump(*logic, so_far, operand, end);
                }
                self.code.place(end);
                SizeBound::default()
            }
            (TermKind::Choice, [condition, then, otherwise]) => {
                let (second, end) = (self.code.label(), self.code.label());
                self.branch(condition, second, end);
                let a = self.load(then);
                self.jump(Control::Jump, 0, Operand::default(), end);
                self.code.place(second);
                let b = self.load(otherwise);
                self.code.place(end);
                SizeBound { size: a.size.max(&b.size), count: a.count.max(&b.count) }
            }
            (TermKind::Function(function), [receiver, arguments @ ..]) => {
                let (first, mut extents) = (self.code.take_slots(arguments.len()), Vec::new());
                for (index, argument) in arguments.iter().enumerate() {
                    let (operand, extent) = self.operand(argument);
                    self.push(Control::Store, first.wrapping_add(index as u8), operand);
                    extents.push(extent);
                }
                let (operand, extent) = self.operand(receiver);
                self.push(*function, first, operand);
                extents.insert(0, extent);
                let parts = term.parts.iter().zip(&extents);
                let parts: Vec<_> =
                    parts.map(|(part, extent)| Measured(&part.known, extent)).collect();
                self.charges.call(*function, &parts, &term.known, self.level + 1)
            }
            (TermKind::OrElse, [optional, otherwise]) => {
                let (end, (operand, a)) = (self.code.label(), self.operand(optional));
                self.jump(Control::IfPresent, 0, operand, end);
                let b = self.load(otherwise);
                self.code.place(end);
                SizeBound { size: a.size.max(&b.size), count: a.count.max(&b.count) }
            }
            (TermKind::Let(variable), [value, body]) => {
                let (operand, extent) = self.operand(value);
                let slot = self.store(operand);
                self.variables.insert(*variable, (slot, extent));
                self.load(body)
            }
            (kind, items) => {
                let list = self.store(Operand::constant(RuleValue::EMPTY_LIST));
                let mut size = UpperBound::default();
                for item in items {
                    let (operand, extent) = self.operand(item);
                    self.append(list, operand);
                    size += extent.size + 2;
                }
                if matches!(kind, TermKind::MapLiteral) {
                    self.push(Function::ToMap, 0, Operand::slot(list));
                    self.charges.steps += OPERATION;
                } else {
                    self.push(Control::Load, 0, Operand::slot(list));
                }
                SizeBound { size, count: (items.len() as u64).into() }
            }
        }
    }

    /// Applies a binary operation, with a slot only if both sides need code.
    fn pair(
        &mut self,
        operation: Binary,
        detail: u8,
        left: &Term<'g>,
        right: &Term<'g>,
    ) -> (SizeBound, SizeBound) {
        if self.is_direct(right) {
            let a = self.load(left);
            let (operand, b) = self.operand(right);
            self.push(operation, detail, operand);
            return (a, b);
        }
        let (mut operand, a) = self.operand(left);
        if !self.is_direct(left) {
            operand = Operand::slot(self.store(operand));
        }
        let b = self.load(right);
        self.push(operation, detail, operand.with(mode::SWAPPED));
        (a, b)
    }

    /// Goes on if `condition` is true. If it is no bool, the accumulator holds the error.
    pub(super) fn branch(
        &mut self,
        condition: &Term<'g>,
        if_false: JumpTarget,
        if_error: JumpTarget,
    ) {
        let (operand, _) = self.operand(condition);
        self.jump(Control::Test, 0, operand, if_error);
        self.jump(Control::Unless, 0, Operand::default(), if_false);
    }

    pub(super) fn append(&mut self, list: u8, item: Operand) {
        self.push(Control::Append, list, item);
        self.charges.heap += CELL_WORDS as u64;
    }
}

/// What a message calls the value that a path starts from.
fn label(term: &Term<'_>) -> String {
    match (&term.kind, term.known.places.as_slice()) {
        (_, [place]) if !term.known.schemaless => display_path(&place.path),
        (TermKind::Document(_, name) | TermKind::Variable(_, name), _) => name.clone(),
        (TermKind::Member(member), _) => format!("{}.{}", label(&term.parts[0]), member.name),
        _ => String::new(),
    }
}
