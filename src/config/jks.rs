//! Java's own key store format, which OpenSSL does not read.
//!
//! A store is a count and its entries, then a SHA-1 over the password and all before. A key is
//! XORed with a chain of SHA-1 digests of the password and a salt.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use super::stores::Content;

const MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const DIGEST_BYTES: usize = 20;
const KEY_ENTRY: usize = 1;
const DAMAGED: &str = "is a damaged JKS store; copy it again";

pub fn is_jks(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// As in Java, the store's integrity is checked only if a password is given.
pub fn parse(bytes: &[u8], password: Option<&str>, key_password: &str) -> Content {
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    if let Some(password) = password.filter(|password| !password.is_empty())
        && sha1(&[&utf16(password)[..], b"Mighty Aphrodite", body].concat()) != *digest
    {
        return Err("cannot be opened; check its password");
    }
    let (protected, certificates) = entries(&mut Reader(body)).ok_or(DAMAGED)?;
    let key = match protected {
        // A trust store may hold a key that nobody has the password for.
        Some(_) if key_password.is_empty() => None,
        Some(protected) => {
            Some(recover(protected, key_password).ok_or("holds a key with another password")?)
        }
        None => None,
    };
    Ok((key, certificates))
}

/// The first key, still protected, and every certificate but those of further keys.
fn entries<'a>(reader: &mut Reader<'a>) -> Option<(Option<&'a [u8]>, Vec<X509>)> {
    reader.take(MAGIC.len())?;
    let names_types = reader.number(4)? == 2;
    let (mut key, mut certificates) = (None, Vec::new());
    for _ in 0..reader.number(4)? {
        let kind = reader.number(4)?;
        let (_alias, _date) = (reader.sized(2)?, reader.take(8)?);
        let is_further_key = kind == KEY_ENTRY && key.is_some();
        let mut chain = 1;
        if kind == KEY_ENTRY {
            key.get_or_insert(reader.sized(4)?);
            chain = reader.number(4)?;
        }
        for _ in 0..chain {
            if names_types {
                reader.sized(2)?;
            }
            let certificate = X509::from_der(reader.sized(4)?).ok()?;
            certificates.extend((!is_further_key).then_some(certificate));
        }
    }
    Some((key, certificates))
}

fn recover(protected: &[u8], password: &str) -> Option<PKey<Private>> {
    let mut info = Reader(Reader(protected).der_element()?);
    let (_algorithm, data) = (info.der_element()?, info.der_element()?);
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (encrypted, check) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let password = utf16(password);
    let digest = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let pads = std::iter::successors(Some(digest(salt)), |pad| Some(digest(pad)));
    let plain: Vec<u8> = encrypted
        .iter()
        .zip(pads.flatten())
        .map(|(a, b)| a ^ b)
        .collect();
    (digest(&plain) == *check).then(|| PKey::private_key_from_pkcs8(&plain).ok())?
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Big-endian, of at most four bytes.
    fn number(&mut self, width: usize) -> Option<usize> {
        let bytes = self.take(width).filter(|_| width <= 4)?;
        Some(
            bytes
                .iter()
                .fold(0, |sum, byte| sum << 8 | usize::from(*byte)),
        )
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    /// The content of the next DER element, whatever its tag.
    fn der_element(&mut self) -> Option<&'a [u8]> {
        self.take(1)?;
        match self.number(1)? {
            short @ ..0x80 => self.take(short),
            long => self.sized(long - 0x80),
        }
    }
}
