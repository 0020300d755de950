//! Plain JSON Schema validation, with nothing closed or repaired.

use std::fmt;

use argwall_compiler::schema::{ReadOptions, Resources};
use argwall_compiler::{CompileError, Cost, compile_schema};
use argwall_core::fast::FaultSites;
use argwall_core::image::layout::Ref;
use argwall_core::{Kind, Limits, Tool, Wanted};

use crate::call::answer_at_once;
use crate::{Call, Guard, Verdict};

/// How a [`Schema`] is read.
#[derive(Clone, Debug, Default)]
pub struct SchemaOptions {
    /// The URI of the metaschema, for a schema with no `$schema`; by default 2020-12.
    pub dialect: Option<String>,
    /// Whether `format` is asserted.
    pub formats: bool,
    /// Other documents that a `$ref` may name. Nothing is fetched.
    pub resources: Resources,
    /// What a value may hold and cost.
    pub limits: Limits,
}

/// One compiled JSON Schema.
#[derive(Clone, Debug)]
pub struct Schema {
    guard: Guard,
    place: Ref,
    cost: Cost,
}

/// A text that is neither valid nor invalid: it is malformed, or over a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undecided {
    /// [`Kind::Malformed`] or [`Kind::Limit`].
    pub kind: Kind,
    /// The cause, in words.
    pub message: String,
}

impl fmt::Display for Undecided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Undecided {}

impl Schema {
    /// Compiles the JSON text of a schema.
    pub fn new(schema: impl AsRef<[u8]>, options: &SchemaOptions) -> Result<Self, CompileError> {
        let SchemaOptions { dialect, formats, resources, limits } = options;
        let read = ReadOptions {
            dialect: dialect.as_deref(),
            formats: *formats,
            ..ReadOptions::standard(resources)
        };
        let (image, cost) = compile_schema(schema.as_ref(), &read, *limits)?;
        let guard = Guard::of(image, Vec::new());
        let place =
            guard.tool("").map(Tool::place).expect("a schema's image has one tool, with no name");
        Ok(Self { guard, place, cost })
    }

    /// The core's view of it.
    #[inline]
    pub fn tool(&self) -> Tool<'_> {
        Tool::at(self.guard.image(), self.place).expect("the place came from this image")
    }

    /// What checking a value can cost.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Whether the JSON text is valid. It stops at the first fault.
    #[inline]
    pub fn is_valid(&self, json: &(impl AsRef<[u8]> + ?Sized)) -> Result<bool, Undecided> {
        // A plain "no" would not tell an invalid text from one that is malformed further on.
        let sites = &mut FaultSites::new();
        if answer_at_once(self.tool(), Wanted::Verdict, None, json.as_ref(), sites) == Some(true) {
            Ok(true)
        } else {
            self.evaluate(json.as_ref(), sites)
        }
    }

    fn evaluate(&self, json: &[u8], sites: &FaultSites) -> Result<bool, Undecided> {
        let verdict = self.guard.evaluate_for_yes_or_no(self.tool(), json, sites);
        match verdict.kind() {
            None => Ok(true),
            Some(Kind::Invalid) => Ok(false),
            Some(kind) => {
                Err(Undecided { kind, message: verdict.explained().message().to_owned() })
            }
        }
    }

    /// Checks the JSON text, and describes every fault.
    pub fn check<'a>(&'a self, json: &'a (impl AsRef<[u8]> + ?Sized)) -> Verdict<'a> {
        self.guard
            .start_tool(self.tool(), Call::new("", json), |check, context| check.run(context))
            .without_records()
    }
}
