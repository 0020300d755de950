//! The native part of the Python package: it converts values, and `argwall` decides.
//!
//! `python/argwall` wraps these classes, and `_native.pyi` there gives their types.

mod approval;
mod caller;
mod copied;
mod counters;
mod decode;
mod direct;
mod encode;
mod errors;
mod events;
mod gate;
mod guard;
mod input;
mod left_out;
mod likeness;
mod long_text;
mod permit;
mod records;
mod schema;
mod server;
mod snapshot;
mod thrown;
mod tree;
mod verdict;
mod waiting;

use pyo3::prelude::*;

// The walks in `copied`, `encode` and `tree` borrow the items of containers, which is sound only under the GIL.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("APPROVAL_SECONDS", argwall::APPROVAL_TIME.as_secs_f64())?;
    module.add("TOOL_LOOKUP_SECONDS", argwall::server::TOOL_LOOKUP_TIME.as_secs_f64())?;
    module.add("TASK_METHODS", argwall::server::Tasks::METHODS)?;
    module.add_class::<approval::Question>()?;
    module.add_class::<approval::Round>()?;
    module.add_class::<caller::Caller>()?;
    module.add_class::<guard::GuardBase>()?;
    guard::install_direct_methods(module.py())?;
    module.add_class::<likeness::Likeness>()?;
    module.add_class::<gate::Gate>()?;
    module.add_class::<permit::Permit>()?;
    module.add_class::<permit::Reply>()?;
    module.add_class::<schema::Schema>()?;
    module.add_class::<server::Pager>()?;
    module.add_class::<server::Server>()?;
    module.add_class::<snapshot::Snapshot>()?;
    module.add_class::<server::PolicyWatch>()?;
    module.add_class::<thrown::Thrown>()?;
    module.add_class::<verdict::Verdict>()?;
    module.add_class::<waiting::Waiting>()?;
    module.add_function(wrap_pyfunction!(errors::setup_mistake, module)?)?;
    module.add_function(wrap_pyfunction!(permit::error_result, module)?)?;
    module.add_function(wrap_pyfunction!(server::can_read_task, module)?)?;
    module.add_function(wrap_pyfunction!(waiting::check_converted, module)?)?;
    module.add_function(wrap_pyfunction!(waiting::record_of_result, module)?)?;
    module.add_function(wrap_pyfunction!(input::dumps, module)?)
}
