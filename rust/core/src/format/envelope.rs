//! The header, which is the same in every version, and tells each kind of damage from the others.

use super::bytes::Reader;
use crate::{Result, ensure};

/// The newest version of the format. Every earlier one stays readable.
pub const VERSION: u32 = 1;

/// As in PNG, a transfer that takes the file for text changes one of these bytes.
const MAGIC: [u8; 8] = *b"\x89RFCV\r\n\x1a";
pub const HEADER_LENGTH: usize = 28;

const CUT_SHORT: &str = "the model file is cut short";
const DAMAGED: &str = "the model file is damaged: its checksum does not match";
const REMEDY: &str = "copy or save it again";

/// The file whose body is `parts`, end to end.
pub fn seal(parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let parts = parts.iter().map(AsRef::as_ref);
    let length: usize = parts.clone().map(<[u8]>::len).sum();
    let mut checksum = crc32fast::Hasher::new();
    parts.clone().for_each(|part| checksum.update(part));

    let mut file = Vec::with_capacity(HEADER_LENGTH + length);
    file.extend(MAGIC);
    file.extend(VERSION.to_le_bytes());
    file.extend((length as u64).to_le_bytes());
    file.extend(checksum.finalize().to_le_bytes());
    file.extend(crc32fast::hash(&file).to_le_bytes());
    parts.for_each(|part| file.extend_from_slice(part));
    file
}

/// The body of a file that is whole, undamaged and of a known version.
pub(super) fn unseal(file: &[u8]) -> Result<&[u8]> {
    ensure!(
        file.starts_with(&MAGIC) || MAGIC.starts_with(file),
        "this is not an rfcv model file; pass one that a model's save() wrote"
    );
    ensure!(file.len() >= HEADER_LENGTH, "{CUT_SHORT}: it has {} bytes; {REMEDY}", file.len());
    let (header, body) = file.split_at(HEADER_LENGTH);
    let mut fields = Reader(&header[MAGIC.len()..]);
    let version = u32::from_le_bytes(fields.array()?);
    let length = u64::from_le_bytes(fields.array()?);
    let body_checksum = u32::from_le_bytes(fields.array()?);
    let header_checksum = u32::from_le_bytes(fields.array()?);

    ensure!(
        header_checksum == crc32fast::hash(&header[..HEADER_LENGTH - 4]),
        "{DAMAGED}; {REMEDY}"
    );
    ensure!(version > 0, "the model file claims format version 0, which does not exist");
    ensure!(
        version <= VERSION,
        "the model file is from a newer rfcv: it has format version {version}, and this release \
         reads up to version {VERSION}; upgrade rfcv"
    );
    ensure!(
        body.len() as u64 >= length,
        "{CUT_SHORT}: its last {} bytes are missing; {REMEDY}",
        length - body.len() as u64
    );
    ensure!(
        body.len() as u64 == length && body_checksum == crc32fast::hash(body),
        "{DAMAGED}; {REMEDY}"
    );
    Ok(body)
}
