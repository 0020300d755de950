//! What a handler has thrown, as `src/thrown.ts` describes it.

use argwall::server::{self, ErrorClass};
use napi_derive::napi;

/// [`server::Thrown`]. `error_class` and `number` are those of [`ErrorClass::named`].
#[napi(object, object_to_js = false)]
pub struct Thrown {
    pub error_class: String,
    pub number: i64,
    pub text: String,
    pub trace: String,
}

impl Thrown {
    pub fn borrowed(&self) -> server::Thrown<'_> {
        let class = ErrorClass::named(&self.error_class, self.number);
        server::Thrown { class, text: &self.text, trace: &self.trace }
    }
}

#[napi]
fn is_meant_for_model(thrown: Thrown) -> bool {
    thrown.borrowed().class.is_meant_for_model()
}
