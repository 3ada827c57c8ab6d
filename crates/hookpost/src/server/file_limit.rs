//! Divides the limit on open files between incoming and outgoing connections, so that neither
//! clients nor endpoints can exhaust it.

use anyhow::ensure;
use hookpost_core::scheduler::Limits;

const PREFERRED_LIMIT: u64 = 65_536;
const MIN_LIMIT: usize = 256;
/// The descriptors that are kept for the database, the listening sockets and DNS lookups.
const RESERVED: usize = 64;
const MAX_SPARE_CONNECTIONS: usize = 256;

/// How many connections of each kind may be open at once.
pub struct ConnectionBudget {
    /// The attempts in each of the scheduler's three pools. As many connections to endpoints may
    /// also be idle.
    pub pool_attempts: usize,
    /// The client connections on each listener.
    pub connections: usize,
    /// The extra connections on each listener that are accepted only to tell clients to retry.
    pub spare_connections: usize,
}

impl ConnectionBudget {
    /// Raises the process's limit if the system allows it, and divides it. Half is for deliveries.
    /// The other half is for clients, each of which can also cause one request to an endpoint.
    pub fn allocate(wanted_connections: usize, listeners: usize) -> anyhow::Result<Self> {
        let limit =
            rlimit::increase_nofile_limit(PREFERRED_LIMIT.max(8 * wanted_connections as u64))?
                as usize;
        ensure!(
            limit >= MIN_LIMIT,
            "the limit on open files is {limit}, and must be at least {MIN_LIMIT}; raise it with ulimit -n or LimitNOFILE"
        );
        let half = (limit - RESERVED) / 2;
        let per_listener = half / listeners;
        let spare_connections = (per_listener / 5).min(MAX_SPARE_CONNECTIONS);
        let connections = wanted_connections.min((per_listener - spare_connections) / 2);
        if connections < wanted_connections {
            tracing::warn!(
                limit,
                connections,
                "the limit on open files is too low for --max-connections; accepting fewer connections"
            );
        }
        let pool_attempts = Limits::default().pool_attempts.min(half / 4);
        Ok(Self { pool_attempts, connections, spare_connections })
    }
}
