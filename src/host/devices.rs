//! Describes each GPU as NVIDIA's `deviceQuery` sample does. That sample is not part of the toolkit, so dbgprof asks
//! the driver the same questions, in a separate process.

use crate::cuda::device_attributes::{PROPERTIES, format_values};
use crate::linux::cuda_driver::{CudaDeviceAttribute, CudaDriver, CudaDriverError};

/// The hidden subcommand that prints the result of [`describe_devices`].
pub const DEVICES_COMMAND: &str = "query-devices";

/// Returns one `name: value` line for each property.
pub fn describe_devices() -> Result<String, CudaDriverError> {
    let driver = CudaDriver::open()?;
    let version = driver.version()?;
    let mut lines = vec![format!("CUDA version of the driver: {}.{}", version / 1000, version % 1000 / 10)];
    for (index, device) in driver.devices()?.into_iter().enumerate() {
        lines.push(format!("GPU {index}: {}", driver.name(device)?));
        lines.push(format!("GPU {index} global memory (MiB): {}", driver.memory_bytes(device)? >> 20));
        for (name, attributes, format) in &PROPERTIES {
            let values: Result<Vec<_>, _> =
                attributes.iter().map(|&number| driver.attribute(device, CudaDeviceAttribute(number))).collect();
            lines.push(format!(
                "GPU {index} {name}: {}",
                values.map_or("unknown".into(), |values| format_values(&values, format))
            ));
        }
    }
    Ok(lines.join("\n"))
}
