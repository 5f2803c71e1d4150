//! What a change looks like as a record: its topic, key, headers and value.

mod change;

pub use change::*;
