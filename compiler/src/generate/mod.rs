//! Generates what firmware needs of its tools, in C or Rust: a struct for each, the image, the
//! sizes of its memory, and a dispatch. The code holds no check: the core makes them all.

mod c;
mod names;
mod rust;

use argwall_core::Limits;

use crate::catalog::ToolEntry;
use crate::document::quote;
pub use crate::emit::{Need, Sizes};
use crate::sort;
use crate::structs::{Storage, StructMember};
use crate::{CompileError, CompiledTool, Mistake, Options, Policy, emit};
pub use c::{CFiles, CNames};

/// The least limit that is worked out for the text of a call.
const LEAST_CALL_BYTES: u64 = 256;

/// A device's tools, compiled.
#[derive(Clone, Debug)]
pub struct Firmware {
    /// What `argwall_core::device::Checker` takes.
    pub image: Vec<u8>,
    /// In the order given.
    pub tools: Vec<FirmwareTool>,
    /// The Cargo features that the image needs besides `device`, and why.
    pub needs: Vec<Need>,
    /// The memory that it needs.
    pub sizes: Sizes,
    /// Whether a scope or a rule asks who is calling.
    pub reads_caller: bool,
}

/// One tool of a device.
#[derive(Clone, Debug)]
pub struct FirmwareTool {
    /// Its name, its listing and the notes on its schema.
    pub compiled: CompiledTool,
    /// Its struct; none if the policy turns it off.
    pub arguments: Option<Storage>,
}

impl Firmware {
    /// Compiles `tools` for a device.
    ///
    /// Two defaults differ from a host's: nothing is repaired, and there is no overall rate. Where
    /// the policy sets no `limits.bytes`, the longest valid call does.
    pub fn compile(
        tools: &[ToolEntry<'_>],
        policy: &Policy,
        options: &Options,
    ) -> Result<Self, CompileError> {
        let (mut compiled, mut device) = emit::compile_for_device(tools, policy, options)?;
        let has_rates = device.needs.all.iter().any(|need| need.feature == "rates");
        if has_rates && policy.store().is_some_and(|store| store != "memory") {
            let message =
                "the policy has a `store`, but a generated server counts rates in its RAM";
            let help =
                "set `store = \"memory\"`; a restart then forgets the calls that were counted";
            CompileError::unless_empty(vec![Mistake::new(message).with_help(help)])?;
        }
        let limits = || compiled.tools.iter().map(|tool| tool.cost.limits.bytes);
        if limits().any(|bytes| bytes == Limits::DEFAULT.bytes) {
            let longest = limits().zip(&device.tools).map(|(bytes, tool)| match tool {
                Some(tool) if bytes == Limits::DEFAULT.bytes => {
                    tool.longest_call.next_multiple_of(64)
                }
                Some(_) => bytes.into(),
                None => 0,
            });
            let mut policy = policy.clone();
            policy.limit_bytes(
                longest.fold(LEAST_CALL_BYTES, u64::max).min(Limits::DEFAULT.bytes.into()) as u32,
            );
            (compiled, device) = emit::compile_for_device(tools, &policy, options)?;
        }
        let reads_caller = device.tools.iter().flatten().any(|tool| tool.reads_caller);
        let tools = compiled.tools.into_iter().zip(device.tools);
        let tools = tools.map(|(compiled, tool)| FirmwareTool {
            compiled,
            arguments: tool.map(|tool| tool.arguments),
        });
        Ok(Self {
            image: compiled.image,
            tools: tools.collect(),
            needs: device.needs.all,
            sizes: device.sizes,
            reads_caller,
        })
    }

    /// The Cargo features of `argwall-c` or `argwall-core` that the image needs, each once.
    pub fn features(&self) -> Vec<&'static str> {
        let mut features: Vec<_> =
            self.needs.iter().map(|need| need.feature).chain(["device"]).collect();
        sort::by(&mut features, Ord::cmp);
        features.dedup();
        features
    }

    /// The tools that have a handler, each with its position and its struct.
    fn handled(&self) -> impl Iterator<Item = (usize, &str, &Storage)> {
        let tools = self.tools.iter().enumerate();
        tools.filter_map(|(position, tool)| {
            Some((position, tool.compiled.name.as_str(), tool.arguments.as_ref()?))
        })
    }
}

/// The comment on a field called `name`: its key if that differs, its description and its default.
fn notes(member: &StructMember, name: &str) -> String {
    let notes = [
        (member.name != name).then(|| format!("{}.", quote(&member.name))),
        member.description.clone(),
        member.default.as_ref().map(|json| format!("Default: {json}.")),
    ];
    names::comment(&notes.into_iter().flatten().collect::<Vec<_>>().join(" "))
}
