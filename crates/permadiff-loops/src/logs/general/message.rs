//! A message that says that an object is written, but not what differs.

use permadiff::Path;
use permadiff::credential::hide_in_message;
use xxhash_rust::xxh3::xxh3_64;

use super::comparison::unordered_hash;
use super::shapes;
use super::subject::plain_key;
use super::wording::{self, Action};
use crate::finding::ObjectId;
use crate::logs::record::Record;
use crate::values::plain;

/// Fields that say more about a message.
const DETAIL_KEYS: &[&str] = &["reason", "reasons", "message", "field", "fields", "path"];

#[derive(Clone)]
pub(super) struct Message {
    /// A hash of its plain words, without any value or reason.
    pub wording: u64,
    /// A hash of what it says, in whichever order.
    pub template: u64,
    /// A hash of that in its order.
    pub order: u64,
    /// An earlier message said the same in another order.
    pub is_shuffled: bool,
    pub action: Action,
    /// What the evidence says of it.
    pub sentence: String,
    pub fields: Vec<Path>,
    /// The message only announces the write.
    pub is_intention: bool,
    /// The write is known to change the object, as a token's renewal does. Only haste is suspicious.
    pub stores_something: bool,
}

impl Message {
    /// `None` if the record does not say that the object is written.
    pub(super) fn of(
        id: &ObjectId,
        action: Action,
        headline: &str,
        record: &Record,
    ) -> Option<Self> {
        let details = DETAIL_KEYS.iter().filter_map(|key| record.fields.get(*key)).map(plain);
        let details =
            details.map(|detail| wording::headline(&detail).to_owned()).filter(|it| !it.is_empty());
        let quote =
            std::iter::once(headline.to_owned()).chain(details).collect::<Vec<_>>().join("; ");
        let fields = shapes::named_fields(&quote);
        let action = match action {
            // Most programs apply at every sync. One that gives a reason has found one.
            Action::Compare
                if !fields.is_empty()
                    || (quote != headline && headline.to_lowercase().starts_with("applying")) =>
            {
                Action::Update
            }
            _ => Some(action).filter(|it| it.is_write())?,
        };
        let settings = record
            .fields
            .iter()
            .filter(|(key, value)| value.is_array() || wording::is_setting(&plain_key(key)));
        let settings: Vec<_> = settings.map(|(_, value)| value).collect();
        let mut words = wording::telling_words(&quote);
        let order = xxh3_64(format!("{words:?}{settings:?}").as_bytes());
        words.sort_unstable();
        let settings: Vec<u64> = settings.into_iter().map(unordered_hash).collect();
        Some(Self {
            wording: xxh3_64(
                wording::words(headline)
                    .split(" because ")
                    .next()?
                    .split(" due ")
                    .next()?
                    .as_bytes(),
            ),
            template: xxh3_64(format!("{words:?}{settings:?}").as_bytes()),
            order,
            is_shuffled: false,
            action,
            sentence: if id.is_secret() {
                "The operator says that it writes the Secret.".to_owned()
            } else {
                format!("The operator says: `{}`", hide_in_message(&quote, &[]).replace('`', "'"))
            },
            fields,
            is_intention: wording::is_intention(headline),
            stores_something: false,
        })
    }

    /// An update in an audit log that holds no objects.
    pub(super) fn audited(writer: &str, stores_something: bool) -> Self {
        Self {
            template: xxh3_64(writer.as_bytes()),
            wording: xxh3_64(writer.as_bytes()),
            order: 0,
            is_shuffled: false,
            action: Action::Update,
            sentence: "One writer updates the object at even intervals.".to_owned(),
            fields: Vec::new(),
            is_intention: false,
            stores_something,
        }
    }
}
