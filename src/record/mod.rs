//! What a change looks like as a record: its topic, key, headers and value.
//!
//! A [`Shape`] holds them as trees of Connect schemas ([`Node`]) whose leaves are expressions
//! ([`Expr`]). Column rules and transforms work on shapes, once for each table version and kind of
//! record. Nothing here knows a format.

pub mod calendar;
mod change;
pub mod column;
mod connector;
mod envelope;
mod expr;
pub mod java;
pub mod names;
mod node;
pub mod notices;
mod options;
mod schema_change;
mod shape;
pub mod transform;

pub use change::*;
pub use connector::Connector;
pub use envelope::{Kind, TableShapes};
pub use expr::*;
pub use node::*;
pub use options::Options;
pub use schema_change::{SchemaChange, SchemaChanges};
pub use shape::*;
