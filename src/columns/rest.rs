//! Gathering a row's unmapped cells into XML or JSON.

use crate::read::{Cell, Table};

/// The unmapped columns, each with the markup that comes before its value.
pub(crate) struct Rest {
    is_xml: bool,
    /// `None` for a name that XML cannot hold.
    fields: Vec<(usize, Option<String>)>,
}

/// It does not stop at the first such byte, so that it is compiled to look at many at once.
#[inline]
fn needs_escape(text: &str) -> bool {
    let is_special = |byte| {
        (byte < b' ')
            | (byte == b'"')
            | (byte == b'&')
            | (byte == b'<')
            | (byte == b'>')
            | (byte == 0xEF)
    };
    text.bytes().fold(false, |found, byte| found | is_special(byte))
}

/// Adds text to XML. Gives `false` if it has a character that XML cannot hold, even escaped.
#[inline]
fn escape_xml(text: &str, is_attribute: bool, xml: &mut String) -> bool {
    if !needs_escape(text) {
        xml.push_str(text);
        return true;
    }
    text.chars().all(|character| {
        match character {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            // A parser would turn these into other white space.
            '\r' => xml.push_str("&#13;"),
            '\n' if is_attribute => xml.push_str("&#10;"),
            '\t' if is_attribute => xml.push_str("&#9;"),
            '"' if is_attribute => xml.push_str("&quot;"),
            '\0'..='\x08' | '\x0B' | '\x0C' | '\x0E'..='\x1F' | '\u{FFFE}' | '\u{FFFF}' => {
                return false;
            }
            _ => xml.push(character),
        }
        true
    })
}

impl Rest {
    pub fn new(columns: impl Iterator<Item = (usize, String)>, is_xml: bool) -> Self {
        let opening = |name: &str| {
            let mut xml = "<field name=\"".to_owned();
            match is_xml {
                true => escape_xml(name, true, &mut xml).then(|| xml + "\">"),
                false => Some(format!("{}:", serde_json::Value::from(name))),
            }
        };
        Self { is_xml, fields: columns.map(|(column, name)| (column, opening(&name))).collect() }
    }

    /// Writes a row's document into `out`, which stays empty if all the cells are blank. The error
    /// is the column that XML cannot hold.
    pub fn gather(&self, table: &Table<'_>, row: usize, out: &mut String) -> Result<(), usize> {
        let (first, last) = if self.is_xml { ("<fields>", "</fields>") } else { ("{", "}") };
        // One look at the whole row spares most cells their own.
        let is_plain =
            self.is_xml && !table.is_json() && !needs_escape(&table.text()[table.span(row)]);
        out.clear();
        out.push_str(first);
        for (column, opening) in &self.fields {
            let cell = table.cell(row, *column);
            let is_blank =
                |text: &str| text.bytes().all(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
            let Some(text) = cell.text().filter(|text| !is_blank(text)) else { continue };
            if !self.is_xml && out.len() > first.len() {
                out.push(',');
            }
            out.push_str(opening.as_deref().ok_or(*column)?);
            if !self.is_xml {
                push_json(cell, &text, out);
                continue;
            }
            if is_plain {
                out.push_str(&text);
            } else if !escape_xml(&text, false, out) {
                return Err(*column);
            }
            out.push_str("</field>");
        }
        if out.len() > first.len() {
            out.push_str(last)
        } else {
            out.clear()
        }
        Ok(())
    }
}

fn push_json(cell: Cell<'_>, text: &str, out: &mut String) {
    if cell.is_json_literal() {
        out.push_str(text);
    } else if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}
