//! The arguments in a form that key order, spacing and number spelling do not change, and that no
//! other arguments have. Idempotency records hold hashes of it, so it is a stored format.

use super::Check;
use crate::json::{Decimal, TextLocation, Token, TokenId, Type, mark, widen};
use crate::{Limit, Sink};

/// Which values are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CanonicalForm {
    /// Those that the handler is given.
    Forwarded,
    /// Those that it acts on: with the schema's defaults, and without fields that are null. A null
    /// in a map or a free-form object is data, and stays.
    Meant,
}

impl CanonicalForm {
    fn leaves_out(self, token: &Token) -> bool {
        match self {
            Self::Forwarded => token.has(mark::IMPLIED),
            // The members that the policy adds are marked to be kept from repairs.
            Self::Meant if token.has(mark::IMPLIED) => token.has(mark::KEEP),
            Self::Meant => {
                let is_in_default =
                    matches!(TextLocation::of(token.flags >> mark::KEY_SHIFT), TextLocation::Image);
                token.kind() == Type::Null
                    && token.has(mark::MEMBER)
                    && (token.has(mark::DECLARED) || is_in_default)
            }
        }
    }
}

impl Check<'_> {
    /// For idempotent tools, from [`Progress::Authorized`](super::Progress::Authorized) on. Gives a
    /// bit for the name of each declared null that was left out.
    pub(crate) fn write_canonical(
        &mut self,
        form: CanonicalForm,
        out: &mut impl Sink,
    ) -> Result<u32, Limit> {
        self.eval.forget_extras(0);
        self.eval.prepare(TokenId::ROOT)?;
        let values = self.eval.canonical();
        let (json, mut next, mut nulls) = (values.json, Some(TokenId::ROOT), 0);
        while let Some(id) = next {
            let token = json.token(id);
            if form.leaves_out(token) {
                if token.kind() == Type::Null && token.has(mark::DECLARED) {
                    let name = json.key(token).iter();
                    let hash = name.fold(0, |hash: u32, byte| {
                        (hash ^ u32::from(*byte)).wrapping_mul(0x9e37_79b1)
                    });
                    nulls |= 1 << (hash >> 27);
                }
                next = values.after_all_of(id, TokenId::ROOT);
                continue;
            }
            let size = match token.kind() {
                Type::String => widen(token.len),
                Type::Array | Type::Object => {
                    json.children(id).filter(|(_, child)| !form.leaves_out(child)).count() as u32
                }
                _ => token.has(mark::TRUE).into(),
            };
            out.put(&token.key_len.to_le_bytes());
            out.put(json.key(token));
            out.put(&[token.kind() as u8]);
            match token.kind() {
                Type::Number => Decimal::new(json.text(token)).write_canonical(out),
                _ => out.put(&size.to_le_bytes()),
            }
            out.put(if token.kind() == Type::String { json.text(token) } else { b";" });
            next = values.after(id, TokenId::ROOT);
        }
        Ok(nulls)
    }
}
