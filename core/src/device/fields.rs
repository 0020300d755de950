//! Reads a decoded struct from its bytes, for generated Rust.

/// The bytes of a struct that the decoder filled, from some offset on.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    /// What starts `offset` bytes further on.
    #[inline]
    #[must_use]
    pub fn at(self, offset: usize) -> Self {
        Self(self.0.get(offset..).unwrap_or_default())
    }

    /// The bytes of a little-endian number.
    #[inline]
    pub fn bytes<const N: usize>(self) -> [u8; N] {
        self.0.first_chunk().copied().unwrap_or([0; N])
    }

    /// A boolean, or the flag that says whether there is a value.
    #[inline]
    pub fn flag(self) -> bool {
        self.bytes() != [0]
    }

    /// A string.
    pub fn text<const N: usize>(self) -> heapless::String<N> {
        let bytes = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        let mut text = heapless::String::new();
        _ = text.push_str(str::from_utf8(bytes).unwrap_or_default());
        text
    }

    /// The first `count` items, which lie `stride` bytes apart.
    pub fn list<T, const N: usize>(
        self,
        count: usize,
        stride: usize,
        item: impl Fn(Self) -> T,
    ) -> heapless::Vec<T, N> {
        let mut list = heapless::Vec::new();
        (0..count).for_each(|index| _ = list.push(item(self.at(index * stride))));
        list
    }
}
