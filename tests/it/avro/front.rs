//! A front for the registry that demands TLS, a client certificate and basic auth.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lab::{Certificates, Reply};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslVerifyMode};

/// Returns its port on `localhost`. It ends with the test process.
pub fn start(registry_url: &'static str, certificates: &Certificates, login: &str) -> u16 {
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    (tls.set_certificate_chain_file(certificates.path("server.pem"))).unwrap();
    (tls.set_private_key_file(certificates.path("server.key"), SslFiletype::PEM)).unwrap();
    tls.set_ca_file(certificates.path("ca.pem")).unwrap();
    tls.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    let (tls, listener) = (tls.build(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(login));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // Tests make handshakes fail on purpose.
            let _ = serve(&tls, client, registry_url, &authorization);
        }
    });
    port
}

fn serve(
    tls: &SslAcceptor,
    client: TcpStream,
    registry_url: &str,
    authorization: &str,
) -> Result<(), Box<dyn Error>> {
    let mut stream = BufReader::new(tls.accept(client)?);
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        Some(headers.find(|(own, _)| own.eq_ignore_ascii_case(name))?.1)
    };
    let mut body = vec![0; header("content-length").unwrap_or("0").parse()?];
    stream.read_exact(&mut body)?;
    let mut words = head.first().ok_or("no request")?.split(' ');
    let (method, path) = words.next().zip(words.next()).ok_or("no path")?;
    let Reply { status, text } = if header("authorization") == Some(authorization) {
        let body = serde_json::from_slice(&body).ok();
        lab::http(method, &format!("{registry_url}{path}"), body.as_ref())?
    } else {
        let text = r#"{"message":"Unauthorized"}"#.into();
        Reply { status: 401, text }
    };
    let length = text.len();
    let head = format!("HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: {length}");
    Ok(write!(stream.get_mut(), "{head}\r\n\r\n{text}")?)
}
