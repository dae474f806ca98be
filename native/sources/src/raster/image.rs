//! The first image of a TIFF file, as chunks of samples. A chunk is a strip or a tile.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::{Error, Result, bail, invalid};
use parking_lot::Mutex;
use tiff::TiffError;
use tiff::decoder::{ChunkType, Limits};
use tiff::tags::Tag;

use super::grid::{Axis, axes};
use super::raw::{MAX_SIDE, RawBands, RawReader};
use crate::cell::{Column, Spelling};

pub type Decoder = tiff::decoder::Decoder<RawReader>;

/// A compressed chunk is decoded whole.
const MAX_CHUNK_BYTES: usize = 256 << 20;

pub struct Image {
    raw: RawBands,
    /// Each has parsed the directory, which is too slow to do for every stripe.
    idle_decoders: Mutex<Vec<Decoder>>,
    pub width: usize,
    pub height: usize,
    pub bands: usize,
    pub sample_type: DataType,
    bits: usize,
    /// Each band has its own chunks.
    pub is_planar: bool,
    pub chunk_width: usize,
    pub chunk_height: usize,
    /// Uncompressed strips may be as large as the image, so they are read a row at a time.
    /// These are their offsets and their height.
    plain_strips: Option<(Vec<u64>, usize)>,
    chunk_lengths: Vec<u64>,
    pub axes: [Axis; 2],
    /// The samples that stand for nil, each one value of the sample type.
    pub nodata: Vec<ArrayRef>,
    /// The stored bytes have their lowest bit first.
    is_reversed: bool,
}

impl Image {
    pub fn open(file: &File) -> Result<Self> {
        let raw = RawBands::of(file)?;
        let mut decoder = new_decoder(&raw)?;
        let mut list =
            |tag: Tag| Ok::<_, Error>(decoder.find_tag_unsigned_vec::<u64>(tag).map_err(explain)?.unwrap_or_default());
        let mut first = |tag: Tag| Ok::<_, Error>(list(tag)?.first().map_or(1, |value| *value as usize));
        let (bands, bits, is_planar) =
            (first(Tag::SamplesPerPixel)?, first(Tag::BitsPerSample)?, first(Tag::PlanarConfiguration)? == 2);
        let sample_type = sample_type(first(Tag::SampleFormat)?, bits)?;
        let (compression, predictor) = (first(Tag::Compression)?, first(Tag::Predictor)?);
        let is_reversed = first(Tag::FillOrder)? == 2;
        if ![1, 5, 8, 32773, 32946, 50000].contains(&compression) {
            bail!(
                "TIFF compression {compression} is not supported, only Deflate, LZW, PackBits and Zstandard; convert the file with gdal_translate -co COMPRESS=DEFLATE"
            );
        }
        let (offsets, chunk_lengths) =
            (list(Tag::StripOffsets)?, [list(Tag::StripByteCounts)?, list(Tag::TileByteCounts)?].concat());
        let ((_, height), (chunk_width, chunk_height)) =
            (decoder.dimensions().map_err(explain)?, decoder.chunk_dimensions());
        let is_strips = decoder.get_chunk_type() == ChunkType::Strip;
        let chunk_height = if is_strips { chunk_height.min(height) } else { chunk_height } as usize;
        let plain_strips = (is_strips && compression == 1 && predictor == 1).then_some((offsets, chunk_height));
        let nodata = decoder
            .find_tag(Tag::GdalNodata)
            .and_then(|value| value.map(|value| value.into_string()).transpose())
            .map_err(explain)?;
        let image = Self {
            width: raw.width,
            raw,
            height: height as usize,
            bands,
            bits,
            is_planar,
            chunk_width: chunk_width as usize,
            chunk_height: if plain_strips.is_some() { 1 } else { chunk_height },
            plain_strips,
            chunk_lengths,
            axes: axes(&mut decoder).map_err(explain)?,
            nodata: nodata.map_or(Ok(Vec::new()), |text| nodata_values(&text, &sample_type))?,
            is_reversed,
            sample_type,
            idle_decoders: Mutex::new(vec![decoder]),
        };
        if u64::from(height) > MAX_SIDE {
            bail!("the image's height is above the limit of {MAX_SIDE} pixels");
        }
        if (image.chunk_width * image.pixel_bytes()).saturating_mul(image.chunk_height) > MAX_CHUNK_BYTES {
            bail!(
                "a strip or tile is larger than the limit of {} MiB; convert the file with gdal_translate -co TILED=YES",
                MAX_CHUNK_BYTES >> 20
            );
        }
        Ok(image)
    }

    pub fn schema(&self) -> Schema {
        let bands = (1..=self.bands).map(|band| Field::new(format!("band{band}"), self.sample_type.clone(), true));
        Schema::new(
            ["x", "y"]
                .into_iter()
                .map(|name| Field::new(name, DataType::Float64, false))
                .chain(bands)
                .collect::<Vec<_>>(),
        )
    }

    pub fn sample_bytes(&self) -> usize {
        self.bits.div_ceil(8)
    }

    fn samples_per_pixel(&self) -> usize {
        if self.is_planar { 1 } else { self.bands }
    }

    /// The bytes of one pixel in a decoded chunk.
    pub fn pixel_bytes(&self) -> usize {
        self.samples_per_pixel() * self.sample_bytes()
    }

    /// Takes what [`Self::chunk`] needs. Give it back with [`Self::release`].
    pub fn acquire(&self) -> Result<Decoder> {
        let idle = self.idle_decoders.lock().pop();
        idle.map_or_else(|| new_decoder(&self.raw), Ok)
    }

    pub fn release(&self, decoder: Decoder) {
        self.idle_decoders.lock().push(decoder);
    }

    /// Decodes the chunk whose top left pixel is at `column` and `row` into rows of native-endian
    /// samples, each `chunk_width` pixels wide. Gives false for a chunk that a sparse file leaves out.
    pub fn chunk(
        &self,
        decoder: &mut Decoder,
        plane: usize,
        column: usize,
        row: usize,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let stored_height = self.plain_strips.as_ref().map_or(self.chunk_height, |(_, height)| *height);
        let (across, down) = (self.width.div_ceil(self.chunk_width), self.height.div_ceil(stored_height));
        let index = (plane * down + row / stored_height) * across + column / self.chunk_width;
        if self.chunk_lengths[index] == 0 {
            return Ok(false);
        }
        // The decoder has read the directory, whose bytes are never reversed.
        decoder.inner().is_reversed = self.is_reversed;
        let row_samples = self.chunk_width * self.samples_per_pixel();
        let row_bytes = (row_samples * self.bits).div_ceil(8);
        if let Some((offsets, _)) = &self.plain_strips {
            let within = (row % stored_height * row_bytes) as u64;
            if within + row_bytes as u64 > self.chunk_lengths[index] {
                bail!("the TIFF file is damaged: strip {index} is shorter than its rows");
            }
            out.resize(row_bytes, 0);
            decoder.goto_offset_u64(offsets[index].saturating_add(within))?;
            std::io::Read::read_exact(decoder.inner(), out).map_err(|error| explain(error.into()))?;
            if self.raw.is_big_endian != cfg!(target_endian = "big") {
                out.chunks_mut(self.sample_bytes()).for_each(<[u8]>::reverse);
            }
        } else {
            out.resize(row_bytes * decoder.chunk_data_dimensions(index as u32).1 as usize, 0);
            decoder.read_chunk_bytes(index as u32, out).map_err(explain)?;
        }
        if self.bits < 8 {
            let sample = |row: &[u8], bit: usize| {
                let pair = u16::from_be_bytes([row[bit / 8], row.get(bit / 8 + 1).copied().unwrap_or(0)]);
                ((pair << (bit % 8)) >> (16 - self.bits)) as u8
            };
            *out = out
                .chunks(row_bytes)
                .flat_map(|row| (0..row_samples).map(move |index| sample(row, index * self.bits)))
                .collect();
        }
        Ok(true)
    }
}

fn new_decoder(raw: &RawBands) -> Result<Decoder> {
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = 2 * MAX_CHUNK_BYTES;
    Ok(Decoder::new(raw.reader()).map_err(explain)?.with_limits(limits))
}

fn sample_type(format: usize, bits: usize) -> Result<DataType> {
    use DataType::*;
    Ok(match (format, bits) {
        (1, 1..=8) => UInt8,
        (1, 16) => UInt16,
        (1, 32) => UInt32,
        (1, 64) => UInt64,
        (2, 8) => Int8,
        (2, 16) => Int16,
        (2, 32) => Int32,
        (2, 64) => Int64,
        (3, 16) => Float16,
        (3, 32) => Float32,
        (3, 64) => Float64,
        _ => bail!(
            "samples of {bits} bits in TIFF sample format {format} are not supported; convert the file with gdal_translate -ot Float64"
        ),
    })
}

/// None for a value that no sample can have.
fn nodata_values(text: &str, sample_type: &DataType) -> Result<Vec<ArrayRef>> {
    /// Programs print the largest floats with as few as two digits. A value this close may mean one, or itself.
    const NEAR_LARGEST: f64 = 1e-3;
    let text = match text.trim_matches(['\0', ' ']).replace(',', ".") {
        // As Windows prints them.
        text if text.contains("#QNAN") || text.contains("#IND") => "NaN".to_owned(),
        text => text.replace("1.#INF", "inf"),
    };
    let mut texts = vec![text.clone()];
    if let Some(value) = text.parse::<f64>().ok().filter(|_| sample_type.is_floating()) {
        let near =
            [f64::from(f32::MAX), f64::MAX].into_iter().filter(|most| (value.abs() / most - 1.0).abs() < NEAR_LARGEST);
        texts = near.map(|most| most.copysign(value)).chain([value]).map(|value| format!("{value:?}")).collect();
    }
    let spelling = Spelling::default();
    let value = |text: &String| {
        let mut column = Column::new(sample_type, &spelling, false)?;
        column.push(text).then(|| column.finish()).transpose()
    };
    texts.iter().filter_map(|text| value(text).transpose()).collect()
}

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) => {
            error.downcast::<Error>().unwrap_or_else(|error| invalid!("the TIFF file is truncated or damaged: {error}"))
        }
        TiffError::UnsupportedError(error) => {
            invalid!("this kind of TIFF file is not supported: {error}")
        }
        other => invalid!("the TIFF file is damaged: {other}"),
    }
}
