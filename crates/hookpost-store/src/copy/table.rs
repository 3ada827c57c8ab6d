//! What the two ends of a copy tell each other.

/// A table that a copy has transferred.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopiedTable {
    /// The table's name.
    pub name: String,
    pub(super) columns: Vec<String>,
    /// Its number of rows.
    pub rows: u64,
}

row! {
    /// The last key that a sequence has returned.
    pub struct LastKey {
        /// `None` stands for the sequence that events and deliveries share.
        pub table: Option<String> = "name",
        pub key: i64 = "seq",
    }
}
