//! Kafka Connect's own transforms and predicates.

use super::{Predicate, Transform};
use crate::config::ConfigError;
use crate::record::Options;

/// `None` for a class that is not one of them.
pub fn transform(_: &str, _: &Options) -> Result<Option<Box<dyn Transform>>, ConfigError> {
    Ok(None)
}

pub fn predicate(_: &str, _: &Options) -> Result<Option<Box<dyn Predicate>>, ConfigError> {
    Ok(None)
}
