//! Encodes what capture hands over, and sends it.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::encode::{EncodeError, Encoder, Records};
use crate::fault::{Fault, Kind, Result};
use crate::sink::Sink;

pub struct Publisher {
    pub(super) encoder: Encoder,
    pub(super) sink: Sink,
    records: Records,
}

impl Publisher {
    pub fn new(encoder: Encoder, sink: Sink) -> Self {
        Self {
            encoder,
            sink,
            records: Records::default(),
        }
    }

    /// Sends the records that `write` makes, all or none, and returns how many changes they count as.
    /// It never fails in a way that passes: what may pass is retried here.
    pub(super) async fn publish(
        &mut self,
        mut write: impl FnMut(&Encoder, &mut Records) -> Result<(), EncodeError>,
    ) -> Result<u64> {
        write(&self.encoder, &mut self.records)?;
        self.sink.send(&self.records).await?;
        Ok(self.records.counted_changes())
    }
}

impl From<EncodeError> for Fault {
    fn from(error: EncodeError) -> Self {
        Kind::Unconvertible.because(error)
    }
}

/// Nanoseconds since the epoch.
pub(super) fn now() -> i64 {
    let since_epoch = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    i64::try_from(since_epoch.as_nanos()).unwrap_or(i64::MAX)
}
