//! Compiles a rule, written in a subset of CEL, to a program for `argwall_core::rule`.
//!
//! Text becomes tokens, a syntax tree, a tree of typed terms and then code. Size and depth are
//! limited while parsing, so the later stages may recurse.

mod assemble;
mod bound;
mod call;
mod check;
mod converted;
mod emit;
mod extensions;
mod inferred;
mod lex;
mod loops;
mod members;
mod names;
mod numeric_text;
mod operators;
mod parse;
mod price;
mod price_calls;
mod reads;
mod record_uses;
mod shortcut;
mod term;
mod types;
mod zones;

use std::fmt;
use std::ops::Range;

use argwall_core::json::Value;
use argwall_core::{Budget, Linear};

pub use crate::field_path::Segment;
use crate::pattern::SCHEMA_EFFORT;
use crate::schema::{Shape, Types};

/// The most bytes in a rule.
pub const LONGEST: usize = 8192;
/// The most operations inside one another.
pub const DEEPEST: usize = 100;

/// The names that a rule may use, beyond `caller` and `now`.
#[derive(Clone, Debug)]
pub struct Environment<'a> {
    /// The shape of `args`.
    pub arguments: Shape<'a>,
    /// The names of the lookups; at most 32.
    pub lookups: &'a [&'a str],
    /// Top-level arguments that the schema does not declare, but that every valid call has.
    pub added: &'a [(&'a str, Types)],
    /// The value of `tool`.
    pub tool: &'a str,
    /// An object whose members are read by their bare names.
    pub constants: Option<Value<'a>>,
    /// The names that `marks` may hold, in the order of their bits; at most 32.
    pub marks: &'a [&'a str],
    /// The claim that `caller.id` stands for, if it is another.
    pub id_claim: Option<&'a str>,
    /// The same for `caller.tenant`.
    pub tenant_claim: Option<&'a str>,
    /// The names that a message must not read, beyond those that are secret anywhere.
    pub secret_names: &'a [String],
    /// The lookup whose name stands for one record of its list. A loop over it meets that record.
    pub single_item: Option<usize>,
    /// Whether the rule also reads what a model has converted, which may be of any type.
    pub is_converted: bool,
}

impl<'a> Environment<'a> {
    /// An environment with arguments alone.
    pub fn new(arguments: Shape<'a>) -> Self {
        Self {
            arguments,
            lookups: &[],
            added: &[],
            tool: "",
            constants: None,
            marks: &[],
            id_claim: None,
            tenant_claim: None,
            secret_names: &[],
            single_item: None,
            is_converted: false,
        }
    }
}

/// What a rule's value is for, which decides its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RulePurpose {
    /// A bool.
    Condition,
    /// A string for the model, made without reading a secret.
    Message,
    /// An int to spend from a budget.
    Amount,
    /// What a lookup is given, as JSON: a value, a list of them, or null.
    Key,
    /// The arguments of a tool, as a JSON object.
    Arguments,
}

struct TypeChecker<'a, 'g> {
    scope: &'a Environment<'g>,
    purpose: RulePurpose,
    /// Those in scope, the innermost last.
    variables: Vec<(String, term::Variable, inferred::Inferred<'g>)>,
    variables_made: usize,
    /// What the rule's patterns, constants and zones may take to compile.
    effort: Budget,
}

/// A compiled rule. Its bounds are in the bytes of all the documents that it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// What [`argwall_core::rule::evaluate`] runs.
    pub program: Vec<u8>,
    /// Bit `i` is set if it reads the lookup at index `i`.
    pub lookups: u32,
    /// The same for those whose record, or an item of it, it may read as a string.
    pub lookups_as_text: u32,
    /// And for those that it may read as anything else.
    pub lookups_as_data: u32,
    /// The paths into `args` at which it reads or tests a value, each once. [`Segment::Any`] is
    /// any item, or any member under a computed key. An empty path is `args` as a whole.
    pub reads: Vec<Vec<Segment>>,
    /// The optional fields without a default that it reads with no `has` to protect them.
    pub unguarded_optional_reads: Vec<Vec<Segment>>,
    /// Whether it reads `now`.
    pub reads_now: bool,
    /// Whether it reads `caller`.
    pub reads_caller: bool,
    /// Whether it reads `marks`.
    pub reads_marks: bool,
    /// The list in `args` that it gives one item for each item of, if it does.
    pub follows_list: Option<Vec<Segment>>,
    /// The keys of the map that it gives, if they are all spelt out.
    pub map_keys: Option<Vec<String>>,
    /// Whether the core needs its `extended-rules` feature.
    pub needs_extended: bool,
    /// Whether the core needs its `matcher` feature.
    pub needs_matcher: bool,
    /// The most steps that it takes, or `None` where only the step budget bounds it.
    pub steps: Option<Linear>,
    /// The most scratch that it uses.
    pub scratch_words: Linear,
}

/// A mistake in a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleError {
    /// The bytes of the rule that are at fault.
    pub span: Range<usize>,
    /// What is wrong, in one line.
    pub message: String,
    /// What to write instead.
    pub help: Option<String>,
}

impl RuleError {
    fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), help: None }
    }

    fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest of `known`, or else lists them.
    fn with_nearest(self, written: &str, known: &[&str]) -> Self {
        const MOST_LISTED: usize = 64;
        let quoted = |name: &&str| format!("`{}`", name.escape_debug());
        match argwall_core::suggest::nearest_str(written, known.iter().copied()) {
            Some(name) => self.with_help(format!("did you mean {}?", quoted(&name))),
            None if known.is_empty() => self,
            None => {
                let names: Vec<_> = known.iter().take(MOST_LISTED).map(quoted).collect();
                let more = if known.len() > MOST_LISTED { " and more" } else { "" };
                self.with_help(format!("there are: {}{more}", names.join(", ")))
            }
        }
    }

    fn too_complex(span: &Range<usize>) -> Self {
        Self::new(span, "the rule is too complex").with_help("split it into several rules")
    }
}

impl fmt::Display for RuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.as_ref().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for RuleError {}

type RuleResult<T> = Result<T, RuleError>;

/// Compiles `source`, which must give a bool.
pub fn compile(source: &str, scope: &Environment<'_>) -> Result<Rule, RuleError> {
    compile_for(RulePurpose::Condition, source, scope)
}

/// Compiles `source`, which must give what `purpose` needs.
pub fn compile_for(
    purpose: RulePurpose,
    source: &str,
    scope: &Environment<'_>,
) -> Result<Rule, RuleError> {
    let (syntax, effort) = (parse::parse(source)?, Budget::new(SCHEMA_EFFORT));
    let mut checker =
        TypeChecker { scope, purpose, variables: Vec::new(), variables_made: 0, effort };
    let term = checker.rule(&syntax)?;
    let code = emit::emit(&term, purpose)?;
    let reads = reads::RuleReads::of(&term);
    let uses = record_uses::RecordUses::of(&term, purpose);
    Ok(Rule {
        program: code.program,
        lookups: reads.lookups,
        lookups_as_text: uses.as_text,
        lookups_as_data: uses.as_data,
        reads: reads.paths,
        unguarded_optional_reads: reads.unguarded,
        reads_now: reads.now,
        reads_caller: reads.caller,
        reads_marks: reads.marks,
        follows_list: reads::followed_list(&term),
        map_keys: syntax.map_keys(),
        needs_extended: code.needs_extended || purpose != RulePurpose::Condition,
        needs_matcher: code.needs_matcher,
        steps: code.steps,
        scratch_words: code.scratch_words,
    })
}
