//! Takes up requests to read tables again.

use tracing::{info, warn};

use crate::capture::stream::Stream;
use crate::checkpoint::{Coverage, Reading, Request};

impl Stream<'_> {
    pub fn take_requests(&mut self) {
        while let Some((id, request)) = self.capture.saver.next_request() {
            let Request::Snapshot(tables) = request;
            for (name, filter) in tables {
                let filter = match self.capture.checkpoint.coverage(&name) {
                    None => {
                        warn!("{name} is not captured, so the request to read it is ignored.");
                        continue;
                    }
                    Some(Coverage::Waiting) => continue,
                    Some(Coverage::Complete) => filter,
                    // What is still owed to an earlier reading must be read too.
                    Some(Coverage::Reading(earlier)) => earlier
                        .filter
                        .as_ref()
                        .zip(filter)
                        .map(|(a, b)| format!("({a}\n) OR ({b}\n)")),
                };
                info!("Reading {name} again, as requested.");
                let reading = Reading {
                    request: Some(id.clone()),
                    filter,
                    ..Reading::default()
                };
                self.capture
                    .checkpoint
                    .cover(&name, Some(Coverage::Reading(reading)));
                self.rounds.wake();
            }
            self.capture.checkpoint.mark_handled(id);
        }
    }
}
