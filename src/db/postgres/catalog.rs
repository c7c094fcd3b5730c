//! What the system catalogues say of a table.

use super::{
    DIALECT,
    connection::Client,
    script,
    types::{self, Setting},
};
use crate::db::{
    Access, Column, ColumnGrant, Kind, OptionalIndex, Referrer, Right, Schema, Sight, TableName,
    schema::keys_from,
};
use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    sync::{Arc, Once},
};

/// What an insert must know of its table.
pub(super) struct Details {
    /// `COPY` passes rules by, and refuses row security and most views.
    pub takes_copy: bool,
    /// Rules and deferrable keys rule `ON CONFLICT` out, and it would miss a key in an heir.
    pub takes_on_conflict: bool,
    /// Whether a trigger or a rule may send a row on to a table that inherits from it.
    pub routes_rows: bool,
    pub columns: HashMap<String, ColumnDetails>,
}

pub(super) struct ColumnDetails {
    /// What goes round a value to give it the column's type. It has no length, since a cast would cut
    /// the value short.
    pub cast: [String; 2],
    /// Whether it is `NOT NULL` with no default, though a trigger may fill it.
    pub needs_a_value: bool,
    /// Whether it is `GENERATED ALWAYS AS IDENTITY`, which no update may set.
    pub is_generated: bool,
    pub sequence: Option<Sequence>,
}

/// The sequence that gives a column its default.
pub(super) struct Sequence {
    /// As SQL.
    pub name: String,
    pub is_descending: bool,
    pub may_be_moved: bool,
    pub warning: Once,
}

impl Details {
    pub fn of(schema: &Schema) -> &Self {
        schema.details.downcast_ref().expect("the schema is from this catalogue")
    }
}

/// A missing schema is for the DDL to create.
const ACCESS: &str = "
    WITH wanted (word, command) AS (VALUES ('SELECT', 'r'), ('INSERT', 'a'), ('UPDATE', 'w'), ('DELETE', 'd'))
    SELECT home::text, c.relname::text, CASE current_setting('transaction_read_only') WHEN 'off' THEN current_user::text END,
           concat_ws(' ',
               (SELECT string_agg(word, ' ') FROM wanted
                WHERE CASE word WHEN 'DELETE' THEN has_table_privilege(c.oid, word) ELSE has_any_column_privilege(c.oid, word) END),
               (SELECT 'ALTER' WHERE pg_has_role(c.relowner, 'USAGE')),
               (SELECT 'CREATE' WHERE NOT EXISTS (
                   SELECT FROM pg_namespace s WHERE s.nspname = home AND NOT has_schema_privilege(s.oid, 'CREATE')))),
           (SELECT string_agg(word, ' ') FROM wanted WHERE row_security_active(c.oid) AND NOT EXISTS (
               SELECT FROM pg_policy, unnest(polroles) role
               WHERE polrelid = c.oid AND polpermissive AND polcmd::text IN ('*', command)
                 AND CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)),
           EXISTS (
               SELECT FROM (SELECT c.relowner UNION SELECT grantee FROM aclexplode(c.relacl) WHERE privilege_type IN ('INSERT', 'UPDATE')) w (writer)
               WHERE CASE writer WHEN 0 THEN true ELSE NOT pg_has_role(writer, current_user, 'MEMBER') END)::text
    FROM (SELECT) one LEFT JOIN pg_class c ON c.oid = to_regclass($1) LEFT JOIN pg_namespace n ON n.oid = relnamespace,
         coalesce(n.nspname, nullif($2, ''), current_schema()) home";

pub(super) fn access(client: &Client, table: &TableName) -> Result<Access> {
    let given = [&DIALECT.quote_table(table), table.schema.as_deref().unwrap_or_default()];
    let [schema, name, role, rights, barred, is_shared] =
        one_row(client, ACCESS, &given)?.context("no answer")?;
    anyhow::ensure!(
        !schema.is_empty(),
        "no schema of the search path exists, or the role may use none"
    );
    anyhow::ensure!(!schema.starts_with("pg_temp"), "a temporary table would be gone at the end");
    let is_granted = |right: &Right| {
        rights.contains(&right.keyword()) && (!role.is_empty() || *right == Right::Select)
    };
    Ok(Access {
        exists: !name.is_empty(),
        is_shared: is_shared == "true",
        table: TableName {
            schema: Some(schema),
            name: if name.is_empty() { table.name.clone() } else { name },
        },
        rights: Right::ALL.into_iter().filter(is_granted).collect(),
        without_policy: Right::ON_ROWS
            .into_iter()
            .filter(|it| barred.contains(&it.keyword()))
            .collect(),
        role: Some(role).filter(|role| !role.is_empty()),
    })
}

fn one_row<const N: usize>(
    client: &Client,
    sql: &str,
    parameters: &[&str],
) -> Result<Option<[String; N]>> {
    Ok(client.query(sql, parameters)?.concat().try_into().ok())
}

/// Bit 1 of a trigger's type is FOR EACH ROW, 2 is BEFORE and 64 is INSTEAD OF. A partition's own run too.
const TABLE: &str = "
    SELECT c.oid::text, nspname::text, relname::text, (relkind = 'v')::text, row_security_active(c.oid)::text,
           EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type IN ('2', '3'))::text,
           EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate)::text,
           (relkind = 'r' AND relhassubclass)::text, has_any_column_privilege(c.oid, 'SELECT')::text,
           (SELECT string_agg(word, ' ') FROM (VALUES ('INSERT', 4, '3'), ('DELETE', 8, '4'), ('UPDATE', 16, '2')) event (word, flag, code)
            WHERE EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type::text = code AND is_instead)
               OR EXISTS (SELECT FROM pg_trigger WHERE tgtype & 1 > 0 AND tgtype & 66 > 0 AND tgtype & flag > 0 AND tgenabled <> 'D'
                          AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))))),
           current_setting('TimeZone'), 0::money::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)";

/// A role that lacks a right for every column is told to ask for the table's.
const COLUMN_GRANTS: &str = "
    SELECT attname::text, word, format('GRANT %s (%I) ON %s.%I TO %I', word, attname, relnamespace::regnamespace, relname, current_user)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) word
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
      AND has_any_column_privilege(attrelid, word) AND NOT has_column_privilege(attrelid, attnum, word)
    UNION ALL
    SELECT attname::text, '', format('GRANT USAGE ON SEQUENCE %s.%I TO %I', relnamespace::regnamespace, relname, current_user)
    FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
    JOIN pg_class s ON s.oid = refobjid
    WHERE adrelid = $1::oid AND CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END";

const KEYS: &str = "
    SELECT indexrelid::text, attname::text FROM pg_index
    JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
    WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL ORDER BY indexrelid, attnum";

/// A delete also reaches a table's partitions and heirs, and a view's tables. A view may rename and leave
/// out columns, so what refers to those counts as hidden.
const REFERRERS: &str = "
    WITH RECURSIVE reached (id, is_viewed) AS (
        SELECT $1::oid, false
        UNION
        SELECT below, is_viewed OR is_of_view FROM reached, LATERAL (
            SELECT inhrelid, false FROM pg_inherits WHERE inhparent = id
            UNION ALL
            SELECT refobjid, true FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
            WHERE ev_class = id AND ev_type = '1' AND refclassid = 'pg_class'::regclass AND refobjid <> id
        ) step (below, is_of_view)
    )
    SELECT k.oid::text, nspname::text, relname::text, (confdeltype NOT IN ('a', 'r'))::int, own.attname::text, other.attname::text,
           (is_viewed OR row_security_active(c.oid) OR NOT has_column_privilege(c.oid, own.attname, 'SELECT'))::int
    FROM reached JOIN pg_constraint k ON contype = 'f' AND confrelid = id
    JOIN pg_class c ON c.oid = CASE WHEN (conrelid, false) IN (TABLE reached) AND conparentid <> 0 THEN $1::oid ELSE conrelid END
    JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = ANY (conkey)
    JOIN pg_attribute other ON other.attrelid = confrelid AND other.attnum = confkey[array_position(conkey, own.attnum)]
    ORDER BY 1";

const INDEXED: &str = "
    SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = $1::oid AND indpred IS NULL";

/// Each with the statements that drop it and make it again. An index of a partitioned table or of one
/// of its parts cannot be made again alone, and one that an extension has a hold on should not be.
const OPTIONAL_INDEXES: &str = "
    SELECT relname::text, format('DROP INDEX %s', name), concat_ws('; ',
        format('SELECT set_config(''search_path'', %L, true)', current_setting('search_path')),
        format('SET LOCAL default_tablespace = %L', coalesce((SELECT spcname FROM pg_tablespace WHERE oid = reltablespace), '')),
        regexp_replace(pg_get_indexdef(c.oid), '^CREATE INDEX', 'CREATE INDEX IF NOT EXISTS'),
        format('COMMENT ON INDEX %s IS %L', name, obj_description(c.oid, 'pg_class')),
        (SELECT format('ALTER TABLE %s CLUSTER ON %I', indrelid::regclass, relname) WHERE indisclustered),
        (SELECT string_agg(format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s', name, attnum, attstattarget), '; ')
         FROM pg_attribute WHERE attrelid = c.oid AND attstattarget >= 0))
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid, format('%s.%I', relnamespace::regnamespace, relname) name
    WHERE indrelid = $1::oid AND relkind = 'i' AND indisvalid AND NOT (indisunique OR indisexclusion OR relispartition)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('e', 'x'))";

pub(super) fn schema(client: &Client, table: &TableName) -> Result<Option<Schema>> {
    let Some([id, schema, name, flags @ .., events, zone, no_money]) =
        one_row::<12>(client, TABLE, &[&DIALECT.quote_table(table)])?
    else {
        return Ok(None);
    };
    let [is_view, has_row_security, has_rules, has_deferrable_keys, has_heirs, is_readable] =
        flags.map(|flag| flag == "true");
    let may_pass_by = Vec::from_iter(
        Right::ON_ROWS.into_iter().filter(|it| is_view || events.contains(&it.keyword())),
    );
    let has_triggers = may_pass_by.contains(&Right::Insert);
    let grant = |row: Vec<String>| {
        let [column, word, statement] = row.try_into().unwrap_or_default();
        ColumnGrant {
            column,
            right: Right::ON_ROWS.into_iter().find(|it| it.keyword() == word),
            statement,
        }
    };
    let query = |sql| client.query(sql, &[&id]);
    let (mut columns, details): (Vec<_>, _) =
        columns(client, &id, &Setting::new(&zone, &no_money))?.into_iter().unzip();
    // A trigger may fill a column, and a view's defaults are its table's.
    for column in &mut columns {
        column.has_default |= is_view || (has_triggers && !column.is_nullable);
    }
    let index = |row: Vec<String>| {
        let [name, set_aside, restore] = row.try_into().unwrap_or_default();
        OptionalIndex { name, set_aside, restore }
    };
    let (keys, referrers) = (keys_from(&query(KEYS)?), Referrer::all_from(&query(REFERRERS)?));
    Ok(Some(Schema {
        indexed: query(INDEXED)?.concat(),
        optional_indexes: query(OPTIONAL_INDEXES)?.into_iter().map(index).collect(),
        deferred_check: Some("SET CONSTRAINTS ALL IMMEDIATE".to_owned()),
        may_pass_by,
        sight: match () {
            () if is_view || has_row_security => Sight::Some,
            () if is_readable => Sight::All,
            () => Sight::None,
        },
        column_grants: query(COLUMN_GRANTS)?.into_iter().map(grant).collect(),
        details: Arc::new(Details {
            takes_copy: !(is_view || has_row_security || has_rules),
            takes_on_conflict: !(has_rules || has_deferrable_keys || has_heirs),
            routes_rows: has_heirs && has_triggers,
            columns: details,
        }),
        ..Schema::new(TableName { schema: Some(schema), name }, columns, keys, referrers)
    }))
}

/// Each column that can be written, with its domains followed down to their base type.
const COLUMNS: &str = "
    WITH RECURSIVE layer AS (
        SELECT attnum AS number, atttypid AS type, atttypmod AS modifier, attnotnull AS is_required, atthasdef OR attidentity <> '' AS has_default
        FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        UNION ALL
        SELECT number, typbasetype, typtypmod, is_required OR typnotnull, has_default OR typdefault IS NOT NULL
        FROM layer JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
    ), drawn AS (
        SELECT adnum AS number, refobjid AS sequence FROM pg_attrdef d
        JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
        WHERE adrelid = $1::oid AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%'
        UNION ALL
        SELECT refobjsubid, objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = $1::oid AND deptype = 'i'
    )
    SELECT attname::text, format_type(atttypid, atttypmod), format_type(type, modifier), format_type(type, -1), modifier,
           (SELECT ' COLLATE ' || attcollation::regcollation WHERE attcollation <> typcollation), seqrelid::regclass::text,
           is_required::text, has_default::text, (attidentity = 'a')::text, (seqincrement < 0)::text,
           (has_sequence_privilege(seqrelid, 'SELECT') AND has_sequence_privilege(seqrelid, 'UPDATE'))::text,
           (typname = 'citext' OR (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation))::text
    FROM layer JOIN pg_type t ON t.oid = type AND typtype <> 'd'
    JOIN pg_attribute ON attrelid = $1::oid AND attnum = layer.number
    LEFT JOIN (drawn JOIN pg_sequence ON seqrelid = sequence) ON drawn.number = attnum
    ORDER BY attnum";

fn columns(
    client: &Client,
    id: &str,
    setting: &Setting,
) -> Result<Vec<(Column, (String, ColumnDetails))>> {
    let column = |row: Vec<String>| {
        let [name, declared, base_type, bare_type, modifier, collation, sequence, flags @ ..]: [_;
            13] = row.try_into().unwrap_or_default();
        let [is_required, has_default, is_generated, is_descending, may_be_moved, ignores_case] =
            flags.map(|flag| flag == "true");
        let mut column = Column {
            declared,
            is_nullable: !is_required,
            has_default,
            ignores_case,
            collation: collation.clone(),
            ..types::column(name.clone(), base_type, setting)
        };
        if column.kind == Kind::Other && takes_empty_text(client, &bare_type)? {
            column.kind = Kind::OtherText;
        }
        let cast = match bare_type.as_str() {
            // Its fields say how `90` is read, and a cast applies them too late.
            "interval" => {
                ["pg_catalog.interval_in(".to_owned(), format!("::cstring, 0, {modifier})")]
            }
            _ => [String::new(), format!("::{bare_type}{collation}")],
        };
        let sequence = Some(sequence).filter(|name| !name.is_empty());
        let sequence = sequence.map(|name| Sequence {
            name,
            is_descending,
            may_be_moved,
            warning: Once::new(),
        });
        Ok((
            column,
            (
                name,
                ColumnDetails {
                    cast,
                    needs_a_value: is_required && !has_default,
                    is_generated,
                    sequence,
                },
            ),
        ))
    };
    client.query(COLUMNS, &[id])?.into_iter().map(column).collect()
}

/// Only a type's own parser knows. The block catches its refusal, which would end the transaction.
fn takes_empty_text(client: &Client, of_type: &str) -> Result<bool> {
    let block = format!(
        "BEGIN PERFORM ''::{of_type}; PERFORM set_config('millpond.answer', 'yes', true);
         EXCEPTION WHEN OTHERS THEN PERFORM set_config('millpond.answer', 'no', true); END"
    );
    Ok(client
        .first_value(&(script::block(&block) + "; SELECT current_setting('millpond.answer')"))?
        == "yes")
}

/// How many rows this transaction has added to a table and to those that inherit from it.
pub(super) fn rows_added(client: &Client, table: &TableName) -> Result<u64> {
    let sql = "WITH RECURSIVE family (id) AS (SELECT $1::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id)
               SELECT sum(pg_stat_get_xact_tuples_inserted(id))::bigint FROM family";
    Ok(client.query(sql, &[&DIALECT.quote_table(table)])?.concat().concat().parse()?)
}
