//! A message as an email in plain text and HTML.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use askama::Template;
use lettre::message::{Mailbox, Mailboxes, MultiPart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{SmtpTransport, Transport};
use serde::Deserialize;

use super::channel::Refusal;
use super::message::Item;
use super::{Message, SendError};
use crate::rules::Severity;
use crate::secret::Secret;
use crate::text::{one_line, shorten};

const TIMEOUT: Duration = Duration::from_secs(20);
const IMPLICIT_TLS_PORT: u16 = 465;
/// Text beyond this is cut, so that no report makes a mail that a server refuses.
const LINE_LIMIT: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Security {
    /// Refuse to send unless the server offers STARTTLS
    Starttls,
    /// TLS from the first byte, usually on port 465
    Tls,
    /// No encryption
    None,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmailSettings {
    pub to: Vec<String>,
    pub from: String,
    pub smtp_host: Option<String>,
    pub smtp_port: Option<u16>,
    pub security: Option<Security>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Template)]
#[template(path = "email.html")]
struct Html<'a> {
    title: &'a str,
    intro: &'a str,
    items: &'a [Item],
    rest: Option<String>,
}

fn colour(item: &Item) -> &'static str {
    match item.severity {
        Some(Severity::Error) => "#c62828",
        Some(Severity::Warning) => "#9a6700",
        Some(Severity::Info) => "#0b5cad",
        None => "#8c959f",
    }
}

impl EmailSettings {
    fn compose(&self, message: &Message) -> anyhow::Result<lettre::Message> {
        let mut message = Message { data: Default::default(), ..message.clone() };
        let texts = message
            .items
            .iter_mut()
            .flat_map(|item| item.lines.iter_mut().chain(&mut item.settings).chain([&mut item.heading]));
        texts
            .chain([&mut message.title, &mut message.intro])
            .for_each(|text| *text = shorten(text, LINE_LIMIT));

        let from: Mailbox = self
            .from
            .trim()
            .parse()
            .with_context(|| format!("'{}' is not an email address", one_line(&self.from)))?;
        let mut mail = lettre::Message::builder().from(from).message_id(None).subject(subject(&message));
        for to in &self.to {
            let addresses: Mailboxes =
                to.trim().parse().with_context(|| format!("'{}' is not an email address", one_line(to)))?;
            mail = addresses.into_iter().fold(mail, |mail, address| mail.to(address));
        }
        let (items, rest) = message.first(Mailer::CAPACITY);
        let html = Html { title: &message.title, intro: &message.intro, items, rest }.render()?;
        Ok(mail.multipart(MultiPart::alternative_plain_html(message.plain_text(Mailer::CAPACITY), html))?)
    }

    pub(super) fn preview(&self, message: &Message) -> anyhow::Result<String> {
        self.compose(message)?;
        Ok(format!(
            "From: {}\nTo: {}\nSubject: {}\n\n{}",
            self.from,
            self.to.join(", "),
            subject(message),
            message.plain_text(Mailer::CAPACITY)
        ))
    }
}

fn subject(message: &Message) -> String {
    format!("[ignis] {}", shorten(&one_line(&message.title), 150))
}

pub struct Mailer {
    settings: EmailSettings,
}

impl Mailer {
    pub const CAPACITY: usize = 30;

    pub fn new(settings: &EmailSettings) -> anyhow::Result<Self> {
        ensure!(!settings.to.is_empty(), "an email needs a recipient");
        settings.compose(&Message::default())?;
        let mailer = Self { settings: settings.clone() };
        mailer.transport()?;
        Ok(mailer)
    }

    /// Made for each message, so that a rotated password is picked up.
    fn transport(&self) -> anyhow::Result<SmtpTransport> {
        let settings = &self.settings;
        let host = settings.smtp_host.as_deref().unwrap_or("localhost");
        let port = settings.smtp_port.unwrap_or(if settings.security == Some(Security::Tls) {
            IMPLICIT_TLS_PORT
        } else {
            587
        });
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
        let transport = SmtpTransport::builder_dangerous(host).port(port).tls(tls).timeout(Some(TIMEOUT));
        Ok(match (&settings.username, &settings.password) {
            (Some(username), Some(password)) => {
                transport.credentials(Credentials::new(username.clone(), password.reveal()?))
            }
            (None, None) => transport,
            _ => bail!("an SMTP login needs both a username and a password"),
        }
        .build())
    }

    pub fn send(&self, message: &Message) -> Result<(), SendError> {
        let mail = self.settings.compose(message).map_err(misconfigured)?;
        self.transport().map_err(misconfigured)?.send(&mail).map(drop).map_err(refused)
    }

    pub fn check(&self) -> Result<(), SendError> {
        self.transport().map_err(misconfigured)?.test_connection().map(drop).map_err(refused)
    }
}

fn misconfigured(error: anyhow::Error) -> SendError {
    SendError { reason: format!("{error:#}"), kind: Refusal::OfChannel }
}

fn refused(error: lettre::transport::smtp::Error) -> SendError {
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
