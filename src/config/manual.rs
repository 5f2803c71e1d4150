//! Writes `docs/settings.md` from the tables of settings and old names.

use super::check::describe;
use super::reference::{Kind, SECTIONS, Setting, Status};
use super::renamed::{NAMES, UNWRAP_DELETES, VALUES};

const INTRODUCTION: &str = "\
# Settings

Every setting that rowtide knows. [Configuration](configuration.md) explains files, overrides and
secrets. `<side>` stands for `key` or `value`. Lists are separated by commas. Regular expressions
must match the whole name, and ignore case.

This page is generated from `src/config/reference.rs` by
`UPDATE_DOCS=1 cargo test --lib config::manual`.
";

fn row(setting: &Setting) -> String {
    let Setting { name, doc, .. } = setting;
    let default = setting.default.map(|default| format!("`{default}`"));
    let default = default.unwrap_or_default();
    match (setting.status, setting.kind) {
        (Status::Honoured, kind) => format!("`{name}` | {} | {default} | {doc}", describe(kind)),
        (Status::NoEffect, _) => format!("`{name}` | | | **No effect.** {doc}"),
        (Status::Refused, kind @ (Kind::Choice(_) | Kind::Class(_))) => {
            format!(
                "`{name}` | {} | | **Other values are refused.** {doc}",
                describe(kind)
            )
        }
        (Status::Refused, _) if default.is_empty() => format!("`{name}` | | | **Refused.** {doc}"),
        (Status::Refused, _) => {
            format!("`{name}` | | {default} | **Other values are refused.** {doc}")
        }
    }
}

fn table(heading: &str, columns: &str, rows: impl Iterator<Item = String>) -> String {
    let rule = "|---".repeat(columns.split('|').count());
    let rows: String = rows.map(|row| format!("| {row} |\n")).collect();
    format!("\n{heading}\n\n| {columns} |\n{rule}|\n{rows}")
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (title, settings) in SECTIONS {
        let columns = "Name | Takes | Default | Meaning";
        page += &table(&format!("## {title}"), columns, settings.iter().map(row));
    }
    let family = |name: &str| format!("`{name}{}`", if name.ends_with('.') { "*" } else { "" });
    let names = NAMES
        .iter()
        .map(|(old, new)| format!("{} | {}", family(old), family(new)));
    let values = VALUES
        .iter()
        .map(|(name, old, new)| format!("`{name}={old}` | `{new}`"));
    let unwraps = UNWRAP_DELETES.iter().map(|(deletes, tombstones, mode)| {
        format!(
            "Unwrap's `delete.handling.mode={deletes}` with `drop.tombstones={tombstones}` \
             | `delete.tombstone.handling.mode={mode}`"
        )
    });
    let heading = "## Old names\n\nThese work, with a warning. Debezium 3 ignores or refuses them.";
    page + &table(heading, "Old | Read as", names.chain(values).chain(unwraps))
}

#[test]
fn the_settings_page_is_current() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(file).unwrap() == page();
    assert!(
        is_current,
        "run `UPDATE_DOCS=1 cargo test --lib config::manual`"
    );
}
