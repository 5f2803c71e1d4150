//! A stored value reads the same from the snapshot decoder, the binlog decoder and a plain SELECT.

mod agreement;
mod charsets;
mod generate;
mod json;
mod reading;
mod types;
