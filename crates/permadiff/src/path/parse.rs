//! Reads the path syntax.

use std::str::FromStr;

use super::{Path, Segment};
use crate::{Error, ErrorKind};

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Parser { rest: text.trim() }.path().map_err(|cause| {
            Error::new(format!("bad path `{text}`: {cause}")).about(ErrorKind::Path)
        })
    }
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'t> {
    rest: &'t str,
}

/// A key or value, both as plain text and as a glob.
#[derive(Default)]
struct Word {
    literal: String,
    glob: String,
    has_star: bool,
}

impl Word {
    fn push(&mut self, c: char, escaped: bool) {
        let is_star = c == '*' && !escaped;
        self.has_star |= is_star;
        if matches!(c, '*' | '\\') && !is_star {
            self.glob.push('\\');
        }
        self.glob.push(c);
        self.literal.push(c);
    }

    fn into_key(self) -> Segment {
        if self.has_star { Segment::Glob(self.glob) } else { Segment::Field(self.literal.into()) }
    }
}

impl Parser<'_> {
    fn path(mut self) -> Parsed<Path> {
        if self.rest.starts_with('/') {
            return Err("this is a JSON pointer; write it with dots, as in spec.replicas");
        }
        // jq and JSONPath habits.
        self.rest = self.rest.strip_prefix("$.").unwrap_or(self.rest);
        self.eat('.');
        let mut segments = Vec::new();
        loop {
            segments.push(if self.eat('[') { self.bracket()? } else { self.key()? });
            if self.rest.is_empty() {
                return Ok(Path(segments));
            }
            if !self.eat('.') && !self.rest.starts_with('[') {
                return Err("expected `.` or `[`; write a key with other signs as [\"the key\"]");
            }
        }
    }

    fn key(&mut self) -> Parsed<Segment> {
        let quoted = self.at_quote();
        let word = self.word(|c| ".[],=".contains(c) || c.is_whitespace())?;
        match word.literal.as_str() {
            _ if quoted => Ok(word.into_key()),
            "" => Err("a field name is missing"),
            "**" => Ok(Segment::AnyDepth),
            name if name.contains(['/', '\\']) => {
                Err("quote a key that holds dots or slashes, as in annotations[\"example.com/x\"]")
            }
            _ => Ok(word.into_key()),
        }
    }

    fn bracket(&mut self) -> Parsed<Segment> {
        if self.rest.starts_with('?') {
            return Err("JSONPath filters are not supported; select an item as in [name=app]");
        }
        let quoted = self.rest.trim_start().starts_with(['"', '\'']);
        let first = self.selector_word("=,]")?;
        let segment = if self.eat('=') {
            self.selector(first)?
        } else if quoted {
            first.into_key()
        } else if first.literal == "*" {
            Segment::AnyItem
        } else {
            let index = first.literal.parse();
            Segment::Index(index.or(Err("expected [0], [*], [name=value] or [\"key\"]"))?)
        };
        if self.eat(']') { Ok(segment) } else { Err("a `]` is missing") }
    }

    fn selector(&mut self, mut key: Word) -> Parsed<Segment> {
        let mut pairs = Vec::new();
        loop {
            if key.literal.is_empty() || self.rest.starts_with('=') {
                return Err("select an item as in [name=value]");
            }
            if pairs.iter().any(|(earlier, _)| *earlier == key.literal) {
                return Err(
                    "a field is named twice, so no item can match; write one path for each item",
                );
            }
            pairs.push((key.literal, self.selector_word(",]")?));
            if !self.eat(',') {
                break;
            }
            key = self.selector_word("=,]")?;
            if !self.eat('=') {
                return Err("select an item as in [port=53,protocol=UDP]");
            }
        }
        Ok(if pairs.iter().any(|(_, value)| value.has_star) {
            Segment::ItemGlob(pairs.into_iter().map(|(key, value)| (key, value.glob)).collect())
        } else {
            Segment::Item(pairs.into_iter().map(|(key, value)| (key, value.literal)).collect())
        })
    }

    fn selector_word(&mut self, ends: &str) -> Parsed<Word> {
        self.rest = self.rest.trim_start();
        let word = self.word(|c| ends.contains(c) || c.is_whitespace())?;
        self.rest = self.rest.trim_start();
        Ok(word)
    }

    fn word(&mut self, ends: impl Fn(char) -> bool) -> Parsed<Word> {
        if self.at_quote() {
            return self.quoted();
        }
        let (text, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        if text.contains(['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}']) {
            return Err("it has curly quotes; use straight ones");
        }
        self.rest = rest;
        let mut word = Word::default();
        text.chars().for_each(|c| word.push(c, false));
        Ok(word)
    }

    fn quoted(&mut self) -> Parsed<Word> {
        const UNCLOSED: &str = "a closing quote is missing";
        let quote = self.next().ok_or(UNCLOSED)?;
        let mut word = Word::default();
        loop {
            match self.next().ok_or(UNCLOSED)? {
                c if c == quote => return Ok(word),
                '\\' => {
                    let c = match self.next().ok_or(UNCLOSED)? {
                        'n' => '\n',
                        't' => '\t',
                        'u' => self.code_point().ok_or("`\\u` needs four hex digits")?,
                        other => other,
                    };
                    word.push(c, true);
                }
                c => word.push(c, false),
            }
        }
    }

    fn code_point(&mut self) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(4)?;
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    }

    fn at_quote(&self) -> bool {
        self.rest.starts_with(['"', '\''])
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }
}
