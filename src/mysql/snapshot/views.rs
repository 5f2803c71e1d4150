//! The connections on which a round reads.

use futures_util::future::try_join_all;

use crate::fault::{Kind, Result};
use crate::mysql::{Connection, Offset, Position, Server};

/// How long the server gets to make visible what it has logged.
const VISIBLE_WITHIN_SECONDS: u32 = 5;

/// Rolling back to this savepoint lets go of metadata locks, and keeps the view.
pub(super) const LET_GO: &str = "ROLLBACK TO SAVEPOINT view";

pub struct Views(pub(super) Vec<Connection>);

impl Views {
    pub async fn connect(server: &Server) -> Result<Self> {
        let no_time_limit = if server.dialect.mariadb {
            "max_statement_time"
        } else {
            "max_execution_time"
        };
        // Text comes in its column's own bytes, as in the binlog.
        let session = format!("SET character_set_results = NULL, {no_time_limit} = 0");
        let connect = async |_| {
            let mut connection = server.connect().await?;
            connection.execute(&session).await?;
            Ok(connection)
        };
        let readers = server.config.snapshot.readers.max(1);
        try_join_all((0..readers).map(connect)).await.map(Self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    async fn all(&mut self, sql: &str) -> Result<()> {
        try_join_all(self.0.iter_mut().map(|view| view.execute(sql)))
            .await
            .map(drop)
    }

    /// Each connection will see the server as it is at some moment during this call.
    pub async fn open(&mut self) -> Result<()> {
        self.all("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SAVEPOINT view").await
    }

    /// Opens views that hold every transaction before `position`, which needs GTIDs.
    pub async fn open_after(
        &mut self,
        server: &Server,
        connection: &mut Connection,
        position: &Position,
    ) -> Result<()> {
        let is_visible = match &position.gtids {
            Some(gtids) if !server.dialect.mariadb => {
                let followed = gtids.of_servers(|origin| server.follows(origin));
                let is_visible = server
                    .shows(connection, &followed, VISIBLE_WITHIN_SECONDS)
                    .await?;
                self.open().await?;
                is_visible
            }
            _ => {
                self.open().await?;
                let offsets = try_join_all(self.0.iter_mut().map(mariadb_view_offset)).await?;
                offsets.iter().all(|offset| *offset >= position.offset)
            }
        };
        if !is_visible {
            return Err(Kind::Busy.because(
                "the snapshot waits for a transaction that is logged but not yet committed.",
            ));
        }
        Ok(())
    }

    /// For reads that lock their rows, and so see the latest commit without a view.
    pub async fn open_for_locking(&mut self) -> Result<()> {
        self.all("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            .await
    }

    pub async fn close(&mut self) -> Result<()> {
        // MariaDB counts the savepoint as a write, and a read-only server refuses to commit one.
        self.all("ROLLBACK").await
    }
}

async fn mariadb_view_offset(view: &mut Connection) -> Result<Offset> {
    let status: Vec<(String, String)> = view
        .pairs("SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'")
        .await?;
    let value = |name: &str| {
        status
            .iter()
            .find(|(key, _)| key.ends_with(name))
            .map(|(_, value)| value.as_str())
    };
    let offset = || {
        Some(Offset {
            file: value("file")?.into(),
            pos: value("position")?.parse().ok()?,
        })
    };
    offset().ok_or_else(|| {
        Kind::QueryRefused.because("MariaDB did not name the position of a snapshot")
    })
}
