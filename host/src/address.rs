//! The public-address test, for handlers to apply when they connect.

use std::net::IpAddr;

/// Whether `address` is one of the public internet's, by the test that the `url` guard applies.
///
/// A guard sees a name, not what DNS answers for it or where a redirect leads. Apply this to each
/// address before connecting to it.
///
/// ```
/// assert!(argwall::is_public_address([93, 184, 215, 14].into()));
/// assert!(!argwall::is_public_address([10, 0, 0, 5].into()));
/// ```
pub fn is_public_address(address: IpAddr) -> bool {
    let address = match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    };
    argwall_core::guard::is_public_address(address.segments())
}
