//! The properties of a GPU that NVIDIA's `deviceQuery` sample prints.

/// How the values of a property are printed.
pub enum DeviceAttributeFormat {
    /// The values are printed with this text between them.
    Joined(&'static str),
    YesOrNo,
    ComputeMode,
}

pub const WATCHDOG: &str = "run time limit on kernels";

const NUMBER: DeviceAttributeFormat = DeviceAttributeFormat::Joined("");

/// Each has its name and the attributes that make it up. The numbers are those of `CUdevice_attribute` in cuda.h.
pub const PROPERTIES: [(&str, &[i32], DeviceAttributeFormat); 28] = [
    ("compute capability", &[75, 76], DeviceAttributeFormat::Joined(".")),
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
    ("largest block", &[2, 3, 4], DeviceAttributeFormat::Joined(" x ")),
    ("largest grid", &[5, 6, 7], DeviceAttributeFormat::Joined(" x ")),
    ("copy engines", &[40], NUMBER),
    ("concurrent kernels", &[31], DeviceAttributeFormat::YesOrNo),
    (WATCHDOG, &[17], DeviceAttributeFormat::YesOrNo),
    ("integrated", &[18], DeviceAttributeFormat::YesOrNo),
    ("maps page-locked host memory", &[19], DeviceAttributeFormat::YesOrNo),
    ("ECC", &[32], DeviceAttributeFormat::YesOrNo),
    ("unified addressing", &[41], DeviceAttributeFormat::YesOrNo),
    ("managed memory", &[83], DeviceAttributeFormat::YesOrNo),
    ("concurrent managed access", &[89], DeviceAttributeFormat::YesOrNo),
    ("compute preemption", &[90], DeviceAttributeFormat::YesOrNo),
    ("cooperative launch", &[95], DeviceAttributeFormat::YesOrNo),
    ("PCI domain / bus / device", &[50, 33, 34], DeviceAttributeFormat::Joined(" / ")),
    ("compute mode", &[20], DeviceAttributeFormat::ComputeMode),
];

pub fn format_values(values: &[i32], format: &DeviceAttributeFormat) -> String {
    match (format, values) {
        (DeviceAttributeFormat::Joined(between), _) => {
            values.iter().map(ToString::to_string).collect::<Vec<_>>().join(between)
        }
        (DeviceAttributeFormat::YesOrNo, [0]) => "no".into(),
        (DeviceAttributeFormat::YesOrNo, _) => "yes".into(),
        (DeviceAttributeFormat::ComputeMode, [0]) => "default".into(),
        (DeviceAttributeFormat::ComputeMode, [2]) => "prohibited".into(),
        (DeviceAttributeFormat::ComputeMode, _) => "exclusive".into(),
    }
}

/// Whether the line with this name in a list of the devices gives the driver's version or a GPU's name.
pub fn is_heading_of_devices(name: &str) -> bool {
    name.starts_with("CUDA version") || name.strip_prefix("GPU ").is_some_and(|index| index.parse::<u32>().is_ok())
}
