//! Writes the steps of one slot. Their words are copied from the evaluator's nodes, so that the two
//! cannot differ.

use argwall_core::Code;
use argwall_core::image::decoding::{
    self, DecodeAction, DecodeStep, IN_DOUBT, Inside, SHORT, turn,
};
use argwall_core::image::layout::{Assertion, Keyword, NameEntry, NodeHead, Ref, U64};
use bytemuck::{Contiguous, cast_slice, from_bytes};

use super::coverage::AppliedSchema;
use super::needs::Needs;
use super::numbers::scaled;
use crate::emit::facts::{listed, type_of};
use crate::emit::nodes::{Nodes, unquote};
use crate::emit::writer::ImageWriter;
use crate::schema::{NodeId, RangeEnd, Types};

/// Fails with a name that is too long to be packed.
pub(super) type Packing<T> = Result<T, String>;

/// `types`, but only for a value that is [`IN_DOUBT`].
pub(super) fn in_doubt(types: Types) -> Types {
    Types(types.0 | IN_DOUBT)
}

pub(super) struct StepList<'a, 'n> {
    pub(super) nodes: &'a mut Nodes<'n>,
    pub(super) writer: &'a mut ImageWriter,
    pub(super) needs: &'a mut Needs,
    /// The slot's, and those of its items.
    pub(super) decimals: u8,
    pub(super) item_decimals: u8,
    /// The packed names of an object's members.
    pub(super) members: Ref,
    steps: Vec<DecodeStep>,
    /// What the next test fails with, and what the last did.
    words: DecodeStep,
    last_words: Option<DecodeStep>,
    /// The types that the steps so far refuse, and the last strings that they list.
    pub(super) refused: Types,
    pub(super) strings: Option<Ref>,
}

/// The types of value that a keyword is about.
fn types_of(code: Code) -> Types {
    match code {
        Code::MinLength | Code::MaxLength | Code::MaxBytes | Code::Format | Code::Pattern => {
            Types::STRING
        }
        Code::MinItems | Code::MaxItems => Types::ARRAY,
        Code::UniqueItems => in_doubt(Types::ARRAY),
        _ => Types::NUMBER,
    }
}

const LONG_NUMBER: &str = "an integer with no bounds, or a number of over 29 bits";

/// The [`decoding::Bound::orders`].
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;

fn bound(number: i128, orders: u8) -> decoding::Bound {
    let size = U64::new(number.unsigned_abs() as u64);
    decoding::Bound { size, is_negative: (number < 0).into(), orders }
}

/// A count as an operand. No text or array on a device comes near the largest.
pub(super) fn count(count: u64) -> Ref {
    Ref::new(count.min(i32::MAX as u64) as u32)
}

impl<'a, 'n> StepList<'a, 'n> {
    pub(super) fn new(
        nodes: &'a mut Nodes<'n>,
        writer: &'a mut ImageWriter,
        needs: &'a mut Needs,
        decimals: u8,
    ) -> Self {
        Self {
            nodes,
            writer,
            needs,
            decimals,
            item_decimals: 0,
            members: Ref::NONE,
            steps: Vec::new(),
            words: DecodeStep::default(),
            last_words: None,
            refused: Types::NONE,
            strings: None,
        }
    }

    pub(super) fn finish(self, inside: Option<Inside>) -> Ref {
        match inside {
            Some(inside) => self.writer.list_after(inside, &self.steps),
            None => self.writer.list(&self.steps),
        }
    }

    /// Sets the words and the turn of the tests that follow. `action` is one that describes.
    pub(super) fn describe(&mut self, action: DecodeAction, turn: u8, words: Ref) {
        self.words = DecodeStep { types: 0, action: action as u8, code: turn, operand: words };
    }

    pub(super) fn test(&mut self, action: DecodeAction, code: Code, types: Types, operand: Ref) {
        if self.last_words.replace(self.words) != Some(self.words) {
            self.steps.push(self.words);
        }
        self.steps.push(DecodeStep {
            types: types.0,
            action: action as u8,
            code: code as u8,
            operand,
        });
    }

    /// Adds a step that cannot fail.
    pub(super) fn act(&mut self, action: DecodeAction, types: Types, operand: Ref) {
        self.steps.push(DecodeStep { types: types.0, action: action as u8, code: 0, operand });
    }

    /// Refuses `types`, with the words that have been set.
    pub(super) fn refuse(&mut self, types: Types) {
        if types != Types::NONE {
            self.steps.push(DecodeStep { types: types.0, ..self.words });
            (self.last_words, self.refused) = (Some(self.words), self.refused | types);
        }
    }

    /// Holds a number to the scaled `number`, as the keyword `limit` does.
    pub(super) fn limit(&mut self, limit: Assertion, (code, types): (Code, Types), number: i128) {
        let (action, orders, inward) = match limit {
            Assertion::Minimum => (DecodeAction::AtLeast, EQUAL | GREATER, 0),
            Assertion::ExclusiveMinimum => (DecodeAction::AtLeast, GREATER, 1),
            Assertion::Maximum => (DecodeAction::AtMost, LESS | EQUAL, 0),
            _ => (DecodeAction::AtMost, LESS, -1),
        };
        let (action, operand) = if number.unsigned_abs() < SHORT.into() {
            let doubled = decoding::doubled(number.unsigned_abs() as u32, true, number < 0);
            (action, Ref::new((doubled + inward) as u32))
        } else {
            self.needs.add("long-numbers", LONG_NUMBER);
            (DecodeAction::Within, self.writer.list(&[bound(number, orders)]))
        };
        self.test(action, code, types, operand);
    }

    /// A text of the nodes' image, in this one.
    fn copy_words(&mut self, at: Ref) -> Ref {
        if !at.is_some() {
            return Ref::NONE;
        }
        self.writer.expects(&String::from_utf8_lossy(self.nodes.writer.blob(at)))
    }

    /// A node's head, and what it expects.
    fn head(&mut self, id: NodeId) -> (NodeHead, Ref) {
        let at = self.nodes.at(id);
        let head = *from_bytes::<NodeHead>(&self.nodes.writer.blob(at)[..size_of::<NodeHead>()]);
        (head, self.copy_words(head.expects))
    }

    /// Requires the top-level member that the policy adds.
    pub(super) fn require_added(&mut self, name: &str, node: NodeId) {
        let (name, words) =
            (self.writer.name_within(self.members, name.as_bytes()), self.head(node).1);
        self.describe(DecodeAction::Describe, turn::ADDED_MEMBERS, words);
        self.test(DecodeAction::HasMember, Code::Required, in_doubt(Types::OBJECT), name);
    }

    /// The schema of that member.
    pub(super) fn add_added(&mut self, node: NodeId) -> Packing<()> {
        let turn = turn::ADDED_MEMBERS;
        self.add_schema(&AppliedSchema { outer: node, inner: node, skips_null: false, turn })
    }

    pub(super) fn add_schema(&mut self, applied: &AppliedSchema) -> Packing<()> {
        let turn = applied.turn;
        let describe = if turn == turn::ADDED_MEMBERS {
            DecodeAction::DescribeIfSound
        } else {
            DecodeAction::Describe
        };
        let (head, words) = self.head(applied.outer);
        self.describe(describe, turn, words);
        // A type that only a list of values leaves out is a problem of its own, with the same words.
        let first = self.nodes.assertions[applied.outer.0].first();
        let is_listed = first.is_some_and(|first| first.code <= Assertion::Enum as u8);
        let unlisted = if is_listed { head.types & !head.admits } else { 0 };
        self.refuse(Types(Types::ANY.0 & !head.admits & !unlisted));
        self.refuse(Types(unlisted));
        for Keyword { code, operand } in self.nodes.assertions[applied.inner.0].clone() {
            match Assertion::from_integer(code).expect("the nodes hold only assertions") {
                Assertion::Defaults => {}
                Assertion::Required | Assertion::DependentRequired => self.require(operand, turn),
                assertion => {
                    let words = self.head(applied.inner).1;
                    self.describe(describe, turn, words);
                    self.add_keyword(applied, assertion, operand)?;
                }
            }
        }
        Ok(())
    }

    /// `table` has the words of each member, in the nodes' image.
    fn require(&mut self, table: Ref, turn: u8) {
        let table = self.nodes.writer.blob(table).to_vec();
        let count = u32::from_le_bytes(*from_bytes(&table[..4])) as usize;
        for entry in cast_slice::<_, NameEntry>(&table[4..][..count * size_of::<NameEntry>()]) {
            let name = self.writer.name_within(self.members, self.nodes.writer.blob(entry.name));
            let words = self.copy_words(entry.operand);
            self.describe(DecodeAction::Describe, turn, words);
            self.test(DecodeAction::HasMember, Code::Required, in_doubt(Types::OBJECT), name);
        }
    }

    fn add_keyword(
        &mut self,
        applied: &AppliedSchema,
        assertion: Assertion,
        operand: Ref,
    ) -> Packing<()> {
        let code = Code::of(assertion);
        let blob = |this: &Self| this.nodes.writer.blob(operand).to_vec();
        let number = |this: &Self| scaled(&String::from_utf8_lossy(&blob(this)), this.decimals);
        let size = count(operand.get().into());
        let (action, operand) = match assertion {
            Assertion::Const | Assertion::Enum => {
                let values = listed(&self.nodes.prepared.graph[applied.inner]).unwrap_or_default();
                return self.list_values(values, code);
            }
            Assertion::MultipleOf => {
                // The bounds come first, and a scalar that has failed them is tested no further.
                let node = &self.nodes.prepared.graph[applied.inner];
                let is_short = |bound: &Option<RangeEnd>| {
                    bound.as_ref().is_some_and(|bound| self.is_short(&bound.number))
                };
                if is_short(&node.minimum) && is_short(&node.maximum) && number(self) < SHORT.into()
                {
                    self.needs.add("multiples", "`multipleOf`");
                    (DecodeAction::MultipleOf, Ref::new(2 * number(self) as u32))
                } else {
                    self.needs.add("long-numbers", "`multipleOf` with no bounds");
                    (DecodeAction::LongMultipleOf, Ref::new(number(self) as u32))
                }
            }
            Assertion::Format | Assertion::Pattern => {
                let program = blob(self);
                self.needs.add_for(assertion, &program);
                let action =
                    if code == Code::Format { DecodeAction::Format } else { DecodeAction::Pattern };
                (action, self.writer.joined(&[&program]))
            }
            // A string has a character if it has a byte.
            Assertion::MinLength if size.get() > 1 => (DecodeAction::FewestCharacters, size),
            Assertion::MinLength | Assertion::MinItems => (DecodeAction::AtLeast, size),
            Assertion::MaxLength => (DecodeAction::MostCharacters, size),
            Assertion::MaxBytes => (DecodeAction::FitsBytes, size),
            Assertion::MaxItems => (DecodeAction::AtMost, size),
            Assertion::UniqueItems => {
                self.needs.add("unique-items", "`uniqueItems`");
                (DecodeAction::Distinct, Ref::new(self.item_decimals.into()))
            }
            Assertion::Minimum
            | Assertion::ExclusiveMinimum
            | Assertion::Maximum
            | Assertion::ExclusiveMaximum => {
                self.limit(assertion, (code, Types::NUMBER), number(self));
                return Ok(());
            }
            _ => unreachable!("the evaluator checks a schema that has {assertion:?}"),
        };
        self.test(action, code, types_of(code), operand);
        Ok(())
    }

    fn is_short(&self, number: &str) -> bool {
        scaled(number, self.decimals).unsigned_abs() < SHORT.into()
    }

    /// The `values` that are not null have one type, and the others have been refused.
    fn list_values(&mut self, values: &[String], code: Code) -> Packing<()> {
        let mut strings: Vec<String> = Vec::new();
        for text in values.iter().filter_map(|json| unquote(json)) {
            strings.extend((!strings.contains(&text)).then_some(text));
        }
        if !strings.is_empty() {
            let list = self
                .writer
                .packed(&strings.iter().map(|text| (text.as_str(), ())).collect::<Vec<_>>())?;
            self.strings = Some(list);
            self.test(DecodeAction::ListedText, code, Types::STRING, list);
        }
        let numbers = || values.iter().filter(|json| type_of(json) == Types::NUMBER);
        let scaled: Vec<i128> = numbers().map(|json| scaled(json, self.decimals)).collect();
        if !numbers().all(|json| self.is_short(json)) {
            self.needs.add("long-numbers", LONG_NUMBER);
            let list = self
                .writer
                .list(&scaled.iter().map(|&number| bound(number, EQUAL)).collect::<Vec<_>>());
            self.test(DecodeAction::Within, code, Types::NUMBER, list);
        } else if !scaled.is_empty() {
            let doubled: Vec<_> =
                scaled.iter().map(|&number| (2 * number as i32).to_le_bytes()).collect();
            let list = self.writer.list(&doubled);
            self.test(DecodeAction::ListedNumber, code, Types::NUMBER, list);
        }
        match ["false", "true"].map(|word| values.iter().any(|json| json == word)) {
            [true, false] => self.test(DecodeAction::AtMost, code, Types::BOOLEAN, Ref::new(0)),
            [false, true] => self.test(DecodeAction::AtLeast, code, Types::BOOLEAN, Ref::new(1)),
            _ => {}
        }
        Ok(())
    }
}
