//! The limit on wrong passwords.
//!
//! Only the client that gave wrong passwords is ever refused, never the user name as such, so a
//! guesser can't lock its owner out. Guesses from many addresses lower what each of those addresses
//! is allowed. The trade-off is that a guesser with more addresses gets more guesses.
//!
//! Nothing here knows whether a name exists, so the limit can't reveal that.

use hookpost_store::TokenHash;
use ipnet::{IpNet, Ipv6Net};
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);
const QUARTER_HOUR: Duration = Duration::from_mins(15);

/// For one client and one name.
const CLIENT_AT_NAME: Rate = Rate(5, MINUTE);
/// For one address, whatever the names.
const ADDRESS: Rate = Rate(100, MINUTE);
/// A name that has had this many, from all addresses together, is under attack.
const ATTACK: Rate = Rate(20, QUARTER_HOUR);
/// For one address and a name that is under attack. It leaves the owner room for one typo.
const ADDRESS_IN_ATTACK: Rate = Rate(2, QUARTER_HOUR);
/// For an IPv6 /48, which one subscriber may hold. One /64 in it can't use these up.
const SITE_AT_NAME: Rate = Rate(50, QUARTER_HOUR);
const SITE: Rate = Rate(500, MINUTE);

/// About 4 MiB. Each wrong password costs a hash and adds at most six, so filling it takes minutes.
const MAX_COUNTERS: usize = 100_000;
/// IPv4 clients arrive from here through a NAT64 gateway.
const NAT64: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);

/// Who is giving a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Client {
    /// Known only by its address, which it may share with a guesser.
    Address(IpAddr),
    /// A browser that has signed in with this name's present password before.
    Device([u8; 16]),
    /// A user who is logged in.
    Login(TokenHash),
}

/// So many wrong passwords in a window that begins with the first of them.
#[derive(Clone, Copy, Hash)]
struct Rate(u32, Duration);

/// A counter's key, and its rate.
#[derive(Clone, Copy)]
struct Limit(u64, Rate);

struct Counter {
    failures: u32,
    ends: Instant,
}

#[derive(Default)]
pub struct Guesses {
    /// Keys are keyed hashes, so they have one size, and nobody can choose two that collide.
    hasher: RandomState,
    counters: HashMap<u64, Counter>,
}

/// The network that counts as one address, and for IPv6 the site around it.
fn networks(address: IpAddr) -> (IpNet, Option<IpNet>) {
    match address.to_canonical() {
        IpAddr::V6(address) if NAT64.contains(&address) => {
            (IpAddr::from(Ipv4Addr::from_bits(address.to_bits() as u32)).into(), None)
        }
        IpAddr::V6(address) => {
            let around = |prefix| Ipv6Net::new_assert(address, prefix).trunc().into();
            (around(64), Some(around(48)))
        }
        address => (address.into(), None),
    }
}

impl Guesses {
    /// How long the client must wait before it may try this name, if at all.
    pub fn wait(&self, client: Client, name: &str, now: Instant) -> Option<Duration> {
        let wait = |Limit(key, Rate(most, _))| {
            self.counter(key, now).filter(|one| one.failures >= most).map(|one| one.ends - now)
        };
        let in_attack = self
            .attack_limits(client, name)
            .and_then(|[on_name, on_address]| Some(wait(on_name)?.min(wait(on_address)?)));
        self.limits(client, name).into_iter().filter_map(wait).chain(in_attack).max()
    }

    /// Whether the client's address or site has given a wrong password in the last minute.
    pub fn is_suspect(&self, client: Client, now: Instant) -> bool {
        let Client::Address(address) = client else { return false };
        self.limits_for_any_name(address).any(|Limit(key, _)| self.counter(key, now).is_some())
    }

    pub fn record_failure(&mut self, client: Client, name: &str, now: Instant) {
        if self.counters.len() >= MAX_COUNTERS {
            self.make_room(now);
        }
        let in_attack = self.attack_limits(client, name).into_iter().flatten();
        for Limit(key, Rate(_, window)) in self.limits(client, name).into_iter().chain(in_attack) {
            let failures = self.counter(key, now).map_or(0, |counter| counter.failures);
            let ends = self.counter(key, now).map_or(now + window, |counter| counter.ends);
            self.counters.insert(key, Counter { failures: failures.saturating_add(1), ends });
        }
    }

    /// Reaching any one of these makes the client wait.
    fn limits(&self, client: Client, name: &str) -> Vec<Limit> {
        let Client::Address(address) = client else {
            return vec![self.limit((client, name), CLIENT_AT_NAME)];
        };
        let (own, site) = networks(address);
        let at_name = [self.limit((own, name), CLIENT_AT_NAME)].into_iter();
        let site_at_name = site.map(|site| self.limit((site, name), SITE_AT_NAME));
        at_name.chain(site_at_name).chain(self.limits_for_any_name(address)).collect()
    }

    fn limits_for_any_name(&self, address: IpAddr) -> impl Iterator<Item = Limit> {
        let (own, site) = networks(address);
        [self.limit(own, ADDRESS)].into_iter().chain(site.map(|site| self.limit(site, SITE)))
    }

    /// Reaching both of these makes the client wait.
    fn attack_limits(&self, client: Client, name: &str) -> Option<[Limit; 2]> {
        let Client::Address(address) = client else { return None };
        let (own, _) = networks(address);
        Some([self.limit(name, ATTACK), self.limit((own, name), ADDRESS_IN_ATTACK)])
    }

    fn limit(&self, subject: impl Hash, rate: Rate) -> Limit {
        Limit(self.hasher.hash_one((rate, subject)), rate)
    }

    fn counter(&self, key: u64, now: Instant) -> Option<&Counter> {
        self.counters.get(&key).filter(|counter| counter.ends > now)
    }

    /// Frees at least half. The lowest counts go first, so that a flood of single guesses doesn't
    /// release those who are waiting.
    fn make_room(&mut self, now: Instant) {
        let mut kept: Vec<_> = self.counters.drain().filter(|(_, one)| one.ends > now).collect();
        kept.sort_unstable_by_key(|(_, one)| std::cmp::Reverse((one.failures, one.ends)));
        self.counters.extend(kept.into_iter().take(MAX_COUNTERS / 2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> Client {
        Client::Address(address.parse().unwrap())
    }

    /// Guesses until it is refused, and gives the number of guesses.
    fn exhaust(guesses: &mut Guesses, client: Client, name: &str, now: Instant) -> usize {
        let guess = |_: &usize| {
            let may = guesses.wait(client, name, now).is_none();
            may.then(|| guesses.record_failure(client, name, now)).is_some()
        };
        (0..1000).take_while(guess).count()
    }

    #[test]
    fn a_guesser_waits_out_its_minute_and_nobody_else_does() {
        let (mut guesses, now, guesser) = (Guesses::default(), Instant::now(), at("192.0.2.1"));
        assert_eq!(exhaust(&mut guesses, guesser, "dev", now), 5);
        assert_eq!(guesses.wait(guesser, "dev", now), Some(MINUTE));
        assert_eq!(guesses.wait(guesser, "dev", now + MINUTE), None);
        assert_eq!(guesses.wait(guesser, "other", now), None);
        assert!(guesses.is_suspect(guesser, now));
        for owner in [at("192.0.2.2"), Client::Device([1; 16])] {
            assert!(!guesses.is_suspect(owner, now));
            assert_eq!(exhaust(&mut guesses, owner, "dev", now), 5);
        }
    }

    #[test]
    fn one_address_is_limited_across_names_and_over_time() {
        let (mut guesses, now, guesser) = (Guesses::default(), Instant::now(), at("192.0.2.1"));
        let names = (0..30).map(|name| exhaust(&mut guesses, guesser, &name.to_string(), now));
        assert_eq!(names.sum::<usize>(), 100);
        let minutes = (1..16).map(|n| exhaust(&mut guesses, guesser, "dev", now + MINUTE * n));
        assert_eq!(minutes.sum::<usize>(), 20);
    }

    #[test]
    fn many_addresses_get_two_guesses_each_and_the_owner_still_gets_in() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        let mut from = |n, now| exhaust(&mut guesses, at(&format!("192.0.2.{n}")), "dev", now);
        assert_eq!((1..=100).map(|n| from(n, now)).sum::<usize>(), 4 * 5 + 96 * 2);
        assert_eq!((1..=100).map(|n| from(n, now + MINUTE * 14)).sum::<usize>(), 0);
        let owner = at("192.0.2.200");
        guesses.record_failure(owner, "dev", now);
        assert_eq!(guesses.wait(owner, "dev", now), None);
        assert_eq!(guesses.wait(at("192.0.2.1"), "dev", now + QUARTER_HOUR), None);
    }

    #[test]
    fn an_ipv6_prefix_counts_as_one_address() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        let mut from = |address: &str| exhaust(&mut guesses, at(address), "dev", now);
        assert_eq!([from("2001:db8:1:0::1"), from("2001:db8:1:0:ffff::2")], [5, 0]);
        let rest_of_site = (1..200).map(|n| from(&format!("2001:db8:1:{n:x}::1")));
        assert_eq!(rest_of_site.sum::<usize>(), 45);
        assert_eq!(from("2001:db8:2::1"), 2);
        let wrapped = ["192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "64:ff9b::192.0.2.2"];
        assert_eq!(wrapped.map(from), [2, 0, 0, 2]);
    }

    #[test]
    fn a_flood_neither_grows_memory_nor_releases_a_guesser() {
        let (mut guesses, now, guesser) = (Guesses::default(), Instant::now(), at("192.0.2.1"));
        exhaust(&mut guesses, guesser, "dev", now);
        for n in 0..MAX_COUNTERS as u32 / 3 {
            let flooder = Client::Address(Ipv4Addr::from_bits(n).into());
            guesses.record_failure(flooder, &n.to_string(), now);
            assert!(guesses.counters.len() < MAX_COUNTERS + 6);
        }
        assert_eq!(guesses.wait(guesser, "dev", now), Some(MINUTE));
    }
}
