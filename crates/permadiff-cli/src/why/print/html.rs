//! For an incident review: one page that has no script and loads nothing.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use permadiff::Printable;
use permadiff_loops::why::{Restart, Timeline, When};

use super::{Page, difference, headline, tally, time, waiting, writer};

const STYLE: &str = include_str!("page.css");

/// Displays text that a browser takes as nothing but text.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(self.0).to_string().chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            _ => f.write_char(character),
        })
    }
}

pub(super) fn write(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    let title = format!("Why pods restarted: {}", Text(&page.scope));
    write!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>{title}</h1>
<p>{}</p>
"#,
        Text(&page.conclusion())
    )?;
    write_ranking(out, page)?;
    for (index, timeline) in page.timelines().enumerate() {
        write_timeline(out, index, timeline)?;
    }
    if !page.report.gaps.is_empty() {
        writeln!(out, "<section>\n<h2>Limits of the evidence</h2>")?;
        write_list(out, page.report.gaps.iter().map(|gap| &gap.text))?;
        writeln!(out, "</section>")?;
    }
    let version = env!("CARGO_PKG_VERSION");
    writeln!(
        out,
        "<footer>Times are in UTC. Made by permadiff {version}.</footer>\n</body>\n</html>"
    )
}

/// The ranked workloads are the first of the timelines, in the same order.
fn write_ranking(out: &mut impl Write, page: &Page<'_>) -> io::Result<()> {
    let rows = page.ranking();
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "<table>\n<tr><th>Workload</th><th>Needless</th><th>Restarts</th><th>Causes</th></tr>"
    )?;
    for (index, (timeline, [needless, restarts, causes])) in rows.iter().enumerate() {
        let link = format!(r##"<a href="#w{index}">{}</a>"##, Text(&timeline.workload.to_string()));
        writeln!(
            out,
            "<tr><td>{link}</td><td>{needless}</td><td>{restarts}</td><td>{causes}</td></tr>"
        )?;
    }
    writeln!(out, "</table>")
}

fn write_timeline(out: &mut impl Write, index: usize, timeline: &Timeline) -> io::Result<()> {
    let name = timeline.workload.to_string();
    writeln!(out, r#"<section id="w{index}">"#)?;
    writeln!(out, "<h2>{} <small>{}</small></h2>", Text(&name), tally(timeline))?;
    write_axis(out, index, &timeline.restarts)?;
    for (number, restart) in timeline.restarts.iter().enumerate() {
        write_restart(out, &format!("w{index}r{number}"), restart)?;
    }
    for pods in timeline.waiting.iter() {
        writeln!(out, "<p><b>Waiting for a restart:</b> {}</p>", Text(&waiting(pods)))?;
    }
    for gap in &timeline.gaps {
        writeln!(out, "<p><b>Unknown:</b> {}</p>", Text(&gap.text))?;
    }
    for cure in &timeline.cures {
        let piece = |(at, text)| {
            if at % 2 == 0 {
                Text(text).to_string()
            } else {
                format!("<code>{}</code>", Text(text))
            }
        };
        writeln!(
            out,
            "<p><b>Cure:</b> {}</p>",
            cure.split('`').enumerate().map(piece).collect::<String>()
        )?;
    }
    writeln!(out, "</section>")
}

/// A mark for each restart whose time is known. A browser opens the details that a link leads into.
fn write_axis(out: &mut impl Write, index: usize, restarts: &[Restart]) -> io::Result<()> {
    let times = || restarts.iter().filter_map(|restart| restart.when.exact());
    let Some((first, last)) = times().min().zip(times().max()).filter(|(first, last)| first < last)
    else {
        return Ok(());
    };
    writeln!(out, r#"<div class="axis">"#)?;
    for (number, restart) in restarts.iter().enumerate() {
        let Some(at) = restart.when.exact() else { continue };
        let left = 100.0 * at.duration_since(first).div_duration_f64(last.duration_since(first));
        let label = format!("{} {}", restart.when, restart.cause);
        writeln!(
            out,
            r##"<a class="{}" style="left:{left:.1}%" href="#w{index}r{number}" title="{label}" aria-label="{label}"></a>"##,
            class(restart)
        )?;
    }
    writeln!(
        out,
        r#"</div><div class="ends"><span>{}</span><span>{}</span></div>"#,
        When::At(first),
        When::At(last)
    )
}

fn class(restart: &Restart) -> &'static str {
    match (restart.is_needless, restart.revision) {
        (true, _) => "needless",
        (false, Some(_)) => "rollout",
        (false, None) => "incident",
    }
}

fn write_restart(out: &mut impl Write, id: &str, restart: &Restart) -> io::Result<()> {
    writeln!(
        out,
        r#"<details class="{}"><summary><time>{}</time><b>{}</b><span>{}{}</span><small>{}</small></summary><div id="{id}">"#,
        class(restart),
        time(restart),
        restart.cause,
        Text(&headline(restart)),
        if restart.is_needless { " <em>needless</em>" } else { "" },
        Text(&writer(restart)),
    )?;
    for (place, lines) in restart.changes.iter().map(|change| difference(change, true)) {
        write!(out, "<pre><b>{}</b>", Text(&place))?;
        for line in lines {
            let tag = match line.chars().next() {
                Some('-') => "del",
                Some('+') => "ins",
                _ => "span",
            };
            write!(out, "\n<{tag}>{}</{tag}>", Text(&line))?;
        }
        writeln!(out, "</pre>")?;
    }
    write_list(out, &restart.evidence)?;
    writeln!(out, "</div></details>")
}

fn write_list<'a>(
    out: &mut impl Write,
    items: impl IntoIterator<Item = &'a String>,
) -> io::Result<()> {
    writeln!(out, "<ul>")?;
    items.into_iter().try_for_each(|item| writeln!(out, "<li>{}</li>", Text(item)))?;
    writeln!(out, "</ul>")
}
