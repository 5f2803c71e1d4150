//! The binlog as events that have passed their checks, each with its place.
//!
//! The driver checks no checksum, keeps 32 bits of each offset, drops a compressed transaction
//! that it cannot unpack, and may panic on damaged bytes. All four are made good here.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use mysql_async::binlog::events::{Event, TransactionPayloadEvent};
use mysql_async::binlog::{BinlogChecksumAlg, EventFlags};
use mysql_async::{BinlogStream, BinlogStreamRequest};
use tokio::time::{Instant, timeout_at};

use super::code;
use crate::fault::{Fault, Kind, Result};
use crate::mysql::connection::within;
use crate::mysql::{FileStamp, GtidSet, Offset, Server};

const HEARTBEAT: Duration = Duration::from_secs(2);

/// A connection without even a heartbeat for this long is dead.
const SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Start<'a> {
    At(&'a Offset),
    /// At the first transaction outside the set. Later ones inside it are left out too.
    After(&'a GtidSet),
}

pub struct Events {
    stream: BinlogStream,
    /// The end of the last event.
    pub at: Offset,
    /// The start of the last event, or of the payload that held it.
    pub event_start: u64,
    pub stamp: Option<FileStamp>,
    /// Bytes of a compressed transaction that are still to come.
    packed: u64,
    silent_at: Option<Instant>,
}

impl Events {
    /// Returns once the server has accepted the start and opened its file.
    pub async fn open(server: &Server, reader_id: u32, start: Start<'_>) -> Result<Self> {
        let mut connection = server.connect().await?;
        let period = HEARTBEAT.as_nanos();
        let mut session = format!(
            "SET @master_heartbeat_period = {period}, @source_heartbeat_period = {period}, @mariadb_slave_capability = 4"
        );
        for side in ["read", "write"] {
            let setting = format!("binlog.net.{side}.timeout");
            if let Some(seconds @ 1..) = server.config.settings.number(&setting) {
                session += &format!(", net_{side}_timeout = {seconds}");
            }
        }
        let request = BinlogStreamRequest::new(reader_id);
        let request = match start {
            Start::At(offset) => {
                // A request holds 32 bits, so a later offset is reached by reading up to it.
                let pos = if u32::try_from(offset.pos).is_ok() {
                    offset.pos
                } else {
                    Offset::start_of("").pos
                };
                request.with_filename(offset.file.as_bytes()).with_pos(pos)
            }
            Start::After(gtids) if server.dialect.mariadb => {
                session +=
                    &format!(", @slave_connect_state = '{gtids}', @slave_gtid_strict_mode = 1");
                request
            }
            Start::After(gtids) => request.with_gtid().with_gtid_set(gtids.sids()),
        };
        connection.execute(&session).await?;
        let stream = within(SILENCE, connection.conn.get_binlog_stream(request)).await;
        let mut events = Self {
            // The login has succeeded, so this is how MySQL words a missing REPLICATION SLAVE.
            stream: stream.map_err(|fault| {
                if fault.kind == Kind::Login {
                    Kind::Grant.because(fault.cause)
                } else {
                    fault
                }
            })?,
            at: Offset::start_of(""),
            event_start: 0,
            stamp: None,
            packed: 0,
            silent_at: None,
        };
        while events.stamp.is_none()
            || matches!(start, Start::At(offset) if events.at < *offset || events.packed > 0)
        {
            events.next().await?;
        }
        Ok(events)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Event> {
        let mut next = AssertUnwindSafe(self.stream.next()).catch_unwind();
        // A backlog needs no timer.
        let item = match (&mut next).now_or_never() {
            Some(item) => item,
            None => {
                let silent_at = *self
                    .silent_at
                    .get_or_insert_with(|| Instant::now() + SILENCE);
                let silent = |_| {
                    Kind::MySqlUnreachable.because(format_args!(
                        "the binlog connection was silent for {SILENCE:?}"
                    ))
                };
                timeout_at(silent_at, next).await.map_err(silent)?
            }
        };
        self.silent_at = None;
        let event = match item {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(mysql_async::Error::Io(mysql_async::IoError::Io(error)))))
                if self.packed > 0 || error.kind() == std::io::ErrorKind::InvalidData =>
            {
                return Err(self.damaged(error));
            }
            Ok(Some(Err(error))) => return Err(error.into()),
            Ok(None) => {
                return Err(Kind::MySqlUnreachable.because("MySQL closed the binlog connection"));
            }
            Err(_panic) => return Err(self.damaged("an event cannot be read")),
        };
        self.pass(&event)?;
        Ok(event)
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Fault {
        Kind::DamagedLog.because(format_args!(
            "the binlog is damaged near {}: {cause}",
            self.at
        ))
    }

    /// Whether the last event left a compressed transaction unfinished.
    pub fn is_unpacking(&self) -> bool {
        self.packed > 0
    }

    fn pass(&mut self, event: &Event) -> Result<()> {
        let header = event.header();
        let size = u64::from(header.event_size());
        if self.packed > 0 {
            let rest = self
                .packed
                .checked_sub(size)
                .filter(|_| !event.footer().get_checksum_enabled());
            self.packed =
                rest.ok_or_else(|| self.damaged("a compressed transaction cannot be unpacked"))?;
            return Ok(());
        }
        let algorithm = BinlogChecksumAlg::BINLOG_CHECKSUM_ALG_CRC32;
        if event.footer().get_checksum_alg() == Ok(Some(algorithm))
            && event.checksum() != Some(event.calc_checksum(algorithm).to_le_bytes())
        {
            return Err(self.damaged("an event fails its checksum"));
        }
        let is_artificial = header.flags().contains(EventFlags::LOG_EVENT_ARTIFICIAL_F);
        let advance = header.log_pos().wrapping_sub(self.at.pos as u32);
        match header.event_type_raw() {
            code::ROTATE => return self.rotate(event),
            code::HEARTBEAT_V2 => return Ok(()),
            code::HEARTBEAT => {
                // It also stands in for transactions that the server left out.
                if event.data() == self.at.file.as_bytes() && i32::try_from(advance).is_ok() {
                    self.at.pos += u64::from(advance);
                }
                return Ok(());
            }
            code::FORMAT_DESCRIPTION => {
                self.stamp = Some(FileStamp {
                    server_id: header.server_id(),
                    created: header.timestamp(),
                });
                // It is sent again for a start in mid-file.
                if self.at != Offset::start_of(self.at.file.clone()) {
                    return Ok(());
                }
            }
            code::TRANSACTION_PAYLOAD => {
                let payload = event.read_event::<TransactionPayloadEvent>();
                self.packed = payload
                    .map_err(|error| self.damaged(error))?
                    .uncompressed_size();
            }
            _ => {}
        }
        self.at.pos += match header.log_pos() {
            0 if is_artificial => 0,
            0 => size,
            _ => u64::from(advance),
        };
        self.event_start = self.at.pos.saturating_sub(size);
        Ok(())
    }

    fn rotate(&mut self, event: &Event) -> Result<()> {
        let (pos, mut name) = event
            .data()
            .split_first_chunk()
            .ok_or_else(|| self.damaged("a rotate event is cut short"))?;
        // MariaDB's first event carries a checksum before any has been announced.
        if self.at.file.is_empty()
            && let Some((bare, checksum)) = name.split_last_chunk()
        {
            let mut bytes = Vec::new();
            mysql_common::proto::MySerialize::serialize(&event.header(), &mut bytes);
            bytes.extend(pos.iter().chain(bare));
            if crc32fast::hash(&bytes) == u32::from_le_bytes(*checksum) {
                name = bare;
            }
        }
        self.at = Offset {
            file: String::from_utf8_lossy(name).into(),
            pos: u64::from_le_bytes(*pos),
        };
        self.stamp = None;
        Ok(())
    }
}
