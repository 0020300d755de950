//! Lays out a program: instructions with their jumps, slots, and the pool of constants.

use argwall_core::rule::RuleValue;
use argwall_core::rule::code::{Control, HEAD, Op, head, mode};
use foldhash::HashMap;

use super::parse::Literal;
use super::term::{Term, TermKind, is_spelt};

/// Where an instruction finds its operand. The default is the accumulator.
#[derive(Clone, Default)]
pub(super) struct Operand {
    mode: u8,
    base: u8,
    payload: Vec<u8>,
}

impl Operand {
    pub(super) fn new(source: u8, base: u8) -> Self {
        Self { mode: source, base, payload: Vec::new() }
    }

    pub(super) fn slot(slot: u8) -> Self {
        Self::new(mode::SLOT, slot)
    }

    pub(super) fn constant(value: RuleValue) -> Self {
        Self { mode: mode::CONSTANT, base: 0, payload: value.to_bytes().into() }
    }

    pub(super) fn with(self, flags: u8) -> Self {
        Self { mode: self.mode | flags, ..self }
    }

    /// Adds a name to the path. The first is only a label.
    pub(super) fn push_name(&mut self, name: &str) {
        self.payload.extend(name_bytes(name.as_bytes()));
    }

    pub(super) fn has_path(&self) -> bool {
        !self.payload.is_empty()
    }

    pub(super) fn is_accumulator(&self) -> bool {
        self.mode == mode::ACCUMULATOR && !self.has_path()
    }
}

/// A name as a program holds it. [`Assembler::finish`] fails for one that is too long.
pub(super) fn name_bytes(name: &[u8]) -> Vec<u8> {
    [&(name.len() as u16).to_le_bytes(), name].concat()
}

/// A place in the code that jumps go to.
#[derive(Clone, Copy)]
pub(super) struct JumpTarget(usize);

struct PendingInstruction {
    op: Op,
    detail: u8,
    operand: Operand,
    target: Option<JumpTarget>,
}

#[derive(Default)]
pub(super) struct Assembler {
    lines: Vec<PendingInstruction>,
    code_length: usize,
    labels: Vec<usize>,
    pool: Vec<u8>,
    /// Where each run of bytes in the pool starts, so that a constant lies there once.
    interned: HashMap<Vec<u8>, u32>,
    pub(super) needs_extended: bool,
    /// Slots are taken and given back in the order of a stack.
    pub(super) slots_in_use: usize,
    pub(super) most_slots: usize,
}

impl Assembler {
    pub(super) fn push(
        &mut self,
        op: Op,
        detail: u8,
        operand: Operand,
        target: Option<JumpTarget>,
    ) {
        self.needs_extended |=
            matches!(op, Op::Function(_) | Op::Control(Control::NextEntry | Control::IfPresent));
        self.code_length += HEAD + operand.payload.len();
        self.lines.push(PendingInstruction { op, detail, operand, target });
    }

    pub(super) fn label(&mut self) -> JumpTarget {
        self.labels.push(0);
        JumpTarget(self.labels.len() - 1)
    }

    /// Puts `label` before the next instruction.
    pub(super) fn place(&mut self, label: JumpTarget) {
        self.labels[label.0] = self.code_length;
    }

    /// The first of `count` slots. If there are too many to name, [`Self::finish`] fails.
    pub(super) fn take_slots(&mut self, count: usize) -> u8 {
        self.slots_in_use += count;
        self.most_slots = self.most_slots.max(self.slots_in_use);
        (self.slots_in_use - count) as u8
    }

    /// Adds `bytes` to the pool, and gives their start and length.
    pub(super) fn intern(&mut self, bytes: &[u8]) -> (u32, u32) {
        let start = *self.interned.entry(bytes.to_vec()).or_insert_with(|| {
            self.pool.extend(bytes);
            (self.pool.len() - bytes.len()) as u32
        });
        (start, bytes.len() as u32)
    }

    /// The value of a term that is constant, and its size.
    pub(super) fn constant(&mut self, term: &Term<'_>) -> (RuleValue, u64) {
        let mut pooled = |text: &str, value: fn(u32, u32) -> RuleValue| {
            let (start, length) = self.intern(text.as_bytes());
            (value(start, length), length.into())
        };
        match &term.kind {
            TermKind::Encoded(value) => (*value, 0),
            TermKind::Bytes(bytes) => {
                let (start, length) = self.intern(bytes);
                (RuleValue::pooled_text(start, length), length.into())
            }
            TermKind::Literal(Literal::Null) => (RuleValue::NULL, 0),
            TermKind::Literal(Literal::Bool(truth)) => (RuleValue::bool(*truth), 0),
            TermKind::Literal(Literal::Int(int)) => (RuleValue::int(*int), 0),
            TermKind::Literal(Literal::Double(number)) if is_spelt(*number) => {
                pooled(&format!("{number:e}"), RuleValue::pooled_decimal)
            }
            TermKind::Literal(Literal::Double(number)) => (RuleValue::double(*number), 0),
            TermKind::Literal(Literal::Text(text)) => pooled(text, RuleValue::pooled_text),
            _ => {
                let items: Vec<_> = term.parts.iter().map(|item| self.constant(item)).collect();
                let bytes: Vec<u8> = items.iter().flat_map(|(item, _)| item.to_bytes()).collect();
                let (start, count) = (self.intern(&bytes).0, items.len() as u32);
                let is_map = matches!(term.kind, TermKind::MapLiteral);
                self.needs_extended |= is_map;
                let container = match is_map {
                    true => RuleValue::pooled_map(start, count / 2),
                    false => RuleValue::pooled_list(start, count),
                };
                (container, items.iter().map(|(_, size)| size + 2).sum())
            }
        }
    }

    /// The program, unless it has too much code or too many slots.
    pub(super) fn finish(self) -> Option<Vec<u8>> {
        let (code_length, slots) =
            (u16::try_from(self.code_length).ok()?, u8::try_from(self.most_slots).ok()?);
        let mut program = [code_length.to_le_bytes(), u16::from(slots).to_le_bytes()].concat();
        for PendingInstruction { op, detail, operand: Operand { mode, base, payload }, target } in
            self.lines
        {
            let jump = target.map_or(0, |label| self.labels[label.0] as u16);
            program.extend(head(op, mode, base, detail, jump, payload.len() as u16));
            program.extend(payload);
        }
        program.extend(self.pool);
        Some(program)
    }
}
