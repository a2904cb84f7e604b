//! Images at a size that every provider takes.

use std::io::Cursor;

use base64::Engine;
use image::{ImageFormat, ImageReader};

use crate::protocol::Image;

/// The smallest limits among providers: of a side in a request with many images, and before base64.
const LONGEST_SIDE: u32 = 2000;
const MAX_BYTES: usize = 3_750_000;

/// Also gives its width and height if it had to be scaled. It blocks.
pub fn fit(media_type: &str, bytes: &[u8]) -> Result<(Image, Option<(u32, u32)>), String> {
    let encoded = |media_type: &str, bytes: &[u8]| Image {
        media_type: media_type.to_owned(),
        base64: base64::engine::general_purpose::STANDARD.encode(bytes),
    };
    let reader = || ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(Into::into);
    let size = reader().and_then(ImageReader::into_dimensions).ok();
    if bytes.len() <= MAX_BYTES
        && size.is_none_or(|(width, height)| width.max(height) <= LONGEST_SIDE)
    {
        return Ok((encoded(media_type, bytes), None));
    }
    let unfit = |error: image::ImageError| {
        format!("the image is too large to send, and cannot be scaled down: {error}")
    };
    let mut picture = reader().and_then(ImageReader::decode).map_err(unfit)?;
    if picture.width().max(picture.height()) > LONGEST_SIDE {
        picture = picture.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    let mut smaller = Vec::new();
    if media_type != "image/jpeg" {
        picture.write_to(&mut Cursor::new(&mut smaller), ImageFormat::Png).map_err(unfit)?;
        if smaller.len() <= MAX_BYTES {
            return Ok((encoded("image/png", &smaller), size));
        }
        smaller.clear();
    }
    picture
        .into_rgb8()
        .write_to(&mut Cursor::new(&mut smaller), ImageFormat::Jpeg)
        .map_err(unfit)?;
    Ok((encoded("image/jpeg", &smaller), size))
}
