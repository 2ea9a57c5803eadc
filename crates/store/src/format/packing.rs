//! Documents are stored as Zstandard frames. Most are small and much alike, so the frames lean on a dictionary.
//!
//! The dictionary holds typical documents, and tables of how often each byte occurs, which spare each frame its own. It
//! is part of the stored format, and must never change. `zstd -d -D dictionary` unpacks a document.

use std::{borrow::Cow, cell::RefCell, io, sync::LazyLock};

use zstd::{
    bulk::{Compressor, Decompressor},
    dict::{DecoderDictionary, EncoderDictionary},
    zstd_safe::{MAGICNUMBER, get_frame_content_size},
};

use super::Unreadable;

const DICTIONARY: &[u8] = include_bytes!("dictionary");
const LEVEL: i32 = 1;

/// No document is near this size, so a frame that claims more is damaged.
const MOST_BYTES: u64 = 1 << 30;

static FOR_PACKING: LazyLock<EncoderDictionary> = LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static FOR_UNPACKING: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static PACKER: RefCell<io::Result<Compressor<'static>>> = RefCell::new(Compressor::with_prepared_dictionary(&FOR_PACKING));
    static UNPACKER: RefCell<io::Result<Decompressor<'static>>> = RefCell::new(Decompressor::with_prepared_dictionary(&FOR_UNPACKING));
}

/// Plain JSON is read too, so that is stored if there is no memory to pack it.
pub(super) fn pack(json: Vec<u8>) -> Vec<u8> {
    PACKER.with_borrow_mut(|packer| packer.as_mut().ok()?.compress(&json).ok()).unwrap_or(json)
}

/// Formats 1 and 2 stored plain JSON, which is given as it is.
pub(super) fn unpack(stored: &[u8]) -> Result<Cow<'_, [u8]>, Unreadable> {
    if !stored.starts_with(&MAGICNUMBER.to_le_bytes()) {
        return Ok(stored.into());
    }
    let size = unpacked_size(stored);
    let json = UNPACKER.with_borrow_mut(|unpacker| unpacker.as_mut().ok()?.decompress(stored, size).ok());
    json.map(Cow::Owned).ok_or(Unreadable::Syntax)
}

/// The size of a stored document's JSON.
pub(crate) fn unpacked_size(stored: &[u8]) -> usize {
    let claimed = get_frame_content_size(stored).ok().flatten().filter(|size| *size <= MOST_BYTES);
    claimed.map_or(stored.len(), |size| size as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stored_documents_were_packed_with() {
        assert_eq!(baton_domain::Checksum::of(DICTIONARY).0, 17_539_305_451_143_059_292);
    }

    #[test]
    fn a_document_comes_back_whole_and_a_cut_one_not_at_all() {
        let json = br#"{"format":3,"doc":{"seq":1,"body":{"user":{"text":"Hello.","sender":null}}}}"#;
        let stored = pack(json.to_vec());
        assert_eq!((&*unpack(&stored).unwrap(), unpacked_size(&stored)), (&json[..], json.len()));
        assert!((4..stored.len()).all(|end| unpack(&stored[..end]) == Err(Unreadable::Syntax)));
    }
}
