//! The short lists of names that a device searches. Each name follows a byte of length, and is
//! followed by a payload whose size the reader knows.

/// What is left of a list.
#[derive(Clone, Copy)]
pub(crate) struct PackedNames<'a> {
    pub(crate) bytes: &'a [u8],
    payload: usize,
}

impl<'a> PackedNames<'a> {
    #[inline(always)]
    pub(crate) fn new(bytes: &'a [u8], payload: usize) -> Self {
        Self { bytes, payload }
    }

    /// The position of `name`. What is left then starts with its payload.
    #[inline(never)]
    pub(crate) fn seek(&mut self, name: &[u8]) -> Option<usize> {
        let (mut bytes, mut position) = (self.bytes, 0);
        loop {
            let length = usize::from(*bytes.split_off_first()?);
            if length == name.len() {
                let (own, rest) = bytes.split_at_checked(length)?;
                if own.iter().zip(name).all(|(one, other)| one == other) {
                    self.bytes = rest;
                    return Some(position);
                }
            }
            (bytes, position) = (bytes.get(length + self.payload..)?, position + 1);
        }
    }
}

impl<'a> Iterator for PackedNames<'a> {
    type Item = &'a [u8];

    #[inline(never)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (&length, rest) = self.bytes.split_first()?;
        self.bytes = rest.get(usize::from(length) + self.payload..)?;
        rest.get(..length.into())
    }
}
