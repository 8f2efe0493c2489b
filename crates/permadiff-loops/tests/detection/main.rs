//! The detector and the log readers, on written-out objects and logs.

mod advice;
mod audit;
mod detector;
mod general;
mod ordinary;
mod pods;
mod postgres;
mod revisions;
mod robustness;
mod solr;
mod support;
