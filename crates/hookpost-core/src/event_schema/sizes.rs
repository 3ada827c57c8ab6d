//! Estimates the memory that the parts of a schema take, since the library copies some of them.

use super::error::SchemaError;
use super::limits::{MAX_LOCATION_LEN, MAX_MEMORY, ensure};
use foldhash::HashMap;
use serde_json::Value;

const BYTES_PER_VALUE: usize = size_of::<Value>();
/// A `BTreeMap` allocates room for eleven members at once.
const BYTES_PER_OBJECT: usize = 640;

/// The size of each array and object of one schema.
#[derive(Default)]
pub struct Sizes {
    containers: HashMap<*const Value, Size>,
    /// An error in the schema may carry a copy of every object above it.
    copied: usize,
}

#[derive(Clone, Copy)]
pub struct Size {
    /// The memory of the value and everything that it contains.
    pub bytes: usize,
    pub location_len: usize,
}

pub fn ensure_memory(bytes: usize) -> Result<(), SchemaError> {
    ensure(bytes <= MAX_MEMORY, || {
        let most = MAX_MEMORY >> 20;
        format!("would take over {most} MiB when compiled; move what is deeply nested to $defs")
    })
}

impl Sizes {
    pub fn of(schema: &Value) -> Result<Self, SchemaError> {
        let mut sizes = Self::default();
        sizes.measure(schema, 0)?;
        ensure_memory(sizes.copied)?;
        Ok(sizes)
    }

    /// The parts of a built-in meta-schema are small, and count as scalars.
    pub fn get(&self, value: &Value) -> Size {
        let bytes = BYTES_PER_VALUE + value.as_str().map_or(0, str::len);
        let scalar = Size { bytes, location_len: 0 };
        self.containers.get(&std::ptr::from_ref(value)).copied().unwrap_or(scalar)
    }

    fn measure(&mut self, value: &Value, mut location_len: usize) -> Result<usize, SchemaError> {
        let mut bytes = BYTES_PER_VALUE;
        match value {
            Value::Array(items) => {
                for item in items {
                    bytes += self.measure(item, location_len + "/0".len())?;
                }
            }
            Value::Object(members) => {
                let ids = ["$id", "id"].into_iter().filter_map(|id| members.get(id)?.as_str());
                location_len += ids.map(str::len).sum::<usize>();
                bytes += BYTES_PER_OBJECT;
                for (name, member) in members {
                    bytes += name.len() + self.measure(member, location_len + 1 + name.len())?;
                }
                self.copied += bytes + location_len;
            }
            _ => bytes = self.get(value).bytes,
        }
        ensure(location_len <= MAX_LOCATION_LEN, || {
            format!("has a path of names and ids that is longer than {MAX_LOCATION_LEN} bytes")
        })?;
        if value.is_array() || value.is_object() {
            self.containers.insert(value, Size { bytes, location_len });
        }
        Ok(bytes)
    }
}
