//! `--ddl`, with scripts as Microsoft's tools write them.

use super::Database;
use crate::load::numbered;

const FROM_MANAGEMENT_STUDIO: &str = "\u{feff}USE [master]\r
GO\r
/****** Object:  Table [dbo].[t] ******/\r
SET ANSI_NULLS ON\r
GO\r
SET QUOTED_IDENTIFIER ON\r
GO\r
SET NOCOUNT ON\r
CREATE TABLE [dbo].[t](\r
\t[id] [int] IDENTITY(1,1) NOT NULL,\r
\t[größe] [nvarchar](max) NULL,\r
 CONSTRAINT [PK_t] PRIMARY KEY CLUSTERED ([id] ASC)\r
WITH (PAD_INDEX = OFF, STATISTICS_NORECOMPUTE = OFF, IGNORE_DUP_KEY = OFF) ON [PRIMARY]\r
) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]\r
GO\r
";

#[test]
fn ddl_may_have_go_and_its_use_does_not_change_the_target() {
    let db = Database::sql_server();
    let script = "USE [master]\r\nGO\r\nCREATE SCHEMA sales\r\nGO\r\nCREATE TABLE sales.t (id int, day date, label nvarchar(9))\n go \nCREATE INDEX by_day ON sales.t (day)\nGO";
    db.write("t.sql", script);
    db.write("t.csv", numbered(0..5));
    db.load("t.csv --table sales.t --ddl t.sql").ok();
    db.has_once_each("sales.t", 5);
    assert!(db.has_index("by_day"));
}

#[test]
fn a_script_may_have_a_byte_order_mark() {
    let in_utf16 =
        |bytes: fn(u16) -> [u8; 2]| FROM_MANAGEMENT_STUDIO.encode_utf16().flat_map(bytes).collect();
    for script in
        [Vec::from(FROM_MANAGEMENT_STUDIO), in_utf16(u16::to_le_bytes), in_utf16(u16::to_be_bytes)]
    {
        let db = Database::sql_server();
        db.write("t.sql", script);
        db.write("t.csv", "größe\nS\n");
        db.load("t.csv --ddl t.sql").ok();
        assert_eq!(db.sql("SELECT id, [größe] FROM t"), "1|S");
    }
}

#[test]
fn a_script_that_cannot_be_decoded_is_refused() {
    let db = Database::sql_server();
    db.write("t.sql", b"CREATE TABLE t (id int, caf\xE9 int)");
    db.write("t.csv", "id\n1\n");
    db.load("t.csv --ddl t.sql").fails_with(&["t.sql", "UTF-8"]);
}

#[test]
fn go_and_use_count_only_outside_comments_and_quotes() {
    let db = Database::sql_server();
    let script = "/* here we\nGO\n*/ use\t[mas]]ter]; CREATE TABLE t (id int, [a\nGO\n] int,
        note nvarchar(20) DEFAULT N'it''s for\nuse now') -- don't\nGO -- next\nUSE master CREATE INDEX by_id ON t (id)";
    db.write("t.sql", script);
    db.write("t.csv", "id\n1\n");
    db.load("t.csv --ddl t.sql").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "1|NULL|it's for\nuse now");
    assert!(db.has_index("by_id"));
}
