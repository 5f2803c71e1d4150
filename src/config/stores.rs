//! Certificates and keys from PEM files, PKCS#12 stores and Java's JKS stores.

use std::path::Path;
use std::sync::OnceLock;

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::stack::Stack;
use openssl::x509::X509;

use super::{ConfigError, document, jks};

const WRONG_PASSWORD: &str = "cannot be opened; check its password";

pub struct Store {
    setting: String,
    key: Option<PKey<Private>>,
    /// The key's own certificate comes first.
    certificates: Vec<X509>,
}

impl Store {
    /// The content decides the format, as in Java, where a store's declared type is only a hint.
    /// A key without a password of its own has the store's.
    pub fn read(
        setting: &str,
        path: &str,
        password: Option<&str>,
        key_password: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let path = path.trim();
        let bytes = document::read_bytes(Path::new(path.strip_prefix("file:").unwrap_or(path)))
            .map_err(|error| ConfigError::new(setting, error.to_string()))?;
        Self::parse(setting, &bytes, password, key_password)
    }

    pub fn parse(
        setting: &str,
        bytes: &[u8],
        password: Option<&str>,
        key_password: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let key_password = key_password.or(password).unwrap_or_default();
        let content = if format!("{}{key_password}", password.unwrap_or_default()).contains('\0') {
            Err(WRONG_PASSWORD)
        } else if jks::is_jks(bytes) {
            jks::parse(bytes, password, key_password)
        } else if let Ok(archive) = Pkcs12::from_der(bytes) {
            from_pkcs12(&archive, password.unwrap_or_default())
        } else if let Ok(certificate) = X509::from_der(bytes) {
            Ok((None, vec![certificate]))
        } else {
            from_pem(bytes, key_password)
        };
        let (key, mut certificates) = content.map_err(|why| ConfigError::new(setting, why))?;
        if certificates.is_empty() {
            let problem = "holds no certificate; give a PEM file, a PKCS#12 store or a JKS store";
            return Err(ConfigError::new(setting, problem));
        }
        if let Some(key) = &key {
            certificates.sort_by_key(|c| !c.public_key().is_ok_and(|own| own.public_eq(key)));
        }
        let setting = setting.to_owned();
        Ok(Self {
            setting,
            key,
            certificates,
        })
    }

    pub fn certificates_pem(&self) -> Result<String, ConfigError> {
        let each = self
            .certificates
            .iter()
            .map(|certificate| self.text(certificate.to_pem()));
        each.collect()
    }

    pub fn key_pem(&self) -> Result<String, ConfigError> {
        self.text(self.key()?.private_key_to_pem_pkcs8())
    }

    /// The key and its chain under an empty password, which never leaves memory.
    pub fn pkcs12(&self) -> Result<Vec<u8>, ConfigError> {
        let mut builder = Pkcs12::builder();
        builder.pkey(self.key()?).key_iter(1).mac_iter(1);
        let mut build = || {
            let mut chain = Stack::new()?;
            for (at, certificate) in self.certificates.iter().enumerate() {
                match at {
                    0 => _ = builder.cert(certificate),
                    _ => chain.push(certificate.clone())?,
                }
            }
            builder.ca(chain).build2("")?.to_der()
        };
        build().map_err(|error| self.unusable(error))
    }

    fn key(&self) -> Result<&PKey<Private>, ConfigError> {
        let problem = "holds no private key; a key store needs the key and its certificate";
        self.key
            .as_ref()
            .ok_or_else(|| ConfigError::new(&self.setting, problem))
    }

    fn text(&self, pem: Result<Vec<u8>, ErrorStack>) -> Result<String, ConfigError> {
        let pem = pem.map_err(|error| self.unusable(error))?;
        Ok(String::from_utf8_lossy(&pem).into_owned())
    }

    fn unusable(&self, error: ErrorStack) -> ConfigError {
        let problem = format!("cannot be used; check that key and certificate match ({error})");
        ConfigError::new(&self.setting, problem)
    }
}

pub type Content = Result<(Option<PKey<Private>>, Vec<X509>), &'static str>;

fn from_pkcs12(archive: &Pkcs12, password: &str) -> Content {
    // Java 8 encrypted certificates with RC2, which OpenSSL keeps in this provider.
    static LEGACY: OnceLock<Option<Provider>> = OnceLock::new();
    LEGACY.get_or_init(|| Provider::try_load(None, "legacy", true).ok());
    let parsed = archive.parse2(password).map_err(|_| WRONG_PASSWORD)?;
    let others = parsed.ca.into_iter().flatten();
    Ok((parsed.pkey, parsed.cert.into_iter().chain(others).collect()))
}

fn from_pem(bytes: &[u8], password: &str) -> Content {
    // A value in a .properties file loses its line breaks, which Java does not need.
    let text = String::from_utf8_lossy(bytes);
    let lines = text
        .split("-----")
        .enumerate()
        .map(|(at, part)| match at % 4 {
            2 if !part.contains(':') => {
                format!(
                    "\n{}\n",
                    part.split_whitespace().collect::<Vec<_>>().join("\n")
                )
            }
            0 => "\n".to_owned(),
            _ => part.to_owned(),
        });
    let pem = lines.collect::<Vec<_>>().join("-----");
    let certificates = X509::stack_from_pem(pem.as_bytes()).map_err(|_| "is not valid PEM")?;
    let key = pem
        .contains("PRIVATE KEY-----")
        .then(|| PKey::private_key_from_pem_passphrase(pem.as_bytes(), password.as_bytes()));
    Ok((key.transpose().map_err(|_| WRONG_PASSWORD)?, certificates))
}

#[cfg(test)]
mod tests {
    use lab::Certificates;
    use openssl::nid::Nid;

    use super::*;

    const PASSWORD: Option<&str> = Some(Certificates::PASSWORD);

    #[test]
    fn every_format_yields_the_same_key_and_a_damaged_one_an_error() {
        let files = Certificates::generate();
        let [key, certificate] = ["client.key", "client.pem"]
            .map(|name| std::fs::read_to_string(files.path(name)).unwrap());
        let modern = Store::read("s", &files.path("client.p12"), PASSWORD, None).unwrap();
        let of_java_8 = Pkcs12::builder()
            .pkey(modern.key().unwrap())
            .cert(&modern.certificates[0])
            .cert_algorithm(Nid::PBE_WITHSHA1AND40BITRC2_CBC)
            .build2(Certificates::PASSWORD);
        let jks = std::fs::read(files.key_store("JKS")).unwrap();
        let authority = std::fs::read_to_string(files.path("ca.pem")).unwrap();
        let on_one_line = format!("{authority}{key}{certificate}").replace('\n', " ");
        for bytes in [
            of_java_8.unwrap().to_der().unwrap(),
            jks.clone(),
            on_one_line.into(),
        ] {
            let store = Store::parse("s", &bytes, PASSWORD, None).unwrap();
            assert_eq!(store.key_pem().unwrap(), key);
            assert!(store.certificates_pem().unwrap().starts_with(&certificate));
        }
        let wrong = Store::parse("s", &jks, Some("wrong"), None);
        assert_eq!(wrong.err().unwrap().problem, WRONG_PASSWORD);
        for length in 0..jks.len() {
            assert!(Store::parse("s", &jks[..length], None, PASSWORD).is_err());
        }
    }
}
