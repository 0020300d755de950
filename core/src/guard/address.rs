//! Which IP addresses are public, after IANA's special-purpose address registries.

/// IPv4 blocks that are not public, and their prefix lengths.
const SPECIAL_V4: [([u8; 4], u8); 15] = [
    ([0, 0, 0, 0], 8),        // this network
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // carrier-grade NAT
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // Azure's platform endpoint, seen only from its machines
    ([169, 254, 0, 0], 16),   // link-local
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarking
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

/// Whether an address, given as the groups of its IPv6 form, is one of the public internet's.
///
/// An IPv4 address is given in its mapped form, `::ffff:a.b.c.d`.
pub fn is_public_address(groups: [u16; 8]) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4(u32::from(high) << 16 | u32::from(low));
    match groups {
        // Mapped and NAT64 addresses lead to the IPv4 address that they end in.
        [0, 0, 0, 0, 0, 0xFFFF, high, low] | [0x64, 0xFF9B, 0, 0, 0, 0, high, low] => {
            embedded(high, low)
        }
        // Protocol assignments (Teredo among them), documentation and 6to4.
        [0x2001, 0..0x200 | 0xDB8, ..] | [0x2002, ..] | [0x3FFF, 0..0x1000, ..] => false,
        // An ISATAP tunnel.
        [0x2000..0x4000, _, _, _, 0 | 0x200, 0x5EFE, high, low] => embedded(high, low),
        [first, ..] => matches!(first, 0x2000..0x4000),
    }
}

pub(super) fn is_public_v4(address: u32) -> bool {
    SPECIAL_V4.iter().all(|&(block, prefix)| {
        (address ^ u32::from_be_bytes(block)).leading_zeros() < u32::from(prefix)
    })
}
