//! Says so when a change comes from a manifest that the server would not take as it is.

use serde_json::Value;

use super::Walker;
use crate::error::unknown;
use crate::schema::{Field, Shape};
use crate::trail::{Frame, Step};

const MOST_NOTES: usize = 5;

impl Walker<'_> {
    pub(super) fn note_type_mismatch(&mut self) {
        if self.trail.here().slot.in_custom_resource
            || self.found.type_mismatches.len() >= MOST_NOTES
        {
            return;
        }
        let note = self.unknown_field().or_else(|| {
            let cause = wrong_type(self.trail.here())?;
            Some(format!("the server refuses {}: {cause}", self.trail.path()))
        });
        if let Some(note) = note.filter(|note| !self.found.type_mismatches.contains(note)) {
            self.found.type_mismatches.push(note);
        }
    }

    /// A field that live has too belongs to a newer server.
    fn unknown_field(&self) -> Option<String> {
        (0..self.trail.steps().len()).find_map(|steps| {
            let (frame, parent) = (self.trail.up(steps), self.trail.up(steps + 1));
            match (parent.slot.shape, frame.step, frame.slot.field, frame.live) {
                (Shape::Object(known), Step::Field(name), None, None) => {
                    Some(unknown("field", name, known.get().fields().map(Field::name)).to_string())
                }
                _ => None,
            }
        })
    }
}

fn wrong_type(place: Frame<'_>) -> Option<&'static str> {
    Some(match (place.slot.shape, place.desired?) {
        (Shape::Number, Value::String(_)) => "it must be a number, without quotes",
        (Shape::Bool, Value::String(_)) => "it must be true or false, without quotes",
        (Shape::String, Value::Number(_) | Value::Bool(_)) => "it must be text; put it in quotes",
        (Shape::List(_), Value::Object(_) | Value::String(_)) => "it must be a list",
        (Shape::Object(_) | Shape::Map(_), Value::Array(_) | Value::String(_)) => {
            "it must be a map"
        }
        _ => return None,
    })
}
