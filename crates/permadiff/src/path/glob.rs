//! The globs of rules and paths: `*` is any text, and a backslash makes the next character literal.

use std::borrow::Cow;

/// Whether the glob matches the whole text.
pub fn matches(glob: &str, text: &str) -> bool {
    let (glob, text) = (glob.as_bytes(), text.as_bytes());
    let (mut g, mut t) = (0, 0);
    let mut last_star = None;
    while t < text.len() {
        let escaped = glob.get(g) == Some(&b'\\') && g + 1 < glob.len();
        let literal = g + usize::from(escaped);
        if glob.get(g) == Some(&b'*') {
            g += 1;
            last_star = Some((g, t));
        } else if glob.get(literal) == Some(&text[t]) {
            (g, t) = (literal + 1, t + 1);
        } else if let Some((after_star, from)) = last_star {
            (g, t) = (after_star, from + 1);
            last_star = Some((g, t));
        } else {
            return false;
        }
    }
    glob[g..].iter().all(|&byte| byte == b'*')
}

/// The glob that matches just this text.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'\\' | b'*')) {
        return text.into();
    }
    text.replace('\\', "\\\\").replace('*', "\\*").into()
}

/// The literal texts between a glob's stars. A glob without a star has one.
pub fn parts(glob: &str) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut characters = glob.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' => parts.push(std::mem::take(&mut part)),
            '\\' => part.push(characters.next().unwrap_or('\\')),
            _ => part.push(character),
        }
    }
    parts.push(part);
    parts
}

/// The only text that a glob matches, if it has no star.
pub fn literal(glob: &str) -> Option<String> {
    <[String; 1]>::try_from(parts(glob)).ok().map(|[text]| text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_split_at_unescaped_stars() {
        assert_eq!(parts(r"a*b\*c*"), ["a", "b*c", ""]);
        assert_eq!(literal(&escape(r"a\*")).unwrap(), r"a\*");
    }

    #[test]
    fn a_star_is_any_text_unless_escaped() {
        for (glob, text, expected) in [
            ("team-*", "team-a", true),
            ("team-*", "team", false),
            ("*", "", true),
            ("a*b*c", "aXbXbc", true),
            ("a*b", "abX", false),
            ("é*ü", "éaü", true),
            (r"a\*", "a*", true),
            (r"a\*", "ab", false),
            (r"a\", r"a\", true),
            (&escape(r"\*"), r"\*", true),
        ] {
            assert_eq!(matches(glob, text), expected, "{glob} on {text}");
        }
    }
}
