//! Generates ids.

use std::str::FromStr;

/// Returns `prefix`, an underscore and a UUID. The id is unique across nodes, and sorts by time.
pub fn new_id<T: FromStr<Err: std::fmt::Debug>>(prefix: &str) -> T {
    let mut buffer = uuid::Uuid::encode_buffer();
    let unique = uuid::Uuid::now_v7().simple().encode_lower(&mut buffer);
    [prefix, "_", unique].concat().parse().expect("letters, digits and an underscore make an id")
}
