//! Readers that look through the log beside the connector's own.

use super::{Ending, Query, Transaction, Transactions};
use crate::catalog::{Ddl, Statement};
use crate::fault::{Kind, Result};
use crate::mysql::{Connection, Definitions, Offset, Server};

/// Tells whether what was just read from a table had the definition that it had at `since`.
///
/// MySQL logs DDL before it lets anyone use the table again. So if DDL came before a read, it is
/// in the log once the read is over.
pub struct Scout {
    since: Offset,
    /// Opened only once the log has grown.
    log: Option<Transactions>,
    seen: Vec<(Offset, Ddl)>,
}

impl Scout {
    pub fn new(since: Offset) -> Self {
        Self {
            since,
            log: None,
            seen: Vec::new(),
        }
    }

    pub fn move_to(&mut self, since: Offset) {
        self.seen.retain(|(offset, _)| *offset >= since);
        self.since = since;
    }

    /// Reads on to the log's present end.
    pub async fn look(
        &mut self,
        server: &Server,
        definitions: &mut Definitions,
        connection: &mut Connection,
    ) -> Result<()> {
        let end = server.log_end(connection).await?;
        let log = match &mut self.log {
            Some(log) => log,
            None if end <= self.since => return Ok(()),
            None => self
                .log
                .insert(Transactions::statements_from(server, &self.since).await?),
        };
        while log.events().at < end {
            let Some(mut transaction) = log
                .next()
                .await?
                .filter(|found| found.beginning.offset >= self.since)
            else {
                continue;
            };
            let mut items = transaction.items(server).await?;
            while let Some(item) = items.next().await? {
                let query = Query::parse(&item.event).filter(|_| item.table.is_none());
                if let Some(query) = query
                    && let Statement::Ddl(ddl) = query
                        .understand(server, definitions, connection)
                        .await?
                        .statement
                {
                    self.seen.push((transaction.beginning.offset.clone(), ddl));
                }
            }
        }
        Ok(())
    }

    pub fn seen_before<'a>(&'a self, end: &'a Offset) -> impl Iterator<Item = &'a Ddl> {
        let before = self.seen.iter().take_while(move |(offset, _)| offset < end);
        before.map(|(_, ddl)| ddl)
    }

    /// Where DDL of this kind was last seen.
    pub fn last(&self, matters: impl Fn(&Ddl) -> bool) -> Option<&Offset> {
        let found = self.seen.iter().rfind(|(_, ddl)| matters(ddl));
        found.map(|(offset, _)| offset)
    }
}

/// Finds the last PREPARE of `xid` before `commit`: at `hint`, or else in any file that is left.
pub async fn find_prepared(
    server: &Server,
    connection: &mut Connection,
    xid: &str,
    hint: Option<&Offset>,
    commit: &Offset,
) -> Result<Transaction> {
    let wanted = Ending::Prepare(xid.to_owned());
    let mut found = None;
    if let Some(hint) = hint {
        let at_hint = async {
            Transactions::statements_from(server, hint)
                .await?
                .next()
                .await
        };
        match at_hint.await {
            Err(fault) if fault.kind.passes() => return Err(fault),
            // After a failover the hint means nothing.
            at_hint => {
                found = at_hint
                    .ok()
                    .flatten()
                    .filter(|transaction| transaction.ending == wanted)
            }
        }
    }
    let mut files = server.log_files(connection).await?;
    while found.is_none()
        && let Some(file) = files.pop()
    {
        let start = Offset::start_of(file);
        if start >= *commit {
            continue;
        }
        let mut log = Transactions::statements_from(server, &start).await?;
        while log.events().at.file == start.file && log.events().at < *commit {
            found = log
                .next()
                .await?
                .filter(|transaction| transaction.ending == wanted)
                .or(found);
        }
    }
    let mut prepared = found.ok_or_else(|| {
        Kind::PositionPurged.because(format_args!(
            "XA transaction {xid} commits at {commit}, but the binlog with its rows has been purged"
        ))
    })?;
    prepared.forget_items();
    Ok(prepared)
}
