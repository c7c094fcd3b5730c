use crate::types::{Collation, Type, Value};
use std::cmp::Ordering;

/// The name of a table.
#[derive(Clone, Debug)]
pub struct Name {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Begin,
    Commit,
    Rollback,
    Save(String),
    RollbackTo(String),
    /// Options of the session, and whether they are on.
    Set(Vec<&'static str>, bool),
    IdentityInsert(Name, bool),
    Declare(String, Type),
    /// `sp_getapplock`: the variable for its result, and its arguments by name.
    TakeLock(Option<String>, Vec<(String, Expression)>),
    If(Condition, Box<Statement>),
    CreateDatabase(String, Option<Collation>),
    CreateLogin {
        name: String,
        password: String,
    },
    CreateUser(String),
    Grant {
        permissions: Vec<&'static str>,
        on: Securable,
        user: String,
    },
    Define(Definition),
    Select(Select),
    Insert(Insert),
    Update(Change, Vec<(String, Expression)>),
    Delete(Change),
    InsertBulk(InsertBulk),
}

#[derive(Clone, Debug)]
pub enum Securable {
    Database,
    Schema(String),
    Table(Name),
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// An alias, its base type, and whether its columns are nullable unless they say.
    CreateType(Name, Type, bool),
    CreateSchema(String),
    CreateTable(Name, Vec<Element>),
    AddToTable(Name, Vec<Element>),
    AlterColumn(Name, Vec<Element>),
    DropTable {
        table: Name,
        if_exists: bool,
    },
    CreateIndex(Name, IndexDefinition),
    DisableIndex {
        table: Name,
        index: String,
    },
    RebuildIndex {
        table: Name,
        index: String,
        options: IndexOptions,
    },
    CreateTrigger(Name, Trigger),
}

#[derive(Clone, Debug)]
pub enum Element {
    Column(ColumnDefinition),
    Key(IndexDefinition),
    Check(Condition),
    Reference(Reference),
}

/// A foreign key of one column.
#[derive(Clone, Debug)]
pub struct Reference {
    pub column: String,
    pub parent: Name,
    pub parent_column: String,
    pub cascades: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ColumnDefinition {
    pub name: String,
    /// A computed column has neither.
    pub of_type: Option<Type>,
    pub alias: Option<Name>,
    pub collation: Option<Collation>,
    pub is_nullable: Option<bool>,
    pub is_identity: bool,
    /// The default, or how a computed column is computed.
    pub formula: Option<Expression>,
}

#[derive(Clone, Debug, Default)]
pub struct IndexDefinition {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub is_primary: bool,
    pub is_unique: bool,
    pub is_clustered: Option<bool>,
    pub options: IndexOptions,
}

#[derive(Clone, Debug, Default)]
pub struct IndexOptions {
    /// `ROW` or `PAGE`, or else `NONE`.
    pub compression: Option<String>,
    pub ignores_duplicates: bool,
    pub freezes_statistics: bool,
}

/// One that fires after an insert, or instead of it.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub name: String,
    pub is_instead: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: Name,
    pub columns: Option<Vec<String>>,
    /// Each row of `VALUES` is a `SELECT` with no `FROM`.
    pub rows: Vec<Select>,
}

/// The rows that an `UPDATE` or a `DELETE` changes.
#[derive(Clone, Debug)]
pub struct Change {
    /// Which of the sources is changed.
    pub target: usize,
    pub rows: Matches,
}

#[derive(Clone, Debug)]
pub struct InsertBulk {
    pub table: Name,
    pub columns: Vec<(String, Type)>,
    pub options: BulkOptions,
}

#[derive(Clone, Copy, Debug)]
pub struct BulkOptions {
    pub keep_nulls: bool,
    pub check_constraints: bool,
    pub fire_triggers: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Select {
    pub is_distinct: bool,
    pub top: Option<usize>,
    /// `None` for `*`.
    pub items: Option<Vec<(Expression, Option<String>)>>,
    pub rows: Matches,
    pub group_by: Vec<Expression>,
    /// With whether it is descending.
    pub order_by: Vec<(Expression, bool)>,
    pub union_all: Option<Box<Select>>,
}

/// `FROM` and `WHERE`. Joins are inner ones, so their conditions are among the others.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// Tables, and what the statement calls them.
    pub sources: Vec<(Name, String)>,
    pub conditions: Vec<Condition>,
}

/// T-SQL has no truth values, so a condition is not an expression.
#[derive(Clone, Debug)]
pub enum Condition {
    /// With the outcomes that make it true.
    Compare(Expression, &'static [Ordering], Expression),
    Like(Expression, Expression),
    IsNull(Expression),
    In(Expression, Box<Select>),
    Exists(Box<Select>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value, Type),
    Variable(String),
    Column(Option<String>, String),
    /// With the function's name in uppercase.
    Call(String, Vec<Expression>),
    Aggregate {
        function: Aggregate,
        is_distinct: bool,
        argument: Box<Expression>,
    },
    /// With the style.
    Convert(Box<Expression>, Type, u8),
    Collate(Box<Expression>, Collation),
    Arithmetic(Box<Expression>, char, Box<Expression>),
}

#[derive(Clone, Copy, Debug)]
pub enum Aggregate {
    Count(Type),
    Min,
    Max,
}
