//! Compiles a pattern into a program for [`argwall_core::pattern::is_match`].
//!
//! The tree is split into independent searches. Each becomes a DFA table if that is small, lookarounds
//! and all, else threads, with a marking pass before it for each lookaround. Only backreferences, and counted
//! groups too large to unroll, are left to backtracking.

mod alphabet;
mod error;
mod extent;
mod lookarounds;
mod machine;
mod parse;
mod plan;
mod runs;
mod rust;
mod set;
mod syntax;
mod table;
mod translate;
mod tree;

use argwall_core::pattern::program::{cost, engine, role, words};
use argwall_core::pattern::syntax::UNBOUNDED;
use argwall_core::{Budget, Linear};

use alphabet::ClassPartition;
pub use error::PatternError;
use error::PatternFault;
pub(crate) use extent::extent;
use machine::{Bitmaps, Nfa, NfaUse, unrolled_size};
use plan::TextCondition;
use set::Sets;
use syntax::{CLASS_SETS, MODIFIERS, STICKY, VERBOSE};
pub use syntax::{Flavor, PatternSyntax};
use table::{Table, TableLimits, TableUse};
use translate::Translation;
use tree::PatternNode;

/// The effort that all the patterns of one schema may take to compile.
pub const SCHEMA_EFFORT: u64 = 200_000_000;

/// The longest pattern, in bytes.
const MAX_SOURCE: usize = 256 << 10;
/// The most operations that are unrolled for threads.
const MAX_UNROLLED: usize = 60_000;
/// The most bitmaps, which come to two words of scratch for each byte of text.
const MAX_BITMAPS: usize = 64;
/// A table up to this size is always preferred to threads.
const SMALL_TABLE: usize = 8 << 10;

/// A compiled pattern. Its bounds are in bytes of the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// What [`argwall_core::pattern::is_match`] runs.
    pub program: Vec<u8>,
    /// Whether the core needs its `matcher` feature.
    pub needs_matcher: bool,
    /// The most steps that a match takes, or `None` where only the step budget bounds it.
    pub steps: Option<Linear>,
    /// The most scratch that a match uses.
    pub scratch_words: Linear,
    /// Whether it has a spelling that ECMA-262 lacks, though no other flavor was named.
    pub is_foreign: bool,
}

/// The fastest engine that a compilation may choose. All give the same verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// DFA tables, with an index of classes and the runs of like bytes, which cost a device too much.
    Runs,
    /// DFA tables.
    Table,
    /// Threads that advance together.
    Threads,
    /// Backtracking over the pattern as written.
    Backtrack,
}

/// Compiles `source`, paying from `effort`, which starts at [`SCHEMA_EFFORT`] for each schema.
pub fn compile(source: &str, effort: &mut Budget) -> Result<Pattern, PatternError> {
    compile_for(Engine::Runs, PatternSyntax::default(), source, effort)
}

/// Like [`compile`], for a pattern whose language or flags are known, with no engine faster than `fastest`.
pub fn compile_for(
    fastest: Engine,
    syntax: PatternSyntax,
    source: &str,
    effort: &mut Budget,
) -> Result<Pattern, PatternError> {
    if source.len() > MAX_SOURCE {
        return Err(PatternFault::TooLarge.into());
    }
    let mut effort = Effort(effort);
    let ((mut tree, sets), is_foreign) = read(syntax, source, &mut effort)?;
    if syntax.flags & STICKY != 0 {
        tree = PatternNode::sequence([PatternNode::START, tree]);
    }
    let mut alphabet = ClassPartition::new(&tree, &sets, &mut effort)?;
    if fastest == Engine::Runs {
        alphabet.add_index();
    }
    let searches = match fastest {
        Engine::Backtrack => vec![TextCondition::whole(tree)],
        _ => plan::split(tree),
    };
    let pattern = Pattern {
        program: alphabet.encode(),
        needs_matcher: false,
        steps: Some(Linear::default()),
        scratch_words: Linear::default(),
        is_foreign,
    };
    effort.spend(BYTE_EFFORT * pattern.program.len())?;
    let mut writer = PassWriter { pattern, alphabet, fastest, effort, bitmaps: Bitmaps::default() };
    for search in &searches {
        writer.search(search)?;
    }
    Ok(writer.pattern)
}

/// The tree and its sets, and whether the pattern [is foreign](Pattern::is_foreign).
fn read(
    syntax: PatternSyntax,
    source: &str,
    effort: &mut Effort,
) -> Result<((PatternNode, Sets), bool), PatternError> {
    let (modifiers, has) = (syntax.flags & MODIFIERS, |text| source.contains(text));
    if syntax.flags & CLASS_SETS != 0 && ["[[", "--", "&&", "]]", r"\q"].into_iter().any(has) {
        return Err(PatternFault::ClassSets.into());
    }
    let as_written =
        |effort: &mut Effort| Ok((parse::parse(source, None, modifiers, effort)?, false));
    let translated = |effort: &mut Effort| -> Result<_, PatternError> {
        effort.spend(TRANSLATION_EFFORT * source.len())?;
        let translation = Translation::of(source, syntax);
        let parsed = parse::parse(source, translation.as_ref(), modifiers, effort)?;
        Ok((parsed, syntax.flavor == Flavor::Common))
    };
    match syntax.flavor {
        Flavor::Rust => Ok((rust::parse(source, syntax.flags, effort)?, false)),
        Flavor::Ecma => as_written(effort),
        Flavor::Common if syntax.flags & VERBOSE == 0 => match as_written(effort) {
            Err(error) if error.may_be_foreign() => translated(effort),
            Ok(parsed) if translate::is_misread_as_ecma(source) => {
                translated(effort).or(Ok(parsed))
            }
            outcome => outcome,
        },
        Flavor::Common | Flavor::Python => translated(effort),
    }
}

/// The effort of translating a byte.
const TRANSLATION_EFFORT: usize = 100;

/// What compiling may still cost, in units of a few nanoseconds.
struct Effort<'a>(&'a mut Budget);

/// The effort of a byte of program, which bounds the size of an image.
const BYTE_EFFORT: usize = 8;

impl Effort<'_> {
    fn spend(&mut self, units: usize) -> Result<(), PatternFault> {
        self.0.spend(units as u64).map_err(|_| PatternFault::Effort)
    }
}

/// Appends passes to a program, and adds up their bounds.
struct PassWriter<'a> {
    pattern: Pattern,
    alphabet: ClassPartition,
    fastest: Engine,
    effort: Effort<'a>,
    bitmaps: Bitmaps,
}

impl PassWriter<'_> {
    fn search(
        &mut self,
        &TextCondition { ref tree, negated, length }: &TextCondition,
    ) -> Result<(), PatternFault> {
        let role = if negated { role::FORBID } else { role::REQUIRE };
        if self.fastest != Engine::Backtrack && self.is_linear(tree) {
            return self.linear_pass(tree, role, length);
        }
        let machine = Nfa::new(tree, NfaUse::Backtrack, false, &self.bitmaps, &mut self.effort)?;
        self.pattern.steps = None;
        self.use_scratch(machine.cells + words::STACK, words::STACK_PER_BYTE, false);
        self.put_pass(engine::BACKTRACK, role, length, machine.encode(&self.alphabet))
    }

    fn is_linear(&self, tree: &PatternNode) -> bool {
        let (mut size, mut looks) = (unrolled_size(tree, NfaUse::Threads), self.bitmaps.len());
        tree.visit(&mut |node| {
            if let PatternNode::Look { body, .. } = node {
                size = size.saturating_add(unrolled_size(body, NfaUse::Threads));
                looks += 1;
            }
        });
        size <= MAX_UNROLLED
            && looks <= MAX_BITMAPS
            && !tree
                .has(|node| matches!(node, PatternNode::Reference(_) | PatternNode::Capture { .. }))
    }

    fn linear_pass(
        &mut self,
        tree: &PatternNode,
        role: u8,
        length: (u32, u32),
    ) -> Result<(), PatternFault> {
        let (marking, backward) = (role > role::FORBID, role == role::MARK_STARTS);
        // Only a code point of two bytes or more is searched for.
        let classify = cost::classify(self.alphabet.range_count()).div_ceil(2);
        // What each position costs is paid once more, at the edge. Clearing a bitmap is paid with it.
        let each_position = |steps: u64, once: u64| {
            let steps = steps + u64::from(marking);
            Linear { fixed: steps + once, per_byte: steps + classify }
        };
        if let Some((engine, body)) = self.table(tree, marking, backward)? {
            if marking {
                self.use_scratch(0, 0, marking);
            }
            self.use_steps(each_position(if marking { cost::MARK } else { cost::TABLE }, 0));
            return self.put_pass(engine, role, length, body);
        }
        self.mark_looks(tree)?;
        let machine = Nfa::new(tree, NfaUse::Threads, backward, &self.bitmaps, &mut self.effort)?;
        let (ops, runs) = (machine.ops.len(), machine.counts.len() as u64);
        let position = cost::POSITION + cost::THREAD * ops as u64 + 2 * cost::RUN * runs;
        self.use_steps(each_position(position, (ops + machine.cells) as u64));
        self.use_scratch(words::PER_OP * ops + machine.cells, 0, marking);
        self.put_pass(engine::THREADS, role, length, machine.encode(&self.alphabet))
    }

    /// Writes the marking pass of each lookaround in `tree`, inner ones first.
    fn mark_looks(&mut self, tree: &PatternNode) -> Result<(), PatternFault> {
        for node in tree.lookarounds() {
            let PatternNode::Look { body, behind, .. } = node else { continue };
            let role = if *behind { role::MARK_ENDS } else { role::MARK_STARTS };
            self.linear_pass(body, role, (0, UNBOUNDED))?;
            self.bitmaps.insert(node, self.bitmaps.len());
        }
        Ok(())
    }

    fn table(
        &mut self,
        tree: &PatternNode,
        marking: bool,
        backward: bool,
    ) -> Result<Option<(u8, Vec<u8>)>, PatternFault> {
        // A long list of words gets a table in proportion: as threads, all would start at every
        // position.
        let mut nodes = 0;
        tree.visit(&mut |_| nodes += 1);
        let bytes = (64 * nodes).clamp(SMALL_TABLE, 256 << 10);
        let mut allowance = TableLimits {
            bytes,
            operations: (bytes / 2).min(MAX_UNROLLED),
            work: (8000 * nodes).clamp(400_000, 20_000_000),
        };
        if !matches!(self.fastest, Engine::Runs | Engine::Table) {
            return Ok(None);
        }
        let usage = if marking { TableUse::Mark { backward } } else { TableUse::Search };
        let table = Table::build(tree, usage, &self.alphabet, &mut allowance, &mut self.effort)?;
        let Some(table) = table else { return Ok(None) };
        let has_runs = self.fastest == Engine::Runs && !marking;
        let (runs, work) =
            if has_runs { runs::find(&table, &self.alphabet) } else { (Vec::new(), 0) };
        self.effort.spend(work)?;
        Ok(Some(table.encode(&runs)))
    }

    fn use_steps(&mut self, more: Linear) {
        if let Some(steps) = &mut self.pattern.steps {
            steps.fixed += more.fixed;
            steps.per_byte += more.per_byte;
        }
    }

    /// Records a matcher pass that needs this much beyond the bitmaps, its own among them.
    fn use_scratch(&mut self, fixed: usize, per_byte: usize, marking: bool) {
        let bitmaps = self.bitmaps.len() + usize::from(marking);
        let need = Linear {
            fixed: (fixed + bitmaps) as u64,
            per_byte: (per_byte + bitmaps.div_ceil(32)) as u64,
        };
        self.pattern.scratch_words = self.pattern.scratch_words.max(need);
        self.pattern.needs_matcher = true;
    }

    fn put_pass(
        &mut self,
        engine: u8,
        role: u8,
        length: (u32, u32),
        body: Vec<u8>,
    ) -> Result<(), PatternFault> {
        self.effort.spend(BYTE_EFFORT * body.len())?;
        let counting = if length == (0, UNBOUNDED) { 0 } else { cost::LENGTH };
        self.use_steps(Linear { fixed: cost::PASS, per_byte: counting });
        let program = &mut self.pattern.program;
        program.extend([engine, role]);
        program.extend([length.0, length.1].map(u32::to_le_bytes).as_flattened());
        put_section(program, body);
        Ok(())
    }
}

fn put_section(out: &mut Vec<u8>, bytes: impl IntoIterator<Item = u8>) {
    let start = out.len();
    out.extend([0; 4].into_iter().chain(bytes));
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}
