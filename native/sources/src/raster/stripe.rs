//! Whole rows of the image: decoded a few chunks at a step, and then given as batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, Float64Array, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use ex_arrow_scan::expr::{Comparison, Value, compare};
use ex_arrow_scan::format::{Adapter, BATCH_BYTES, BATCH_ROWS};
use ex_arrow_scan::work::{Step, Work};
use ex_arrow_scan::{Result, invalid};

use super::image::Image;

/// What all stripes of one scan of a file share.
pub struct Plan {
    pub image: Image,
    pub adapter: Adapter,
    /// The needed axes and bands, each counted from 0.
    pub axes: Vec<usize>,
    pub bands: Vec<usize>,
    /// The first column of each column of chunks in which the filter may keep a pixel.
    pub chunk_columns: Vec<usize>,
}

pub struct Stripe {
    plan: Arc<Plan>,
    rows: Range<usize>,
    /// The samples of each needed band in raster order.
    planes: Vec<Vec<u8>>,
    /// The chunks that are still to be decoded, numbered across, down, and then by plane.
    chunks: Range<usize>,
    /// The pixels that are still to be given.
    pixels: Range<usize>,
}

impl Stripe {
    /// `rows` starts at the top of a chunk.
    pub fn new(plan: Arc<Plan>, rows: Range<usize>) -> Self {
        let image = &plan.image;
        let stored_planes = if image.is_planar { plan.bands.len() } else { plan.bands.len().min(1) };
        let chunks = stored_planes * rows.len().div_ceil(image.chunk_height) * plan.chunk_columns.len();
        Self {
            pixels: rows.start * image.width..rows.end * image.width,
            chunks: 0..chunks,
            planes: Vec::new(),
            rows,
            plan,
        }
    }

    fn plane_bytes(&self) -> usize {
        self.rows.len() * self.plan.image.width * self.plan.image.sample_bytes()
    }

    fn decode_some(&mut self) -> Result<()> {
        let plan = self.plan.clone();
        let (image, size) = (&plan.image, plan.image.sample_bytes());
        while self.planes.len() < plan.bands.len() {
            let mut plane = Vec::new();
            plane.try_reserve_exact(self.plane_bytes()).map_err(|_| invalid!("no memory for a row of tiles"))?;
            plane.resize(self.plane_bytes(), 0);
            self.planes.push(plane);
        }
        let absent =
            image.nodata.first().map_or(vec![0; size], |nodata| nodata.to_data().buffers()[0][..size].to_vec());
        let (mut decoder, mut chunk, mut decoded_bytes) = (image.acquire()?, Vec::new(), 0);
        let (across, down) = (plan.chunk_columns.len(), self.rows.len().div_ceil(image.chunk_height));
        while decoded_bytes < BATCH_BYTES / 4
            && let Some(number) = self.chunks.next()
        {
            let (column, top, place) = (
                plan.chunk_columns[number % across],
                number / across % down * image.chunk_height,
                number / across / down,
            );
            let (width, height) =
                (image.chunk_width.min(image.width - column), image.chunk_height.min(self.rows.len() - top));
            let (stored_plane, places) =
                if image.is_planar { (plan.bands[place], place..place + 1) } else { (0, 0..plan.bands.len()) };
            let is_stored = image.chunk(&mut decoder, stored_plane, column, self.rows.start + top, &mut chunk)?;
            decoded_bytes += width * height * image.pixel_bytes();
            for place in places {
                let within = (plan.bands[place] - stored_plane) * size;
                for row in 0..height {
                    let into = &mut self.planes[place][((top + row) * image.width + column) * size..][..width * size];
                    if is_stored {
                        gather(
                            &chunk[row * image.chunk_width * image.pixel_bytes() + within..],
                            image.pixel_bytes(),
                            size,
                            into,
                        );
                    } else {
                        into.chunks_exact_mut(size).for_each(|sample| sample.copy_from_slice(&absent));
                    }
                }
            }
        }
        image.release(decoder);
        Ok(())
    }

    fn band(&self, plane: &[u8], pixels: &Range<usize>) -> Result<ArrayRef> {
        let image = &self.plan.image;
        let samples = &plane[(pixels.start - self.rows.start * image.width) * image.sample_bytes()..]
            [..pixels.len() * image.sample_bytes()];
        let data = ArrayData::builder(image.sample_type.clone())
            .len(pixels.len())
            .add_buffer(Buffer::from_slice_ref(samples))
            .build()?;
        let array = make_array(data.clone());
        let mut nulls = None;
        for nodata in &image.nodata {
            let is_data = compare(Comparison::Ne, &Value::rows(array.clone()), &Value::scalar(nodata.clone()))?;
            nulls = NullBuffer::union(nulls.as_ref(), Some(&NullBuffer::new(is_data.values().clone())));
        }
        Ok(make_array(data.into_builder().nulls(nulls).build()?))
    }
}

/// Copies samples of `size` bytes that start `stride` bytes apart.
fn gather(from: &[u8], stride: usize, size: usize, into: &mut [u8]) {
    fn sized<const SIZE: usize>(from: &[u8], stride: usize, into: &mut [u8]) {
        for (sample, pixel) in into.as_chunks_mut::<SIZE>().0.iter_mut().zip(from.chunks(stride)) {
            sample.copy_from_slice(&pixel[..SIZE]);
        }
    }
    match size {
        _ if stride == size => into.copy_from_slice(&from[..into.len()]),
        1 => sized::<1>(from, stride, into),
        2 => sized::<2>(from, stride, into),
        4 => sized::<4>(from, stride, into),
        _ => sized::<8>(from, stride, into),
    }
}

impl Work for Stripe {
    fn step(&mut self) -> Result<Step> {
        if !self.chunks.is_empty() {
            self.decode_some()?;
            return Ok(Step::Continue);
        }
        let Plan { image, adapter, axes, bands, .. } = &*self.plan;
        let most = (BATCH_BYTES / (16 + bands.len() * image.sample_bytes())).clamp(1, BATCH_ROWS);
        let pixels = self.pixels.start..self.pixels.end.min(self.pixels.start + most);
        let coordinates = axes.iter().map(|axis| {
            Ok(Arc::new(Float64Array::from(image.axes[*axis].centres(pixels.clone(), image.width))) as ArrayRef)
        });
        let arrays =
            coordinates.chain(self.planes.iter().map(|plane| self.band(plane, &pixels))).collect::<Result<Vec<_>>>()?;
        self.pixels.start = pixels.end;
        Ok(Step::Rows(adapter.finish(&arrays, pixels.len())?))
    }

    fn held_bytes(&self) -> usize {
        self.plane_bytes() * self.plan.bands.len()
    }

    fn is_finished(&self) -> bool {
        self.pixels.is_empty()
    }
}
