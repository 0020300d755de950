//! Checked arguments into `#[derive(Deserialize)]` types, with no heap.
//!
//! The deserializer reads the tape that was checked, so the handler cannot see other values than
//! the schema did. Strings can be borrowed, escapes or not. A value that does not fit its type is
//! an [`Error`], and is never cut or wrapped. Serde recurses as deep as the type nests; what a type
//! ignores is not visited.

/// Gives `$define` serde's two method names for each integer type.
macro_rules! each_integer {
    ($define:ident) => {
        $define! {
            deserialize_i8 visit_i8 i8, deserialize_u8 visit_u8 u8,
            deserialize_i16 visit_i16 i16, deserialize_u16 visit_u16 u16,
            deserialize_i32 visit_i32 i32, deserialize_u32 visit_u32 u32,
            deserialize_i64 visit_i64 i64, deserialize_u64 visit_u64 u64,
            deserialize_i128 visit_i128 i128, deserialize_u128 visit_u128 u128,
        }
    };
}

mod containers;
mod error;

use serde::de::{Deserialize, Deserializer, Error as _, Visitor};

use crate::Verdict;
use crate::json::{Type, Value, mark};
use containers::{ForwardedChildren, Variant};
pub use error::Error;
pub(crate) use error::Mismatch;

impl<'a> Verdict<'a> {
    /// The arguments of an accepted call, as a `T`. Any other call is an error too, so
    /// [`Error::write_message`] is all that a handler needs for its refusals.
    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        let arguments = self.arguments().filter(|_| self.kind().is_none());
        let arguments = arguments.ok_or_else(|| Error::custom("the call was refused"))?;
        T::deserialize(arguments).map_err(|error| error.at(arguments))
    }
}

impl<'de> Value<'de> {
    fn integer<T: TryFrom<i128> + core::str::FromStr>(self) -> Option<T> {
        match self.as_decimal()?.to_i128() {
            Some(number) => number.try_into().ok(),
            None => core::str::from_utf8(self.number_text()?).ok()?.parse().ok(),
        }
    }

    fn double(self) -> Result<f64, Error> {
        let number = self.as_decimal().ok_or_else(|| Error::wants("a number"))?;
        number.to_f64().ok_or_else(|| Error::wants("a number below 1e308, of at most 100 digits"))
    }
}

macro_rules! integers {
    ($($deserialize:ident $visit:ident $kind:ty,)*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.integer().ok_or_else(|| Error::range(<$kind>::MIN, <$kind>::MAX))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.json.text(self.token());
        match self.kind() {
            Type::Null => visitor.visit_unit(),
            Type::Boolean => visitor.visit_bool(self.token().has(mark::TRUE)),
            Type::Number => {
                let is_integer = self.token().has(mark::PLAIN | mark::WHOLE);
                match self.integer::<i128>().filter(|_| is_integer) {
                    Some(whole) if let Ok(whole) = whole.try_into() => visitor.visit_u64(whole),
                    Some(whole) if let Ok(whole) = whole.try_into() => visitor.visit_i64(whole),
                    Some(whole) => visitor.visit_i128(whole),
                    None => self.deserialize_f64(visitor),
                }
            }
            Type::String => match core::str::from_utf8(text) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => visitor.visit_borrowed_bytes(text),
            },
            Type::Array => ForwardedChildren::visit(self, |items| visitor.visit_seq(items)),
            Type::Object => ForwardedChildren::visit(self, |members| visitor.visit_map(members)),
        }
    }

    each_integer!(integers);

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.double()? as f32 {
            single if single.is_finite() => visitor.visit_f32(single),
            _ => Err(Error::wants("a number from -3.4e38 to 3.4e38")),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.double()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.kind() == Type::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// Serde would also fill a struct from an array, by position, past every check of a name.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.kind() {
            Type::Object => ForwardedChildren::visit(self, |members| visitor.visit_map(members)),
            _ => Err(Error::wants("an object")),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let variant = Variant::of(self);
        visitor
            .visit_enum(variant.ok_or_else(|| Error::wants("a name, or an object of one field"))?)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier
    }
}
