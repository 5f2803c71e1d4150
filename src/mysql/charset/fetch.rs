//! Has the server convert every code of a character set. This needs no privilege.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::CharsetError;
use super::code_table::{CodeTable, Plane, planes};

pub async fn code_table(connection: &mut Conn, charset: &str) -> Result<CodeTable, CharsetError> {
    let unknown = || CharsetError::Unknown(charset.to_owned());
    // The name goes into SQL unquoted.
    if !charset.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(unknown());
    }
    let width = format!(
        "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = '{charset}'"
    );
    let max_width = connection.query_first(width).await?.ok_or_else(unknown)?;
    let mut codes = Vec::new();
    for plane in planes(max_width) {
        let rows: Vec<(Vec<u8>, Option<Vec<u8>>)> =
            connection.query(conversions(charset, plane)).await?;
        codes.extend(rows.into_iter().filter_map(|(code, converted)| {
            let ([character, [0, 0, 0, b' ']], []) = converted.as_ref()?.as_chunks() else {
                return None;
            };
            Some((code, char::from_u32(u32::from_be_bytes(*character))?))
        }));
    }
    Ok(CodeTable::new(max_width, &codes))
}

/// Selects each code with the UTF-32 of that code and a space. The space shows whether the
/// server read the code as exactly one character.
fn conversions(charset: &str, plane: Plane) -> String {
    let (mut columns, mut tables) = (Vec::new(), Vec::new());
    for (at, range) in plane.iter().enumerate() {
        let bytes: Vec<_> = range.clone().map(|n| format!("SELECT {n} n")).collect();
        tables.push(format!("({}) byte{at}", bytes.join(" UNION ALL ")));
        columns.push(format!("byte{at}.n"));
    }
    let (code, tables) = (columns.join(", "), tables.join(", "));
    // The limit overrides a session's sql_select_limit.
    format!(
        "SELECT CHAR({code}), \
         CAST(CONVERT(CONVERT(CHAR({code}, 32) USING {charset}) USING utf32) AS BINARY) \
         FROM {tables} LIMIT 1000000"
    )
}
