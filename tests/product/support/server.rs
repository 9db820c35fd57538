//! HTTP servers on loopback that fail on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::Log;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

#[derive(Clone)]
pub enum Reply {
    /// A status, extra header lines and a body.
    Answer(u16, String, Vec<u8>),
    /// Half of this body, then a closed connection.
    Cut(Vec<u8>),
    Reset,
    /// A byte at a time, for as long as anyone listens.
    Trickle,
    Hang,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::Answer(200, String::new(), body.into())
    }

    pub fn status(code: u16, header: &str) -> Self {
        Self::Answer(
            code,
            if header.is_empty() { String::new() } else { format!("{header}\r\n") },
            Vec::new(),
        )
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream)?;
                    let reply = answer(&request);
                    requests.lock().unwrap().push(request);
                    write_reply(stream, reply).ok()
                });
            }
        });
        server
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers = head.get(1..)?.join("\n").to_lowercase();
    let length =
        headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some(Request { path: head[0].split(' ').nth(1)?.into(), headers, body: String::from_utf8(body).ok()? })
}

fn write_reply(mut stream: TcpStream, reply: Reply) -> std::io::Result<()> {
    let (code, headers, body, share) = match reply {
        Reply::Answer(code, headers, body) => (code, headers, body, 1),
        Reply::Cut(body) => (200, String::new(), body, 2),
        Reply::Reset => return Ok(()),
        Reply::Trickle => {
            stream.write_all(b"HTTP/1.1 200 X\r\nConnection: close\r\n\r\n")?;
            loop {
                stream.write_all(b" ")?;
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        }
        Reply::Hang => return stream.read(&mut [0]).map(drop),
    };
    write!(
        stream,
        "HTTP/1.1 {code} X\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body[..body.len() / share])
}

pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new_stream(Vec::new());
    for (name, content) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[derive(Default)]
struct Content {
    /// Each log with its attempt id and its update time.
    logs: Vec<(Log, Option<&'static str>, i64)>,
    /// The reply to every path that contains the text.
    fault: Option<(String, Reply)>,
}

/// Speaks the part of a History Server's API that ignis may use, and answers 500 to the rest.
pub struct HistoryServer {
    pub server: Server,
    content: Arc<Mutex<Content>>,
}

impl HistoryServer {
    pub fn new(logs: impl IntoIterator<Item = Log>) -> Self {
        let content = Arc::<Mutex<Content>>::default();
        let shared = content.clone();
        let history = Self {
            server: Server::new(move |request| shared.lock().unwrap().answer(&request.path)),
            content,
        };
        logs.into_iter().for_each(|log| history.put(log, None));
        history
    }

    pub fn put(&self, log: Log, attempt: Option<&'static str>) {
        let logs = &mut self.content.lock().unwrap().logs;
        logs.retain(|(known, known_attempt, _)| (&known.id, *known_attempt) != (&log.id, attempt));
        let updated = log.clock;
        logs.push((log, attempt, updated));
    }

    /// A server that starts gives every unfinished log a new time.
    pub fn restart(&self, time: i64) {
        let logs = &mut self.content.lock().unwrap().logs;
        logs.iter_mut().filter(|(log, ..)| !log.has_ended()).for_each(|(.., updated)| *updated = time);
    }

    pub fn clear(&self) {
        self.content.lock().unwrap().logs.clear();
    }

    pub fn fail(&self, path: &str, reply: Reply) {
        self.content.lock().unwrap().fault = Some((path.into(), reply));
    }

    pub fn mend(&self) {
        self.content.lock().unwrap().fault = None;
    }

    pub fn flag(&self) -> String {
        format!("--history-server {}", self.server.url)
    }

    pub fn downloads(&self) -> usize {
        self.server.take().iter().filter(|request| request.path.ends_with("/logs")).count()
    }
}

impl Content {
    fn answer(&self, path: &str) -> Reply {
        if let Some((_, reply)) = self.fault.as_ref().filter(|(part, _)| path.contains(part)) {
            return reply.clone();
        }
        let listed = |(log, attempt, updated): &(Log, Option<&str>, i64)| -> Value {
            let completed = log.has_ended();
            let (started, ended) = (&log.events[2]["Timestamp"], if completed { log.clock } else { -1 });
            let attempt = json!({ "attemptId": attempt, "completed": completed, "startTimeEpoch": started, "endTimeEpoch": ended, "lastUpdatedEpoch": updated });
            json!({ "id": log.id, "name": log.name, "attempts": [attempt] })
        };
        let find = |id: &str, attempt: Option<&str>| {
            self.logs.iter().find(|(log, own, _)| log.id == id && *own == attempt)
        };
        let parts: Vec<_> =
            path.split('?').next().unwrap().trim_start_matches("/api/v1/").split('/').collect();
        let body = match parts[..] {
            ["version"] => Some(b"{}".to_vec()),
            ["applications"] => Some(Value::from_iter(self.logs.iter().map(listed)).to_string().into()),
            ["applications", id] => find(id, None).map(|log| listed(log).to_string().into()),
            ["applications", id, ref attempt @ .., "logs"] => {
                find(id, attempt.first().copied()).map(|(log, ..)| zip(&[(id, log.text().as_bytes())]))
            }
            _ => return Reply::status(500, ""),
        };
        body.map_or(Reply::status(404, ""), Reply::ok)
    }
}
