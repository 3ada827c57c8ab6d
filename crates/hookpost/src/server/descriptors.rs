//! Shares out the file descriptors, so that neither clients nor receivers can use them up.

use anyhow::ensure;
use hookpost_core::scheduler::Limits;

const WANTED: u64 = 65_536;
const FEWEST: usize = 256;
/// For the database, the listeners and name lookups.
const RESERVED: usize = 64;
const MOST_SPARE_CONNECTIONS: usize = 256;

pub struct Shares {
    /// For each of the scheduler's three pools, and again for idle connections to receivers.
    pub pool_attempts: usize,
    /// These two are for each listener.
    pub connections: usize,
    pub spare_connections: usize,
}

impl Shares {
    /// Raises the limit as far as it may. Half is for sending. The other half is for clients, and
    /// for the one request to a receiver that each of them can cause.
    pub fn claim(wanted_connections: usize, listeners: usize) -> anyhow::Result<Self> {
        let limit =
            rlimit::increase_nofile_limit(WANTED.max(8 * wanted_connections as u64))? as usize;
        ensure!(
            limit >= FEWEST,
            "the limit on open files is {limit}, and must be at least {FEWEST}; raise it with ulimit -n or LimitNOFILE"
        );
        let half = (limit - RESERVED) / 2;
        let a_listener = half / listeners;
        let spare_connections = (a_listener / 5).min(MOST_SPARE_CONNECTIONS);
        let connections = wanted_connections.min((a_listener - spare_connections) / 2);
        if connections < wanted_connections {
            tracing::warn!(limit, connections, "the limit on open files lowers --max-connections");
        }
        let pool_attempts = Limits::default().pool_attempts.min(half / 4);
        Ok(Self { pool_attempts, connections, spare_connections })
    }
}
