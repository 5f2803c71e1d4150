//! `rowtide run`.

use std::process::ExitCode;

use clap::Args;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, info_span};

use super::Surroundings;
use crate::capture::Until;
use crate::config::is_url;
use crate::fault::{Kind, Result};
use crate::worker::{Connector, Output};

#[derive(Args)]
pub struct Run {
    /// A connector's config file, or mysql://user:password@host:port/database
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<String>,
    #[command(flatten)]
    surroundings: Surroundings,
    /// Print records as lines of JSON instead of sending them to Kafka
    #[arg(long)]
    stdout: bool,
    /// Finish any snapshot, read to the binlog's present end, save and exit
    #[arg(long)]
    until_caught_up: bool,
}

impl Run {
    pub async fn execute(self) -> Result<ExitCode> {
        let connectors = self.connectors()?;
        let until = if self.until_caught_up {
            Until::CaughtUp
        } else {
            Until::Stopped
        };
        let stop = stop_on_signal().map_err(|error| Kind::Config.because(error))?;
        let are_several = connectors.len() > 1;
        let mut running = JoinSet::new();
        for connector in connectors {
            let (stop, name) = (stop.clone(), connector.config.name.clone());
            let span = if are_several {
                info_span!("connector", name)
            } else {
                Span::none()
            };
            // Each has a thread, since encoding and standard output would hold up the runtime's.
            running.spawn_blocking(move || {
                let outcome =
                    Handle::current().block_on(connector.run(until, &stop).instrument(span));
                outcome.map_err(|fault| if are_several { fault.at(name) } else { fault })
            });
        }
        let mut status = ExitCode::SUCCESS;
        while let Some(outcome) = running.join_next().await {
            if let Err(fault) = outcome.unwrap_or_else(|panic| Err(Kind::Config.because(panic))) {
                eprintln!("error: {fault}");
                status = ExitCode::FAILURE;
            }
        }
        Ok(status)
    }

    fn connectors(&self) -> Result<Vec<Connector>> {
        let Surroundings {
            kafka,
            worker,
            state_dir,
        } = &self.surroundings;
        let mut connectors = Vec::<Connector>::new();
        for source in &self.configs {
            let config = self.surroundings.load(source)?;
            if connectors
                .iter()
                .any(|other| other.config.name == config.name)
            {
                return Err(Kind::Config.because(format_args!(
                    "name: two configs are called {:?}. Give each its own",
                    config.name
                )));
            }
            let is_first_look = is_url(source) && kafka.is_none() && worker.is_none();
            let output = if self.stdout || is_first_look {
                Output::Stdout
            } else {
                Output::Kafka
            };
            connectors.push(Connector::new(config, output, state_dir.clone())?);
        }
        Ok(connectors)
    }
}

/// A second signal ends the process at once, which loses nothing either.
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let stop = CancellationToken::new();
    let stopper = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stopper.is_cancelled() {
                std::process::exit(1);
            }
            stopper.cancel();
        }
    });
    Ok(stop)
}
