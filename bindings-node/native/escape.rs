//! A JavaScript string to JSON text, byte for byte as `JSON.stringify` and UTF-8 would give it.
//!
//! The engine does that a character at a time, and in three passes. This finds the characters that
//! need work a block at a time, and moves the runs between them whole.

use argwall_core::json::scan::StopBytes;
use wide::{i16x8, u8x16};

const BLOCK: usize = 64;
/// The most that a block writes: six bytes for each unit, and a run that is copied past its end.
const BLOCK_ROOM: usize = 7 * BLOCK + 8;

/// Why a string was not written. `src/native.ts` has the same numbers.
#[derive(Clone, Copy)]
pub enum WriteFailure {
    LoneSurrogate = -1,
    NoRoom = -2,
}

/// How each ASCII character that cannot stand for itself is written; the last byte is the length.
static ESCAPES: [[u8; 8]; 0x80] = {
    let (mut table, digits, mut code) = ([[0; 8]; 0x80], b"0123456789abcdef", 0);
    while code < 0x20 {
        table[code] = [b'\\', b'u', b'0', b'0', digits[code >> 4], digits[code & 15], 0, 6];
        code += 1;
    }
    let (codes, letters, mut index) = (b"\x08\t\n\x0c\r\"\\", b"btnfr\"\\", 0);
    while index < codes.len() {
        table[codes[index] as usize] = [b'\\', letters[index], 0, 0, 0, 0, 0, 2];
        index += 1;
    }
    table
};

/// Narrows `units` into `bytes`, and gives a bit for each that does not stand for itself. A unit
/// that fits no byte becomes 0 or 0xFF, and neither of those does.
#[inline(always)]
fn narrow(units: &[u16; BLOCK], bytes: &mut [u8; 2 * BLOCK]) -> u64 {
    let blocks = units.as_chunks::<16>().0.iter().zip(bytes.as_chunks_mut().0);
    blocks.rev().fold(0, |stops, (&units, bytes)| {
        let [low, high] = bytemuck::cast::<_, [i16x8; 2]>(units);
        *bytes = u8x16::narrow_i16x8(low, high).to_array();
        stops << 16 | u64::from(StopBytes::NotPlain.mask(bytes))
    })
}

/// Writes the unit at `index`, which is not ASCII. A pair is written at its first half.
#[inline(always)]
fn write_wide(units: &[u16], index: usize, out: &mut [u8]) -> Result<usize, WriteFailure> {
    let unit = units[index];
    let character = match char::from_u32(unit.into()) {
        Some(character) => character,
        None if unit >= 0xDC00 && matches!(units[..index], [.., 0xD800..0xDC00]) => return Ok(0),
        None => char::decode_utf16(units[index..].iter().copied())
            .next()
            .and_then(Result::ok)
            .ok_or(WriteFailure::LoneSurrogate)?,
    };
    Ok(character.encode_utf8(out).len())
}

/// Writes `units`, without quotes, and gives the length. `out` needs [`BLOCK_ROOM`] bytes to spare.
pub fn escape(units: &[u16], out: &mut [u8]) -> Result<usize, WriteFailure> {
    let (mut written, mut bytes, mut padded) = (0, [0; 2 * BLOCK], [b' '.into(); BLOCK]);
    for (number, chunk) in units.chunks(BLOCK).enumerate() {
        let block = chunk.first_chunk().unwrap_or_else(|| {
            padded[..chunk.len()].copy_from_slice(chunk);
            &padded
        });
        let room: &mut [u8; BLOCK_ROOM] =
            out.get_mut(written..).and_then(<[u8]>::first_chunk_mut).ok_or(WriteFailure::NoRoom)?;
        let mut stops = narrow(block, &mut bytes);
        let (mut from, mut at) = (0, 0);
        room[..BLOCK].copy_from_slice(&bytes[..BLOCK]);
        while stops != 0 {
            let stop = stops.trailing_zeros() as usize;
            at += stop - from;
            at += match ESCAPES.get(usize::from(block[stop])) {
                Some(escape) => {
                    room[at..at + 8].copy_from_slice(escape);
                    escape[7].into()
                }
                None => write_wide(units, number * BLOCK + stop, &mut room[at..])?,
            };
            (from, stops) = (stop + 1, stops & (stops - 1));
            // A copy of fixed length has no branches. What is too much gets overwritten.
            room[at..at + BLOCK].copy_from_slice(&bytes[from..from + BLOCK]);
        }
        written += at + chunk.len() - from;
    }
    Ok(written)
}
