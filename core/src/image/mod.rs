//! The compiled form of tools and policy: flat bytes that may sit in flash.
//!
//! Loading verifies the header, the checksum and the tool directory. Safety does not rest on that:
//! every later read is bounds-checked, and a bad one ends the check with [`Limit::Image`].

mod checksum;
#[doc(hidden)]
pub mod decoding;
#[cfg(feature = "fast")]
#[doc(hidden)]
pub mod keys;
#[doc(hidden)]
pub mod layout;
mod names;
#[cfg(feature = "device")]
pub(crate) mod packed;
#[cfg(feature = "fast")]
#[doc(hidden)]
pub mod plan;
mod tool;
#[cfg(feature = "fast")]
#[doc(hidden)]
pub mod tool_index;

use bytemuck::Pod;

use crate::Limit;
use crate::memory::or_rarely;
#[doc(hidden)]
pub use checksum::checksum;
use layout::{Header, Keyword, NodeHead, Ref, U32, feature, node_flag, quotation};
#[cfg(feature = "advice")]
pub(crate) use names::NameTable;
pub use tool::Tool;

/// Why bytes are not a usable image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageError {
    /// They do not start as an image does.
    NotAnImage,
    /// Another version of the compiler wrote them.
    Version,
    /// They are cut short or changed.
    Damaged,
    /// The image needs this Cargo feature, which the core was built without.
    MissingFeature(&'static str),
}

impl ImageError {
    /// The fault, and its mend, in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotAnImage => "this is not an argwall image",
            Self::Version => "the image has another format version; compile it again",
            Self::Damaged => "the image is damaged or cut short; compile it again",
            Self::MissingFeature(text) => text,
        }
    }
}

const FEATURES: [(u8, bool, &str); 7] = [
    (feature::FORMATS, cfg!(feature = "formats"), "the image needs the `formats` feature"),
    (feature::MATCHER, cfg!(feature = "matcher"), "the image needs the `matcher` feature"),
    (feature::GUARDS, cfg!(feature = "guards"), "the image needs the `guards` feature"),
    (feature::RULES, cfg!(feature = "rules"), "the image needs the `rules` feature"),
    (feature::STATE, cfg!(feature = "state"), "the image needs the `state` feature"),
    (
        feature::RECURSIVE_GUARDS,
        cfg!(feature = "recursive-guards"),
        "the image needs the `recursive-guards` feature",
    ),
    (
        feature::EXTENDED_RULES,
        cfg!(feature = "extended-rules"),
        "the image needs the `extended-rules` feature",
    ),
];

/// A view of an image.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub(crate) bytes: &'a [u8],
}

/// A schema, as the evaluator reads it.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) at: Ref,
    pub(crate) head: &'a NodeHead,
    pub(crate) assertions: &'a [Keyword],
    pub(crate) applicators: &'a [Keyword],
}

impl Node<'_> {
    /// Whether its schema admits nothing.
    #[inline]
    pub(crate) fn is_false(&self) -> bool {
        self.head.admits | self.head.flags & node_flag::UNREADABLE == 0
    }
}

impl<'a> Image<'a> {
    /// Verifies `bytes`, in time linear in their length.
    pub fn load(bytes: &'a [u8]) -> Result<Self, ImageError> {
        match bytes.strip_prefix(&layout::MAGIC) {
            None => return Err(ImageError::NotAnImage),
            Some([version, ..]) if *version != layout::VERSION => return Err(ImageError::Version),
            Some(_) => {}
        }
        let image = Self { bytes };
        let header = image.header().map_err(|_| ImageError::Damaged)?;
        let covered = bytes.get(layout::UNCHECKED_BYTES..).unwrap_or_default();
        if header.length.get() as usize != bytes.len() || header.checksum.get() != checksum(covered)
        {
            return Err(ImageError::Damaged);
        }
        if let Some((.., text)) =
            FEATURES.iter().find(|(bit, built, _)| header.features & bit != 0 && !built)
        {
            return Err(ImageError::MissingFeature(text));
        }
        let directory = image.names(header.tools).map_err(|_| ImageError::Damaged)?;
        for entry in directory.entries {
            let tool = Tool::at(image, entry.operand).ok().filter(|tool| tool.is_whole());
            let tool = tool.ok_or(ImageError::Damaged)?;
            if !cfg!(feature = "wide") && tool.narrow_workspace_words(0).is_none() {
                return Err(ImageError::MissingFeature(
                    "the image needs the `wide` feature, or smaller limits",
                ));
            }
        }
        Ok(image)
    }

    /// A view of bytes that [`load`](Self::load) has accepted before. Other bytes are still safe
    /// to check calls against, but the verdicts mean nothing.
    #[inline]
    pub const fn already_verified(bytes: &'a [u8]) -> Self {
        Self { bytes }
    }

    /// The settings that hold for every tool.
    #[inline]
    pub fn header(self) -> Result<&'a Header, Limit> {
        self.record(Ref::NONE)
    }

    /// Whether a call to an unknown tool is answered with a tool result, not a JSON-RPC error.
    pub fn unknown_tool_is_result(self) -> bool {
        self.header().is_ok_and(|header| header.unknown_tool_is_result != 0)
    }

    /// The tool called `name`.
    #[cfg_attr(feature = "fast", inline(always))]
    pub fn tool(self, name: &[u8]) -> Option<Tool<'a>> {
        Some(Tool { image: self, record: self.tool_record(name)? })
    }

    /// A whole [`Tool`] would be returned through memory, and reading it back would stall.
    #[cfg_attr(feature = "fast", inline(never))]
    fn tool_record(self, name: &[u8]) -> Option<&'a layout::ToolRecord> {
        #[cfg(feature = "fast")]
        if let Some(record) = self.indexed_tool(name, 0) {
            return Some(record);
        }
        self.search_tools(name)
    }

    #[cfg_attr(feature = "fast", cold, inline(never))]
    fn search_tools(self, name: &[u8]) -> Option<&'a layout::ToolRecord> {
        #[cfg(feature = "fast")]
        if let Some(record) = (1..tool_index::PROBES).find_map(|it| self.indexed_tool(name, it)) {
            return Some(record);
        }
        let (_, entry) = self.names(self.header().ok()?.tools).ok()?.find(name)?;
        self.record(entry.operand).ok()
    }

    /// Every tool, in the order compiled.
    pub fn tools(self) -> impl Iterator<Item = Tool<'a>> {
        let entries = self.entries(self.header().map_or(Ref::NONE, |header| header.tools));
        entries.iter().filter_map(move |entry| Tool::at(self, entry.operand).ok())
    }

    /// The record at `at`.
    #[inline(always)]
    pub fn record<T: Pod>(self, at: Ref) -> Result<&'a T, Limit> {
        let start = at.get() as usize;
        // Each is the fewer instructions where it is used.
        let bytes = if cfg!(target_os = "none") {
            self.bytes.get(start..).and_then(|rest| rest.get(..size_of::<T>()))
        } else {
            self.bytes.get(start..start.wrapping_add(size_of::<T>()))
        };
        bytemuck::try_from_bytes(bytes.ok_or(Limit::Image)?).map_err(|_| Limit::Image)
    }

    /// The same, where `at` may be none.
    #[inline(always)]
    pub fn optional_record<T: Pod>(self, at: Ref) -> Option<&'a T> {
        if at.is_some() { self.record(at).ok() } else { None }
    }

    /// Where one of its records lies.
    #[inline(always)]
    pub(crate) fn place_of<T: Pod>(self, record: &T) -> Ref {
        Ref::new(core::ptr::from_ref(record).addr().wrapping_sub(self.bytes.as_ptr().addr()) as u32)
    }

    /// Where a blob's bytes start, and the bytes.
    #[inline]
    pub(crate) fn placed_blob(self, at: Ref) -> Result<(usize, &'a [u8]), Limit> {
        if !at.is_some() {
            return Ok((0, &[]));
        }
        let after = Ref::new(at.get().wrapping_add(1));
        let (start, length) = match *self.record::<u8>(at)? {
            layout::LONG_BLOB => {
                core::hint::cold_path();
                (after.get() as usize + 4, self.record::<U32>(after)?.get() as usize)
            }
            length => (after.get() as usize, length.into()),
        };
        Ok((start, self.bytes.get(start..start.wrapping_add(length)).ok_or(Limit::Image)?))
    }

    #[inline]
    pub(crate) fn blob(self, at: Ref) -> Result<&'a [u8], Limit> {
        Ok(self.placed_blob(at)?.1)
    }

    /// A blob that only feeds a message, where a bad one can do no harm.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn text(self, at: Ref) -> &'a [u8] {
        if cfg!(not(target_os = "none")) {
            return or_rarely(self.blob(at).ok(), &[]);
        }
        // With no error to give, it takes a device half the code and time.
        let start = at.get() as usize;
        let (Some(&first), true) = (self.bytes.get(start), at.is_some()) else { return &[] };
        let (mut length, mut rest) =
            (first.into(), self.bytes.get(start + 1..).unwrap_or_default());
        if first == layout::LONG_BLOB {
            let Some((long, after)) = rest.split_first_chunk() else { return &[] };
            (length, rest) = (u32::from_le_bytes(*long), after);
        }
        let Some(text) = rest.get(..length as usize) else { return &[] };
        text
    }

    /// Writes a text that may hold [`quotation`]s.
    #[inline]
    pub(crate) fn write_quoting(&self, at: Ref, out: &mut impl crate::Sink) {
        let mut text = self.text(at);
        // Only compact images have quotations, and this test spares a host the search.
        if cfg!(not(target_os = "none")) && text.is_ascii() {
            return out.put(text);
        }
        while !text.is_empty() {
            let mut piece = self.take_piece(&mut text);
            while !piece.is_empty() {
                out.put(self.take_piece(&mut piece));
            }
        }
    }

    /// Takes a quotation off such a text, or all before the next, and gives what that stands for.
    #[cfg_attr(target_os = "none", inline(never))]
    fn take_piece(&self, text: &mut &'a [u8]) -> &'a [u8] {
        let (source, piece);
        (source, piece, *text) = match quotation::split(text) {
            Some((quoted, rest)) => (self.bytes, quoted, rest),
            None => {
                let mut own = 1;
                while text.get(own).is_some_and(|&byte| byte < 0xF8) {
                    own += 1;
                }
                (*text, 0..own, crate::memory::rest(text, own))
            }
        };
        crate::memory::part(source, piece.start, piece.end)
    }

    /// The list at `at`.
    #[inline]
    pub fn list<T: Pod>(self, at: Ref) -> Result<&'a [T], Limit> {
        cast(self.blob(at)?)
    }

    #[inline]
    pub(crate) fn node(self, mut at: Ref) -> Result<Node<'a>, Limit> {
        for _ in 0..2 {
            let (head, steps) =
                self.blob(at)?.split_at_checked(size_of::<NodeHead>()).ok_or(Limit::Image)?;
            let head: &NodeHead = bytemuck::try_from_bytes(head).map_err(|_| Limit::Image)?;
            if head.flags & node_flag::FORWARD == 0 {
                let (assertions, applicators) =
                    cast(steps)?.split_at_checked(head.assertions.into()).ok_or(Limit::Image)?;
                return Ok(Node { at, head, assertions, applicators });
            }
            at = head.expects;
        }
        Err(Limit::Image)
    }
}

#[inline(always)]
fn cast<T: Pod>(bytes: &[u8]) -> Result<&[T], Limit> {
    bytemuck::try_cast_slice(bytes).map_err(|_| Limit::Image)
}
