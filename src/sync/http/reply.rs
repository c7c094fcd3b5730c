//! Finding the records in a reply, with every number as it was written.

use crate::{
    Remedy,
    sync::{Fault, Page},
};
use anyhow::{Context, Result, anyhow};
use serde_json::value::RawValue;
use std::collections::HashMap;

pub(super) fn page_in(body: &[u8], pointer: &[String]) -> Result<Page> {
    let body = body.trim_prefix("\u{FEFF}".as_bytes());
    // It may be cut short, or be a page about maintenance. Errors of syntax quote nothing of it.
    let mut value: &RawValue = serde_json::from_slice(body)
        .map_err(|error| anyhow!("the reply is not JSON: {error}").context(Fault::Passing))?;
    for step in pointer {
        value = child(value, step)
            .with_context(|| Remedy::Records.helps(format!("the reply has no {step:?}")))?;
    }
    let records = serde_json::from_str(value.get()).map_err(|_| match pointer {
        [] => Remedy::Records.helps("the reply is not an array"),
        _ => Remedy::Records.helps(format!("{:?} in the reply is not an array", pointer.join("/"))),
    })?;
    Page::of_json(records)
}

fn child<'a>(value: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<HashMap<String, &RawValue>>(value.get()) {
        Ok(object) => object.get(step).copied(),
        Err(_) => serde_json::from_str::<Vec<&RawValue>>(value.get())
            .ok()?
            .get(step.parse::<usize>().ok()?)
            .copied(),
    }
}
