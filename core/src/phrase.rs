//! The words that any refusal may need, on a device as on a host.
//!
//! Where the evaluator is built, a phrase is its text. Otherwise it is one byte, which leads to the
//! text in the [`TABLE`] that `argwall generate` puts in the image. That halves the code which
//! writes a phrase, and lets the image's own texts quote them.

macro_rules! phrases {
    ($($name:ident $text:expr;)*) => {
        const TEXTS: &[&str] = &[$($text,)*];

        #[cfg(decoder_only)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "named as the constants")]
        enum Position { $($name,)* Syntax }

        $(pub(crate) const $name: Phrase =
            cfg_select! { decoder_only => { Phrase(Position::$name as u8) } _ => { $text } };)*
    };
}

phrases! {
    UNKNOWN_TOOL "Unknown tool ";
    CALL_A_LISTED_TOOL " Call one of the listed tools.";
    CALLS_TO "Calls to ";
    ARE_DENIED " are denied: ";
    TURNED_OFF "the tool is turned off on this server";
    NO_ARGUMENTS_HELP ". Other arguments will not help.";

    THE_ARGUMENTS_FOR "The arguments for ";
    ARE " are";
    NOT_JSON " not valid JSON: ";
    DUPLICATE_KEY "duplicate key ";
    CUT_OFF_AFTER ", cut off after byte ";
    AT_BYTE ", at byte ";
    SEND_AGAIN " Send the whole call again.";
    SEND_EACH_KEY_ONCE " Send the whole call again, with each key once.";
    TOO_LARGE " too large";
    TOO_DEEP " nested too deeply";
    TOO_LARGE_FOR_MEMORY " too large for the memory that checks have";
    THE_LIMIT_IS ": the limit is ";
    SEND_SMALLER " Send something smaller or simpler, in several calls if need be.";

    INVALID_ARGUMENTS "Invalid arguments for ";
    FIX_THIS ". Fix this problem";
    FIX_THESE ". Fix these ";
    AND_CALL_AGAIN " and call again:";
    NEXT_LINE "\n- ";
    ARGUMENTS "arguments";
    STEPS_LEFT_OUT "[...]";
    COLON ": ";
    SEMICOLON "; ";
    COMMA ", ";
    ELLIPSIS "...";
    AND "and ";
    MORE " more";
    THE_SAME_GOES_FOR " The same goes for ";

    REQUIRED "required";
    MUST_BE "must be ";
    UNKNOWN_FIELD "unknown field";
    ALLOWED " Allowed: ";
    NO_FIELDS_ALLOWED " No fields are allowed here.";
    DID_YOU_MEAN " Did you mean ";
    OMIT_IT " To leave it unset, omit it.";
    SEND_THE_VALUE_ITSELF " Send the value itself, not JSON text in a string.";
    SEND_WITHOUT_QUOTES " Send it without quotes.";

    RECEIVED "received ";
    ITEM_AT "item [";
    REPEATS "] repeats an earlier one";
    NULL "null";
    TRUE "true";
    FALSE "false";
    A_BOOLEAN "a boolean";
    A_NUMBER "a number";
    A_STRING "a string";
    AN_ARRAY_OF "an array of ";
    AN_OBJECT "an object";

    SECRET_NAMES SECRET_WORDS;
    QUALIFIERS QUALIFIER_WORDS;
}

/// The words for each `Syntax`, in its order.
pub(crate) const SYNTAX_FAULTS: [&str; 13] = [
    "the JSON is incomplete",
    "expected a value",
    "expected a key in double quotes",
    "expected a colon after the key",
    "expected a comma or the closing bracket",
    "more text follows the value",
    "a number is misspelt",
    "NaN and Infinity are not JSON numbers",
    "a string has an invalid backslash escape",
    "a string has a lone surrogate escape",
    "a string has an unescaped newline or control character",
    "the text is not valid UTF-8",
    "an object has a duplicate key",
];

/// Names that end in one of these hold secrets. Case, separators and digits do not count.
pub(crate) const SECRET_WORDS: &str = " password passwords passwd pwd passphrase passphrases passcode \
    secret secrets token apikey apikeys privatekey accesskey secretkey signingkey encryptionkey \
    accountkey masterkey authkey credential credentials authorization bearer cookie jwt otp cvv \
    mnemonic seedphrase";

/// Words that may follow one of those, and name a copy or a spelling of the same secret.
pub(crate) const QUALIFIER_WORDS: &str = " confirmation confirm confirmed again repeat repeated \
    retype verify verification check new old current value text plain raw hash pem hex base b string \
    str data json header";

/// A text of this module.
#[cfg(not(decoder_only))]
pub(crate) type Phrase = &'static str;

/// A position in the [`TABLE`].
#[cfg(decoder_only)]
#[derive(Clone, Copy)]
pub(crate) struct Phrase(u8);

/// One of the [`SYNTAX_FAULTS`].
#[inline]
pub(crate) fn syntax_fault(position: u8) -> Phrase {
    cfg_select! {
        decoder_only => { Phrase(Position::Syntax as u8 + position) }
        _ => { SYNTAX_FAULTS.get(usize::from(position)).unwrap_or(&"") }
    }
}

/// Where the texts of phrases are found. Where the evaluator is built, it is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Phrases<'a>(
    cfg_select! { decoder_only => { &'a [u8] } _ => { core::marker::PhantomData<&'a [u8]> } },
);

impl<'a> Phrases<'a> {
    /// For text that is written with no image at hand. A generated server never links it.
    pub(crate) const BUILT_IN: Self = Self::of(&TABLE);

    /// Those of a device's image.
    #[inline(always)]
    pub(crate) const fn of(_image: &'a [u8]) -> Self {
        Self(cfg_select! { decoder_only => { _image } _ => { core::marker::PhantomData } })
    }

    #[cfg_attr(decoder_only, inline(never))]
    #[cfg_attr(not(decoder_only), inline(always))]
    pub(crate) fn get(&self, phrase: Phrase) -> &'a [u8] {
        cfg_select! { decoder_only => { text_at(phrase.0, self.0) } _ => { phrase.as_bytes() } }
    }
}

#[cfg(any(decoder_only, test))]
#[inline(always)]
fn text_at(position: u8, image: &[u8]) -> &[u8] {
    let at = TABLE_START + 2 * usize::from(position);
    let Some(&[a, b, c, d]) = image.get(at..at + 4) else { return &[] };
    crate::memory::part(image, u16::from_le_bytes([a, b]).into(), u16::from_le_bytes([c, d]).into())
}

/// The table follows the header of a device's image.
pub const TABLE_START: usize = 41;
const COUNT: usize = TEXTS.len() + SYNTAX_FAULTS.len();

#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
const fn nth_text(position: usize) -> &'static [u8] {
    match position.checked_sub(TEXTS.len()) {
        None => TEXTS[position].as_bytes(),
        Some(code) => SYNTAX_FAULTS[code].as_bytes(),
    }
}

/// Where in an image the text at `position` starts.
const fn start_of(position: usize) -> usize {
    let (mut start, mut earlier) = (TABLE_START + 2 * (COUNT + 1), 0);
    while earlier < position {
        (start, earlier) = (start + nth_text(earlier).len(), earlier + 1);
    }
    start
}

/// Room for a header; where each text starts and the last ends, in 16 bits; and the texts.
#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
pub static TABLE: [u8; start_of(COUNT)] = {
    let (mut table, mut position) = ([0; _], 0);
    while position <= COUNT {
        let (start, entry) = (start_of(position), TABLE_START + 2 * position);
        [table[entry], table[entry + 1]] = (start as u16).to_le_bytes();
        let (text, mut at) = (if position < COUNT { nth_text(position) } else { &[] }, 0);
        while at < text.len() {
            (table[start + at], at) = (text[at], at + 1);
        }
        position += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_every_text() {
        for (text, position) in TEXTS.iter().chain(&SYNTAX_FAULTS).zip(0..) {
            assert_eq!(text_at(position, &TABLE), text.as_bytes());
        }
    }
}
