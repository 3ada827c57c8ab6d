//! The values of `Content-Encoding` that Hookpost can decompress.

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use std::io::Read;

/// A supported compression format.
#[derive(Debug, Clone, Copy)]
pub enum Compression {
    /// `gzip` or `x-gzip`.
    Gzip,
    /// `deflate`, which is the zlib format.
    Deflate,
}

impl Compression {
    /// Returns the format of a request's body, or `None` if it has another encoding or several.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(CONTENT_ENCODING).iter();
        let (Some(only), None) = (values.next(), values.next()) else { return None };
        match only.as_bytes().to_ascii_lowercase().as_slice() {
            b"gzip" | b"x-gzip" => Some(Self::Gzip),
            b"deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    /// Returns a reader of the decompressed bytes. The caller must limit how many it reads.
    pub fn reader(self, compressed: &[u8]) -> Box<dyn Read + '_> {
        match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Self::Deflate => Box::new(ZlibDecoder::new(compressed)),
        }
    }
}
