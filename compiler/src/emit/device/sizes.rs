//! Works out a device's memory from its structs, and writes its image's directory.

use argwall_core::image::decoding::{DIRECTORY, DeviceTool, Directory, ENVELOPE_WORDS};
use argwall_core::image::layout::{Header, Ref, ToolRecord, U16, U32, tool_flag};
use argwall_core::{DeviceLayout, Image, Tool, phrase};

use super::coverage::Covered;
use super::{DecodedTool, Device};
use crate::emit::prepare::Prepared;
use crate::emit::writer::ImageWriter;
use crate::structs::Storage;

/// Tokens beyond those of any valid call, for the values that problems name.
const SPARE_TOKENS: usize = 44;
/// The least memory that a message is rendered in. A longer one is rendered once for each piece.
const MESSAGE_ROOM: usize = 512;
/// The words of one rate's window.
const WINDOW_WORDS: usize = size_of::<argwall_core::state::Window>() / 4;

/// The bytes that a device needs. Each pair is without the feature `wide`, and with it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// All the memory that a server is lent.
    pub memory: [usize; 2],
    /// The part of it that holds the text of a call's arguments.
    pub call: usize,
    /// The part that holds the fields of a result.
    pub result: usize,
}

/// The most tokens that a valid value holds at once, and the containers with a slot inside one
/// another.
pub(super) fn tokens_and_levels(
    storage: &Storage,
    covered: Option<&Covered>,
    prepared: &Prepared,
) -> (usize, usize) {
    let inner = |position: usize, storage| {
        tokens_and_levels(storage, covered.map(|covered| &covered.inside[position]), prepared)
    };
    let (own, (tokens, levels)) = match storage {
        Storage::Array(capacity, item) => {
            let mut schemas = covered.into_iter().flat_map(|covered| &covered.schemas);
            let is_distinct = schemas.any(|applied| prepared.graph[applied.inner].unique_items);
            (if is_distinct { *capacity } else { 0 }, inner(0, &item.storage))
        }
        Storage::Object(members) => {
            let all = members
                .iter()
                .enumerate()
                .map(|(position, member)| inner(position, &member.storage));
            (members.len(), all.fold((1, 0), |most, one| (most.0.max(one.0), most.1.max(one.1))))
        }
        _ => return (1, 0),
    };
    (1 + own + tokens, 1 + levels)
}

/// The most values in a valid call, with its defaults.
fn values(storage: &Storage) -> usize {
    1 + match storage {
        Storage::Array(capacity, item) => capacity * values(&item.storage),
        Storage::Object(members) => members.iter().map(|member| values(&member.storage)).sum(),
        _ => 0,
    }
}

/// Completes a tool's record, and gives the words of its workspace without `wide` and with it.
fn size_workspace(tool: Tool<'_>, decoded: &mut DecodedTool) -> [Option<usize>; 2] {
    let (limits, record) = (tool.limits(), &mut decoded.record);
    let bytes = limits.bytes as usize;
    // A call cannot have more values than this, so with as many tokens none is ever given up.
    let all = (limits.values as usize).min(bytes / 2 + 1 + limits.depth as usize);
    let mut needed = decoded.needed_tokens;
    let mut tokens = all.min(needed + SPARE_TOKENS);
    let layout = DeviceLayout::of(tool, &decoded.memory);
    let mut evaluator = [Some(0); 2];
    if layout.is_evaluated {
        // Escapes and defaults can make the checked text longer than the one that was sent.
        let checked = 3 * bytes + decoded.longest_call as usize;
        record.arena_words = U32::new(checked.div_ceil(4) as u32);
        tokens = needed + SPARE_TOKENS;
        evaluator = [
            tool.narrow_workspace_words(bytes).filter(|_| checked < u16::MAX.into()),
            Some(tool.workspace_words(bytes)),
        ];
    } else if record.keeps_tokens != 0 {
        let valid = values(&decoded.arguments);
        tokens = all.min(2 * valid + SPARE_TOKENS) + if layout.has_defaults { valid } else { 0 };
        needed = 0;
        record.arena_words = U32::new(layout.default_arena_words as u32);
    }
    let tokens = tokens.min(usize::from(u16::MAX) - 1);
    let spare = if tokens >= limits.values as usize {
        u16::MAX.into()
    } else {
        tokens.saturating_sub(needed)
    };
    (record.tokens, record.spare_tokens) = (U16::new(tokens as u16), U16::new(spare as u16));
    let own = layout.workspace_words(record, decoded.levels);
    let is_narrow = bytes < u16::MAX.into();
    let arena = record.arena_words.get() as usize;
    [0, 1].map(|width| {
        Some(arena + own[width].max(evaluator[width]?)).filter(|_| is_narrow || width == 1)
    })
}

/// Starts the image of a device: after the header, its phrases and room for its directory.
pub(in crate::emit) fn begin(writer: &mut ImageWriter) {
    writer.records(&phrase::TABLE[phrase::TABLE_START..]);
    assert_eq!(writer.reserve(size_of::<Directory>()), DIRECTORY);
}

/// Ends the image of a device. `tools` has where each tool's record lies, and its listing.
pub(in crate::emit) fn finish(
    device: &mut Device,
    writer: &mut ImageWriter,
    header: &Header,
    tools: &[(Ref, &str)],
) {
    let listings: Vec<Ref> = (tools.iter().zip(&device.tools))
        .map(|((_, listing), decoded)| {
            decoded.as_ref().map_or(Ref::NONE, |_| writer.expects(listing))
        })
        .collect();
    // A tool's record may be cut short, but must be read as a whole one.
    let last = tools.iter().map(|(place, _)| place.get() as usize).max().unwrap_or(0);
    writer.reserve((last + size_of::<ToolRecord>()).saturating_sub(writer.len()));
    let image = Image::already_verified(writer.bytes());
    let (mut records, mut workspace) = (Vec::new(), [Some(0); 2]);
    let (mut windows, mut largest, mut call, mut reads_time) =
        (usize::from(header.rate.count.get() != 0), MESSAGE_ROOM, 2, false);
    for (((place, _), decoded), listing) in tools.iter().zip(&mut device.tools).zip(listings) {
        let (Some(decoded), Ok(tool)) = (decoded, Tool::at(image, *place)) else {
            records.push(DeviceTool { record: *place, ..DeviceTool::default() });
            continue;
        };
        let own = size_workspace(tool, decoded);
        workspace = [0, 1].map(|width| Some(own[width]?.max(workspace[width]?)));
        records.push(DeviceTool {
            record: *place,
            listing,
            first_window: U16::new(windows as u16),
            ..decoded.record
        });
        (windows, largest) = (windows + decoded.rates, largest.max(decoded.arguments.size()));
        (call, reads_time) = (
            call.max(tool.limits().bytes as usize),
            reads_time || tool.has(tool_flag::READS_CLOCK),
        );
    }
    let tools = writer.records(&records);
    let needs = &mut device.needs;
    needs.tool.clear();
    needs.add_header(writer.features);
    if windows > 0 {
        needs.add("rates", "the overall `rate`");
    }
    if workspace[0].is_none() || writer.len() >= u16::MAX.into() {
        needs.add("wide", "an image or a call of over 64 KB");
        workspace[0] = workspace[1];
    }
    let (workspace, parts) = (
        workspace.map(Option::unwrap_or_default),
        [2 * largest.div_ceil(8), windows * WINDOW_WORDS, call.div_ceil(4)],
    );
    let [struct_words, window_words, text_words] = parts.map(|words| U32::new(words as u32));
    let memory = workspace.map(|words| {
        (4 * (parts.iter().sum::<usize>() + ENVELOPE_WORDS + words)).next_multiple_of(8)
    });
    let directory = Directory {
        length: U32::new(writer.len() as u32),
        tools,
        tool_count: U32::new(records.len() as u32),
        features: U32::new(needs.bits()),
        struct_words,
        window_words,
        text_words,
        memory_words: memory.map(|bytes| U32::new((bytes / 4) as u32)),
        reads_time: reads_time.into(),
    };
    writer.fill(DIRECTORY, bytemuck::bytes_of(&directory));
    device.sizes = Sizes { memory, call, result: 4 * workspace[0] };
}
