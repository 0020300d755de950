//! Writes the record that a tool, or a schema on its own, starts from.

use std::mem::offset_of;

use argwall_core::Limits;
use argwall_core::image::layout::{Ref, ToolRecord, U16, U32, U64, tool_flag};

use super::needs::MemoryNeeds;
use super::writer::ImageWriter;
use crate::policy::{BoundPolicy, ToolPolicy};

/// What a tool's record holds besides its schema.
pub(super) struct ToolSettings<'a> {
    pub(super) name: &'a str,
    pub(super) limits: Limits,
    pub(super) flags: u16,
    pub(super) policy: Option<(&'a ToolPolicy, &'a BoundPolicy)>,
    pub(super) output: Ref,
    pub(super) one_pass: bool,
    /// The policy is checked again on what the tool's model makes of a call.
    pub(super) has_model: bool,
}

impl<'a> ToolSettings<'a> {
    /// Plain JSON Schema: nothing is closed or repaired.
    pub(super) fn plain(name: &'a str, limits: Limits) -> Self {
        Self {
            name,
            limits,
            flags: 0,
            policy: None,
            output: Ref::NONE,
            one_pass: false,
            has_model: false,
        }
    }
}

/// Completes `record` with the settings and the memory that it needs. Only the evaluator reads
/// that, so the record of a tool that a device decodes ends before it.
pub(super) fn write_record(
    writer: &mut ImageWriter,
    settings: &ToolSettings<'_>,
    memory: &MemoryNeeds,
    record: ToolRecord,
) -> Ref {
    let (limits, compares) =
        (settings.limits, if memory.compares { tool_flag::COMPARES } else { 0 });
    let record = ToolRecord {
        name: writer.text(settings.name),
        flags: U16::new(record.flags.get() | settings.flags | compares),
        output: settings.output,
        max_bytes: U32::new(limits.bytes),
        max_depth: U32::new(limits.depth),
        max_values: U32::new(limits.values),
        max_steps: U64::new(limits.steps.unwrap_or(0)),
        needs: memory.needs(),
        ..record
    };
    let length =
        if record.root.is_some() { size_of::<ToolRecord>() } else { offset_of!(ToolRecord, needs) };
    writer.records(&bytemuck::bytes_of(&record)[..length])
}
