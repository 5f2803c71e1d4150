//! One blocking connection.

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Opts, Params, Row};
use tokio::runtime::Runtime;

pub struct Session {
    /// Taken only on drop.
    connection: Option<Conn>,
    runtime: Runtime,
}

impl Session {
    pub fn connect(options: Opts) -> mysql_async::Result<Session> {
        let runtime = crate::runtime();
        Ok(Session {
            connection: Some(runtime.block_on(Conn::new(options))?),
            runtime,
        })
    }

    /// Runs any asynchronous code on the connection.
    pub fn with<T>(&mut self, work: impl AsyncFnOnce(&mut Conn) -> T) -> T {
        self.runtime
            .block_on(work(self.connection.as_mut().unwrap()))
    }

    /// Runs a script of any number of statements, which may use `DELIMITER`.
    #[track_caller]
    pub fn run(&mut self, script: &str) {
        for batch in batches(script) {
            if let Err(error) = self.try_run(&batch) {
                panic!("{error}\nin: {batch:.2000}");
            }
        }
    }

    /// Sends statements as they are, in any character set, and stops at the first that fails.
    pub fn try_run(&mut self, sql: impl AsRef<[u8]>) -> mysql_async::Result<()> {
        self.with(async |connection| connection.query_drop(sql.as_ref()).await)
    }

    /// The rows of a query, as tuples, single values or [`Row`]s.
    #[track_caller]
    pub fn query<T: FromRow + Send + 'static>(&mut self, sql: &str) -> Vec<T> {
        self.with(async |connection| connection.query(sql).await)
            .unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }

    /// The first row of a query.
    #[track_caller]
    pub fn value<T: FromRow + Send + 'static>(&mut self, sql: &str) -> T {
        self.query(sql)
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("no row from: {sql}"))
    }

    /// The rows of a prepared statement, whose numbers and dates come unrounded and typed.
    #[track_caller]
    pub fn execute(&mut self, sql: &str, parameters: impl Into<Params> + Send) -> Vec<Row> {
        let rows = self.with(async |connection| connection.exec(sql, parameters).await);
        rows.unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = self.runtime.block_on(connection.disconnect());
        }
    }
}

/// Cuts a script at its `DELIMITER` lines, and where a line ends in such a delimiter. The server
/// splits at semicolons itself.
fn batches(script: &str) -> Vec<String> {
    let (mut batches, mut batch, mut delimiter) = (Vec::new(), String::new(), ";");
    for line in script.split_inclusive('\n') {
        if let Some((word, new)) = line.trim().split_once(' ')
            && word.eq_ignore_ascii_case("delimiter")
        {
            delimiter = new.trim();
        } else if let Some(last) = line
            .trim_end()
            .strip_suffix(delimiter)
            .filter(|_| delimiter != ";")
        {
            batch += last;
        } else {
            batch += line;
            continue;
        }
        batches.push(std::mem::take(&mut batch));
    }
    batches.push(batch);
    batches.retain(|batch| !batch.trim().is_empty());
    batches
}
