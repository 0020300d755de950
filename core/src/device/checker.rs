//! One call on a device, from its text to its struct or its refusal.

use crate::image::decoding::{DeviceTool, Directory, ENVELOPE_WORDS};
use crate::image::layout::{self, Ref};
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
    /// The caller, and the time that rules see.
    pub context: &'a Context<'a>,
    /// For rates: milliseconds from any origin, by a clock that never goes back.
    pub clock_ms: u64,
}

/// Hears of a refusal: its kind, free memory, and what writes its message.
pub(super) type Refuse<'a> = dyn FnMut(Kind, &mut [u8], &dyn Fn(&mut Buffer<'_>)) + 'a;

/// Checks calls and decodes them, one at a time.
pub struct Checker<'a> {
    pub(super) image: Image<'a>,
    pub(super) tools: &'a [DeviceTool],
    /// The struct of the call that was last accepted.
    pub(super) decoded: &'a mut [u8],
    #[cfg(feature = "rates")]
    windows: &'a mut [crate::state::Window],
    pub(super) text: &'a mut [u8],
    /// For a server to take.
    pub(super) envelope: &'a mut [u8],
    pub(super) workspace: &'a mut [u32],
}

impl<'a> Checker<'a> {
    /// A checker for a generated image. `memory` may hold anything.
    ///
    /// The image is part of the program, so its checksum is not verified.
    pub fn new(image: &'a [u8], memory: &'a mut [u64]) -> Result<Self, SetupError> {
        let (image, directory) = Self::directory(image).ok_or(SetupError::Image)?;
        if directory.features.get() & !linked::FEATURE_BITS != 0 {
            return Err(SetupError::MissingFeature);
        }
        let memory = &mut bytemuck::try_cast_slice_mut(memory).unwrap_or_default();
        let decoded = take_mut(memory, directory.struct_words.get() as usize);
        #[cfg(feature = "rates")]
        let windows = take_mut(memory, directory.window_words.get() as usize);
        #[cfg(feature = "rates")]
        windows.fill(crate::state::Window::EMPTY);
        let text = take_mut(memory, directory.text_words.get() as usize);
        let envelope = take_mut(memory, ENVELOPE_WORDS);
        let [narrow, wide] = directory.workspace_words;
        let needed = if super::IS_WIDE { wide } else { narrow };
        if decoded.is_empty() || text.is_empty() || memory.len() < needed.get() as usize {
            return Err(SetupError::Memory);
        }
        Ok(Self {
            image,
            tools: image.list(directory.tools).or(Err(SetupError::Image))?,
            decoded,
            #[cfg(feature = "rates")]
            windows,
            text,
            envelope,
            workspace: core::mem::take(memory),
        })
    }

    fn directory(bytes: &'a [u8]) -> Option<(Image<'a>, &'a Directory)> {
        let image = Image::already_verified(bytes);
        let header = image.header().ok()?;
        let is_ours = header.magic == layout::MAGIC && header.version == layout::VERSION;
        let start = bytes.len().wrapping_sub(size_of::<Directory>()) as u32;
        let directory: &Directory = image.record(Ref::new(start)).ok()?;
        (is_ours && header.length.get() as usize == bytes.len()).then_some((image, directory))
    }

    /// Whether a rate needs [`Moment::clock_ms`], and whether a rule needs [`Context::now`].
    pub fn needs_clocks(&self) -> (bool, bool) {
        Self::directory(self.image.bytes).map_or((false, false), |(_, directory)| {
            (directory.window_words.get() != 0, directory.reads_time != 0)
        })
    }

    /// Checks a call. Gives its tool's position and the bytes of its struct, or else says why it
    /// is refused and appends the text for the model to `message`.
    pub fn check(
        &mut self,
        name: &[u8],
        arguments: &[u8],
        moment: Moment<'_>,
        message: &mut Buffer<'_>,
    ) -> Result<(usize, &[u8]), Kind> {
        crate::sink::copy_into(self.text, 0, arguments);
        let mut refusal = Kind::Unavailable;
        let tool = self.admit(name, arguments.len(), moment, &mut |kind, _, write| {
            refusal = kind;
            write(message);
        });
        tool.map(|tool| (tool, &*self.decoded)).ok_or(refusal)
    }

    /// The same for a call of `length` bytes, of which `text` holds as many as it can.
    #[inline(never)]
    pub(super) fn admit(
        &mut self,
        name: &[u8],
        length: usize,
        moment: Moment<'_>,
        refuse: &mut Refuse<'_>,
    ) -> Option<usize> {
        let (image, caller) = (self.image, &moment.context.caller);
        #[cfg(feature = "rates")]
        if let Err(limited) = super::rates::charge_overall(image, self.windows, moment.clock_ms) {
            refuse(Kind::RateLimited, self.decoded, &|out| limited.write_message(None, out));
            return None;
        }
        let Some((position, tool, record)) = self.find(name) else {
            let write =
                |out: &mut Buffer<'_>| message::write_unknown_tool(image, name, caller, out);
            refuse(Kind::UnknownTool, self.decoded, &write);
            return None;
        };
        let mut verdict = refused(tool, Refusal::Closed);
        let text = self.text.get_mut(..length);
        match text.filter(|_| length <= tool.record.max_bytes.get() as usize) {
            _ if !tool.is_open_to(caller) => {}
            None => verdict.stage = Stage::Refused(Limit::Bytes.into()),
            Some(text) if linked::EVALUATOR && tool.record.root.is_some() => {
                verdict =
                    evaluate((tool, record), text, self.workspace, self.decoded, moment.context);
            }
            Some(text) => decode::check(
                &mut verdict,
                record,
                text,
                self.workspace,
                self.decoded,
                moment.context,
            ),
        }
        if let Some(kind) = verdict.kind() {
            refuse(kind, self.decoded, &|out| verdict.write_message_for(length, out));
            return None;
        }
        #[cfg(feature = "rates")]
        if let Err(limited) = super::rates::charge(tool, record, self.windows, moment.clock_ms) {
            refuse(Kind::RateLimited, self.decoded, &|out| limited.write_message(Some(tool), out));
            return None;
        }
        Some(position)
    }

    fn find(&self, name: &[u8]) -> Option<(usize, Tool<'a>, &'a DeviceTool)> {
        let (position, entry) = self.image.find_name(self.image.header().ok()?.tools, name)?;
        Some((position, Tool::at(self.image, entry.operand).ok()?, self.tools.get(position)?))
    }
}

fn refused(tool: Tool<'_>, refusal: Refusal) -> Verdict<'_> {
    Verdict::of_refusal(tool, refusal)
}

/// Lets the evaluator check a call, and decodes the arguments that it leaves.
#[inline(never)]
fn evaluate<'a>(
    (tool, record): (Tool<'a>, &'a DeviceTool),
    text: &'a [u8],
    mut workspace: &'a mut [u32],
    decoded: &mut [u8],
    context: &Context<'_>,
) -> Verdict<'a> {
    let checked: &mut [u8] = take_mut(&mut workspace, record.arena_words.get() as usize);
    let mut check = Check::new(tool, text, workspace);
    check.run(context);
    let parked = check.park();
    if parked.kind().is_some() {
        return Verdict::of(&parked, tool, text, workspace);
    }
    let mut written = Buffer::new(checked);
    check.verdict().write_arguments(&mut written);
    let length = written.needed();
    let mut verdict = refused(tool, Limit::Workspace.into());
    if let Some(checked) = checked.get_mut(..length) {
        decode::check(&mut verdict, record, checked, workspace, decoded, context);
    }
    verdict
}
