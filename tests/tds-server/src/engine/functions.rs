//! Built-in functions. Each gives NULL for what it cannot find.

use super::{
    bound::{Bound, Traits},
    expressions::Scope,
    table::Table,
};
use crate::{
    error::{Result, UNSUPPORTED},
    sql::{
        self,
        tree::{Expression, Securable},
    },
    types::{
        Collation, Type,
        Value::{self, Integer, Null, Text},
        same_name,
    },
};

impl<'a> Scope<'a> {
    pub fn call(&self, name: &str, arguments: &[Expression]) -> Result<Bound<'a>> {
        let of_type = match (name, arguments.len()) {
            ("OBJECT_ID", 1)
            | ("SCHEMA_ID", 0 | 1)
            | ("COLLATIONPROPERTY", 2)
            | ("INDEXPROPERTY" | "HAS_PERMS_BY_NAME", 3) => Type::INT,
            ("DB_NAME" | "SCHEMA_NAME" | "USER_NAME", 0)
            | ("OBJECT_SCHEMA_NAME" | "TYPE_NAME" | "QUOTENAME", 1)
            | ("COL_NAME" | "DATABASEPROPERTYEX", 2) => Type::NAME,
            _ => refuse!(
                195,
                "'{name}' with {} arguments is not a recognized built-in function.",
                arguments.len()
            ),
        };
        let arguments: Vec<_> =
            arguments.iter().map(|it| self.expression(it)).collect::<Result<_>>()?;
        let (scope, name) = (Scope::new(self.session, self.store), name.to_owned());
        Ok(Bound::new(of_type, Traits::default(), move |frame| {
            scope.apply(
                &name,
                &arguments.iter().map(|it| it.value(frame)).collect::<Result<Vec<_>>>()?,
            )
        }))
    }

    fn apply(&self, name: &str, arguments: &[Value]) -> Result<Value> {
        let database = &self.session.database;
        Ok(match (name, arguments) {
            _ if arguments.contains(&Null) => Null,
            ("OBJECT_ID", [Text(name)]) => match sql::parse_name(name) {
                Some(name) if !name.name.starts_with('#') => {
                    let found = self.store.find(&name, self.session.id)?;
                    found
                        .filter(|table| self.session.may_see(self.store, table))
                        .map(|table| table.id)
                        .into()
                }
                _ => Null,
            },
            ("DB_NAME", []) => database.name.as_str().into(),
            ("USER_NAME", []) => self.session.user.as_deref().unwrap_or("dbo").into(),
            ("SCHEMA_NAME", []) => "dbo".into(),
            ("QUOTENAME", [Text(name)]) => Text(format!("[{}]", name.replace(']', "]]"))),
            ("DATABASEPROPERTYEX", [Text(name), Text(property)])
                if *name == database.name && property == "Collation" =>
            {
                database.collation.name().into()
            }
            ("HAS_PERMS_BY_NAME", [Text(name), Text(class), Text(permission)]) => {
                let on = sql::parse_name(name).and_then(|name| match class.as_str() {
                    "DATABASE" if name.name == database.name => Some(Securable::Database),
                    "SCHEMA" => Some(Securable::Schema(name.name)),
                    "OBJECT" => Some(Securable::Table(name)),
                    _ => None,
                });
                on.map(|on| self.session.has_permission(self.store, &on, permission)).into()
            }
            ("SCHEMA_ID", []) => self.schema_id("dbo"),
            ("SCHEMA_ID", [Text(name)]) => self.schema_id(name),
            ("OBJECT_SCHEMA_NAME", [Integer(id)]) => {
                self.object(*id).map(|table| table.schema.as_str()).into()
            }
            ("TYPE_NAME", [Integer(id)]) => {
                Type::all().map(Type::identity).find(|it| it.1 == *id).map(|it| it.0).into()
            }
            ("COL_NAME", [Integer(id), Integer(number @ 1..)]) => {
                let column =
                    self.object(*id).and_then(|table| table.columns.get(*number as usize - 1));
                column.map(|column| column.name.as_str()).into()
            }
            ("COLLATIONPROPERTY", [Text(name), Text(property)]) if property == "CodePage" => {
                Collation::named(name).ok().map(Collation::code_page).into()
            }
            ("INDEXPROPERTY", [Integer(id), Text(name), Text(property)])
                if property == "IsDisabled" =>
            {
                let index = self
                    .object(*id)
                    .and_then(|table| table.indexes.iter().find(|it| same_name(&it.name, name)));
                index.map(|index| index.is_disabled).into()
            }
            _ => refuse!(UNSUPPORTED, "{name} is not supported for {arguments:?}."),
        })
    }

    fn object(&self, id: i64) -> Option<&'a Table> {
        self.permanent_tables().find(|table| table.id == id)
    }

    pub fn schema_id(&self, name: &str) -> Value {
        self.store.schemas.iter().position(|it| same_name(it, name)).map(|index| index + 1).into()
    }
}
