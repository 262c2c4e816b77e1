//! Reads git's index file, versions 2 to 4.

use std::io::{self, BufRead, Read, Seek};

const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0xfff;
const MAX_NAME_BYTES: usize = 64 << 10;

pub(crate) struct RawIndexEntry<'a> {
    pub path: &'a [u8],
    /// Ten big-endian numbers: ctime and mtime in two parts, device, inode, mode, uid, gid and size.
    pub stat: &'a [u8],
    pub id: &'a [u8],
    pub flags: u16,
    pub more_flags: u16,
}

/// Gives each entry to `each`. Returns the id of the shared index, if this is a split one.
pub(crate) fn read_index(
    mut input: impl BufRead + Seek,
    id_bytes: usize,
    mut each: impl FnMut(RawIndexEntry) -> io::Result<()>,
) -> io::Result<Option<String>> {
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "it is not a valid git index");
    let (signature, version) = (read(&mut input)?, u32::from_be_bytes(read(&mut input)?));
    if signature != *b"DIRC" || !(2..=4).contains(&version) {
        return Err(damaged());
    }
    let (mut fixed, mut path) = (vec![0; STAT_BYTES + id_bytes], Vec::new());
    for _ in 0..u32::from_be_bytes(read(&mut input)?) {
        input.read_exact(&mut fixed)?;
        let flags = u16::from_be_bytes(read(&mut input)?);
        let (more_flags, flag_bytes) = match flags & HAS_MORE_FLAGS {
            0 => (0, 2),
            _ => (u16::from_be_bytes(read(&mut input)?), 4),
        };
        let dropped = if version == 4 { read_varint(&mut input)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped).ok_or_else(damaged)?);
        if version < 4 {
            // The flags give the length of a name, or a lower bound on that of a very long one.
            path.resize((flags & NAME_LENGTH).into(), 0);
            input.read_exact(&mut path)?;
        }
        (&mut input).take((MAX_NAME_BYTES - path.len()) as u64).read_until(0, &mut path)?;
        if path.pop() != Some(0) {
            return Err(damaged());
        }
        if version < 4 {
            input.read_exact(&mut [0; 7][(fixed.len() + flag_bytes + path.len()) % 8..])?;
        }
        let (stat, id) = fixed.split_at(STAT_BYTES);
        each(RawIndexEntry { path: &path, stat, id, flags, more_flags })?;
    }
    // The checksum at the end reads as an extension that leads past the end.
    while let (Ok(signature), Ok(size)) = (read(&mut input), read(&mut input)) {
        if signature == *b"link" {
            let id = &mut fixed[..id_bytes];
            input.read_exact(id)?;
            return Ok(Some(hex::encode(&id)).filter(|_| id.iter().any(|&byte| byte != 0)));
        }
        input.seek_relative(u32::from_be_bytes(size).into())?;
    }
    Ok(None)
}

fn read<const LENGTH: usize>(input: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_varint(input: &mut impl Read) -> io::Result<usize> {
    let mut value = 0_usize;
    loop {
        let [byte] = read(input)?;
        value = value.saturating_mul(128) | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(value);
        }
        value = value.saturating_add(1);
    }
}
