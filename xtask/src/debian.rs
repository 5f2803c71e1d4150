//! Unpacks Debian packages into a folder, with no root rights and no change to the system.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::run;

/// Unpacks `packages`, and those of their dependencies that the machine lacks.
pub fn unpack(folder: &Path, packages: &[&str]) -> Result<()> {
    let apt = tempfile::tempdir()?;
    let (lists, archives) = (apt.path().join("lists"), apt.path().join("archives"));
    fs::create_dir_all(lists.join("partial"))?;
    fs::create_dir_all(archives.join("partial"))?;
    let apt_get = |arguments: &[&str]| {
        run(Command::new("apt-get")
            .args(["-qq", "-oDebug::NoLocking=1"])
            .arg(format!("-oDir::State::lists={}", lists.display()))
            .arg(format!("-oDir::Cache={}", apt.path().display()))
            .arg(format!("-oDir::Cache::archives={}", archives.display()))
            .args(arguments))
        .context("this server comes from apt, so it needs Debian or Ubuntu")
    };
    apt_get(&["update"])?;
    apt_get(
        &[
            &[
                "install",
                "--download-only",
                "--reinstall",
                "--no-install-recommends",
            ],
            packages,
        ]
        .concat(),
    )?;
    for entry in fs::read_dir(&archives)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb")
                .arg("--extract")
                .arg(file)
                .arg(folder))?;
        }
    }
    Ok(())
}
