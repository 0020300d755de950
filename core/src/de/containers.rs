//! Arrays, objects, keys and enums, as serde visits them.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::{Error, Mismatch};
use crate::json::Value;

/// The forwarded items or members of a container.
pub(super) struct ForwardedChildren<'de> {
    next: Option<Value<'de>>,
    taken: usize,
    /// The visitor has asked for an item past the last.
    is_spent: bool,
}

impl<'de> ForwardedChildren<'de> {
    /// Lets `visit` take the children of `container`, which must be all of them.
    pub(super) fn visit<T>(
        container: Value<'de>,
        visit: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut children = Self { next: container.first_forwarded(), taken: 0, is_spent: false };
        match visit(&mut children) {
            Ok(_) if children.next.is_some() => Err(Mismatch::Room(children.taken).into()),
            // A full collection names the length that it could not reach; a short tuple names the
            // length that it got.
            Err(Error { fault: Mismatch::Length(length), place: None, .. })
                if length == children.taken && !children.is_spent =>
            {
                Err(Mismatch::Room(length.saturating_sub(1)).into())
            }
            outcome => outcome,
        }
    }

    fn take<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.is_spent = self.next.is_none();
        let Some(child) = self.next else { return Ok(None) };
        (self.next, self.taken) = (child.next_forwarded(), self.taken + 1);
        seed.deserialize(child).map(Some).map_err(|error| error.at(child))
    }
}

impl<'de> SeqAccess<'de> for ForwardedChildren<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        self.take(seed)
    }
}

impl<'de> MapAccess<'de> for ForwardedChildren<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let Some(member) = self.next else { return Ok(None) };
        let key = KeyDeserializer(member.key().unwrap_or_default());
        seed.deserialize(key).map(Some).map_err(|error| error.at_key(member))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.take(seed)?.ok_or_else(|| Error::wants("an object with more fields"))
    }
}

/// A member's key, or a variant's name.
struct KeyDeserializer<'de>(&'de str);

macro_rules! integer_keys {
    ($($deserialize:ident $visit:ident $kind:ty,)*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            // With one spelling for each number, distinct keys stay distinct.
            let is_plain = !matches!(self.0.as_bytes(), [b'+', ..] | [b'0', _, ..] | [b'-', b'0', ..]);
            let number = self.0.parse().ok().filter(|_| is_plain);
            visitor.$visit(number.ok_or_else(|| Error::range(<$kind>::MIN, <$kind>::MAX))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for KeyDeserializer<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.0)
    }

    each_integer!(integer_keys);

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    serde::forward_to_deserialize_any! {
        bool f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct
        map struct identifier ignored_any
    }
}

/// An enum in serde's default form: `"name"`, or `{"name": content}`.
pub(super) struct Variant<'de> {
    name: &'de str,
    content: Option<Value<'de>>,
}

impl<'de> Variant<'de> {
    pub(super) fn of(value: Value<'de>) -> Option<Self> {
        if let Some(name) = value.as_str() {
            return Some(Self { name, content: None });
        }
        let member = value.first_forwarded().filter(|first| first.next_forwarded().is_none())?;
        Some(Self { name: member.key()?, content: Some(member) })
    }

    fn read<T>(self, read: impl FnOnce(Value<'de>) -> Result<T, Error>) -> Result<T, Error> {
        let content = self.content.ok_or_else(|| Error::wants("an object of one field"))?;
        read(content).map_err(|error| error.at(content))
    }
}

impl<'de> EnumAccess<'de> for Variant<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(KeyDeserializer(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        if self.content.is_some() { self.read(<()>::deserialize) } else { Ok(()) }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        self.read(|content| seed.deserialize(content))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.read(|content| content.deserialize_seq(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.read(|content| content.deserialize_struct("", fields, visitor))
    }
}
