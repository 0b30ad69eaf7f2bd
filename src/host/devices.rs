//! What NVIDIA's `deviceQuery` sample tells of each GPU. The sample is not part of the toolkit, so dbgprof asks the
//! driver the same questions, in a process of its own.

use crate::sys::cuda_driver::{Attribute, Driver, DriverError};

/// The hidden subcommand.
pub const DEVICES_COMMAND: &str = "query-devices";

enum Shown {
    /// The values with this between them.
    Joined(&'static str),
    YesOrNo,
    ComputeMode,
}

const NUMBER: Shown = Shown::Joined("");

/// The numbers are those of `CUdevice_attribute` in cuda.h.
const PROPERTIES: [(&str, &[i32], Shown); 28] = [
    ("compute capability", &[75, 76], Shown::Joined(".")),
    ("multiprocessors", &[16], NUMBER),
    ("clock rate (kHz)", &[13], NUMBER),
    ("memory clock rate (kHz)", &[36], NUMBER),
    ("memory bus width (bits)", &[37], NUMBER),
    ("L2 cache (bytes)", &[38], NUMBER),
    ("constant memory (bytes)", &[9], NUMBER),
    ("shared memory per block (bytes)", &[8], NUMBER),
    ("shared memory per multiprocessor (bytes)", &[81], NUMBER),
    ("registers per block", &[12], NUMBER),
    ("warp size", &[10], NUMBER),
    ("threads per multiprocessor", &[39], NUMBER),
    ("threads per block", &[1], NUMBER),
    ("largest block", &[2, 3, 4], Shown::Joined(" x ")),
    ("largest grid", &[5, 6, 7], Shown::Joined(" x ")),
    ("copy engines", &[40], NUMBER),
    ("concurrent kernels", &[31], Shown::YesOrNo),
    ("run time limit on kernels", &[17], Shown::YesOrNo),
    ("integrated", &[18], Shown::YesOrNo),
    ("maps page-locked host memory", &[19], Shown::YesOrNo),
    ("ECC", &[32], Shown::YesOrNo),
    ("unified addressing", &[41], Shown::YesOrNo),
    ("managed memory", &[83], Shown::YesOrNo),
    ("concurrent managed access", &[89], Shown::YesOrNo),
    ("compute preemption", &[90], Shown::YesOrNo),
    ("cooperative launch", &[95], Shown::YesOrNo),
    ("PCI domain / bus / device", &[50, 33, 34], Shown::Joined(" / ")),
    ("compute mode", &[20], Shown::ComputeMode),
];

/// As `name: value` lines.
pub fn describe_devices() -> Result<String, DriverError> {
    let driver = Driver::open()?;
    let version = driver.version()?;
    let mut lines = vec![format!("CUDA version of the driver: {}.{}", version / 1000, version % 1000 / 10)];
    for (index, device) in driver.devices()?.into_iter().enumerate() {
        lines.push(format!("GPU {index}: {}", driver.name(device)?));
        lines.push(format!("GPU {index} global memory (MiB): {}", driver.memory_bytes(device)? >> 20));
        for (name, attributes, shown) in &PROPERTIES {
            let values: Result<Vec<_>, _> =
                attributes.iter().map(|&number| driver.attribute(device, Attribute(number))).collect();
            lines.push(format!(
                "GPU {index} {name}: {}",
                values.map_or("unknown".into(), |values| show(&values, shown))
            ));
        }
    }
    Ok(lines.join("\n"))
}

fn show(values: &[i32], shown: &Shown) -> String {
    match (shown, values) {
        (Shown::Joined(between), _) => values.iter().map(ToString::to_string).collect::<Vec<_>>().join(between),
        (Shown::YesOrNo, [0]) => "no".into(),
        (Shown::YesOrNo, _) => "yes".into(),
        (Shown::ComputeMode, [0]) => "default".into(),
        (Shown::ComputeMode, [2]) => "prohibited".into(),
        (Shown::ComputeMode, _) => "exclusive".into(),
    }
}
