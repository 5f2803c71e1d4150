//! Holds writers off for the moment in which views are opened, where GTIDs cannot do the job.

use crate::catalog::TableName;
use crate::config::LockingMode;
use crate::fault::{Fault, Kind, Result};
use crate::mysql::{Connection, Server};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockScope {
    Server,
    Tables,
}

/// While it is held, every logged change to the tables is visible, and no more are made.
/// It has a connection of its own, so dropping it lets go too.
pub struct Lock(Connection);

impl Lock {
    /// Takes the cheapest lock that the account and `snapshot.locking.mode` allow.
    pub async fn take(server: &Server, scope: LockScope, tables: &[TableName]) -> Result<Self> {
        let settings = &server.config.snapshot;
        let mut connection = server.connect().await?;
        let seconds = settings
            .lock_timeout
            .as_millis()
            .div_ceil(1000)
            .clamp(1, 3600);
        connection
            .execute(&format!(
                "SET lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds}"
            ))
            .await?;

        let each = |clause: fn(String) -> String| {
            tables
                .iter()
                .map(|name| clause(name.quoted()))
                .collect::<Vec<_>>()
        };
        let mut ways = Vec::new();
        if settings.locking != LockingMode::None {
            if scope == LockScope::Server {
                ways.push("FLUSH TABLES WITH READ LOCK".to_owned());
            }
            ways.push(format!(
                "LOCK TABLES {}",
                each(|table| format!("{table} READ")).join(", ")
            ));
        }
        for way in ways {
            match connection.execute(&way).await {
                Ok(()) => return Ok(Self(connection)),
                // Managed services refuse the first, and Debezium's grants lack the second.
                Err(Fault {
                    kind: Kind::Grant | Kind::Login,
                    ..
                }) => {}
                Err(fault) => return Err(not_taken(fault)),
            }
        }
        // Locking every row takes a scan, but no more than SELECT.
        connection
            .execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION")
            .await?;
        for count in
            each(|table| format!("SELECT COUNT(*) FROM {table} USE INDEX () LOCK IN SHARE MODE"))
        {
            connection.execute(&count).await.map_err(not_taken)?;
        }
        Ok(Self(connection))
    }

    pub async fn release(mut self) -> Result<()> {
        self.0.execute("UNLOCK TABLES; COMMIT").await
    }
}

fn not_taken(fault: Fault) -> Fault {
    match fault.kind {
        Kind::Busy => {
            Kind::LockTimeout.because("the snapshot's brief lock was not granted in time")
        }
        _ => fault.at("taking the snapshot's lock"),
    }
}
