//! The operations, and the state that lasts from one call to the next.

use permadiff::{Comparer, Path, Rules};

use crate::frames::{Arguments, Refusal, Result, Results};
use crate::objects::{self, Objects};
use crate::steps::{Opened, Relay};

pub(crate) struct Engine {
    /// The default comparer, then each that the host derived from an earlier one.
    comparers: Vec<Comparer>,
    opened: Option<Opened>,
    relay: Option<Relay>,
}

impl Default for Engine {
    fn default() -> Self {
        Self { comparers: vec![Comparer::new()], opened: None, relay: None }
    }
}

impl Engine {
    pub fn answer(&mut self, comparer: usize, call: &[u8], results: &mut Results) {
        results.0.clear();
        results.bytes(&[]);
        if let Err(Refusal(cause)) = self.operate(comparer, &mut Arguments(call), results) {
            results.0.clear();
            results.bytes(cause.as_bytes());
        }
    }

    fn operate(
        &mut self,
        comparer: usize,
        arguments: &mut Arguments<'_>,
        results: &mut Results,
    ) -> Result {
        let comparer = self.comparers.get(comparer).ok_or("no such comparer")?;
        match &*arguments.text()? {
            "field-manager" => {
                self.comparers.push(comparer.clone().field_manager(arguments.text()?))
            }
            "show-credentials" => {
                self.comparers.push(comparer.clone().show_credentials(arguments.json()?))
            }
            "profile" => self.comparers.push(comparer.clone().profile(&arguments.text()?)?),
            "crd" => self.comparers.push(comparer.clone().crd(&objects::read_crd(arguments)?)?),
            "rules" => {
                let (source, text) = (arguments.text()?, arguments.text()?);
                self.comparers.push(comparer.clone().rules(Rules::parse(&text, &source)?));
            }
            "forget-comparers" => self.comparers.truncate(1),
            // Reaching this shows that the comparer could be configured.
            "check" => {}
            "compare" => compare(comparer, arguments, results)?,
            "plan" => plan(comparer, arguments, results)?,
            "checksum" => results.text(&comparer.checksum(&Objects::read(arguments)?.desired)?)?,
            "covers" => covers(arguments, results)?,
            "open" => self.opened = Some(Opened::read(comparer, arguments, results)?),
            "start" => {
                let opened = self.opened.take().ok_or("no sync is open")?;
                self.relay = Relay::start(comparer, opened, arguments, results)?;
            }
            event => {
                self.relay = self
                    .relay
                    .take()
                    .ok_or("no sync is open")?
                    .advance(event, arguments, results)?
            }
        }
        Ok(())
    }
}

fn compare(comparer: &Comparer, arguments: &mut Arguments<'_>, results: &mut Results) -> Result {
    let Objects { desired, live, previous, .. } = Objects::read_abridged(arguments)?;
    let live = live.unwrap_or_default();
    results.report(&match previous {
        Some(previous) => comparer.compare_with_previous(&desired, &live, &previous)?,
        None => comparer.compare_values(&desired, &live)?,
    })
}

fn plan(comparer: &Comparer, arguments: &mut Arguments<'_>, results: &mut Results) -> Result {
    let Objects { desired, live, previous, .. } = Objects::read(arguments)?;
    let live = live.unwrap_or_default();
    let plan = match previous {
        Some(previous) => comparer.plan_with_previous(&desired, &live, &previous)?,
        None => comparer.plan(&desired, &live)?,
    };
    results.json(plan.patch())?;
    results.json(plan.merged())?;
    results.report(plan.report())
}

/// Takes a list of filters, then paths. Answers with a byte for each path: 1 if a filter covers it.
fn covers(arguments: &mut Arguments<'_>, results: &mut Results) -> Result {
    let filters: Vec<String> = arguments.json()?;
    let filters: Vec<Path> =
        filters.iter().map(|filter| Ok(filter.parse()?)).collect::<Result<_>>()?;
    let mut covered = Vec::new();
    for path in arguments {
        let path: Path = str::from_utf8(path)?.parse()?;
        covered.push(u8::from(filters.iter().any(|filter| filter.covers(&path))));
    }
    results.bytes(&covered);
    Ok(())
}
