//! Tells amounts from numbers that only name something: port 15001 is not more than port 8080.

use heck::ToSnakeCase;
use permadiff::{Path, Segment};
use serde_json::Value;

use super::proposal::Remedy;

/// Last words of names whose numbers identify something. Their plurals count too.
const IDENTIFIERS: &str = "address api build checksum class code commit digest epoch generation gid \
    group hash id index key level mask mode name number ordinal permission pid port priority \
    protocol release revision serial sha tag umask uid user uuid version zone";
/// Last words of names whose numbers are amounts, even without a unit.
const AMOUNTS: &str = "bytes capacity concurrency connections cores count cpu cpus days delay gb \
    hours instances interval limit mb memory minutes ms parallelism percent percentage period quota \
    replicas retries seconds size storage threads threshold timeout ttl workers";
/// The fields of Kubernetes that map a resource's name to an amount.
const RESOURCE_LISTS: [&str; 5] = ["requests", "limits", "hard", "overhead", "capacity"];

/// False where the remedy would take the two values at this path for amounts, and they may not be.
pub fn permits(remedy: Remedy, path: &Path, values: [&Value; 2]) -> bool {
    let word = last_word(path);
    let is_in = |words: &str, word| words.split(' ').any(|known| known == word);
    let [first, second] =
        values.map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
    if is_in(IDENTIFIERS, &*word)
        || word.strip_suffix('s').is_some_and(|one| is_in(IDENTIFIERS, one))
    {
        // Version 1.10 is not version 1.1, whether it is read as a quantity or as JSON.
        let is_numeric = remedy == Remedy::Quantity || first.parse::<f64>().is_ok();
        return remedy != Remedy::AtLeast && (first == second || !is_numeric);
    }
    // Of any two numbers one is the larger, so `at-least` needs a sign that they are amounts.
    remedy != Remedy::AtLeast
        || [first, second].iter().any(|text| text.ends_with(char::is_alphabetic))
        || is_in(AMOUNTS, &*word)
        || RESOURCE_LISTS.contains(&path.parent().last_field())
}

/// What a name is about stands last in it: `port` in `targetPort`, `HTTP_PORT` and `port2`.
fn last_word(path: &Path) -> String {
    let name = match path.segments() {
        [.., Segment::Item(keys), Segment::Field(field)] if field == "value" => {
            keys.first().map_or("", |(_, name)| name)
        }
        _ => path.last_field(),
    };
    let words = name.trim_end_matches(|c: char| !c.is_alphabetic()).to_snake_case();
    words.rsplit('_').next().unwrap_or_default().to_owned()
}
