//! Keeps Markdown within the size of a comment on GitHub.

use std::cmp::Reverse;

use permadiff::Verdict;

/// GitHub takes 65,536 characters, and none is shorter than a byte. The rest is left for the notice
/// of a cut, and for what a pipeline adds.
const MOST_BYTES: usize = 64_500;
const FENCE: &str = "```";

/// A summary, and a section for each object.
pub struct Comment {
    pub lead: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    /// What the section tells of. `None` is a failure.
    pub verdict: Option<Verdict>,
    pub headline: String,
    pub body: String,
}

impl Comment {
    /// The text, with the least important parts left out if it is too long.
    pub fn fit(&self) -> String {
        let mut room = Room { bytes: MOST_BYTES, has_cut: false };
        let mut text = room.take(&self.lead);
        let mut order: Vec<usize> = (0..self.sections.len()).collect();
        order.sort_by_key(|&at| Reverse(self.sections[at].weight()));

        // That something is deleted or restarted matters more than anything's details.
        let mut kept = vec![String::new(); order.len()];
        for &at in order.iter().filter(|&&at| self.sections[at].is_grave()) {
            kept[at] = room.take(&self.sections[at].headline);
        }
        for &at in &order {
            let section = &self.sections[at];
            if !section.is_grave() && !room.has_cut {
                kept[at] = room.take(&section.headline);
            }
            if !kept[at].is_empty() {
                kept[at] += &room.take(&section.body);
            }
        }
        let left_out = kept.iter().filter(|section| section.is_empty()).count();
        text.extend(kept);
        if room.has_cut {
            text += &format!(
                "\n_This report is cut to fit a comment, with {left_out} of {} sections left out. \
                 `-o text` and `-o json` show everything._\n",
                self.sections.len()
            );
        }
        text
    }
}

impl Section {
    fn weight(&self) -> u8 {
        match self.verdict {
            None => 6,
            Some(Verdict::Delete) => 5,
            Some(Verdict::Replace) => 4,
            Some(Verdict::Roll) => 3,
            Some(Verdict::Update) => 2,
            Some(Verdict::Create) => 1,
            Some(_) => 0,
        }
    }

    fn is_grave(&self) -> bool {
        self.weight() >= 3
    }
}

struct Room {
    bytes: usize,
    has_cut: bool,
}

impl Room {
    /// As many whole lines as fit. A block of code or of details is never left open.
    fn take(&mut self, text: &str) -> String {
        if text.len() <= self.bytes {
            self.bytes -= text.len();
            return text.to_owned();
        }
        self.has_cut = true;
        let mut part = String::new();
        for line in text.split_inclusive('\n') {
            if part.len() + line.len() + FENCE.len() >= self.bytes || line.starts_with("<details>")
            {
                break;
            }
            part += line;
        }
        if part.lines().filter(|line| line.starts_with(FENCE)).count() % 2 == 1 {
            part += &format!("{FENCE}\n");
        }
        if part.trim().is_empty() {
            part.clear();
        }
        self.bytes -= part.len();
        part
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(verdict: Verdict, body: String) -> Section {
        Section { verdict: Some(verdict), headline: format!("\n### {verdict}\n"), body }
    }

    #[test]
    fn a_long_body_yields_to_graver_headlines_and_its_code_is_closed() {
        let long = format!("```diff\n{}```\n", "+ é line\n".repeat(20_000));
        let sections = vec![
            section(Verdict::Update, "small\n".to_owned()),
            section(Verdict::Replace, long),
            section(Verdict::Roll, String::new()),
        ];
        let text = Comment { lead: "lead\n".to_owned(), sections }.fit();
        assert!(text.len() < 65_000 && text.starts_with("lead\n\n### replace\n```diff\n"));
        assert!(text.contains("+ é line\n```\n\n### roll\n"));
        assert!(text.contains("1 of 3 sections left out") && !text.contains("### update"));
    }
}
