//! The faults found in a call, kept as small records until a message is wanted.

use bytemuck::{Contiguous, Pod, Zeroable};

use crate::image::layout::{Assertion, Ref, types};
use crate::json::{Json, Padding, TokenId, lex, mark};
use crate::{Budget, Limit, steps};

/// How many distinct problems are kept. About as many lines fill a message.
pub const MAX_PROBLEMS: usize = 24;

/// The bit of a group whose options must not be combined.
pub(crate) const EXCLUSIVE_GROUP: u8 = 0x80;

macro_rules! codes {
    ($($variant:ident $name:literal)*) => {
        /// What kind of fault a problem is. Schema faults bear their keyword's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
        #[repr(u8)]
        pub enum Code { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl Code {
            /// The stable name that verdicts and events use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

// The first codes follow `Assertion`.
codes! {
    Const "const" Enum "enum" Minimum "minimum" ExclusiveMinimum "exclusiveMinimum"
    Maximum "maximum" ExclusiveMaximum "exclusiveMaximum" MultipleOf "multipleOf"
    MinLength "minLength" MaxLength "maxLength" MaxBytes "maxBytes" Format "format" Pattern "pattern"
    MinItems "minItems" MaxItems "maxItems" UniqueItems "uniqueItems"
    MinProperties "minProperties" MaxProperties "maxProperties" Required "required"
    DependentRequired "dependentRequired"
    Type "type" Forbidden "forbidden" AdditionalProperties "additionalProperties"
    UnevaluatedProperties "unevaluatedProperties" UnknownField "unknownField"
    PropertyNames "propertyNames" Contains "contains" AnyOf "anyOf" OneOf "oneOf" Not "not"
    Path "path" Url "url" Email "email" SafeAs "safeAs" Ambiguous "ambiguous" Rule "rule" RuleError "ruleError"
    NotFound "notFound" Unreadable "unreadable"
}

impl Code {
    #[doc(hidden)]
    pub fn of(assertion: Assertion) -> Self {
        Self::from_integer(assertion as u8).unwrap_or(Self::Type)
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ProblemRecord {
    pub(crate) code: u8,
    /// Problems that are alternatives to one another share a nonzero group. Mending all those of
    /// one option is enough.
    pub(crate) group: u8,
    pub(crate) option: u8,
    /// Nonzero for an alternative inside an alternative, which the message leaves out.
    pub(crate) hidden: u8,
    /// The value at fault; for a missing member, its object.
    pub(crate) value: TokenId,
    padding: Padding,
    /// What is wanted, in words.
    pub(crate) expects: Ref,
    /// Depends on the code: a missing name, a name table, an item's index, a reason.
    pub(crate) detail: Ref,
    /// The condition under which it applies, in words; for a rule, its index.
    pub(crate) context: Ref,
    /// How many items have this same fault.
    pub(crate) count: u32,
}

impl ProblemRecord {
    pub(crate) fn new(code: Code, value: TokenId, expects: Ref) -> Self {
        Self { code: code as u8, value, expects, count: 1, ..Self::zeroed() }
    }

    pub(crate) fn with(self, detail: Ref) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn when(self, context: Ref) -> Self {
        Self { context, ..self }
    }

    pub(crate) fn code(&self) -> Code {
        Code::from_integer(self.code).unwrap_or(Code::Type)
    }

    /// Whether `new` is the same problem, on the same value or on another item, which it counts.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn absorb(&mut self, new: &Self, json: &Json<'_>) -> bool {
        let is_alike = self.code == new.code
            && self.expects.get() == new.expects.get()
            && self.detail.get() == new.detail.get()
            && (!crate::linked::POLICY || self.context.get() == new.context.get());
        if !is_alike || self.value == new.value {
            return is_alike;
        }
        let is_folded = same_place(json, self.value, new.value);
        self.count = self.count.saturating_add(is_folded.into());
        is_folded
    }

    /// Whether its code is one of those from `first` to `last`.
    #[inline(always)]
    pub(crate) fn is(&self, first: Code, last: Code) -> bool {
        (first as u8..=last as u8).contains(&self.code)
    }

    #[inline(always)]
    pub(crate) fn is_unknown_field(&self) -> bool {
        self.is(Code::AdditionalProperties, Code::UnknownField)
    }

    #[inline(always)]
    pub(crate) fn is_missing_field(&self) -> bool {
        self.is(Code::Required, Code::DependentRequired)
    }
}

/// The problems of one call.
pub(crate) struct Problems<'a> {
    pub(crate) records: &'a mut [ProblemRecord],
    pub(crate) len: usize,
    /// Problems for which there was no room.
    pub(crate) more: u32,
}

impl Problems<'_> {
    pub(crate) fn clear(&mut self) {
        (self.len, self.more) = (0, 0);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0 && self.more == 0
    }

    /// Makes `record` the one problem. Unlike `add`, this cannot fail.
    #[cfg(feature = "rules")]
    pub(crate) fn only(&mut self, record: ProblemRecord) {
        self.records.iter_mut().take(1).for_each(|slot| *slot = record);
        (self.len, self.more) = (1, 0);
    }

    pub(crate) fn all(&mut self) -> &mut [ProblemRecord] {
        self.records.get_mut(..self.len).unwrap_or_default()
    }

    /// Records `new`, unless it repeats a known problem on the same value or on another item.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn add(
        &mut self,
        new: ProblemRecord,
        json: &Json<'_>,
        budget: &mut Budget,
    ) -> Result<(), Limit> {
        budget.spend(steps::PROBLEM)?;
        self.add_unpaid(&new, json, true);
        Ok(())
    }

    /// [`add`](Self::add), for a pass that is linear and so has no budget. Unless the list
    /// `may_grow`, a new problem is only counted. Says whether it has grown.
    #[inline]
    pub(crate) fn add_unpaid(
        &mut self,
        new: &ProblemRecord,
        json: &Json<'_>,
        may_grow: bool,
    ) -> bool {
        // Once the list is full, comparing with its last entry alone keeps a flood cheap.
        let mut position = if self.more > 0 { self.len.saturating_sub(1) } else { 0 };
        while let Some(known) = self.records.get_mut(position) {
            if position == self.len {
                if !may_grow {
                    break;
                }
                *known = *new;
                self.len += 1;
                return true;
            }
            if known.absorb(new, json) {
                return false;
            }
            position += 1;
        }
        self.more = self.more.saturating_add(1);
        false
    }
}

/// The marks of a string that stands where only the types `admitted` are.
#[inline]
pub(crate) fn wanted_marks(admitted: u8) -> u32 {
    let bit = |types: u8, marks: u32| if admitted & types != 0 { marks } else { 0 };
    bit(types::ARRAY, mark::WANTS_ARRAY)
        | bit(types::OBJECT, mark::WANTS_OBJECT)
        | bit(types::INTEGER, mark::WANTS_NUMBER)
        | bit(types::BOOLEAN, mark::WANTS_BOOLEAN)
}

/// How far up two paths are compared. Values that part further up get a line each.
const FOLDED_LEVELS: usize = 6;

/// Whether two paths differ only in their array indices.
fn same_place(json: &Json<'_>, mut a: TokenId, mut b: TokenId) -> bool {
    for _ in 0..FOLDED_LEVELS {
        let (left, right) = (json.token(a), json.token(b));
        if left.key_len > 64
            || (left.flags ^ right.flags) & mark::MEMBER != 0
            || !lex::same_bytes(json.key(left), json.key(right))
        {
            break;
        }
        (a, b) = (left.parent, right.parent);
        if a == b {
            return true;
        }
    }
    false
}
