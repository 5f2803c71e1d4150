//! What is wrong with a setting, said without showing a secret.

/// Prints as `setting: problem and remedy`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct ConfigError {
    /// The setting's name, or the file that could not be read.
    pub setting: String,
    pub problem: String,
}

impl ConfigError {
    /// A salt in the setting's name is hidden here, so callers pass the name as it is.
    pub fn new(setting: impl AsRef<str>, problem_and_remedy: impl Into<String>) -> Self {
        Self {
            setting: shown_name(setting.as_ref()),
            problem: problem_and_remedy.into(),
        }
    }
}

/// A setting's name for messages. Debezium's hash masks carry their salt in the name, and a
/// misspelt one does too.
pub fn shown_name(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let next_dot = |from: usize| lower[from..].find('.').map(|at| from + at + 1);
    let hash = lower.find("hash").filter(|_| {
        !["tables.", "transforms.", "predicates."]
            .iter()
            .any(|family| lower.starts_with(family))
    });
    let salt_start = match (lower.find("salt."), hash) {
        (Some(salt), _) => next_dot(salt),
        (None, Some(hash)) if lower.contains("col") || lower.contains("mask") => next_dot(hash),
        _ => None,
    };
    match salt_start {
        Some(start) => format!("{}***", &name[..start]),
        None => name.to_owned(),
    }
}
