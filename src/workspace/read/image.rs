//! Images, made small enough for a client to accept.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageReader, ImageResult, Limits};

use crate::base::Image;
use crate::base::limits::MIB;

/// In base64 this is 960,000 bytes, and some clients refuse a result of 1 MB.
pub(super) const MAX_SENT_BYTES: u64 = 720_000;
pub(super) const MAX_FILE_BYTES: u64 = 32 * MIB as u64;
const MAX_DECODED_BYTES: u64 = 256 * MIB as u64;
/// Models scale a larger image down themselves.
const MAX_SIDE: u32 = 2000;
const JPEG_QUALITY: u8 = 85;

pub(super) fn mime_type(head: &[u8]) -> Option<&'static str> {
    // Two of the signatures are plain letters, with which a text may start too.
    let is_text =
        || head.iter().take(32).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    match head {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if !is_text() => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] if !is_text() => {
            Some("image/webp")
        }
        _ => None,
    }
}

/// A JPEG copy of at most [`MAX_SENT_BYTES`], and a sentence that says so.
pub(super) fn shrink(bytes: &[u8]) -> ImageResult<(Image, String)> {
    let original = decode(bytes)?;
    let (width, height) = (original.width(), original.height());
    let mut side = width.max(height).min(MAX_SIDE);
    loop {
        let scaled = original.thumbnail(side, side).into_rgba8();
        let on_white = scaled.as_raw().chunks_exact(4).flat_map(|pixel| {
            let alpha = u16::from(pixel[3]);
            [0, 1, 2].map(|at| (u16::from(pixel[at]) * alpha / 255 + 255 - alpha) as u8)
        });
        let (pixels, (sent_width, sent_height)) =
            (on_white.collect::<Vec<_>>(), scaled.dimensions());
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY);
        encoder.encode(&pixels, sent_width, sent_height, ExtendedColorType::Rgb8)?;
        if bytes.len() as u64 <= MAX_SENT_BYTES {
            let note = format!(
                "The image is {width}×{height}. To fit in a result, it is shown as a \
                 {sent_width}×{sent_height} JPEG."
            );
            return Ok((Image { mime_type: "image/jpeg", bytes }, note));
        }
        side = side * 3 / 4;
    }
}

fn decode(bytes: &[u8]) -> ImageResult<DynamicImage> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}
