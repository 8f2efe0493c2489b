//! Cuts a stream into records: lines of text, and JSON objects however they are laid out.
//!
//! An export is often one huge array, or an object that holds one. Its items come out one by one,
//! so memory does not grow with the file.

/// The rest of a longer record is dropped. The API server takes no request over 3 MiB.
pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;

/// The members under which exports list their records.
const LIST_MEMBERS: &[&[u8]] = &[
    b"\"events\"",
    b"\"logEvents\"",
    b"\"items\"",
    b"\"entries\"",
    b"\"records\"",
    b"\"results\"",
];

#[derive(Default)]
pub(super) struct Splitter {
    record: Vec<u8>,
    state: State,
    /// The lines before belong to a diff or a dump, so an indented brace is a part of it.
    in_block: bool,
    after_return: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    /// Only blanks and the punctuation of an array have come since the last record.
    #[default]
    Between,
    Text,
    Json(Json),
}

#[derive(Clone, Copy, Default)]
struct Json {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The opening brace ended its line, so the object may span lines.
    indented: bool,
    at_line_start: bool,
}

impl Splitter {
    /// Calls `emit` with each record that `bytes` completes. NUL bytes are passed over, since a
    /// log that was truncated under its writer starts with a run of them.
    pub(super) fn feed(&mut self, bytes: &[u8], emit: &mut impl FnMut(&str)) {
        for &byte in bytes.iter().filter(|byte| **byte != 0) {
            // CR, LF and both together each end a line.
            let byte = match (std::mem::replace(&mut self.after_return, byte == b'\r'), byte) {
                (true, b'\n') => continue,
                (_, b'\r') => b'\n',
                _ => byte,
            };
            match &mut self.state {
                State::Json(json) if json.in_string && byte != b'\n' => {
                    json.in_string = json.escaped || byte != b'"';
                    json.escaped = !json.escaped && byte == b'\\';
                    self.push(byte);
                }
                _ => self.step(byte, emit),
            }
        }
    }

    /// Emits whatever is left, complete or not.
    pub(super) fn flush(&mut self, emit: &mut impl FnMut(&str)) {
        if !self.record.is_empty() && !matches!(self.state, State::Between) {
            let record = String::from_utf8_lossy(&self.record);
            let record = record.trim_end_matches('\n');
            self.in_block = matches!(self.state, State::Text)
                && (record.trim_end().ends_with(['{', '[', '(', '<'])
                    || record.starts_with(['-', '+']) && !record.starts_with("--")
                    || self.in_block && record.starts_with(char::is_whitespace));
            emit(record);
        }
        self.restart();
    }

    fn restart(&mut self) {
        self.record.clear();
        self.state = State::Between;
    }

    fn push(&mut self, byte: u8) {
        if self.record.len() < MAX_RECORD_BYTES {
            self.record.push(byte);
        }
    }

    fn step(&mut self, byte: u8, emit: &mut impl FnMut(&str)) {
        match (self.state, byte) {
            (State::Between | State::Text, b'\n') => self.flush(emit),
            (State::Between, b' ' | b'\t' | b']' | b'}') if self.in_block => {
                self.state = State::Text;
                self.push(byte);
            }
            (State::Between, b'{') => {
                self.record = Vec::from(*b"{");
                self.state = State::Json(Json { depth: 1, ..Json::default() });
            }
            (State::Between, b' ' | b'\t' | b'[' | b']' | b',' | b'}') => self.push(byte),
            (State::Between | State::Text, _) => {
                self.state = State::Text;
                self.push(byte);
            }
            (State::Json(json), _) => self.step_json(json, byte, emit),
        }
    }

    fn step_json(&mut self, mut json: Json, byte: u8, emit: &mut impl FnMut(&str)) {
        let blank = matches!(byte, b' ' | b'\t' | b'\n');
        if json.at_line_start && !blank && !b"\"{}[]".contains(&byte) {
            // Prose follows an object that was cut off.
            self.flush(emit);
            return self.step(byte, emit);
        }
        json.at_line_start = byte == b'\n';
        match byte {
            b'\n' => {
                json.indented = json.indented || self.record.trim_ascii() == b"{";
                if json.in_string || !json.indented {
                    return self.flush(emit);
                }
            }
            b'"' => json.in_string = true,
            b'[' if json.depth == 1 && self.opens_list() => return self.restart(),
            b'{' => json.depth += 1,
            b'}' => json.depth -= 1,
            _ => {}
        }
        self.push(byte);
        self.state = State::Json(json);
        if json.depth == 0 {
            self.flush(emit);
        }
    }

    fn opens_list(&self) -> bool {
        let member = self.record.trim_ascii_end().strip_suffix(b":").map(<[u8]>::trim_ascii_end);
        member.is_some_and(|member| LIST_MEMBERS.iter().any(|name| member.ends_with(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(text: &str) -> Vec<String> {
        let mut records = Vec::new();
        let mut emit = |record: &str| records.push(record.to_owned());
        let mut splitter = Splitter::default();
        text.as_bytes().chunks(3).for_each(|chunk| splitter.feed(chunk, &mut emit));
        splitter.flush(&mut emit);
        records
    }

    #[test]
    fn lists_come_out_item_by_item() {
        assert_eq!(records(r#"[{"a":"}\""},{"b":{}}]"#), [r#"{"a":"}\""}"#, r#"{"b":{}}"#]);
        assert_eq!(
            records(r#"{"x":1,"logEvents":[{"a":1}]}{"events": [{"b":2}]}"#),
            [r#"{"a":1}"#, r#"{"b":2}"#]
        );
        assert_eq!(records("[\n  {\n    \"a\": 1\n  }\n]\n"), ["{\n    \"a\": 1\n  }"]);
    }

    #[test]
    fn a_cut_off_object_does_not_swallow_what_follows() {
        assert_eq!(records("{\"a\":\"x\n{\"b\":1}\n"), ["{\"a\":\"x", "{\"b\":1}"]);
        assert_eq!(records("{\n \"a\": {\nthen prose\n"), ["{\n \"a\": {", "then prose"]);
    }

    #[test]
    fn the_braces_of_a_diff_stay_lines() {
        let diff = ["changed: []v1.Port{", "  \t{", "- \t\tPort: 80,", "  \t},", "}"];
        assert_eq!(records(&diff.join("\n")), diff);
    }

    #[test]
    fn text_keeps_its_opening_brackets() {
        assert_eq!(records("[pod/x] hello {\r\n"), ["[pod/x] hello {"]);
        assert_eq!(records("one\rtwo\r\nthree\n"), ["one", "two", "three"]);
    }
}
