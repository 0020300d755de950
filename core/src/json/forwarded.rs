//! The arguments as their handler gets them: without the defaults that only rules see, and without
//! the members that the policy added. Every search is linear in the container.

use super::{TokenId, Type, Value, mark};

impl<'a> Value<'a> {
    fn forwarded_from(&self, mut id: TokenId) -> Option<Self> {
        loop {
            let token = self.json.tokens.get(id.index())?;
            if !token.has(mark::IMPLIED) {
                return Some(self.json.value(id));
            }
            id = token.next;
        }
    }

    /// The first item or member that the handler gets.
    pub fn first_forwarded(&self) -> Option<Self> {
        self.forwarded_from(self.token().first_child())
    }

    /// The next item or member of its container that the handler gets.
    pub fn next_forwarded(&self) -> Option<Self> {
        self.forwarded_from(self.token().next)
    }

    /// The items or members that the handler gets, in the order sent.
    pub fn forwarded(&self) -> impl Iterator<Item = Self> + use<'a> {
        core::iter::successors(self.first_forwarded(), Self::next_forwarded)
    }

    /// The forwarded value that a JSON Pointer (RFC 6901) leads to from here.
    pub fn select(&self, pointer: &[u8]) -> Option<Self> {
        let mut segments = pointer.split(|&byte| byte == b'/');
        let mut value = segments.next()?.is_empty().then_some(*self)?;
        for segment in segments {
            let index = if value.kind() == Type::Array { Some(index(segment)?) } else { None };
            value = value.first_forwarded()?;
            while !value.key_bytes().map_or(value.index() == index, |key| spells(segment, key)) {
                value = value.next_forwarded()?;
            }
        }
        Some(value)
    }
}

fn index(segment: &[u8]) -> Option<usize> {
    if matches!(segment, [] | [b'0', _, ..]) {
        return None;
    }
    segment.iter().try_fold(0_usize, |sum, digit| {
        sum.checked_mul(10)?.checked_add(digit.is_ascii_digit().then_some(digit & 15)?.into())
    })
}

fn spells(mut segment: &[u8], mut key: &[u8]) -> bool {
    loop {
        (segment, key) = match (segment, key) {
            ([b'~', b'0', segment @ ..], [b'~', key @ ..])
            | ([b'~', b'1', segment @ ..], [b'/', key @ ..]) => (segment, key),
            ([a, segment @ ..], [b, key @ ..]) if a == b && *a != b'~' => (segment, key),
            _ => return segment.is_empty() && key.is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::json::Json;

    #[test]
    fn follows_pointers() {
        let text = br#"{"a":[10,{"":11}],"m~n":12,"x/y":13,"0":14}"#;
        let mut memory = vec![0; Json::words_for(text)];
        let root = Json::parse(text, &mut memory).unwrap().root();
        let number = |pointer: &str| root.select(pointer.as_bytes())?.as_decimal()?.to_i64();
        let found = ["/a/0", "/a/1/", "/m~0n", "/x~1y", "/0"].map(number);
        assert_eq!(found, [10, 11, 12, 13, 14].map(Some));
        assert_eq!(root.select(b"").map(|value| value.id()), Some(root.id()));
        for pointer in ["a", "/a/00", "/a/2", "/a/-", "/a/", "/m~n", "/x/y", "/0/0", "/"] {
            assert!(root.select(pointer.as_bytes()).is_none(), "{pointer}");
        }
    }
}
