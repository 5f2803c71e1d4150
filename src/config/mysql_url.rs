//! `mysql://user:password@host:port/database?setting=value`, for a first look.

use percent_encoding::percent_decode_str;
use url::Url;

use super::ConfigError;
use super::document::Pairs;

const FORM: &str = "write it as mysql://user:password@host:port/database, \
                    with `/`, `?`, `#` and `%` in the password as %2F, %3F, %23 and %25";

/// A mistyped URL counts too, so that its password is never shown as the name of a missing file.
pub fn is_url(source: &str) -> bool {
    let has_password = source
        .split_once(':')
        .is_some_and(|(_, rest)| rest.contains('@'));
    source.contains("://") || has_password && !std::path::Path::new(source).exists()
}

pub fn parse(source: &str) -> Result<Pairs, ConfigError> {
    let invalid = || ConfigError::new("the URL", format!("is not valid; {FORM}"));
    let url = Url::parse(source).map_err(|_| invalid())?;
    let decode = |text: &str| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded.map(String::from).map_err(|_| invalid())
    };
    // An `@` past the host means that an unescaped password spilt into the parts that get shown.
    let is_spilt = url.fragment().is_some() || url[url::Position::BeforePath..].contains('@');
    if !["mysql", "mariadb"].contains(&url.scheme()) || url.username().is_empty() || is_spilt {
        return Err(invalid());
    }
    let database = decode(url.path().trim_matches('/'))?;
    let literal = fancy_regex::escape(&database).replace(',', "\\,");
    let given = [
        (
            "database.hostname",
            url.host_str().ok_or_else(invalid)?.to_owned(),
        ),
        ("database.port", url.port().unwrap_or(3306).to_string()),
        ("database.user", decode(url.username())?),
        (
            "database.password",
            decode(url.password().unwrap_or_default())?,
        ),
        ("database.include.list", literal),
        ("topic.prefix", "rowtide".into()),
    ];
    let mut pairs: Pairs = url.query_pairs().into_owned().collect();
    for (name, value) in given {
        if !pairs.iter().any(|(set, _)| set == name) {
            pairs.push((name.into(), value));
        }
    }
    Ok(pairs)
}
