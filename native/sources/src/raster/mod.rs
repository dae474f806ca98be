//! TIFF and GeoTIFF, with one row for each pixel in raster order.

mod grid;
mod image;
mod raw;
mod stripe;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, SchemaRef};
use ex_arrow_scan::format::{Adapter, BATCH_ROWS, FileScan, Format, Request};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::batch_of;
use ex_arrow_scan::work::{Step, Work};
use ex_arrow_scan::{Result, bail};
use image::Image;
use stripe::{Plan, Stripe};

/// Raster order needs a whole row of tiles at once.
const MAX_STRIPE_BYTES: usize = 1 << 30;

pub struct Tiff;

impl Format for Tiff {
    fn name(&self) -> &'static str {
        "tiff"
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        Ok(Arc::new(Image::open(file)?.schema()))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let image = Image::open(&scan.file)?;
        let adapter = Adapter::new(&scan, &image.schema())?;
        let (axes, bands): (Vec<usize>, Vec<usize>) = adapter.file_columns().into_iter().partition(|index| *index < 2);
        let bands: Vec<usize> = bands.into_iter().map(|index| index - 2).collect();
        let row_bytes = image.width * bands.len() * image.sample_bytes();
        if row_bytes.saturating_mul(image.chunk_height.min(image.height)) > MAX_STRIPE_BYTES {
            bail!(
                "one row of tiles is larger than the limit of {} MiB; read fewer bands with :columns, or use smaller tiles",
                MAX_STRIPE_BYTES >> 20
            );
        }
        let [x, _] = image.axes;
        let mut chunk_columns = Vec::new();
        for start in (0..image.width).step_by(image.chunk_width) {
            let columns = start..image.width.min(start + image.chunk_width);
            if x.per_row != 0.0 || may_match(&scan.request, "x", columns, &|column| x.centre(column, 0))? {
                chunk_columns.push(start);
            }
        }
        let stripe_rows = (2 * BATCH_ROWS / image.width)
            .min((4 << 20) / row_bytes.max(1))
            .max(1)
            .next_multiple_of(image.chunk_height);
        let rows = 0..if chunk_columns.is_empty() { 0 } else { image.height };
        Ok(Box::new(Stripes { plan: Arc::new(Plan { image, adapter, axes, bands, chunk_columns }), rows, stripe_rows }))
    }
}

/// False when a term of the filter on the coordinate `name` alone drops all of these columns or rows.
/// Their samples are then not decoded, which a term that can fail must not see.
fn may_match(request: &Request, name: &str, places: Range<usize>, centre: &dyn Fn(usize) -> f64) -> Result<bool> {
    for conjunct in request.conjuncts.iter().take_while(|conjunct| !conjunct.fallible) {
        if matches!(&conjunct.schema.fields()[..], [only] if only.name() == name && *only.data_type() == DataType::Float64)
        {
            let centres: ArrayRef = Arc::new(Float64Array::from_iter_values(places.clone().map(centre)));
            if conjunct.expr.matches(&batch_of(conjunct.schema.clone(), vec![centres], places.len())?)?.count_set_bits()
                == 0
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

struct Stripes {
    plan: Arc<Plan>,
    rows: Range<usize>,
    stripe_rows: usize,
}

impl Work for Stripes {
    fn step(&mut self) -> Result<Step> {
        let rows = self.rows.start..self.rows.end.min(self.rows.start + self.stripe_rows);
        self.rows.start = rows.end;
        let [_, y] = self.plan.image.axes;
        let is_needed = !rows.is_empty()
            && (y.per_column != 0.0
                || may_match(&self.plan.adapter.request, "y", rows.clone(), &|row| y.centre(0, row))?);
        Ok(if is_needed { Step::Fork(Box::new(Stripe::new(self.plan.clone(), rows))) } else { Step::Continue })
    }

    fn is_finished(&self) -> bool {
        self.rows.is_empty()
    }
}
