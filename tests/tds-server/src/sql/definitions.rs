//! Tables, indexes, triggers and types.

use super::{
    parser::Parser,
    tree::{
        ColumnDefinition, Definition, Element, IndexDefinition, IndexOptions, Reference, Trigger,
    },
};
use crate::{
    error::{Error, Result},
    types::{Collation, Size, Type},
};

impl Parser {
    pub fn definition(&mut self) -> Result<Definition> {
        Ok(match () {
            () if self.eat("CREATE SCHEMA") => Definition::CreateSchema(self.identifier()?),
            () if self.eat("CREATE TABLE") => {
                let table =
                    Definition::CreateTable(self.name()?, self.in_parentheses(Self::elements)?);
                self.eat_filegroups().map(|()| table)?
            }
            () if self.eat("CREATE TYPE") => {
                let (name, base) =
                    (self.name()?, self.expect("FROM").and_then(|()| self.data_type())?);
                Definition::CreateType(name, base, !self.eat("NOT NULL"))
            }
            () if self.eat("ALTER TABLE") => match (self.name()?, self.eat("ALTER COLUMN")) {
                (table, true) => Definition::AlterColumn(table, self.column()?),
                (table, false) => Definition::AddToTable(
                    table,
                    self.expect("ADD").and_then(|()| self.elements())?,
                ),
            },
            () if self.eat("DROP TABLE") => {
                Definition::DropTable { if_exists: self.eat("IF EXISTS"), table: self.name()? }
            }
            () if self.eat("ALTER INDEX") => {
                let (index, table) =
                    (self.identifier()?, self.expect("ON").and_then(|()| self.name())?);
                match self.one_of(&["DISABLE", "REBUILD"])? {
                    "DISABLE" => Definition::DisableIndex { table, index },
                    _ => Definition::RebuildIndex { table, index, options: self.index_options()? },
                }
            }
            () if self.eat("CREATE TRIGGER") => {
                let (name, table) =
                    (self.name()?.name, self.expect("ON").and_then(|()| self.name())?);
                let is_instead = self.one_of(&["AFTER", "INSTEAD OF"])? != "AFTER";
                self.expect("INSERT AS")?;
                Definition::CreateTrigger(table, Trigger { name, is_instead, body: self.batch()? })
            }
            () => {
                self.expect("CREATE")?;
                let (is_unique, is_clustered) = (self.eat("UNIQUE"), self.clustering());
                self.expect("INDEX")?;
                let (name, table) =
                    (Some(self.identifier()?), self.expect("ON").and_then(|()| self.name())?);
                let (columns, options) = (self.key_columns()?, self.index_options()?);
                Definition::CreateIndex(
                    table,
                    IndexDefinition {
                        name,
                        columns,
                        is_primary: false,
                        is_unique,
                        is_clustered,
                        options,
                    },
                )
            }
        })
    }

    fn clustering(&mut self) -> Option<bool> {
        self.eat("CLUSTERED").then_some(true).or_else(|| self.eat("NONCLUSTERED").then_some(false))
    }

    fn index_options(&mut self) -> Result<IndexOptions> {
        const IDLE: [&str; 4] =
            ["PAD_INDEX", "ALLOW_ROW_LOCKS", "ALLOW_PAGE_LOCKS", "OPTIMIZE_FOR_SEQUENTIAL_KEY"];
        let mut options = IndexOptions::default();
        let option = |parser: &mut Self| {
            Ok(match () {
                () if parser.eat("DATA_COMPRESSION =") => {
                    options.compression = Some(parser.one_of(&["NONE", "ROW", "PAGE"])?.to_owned())
                }
                () if parser.eat("IGNORE_DUP_KEY =") => {
                    options.ignores_duplicates = parser.on_or_off()?
                }
                () if parser.eat("STATISTICS_NORECOMPUTE =") => {
                    options.freezes_statistics = parser.on_or_off()?
                }
                () => {
                    parser.one_of(&IDLE)?;
                    parser.expect("=")?;
                    parser.on_or_off()?;
                }
            })
        };
        self.after("WITH", |parser| parser.tuple(option))?;
        self.eat_filegroups().map(|()| options)
    }

    fn eat_filegroups(&mut self) -> Result<()> {
        self.after("ON", Self::identifier)?;
        self.after("TEXTIMAGE_ON", Self::identifier).map(drop)
    }

    fn key_columns(&mut self) -> Result<Vec<String>> {
        self.tuple(|parser| {
            parser.identifier().inspect(|_| _ = parser.eat("ASC") || parser.eat("DESC"))
        })
    }

    /// Columns and constraints. A column's own constraints follow it in the list.
    fn elements(&mut self) -> Result<Vec<Element>> {
        let groups = self.list(|parser| match parser.constraint(None)? {
            Some(constraint) => Ok(vec![constraint]),
            None => parser.column(),
        });
        Ok(groups?.concat())
    }

    fn column(&mut self) -> Result<Vec<Element>> {
        let mut column = ColumnDefinition { name: self.identifier()?, ..Default::default() };
        column.formula = self.after("AS", Self::expression)?;
        if column.formula.is_none() {
            let start = self.position;
            match self.data_type() {
                Err(Error::Refused(2715, _)) => {
                    self.position = start;
                    column.alias = Some(self.name()?);
                }
                of_type => column.of_type = Some(of_type?),
            }
            column.collation = self.after("COLLATE", Self::collation)?;
        }
        let mut elements = Vec::new();
        loop {
            match () {
                () if self.eat("NULL") => column.is_nullable = Some(true),
                () if self.eat("NOT NULL") => column.is_nullable = Some(false),
                () if self.eat("DEFAULT") => column.formula = Some(self.factor()?),
                () if self.eat("IDENTITY") => {
                    column.is_identity = true;
                    self.eat_first_and_step()?;
                }
                () => match self.constraint(Some(&column.name))? {
                    Some(constraint) => elements.push(constraint),
                    None => break,
                },
            }
        }
        elements.insert(0, Element::Column(column));
        Ok(elements)
    }

    /// Only `(1, 1)`, which is also the default.
    fn eat_first_and_step(&mut self) -> Result<()> {
        let is_usual = !self.sees("(") || self.tuple(Self::number::<i64>)? == [1, 1];
        is_usual.ok_or_else(|| self.unexpected())
    }

    fn constraint(&mut self, of_column: Option<&String>) -> Result<Option<Element>> {
        let name = self.after("CONSTRAINT", Self::identifier)?;
        if self.eat("CHECK") {
            return Ok(Some(Element::Check(self.in_parentheses(Self::condition)?)));
        }
        if let Some(column) = of_column.filter(|_| self.eat("REFERENCES")).cloned() {
            let (parent, parent_column) = (self.name()?, self.in_parentheses(Self::identifier)?);
            let cascades = self.eat("ON DELETE CASCADE");
            return Ok(Some(Element::Reference(Reference {
                column,
                parent,
                parent_column,
                cascades,
            })));
        }
        let is_primary = self.eat("PRIMARY KEY");
        if !is_primary && !self.eat("UNIQUE") {
            return if name.is_none() { Ok(None) } else { Err(self.unexpected()) };
        }
        let is_clustered = self.clustering();
        let columns =
            of_column.map_or_else(|| self.key_columns(), |column| Ok(vec![column.clone()]))?;
        Ok(Some(Element::Key(IndexDefinition {
            name,
            columns,
            is_primary,
            is_unique: true,
            is_clustered,
            options: self.index_options()?,
        })))
    }

    pub fn collation(&mut self) -> Result<Collation> {
        if self.eat("DATABASE_DEFAULT") {
            return Ok(self.database_collation);
        }
        Collation::named(&self.identifier()?)
    }

    pub fn data_type(&mut self) -> Result<Type> {
        let name = match () {
            () if self.eat("double precision") => "float".to_owned(),
            () if self.eat("integer") => "int".to_owned(),
            () => self.identifier()?.to_lowercase(),
        };
        let plain = Type::all().find(|of_type| of_type.identity().0 == name);
        let plain = plain.ok_or_else(|| refusal!(2715, "Cannot find data type {name}."))?;
        let plain = plain.by_default_in(self.database_collation);
        if !self.sees("(") {
            return Ok(plain);
        }
        let sized = self.in_parentheses(|parser| {
            Ok(match (plain, plain.size()) {
                (Type::Decimal { is_numeric, .. }, _) => {
                    let (precision, scale) =
                        (parser.number()?, parser.after(",", Self::number)?.unwrap_or(0));
                    Type::Decimal { precision, scale, is_numeric }
                }
                (Type::Time(_), _) => Type::Time(parser.number()?),
                (Type::DateTime2(_), _) => Type::DateTime2(parser.number()?),
                (Type::DateTimeOffset(_), _) => Type::DateTimeOffset(parser.number()?),
                (_, Some(Size::UpTo(_))) if parser.eat("max") => plain.with_size(Size::Max),
                (_, Some(Size::UpTo(_))) => plain.with_size(Size::UpTo(parser.number()?)),
                (_, Some(Size::Fixed(_))) => plain.with_size(Size::Fixed(parser.number()?)),
                _ => refuse!(2716, "Cannot specify a column width on data type {name}."),
            })
        });
        sized?.checked()
    }
}
