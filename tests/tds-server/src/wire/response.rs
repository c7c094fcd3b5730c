//! The tokens that the server sends (2.2.7).

use super::{
    bytes::Writer,
    cell,
    login::{Credentials, FEDERATED_LOGIN_FEATURE, Login},
    type_info::TypeInfo,
};
use crate::types::{Collation, Heading, Origin, Value};

pub const COLUMNS: u8 = 0x81;
pub const ROW: u8 = 0xD1;
pub const DONE: u8 = 0xFD;
const DONE_PROCEDURE: u8 = 0xFE;
const DONE_IN_PROCEDURE: u8 = 0xFF;
const RETURN_STATUS: u8 = 0x79;
const ERROR: u8 = 0xAA;
const LOGIN_ACK: u8 = 0xAD;
const FEATURE_ACK: u8 = 0xAE;
const ENVIRONMENT_CHANGE: u8 = 0xE3;

const MORE: u8 = 0x01;
const FAILED: u8 = 0x02;
const COUNTED: u8 = 0x10;
const ATTENTION: u8 = 0x20;
const SELECT_COMMAND: u8 = 0xC1;

#[derive(Clone, Copy, PartialEq)]
pub enum TransactionChange {
    Begin = 8,
    Commit = 9,
    Rollback = 10,
}

#[derive(Default)]
pub struct Response {
    bytes: Vec<u8>,
    /// Where the last DONE token starts, and ends.
    last_done: Option<(usize, usize)>,
    has_failed: bool,
    pub is_for_a_call: bool,
}

impl Response {
    fn token(&mut self, token: u8, write: impl FnOnce(&mut Vec<u8>)) {
        let mut body = Vec::new();
        write(&mut body);
        self.bytes.push(token);
        self.bytes.counted_bytes(2, &body);
    }

    pub fn error(&mut self, number: u32, message: &str) {
        self.has_failed = true;
        let class = match number {
            4060 => 11,
            1205 => 13,
            2601 | 2627 | 18456 => 14,
            102 | 156 => 15,
            _ => 16,
        };
        self.token(ERROR, |body| {
            body.number(4, number.into());
            body.extend([1, class]);
            body.counted_text(2, &message.chars().take(2000).collect::<String>());
            body.counted_text(1, "tds-server");
            body.counted_text(1, "");
            body.number(4, 1);
        });
    }

    pub fn logged_in(&mut self, login: &Login, database: &str, collation: Collation) {
        self.setting(1, database, "master");
        self.token(ENVIRONMENT_CHANGE, |body| {
            body.push(7);
            body.counted_bytes(1, &collation.bytes());
            body.push(0);
        });
        self.setting(2, "us_english", "");
        self.token(LOGIN_ACK, |body| {
            // T-SQL, and TDS 7.4, which is what clients ask for inside TDS 8.0's TLS too.
            body.extend([1, 0x74, 0, 0, 4]);
            body.counted_text(1, "Microsoft SQL Server");
            body.extend([16, 0, 16, 0]);
        });
        self.setting(4, &login.packet_size.to_string(), "4096");
        if let Credentials::AccessToken(_) = login.credentials {
            self.bytes.extend([FEATURE_ACK, FEDERATED_LOGIN_FEATURE, 0, 0, 0, 0, 0xFF]);
        }
    }

    fn setting(&mut self, kind: u8, new: &str, old: &str) {
        self.token(ENVIRONMENT_CHANGE, |body| {
            body.push(kind);
            body.counted_text(1, new);
            body.counted_text(1, old);
        });
    }

    pub fn redirect(&mut self, server: &str, port: u16) {
        let mut route = vec![0];
        route.number(2, port.into());
        route.counted_text(2, server);
        self.token(ENVIRONMENT_CHANGE, |body| {
            body.push(20);
            body.counted_bytes(2, &route);
            body.number(2, 0);
        });
    }

    pub fn transaction(&mut self, change: TransactionChange, descriptor: u64) {
        let descriptor = &descriptor.to_le_bytes()[..];
        let is_new = change == TransactionChange::Begin;
        let [new, old] = if is_new { [descriptor, &[]] } else { [&[], descriptor] };
        self.token(ENVIRONMENT_CHANGE, |body| {
            body.push(change as u8);
            body.counted_bytes(1, new);
            body.counted_bytes(1, old);
        });
    }

    pub fn rows(&mut self, headings: &[Heading], rows: &[Vec<Value>]) {
        self.first_rows(headings, rows);
        self.write_done(self.statement_token(), COUNTED, SELECT_COMMAND, rows.len());
    }

    /// A result that has no end.
    pub fn first_rows(&mut self, headings: &[Heading], rows: &[Vec<Value>]) {
        self.bytes.push(COLUMNS);
        self.bytes.number(2, headings.len() as i128);
        for heading in headings {
            let origin = match heading.origin {
                Origin::Stored => 0x08,
                Origin::Identity => 0x10,
                Origin::Computed => 0x20,
            };
            self.bytes.extend([0, 0, 0, 0, origin | u8::from(heading.is_nullable), 0]);
            TypeInfo::of(heading).write(&mut self.bytes);
            if heading.of_type.is_legacy() {
                self.bytes.push(1);
                self.bytes.counted_text(2, "table");
            }
            self.bytes.counted_text(1, &heading.name);
        }
        for row in rows {
            self.bytes.push(ROW);
            for (value, heading) in row.iter().zip(headings) {
                cell::write(&mut self.bytes, TypeInfo::of(heading), value);
            }
        }
    }

    /// Ends a statement that has no rows to show.
    pub fn done(&mut self, count: Option<usize>) {
        let status = count.map_or(0, |_| COUNTED);
        self.write_done(self.statement_token(), status, 0, count.unwrap_or(0));
    }

    pub fn attention(&mut self) {
        self.write_done(DONE, ATTENTION, 0, 0);
    }

    fn statement_token(&self) -> u8 {
        if self.is_for_a_call { DONE_IN_PROCEDURE } else { DONE }
    }

    fn write_done(&mut self, token: u8, status: u8, command: u8, count: usize) {
        let start = self.bytes.len();
        self.bytes.extend([token, status | MORE, 0, command, 0]);
        self.bytes.number(8, count as i128);
        self.last_done = Some((start, self.bytes.len()));
    }

    /// The answer of a session that is killed.
    pub fn cut_short(mut self) -> Vec<u8> {
        self.write_done(DONE, FAILED, 0, 0);
        self.is_for_a_call = false;
        self.finish()
    }

    pub fn finish(mut self) -> Vec<u8> {
        let status = if self.has_failed { FAILED } else { 0 };
        if self.is_for_a_call {
            self.bytes.extend([RETURN_STATUS, u8::from(self.has_failed), 0, 0, 0]);
            self.write_done(DONE_PROCEDURE, status, 0, 0);
        } else if self.last_done.is_none_or(|(_, end)| end != self.bytes.len()) {
            self.write_done(DONE, status, 0, 0);
        }
        let (start, _) = self.last_done.expect("one is written by now");
        self.bytes[start + 1] &= !MORE;
        self.bytes
    }
}
