//! `rowtide snapshot`.

use std::process::ExitCode;

use clap::Args;

use super::Surroundings;
use crate::checkpoint::{Request, Store};
use crate::fault::{Kind, Result};

#[derive(Args)]
pub struct Snapshot {
    /// The connector's config
    config: String,
    #[command(flatten)]
    surroundings: Surroundings,
    /// A captured table; may be given several times
    #[arg(long = "table", required = true, value_name = "DB.TABLE")]
    tables: Vec<String>,
    /// Read only the rows that meet this condition
    #[arg(long = "where", value_name = "SQL")]
    filter: Option<String>,
}

impl Snapshot {
    pub async fn execute(self) -> Result<ExitCode> {
        let config = self.surroundings.load(&self.config)?;
        let mut journal = self.surroundings.journal(&config).await?;
        let never_ran = "the connector has no checkpoint, and its first start reads every table";
        let checkpoint = Store::peek(&mut journal)
            .await?
            .ok_or_else(|| Kind::Config.because(never_ran))?;
        let mut tables = Vec::new();
        for wanted in &self.tables {
            let found = checkpoint
                .covered()
                .find(|(name, _)| name.to_string() == *wanted);
            let (name, _) = found.ok_or_else(|| {
                Kind::Config.because(format_args!("--table: {wanted:?} is not captured. Name it as database.table, or add it to the config"))
            })?;
            tables.push((name.clone(), self.filter.clone()));
        }
        Store::request(&mut journal, &Request::Snapshot(tables)).await?;
        eprintln!("Requested. The connector's log shows the progress.");
        Ok(ExitCode::SUCCESS)
    }
}
