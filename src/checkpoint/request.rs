//! What other processes ask of a running connector, through its journal.

use serde::{Deserialize, Serialize};

use crate::catalog::TableName;

pub type RequestId = String;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Read these tables again, each with an optional condition in SQL.
    Snapshot(Vec<(TableName, Option<String>)>),
}
