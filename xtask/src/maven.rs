//! Installs from Maven Central, with conda-forge's Java and Maven.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{cache, install, run};

/// Copies the artifacts (group, name, version) and all that they need to `folder/lib`.
pub fn copy_jars(folder: &Path, artifacts: &[[&str; 3]], excluded_groups: &str) -> Result<()> {
    let coordinates = |[group, name, version]: &[&str; 3]| {
        format!(
            "<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
        )
    };
    let dependencies: String = artifacts
        .iter()
        .map(|artifact| format!("<dependency>{}</dependency>", coordinates(artifact)))
        .collect();
    let project = coordinates(&["lab", "lab", "1"]);
    fs::write(
        folder.join("pom.xml"),
        format!(
            "<project><modelVersion>4.0.0</modelVersion>{project}<dependencies>{dependencies}</dependencies></project>"
        ),
    )?;
    let excluded = format!("-DexcludeGroupIds={excluded_groups}");
    maven(
        folder,
        &[
            "dependency:copy-dependencies",
            "-DincludeScope=runtime",
            &excluded,
        ],
    )
}

/// Unpacks an archive to `folder/lib`.
pub fn unpack(folder: &Path, artifact: &str) -> Result<()> {
    maven(
        folder,
        &["dependency:unpack", &format!("-Dartifact={artifact}")],
    )
}

fn maven(folder: &Path, arguments: &[&str]) -> Result<()> {
    let java = install::package(cache::JAVA)?;
    trust_system_roots(&java, folder)?;
    // Maven's local repository is not safe for two processes at once.
    let turn = File::create(cache::root().join("maven.lock"))?;
    turn.lock()?;
    run(Command::new(java.join("bin/mvn"))
        .current_dir(folder)
        .env("JAVA_HOME", java.join("lib/jvm"))
        .env(
            "MAVEN_OPTS",
            "-Djavax.net.ssl.trustStore=roots.jks -XX:TieredStopAtLevel=1",
        )
        .args(["--quiet", "--batch-mode", "--strict-checksums"])
        .arg(format!(
            "-Dmaven.repo.local={}",
            cache::root().join("maven").display()
        ))
        .arg(format!(
            "-DoutputDirectory={}",
            folder.join("lib").display()
        ))
        .args(arguments))
}

/// Writes `roots.jks`. The JDK's own list knows nothing of a company's proxy, or of SSL_CERT_FILE.
fn trust_system_roots(java: &Path, folder: &Path) -> Result<()> {
    let roots = rustls_native_certs::load_native_certs().certs;
    fs::write(
        folder.join("roots.der"),
        roots
            .iter()
            .flat_map(|root| root.to_vec())
            .collect::<Vec<u8>>(),
    )?;
    run(Command::new(java.join("bin/java"))
        .current_dir(folder)
        .args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/src/TrustStore.java"),
            "roots.der",
            "roots.jks",
        ]))
}
