//! Turns globs into regular expressions that Go and Oniguruma read alike.

use crate::rules::paths;

/// Without anchors. `any` stands for each star.
pub fn of_glob(glob: &str, any: &str) -> String {
    paths::glob_parts(glob).iter().map(|part| escape(part)).collect::<Vec<_>>().join(any)
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
