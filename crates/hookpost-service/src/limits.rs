//! The limits on the size of requests.

#[derive(Debug, Clone, Copy)]
pub struct RequestLimits {
    /// Of an event's JSON object, as it is submitted.
    pub event_bytes: usize,
    pub batch_bytes: usize,
    pub batch_events: usize,
    pub inbound_bytes: usize,
    /// Of JSON that is parsed into a tree.
    pub json_depth: usize,
    /// Of all large request bodies together.
    pub memory_bytes: usize,
}
