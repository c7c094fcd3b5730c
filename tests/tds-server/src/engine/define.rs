//! `CREATE`, `ALTER` and `DROP`. Each works on a copy of the table, which then takes its place.

use super::{
    Session,
    database::Store,
    expressions::Scope,
    modify,
    table::{Index, Table},
};
use crate::{
    error::{Error, Result},
    sql::tree::{ColumnDefinition, Definition, Element, IndexDefinition, IndexOptions, Name},
    types::{Collation, Heading, Origin, Size, Value, same_name},
};
use std::collections::HashSet;

impl Session {
    pub(super) fn define(&self, store: &mut Store, definition: &Definition) -> Result<()> {
        match definition {
            Definition::CreateSchema(name) => Ok(store.schemas.push(name.clone())),
            Definition::CreateType(name, base, is_nullable) => {
                Ok(_ = store.alias_types.insert(name.name.to_lowercase(), (*base, *is_nullable)))
            }
            Definition::CreateTable(name, elements) => self.create_table(store, name, elements),
            Definition::AddToTable(name, elements) => {
                self.alter(store, name, |store, table| self.add(store, table, elements))
            }
            Definition::CreateIndex(name, index) => {
                self.alter(store, name, |_, table| add_index(table, index))
            }
            Definition::CreateTrigger(name, trigger) => {
                self.alter(store, name, |_, table| Ok(table.triggers.push(trigger.clone())))
            }
            Definition::AlterColumn(name, elements) => self.alter(store, name, |store, table| {
                let mut alone = Table::default();
                self.add(store, &mut alone, elements)?;
                let new = alone.columns.remove(0);
                let place = table.column(&new.name)?;
                Ok(table.columns[place] = new)
            }),
            Definition::DisableIndex { table, index } => self.alter(store, table, |_, table| {
                let index = find_index(table, index)?;
                // Compression belongs to the partitions, which are gone.
                Ok((index.is_disabled, index.options.compression) = (true, None))
            }),
            Definition::RebuildIndex { table, index, options } => {
                self.alter(store, table, |_, table| {
                    let index = find_index(table, index)?;
                    // An option that is not given stays only if `sys.indexes` or a partition has it.
                    index.options = IndexOptions {
                        compression: options
                            .compression
                            .clone()
                            .or(index.options.compression.take()),
                        ignores_duplicates: index.options.ignores_duplicates,
                        freezes_statistics: options.freezes_statistics,
                    };
                    Ok(index.is_disabled = false)
                })
            }
            Definition::DropTable { table, if_exists } => match self.alone_with(store, table)? {
                Some(_) => Ok(store.redefine(table, self.id, None)),
                None if *if_exists => Ok(()),
                None => refuse!(
                    3701,
                    "Cannot drop the table '{}', because it does not exist.",
                    table.name
                ),
            },
        }
    }

    fn alone_with<'a>(&self, store: &'a Store, name: &Name) -> Result<Option<&'a Table>> {
        let table = store.find(name, self.id)?;
        table
            .and_then(|it| it.other_writer(self.id))
            .map_or(Ok(table), |other| Err(Error::Blocked(other)))
    }

    fn create_table(&self, store: &mut Store, name: &Name, elements: &[Element]) -> Result<()> {
        require!(
            store.find(name, self.id)?.is_none(),
            2714,
            "There is already an object named '{}' in the database.",
            name.name
        );
        let wanted = name.schema.as_deref().unwrap_or("dbo");
        require!(
            name.name.starts_with('#') || self.may_create_in(store, wanted),
            262,
            "CREATE TABLE permission denied in database '{}'.",
            self.database.name
        );
        let schema = store.schemas.iter().find(|it| same_name(it, wanted)).cloned();
        let mut table = Table::default();
        table.schema = schema.ok_or_else(|| {
            refusal!(2760, "The specified schema name \"{wanted}\" does not exist.")
        })?;
        (table.id, table.name) = (store.last_object + 1, name.name.clone());
        self.add(store, &mut table, elements)?;
        store.last_object += 1;
        Ok(store.redefine(name, self.id, Some(table)))
    }

    fn alter(
        &self,
        store: &mut Store,
        name: &Name,
        alter: impl FnOnce(&Store, &mut Table) -> Result<()>,
    ) -> Result<()> {
        let table = self.alone_with(store, name)?.cloned();
        let mut table =
            table.ok_or_else(|| refusal!(1088, "Cannot find the object \"{}\".", name.name))?;
        self.require(store, &table, "ALTER")?;
        let before = table.columns.clone();
        alter(store, &mut table)?;
        // Putting the rows back fills new columns, and tries new constraints and keys.
        let mut rows = table.take_rows(self.id);
        rows.iter_mut().for_each(|row| row.resize(table.columns.len(), Value::Null));
        for (place, (old, new)) in before
            .iter()
            .zip(&table.columns)
            .enumerate()
            .filter(|(_, (old, new))| old.of_type != new.of_type)
        {
            let conversion = crate::types::Conversion::implicit(old.of_type, new.of_type)?;
            for row in &mut rows {
                row[place] = conversion.apply(row[place].clone())?;
            }
        }
        let rows = modify::complete(Scope::new(self, store), &table, rows, true)?;
        table.change(self.id, &HashSet::new(), rows)?;
        Ok(store.redefine(name, self.id, Some(table)))
    }

    fn add(&self, store: &Store, table: &mut Table, elements: &[Element]) -> Result<()> {
        let is_in_primary_key = |name: &String| {
            elements.iter().any(|it| matches!(it, Element::Key(key) if key.is_primary && key.columns.contains(name)))
        };
        for element in elements {
            match element {
                Element::Column(column) => {
                    self.add_column(store, table, column, is_in_primary_key(&column.name))?
                }
                Element::Key(key) => add_index(table, key)?,
                Element::Reference(reference) => table.references.push(reference.clone()),
                Element::Check(condition) => table.checks.push(condition.clone()),
            }
        }
        require!(
            table.columns.len() <= 1024,
            1702,
            "The table exceeds the maximum of 1024 columns."
        );
        // With no rows, this only checks the names and the types in formulas and constraints.
        modify::complete(Scope::new(self, store), table, Vec::new(), true).map(drop)
    }

    fn add_column(
        &self,
        store: &Store,
        table: &mut Table,
        column: &ColumnDefinition,
        is_key: bool,
    ) -> Result<()> {
        let name = column.name.clone();
        require!(
            table.column(&name).is_err(),
            2705,
            "Column name '{name}' is specified more than once."
        );
        let in_tempdb = table.name.starts_with('#').then_some(Collation::TEMPDB);
        let base_of = |alias: &Name| {
            // `tempdb` has none of this database's types.
            let found =
                store.alias_types.get(&alias.name.to_lowercase()).filter(|_| in_tempdb.is_none());
            found.copied().ok_or_else(|| refusal!(2715, "Cannot find data type {}.", alias.name))
        };
        let (base, is_base_nullable) = column.alias.as_ref().map(base_of).transpose()?.unzip();
        let (of_type, origin) = match (column.of_type.or(base), &column.formula) {
            (Some(of_type), _) => (
                match column.collation.or(of_type.collation().map(|own| in_tempdb.unwrap_or(own))) {
                    Some(collation) => of_type.with_collation(collation)?,
                    None => of_type,
                },
                if column.is_identity { Origin::Identity } else { Origin::Stored },
            ),
            (None, formula) => {
                let formula = formula.as_ref().expect("a column has a type or a formula");
                (
                    Scope::new(self, store)
                        .with(&table.name, &table.columns)
                        .expression(formula)?
                        .of_type,
                    Origin::Computed,
                )
            }
        };
        let is_nullable = column
            .is_nullable
            .unwrap_or(!is_key && !column.is_identity && is_base_nullable != Some(false));
        table.columns.push(Heading { name, of_type, is_nullable, origin });
        Ok(table.formulas.push(column.formula.clone()))
    }
}

fn find_index<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Index> {
    let found = table.indexes.iter_mut().find(|it| same_name(&it.name, name));
    found.ok_or_else(|| refusal!(2727, "Cannot find index '{name}'."))
}

fn add_index(table: &mut Table, index: &IndexDefinition) -> Result<()> {
    let prefix = if index.is_primary { "PK" } else { "UQ" };
    let name = index
        .name
        .clone()
        .unwrap_or_else(|| format!("{prefix}__{}__{}", table.id, table.indexes.len()));
    require!(
        !table.indexes.iter().any(|it| same_name(&it.name, &name)),
        1913,
        "An index with name '{name}' already exists."
    );
    let columns: Vec<_> =
        index.columns.iter().map(|name| table.column(name)).collect::<Result<_>>()?;
    for Heading { name, of_type, is_nullable, .. } in
        columns.iter().map(|&column| &table.columns[column])
    {
        let is_large = matches!(of_type.size(), Some(Size::Max | Size::Legacy));
        require!(
            !is_large,
            1919,
            "Column '{name}' is of a type that is invalid for use as a key column in an index."
        );
        require!(
            !(index.is_primary && *is_nullable),
            8111,
            "Cannot define PRIMARY KEY constraint on nullable column '{name}'."
        );
    }
    let has_clustered = table.indexes.iter().any(|it| it.is_clustered);
    let is_clustered = index.is_clustered.unwrap_or(index.is_primary && !has_clustered);
    require!(
        !(is_clustered && has_clustered),
        1902,
        "Cannot create more than one clustered index."
    );
    let IndexDefinition { is_primary, is_unique, .. } = *index;
    Ok(table.indexes.push(Index {
        name,
        columns,
        is_primary,
        is_unique,
        is_clustered,
        options: index.options.clone(),
        ..Index::default()
    }))
}
