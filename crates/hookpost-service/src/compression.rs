//! The values of `Content-Encoding` that Hookpost can undo.

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use std::io::Read;

#[derive(Debug, Clone, Copy)]
pub enum Compression {
    Gzip,
    Deflate,
}

impl Compression {
    /// Gives `None` for any other encoding, and for several. Such a body is left as it is.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(CONTENT_ENCODING).iter();
        let (Some(only), None) = (values.next(), values.next()) else { return None };
        match only.as_bytes().to_ascii_lowercase().as_slice() {
            b"gzip" | b"x-gzip" => Some(Self::Gzip),
            b"deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    pub fn reader(self, compressed: &[u8]) -> Box<dyn Read + '_> {
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Deflate => Box::new(ZlibDecoder::new(compressed)),
        }
    }
}
