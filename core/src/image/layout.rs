//! The records of an image, shared by the compiler that writes them and the core that reads them.
//!
//! Every record is little-endian with an alignment of one, so an image can lie anywhere. A
//! [`Ref`] is an offset from the image's start, and leads to a record or to a *blob*: a length (one
//! byte, or `0xFF` and four) and that many bytes. Texts, programs and lists are blobs.

#![allow(missing_docs, reason = "plain fields are named for what they hold")]

use bytemuck::{Contiguous, Pod, Zeroable};

pub const MAGIC: [u8; 4] = *b"AWAL";
pub const VERSION: u8 = 5;
/// The first byte of a blob whose length follows in four bytes.
pub const LONG_BLOB: u8 = 0xFF;

/// The most rates that one tool may have, for a caller and again for a session.
pub const MOST_RATES: usize = 4;

/// The most lookups that one tool may have.
pub const MOST_LOOKUPS: usize = 8;

/// The most budgets that one tool spends from, and the most marks of a policy.
pub const MOST_SPENDS: usize = 8;
pub const MOST_MARKS: usize = 32;
/// The most bytes of a rule's message.
pub const LONGEST_RULE_MESSAGE: usize = 400;
/// What the arena keeps of one: its length, and a character more, so that it is seen to be cut.
pub const KEPT_MESSAGE_BYTES: usize = 2 + LONGEST_RULE_MESSAGE + 4;
/// The most rules of one tool that are only observed.
pub const MOST_OBSERVED_RULES: usize = 64;

/// The index of a [`Segment`] that selects every child, or every item of an array.
pub const ANY_CHILD: u32 = u32::MAX;
pub const ANY_ITEM: u32 = u32::MAX - 1;
/// The index of a path's only [`Segment`], whose name leads to a list of [`PathState`].
pub const RECURSIVE_PATH: u32 = u32::MAX - 2;

macro_rules! records {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name { $($(#[$doc])* pub $field: $kind,)* }
    )*};
}

pub(super) use records;

macro_rules! integers {
    ($($(#[$meta:meta])* $name:ident($native:ty, $bytes:literal);)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name([u8; $bytes]);

        impl $name {
            #[inline(always)]
            pub const fn new(value: $native) -> Self {
                Self(value.to_le_bytes())
            }

            #[inline(always)]
            pub const fn get(self) -> $native {
                <$native>::from_le_bytes(self.0)
            }
        }
    )*};
}

integers! {
    U16(u16, 2);
    U32(u32, 4);
    U64(u64, 8);
    I64(i64, 8);
    /// An offset into the image.
    Ref(u32, 4);
}

impl Ref {
    /// No record. As a blob it is empty.
    pub const NONE: Self = Self::new(0);

    #[inline(always)]
    pub const fn is_some(self) -> bool {
        self.get() != 0
    }
}

/// The parts of the core that an image may need, as in [`Header::features`].
pub mod feature {
    pub const MATCHER: u8 = 1;
    pub const GUARDS: u8 = 2;
    pub const RULES: u8 = 4;
    pub const STATE: u8 = 8;
    pub const FORMATS: u8 = 16;
    /// The only one that a core may lack: it then refuses what it would have repaired.
    pub const URL_REPAIR: u8 = 32;
    pub const RECURSIVE_GUARDS: u8 = 64;
    pub const EXTENDED_RULES: u8 = 128;
}

/// In the text that says what a value must be, three bytes can stand for a run of bytes near the
/// start of the image: five ones, which start no UTF-8, then 13 bits of start and 6 of length. That
/// run may hold quotations too, of runs that hold none. The text's last byte is always its own.
pub mod quotation {
    pub const LAST_START: usize = (1 << 13) - 1;
    pub const LONGEST: usize = (1 << 6) - 1;

    pub fn write(start: usize, length: usize) -> [u8; 3] {
        [0xF8 | (start >> 10) as u8, (start >> 2) as u8, (start << 6 | length) as u8]
    }

    /// The bytes that `text` starts by quoting, and the rest of it.
    #[inline(always)]
    pub fn split(text: &[u8]) -> Option<(core::ops::Range<usize>, &[u8])> {
        let [high @ 0xF8..=0xFF, middle, low, rest @ ..] = text else { return None };
        let bits = u32::from_be_bytes([0, high & 7, *middle, *low]) as usize;
        Some((bits >> 6..(bits >> 6) + (bits & LONGEST), rest))
    }
}

/// Sets of JSON types. Whole numbers and the other numbers are separate members.
pub mod types {
    pub const NULL: u8 = 1;
    pub const BOOLEAN: u8 = 2;
    pub const INTEGER: u8 = 4;
    pub const STRING: u8 = 8;
    pub const ARRAY: u8 = 16;
    pub const OBJECT: u8 = 32;
    pub const FRACTION: u8 = 64;
    pub const ANY: u8 = 127;
}

/// Sets of repairs.
pub mod repair {
    pub const CONTAINERS: u8 = 1;
    pub const NUMBERS: u8 = 2;
    pub const BOOLEANS: u8 = 4;
    pub const NULLS: u8 = 8;
    pub const EMPTY_STRINGS: u8 = 16;
    pub const URLS: u8 = 32;
}

/// The bits of [`ToolRecord::flags`].
pub mod tool_flag {
    /// The value is a call's arguments, so `null` means `{}`.
    pub const ARGUMENTS: u16 = 1;
    /// Undeclared fields are refused, unless a field says otherwise.
    pub const CLOSED: u16 = 1 << 1;
    /// `8.0` is forwarded as `8` where an integer is wanted.
    pub const PLAIN_INTEGERS: u16 = 1 << 2;
    /// Values are compared with one another, or with containers in the schema.
    pub const COMPARES: u16 = 1 << 3;
    /// No value is ever echoed.
    pub const ALL_SECRET: u16 = 1 << 4;
    /// The tool is not listed, and every call is denied.
    pub const BLOCKED: u16 = 1 << 5;
    /// The schema did not compile.
    pub const UNAVAILABLE: u16 = 1 << 6;
    pub const FILL_DEFAULTS: u16 = 1 << 7;
    /// Invalid calls will be let through, so authorization cannot skip them.
    pub const AUDIT: u16 = 1 << 8;
    /// Something after the schema reads the arguments, so even a valid call needs its tape.
    pub const READS_ARGUMENTS: u16 = 1 << 9;
    /// A rule reads `now`.
    pub const READS_CLOCK: u16 = 1 << 10;
    /// The tool's model fills in its defaults, so a path guard forwards none.
    pub const HAS_MODEL: u16 = 1 << 11;
    /// Calls are checked and logged, and forwarded as sent. With `AUDIT`, some rule is enforced.
    pub const OBSERVE: u16 = 1 << 14;
    /// An exception's text may reach the client.
    pub const SHOWS_ERRORS: u16 = 1 << 15;
}

/// The bits of [`NodeHead::flags`].
pub mod node_flag {
    /// The node stands in for the one at `expects`; it is how a cycle closes.
    pub const FORWARD: u8 = 1;
    /// Results are remembered for each value.
    pub const REMEMBERED: u8 = 2;
    /// It declares properties, which closes an object that nothing opens.
    pub const CLOSES: u8 = 4;
    /// It says what undeclared members may be.
    pub const OPENS: u8 = 8;
    /// It admits nothing because its schema could not be read.
    pub const UNREADABLE: u8 = 16;
}

/// What a node asks of a value by itself. The operand is a count, or leads to what is named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum Assertion {
    /// [`Choices`].
    Const,
    Enum,
    /// The number's text.
    Minimum,
    ExclusiveMinimum,
    Maximum,
    ExclusiveMaximum,
    MultipleOf,
    MinLength,
    MaxLength,
    /// The policy's `max_bytes`.
    MaxBytes,
    /// The format's code, then its tables.
    Format,
    /// The pattern's program.
    Pattern,
    MinItems,
    MaxItems,
    UniqueItems,
    MinProperties,
    MaxProperties,
    /// A name table of what each member must be, in words.
    Required,
    DependentRequired,
    /// A name table of JSON texts. It never fails.
    Defaults,
}

/// How a node applies other nodes. The operand leads to a node, or to what is named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum Applicator {
    /// [`Members`].
    Members,
    PropertyNames,
    /// [`Items`].
    Items,
    /// [`Contains`].
    Contains,
    AllOf,
    /// [`Union`].
    AnyOf,
    OneOf,
    /// [`Explained`], whose text says what is wanted instead.
    Not,
    /// [`Conditional`].
    If,
    /// A name table of [`Explained`], whose text names the condition.
    Dependents,
    UnevaluatedProperties,
    UnevaluatedItems,
}

/// The bits of [`Branch::flags`].
pub mod branch_flag {
    /// The branch is free-form: if it matches, the object stays open, or all inside the value does.
    pub const OPENS_OBJECT: u8 = 1;
    pub const OPENS_ALL_INSIDE: u8 = 2;
    /// It lists scalars, and a message that named only those would hide the other branches.
    pub const ONE_CHOICE_AMONG_OTHERS: u8 = 4;
}

/// The bits of [`Watched::flags`].
pub mod watched_flag {
    /// `_` and `-` make no difference to a key.
    pub const IGNORES_SEPARATORS: u8 = 1;
    /// The member may be null or a string, so a server could read `"null"` as either.
    pub const MAY_SPELL_NULL: u8 = 2;
}

/// The bits of [`Field::flags`].
pub mod field_flag {
    pub const SETS_REPAIR: u8 = 1;
    pub const ALLOWS_UNKNOWN: u8 = 2;
    pub const REFUSES_UNKNOWN: u8 = 4;
    /// The field is a URL, whatever it looks like.
    pub const URL: u8 = 8;
}

/// The bits of [`RuleRecord::flags`].
pub mod rule_flag {
    /// A failure is `denied` rather than `invalid`.
    pub const DENY: u8 = 1;
    pub const READS_LOOKUP: u8 = 2;
    /// A failure is noted, and refuses nothing.
    pub const OBSERVED: u8 = 4;
    /// A failure refuses the call whatever the tool's mode.
    pub const BINDING: u8 = 8;
    /// It gives what is spent from the next of the tool's budgets.
    pub const AMOUNT: u8 = 16;
    /// It says whether a person must approve the call.
    pub const APPROVAL: u8 = 32;
    /// An error is left to the check of the converted values, in which it may not arise.
    pub const DEFERS_ERRORS: u8 = 64;
}

records! {
    /// The start of an image. The checksum covers all that follows it.
    struct Header {
        magic: [u8; 4],
        version: u8,
        checksum: U32,
        length: U32,
        features: u8,
        /// A name table of [`ToolRecord`].
        tools: Ref,
        /// Unless the image is compact, a `U32` shift, then slots that each hold the `Ref` of one of those.
        tool_index: Ref,
        /// Each caller's overall rate.
        rate: Rate,
        /// Nonzero if an unknown tool is a tool result rather than a protocol error.
        unknown_tool_is_result: u8,
        /// The top level's mode: 0 to enforce, 1 to audit, 2 to observe.
        mode: u8,
        /// Nonzero if the policy does not mention `rate`.
        rate_is_default: u8,
        /// The names of the claims that `identity` gives, if it does.
        id_claim: Ref,
        tenant_claim: Ref,
    }

    /// `count` calls in `seconds`; no limit if `count` is zero.
    struct Rate {
        count: U32,
        seconds: U32,
    }

    /// A name table is a blob: a `U32` count, that many entries in the schema's order, and for a
    /// large table their `U32` positions, sorted by length and then by name.
    struct NameEntry {
        /// The name's length, or 255 if it is longer.
        length: u8,
        name: Ref,
        operand: Ref,
    }

    struct ToolRecord {
        name: Ref,
        flags: U16,
        /// The repairs that apply unless a field says otherwise.
        repair: u8,
        /// How many times a call is repaired and checked again.
        repair_rounds: u8,
        root: Ref,
        /// The `Plan` of the one-pass check.
        plan: Ref,
        /// A `ShallowCall`, if a call may well have only scalars and lists of those.
        shallow: Ref,
        /// A name table of members whose values are never echoed.
        secrets: Ref,
        /// A [`PolicyRecord`].
        policy: Ref,
        /// The [`ToolRecord`] of the output schema.
        output: Ref,
        max_bytes: U32,
        max_depth: U32,
        max_values: U32,
        /// Zero for the budget that grows with the input.
        max_steps: U64,
        needs: Needs,
    }

    /// What the size of a workspace is worked out from.
    struct Needs {
        /// The most frames for any input, and the most for each level of nesting.
        frames: U32,
        frames_per_level: U32,
        /// The most results remembered for one value.
        remembered: U32,
        /// The most `unevaluated*` keywords at work on one value.
        collectors: U32,
        /// Tokens for a constant or a key under test.
        spare_tokens: U32,
        /// Tokens of defaults for each object.
        default_tokens: U32,
        arena: U32,
        arena_per_byte: U32,
        scratch: U32,
        scratch_per_byte: U32,
    }

    /// A node is a blob: this head, `assertions` steps of [`Assertion`], then steps of
    /// [`Applicator`].
    struct NodeHead {
        flags: u8,
        /// The types that `type` allows.
        types: u8,
        /// The types that can pass the node as a whole.
        admits: u8,
        assertions: u8,
        /// What a value must be, in words.
        expects: Ref,
    }

    struct Keyword {
        code: u8,
        operand: Ref,
    }

    struct Choices {
        /// `null`, `false` and `true`, from the lowest bit up.
        literals: u8,
        /// A name table.
        strings: Ref,
        /// A list of texts, in rising order.
        numbers: Ref,
        /// A list of JSON texts.
        containers: Ref,
    }

    struct Members {
        /// A name table of nodes.
        properties: Ref,
        /// A list of [`PatternProperty`].
        patterns: Ref,
        additional: Ref,
        /// The keys that the patterns allow, in words.
        pattern_keys: Ref,
        /// Zero if the properties only tighten, and so make no name known.
        declares: u8,
    }

    struct PatternProperty {
        program: Ref,
        node: Ref,
    }

    struct Items {
        /// A list of nodes.
        prefix: Ref,
        rest: Ref,
    }

    struct Contains {
        node: Ref,
        min: U32,
        max: U32,
        evaluates: u8,
        expects: Ref,
    }

    struct Union {
        /// A list of [`Branch`].
        branches: Ref,
        expects: Ref,
        /// The member whose value tells the branches apart, if there is one.
        tag: Ref,
        /// Nonzero if no branch takes an object without it.
        tag_is_required: u8,
        /// The [`Choices`] of every branch's tag, and the same in words.
        tags: Ref,
        tag_expects: Ref,
    }

    struct Branch {
        node: Ref,
        /// The [`Choices`] that this branch allows for the tag, if it limits it.
        tags: Ref,
        /// A name table of the members that it declares, if another branch takes objects too.
        names: Ref,
        admits: u8,
        flags: u8,
    }

    struct Explained {
        node: Ref,
        text: Ref,
    }

    /// The text of each outcome names the condition under which it applies.
    struct Conditional {
        condition: Ref,
        then: Explained,
        otherwise: Explained,
    }

    /// Each `Ref` is a list.
    struct PolicyRecord {
        /// Of texts.
        scopes: Ref,
        /// Of texts.
        ignored: Ref,
        added: Ref,
        fields: Ref,
        watched: Ref,
        guards: Ref,
        /// Not a list: the [`Allowance`] of guards and watched members.
        guard_allowance: Ref,
        rules: Ref,
        lookups: Ref,
        /// Not a list: an [`ExtendedPolicy`].
        extended: Ref,
        /// Lists of [`Rate`].
        rates: Ref,
        session_rates: Ref,
        /// Zero without idempotency.
        idempotency_seconds: U32,
        /// The member that holds the key; none if the key is derived.
        idempotency_key: Ref,
    }

    /// A required top-level member that the policy asks for.
    struct Added {
        name: Ref,
        node: Ref,
        /// Nonzero if the tool declares it too, and so receives it.
        declared: u8,
    }

    /// One step of a path into the arguments.
    struct Segment {
        name: Ref,
        /// With a name and no index, [`ANY_CHILD`].
        index: U32,
    }

    /// A place on a recursive path. The first is the root, to which nothing leads back.
    struct PathState {
        /// A list of [`Transition`], of which the first that fits is taken.
        transitions: Ref,
        /// Zero where the path ends. Otherwise it counts back from the end of [`GuardRecord::types`].
        left: U16,
    }

    struct Transition {
        step: Segment,
        /// The position of a state; zero if the path does not go this way.
        target: U16,
    }

    struct Field {
        /// A list of [`Segment`].
        path: Ref,
        flags: u8,
        repair: u8,
        hint: Ref,
    }

    /// A member that a guard or rule reads, and that no undeclared key may pass for.
    struct Watched {
        parent: Ref,
        name: Ref,
        /// The name in lower and in upper case, character for character, less what is ignored.
        lower: Ref,
        upper: Ref,
        flags: u8,
    }

    struct GuardRecord {
        path: Ref,
        /// For the root and each step of the path, the types that the schema admits.
        types: Ref,
        /// None where only JSON text in a string is looked for.
        program: Ref,
        expects: Ref,
    }

    struct RuleRecord {
        program: Ref,
        /// The path of the field that it is reported on.
        field: Ref,
        message: Ref,
        /// What gives the message in its place.
        message_program: Ref,
        /// Its name, or its place in the policy. A compact image has only names.
        name: Ref,
        /// An [`Allowance`].
        allowance: Ref,
        flags: u8,
    }

    /// The steps that a part of the policy may take beyond the default budget: its own bound. A
    /// tool with a fixed budget has none.
    struct Allowance {
        fixed: U64,
        per_byte: U64,
    }

    struct LookupRecord {
        name: Ref,
        by: Ref,
        visible: Ref,
        /// The [`Allowance`] of each of its programs.
        allowance: Ref,
        /// A [`StagedLookupRecord`], for all of a tool's lookups or for none.
        staged: Ref,
    }

    struct StagedLookupRecord {
        /// The program that gives the key. With one, `by` only says which field to blame.
        key: Ref,
        tool: Ref,
        /// The program that gives the tool's arguments.
        arguments: Ref,
        /// A bit for each earlier lookup that those programs read.
        waits_for: u8,
        /// A [`RecordUse`](crate::tool_policy::RecordUse).
        record_use: u8,
    }

    /// Each `Ref` is a list.
    struct ExtendedPolicy {
        spends: Ref,
        marks: Ref,
        /// Of texts.
        marks_read: Ref,
    }

    struct SpendRecord {
        name: Ref,
        limit: U64,
        seconds: U32,
        by_tenant: u8,
    }

    struct MarkRecord {
        name: Ref,
        seconds: U32,
    }
}

/// The bytes of [`Header`] that its checksum does not cover.
pub const UNCHECKED_BYTES: usize = 9;
