//! Avro with a real schema registry, and Java's own readers on both formats.

mod front;
mod once;
