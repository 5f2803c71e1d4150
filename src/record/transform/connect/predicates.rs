//! TopicNameMatches, HasHeaderKey and RecordIsTombstone.

use fancy_regex::Regex;

use crate::config::{ConfigError, whole_java_regex};
use crate::record::transform::Predicate;
use crate::record::{Expr, Options, Shape};

pub struct TopicNameMatches(Regex);

impl TopicNameMatches {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        whole_java_regex(&options.setting("pattern"), options.required("pattern")?).map(Self)
    }
}

impl Predicate for TopicNameMatches {
    fn test(&self, shape: &Shape) -> Expr {
        let gave_up = "the pattern of TopicNameMatches is too complex; simplify it";
        let matches = self.0.is_match(&shape.topic);
        matches.map_or_else(|_| Expr::failure(gave_up), Expr::bool)
    }
}

pub struct HasHeaderKey(pub String);

impl Predicate for HasHeaderKey {
    fn test(&self, shape: &Shape) -> Expr {
        Expr::bool(shape.headers.iter().any(|header| header.name == self.0))
    }
}

pub struct RecordIsTombstone;

impl Predicate for RecordIsTombstone {
    fn test(&self, shape: &Shape) -> Expr {
        let present = shape
            .value
            .as_ref()
            .map_or(Expr::FALSE, |value| value.is_present());
        present.choose(Expr::FALSE, Expr::TRUE)
    }
}
