//! DataFusion's hash join, over a build side that is known to fit in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion_common::{JoinType, NullEquality};
use datafusion_execution::config::SessionConfig;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExprRef;
use datafusion_physical_expr::expressions::col;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use ex_arrow_scan::Result;
use ex_arrow_scan::types::batch_of;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::context::Reservation;
use super::flow::{Batches, Flow};
use crate::plan::JoinKeys;

/// Its memory pool has no bound: the caller has reserved what the join takes.
static TASK: Lazy<Arc<TaskContext>> =
    Lazy::new(|| Arc::new(TaskContext::default().with_session_config(SessionConfig::new().with_batch_size(16 << 10))));

/// The streams are polled on threads that may block, so they can be plain iterators.
struct Part(SchemaRef, Mutex<Option<Batches>>);

impl std::fmt::Debug for Part {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Part")
    }
}

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.1.lock().take().into_iter().flatten().map(|batch| batch.map_err(Into::into));
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), futures::stream::iter(batches)))
    }
}

fn source(schema: &SchemaRef, parts: Vec<Batches>) -> Result<Arc<dyn ExecutionPlan>> {
    let parts = parts
        .into_iter()
        .map(|part| Arc::new(Part(schema.clone(), Mutex::new(Some(part)))) as Arc<dyn PartitionStream>);
    Ok(Arc::new(StreamingTableExec::try_new(schema.clone(), parts.collect(), None, [], false, None)?))
}

pub struct Build {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    pub reservation: Reservation,
}

/// The build side is the left one of `kind` and `keys`. The result has the columns of `output`.
pub fn hash_join(build: Build, probe: Flow, kind: JoinType, keys: &JoinKeys, output: &SchemaRef) -> Result<Flow> {
    let (context, probe_schema, reservation) =
        (probe.context.clone(), probe.schema.clone(), Arc::new(build.reservation));
    let pair = |(left, right): (&String, &String)| Ok((col(left, &build.schema)?, col(right, &probe_schema)?));
    let on: Vec<(PhysicalExprRef, PhysicalExprRef)> =
        keys.left.iter().zip(&keys.right).map(pair).collect::<Result<_>>()?;
    let joined = match kind {
        JoinType::LeftSemi | JoinType::LeftAnti => build.schema.as_ref().clone(),
        JoinType::RightSemi | JoinType::RightAnti => probe_schema.as_ref().clone(),
        _ => Schema::new([build.schema.fields().to_vec(), probe_schema.fields().to_vec()].concat()),
    };
    let projection = output.fields().iter().map(|field| joined.index_of(field.name())).collect::<Result<_, _>>()?;
    let (is_small, parts) = (probe.is_small, probe.shared());
    let (count, nils) =
        (parts.len(), if keys.nils_equal { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing });
    let build_side = source(&build.schema, vec![Box::new(build.batches.into_iter().map(Ok))])?;
    let join = HashJoinExec::try_new(
        build_side,
        source(&probe_schema, parts)?,
        on,
        None,
        &kind,
        Some(projection),
        PartitionMode::CollectLeft,
        nils,
        false,
    )?;
    let part = |index: usize| {
        let (output, reservation) = (output.clone(), reservation.clone());
        let batches = ex_arrow_scan::node::pool::wait_on(join.execute(index, TASK.clone())?).map(move |batch| {
            let (batch, _held) = (batch?, &reservation);
            batch_of(output.clone(), batch.columns().to_vec(), batch.num_rows())
        });
        Ok(Box::new(batches) as Batches)
    };
    let mut flow = Flow::of_parts(output.clone(), (0..count).map(part).collect::<Result<_>>()?, &context);
    flow.is_small = is_small;
    Ok(flow)
}
