//! The header, which is the same in every version, and tells each kind of damage from the others.

use super::bytes::{Reader, newer};
use crate::{Result, ensure};

/// The newest version of the format. Every earlier one stays readable.
pub const VERSION: u32 = 2;

/// As in PNG, a transfer that takes the file for text changes one of these bytes.
const MAGIC: [u8; 8] = *b"\x89RFCV\r\n\x1a";
pub const HEADER_LENGTH: usize = 28;

const CUT_SHORT: &str = "the model file is cut short";
const DAMAGED: &str = "the model file is damaged: its checksum does not match";
const REMEDY: &str = "copy or save it again";

/// The file whose body is `parts`, end to end.
pub fn seal(version: u32, parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let parts = parts.iter().map(AsRef::as_ref);
    let length: usize = parts.clone().map(<[u8]>::len).sum();
    let mut checksum = crc32fast::Hasher::new();
    parts.clone().for_each(|part| checksum.update(part));

    let mut file = Vec::with_capacity(HEADER_LENGTH + length);
    file.extend(MAGIC);
    file.extend(version.to_le_bytes());
    file.extend((length as u64).to_le_bytes());
    file.extend(checksum.finalize().to_le_bytes());
    file.extend(crc32fast::hash(&file).to_le_bytes());
    parts.for_each(|part| file.extend_from_slice(part));
    file
}

/// Checks all that can be known before the body is read. `start` is the file's first
/// [`HEADER_LENGTH`] bytes, or all that it has. A stream has no `file_length`.
pub fn check_header(start: &[u8], file_length: Option<u64>) -> Result<()> {
    let header = Header::read(start)?;
    file_length.map_or(Ok(()), |length| header.check_length(length))
}

/// The version and the body of a file that is whole, undamaged and of a known version.
pub(super) fn unseal(file: &[u8]) -> Result<(u32, &[u8])> {
    let header = Header::read(file)?;
    header.check_length(file.len() as u64)?;
    let body = &file[HEADER_LENGTH..];
    ensure!(header.body_checksum == crc32fast::hash(body), "{DAMAGED}; {REMEDY}");
    Ok((header.version, body))
}

struct Header {
    version: u32,
    body_length: u64,
    body_checksum: u32,
}

impl Header {
    fn read(file: &[u8]) -> Result<Self> {
        ensure!(
            file.starts_with(&MAGIC) || MAGIC.starts_with(file),
            "this is not an rfcv model file; pass one that a model's save() wrote"
        );
        ensure!(file.len() >= HEADER_LENGTH, "{CUT_SHORT}: it has {} bytes; {REMEDY}", file.len());
        let mut fields = Reader(&file[MAGIC.len()..]);
        let version = u32::from_le_bytes(fields.array()?);
        let body_length = u64::from_le_bytes(fields.array()?);
        let body_checksum = u32::from_le_bytes(fields.array()?);
        let checksum = u32::from_le_bytes(fields.array()?);

        ensure!(checksum == crc32fast::hash(&file[..HEADER_LENGTH - 4]), "{DAMAGED}; {REMEDY}");
        ensure!(version > 0, "the model file claims format version 0, which does not exist");
        if version > VERSION {
            return Err(newer(format_args!("it has format version {version}")));
        }
        Ok(Self { version, body_length, body_checksum })
    }

    fn check_length(&self, file_length: u64) -> Result<()> {
        let (stated, found) = (self.body_length, file_length.saturating_sub(HEADER_LENGTH as u64));
        ensure!(
            found >= stated,
            "{CUT_SHORT}: its last {} bytes are missing; {REMEDY}",
            stated - found
        );
        ensure!(
            found == stated,
            "the model file is damaged: {} bytes follow its end; {REMEDY}",
            found - stated
        );
        Ok(())
    }
}
