//! RegexRouter and TimestampRouter.

use super::date_format::DateFormat;
use super::timestamp::whole;
use crate::config::ConfigError;
use crate::record::transform::{Rewrite, Transform};
use crate::record::{Options, Outcome, Shape, ShapeError};

pub struct RegexRouter(Rewrite);

impl RegexRouter {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        Rewrite::new(options, "regex", "replacement").map(Self)
    }
}

impl Transform for RegexRouter {
    fn apply(&self, mut shape: Shape) -> Result<Outcome, ShapeError> {
        if let Some(topic) = self.0.apply(&shape.topic)? {
            (shape.topic, shape.deleted) = (topic, None);
        }
        shape.keep()
    }

    fn works_in_place(&self) -> bool {
        true
    }
}

pub struct TimestampRouter {
    topic: String,
    time: DateFormat,
}

impl TimestampRouter {
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let time = DateFormat::new(options.get("timestamp.format").unwrap_or("yyyyMMdd"));
        Ok(Self {
            topic: options
                .get("topic.format")
                .unwrap_or("${topic}-${timestamp}")
                .to_owned(),
            time: time.map_err(|problem| options.error("timestamp.format", problem))?,
        })
    }
}

impl Transform for TimestampRouter {
    fn apply(&self, shape: Shape) -> Result<Outcome, ShapeError> {
        let format = self.time.clone();
        let time =
            (shape.timestamp.clone()).map(move |cell, arena| format.print(whole(cell)?, arena));
        let topic = self.topic.replace("${topic}", &shape.topic);
        Outcome::split(time, move |time| {
            let time = time.ok_or_else(|| {
                ShapeError::new(
                    "TimestampRouter needs a record's timestamp, which only the outbox router \
                     sets; move it after that, or remove it",
                )
            })?;
            let topic = topic.replace("${timestamp}", time);
            Shape {
                topic,
                ..shape.clone()
            }
            .keep()
        })
    }
}
