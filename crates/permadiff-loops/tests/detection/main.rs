//! The detector and the log readers, on written-out objects and logs.

mod audit;
mod detector;
mod general;
mod pods;
mod postgres;
mod revisions;
mod robustness;
mod solr;
mod support;
