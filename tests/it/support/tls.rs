//! A private certificate authority, and servers behind it.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::bot::Bot;

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> Self {
        let mut subject = CertificateParams::default();
        subject.distinguished_name.push(DnType::CommonName, "A company's own");
        subject.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(subject, KeyPair::generate().unwrap()).unwrap())
    }

    /// As a Windows editor would save it.
    pub(crate) fn be_trusted_by(&self, bot: &mut Bot) {
        let pem = format!("\u{feff}{}", self.0.pem().replace('\n', "\r\n"));
        std::fs::write(bot.config_file().with_file_name("company.pem"), pem).unwrap();
        bot.configure("ca_file = 'company.pem'");
    }

    /// The same address on loopback, over TLS.
    pub(crate) async fn guard(&self, url: &str) -> String {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &self.0).unwrap();
        let server = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
        let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let server =
            server.with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        let (tls, listener) =
            (TlsAcceptor::from(Arc::new(server.unwrap())), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (behind, own) = (url.split('/').nth(2).unwrap().to_owned(), listener.local_addr().unwrap());
        let guarded = url.replace(&format!("http://{behind}"), &format!("https://{own}"));
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, behind) = (tls.clone(), behind.clone());
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(
                        &mut tls.accept(stream).await?,
                        &mut TcpStream::connect(behind).await?,
                    )
                    .await
                });
            }
        });
        guarded
    }
}
