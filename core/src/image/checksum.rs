//! An image's CRC-32, as in Ethernet and zlib. It detects every error of one or two bits in up to
//! 512 MB, of three bits in up to 11 KB, and every burst of up to 32 bits.

const fn after_eight_bits(mut sum: u32) -> u32 {
    let mut bit = 0;
    while bit < 8 {
        (sum, bit) = (sum >> 1 ^ if sum & 1 != 0 { 0xEDB8_8320 } else { 0 }, bit + 1);
    }
    sum
}

#[allow(clippy::indexing_slicing, reason = "it is evaluated when compiling")]
static TABLE: [u32; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        (table[byte], byte) = (after_eight_bits(byte as u32), byte + 1);
    }
    table
};

/// The CRC-32 of `bytes`.
pub fn checksum(bytes: &[u8]) -> u32 {
    !bytes.iter().fold(!0, |sum, &byte| {
        let low = byte ^ sum as u8;
        // Firmware has no flash to spare for the table.
        let known = TABLE.get(usize::from(low)).filter(|_| cfg!(not(target_os = "none")));
        sum >> 8 ^ known.map_or_else(|| after_eight_bits(low.into()), |&known| known)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_error_of_two_bits_changes_it() {
        assert_eq!(checksum(b"123456789"), 0xCBF4_3926);
        let mut bytes: Vec<u8> = (0..40).collect();
        let sound = checksum(&bytes);
        for (first, second) in
            (0..320).flat_map(|first| (0..first).map(move |second| (first, second)))
        {
            let flip = |bytes: &mut [u8]| {
                [first, second].into_iter().for_each(|bit| bytes[bit / 8] ^= 1 << (bit % 8))
            };
            flip(&mut bytes);
            assert_ne!(checksum(&bytes), sound);
            flip(&mut bytes);
        }
    }
}
