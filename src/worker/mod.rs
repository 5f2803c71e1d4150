//! A connector's life: its start, its retries and its stop.

mod connector;

pub use connector::{Connector, Output};
