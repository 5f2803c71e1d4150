//! Installs from conda-forge, with no conda program.

use std::path::Path;

use anyhow::{Context, Result};
use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

use crate::cache;

/// Installs the packages and all that they need in `prefix`, which must not move afterwards.
pub fn install(prefix: &Path, specs: &[&str]) -> Result<()> {
    // This fails only if an earlier call has set the provider.
    #[expect(deprecated, reason = "the other provider is much slower to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let specs = specs
        .iter()
        .map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient))
        .collect::<Result<Vec<_>, _>>()?;
    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;
    let channel = Channel::from_str(
        "conda-forge",
        &ChannelConfig::default_with_root_dir(prefix.into()),
    )?;
    let downloads = cache::root().join("conda");
    let client = reqwest::Client::builder()
        .no_gzip()
        .user_agent("rowtide-xtask")
        .build()?;

    tokio::runtime::Runtime::new()?.block_on(async {
        let gateway = Gateway::builder()
            .with_client(client.clone())
            .with_cache_dir(downloads.join("index"))
            .finish();
        let index = gateway
            .query([channel], [platform, Subdir::NoArch], specs.clone())
            .recursive(true)
            .await?;
        let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
        let solution = Solver.solve(SolverTask {
            specs,
            virtual_packages: machine.into_iter().map(Into::into).collect(),
            ..SolverTask::from_iter(&index.repodata)
        })?;
        Installer::new()
            .with_download_client(client)
            .with_package_cache(PackageCache::new(downloads.join("packages")))
            .install(prefix, solution.records)
            .await?;
        Ok(())
    })
}
