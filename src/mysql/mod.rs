//! Everything that is read from MySQL: binlog events and snapshot rows.

pub mod rows;
