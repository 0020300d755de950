//! The parts of an image that only a device has: a struct for each tool, the slots that fill it, the
//! listings, and the sizes of its memory.
//!
//! ```text
//! graph --> extent --> storage --+--> coverage --> slots that check and store
//!                                \--> otherwise the evaluator's nodes, and slots that only store
//! ```

mod coverage;
mod extent;
mod fit;
mod initial;
mod needs;
mod numbers;
mod sizes;
mod slots;
mod steps;
mod storage;

use argwall_core::image::decoding::{DeviceTool, LONGEST_NAME};
use argwall_core::image::layout;

use super::defaults;
use super::facts::Facts;
use super::nodes::Nodes;
use super::patterns::Patterns;
use super::prepare::Prepared;
use super::writer::ImageWriter;
use crate::Mistake;
use crate::document::quote;
use crate::policy::{BoundPolicy, BoundRule, Mode, Repairs, RuleMode, RuleRole, ToolPolicy};
use crate::schema::SchemaError;
use crate::structs::{Storage, StructMember};
pub use needs::Need;
use needs::Needs;
pub use sizes::Sizes;
pub(super) use sizes::{begin, finish};

/// What has been gathered of a device's tools while its image is written.
pub(crate) struct Device {
    /// In the order given; none for a tool that takes no calls.
    pub(crate) tools: Vec<Option<DecodedTool>>,
    pub(crate) needs: Needs,
    pub(crate) mistakes: Vec<Mistake>,
    pub(crate) sizes: Sizes,
    /// Called through a pointer, so that a program that generates no firmware links none of it.
    pub(super) write_tool: ToolWriter,
}

type ToolWriter = fn(
    &mut Device,
    &mut ImageWriter,
    &mut Patterns,
    (&Prepared, &Facts),
    (&ToolPolicy, &BoundPolicy),
    bool,
) -> Result<bool, SchemaError>;

pub(crate) struct DecodedTool {
    pub(crate) arguments: Storage,
    /// A bound on the length of a valid call.
    pub(crate) longest_call: u64,
    pub(crate) reads_caller: bool,
    record: DeviceTool,
    rates: usize,
    /// The most tokens that a valid call holds at once.
    needed_tokens: usize,
    levels: usize,
    memory: layout::Needs,
}

/// The settings that need more than a generated server has.
fn unsupported(policy: &ToolPolicy, bound: &BoundPolicy) -> impl Iterator<Item = &'static str> {
    let has_rule = |test: fn(&BoundRule) -> bool| bound.rules.iter().any(test);
    let settings = [
        (policy.mode != Mode::Enforce, "`mode`"),
        (has_rule(|rule| rule.mode == Some(RuleMode::Observe)), "a rule that is only observed"),
        (policy.idempotency.is_some(), "`idempotency`"),
        (!bound.lookups.is_empty(), "`lookups`"),
        (!bound.marks.is_empty() || !bound.marks_read.is_empty(), "`marks`"),
        (has_rule(|rule| rule.role == RuleRole::Approval), "`approval`"),
        (has_rule(|rule| matches!(rule.role, RuleRole::Spend(_))), "`spends`"),
    ];
    settings.into_iter().filter(|(holds, _)| *holds).map(|(_, name)| name)
}

impl Device {
    pub(super) fn new() -> Self {
        let (tools, needs, mistakes, sizes) = Default::default();
        Self { tools, needs, mistakes, sizes, write_tool: Self::write_tool }
    }

    /// Starts on the next tool. A repair needs the evaluator, so none is made unless asked for.
    pub(super) fn begin_tool(&mut self, policy: &mut ToolPolicy) {
        self.tools.push(None);
        if !policy.repair_is_explicit {
            policy.repair = Repairs::NONE;
        }
    }

    /// Writes a tool's slots, and says whether they check it, so that it needs no nodes.
    fn write_tool(
        &mut self,
        writer: &mut ImageWriter,
        patterns: &mut Patterns,
        (prepared, facts): (&Prepared, &Facts),
        (policy, bound): (&ToolPolicy, &BoundPolicy),
        is_read: bool,
    ) -> Result<bool, SchemaError> {
        if !policy.allow {
            // Its patterns must be compiled all the same, for its costs.
            Nodes::write(prepared, facts, &mut ImageWriter::new(), patterns)?;
            return Ok(true);
        }
        for setting in unsupported(policy, bound) {
            let message =
                format!("the tool `{}` has {setting}, which a generated server lacks", policy.name);
            let help = "take it out, or use the gate of the C library, or `argwall proxy`";
            self.mistakes.push(Mistake::new(message).with_help(help));
        }
        let Some(root) = self.arguments(patterns, prepared, policy)? else { return Ok(false) };
        let mut scratch = ImageWriter::new();
        let mut nodes = Nodes::write(prepared, facts, &mut scratch, patterns)?;
        let coverage = coverage::DeviceCoverage { prepared, facts, patterns: nodes.patterns };
        let covered = coverage::of_policy(policy, bound).and_then(|()| coverage.arguments(&root));
        let needs = &mut self.needs;
        needs.tool.clone_from(&policy.name);
        needs.add_policy(policy, bound, &root.storage);
        covered.as_ref().err().inspect(|reason| needs.add("evaluator", reason));
        if is_read && bound.rules.is_empty() {
            needs.add("guards", "a field that the policy reads");
        }
        let keeps_tokens = is_read && covered.is_ok();
        let mut slots =
            slots::Slots { nodes: &mut nodes, writer, policy, bound, needs, keeps_tokens };
        let slot = slots.arguments(&root, covered.as_ref().ok()).map_err(|name| {
            let message = format!(
                "the name or choice that starts {} has over {LONGEST_NAME} bytes, the most for a device",
                quote(&name[..name.floor_char_boundary(40)])
            );
            SchemaError { place: "#".into(), message }
        })?;
        let mut packed_root = [0; _];
        packed_root[1..].copy_from_slice(bytemuck::bytes_of(&slot));
        let extra_members = prepared.added.len() + bound.ignored.len();
        let (tokens, levels) =
            sizes::tokens_and_levels(&root.storage, covered.as_ref().ok(), prepared);
        let record = DeviceTool {
            root: packed_root,
            keeps_tokens: keeps_tokens.into(),
            ..DeviceTool::default()
        };
        *self.tools.last_mut().expect("the tool was begun") = Some(DecodedTool {
            longest_call: storage::longest_text(&root.storage) + 32 * extra_members as u64,
            arguments: root.storage,
            reads_caller: !policy.scopes.is_empty()
                || bound.programs().any(|rule| rule.reads_caller),
            record,
            rates: policy.rates.len() + policy.session_rates.len(),
            // A container may also be sent where the deepest scalar belongs.
            levels: levels + 1,
            needed_tokens: tokens + extra_members,
            memory: layout::Needs::default(),
        });
        Ok(covered.is_ok())
    }

    /// Notes what the workspace of the tool that was written last is worked out from.
    pub(super) fn note_memory(&mut self, memory: layout::Needs) {
        self.tools.last_mut().into_iter().flatten().for_each(|tool| tool.memory = memory);
    }

    /// The struct of a tool's arguments, unless a mistake has been added.
    fn arguments(
        &mut self,
        patterns: &mut Patterns,
        prepared: &Prepared,
        policy: &ToolPolicy,
    ) -> Result<Option<StructMember>, SchemaError> {
        let mut defaulted = prepared.clone();
        defaulted.defaults.clear();
        let is_added = |name: &str| prepared.added.iter().any(|(added, ..)| added == name);
        defaults::offer(&mut defaulted, patterns, |name| !is_added(name))?;
        let extent =
            extent::Measurer::new(&defaulted).extent(prepared.graph.root).map_err(|id| {
                let message = "the schema holds itself, or is too large, so it can have no struct; \
                           spell out a fixed number of levels";
                SchemaError { place: prepared.graph[id].place.clone(), message: message.into() }
            })?;
        let (tool, call_bytes) = (&policy.name, policy.limits.bytes.into());
        let mut chooser = storage::Chooser { tool, call_bytes, mistakes: Vec::new() };
        let root = StructMember {
            name: String::new(),
            description: None,
            storage: chooser.arguments(&extent),
            is_nullable: false,
            is_optional: false,
            default: None,
            offset: 0,
            flags_offset: 0,
        };
        let is_sound = chooser.mistakes.is_empty();
        self.mistakes.append(&mut chooser.mistakes);
        Ok(is_sound.then_some(root))
    }
}
