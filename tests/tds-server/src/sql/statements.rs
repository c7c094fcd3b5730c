use super::{
    parser::Parser,
    tokens::Token,
    tree::{BulkOptions, Definition, InsertBulk, Securable, Statement},
};
use crate::{error::Result, types::Type};

const SESSION_OPTIONS: [&str; 6] =
    ["XACT_ABORT", "NOCOUNT", "ANSI_NULLS", "ANSI_PADDING", "ANSI_WARNINGS", "QUOTED_IDENTIFIER"];
const PERMISSIONS: [&str; 6] = ["SELECT", "INSERT", "UPDATE", "DELETE", "ALTER", "CREATE TABLE"];

impl Parser {
    pub fn batch(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        while self.peek().is_some() {
            if !self.eat(";") {
                statements.push(self.statement()?);
            }
        }
        for statement in statements.iter().filter(|_| statements.len() > 1) {
            match statement {
                Statement::InsertBulk(_) => {
                    refuse!(428, "Insert bulk cannot be used in a multi-statement batch.")
                }
                Statement::CreateDatabase(..) => refuse!(
                    40530,
                    "The CREATE DATABASE statement must be the only statement in the batch."
                ),
                Statement::Define(Definition::CreateSchema(_) | Definition::CreateTrigger(..)) => {
                    refuse!(
                        111,
                        "CREATE SCHEMA and CREATE TRIGGER must be the first statement in a batch."
                    )
                }
                _ => {}
            }
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement> {
        Ok(match () {
            () if self.eat("BEGIN TRANSACTION") || self.eat("BEGIN TRAN") => Statement::Begin,
            () if self.eat("COMMIT TRANSACTION") || self.eat("COMMIT") => Statement::Commit,
            () if self.eat("SAVE TRANSACTION") => Statement::Save(self.identifier()?),
            () if self.eat("ROLLBACK TRANSACTION") => {
                self.identifier().map_or(Statement::Rollback, Statement::RollbackTo)
            }
            () if self.eat("ROLLBACK") => Statement::Rollback,
            () if self.eat("SET IDENTITY_INSERT") => {
                Statement::IdentityInsert(self.name()?, self.on_or_off()?)
            }
            () if self.eat("SET") => Statement::Set(
                self.list(|parser| parser.one_of(&SESSION_OPTIONS))?,
                self.on_or_off()?,
            ),
            () if self.eat("DECLARE") => {
                self.declaration().map(|(name, of_type)| Statement::Declare(name, of_type))?
            }
            () if self.eat("EXEC") => self.lock_request()?,
            () if self.eat("IF") => Statement::If(self.condition()?, self.statement()?.into()),
            () if self.eat("CREATE DATABASE") => Statement::CreateDatabase(
                self.identifier()?,
                self.after("COLLATE", Self::collation)?,
            ),
            () if self.eat("CREATE LOGIN") => self.login()?,
            () if self.eat("CREATE USER") => Statement::CreateUser(self.identifier()?),
            () if self.eat("GRANT") => self.grant()?,
            () if self.eat("INSERT BULK") => Statement::InsertBulk(self.insert_bulk()?),
            () if self.eat("INSERT INTO") => Statement::Insert(self.insert()?),
            () if self.eat("UPDATE") => self.update()?,
            () if self.eat("DELETE FROM") => self.delete()?,
            () if self.sees("SELECT") => Statement::Select(self.select()?),
            () => Statement::Define(self.definition()?),
        })
    }

    fn login(&mut self) -> Result<Statement> {
        let name = self.identifier()?;
        self.expect("WITH PASSWORD =")?;
        let password = self.token(|token| match token {
            Token::Text { text, .. } => Some(text.clone()),
            _ => None,
        })?;
        Ok(Statement::CreateLogin { name, password })
    }

    fn grant(&mut self) -> Result<Statement> {
        let permissions = self.list(|parser| parser.one_of(&PERMISSIONS))?;
        let on = match () {
            () if self.eat("ON SCHEMA : :") => Securable::Schema(self.identifier()?),
            () if self.eat("ON") => Securable::Table(self.name()?),
            () => Securable::Database,
        };
        self.expect("TO")?;
        Ok(Statement::Grant { permissions, on, user: self.identifier()? })
    }

    pub fn on_or_off(&mut self) -> Result<bool> {
        if self.eat("ON") { Ok(true) } else { self.expect("OFF").map(|()| false) }
    }

    pub fn declaration(&mut self) -> Result<(String, Type)> {
        Ok((self.variable()?, self.data_type()?))
    }

    fn lock_request(&mut self) -> Result<Statement> {
        let result = self.variable().ok();
        if result.is_some() {
            self.expect("=")?;
        }
        let procedure = self.name()?.name;
        require!(
            procedure == "sp_getapplock",
            2812,
            "Could not find stored procedure '{procedure}'."
        );
        let arguments = self.list(|parser| {
            Ok((parser.variable()?, parser.expect("=").and_then(|()| parser.factor())?))
        })?;
        Ok(Statement::TakeLock(result, arguments))
    }

    fn insert_bulk(&mut self) -> Result<InsertBulk> {
        let table = self.name()?;
        let columns = self.tuple(|parser| {
            let (name, of_type) = (parser.identifier()?, parser.data_type()?);
            let collation = parser.after("COLLATE", Self::collation)?.or(of_type.collation());
            Ok((name, collation.map_or(Ok(of_type), |it| of_type.with_collation(it))?))
        })?;
        let option = |parser: &mut Self| {
            parser.one_of(&["KEEP_NULLS", "CHECK_CONSTRAINTS", "FIRE_TRIGGERS", "TABLOCK"])
        };
        let given = self.after("WITH", |parser| parser.tuple(option))?.unwrap_or_default();
        let options = BulkOptions {
            keep_nulls: given.contains(&"KEEP_NULLS"),
            check_constraints: given.contains(&"CHECK_CONSTRAINTS"),
            fire_triggers: given.contains(&"FIRE_TRIGGERS"),
        };
        Ok(InsertBulk { table, columns, options })
    }
}
