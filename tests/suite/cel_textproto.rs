//! Enough of the protobuf text format to read CEL's conformance files.

/// A message has fields; a scalar has only bytes, with quotes and escapes resolved.
#[derive(Debug, Default)]
pub struct Proto {
    pub bytes: Vec<u8>,
    pub fields: Vec<(String, Proto)>,
}

impl Proto {
    pub fn parse(text: &[u8]) -> Self {
        Reader(text).message()
    }

    pub fn all<'p>(&'p self, name: &'p str) -> impl Iterator<Item = &'p Self> {
        self.fields.iter().filter(move |(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn get<'p>(&'p self, name: &'p str) -> Option<&'p Self> {
        self.all(name).next()
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }
}

struct Reader<'t>(&'t [u8]);

impl<'t> Reader<'t> {
    fn take(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'t [u8] {
        let count = self.0.iter().take(most).take_while(|byte| wanted(byte)).count();
        self.0.split_off(..count).unwrap()
    }

    fn next(&mut self) -> u8 {
        *self.0.split_off_first().unwrap()
    }

    /// The next byte that is no space, separator or comment.
    fn peek(&mut self) -> Option<u8> {
        loop {
            self.take(usize::MAX, |byte| byte.is_ascii_whitespace() || b":,;".contains(byte));
            if !self.0.starts_with(b"#") {
                return self.0.first().copied();
            }
            self.take(usize::MAX, |byte| *byte != b'\n');
        }
    }

    fn word(&mut self) -> &'t [u8] {
        let word =
            self.take(usize::MAX, |byte| !byte.is_ascii_whitespace() && !b":,;{}".contains(byte));
        assert!(!word.is_empty());
        word
    }

    fn message(&mut self) -> Proto {
        let mut message = Proto::default();
        while self.peek().is_some_and(|byte| byte != b'}') {
            let name = String::from_utf8(self.word().into()).unwrap();
            let mut value = Proto::default();
            match self.peek() {
                Some(b'{') => {
                    self.next();
                    value = self.message();
                    self.next();
                }
                Some(b'"' | b'\'') => {
                    while matches!(self.peek(), Some(b'"' | b'\'')) {
                        self.string(&mut value.bytes);
                    }
                }
                _ => value.bytes = self.word().into(),
            }
            message.fields.push((name, value));
        }
        message
    }

    fn string(&mut self, out: &mut Vec<u8>) {
        let quote = self.next();
        loop {
            match self.next() {
                b'\\' if self.0[0].is_ascii_digit() => out.push(self.number(3, 8) as u8),
                b'\\' => match self.next() {
                    b'x' | b'X' => out.push(self.number(2, 16) as u8),
                    letter @ (b'u' | b'U') => {
                        let code = self.number(if letter == b'u' { 4 } else { 8 }, 16);
                        out.extend(char::from_u32(code).unwrap().to_string().bytes());
                    }
                    other => {
                        let control = b"abtnvfr".iter().position(|letter| *letter == other);
                        out.push(control.map_or(other, |at| 7 + at as u8));
                    }
                },
                byte if byte == quote => return,
                byte => out.push(byte),
            }
        }
    }

    fn number(&mut self, most: usize, radix: u32) -> u32 {
        let digits = self.take(most, |byte| char::from(*byte).is_digit(radix));
        u32::from_str_radix(str::from_utf8(digits).unwrap(), radix).unwrap()
    }
}
