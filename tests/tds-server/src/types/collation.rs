use crate::error::Result;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1251, WINDOWS_1252};

/// The collations that the server has: the name, the bytes on the wire, and the code page.
const KNOWN: [(&str, [u8; 5], i64); 10] = [
    ("SQL_Latin1_General_CP1_CI_AS", [0x09, 0x04, 0xD0, 0x00, 52], 1252),
    ("Latin1_General_CI_AS", [0x09, 0x04, 0xD0, 0x00, 0], 1252),
    ("Latin1_General_CS_AS", [0x09, 0x04, 0xC0, 0x00, 0], 1252),
    ("Latin1_General_BIN", [0x09, 0x04, 0x00, 0x01, 0], 1252),
    ("Latin1_General_BIN2", [0x09, 0x04, 0x00, 0x02, 0], 1252),
    ("Latin1_General_100_BIN2", [0x09, 0x04, 0x00, 0x22, 0], 1252),
    ("Latin1_General_100_BIN2_UTF8", [0x09, 0x04, 0x00, 0x26, 0], 65001),
    ("Latin1_General_100_CI_AS_SC_UTF8", [0x09, 0x04, 0xD0, 0x24, 0], 65001),
    ("Cyrillic_General_CI_AS", [0x19, 0x04, 0xD0, 0x00, 0], 1251),
    ("SQL_Latin1_General_CP850_CI_AS", [0x09, 0x04, 0xD0, 0x00, 42], 850),
];

/// The bytes from 128 on of code page 850, which encoding_rs lacks.
const DOS_LATIN: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collation(usize);

impl Collation {
    /// That of the catalogue, and of a database that is not given one.
    pub const SERVER: Self = Self(0);
    /// It differs from the database's, as it may on a real server, so that relying on it fails.
    pub const TEMPDB: Self = Self(1);

    pub fn named(name: &str) -> Result<Self> {
        let index = KNOWN.iter().position(|known| known.0.eq_ignore_ascii_case(name));
        index.map(Self).ok_or_else(|| refusal!(448, "Invalid collation '{name}'."))
    }

    /// Five zeros leave it to the server.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let index = KNOWN.iter().position(|known| known.1 == bytes);
        index.map(Self).or((bytes == [0; 5]).then_some(Self::SERVER))
    }

    pub fn name(self) -> &'static str {
        KNOWN[self.0].0
    }

    pub fn bytes(self) -> [u8; 5] {
        KNOWN[self.0].1
    }

    pub fn code_page(self) -> i64 {
        KNOWN[self.0].2
    }

    fn encoding(self) -> &'static Encoding {
        match self.code_page() {
            1251 => WINDOWS_1251,
            1252 => WINDOWS_1252,
            _ => UTF_8,
        }
    }

    /// As in SQL Server, what the code page lacks turns into `?` with no error.
    pub fn encode(self, text: &str) -> Vec<u8> {
        if self.code_page() == 850 {
            let high = |it| DOS_LATIN.chars().zip(128..=255).find(|pair| pair.0 == it);
            let byte = |it: char| {
                if it.is_ascii() { it as u8 } else { high(it).map_or(b'?', |pair| pair.1) }
            };
            return text.chars().map(byte).collect();
        }
        let exactly = |text: &str| match self.encoding().encode(text) {
            (bytes, _, false) => Some(bytes.into_owned()),
            _ => None,
        };
        let lossily = |character: char| exactly(&character.to_string()).unwrap_or(vec![b'?']);
        exactly(text).unwrap_or_else(|| text.chars().flat_map(lossily).collect())
    }

    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        if self.code_page() == 850 {
            let character = |&byte: &u8| match byte.checked_sub(128) {
                Some(index) => DOS_LATIN.chars().nth(index.into()),
                None => Some(byte.into()),
            };
            return bytes.iter().map(character).collect();
        }
        self.encoding().decode_without_bom_handling_and_without_replacement(bytes).map(Into::into)
    }

    /// What is compared in place of `text`. Spaces at the end never count.
    pub fn key(self, text: &str) -> String {
        let (text, ignores_case) = (text.trim_end_matches(' '), self.bytes()[2] & 0x10 != 0);
        if ignores_case { text.to_lowercase() } else { text.to_owned() }
    }
}
