//! From a file's bytes to UTF-8.

use super::ReadOptions;
use crate::Remedy;
use anyhow::{Context, Result};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use std::io::{self, BufRead, BufReader, Cursor, Read};

pub(super) type Bytes = Box<dyn Read + Send>;

/// Gives a file, of which `start` has been read, as UTF-8 without a BOM. Bytes that its encoding does not allow come out as invalid
/// UTF-8, so that the parser can name their line.
pub(super) fn decode(mut start: Vec<u8>, bytes: Bytes, options: &ReadOptions) -> Result<Bytes> {
    let (encoding, bom_length) = match (Encoding::for_bom(&start), &options.encoding) {
        (Some(by_bom), _) => by_bom,
        (None, Some(label)) => {
            let encoding = Encoding::for_label_no_replacement(label.as_bytes());
            (
                encoding.with_context(|| {
                    Remedy::Encoding.helps(format!("the encoding {label:?} is unknown"))
                })?,
                0,
            )
        }
        (None, None) => (UTF_8, 0),
    };
    let bytes = Cursor::new(start.split_off(bom_length)).chain(bytes);
    if encoding == UTF_8 {
        return Ok(Box::new(bytes));
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(Box::new(Transcoder {
        bytes: BufReader::with_capacity(1 << 16, bytes),
        decoder,
        decoded: Cursor::default(),
    }))
}

struct Transcoder<R> {
    bytes: R,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    decoded: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.bytes.fill_buf()?;
            let (is_last, mut text) =
                (input.is_empty(), String::with_capacity(3 * input.len() + 16));
            let (result, read) =
                decoder.decode_to_string_without_replacement(input, &mut text, is_last);
            self.bytes.consume(read);
            let mut text = text.into_bytes();
            text.extend(matches!(result, DecoderResult::Malformed(..)).then_some(0xFF));
            self.decoded = Cursor::new(text);
            self.decoder.take_if(|_| is_last);
        }
        self.decoded.read(output)
    }
}
