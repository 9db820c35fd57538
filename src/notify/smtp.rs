//! Hands an email to an SMTP server, for as many of its recipients as the server takes.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use lettre::Address;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{Certificate, SmtpConnection, Tls, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};

use super::delivery::{Receipt, Refusal, SendError};
use super::email::{EmailSettings, Security};
use super::message::Message;

const TIMEOUT: Duration = Duration::from_secs(20);
const IMPLICIT_TLS_PORT: u16 = 465;
const SUBMISSION_PORT: u16 = 587;

pub struct Mailer {
    settings: EmailSettings,
}

/// Worked out for each message, so that a rotated password is picked up.
struct Route<'a> {
    host: &'a str,
    port: u16,
    tls: Tls,
    credentials: Option<Credentials>,
}

impl Mailer {
    pub fn new(settings: &EmailSettings) -> anyhow::Result<Self> {
        ensure!(!settings.to.is_empty(), "an email needs a recipient");
        settings.compose(&Message::default())?;
        let mailer = Self { settings: settings.clone() };
        mailer.route()?;
        Ok(mailer)
    }

    fn route(&self) -> anyhow::Result<Route<'_>> {
        let settings = &self.settings;
        let host = settings.smtp_host.as_deref().unwrap_or("localhost");
        let usual_port =
            if settings.security == Some(Security::Tls) { IMPLICIT_TLS_PORT } else { SUBMISSION_PORT };
        let port = settings.smtp_port.unwrap_or(usual_port);
        let is_loopback = host == "localhost"
            || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        let mut tls = TlsParameters::builder(host.to_owned());
        if let Some(path) = &settings.ca_file {
            let pem =
                std::fs::read(path).with_context(|| format!("cannot read the CA file {}", path.display()))?;
            tls = tls.add_root_certificate(Certificate::from_pem(&pem)?);
        }
        let tls = match settings.security {
            Some(Security::Tls) => Tls::Wrapper(tls.build()?),
            Some(Security::None) => Tls::None,
            None if port == IMPLICIT_TLS_PORT => Tls::Wrapper(tls.build()?),
            // A local relay's certificate is rarely valid, and nobody can listen in on loopback.
            None if is_loopback && settings.ca_file.is_none() && settings.username.is_none() => Tls::None,
            None if is_loopback && settings.ca_file.is_none() => Tls::Opportunistic(tls.build()?),
            Some(Security::Starttls) | None => Tls::Required(tls.build()?),
        };
        let credentials = match (&settings.username, &settings.password) {
            (Some(username), Some(password)) => Some(Credentials::new(username.clone(), password.reveal()?)),
            (None, None) => None,
            _ => bail!("an SMTP login needs both a username and a password"),
        };
        Ok(Route { host, port, tls, credentials })
    }

    fn connect(&self) -> Result<SmtpConnection, SendError> {
        let (route, name) = (self.route().map_err(misconfigured)?, ClientId::default());
        let from_the_start = if let Tls::Wrapper(tls) = &route.tls { Some(tls) } else { None };
        let mut server =
            SmtpConnection::connect((route.host, route.port), Some(TIMEOUT), &name, from_the_start, None)
                .map_err(refused)?;
        match &route.tls {
            Tls::Required(tls) => server.starttls(tls, &name).map_err(refused)?,
            Tls::Opportunistic(tls) if server.can_starttls() => {
                server.starttls(tls, &name).map_err(refused)?
            }
            _ => {}
        }
        if let Some(credentials) = &route.credentials {
            server.auth(DEFAULT_MECHANISMS, credentials).map_err(refused)?;
        }
        Ok(server)
    }

    /// The library's own `send` gives up at the first recipient that is refused.
    pub fn send(&self, message: &Message) -> Result<Receipt, SendError> {
        let mail = self.settings.compose(message).map_err(misconfigured)?;
        let is_due = |address: &&Address| {
            message.only_for.is_empty() || message.only_for.contains(&address.to_string())
        };
        let recipients: Vec<_> = mail.envelope().to().iter().filter(is_due).collect();
        if recipients.is_empty() {
            return Ok(Receipt::default());
        }
        let mut server = self.connect()?;
        let options = [
            (Extension::SmtpUtfEight, MailParameter::SmtpUtfEight),
            (Extension::EightBitMime, MailParameter::Body(MailBodyParameter::EightBitMime)),
        ];
        let content = mail.formatted();
        let is_needed = |(extension, _): &(Extension, _)| {
            !content.is_ascii() && server.server_info().supports_feature(*extension)
        };
        let options = options.into_iter().filter(is_needed).map(|(_, option)| option).collect();
        server.command(Mail::new(mail.envelope().from().cloned(), options)).map_err(refused)?;
        let mut receipt = Receipt::default();
        for &address in &recipients {
            if let Err(error) = server.command(Rcpt::new(address.clone(), Vec::new())) {
                receipt.missed.push((address.to_string(), refused(error)));
            }
        }
        if receipt.missed.len() == recipients.len() {
            let (address, error) = receipt.missed.remove(0);
            return Err(SendError { reason: format!("{error} (for {address})"), ..error });
        }
        server.command(Data).map_err(refused)?;
        server.message(&content).map_err(|error| {
            let kind = if error.is_permanent() { Refusal::OfMessage } else { Refusal::ForNow(None) };
            SendError { kind, ..refused(error) }
        })?;
        drop(server.quit());
        Ok(receipt)
    }

    pub fn check(&self) -> Result<(), SendError> {
        self.connect().map(|mut server| drop(server.quit()))
    }
}

fn misconfigured(error: anyhow::Error) -> SendError {
    SendError { reason: format!("{error:#}"), kind: Refusal::OfChannel }
}

fn refused(error: Error) -> SendError {
    let reason = crate::http::explain(&error);
    let is_ours = error.is_permanent() || error.is_client() || reason.contains("certificate");
    let hints = [
        ("UnknownIssuer", "; for a private CA, set --ca-file"),
        ("STARTTLS command first", "; set --security starttls"),
    ];
    let hint = hints.iter().find(|(clue, _)| reason.contains(clue)).map_or("", |(_, hint)| hint);
    SendError {
        reason: format!("SMTP: {reason}{hint}"),
        kind: if is_ours { Refusal::OfChannel } else { Refusal::ForNow(None) },
    }
}
