//! Everything that is read from MySQL: binlog events and snapshot rows.

pub mod charset;
pub mod rows;
