//! The definitions of the server's tables at one binlog position.

mod table;

pub use table::*;
