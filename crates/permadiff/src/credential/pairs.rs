//! Finds credentials by the name that stands before them, in a text of any format.
//!
//! Files in ConfigMaps are often templates, fragments or scripts that no parser would take, and
//! their comments hold old passwords. So this reads `name = value` and its kin wherever they stand.

use super::name::{self, Meaning};
use super::place::{Place, is_plainly_no_credential};
use super::shapes::span_of;
use super::spans::Span;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// A file, a command line or a connection string.
    Settings,
    /// A server's message, in which `password: Required value` holds no password.
    Prose,
}

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Separator {
    Equals,
    Colon,
    Space,
    /// The end of an XML tag.
    Tag,
}

/// A name, and the text around it.
struct Pair<'t> {
    before: &'t str,
    name: &'t str,
    separator: Separator,
    /// From the start of the value to the end of the text.
    rest: &'t str,
}

const BLANKS: [char; 2] = [' ', '\t'];
const QUOTES: [&str; 6] = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"];

/// How much of a word decides whether it is a credential. Without a limit, a text that has no spaces
/// would be read again for each name in it.
const LONGEST_WORD: usize = 100;

pub(super) fn find(text: &str, syntax: Syntax) -> Vec<Span> {
    let (mut spans, mut read_up_to) = (Vec::new(), 0);
    // What the last `name:` says about the `value:` that follows it.
    let mut label = Meaning::Other;
    for word in text.split(|c| !is_name_character(c)).filter(|word| !word.is_empty()) {
        let name = span_of(word, text);
        let pair = || Pair::at(text, &name);
        let meaning = match word {
            _ if name.start < read_up_to => continue,
            "value" | "Value" if pair().is_some() => std::mem::replace(&mut label, Meaning::Other),
            "IDENTIFIED" | "identified" => Meaning::Credential,
            _ => name::meaning(word),
        };
        if matches!(word, "name" | "Name" | "key")
            && let Some(pair) = pair()
        {
            label = name::meaning(first_name(pair.rest));
        }
        let Some(value) =
            (meaning != Meaning::Other).then(|| pair()?.value(meaning, syntax)).flatten()
        else {
            continue;
        };
        let mut span = span_of(value, text);
        if Place::from(meaning).hides(value) {
            if value.chars().count() == LONGEST_WORD {
                span.end += unquoted(&text[span.end..], &BLANKS).len();
            }
            read_up_to = span.end;
            spans.push(span);
        } else if meaning == Meaning::Credential {
            read_up_to = span.end;
        }
    }
    spans
}

impl<'t> Pair<'t> {
    fn at(text: &'t str, name: &Span) -> Option<Self> {
        let (before, after) = (&text[..name.start], &text[name.end..]);
        let unquoted = after.trim_start_matches(['"', '\'', '\\', ']']);
        let rest = unquoted.trim_start_matches(BLANKS);
        let (separator, rest) = match rest.as_bytes() {
            [b'=', b'>', ..] | [b':', b'=', ..] => (Separator::Equals, &rest[2..]),
            [b'=', b'=', b' ', ..] => return None,
            [b'=', ..] => (Separator::Equals, &rest[1..]),
            [b':', ..] => (Separator::Colon, &rest[1..]),
            [b'>', ..] if before.ends_with('<') => (Separator::Tag, &rest[1..]),
            // `"--password", "x"` in a list of arguments, and PHP's `define('PASSWORD', 'x')`.
            [b',', ..]
                if before.ends_with("('")
                    || (text[name.clone()].starts_with('-') && unquoted.len() < after.len()) =>
            {
                (Separator::Space, &rest[1..])
            }
            _ if after.starts_with(BLANKS) => (Separator::Space, rest),
            _ => return None,
        };
        let pair = Self {
            before,
            name: &text[name.clone()],
            separator,
            rest: rest.trim_start_matches(BLANKS),
        };
        // Images, addresses and ARNs have bare colons too: `vault-token:1.2`.
        let is_bare_colon = separator == Separator::Colon
            && !rest.starts_with([' ', '\t', '"', '\''])
            && unquoted.len() == after.len();
        (!is_bare_colon || (pair.names_password() && !before.ends_with(['/', ':']))).then_some(pair)
    }

    fn value(&self, meaning: Meaning, syntax: Syntax) -> Option<&'t str> {
        if self.separator == Separator::Space {
            return self.value_after_space();
        }
        if let Some(value) = quoted(self.rest) {
            return Some(value);
        }
        let word = first_word(self.rest);
        match self.separator {
            Separator::Tag => {
                let content = self.rest.strip_prefix("<![CDATA[").unwrap_or(self.rest);
                content.split('<').next().map(str::trim)
            }
            _ if meaning == Meaning::Ambiguous => Some(unquoted(word, &BLANKS)),
            Separator::Colon if syntax == Syntax::Prose => {
                Some(word).filter(|word| is_no_word(word))
            }
            Separator::Colon if matches!(word, "|" | "|-" | "|+" | ">" | ">-" | ">+") => {
                Some(self.block())
            }
            // A map, a list or a comment, whose own pairs are read next.
            Separator::Colon
                if matches!(word, "{" | "[" | "{}" | "[]" | "#")
                    || word.starts_with("{\"")
                    || word.starts_with("[\"")
                    || (word.starts_with('{') && word.ends_with(':')) =>
            {
                None
            }
            // The rest of the line is a command or a comment.
            _ if is_plainly_no_credential(word)
                && (word.starts_with('$')
                    || self.rest[word.len()..].trim_start().starts_with('#')) =>
            {
                None
            }
            Separator::Equals if !self.starts_line() && !self.rest.starts_with("{{") => {
                Some(unquoted(self.rest, &BLANKS))
            }
            // The pair stands in quotes, as a header does in `curl -H "Authorization: x"`.
            _ => match self.before.chars().next_back() {
                Some(quote @ ('"' | '\'')) => Some(unquoted(self.rest, &[quote])),
                _ => Some(unquoted(self.rest, &[])),
            },
        }
    }

    /// A space also follows a word in a sentence, so more must speak for a credential here.
    fn value_after_space(&self) -> Option<&'t str> {
        let is_sql = self.name.eq_ignore_ascii_case("identified");
        let link = first_word(self.rest);
        let has_link = name::is_among(link, "is was to BY by");
        let rest =
            if has_link { self.rest[link.len()..].trim_start_matches(BLANKS) } else { self.rest };
        let (in_quotes, word) = (quoted(rest), first_word(rest));
        let value = in_quotes.unwrap_or(word);
        let is_credential = if value.starts_with("--")
            || self.before.ends_with('/') && !self.before.ends_with("//")
        {
            // The next flag, or the word after a path.
            false
        } else if self.name.starts_with('-') {
            !matches!(value, "\\" | "|" | "&&")
        } else if is_sql {
            in_quotes.is_some()
        } else {
            let after = rest[word.len()..].trim_start_matches(BLANKS);
            let ends_line = after.is_empty() || after.starts_with(['\r', '\n', '#']);
            let is_directive = self.starts_line()
                && !has_link
                && (ends_line || in_quotes.is_some())
                && value != "{";
            // "The password for", and `kubectl get secret db-1`, go on with no credential.
            let is_one_word = self.name.bytes().all(|byte| byte.is_ascii_alphabetic());
            let stands_out = in_quotes.is_some()
                || is_no_word(value)
                || (ends_line && !is_one_word && self.names_password());
            is_directive || (stands_out && !self.name.eq_ignore_ascii_case("secret"))
        };
        is_credential.then_some(value)
    }

    /// The lines of a YAML block scalar: those that are indented more than its name.
    fn block(&self) -> &'t str {
        let indentation =
            self.before.bytes().rev().take_while(|byte| b" -\"'".contains(byte)).count();
        let body = self.rest.split_once('\n').map_or(&self.rest[..0], |(_, body)| body);
        let is_inside = |line: &&str| {
            line.trim().is_empty() || line.len() - line.trim_start().len() > indentation
        };
        body[..body.split_inclusive('\n').take_while(is_inside).map(str::len).sum()].trim()
    }

    fn names_password(&self) -> bool {
        self.name.to_ascii_lowercase().contains("pass")
    }

    /// Whether only indentation or a comment's sign comes before. A flag is part of a command.
    fn starts_line(&self) -> bool {
        let before = self.before.trim_end_matches([' ', '\t', '#', ';', '-', '/', '"']);
        (before.is_empty() || before.ends_with('\n')) && !self.name.starts_with('-')
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn first_name(text: &str) -> &str {
    let text = text.trim_start_matches(['"', '\'', '\\']);
    text.split(|c| !is_name_character(c)).next().unwrap_or(text)
}

fn first_word(text: &str) -> &str {
    let end = text
        .char_indices()
        .enumerate()
        .find(|(count, (_, c))| *count == LONGEST_WORD || c.is_whitespace());
    &text[..end.map_or(text.len(), |(_, (at, _))| at)]
}

/// Whether the text has what no word of a sentence has: a digit, or a symbol inside it.
fn is_no_word(text: &str) -> bool {
    let inside = text.trim_matches(|c: char| !c.is_alphanumeric());
    inside.len() >= 4 && inside.contains(|c: char| !c.is_alphabetic() && !"'/.".contains(c))
}

/// The inside of the quotes with which the text starts, if they are closed.
fn quoted(text: &str) -> Option<&str> {
    let (quote, inside) =
        QUOTES.iter().find_map(|quote| Some((*quote, text.strip_prefix(quote)?)))?;
    let mut rest = inside;
    while !rest.starts_with(quote) || (quote == "'" && rest.starts_with("''")) {
        let mut characters = rest.chars();
        if matches!((characters.next()?, quote), ('\\', "\"") | ('\'', "'"))
            || rest.starts_with("\\'")
        {
            characters.next();
        }
        rest = characters.as_str();
    }
    Some(&inside[..inside.len() - rest.len()])
}

/// A value without quotes. It ends with its line, at one of `ends`, or at the next setting or flag.
fn unquoted<'t>(text: &'t str, ends: &[char]) -> &'t str {
    let starts_pair = |after: &str| {
        let after = after.trim_start_matches(' ');
        let name = first_name(after);
        let next = after.trim_start_matches(['"', '\'', '\\'])[name.len()..]
            .trim_start_matches(['"', '\\']);
        !name.is_empty()
            && (next.starts_with(": ")
                || next.starts_with(":\"")
                || (next.starts_with('=') && !next.starts_with("==") && next.len() > 1))
    };
    let ends_value = |&(at, c): &(usize, char)| match c {
        // A backslash continues a value on the next line.
        '\r' | '\n' => !text[..at].ends_with('\\') || text[..at].ends_with(" \\"),
        _ if ends.contains(&c) => true,
        ' ' if text[at..].starts_with(" --") => true,
        '&' if ends.is_empty() => false,
        ' ' | ';' | '&' | ',' => {
            at > 0 && !text[..at].ends_with(' ') && starts_pair(&text[at + 1..])
        }
        _ => false,
    };
    let value = &text[..text.char_indices().find(ends_value).map_or(text.len(), |(at, _)| at)];
    value.trim_end().trim_end_matches(['"', '\'', ',', ';'])
}
