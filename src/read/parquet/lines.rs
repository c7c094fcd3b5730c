//! Rows as JSON lines. A load's record has their hashes, so their spelling must not change.

use super::values::{self, Values};
use anyhow::Result;
use arrow_array::{ArrayRef, RecordBatch, cast::AsArray};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::FieldRef;
use std::{ops::Range, sync::Arc};

/// What is the same for each of a file's rows.
pub(super) struct Form {
    /// The members that the file's folders give.
    pub constants: String,
    pub flattens: bool,
    /// About how many bytes are given at a time.
    pub size: usize,
}

impl Form {
    /// Gives `emit` some lines at a time, and the rows that they are.
    pub fn write(
        &self,
        batch: &RecordBatch,
        mut emit: impl FnMut(Vec<u8>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (opening, rows) = (format!("{{{}", self.constants), batch.num_rows());
        let mut leaves = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            self.add_leaves(field, array, &mut leaves);
        }
        if leaves.is_empty() {
            return emit((opening + "}\n").repeat(rows).into_bytes(), 0..rows);
        }
        let options = [false, true].map(|are_nested| {
            let options = EncoderOptions::default().with_explicit_nulls(true);
            options.with_encoder_factory(Arc::new(Values { are_nested }))
        });
        let mut columns = Vec::new();
        for (field, array) in &leaves {
            let comma = if columns.is_empty() && self.constants.is_empty() { "" } else { "," };
            let lead = format!("{comma}{}:", serde_json::to_string(field.name())?);
            let options = &options[usize::from(field.data_type().is_nested())];
            columns.push((lead, make_encoder(field, array, options)?));
        }
        let (mut lines, mut first) = (Vec::new(), 0);
        for row in 0..rows {
            lines.extend_from_slice(opening.as_bytes());
            for (lead, encoder) in &mut columns {
                lines.extend_from_slice(lead.as_bytes());
                values::write(encoder, row, &mut lines);
            }
            lines.extend_from_slice(b"}\n");
            if lines.len() >= self.size || row + 1 == rows {
                emit(std::mem::take(&mut lines), std::mem::replace(&mut first, row + 1)..row + 1)?;
            }
        }
        Ok(())
    }

    /// Structs are flattened here, so that one that is NULL still has its members.
    fn add_leaves(
        &self,
        field: &FieldRef,
        array: &ArrayRef,
        leaves: &mut Vec<(FieldRef, ArrayRef)>,
    ) {
        let Some(members) = array.as_struct_opt().filter(|_| self.flattens) else {
            return leaves.push((field.clone(), array.clone()));
        };
        let (fields, arrays) = members.flatten();
        for (member, array) in fields.iter().zip(&arrays) {
            let name = format!("{}_{}", field.name(), member.name());
            self.add_leaves(&Arc::new(member.as_ref().clone().with_name(name)), array, leaves);
        }
    }
}
