//! Images, made fit for a model. Decoding blocks, so callers run this off the async threads.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, metadata::Orientation};

/// Providers scale a longer side down themselves, or refuse it.
const LONGEST_SIDE: u32 = 1568;

/// In base64, eight such images stay within every provider's limit on a request.
const LARGEST_BYTES: usize = 1 << 20;

const MOST_PIXELS: u64 = 50_000_000;

/// An image that every provider takes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Picture {
    /// PNG, JPEG or WebP.
    pub media_type: &'static str,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

/// Why an image cannot be shown. Each text follows "is".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// Its bytes are not those of a known format.
    #[error("damaged, or no PNG, JPEG, GIF or WebP image")]
    Damaged,
    /// It would take too much memory.
    #[error("an image of over 50 megapixels")]
    Huge,
}

impl From<image::ImageError> for Unusable {
    fn from(error: image::ImageError) -> Self {
        if matches!(error, image::ImageError::Limits(_)) { Self::Huge } else { Self::Damaged }
    }
}

/// Whether some bytes begin as an image of a known format does.
pub fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled())
}

/// An image as it is if that will do, and otherwise upright and scaled down. Of an animation, the first frame is kept.
pub fn prepare(bytes: &[u8]) -> Result<Picture, Unusable> {
    let format = image::guess_format(bytes)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(Limits::default());
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        return Err(Unusable::Huge);
    }
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    let is_small = width.max(height) <= LONGEST_SIDE;
    if is_small
        && bytes.len() <= LARGEST_BYTES
        && orientation == Orientation::NoTransforms
        && format != ImageFormat::Gif
    {
        return Ok(Picture { media_type: format.to_mime_type(), bytes: bytes.to_vec() });
    }
    if !is_small {
        image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    image.apply_orientation(orientation);
    // PNG keeps a screenshot's text sharp, and is too large for a photograph.
    match encode(&image, ImageFormat::Png)? {
        sharp if sharp.bytes.len() <= LARGEST_BYTES => Ok(sharp),
        _ => encode(&image.into_rgb8().into(), ImageFormat::Jpeg),
    }
}

fn encode(image: &DynamicImage, format: ImageFormat) -> Result<Picture, Unusable> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format)?;
    Ok(Picture { media_type: format.to_mime_type(), bytes: bytes.into_inner() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png(width: u32, height: u32) -> Vec<u8> {
        encode(&DynamicImage::new_luma8(width, height), ImageFormat::Png).unwrap().bytes
    }

    #[test]
    fn a_small_image_is_kept_and_a_wide_one_is_scaled() {
        assert_eq!(prepare(&png(8, 8)).unwrap().bytes, png(8, 8));
        let scaled = image::load_from_memory(&prepare(&png(3136, 100)).unwrap().bytes).unwrap();
        assert_eq!((scaled.width(), scaled.height()), (1568, 50));
    }

    #[test]
    fn a_cut_image_is_damaged_and_a_vast_one_is_not_decoded() {
        assert_eq!(prepare(&png(64, 64)[..50]), Err(Unusable::Damaged));
        assert_eq!(
            prepare(b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"),
            Err(Unusable::Huge)
        );
    }
}
