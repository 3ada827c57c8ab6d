//! The values of one cache. When it is full, the tenant that uses the most of it makes room.

use super::recent::{ChangesSince, RecentChanges, Tick};
use hookpost_core::ids::TenantKey;
use hookpost_store::{Change, Tenant};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

/// A record of the catalog that can be cached.
pub trait Cached: Send + Sync + 'static {
    /// Returns the tenant whose share of the cache it uses, if it has one.
    fn tenant(&self) -> Option<TenantKey>;

    /// Returns whether one of the changes affects it.
    fn is_stale(&self, changes: ChangesSince<'_>) -> bool;

    /// Returns how many ordinary records it counts as.
    fn weight(&self) -> usize {
        1
    }
}

impl Cached for Tenant {
    fn tenant(&self) -> Option<TenantKey> {
        Some(self.key)
    }

    /// The id of its alert app is not kept up to date.
    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        changes.any_of(&[Change::Tenant(self.key), Change::TenantDeleted(self.key)])
    }

    fn weight(&self) -> usize {
        1 + self.settings.portal.logo.as_ref().map_or(0, |logo| logo.as_str().len() >> 11)
    }
}

type Owner = Option<TenantKey>;

pub struct Entry<V> {
    pub value: Arc<V>,
    /// The value includes every change up to this tick.
    pub as_of: Tick,
    /// Later entries have higher numbers.
    number: u64,
}

impl<V: Cached> Entry<V> {
    /// Returns whether the value includes every change that this node knows of.
    pub fn check(&mut self, recent: &RecentChanges) -> bool {
        let is_current = self.as_of == recent.now()
            || recent.since(self.as_of).is_some_and(|changes| !self.value.is_stale(changes));
        if is_current {
            self.as_of = recent.now();
        }
        is_current
    }
}

pub struct Entries<K, V> {
    capacity: usize,
    weight: usize,
    last_number: u64,
    by_key: HashMap<K, Entry<V>>,
    by_age: BTreeMap<(Owner, u64), K>,
    /// These two have the same owners and weights, and no zeros.
    shares: HashMap<Owner, usize>,
    by_share: BTreeSet<(usize, Owner)>,
}

impl<K: Hash + Eq + Clone, V: Cached> Entries<K, V> {
    pub fn new(capacity: usize) -> Self {
        let (by_key, by_age, shares, by_share) = Default::default();
        Self { capacity, weight: 0, last_number: 0, by_key, by_age, shares, by_share }
    }

    pub fn get(&mut self, key: &K) -> Option<&mut Entry<V>> {
        self.by_key.get_mut(key)
    }

    /// Adds or replaces a value, and returns those that it displaces. It is kept even if it alone
    /// exceeds the capacity.
    pub fn insert(&mut self, key: K, value: Arc<V>, as_of: Tick) -> Vec<Arc<V>> {
        let mut removed = Vec::from_iter(self.remove(&key));
        let (owner, weight) = (value.tenant(), value.weight());
        while self.weight + weight > self.capacity
            && let Some(&(_, largest)) = self.by_share.last()
            && let Some((_, oldest)) = self.by_age.range((largest, 0)..).next()
        {
            removed.extend(self.remove(&oldest.clone()));
        }
        self.last_number += 1;
        self.by_age.insert((owner, self.last_number), key.clone());
        self.by_key.insert(key, Entry { value, as_of, number: self.last_number });
        self.change_share(owner, |share| share + weight);
        removed
    }

    pub fn remove(&mut self, key: &K) -> Option<Arc<V>> {
        let Entry { value, number, .. } = self.by_key.remove(key)?;
        self.by_age.remove(&(value.tenant(), number));
        self.change_share(value.tenant(), |share| share - value.weight());
        Some(value)
    }

    /// Checks every value, and removes and returns the stale ones.
    pub fn remove_stale(&mut self, recent: &RecentChanges) -> Vec<Arc<V>> {
        let stale: Vec<K> = (self.by_key.iter_mut())
            .filter_map(|(key, entry)| (!entry.check(recent)).then(|| key.clone()))
            .collect();
        stale.iter().filter_map(|key| self.remove(key)).collect()
    }

    fn change_share(&mut self, owner: Owner, change: impl FnOnce(usize) -> usize) {
        let before = self.shares.remove(&owner).unwrap_or(0);
        let after = change(before);
        self.by_share.remove(&(before, owner));
        if after > 0 {
            self.shares.insert(owner, after);
            self.by_share.insert((after, owner));
        }
        self.weight = self.weight + after - before;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Record(i64, usize);

    impl Cached for Record {
        fn tenant(&self) -> Option<TenantKey> {
            Some(TenantKey(self.0))
        }

        fn is_stale(&self, _: ChangesSince<'_>) -> bool {
            false
        }

        fn weight(&self) -> usize {
            self.1
        }
    }

    fn keys(entries: &Entries<usize, Record>) -> Vec<usize> {
        entries.by_age.values().copied().collect()
    }

    #[test]
    fn a_tenant_that_fills_the_cache_evicts_only_its_own_oldest_entries() {
        let mut entries = Entries::new(5);
        for key in 0..100 {
            entries.insert(key, Arc::new(Record(if key < 2 { 1 } else { 2 }, 1)), Tick::default());
        }
        assert_eq!(keys(&entries), [0, 1, 97, 98, 99]);
        entries.insert(100, Arc::new(Record(3, 1)), Tick::default());
        assert_eq!(keys(&entries), [0, 1, 98, 99, 100]);
        entries.insert(100, Arc::new(Record(3, 9)), Tick::default());
        assert_eq!((keys(&entries), entries.weight), (vec![100], 9));
    }
}
