//! Turns globs into regular expressions that Go and Oniguruma read alike.

use permadiff::glob;

/// Without anchors. `any` stands for each star.
pub fn of_glob(glob: &str, any: &str) -> String {
    glob::parts(glob).iter().map(|part| escape(part)).collect::<Vec<_>>().join(any)
}

/// Leaves hyphens bare: most names have one, and it is special only in a character class.
pub fn escape(text: &str) -> String {
    regex_syntax::escape(text).replace(r"\-", "-")
}
