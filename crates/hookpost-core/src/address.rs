//! The callback rule: which addresses and schemes a webhook may go to.

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const fn v4(a: u8, b: u8, c: u8, prefix_len: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix_len)
}

const fn v6(a: u16, b: u16, prefix_len: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix_len)
}

const NOT_PUBLIC_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 4),
    v4(240, 0, 0, 4),
];
const GLOBAL_UNICAST_V6: Ipv6Net = v6(0x2000, 0, 3);
const NOT_PUBLIC_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// An IPv6 address that only wraps an IPv4 address is judged as that one.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if NAT64.contains(&v6) => Ipv4Addr::from_bits(v6.to_bits() as u32).into(),
        other => other.to_canonical(),
    }
}

pub fn is_public(address: IpAddr) -> bool {
    match unwrapped(address) {
        IpAddr::V4(v4) => !NOT_PUBLIC_V4.iter().any(|net| net.contains(&v4)),
        IpAddr::V6(v6) => {
            GLOBAL_UNICAST_V6.contains(&v6) && !NOT_PUBLIC_V6.iter().any(|net| net.contains(&v6))
        }
    }
}

/// How far the operator has widened the rule. The default is public addresses over HTTPS.
#[derive(Debug, Clone, Default)]
pub struct AddressPolicy {
    pub allow_http: bool,
    pub allow_loopback: bool,
    pub allowed_nets: Vec<IpNet>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("the URL is plain http; use https, or start the server with --allow-http")]
    PlainHttp,
    #[error(
        "{0} is not a public address; use a public host, or start the server with --allow-net {net}",
        net = IpNet::from(unwrapped(*.0))
    )]
    NotPublic(IpAddr),
}

impl AddressPolicy {
    pub fn check_scheme(&self, is_https: bool) -> Result<(), AddressError> {
        if is_https || self.allow_http { Ok(()) } else { Err(AddressError::PlainHttp) }
    }

    /// One bad address refuses the host, since any of them might be the one that answers.
    pub fn check_addresses(&self, addresses: &[IpAddr]) -> Result<(), AddressError> {
        match addresses.iter().find(|&&address| !self.allows(address)) {
            Some(&address) => Err(AddressError::NotPublic(address)),
            None => Ok(()),
        }
    }

    fn allows(&self, address: IpAddr) -> bool {
        is_public(address)
            || (self.allow_loopback && address.to_canonical().is_loopback())
            || self.allowed_nets.iter().any(|net| net.contains(&unwrapped(address)))
    }
}
