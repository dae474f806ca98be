//! Where the pixels of a GeoTIFF are, by GDAL's reading of its tags.

use std::ops::Range;

use tiff::TiffResult;
use tiff::tags::Tag;

use super::image::Decoder;

const RASTER_TYPE_KEY: u16 = 1025;
const PIXEL_IS_POINT: u16 = 2;

/// One coordinate of a pixel's corner is `origin + column * per_column + row * per_row`.
#[derive(Clone, Copy)]
pub struct Axis {
    origin: f64,
    pub per_column: f64,
    pub per_row: f64,
}

impl Axis {
    pub fn centre(self, column: usize, row: usize) -> f64 {
        (column as f64 + 0.5) * self.per_column + (row as f64 + 0.5) * self.per_row + self.origin
    }

    /// The centres of pixels that are numbered in raster order.
    pub fn centres(self, pixels: Range<usize>, width: usize) -> Vec<f64> {
        let mut centres = Vec::with_capacity(pixels.len());
        for row in pixels.start / width..pixels.end.div_ceil(width) {
            let columns = pixels.start.saturating_sub(row * width)..width.min(pixels.end - row * width);
            centres.extend(columns.map(|column| self.centre(column, row)));
        }
        centres
    }
}

/// The x and y axes. Without georeferencing they count pixels from the top left.
pub fn axes(decoder: &mut Decoder) -> TiffResult<[Axis; 2]> {
    let mut numbers = |tag: Tag| decoder.find_tag(tag)?.map_or(Ok(Vec::new()), |value| value.into_f64_vec());
    let (scale, ties, matrix) =
        (numbers(Tag::ModelPixelScaleTag)?, numbers(Tag::ModelTiepointTag)?, numbers(Tag::ModelTransformationTag)?);
    let axis = |origin, per_column, per_row| Axis { origin, per_column, per_row };
    let axes = match (&scale[..], &ties[..], &matrix[..]) {
        // GDAL takes a negative height for a mistake of sign. South-up grids have a matrix.
        (&[width, height, ..], &[column, row, _, x, y, _, ..], _) if width != 0.0 && height != 0.0 => {
            [axis(x - column * width, width, 0.0), axis(y + row * height.abs(), 0.0, -height.abs())]
        }
        (_, _, &[a, b, _, x, d, e, _, y, ..]) => [axis(x, a, b), axis(y, d, e)],
        _ => return Ok([axis(0.0, 1.0, 0.0), axis(0.0, 0.0, 1.0)]),
    };
    let keys = decoder.find_tag_unsigned_vec::<u16>(Tag::GeoKeyDirectoryTag)?.unwrap_or_default();
    let names_centres = keys.chunks(4).skip(1).any(|key| matches!(key, [RASTER_TYPE_KEY, 0, _, PIXEL_IS_POINT]));
    Ok(if names_centres {
        axes.map(|axis| Axis { origin: axis.origin - (axis.per_column * 0.5 + axis.per_row * 0.5), ..axis })
    } else {
        axes
    })
}
