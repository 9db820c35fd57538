//! Turns waiting news into messages, within each channel's budget, and delivers the outbox.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use serde_json::json;

use super::channel::Refusal;
use super::{Channel, ChannelSettings, Message, NotifySettings, SendError, Style};
use crate::history::{Change, ChannelStatus, Counter, History, Letter, News, NewsId};
use crate::text::list;
use crate::units::{Count, Millis, Timestamp};

/// From this many jobs, findings that blame one host are one item.
const JOBS_FOR_BAD_HOST: usize = 3;
/// Failed tries after which a message is retried with growing pauses and not in every pass.
const PROMPT_TRIES: u32 = 3;
const LONGEST_PAUSE: Millis = Millis::minutes(15);
const LONGEST_ASKED_PAUSE: Millis = Millis::hours(6);
/// A message that the service calls invalid this often is dropped, since it blocks those behind it.
const TRIES_OF_INVALID: u32 = 5;

pub struct Notifier {
    pub(super) settings: NotifySettings,
    pub(super) channels: BTreeMap<String, Channel>,
    pub(super) style: Style,
    names_cluster: bool,
}

impl Notifier {
    /// `names_cluster` is for when there are several, so that a job's name is not enough.
    pub fn new(
        settings: NotifySettings,
        channels: &BTreeMap<String, ChannelSettings>,
        external_url: Option<String>,
        names_cluster: bool,
    ) -> anyhow::Result<Self> {
        for name in settings.routes.iter().map(|route| &route.channel).chain(&settings.digest_channels) {
            ensure!(
                channels.contains_key(name),
                "[notify] names the channel '{name}', and there is no [channel.{name}]"
            );
        }
        let build = |(name, settings): (&String, _)| {
            Ok((name.clone(), Channel::new(settings).with_context(|| format!("channel {name}"))?))
        };
        let channels = channels.iter().map(build).collect::<anyhow::Result<_>>()?;
        Ok(Self {
            style: Style { exception_text: settings.exception_text, external_url },
            settings,
            channels,
            names_cluster,
        })
    }

    /// Gives a dry run something to show when no channel is configured.
    pub fn ensure_a_channel(&mut self) {
        if self.channels.is_empty() {
            self.channels.insert("any channel".into(), Channel::Preview);
        }
    }

    pub fn external_url(&self) -> Option<&str> {
        self.style.external_url.as_deref()
    }

    pub fn channels(&self) -> impl Iterator<Item = (&str, &Channel)> {
        self.channels.iter().map(|(name, channel)| (name.as_str(), channel))
    }

    pub fn digest_channels(&self) -> impl Iterator<Item = (&str, &Channel)> {
        let chosen = &self.settings.digest_channels;
        self.channels().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
    }

    /// Puts the summary of a backlog into every channel's outbox.
    pub fn announce_backlog(
        &self,
        history: &History,
        clusters: &[&str],
        read: Count,
        now: Timestamp,
    ) -> anyhow::Result<()> {
        self.channels.keys().try_for_each(|name| {
            history.post(name, &self.backlog_summary(history, name, clusters, read)?, &[], now)
        })
    }

    /// Writes at most one message for each channel whose outbox is empty.
    pub fn write_messages(&self, history: &History, now: Timestamp) -> anyhow::Result<()> {
        for name in self.channels.keys() {
            let mut status = history.channel_status(name)?;
            let last_digest = *status.last_digest.get_or_insert(now);
            if history.waiting(name)?.messages == Count::ZERO {
                let news = history.news(name)?;
                let wants_digest = self.digest_channels().any(|(chosen, _)| chosen == name);
                let digest =
                    self.settings.digest.latest(now).filter(|(due, _)| wants_digest && *due > last_digest);
                // On a busy fleet there is always news, so only failures go before a digest.
                if let Some((due, period)) = digest.filter(|_| !news.iter().any(|(.., news)| is_urgent(news)))
                {
                    history.post(name, &self.digest(history, Some(name), period, now)?, &[], now)?;
                    status.last_digest = Some(due);
                } else if let Some((message, told)) = self.next_message(name, &news, &mut status, now) {
                    history.post(name, &message, &told, now)?;
                }
            }
            history.save_channel(name, &status)?;
        }
        Ok(())
    }

    /// What passes every minute would have sent, had each run been seen as it ended.
    pub fn replay(&self, history: &History) -> anyhow::Result<Vec<(Timestamp, &str, Message)>> {
        let mut sent = Vec::new();
        for name in self.channels.keys() {
            let mut future = history.news(name)?.into_iter().peekable();
            let (mut waiting, mut status, mut now) =
                (Vec::new(), ChannelStatus::default(), Timestamp(i64::MIN));
            while !waiting.is_empty() || future.peek().is_some() {
                let next_arrival = future.peek().filter(|_| waiting.is_empty()).map(|(_, time, _)| *time);
                now = next_arrival.unwrap_or(now).max(now + Millis::minutes(1));
                waiting.extend(std::iter::from_fn(|| future.next_if(|(_, time, _)| *time <= now)));
                if let Some((message, told)) = self.next_message(name, &waiting, &mut status, now) {
                    waiting.retain(|(id, ..)| !told.contains(id));
                    sent.push((now, name.as_str(), message));
                }
            }
        }
        sent.sort_by_key(|(time, ..)| *time);
        Ok(sent)
    }

    fn next_message(
        &self,
        channel: &str,
        waiting: &[(NewsId, Timestamp, News)],
        status: &mut ChannelStatus,
        now: Timestamp,
    ) -> Option<(Message, Vec<NewsId>)> {
        status.recent_messages.retain(|&time| now.since(time) < Millis::hours(1));
        let has_budget = status.recent_messages.len() < self.settings.messages_per_hour.max(1);
        if waiting.is_empty() || !(has_budget || waiting.iter().any(|(.., news)| is_urgent(news))) {
            return None;
        }
        let mut groups = group(waiting);
        let left = groups.split_off(groups.len().min(self.channels.get(channel)?.capacity()));
        let told: Vec<&News> = groups.iter().flatten().map(|(_, news)| *news).collect();
        let title = title(&told);
        let changes: Vec<_> = told
            .iter()
            .map(|&news| News { finding: self.style.redact(&news.finding), ..news.clone() })
            .collect();
        let items = groups.iter().map(|group| {
            self.style.news_item(&group.iter().map(|(_, news)| *news).collect::<Vec<_>>(), self.names_cluster)
        });
        let data = json!({ "type": "changes", "title": title, "changes": changes, "more": left.len() });
        status.recent_messages.push(now);
        let message = Message { title, intro: String::new(), items: items.collect(), more: left.len(), data };
        Some((message, groups.iter().flatten().map(|(id, _)| *id).collect()))
    }

    /// Tries each channel's oldest message, all channels at once. Returns how many were sent.
    pub fn deliver(&self, history: &History, now: Timestamp) -> anyhow::Result<Count> {
        let mut due = Vec::new();
        for (name, channel) in self.channels() {
            due.extend(
                history
                    .oldest_letter::<Message>(name)?
                    .filter(|letter| letter.retry_at <= now)
                    .map(|letter| (name, channel, letter)),
            );
        }
        let (sender, outcomes) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            for (name, channel, letter) in &due {
                let sender = sender.clone();
                scope.spawn(move || sender.send((*name, letter, channel.send(&letter.message))).is_ok());
            }
            drop(sender);
            // Each is recorded as it comes, so that a slow channel does not widen another's window for a duplicate.
            let recorded = outcomes.into_iter().map(|(name, letter, outcome)| {
                history.transaction(|| record_delivery(history, name, letter, &outcome))?;
                Ok(Count(outcome.is_ok().into()))
            });
            recorded.sum()
        })
    }
}

fn record_delivery(
    history: &History,
    channel: &str,
    letter: &Letter<Message>,
    outcome: &Result<(), SendError>,
) -> anyhow::Result<()> {
    let Err(error) = outcome else {
        history.remove_letter(letter)?;
        return history.count(Counter::MessagesSent, channel, None, 1.0);
    };
    history.count(Counter::DeliveriesFailed, channel, None, 1.0)?;
    let tries = letter.tries + 1;
    if error.kind == Refusal::OfMessage && tries >= TRIES_OF_INVALID {
        tracing::error!(
            "channel {channel}: dropped the message '{}' after {tries} refusals: {error}",
            letter.message.title
        );
        history.remove_letter(letter)?;
        return history.count(Counter::MessagesDropped, channel, None, 1.0);
    }
    tracing::warn!("channel {channel}: {error}; the message stays in the outbox");
    let pause = match (error.kind, tries.checked_sub(PROMPT_TRIES + 1)) {
        (Refusal::ForNow(Some(asked)), _) => Millis::from(asked).min(LONGEST_ASKED_PAUSE),
        (_, Some(doublings)) => Millis::seconds(5 << doublings.min(10)).min(LONGEST_PAUSE),
        (_, None) => Millis::ZERO,
    };
    history.postpone_letter(letter, &error.reason, Timestamp::now() + pause)
}

fn is_urgent(news: &News) -> bool {
    news.change != Change::Resolved && news.finding.is_failure()
}

/// One group for each item: failures first, then the dearest, and what is resolved last.
fn group(waiting: &[(NewsId, Timestamp, News)]) -> Vec<Vec<(NewsId, &News)>> {
    fn host_of(news: &News) -> Option<(&str, &str)> {
        let host = news
            .finding
            .details
            .host
            .as_deref()
            .filter(|host| *host != "localhost" && news.change != Change::Resolved)?;
        Some((&news.key.cluster, host))
    }
    let mut sorted: Vec<_> = waiting.iter().map(|(id, _, news)| (*id, news)).collect();
    let rank = |news: &News| (news.change == Change::Resolved, !is_urgent(news));
    sorted.sort_by(|(_, a), (_, b)| rank(a).cmp(&rank(b)).then(a.finding.cost.dearest_first(b.finding.cost)));
    let mut jobs_by_host: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (host, news) in sorted.iter().filter_map(|(_, news)| Some((host_of(news)?, news))) {
        jobs_by_host.entry(host).or_default().insert(&news.key.job);
    }
    let mut groups: Vec<Vec<_>> = Vec::new();
    let mut group_of_host = BTreeMap::new();
    for &(id, news) in &sorted {
        let bad_host = host_of(news).filter(|host| jobs_by_host[host].len() >= JOBS_FOR_BAD_HOST);
        match bad_host.map(|host| *group_of_host.entry(host).or_insert(groups.len())) {
            Some(index) if index < groups.len() => groups[index].push((id, news)),
            _ => groups.push(vec![(id, news)]),
        }
    }
    groups
}

fn title(told: &[&News]) -> String {
    let kinds = [(Change::New, "new"), (Change::Worse, "worse"), (Change::Resolved, "resolved")];
    let counts = kinds.map(|(change, word)| (told.iter().filter(|news| news.change == change).count(), word));
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let jobs: BTreeSet<_> = told.iter().map(|news| news.key.job.0.as_str()).collect();
    let noun = if told.len() == 1 { "finding" } else { "findings" };
    format!("{} {noun} in {}", list(&counts, 3), list(&Vec::from_iter(jobs), 2))
}
