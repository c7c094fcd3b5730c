//! `INSERT BULK`, and the rows that follow it.

use super::{Session, modify};
use crate::{
    error::{Result, UNSUPPORTED},
    sql::{
        self,
        tree::{InsertBulk, Name},
    },
    types::{Conversion, Heading, Size, Type, Value},
    wire::bulk_rows::{self, BulkColumn},
};

impl Session {
    pub(super) fn expect_bulk_load(&mut self, load: &InsertBulk) -> Result<()> {
        require!(
            !self.response.is_for_a_call,
            UNSUPPORTED,
            "INSERT BULK is supported only in a batch."
        );
        self.targets_of(load)?;
        if let Some(transaction) = &mut self.transaction {
            transaction.has_bulk_load = true;
        }
        Ok(self.expected_load = Some(load.clone()))
    }

    fn targets_of(&self, load: &InsertBulk) -> Result<(Vec<usize>, Vec<Heading>)> {
        self.with_store(|this, store| {
            let table = store.open(&load.table, this.id)?;
            let targets = modify::targets(table, load.columns.iter().map(|(name, _)| name))?;
            let keeps_identity =
                modify::identity_column(table).is_some_and(|it| targets.contains(&it));
            if keeps_identity || !(load.options.fire_triggers || table.triggers.is_empty()) {
                this.require(store, table, "ALTER")?;
            }
            let headings = targets.iter().map(|&column| table.columns[column].clone()).collect();
            Ok((targets, headings))
        })
    }

    pub fn bulk_load(&mut self, load: &InsertBulk, message: &[u8]) -> Result<()> {
        let (targets, headings) = self.targets_of(load)?;
        let (sent, rows) = bulk_rows::read(message, |sent| {
            require!(
                sent.len() == headings.len(),
                4804,
                "The bulk load has another number of columns than was declared."
            );
            for (index, (sent, (_, declared))) in sent.iter_mut().zip(&load.columns).enumerate() {
                require!(
                    agree(sent, *declared, &headings[index]),
                    4816,
                    "Invalid column type from bcp client for colid {}: {} was declared as {declared}.",
                    index + 1,
                    sent.of_type
                );
                // The statement decides how text is decoded, whatever the rows' own metadata says.
                if let Some(collation) = declared.collation() {
                    sent.of_type = sent.of_type.by_default_in(collation);
                }
            }
            Ok(())
        })?;
        let conversions = sent
            .iter()
            .zip(&headings)
            .map(|(from, to)| Conversion::implicit(from.of_type, to.of_type));
        let rows = modify::convert(rows, &conversions.collect::<Result<Vec<_>>>()?)?;
        let added = self.with_store(|this, store| {
            modify::add(this, store, &load.table, &targets, rows.clone(), load.options)
        })?;
        let count = self.fire_triggers(added)?;
        self.end_statement();
        Ok(self.report(Some(count)))
    }

    /// The three results that the script in [`table_asked_about`] gives.
    pub(super) fn describe_for_bulk_copy(&mut self, name: &Name) -> Result<()> {
        let columns =
            self.with_store(|this, store| Ok(store.open(name, this.id)?.columns.clone()))?;
        self.response.rows(&[Heading::computed("", Type::INT)], &[vec![self.depth().into()]]);
        self.response.rows(&columns, &[]);
        let headings = [
            ("colid", Type::INT),
            ("name", Type::NAME),
            ("tds_collation", Type::Binary(Size::Fixed(5))),
            ("collation", Type::NAME),
        ];
        let describe = |(column, number): (&Heading, i64)| {
            let collation = column.of_type.collation();
            let bytes = collation.map_or(Value::Null, |it| Value::Bytes(it.bytes().into()));
            vec![
                number.into(),
                column.name.as_str().into(),
                bytes,
                collation.map(|it| it.name()).into(),
            ]
        };
        let rows: Vec<_> = columns.iter().zip(1..).map(describe).collect();
        Ok(self
            .response
            .rows(&headings.map(|(name, of_type)| Heading::computed(name, of_type)), &rows))
    }
}

/// Whether a column on the wire is of the declared type, and is nullable just if the table's is.
fn agree(sent: &BulkColumn, declared: Type, column: &Heading) -> bool {
    let is_max = |of_type: Type| of_type.size() == Some(Size::Max);
    let is_as_declared = match (sent.of_type, declared) {
        (Type::Unicode(Size::Max, _), Type::Xml) => true,
        (
            Type::Decimal { precision, scale, .. },
            Type::Decimal { precision: digits, scale: decimals, .. },
        ) => (precision, scale) == (digits, decimals),
        (Type::Time(_) | Type::DateTime2(_) | Type::DateTimeOffset(_), _) => {
            sent.of_type == declared
        }
        (sent, _) => sent.identity() == declared.identity() && is_max(sent) == is_max(declared),
    };
    is_as_declared
        && sent.is_nullable == column.is_nullable
        && (is_max(sent.of_type) || !is_max(column.of_type))
}

/// Before a bulk load, Microsoft's clients ask about the table in a script of dynamic SQL. It is
/// recognised by its two ends, not run.
pub fn table_asked_about(sql: &str) -> Option<Name> {
    let (_, literal) =
        sql.strip_prefix("SELECT @@TRANCOUNT;")?.rsplit_once("sp_tablecollations_100 N'")?;
    sql::parse_name(&literal.strip_suffix("';")?.replace("''", "'"))
}
