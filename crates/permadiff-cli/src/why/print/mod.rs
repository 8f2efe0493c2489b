//! Prints the timelines. The words that all formats share are here, and are not escaped yet.

mod html;
mod json;
mod markdown;
mod text;

use std::io::{self, BufWriter, Write};

use permadiff_loops::why::{Change, Report, Restart, Timeline, Waiting, When};

use crate::print::{ShownValues, counted};

const MOST_NAMED_PODS: usize = 8;

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

pub(super) struct Page<'a> {
    pub report: &'a Report,
    /// What was asked about, such as `namespace db`.
    pub scope: String,
    pub is_ranked: bool,
    pub is_verbose: bool,
}

impl Page<'_> {
    pub fn print(&self, format: Format) -> io::Result<()> {
        let mut out = BufWriter::new(anstream::stdout().lock());
        match format {
            Format::Text => text::write(&mut out, self)?,
            Format::Json => json::write(&mut out, self)?,
            Format::Markdown => markdown::write(&mut out, self)?,
            Format::Html => html::write(&mut out, self)?,
        }
        out.flush()
    }

    /// Those with something to tell.
    fn timelines(&self) -> impl Iterator<Item = &Timeline> {
        let all = self.report.timelines.iter();
        all.filter(|it| !it.restarts.is_empty() || it.waiting.is_some() || !it.gaps.is_empty())
    }

    /// One row for each workload that restarted: needless restarts, all restarts, and their causes.
    fn ranking(&self) -> Vec<(&Timeline, [String; 3])> {
        let row = |timeline: &Timeline| {
            let mut causes: Vec<(usize, String)> = Vec::new();
            for cause in timeline.restarts.iter().map(|restart| restart.cause.to_string()) {
                match causes.iter_mut().find(|(_, known)| *known == cause) {
                    Some((count, _)) => *count += 1,
                    None => causes.push((1, cause)),
                }
            }
            causes.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
            let causes: Vec<String> =
                causes.iter().map(|(count, cause)| format!("{count} {cause}")).collect();
            [
                timeline.needless().to_string(),
                timeline.restarts.len().to_string(),
                causes.join(", "),
            ]
        };
        let ranked =
            self.timelines().filter(|timeline| self.is_ranked && !timeline.restarts.is_empty());
        ranked.map(|timeline| (timeline, row(timeline))).collect()
    }

    /// It reassures only where a needless restart would have shown.
    fn conclusion(&self) -> String {
        let timelines = &self.report.timelines;
        let sum = |count: fn(&Timeline) -> usize| timelines.iter().map(count).sum::<usize>();
        let (restarts, needless) = (sum(|it| it.restarts.len()), sum(Timeline::needless));
        let mut text = format!(
            "Found {} of {} in {} since {} UTC. ",
            counted(restarts, "restart"),
            counted(timelines.len(), "workload"),
            self.scope,
            When::At(self.report.since),
        );
        text += &match needless {
            0 if timelines.is_empty() && self.report.is_complete() => {
                "Nothing runs there.".to_owned()
            }
            0 if self.report.is_complete() => "No needless restart.".to_owned(),
            0 => "The evidence is too incomplete to rule out a needless one.".to_owned(),
            1 => "1 was needless.".to_owned(),
            _ => format!("{needless} were needless."),
        };
        let earlier = sum(|it| it.earlier);
        if earlier > 0 {
            text += &format!(" A longer --since reaches up to {earlier} more.");
        }
        text
    }
}

/// Such as `5 restarts, 2 needless`.
fn tally(timeline: &Timeline) -> String {
    let restarts = counted(timeline.restarts.len(), "restart");
    match timeline.needless() {
        0 if timeline.restarts.is_empty() => "no restart found".to_owned(),
        0 => restarts,
        needless => format!("{restarts}, {needless} needless"),
    }
}

fn time(restart: &Restart) -> String {
    restart.when.exact().map_or("time unknown".to_owned(), |_| restart.when.to_string())
}

/// Such as `helm, release revision 2`.
fn writer(restart: &Restart) -> String {
    let release = restart.release_revision.map(|revision| format!("release revision {revision}"));
    let users = restart.users.iter().map(|user| format!("as {user}"));
    restart.writers.iter().cloned().chain(release).chain(users).collect::<Vec<_>>().join(", ")
}

fn waiting(waiting: &Waiting) -> String {
    let (named, more) = waiting.pods.split_at(waiting.pods.len().min(MOST_NAMED_PODS));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    format!("{}{more}: {}", named.join(", "), waiting.reason)
}

/// What happened, in one line.
fn headline(restart: &Restart) -> String {
    let Some(first) = restart.changes.first().filter(|_| restart.summary.is_empty()) else {
        return restart.summary.clone();
    };
    let shown = shown(first, false);
    let settings: Vec<&str> =
        shown.lines.iter().filter_map(|line| line.strip_prefix("~ ")).collect();
    let what = match (&settings[..], &shown.live, &shown.desired) {
        ([setting, ..], ..) => (*setting).to_owned(),
        _ if !shown.lines.is_empty() || shown.live == shown.desired => {
            format!("{} changed", first.name())
        }
        (_, None, _) => format!("{} added", first.name()),
        (_, _, None) => format!("{} removed", first.name()),
        (_, Some(old), Some(new)) => {
            format!("{} {} -> {}", first.name(), unquoted(old), unquoted(new))
        }
    };
    let beside =
        restart.changes.iter().filter(|change| change.object.is_some() == first.object.is_some());
    let more = beside.count() - 1 + settings.len().saturating_sub(1);
    let object = first.object.as_ref().map(|id| format!("{} {}: ", id.kind(), id.name()));
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    format!("{}{what}{more}", object.unwrap_or_default())
}

fn unquoted(json: &str) -> &str {
    let inner = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.is_empty()).unwrap_or(json)
}

fn shown(change: &Change, is_whole: bool) -> ShownValues {
    ShownValues::at(&change.path, change.old.as_ref(), change.new.as_ref(), is_whole)
}

/// Where a change is, and its lines: `-` starts the old value, `+` the new, and `~` a setting.
fn difference(change: &Change, is_whole: bool) -> (String, Vec<String>) {
    let place = match &change.object {
        Some(id) => format!("{} {}: {}", id.kind(), id.name(), change.path),
        None => change.path.to_string(),
    };
    let ShownValues { live, desired, mut lines } = shown(change, is_whole);
    if lines.is_empty() && live != desired {
        lines.extend(
            live.map(|old| format!("- {old}"))
                .into_iter()
                .chain(desired.map(|new| format!("+ {new}"))),
        );
    }
    (place, lines)
}
