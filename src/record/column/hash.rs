//! Salted hashes of text, as Debezium's `column.mask.hash` computes them.

use bumpalo::Bump;
use sha2::Digest;

use super::render::hex;
use crate::cell::Cell;
use crate::record::{Expr, ValueError};

type Algorithm = for<'a> fn(&[&[u8]], &'a Bump) -> Result<&'a str, ValueError>;

const ALGORITHMS: &[(&str, Algorithm)] = &[
    ("MD5", digest::<md5::Md5>),
    ("SHA-1", digest::<sha1::Sha1>),
    ("SHA-224", digest::<sha2::Sha224>),
    ("SHA-256", digest::<sha2::Sha256>),
    ("SHA-384", digest::<sha2::Sha384>),
    ("SHA-512", digest::<sha2::Sha512>),
    ("SHA-512/224", digest::<sha2::Sha512_224>),
    ("SHA-512/256", digest::<sha2::Sha512_256>),
    ("SHA3-224", digest::<sha3::Sha3_224>),
    ("SHA3-256", digest::<sha3::Sha3_256>),
    ("SHA3-384", digest::<sha3::Sha3_384>),
    ("SHA3-512", digest::<sha3::Sha3_512>),
];

#[derive(Clone)]
pub struct Hash {
    algorithm: Algorithm,
    salt: String,
    /// Hashes Java's serialized String rather than the text, as the first version does.
    serializes: bool,
}

impl Hash {
    /// The error lists the algorithms. Java knows each name without its hyphen too.
    pub fn new(algorithm: &str, salt: &str, serializes: bool) -> Result<Self, String> {
        let plain = |name: &str| name.replace('-', "").to_ascii_uppercase();
        let Some((_, algorithm)) = ALGORITHMS.iter().find(|a| plain(a.0) == plain(algorithm))
        else {
            let names: Vec<_> = ALGORITHMS.iter().map(|(name, _)| *name).collect();
            return Err(format!(
                "the algorithm is unknown; use one of {}",
                names.join(", ")
            ));
        };
        Ok(Self {
            algorithm: *algorithm,
            salt: salt.to_owned(),
            serializes,
        })
    }

    /// Lower-case hex, cut to `length`.
    pub fn apply(&self, value: Expr, length: Option<u32>) -> Expr {
        let hash = self.clone();
        let length = length.map_or(usize::MAX, |length| length as usize);
        value.map(move |cell, arena| {
            let Cell::Text(text) = cell else {
                return Err(ValueError::mismatch());
            };
            let bytes = match hash.serializes {
                true => serialized(text, arena),
                false => text.as_bytes(),
            };
            let digits = (hash.algorithm)(&[hash.salt.as_bytes(), bytes], arena)?;
            Ok(Cell::Text(digits.get(..length).unwrap_or(digits)))
        })
    }
}

fn digest<'a, D: Digest>(parts: &[&[u8]], arena: &'a Bump) -> Result<&'a str, ValueError> {
    let hasher = parts.iter().fold(D::new(), D::chain_update);
    hex(&hasher.finalize(), arena)
}

/// What `ObjectOutputStream` writes for a String: a header, a length, and modified UTF-8.
fn serialized<'a>(text: &str, arena: &'a Bump) -> &'a [u8] {
    let width = |unit: u16| match unit {
        1..0x80 => 1,
        0 | 0x80..0x800 => 2,
        _ => 3,
    };
    let length: usize = text.encode_utf16().map(width).sum();
    let mut bytes = bumpalo::collections::Vec::with_capacity_in(length + 13, arena);
    bytes.extend_from_slice_copy(&[0xac, 0xed, 0, 5]);
    match u16::try_from(length) {
        Ok(length) => bytes.extend_from_slices_copy(&[&[0x74], &length.to_be_bytes()]),
        Err(_) => bytes.extend_from_slices_copy(&[&[0x7c], &(length as u64).to_be_bytes()]),
    }
    if length == text.len() {
        bytes.extend_from_slice_copy(text.as_bytes());
        return bytes.into_bump_slice();
    }
    for unit in text.encode_utf16() {
        let six_bits = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match width(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xc0 | (unit >> 6) as u8, six_bits(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, six_bits(6), six_bits(0)]),
        }
    }
    bytes.into_bump_slice()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_serialized_as_by_java() {
        let arena = Bump::new();
        let bytes = |text| hex::encode(serialized(text, &arena));
        assert_eq!(bytes("aé"), "aced000574000361c3a9");
        assert_eq!(bytes("\0😀"), "aced0005740008c080eda0bdedb880");
        assert!(bytes(&"a".repeat(65_536)).starts_with("aced00057c000000000001000061"));
    }
}
