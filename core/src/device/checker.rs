//! One call on a device, from its text to its struct or its refusal.

use crate::image::decoding::{DIRECTORY, DeviceTool, Directory, ENVELOPE_WORDS};
use crate::image::layout::{self, Ref};
use crate::json::Json;
use crate::json::lex::same_bytes;
use crate::memory::take_mut;
use crate::stage::{Refusal, Stage};
use crate::{Buffer, Check, Context, Image, Kind, Limit, Tool, Verdict, decode, linked, message};

/// Why a [`Checker`] cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupError {
    /// The image is not one that this version's `argwall generate` wrote.
    Image,
    /// The image needs a Cargo feature that the core was built without.
    MissingFeature,
    /// The memory is less than the generated code asks for.
    Memory,
}

/// What a call is judged by, besides its text.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    /// An object of `scopes` and other claims, or [`Json::NULL`].
    pub caller: &'a Json<'a>,
    /// For rules: the Unix time, if it is known.
    pub unix_seconds: Option<i64>,
    /// For rates: milliseconds from any origin, by a clock that never goes back.
    pub clock_ms: u64,
}

/// The tools of an image.
#[derive(Clone, Copy)]
pub(super) struct ToolList<'a> {
    pub(super) image: Image<'a>,
    directory: &'a Directory,
}

impl<'a> ToolList<'a> {
    /// The tool at `position`, and what a device knows of it.
    #[inline(always)]
    pub(super) fn get(&self, position: usize) -> Option<(Tool<'a>, &'a DeviceTool)> {
        let (record, own) = self.records(position)?;
        Some((Tool { image: self.image, record }, own))
    }

    #[inline(never)]
    fn records(&self, position: usize) -> Option<(&'a layout::ToolRecord, &'a DeviceTool)> {
        let Directory { tools, tool_count, .. } = self.directory;
        (position < tool_count.get() as usize).then_some(())?;
        let place = tools.get().wrapping_add(position.wrapping_mul(size_of::<DeviceTool>()) as u32);
        let own: &DeviceTool = self.image.record(Ref::new(place)).ok()?;
        Some((self.image.record(own.record).ok()?, own))
    }
}

/// A call, and what has been made of it. It is filled where it lies, since a copy would take a
/// tenth of a device's stack.
pub(super) struct JudgedCall<'a> {
    name: &'a [u8],
    length: usize,
    moment: Moment<'a>,
    tools: ToolList<'a>,
    /// Its tool's position and verdict, unless there is no such tool.
    pub(super) position: usize,
    verdict: Option<Verdict<'a>>,
    #[cfg(feature = "rates")]
    limited: Option<crate::admit::Limited>,
}

impl<'a> JudgedCall<'a> {
    /// A call to the tool `name`, with `length` bytes of arguments.
    #[inline(always)]
    pub(super) fn new(
        checker: &Checker<'a>,
        name: &'a [u8],
        length: usize,
        moment: Moment<'a>,
    ) -> Self {
        Self {
            name,
            length,
            moment,
            tools: checker.tools,
            position: 0,
            verdict: None,
            #[cfg(feature = "rates")]
            limited: None,
        }
    }

    /// Why it is refused, if it is.
    #[inline(always)]
    pub(super) fn kind(&self) -> Option<Kind> {
        #[cfg(feature = "rates")]
        if self.limited.is_some() {
            return Some(Kind::RateLimited);
        }
        match &self.verdict {
            Some(verdict) => verdict.kind(),
            None => Some(Kind::UnknownTool),
        }
    }

    /// Writes into `room` the text for the model, from the byte `skipped` on, and ends it with
    /// "..." if it is longer than `most`. Gives its whole length.
    #[inline(never)]
    pub(super) fn write_message(&self, room: &mut [u8], skipped: usize, most: usize) -> usize {
        let out = &mut Buffer::on_device(room, skipped, self.tools.image.bytes);
        match &self.verdict {
            #[cfg(feature = "rates")]
            verdict if let Some(limited) = self.limited => {
                limited.write_message(verdict.as_ref().map(|verdict| verdict.tool), out);
            }
            Some(verdict) => verdict.write_message_for(self.length, out),
            None => self.write_unknown_tool(out),
        }
        out.shorten(most);
        out.needed()
    }

    #[inline(never)]
    fn write_unknown_tool(&self, out: &mut Buffer<'_>) {
        let mut position = 0;
        let visible = core::iter::from_fn(|| {
            loop {
                let (tool, _) = self.tools.get(position)?;
                position += 1;
                if tool.is_open_to(self.moment.caller) {
                    return Some(tool.name());
                }
            }
        });
        message::write_unknown_tool_among(self.name, visible, out);
    }
}

/// Checks calls and decodes them, one at a time.
pub struct Checker<'a> {
    pub(super) tools: ToolList<'a>,
    /// The struct of the call that was last accepted.
    pub(super) decoded: &'a mut [u8],
    #[cfg(feature = "rates")]
    windows: &'a mut [crate::state::Window],
    pub(super) text: &'a mut [u8],
    /// A server takes the first [`ENVELOPE_WORDS`].
    pub(super) workspace: &'a mut [u32],
}

impl<'a> Checker<'a> {
    /// A checker for a generated image. `memory` may hold anything.
    ///
    /// The image is part of the program, so its checksum is not verified.
    #[inline(always)]
    pub fn new(image: &'a [u8], memory: &'a mut [u64]) -> Result<Self, SetupError> {
        let image = Image::already_verified(image);
        let (Ok(directory), Ok(header)) = (image.record::<Directory>(DIRECTORY), image.header())
        else {
            return Err(SetupError::Image);
        };
        if header.version != layout::VERSION || directory.length.get() as usize != image.bytes.len()
        {
            return Err(SetupError::Image);
        } else if directory.features.get() & !linked::FEATURE_BITS != 0 {
            return Err(SetupError::MissingFeature);
        }
        let memory = &mut bytemuck::must_cast_slice_mut(memory);
        let [narrow, wide] = directory.memory_words;
        if memory.len() < if super::IS_WIDE { wide } else { narrow }.get() as usize {
            return Err(SetupError::Memory);
        }
        let decoded = take_mut(memory, directory.struct_words.get() as usize);
        #[cfg(feature = "rates")]
        let windows = take_mut(memory, directory.window_words.get() as usize);
        #[cfg(feature = "rates")]
        windows.fill(crate::state::Window::EMPTY);
        Ok(Self {
            tools: ToolList { image, directory },
            decoded,
            #[cfg(feature = "rates")]
            windows,
            text: take_mut(memory, directory.text_words.get() as usize),
            workspace: core::mem::take(memory),
        })
    }

    /// Whether a rate needs [`Moment::clock_ms`], and whether a rule needs [`Moment::unix_seconds`].
    #[inline(always)]
    pub fn needs_clocks(&self) -> (bool, bool) {
        let Directory { window_words, reads_time, .. } = self.tools.directory;
        (cfg!(feature = "rates") && window_words.get() != 0, linked::POLICY && *reads_time != 0)
    }

    /// Checks a call. Gives its tool's position and the bytes of its struct, or else why it is
    /// refused and the length of the text for the model. That is written into `message`, and cut at
    /// a character's edge if there is no room for all.
    #[inline]
    pub fn check(
        &mut self,
        name: &[u8],
        arguments: &[u8],
        moment: Moment<'_>,
        message: &mut [u8],
    ) -> Result<(usize, &[u8]), (Kind, usize)> {
        crate::sink::copy_into(self.text, arguments);
        let mut judged = JudgedCall::new(self, name, arguments.len(), moment);
        self.judge(&mut judged);
        let (position, most) = (judged.position, message.len());
        match judged.kind() {
            Some(kind) => Err((kind, judged.write_message(message, 0, most).min(most))),
            None => Ok((position, self.decoded)),
        }
    }

    /// Judges a call of which `text` holds as much as it can. Gives memory that is free if the call
    /// is refused.
    #[inline(never)]
    pub(super) fn judge<'s>(&'s mut self, call: &mut JudgedCall<'s>) -> &'s mut [u8] {
        let Moment { caller, unix_seconds, .. } = call.moment;
        #[cfg(feature = "rates")]
        {
            call.limited =
                super::rates::charge_overall(self.tools.image, self.windows, call.moment.clock_ms)
                    .err();
            if call.limited.is_some() {
                return self.decoded;
            }
        }
        let (tool, record) = loop {
            let Some((tool, record)) = self.tools.get(call.position) else { return self.decoded };
            if same_bytes(tool.name(), call.name) {
                break (tool, record);
            }
            call.position += 1;
        };
        let verdict = call.verdict.insert(Verdict::of_refusal(tool, Refusal::Closed));
        let context = &Context { caller: *caller, now: unix_seconds.zip(Some(0)), ..Context::NONE };
        let text = self.text.get_mut(..call.length);
        match text.filter(|text| text.len() <= tool.record.max_bytes.get() as usize) {
            _ if !tool.is_open_to(caller) => {}
            None => verdict.stage = Stage::Refused(Limit::Bytes.into()),
            Some(text) if !tool.is_decoded() => {
                evaluate(verdict, record, text, self.workspace, self.decoded, context);
            }
            Some(text) => {
                decode::check(verdict, record, text, self.workspace, self.decoded, context)
            }
        }
        #[cfg(feature = "rates")]
        if verdict.kind().is_none() {
            call.limited =
                super::rates::charge(tool, record, self.windows, call.moment.clock_ms).err();
        }
        self.decoded
    }

    /// Gives up the memory that a server keeps a request in.
    #[inline(always)]
    pub(super) fn take_envelope(&mut self) -> &'a mut [u8] {
        take_mut(&mut self.workspace, ENVELOPE_WORDS)
    }
}

/// Lets the evaluator check a call, and decodes the arguments that it leaves.
#[inline(never)]
fn evaluate<'a>(
    verdict: &mut Verdict<'a>,
    record: &'a DeviceTool,
    text: &'a [u8],
    mut workspace: &'a mut [u32],
    decoded: &mut [u8],
    context: &Context<'_>,
) {
    let checked: &mut [u8] = take_mut(&mut workspace, record.arena_words.get() as usize);
    let mut check = Check::new(verdict.tool, text, workspace);
    check.run(context);
    let parked = check.park();
    if parked.kind().is_some() {
        return *verdict = Verdict::of(&parked, verdict.tool, text, workspace);
    }
    let mut written = Buffer::new(checked);
    check.verdict().write_arguments(&mut written);
    let length = written.needed();
    verdict.stage = Stage::Refused(Limit::Workspace.into());
    if let Some(checked) = checked.get_mut(..length) {
        decode::check(verdict, record, checked, workspace, decoded, context);
    }
}
