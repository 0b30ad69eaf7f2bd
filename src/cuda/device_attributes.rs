//! The properties of a GPU that NVIDIA's `deviceQuery` sample prints.

/// How the values of a property are printed.
pub enum ValueFormat {
    /// The values are printed with this text between them.
    Joined(&'static str),
    YesOrNo,
    ComputeMode,
}

const NUMBER: ValueFormat = ValueFormat::Joined("");

/// Each has its name and the attributes that make it up. The numbers are those of `CUdevice_attribute` in cuda.h.
pub const PROPERTIES: [(&str, &[i32], ValueFormat); 28] = [
    ("compute capability", &[75, 76], ValueFormat::Joined(".")),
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
    ("largest block", &[2, 3, 4], ValueFormat::Joined(" x ")),
    ("largest grid", &[5, 6, 7], ValueFormat::Joined(" x ")),
    ("copy engines", &[40], NUMBER),
    ("concurrent kernels", &[31], ValueFormat::YesOrNo),
    ("run time limit on kernels", &[17], ValueFormat::YesOrNo),
    ("integrated", &[18], ValueFormat::YesOrNo),
    ("maps page-locked host memory", &[19], ValueFormat::YesOrNo),
    ("ECC", &[32], ValueFormat::YesOrNo),
    ("unified addressing", &[41], ValueFormat::YesOrNo),
    ("managed memory", &[83], ValueFormat::YesOrNo),
    ("concurrent managed access", &[89], ValueFormat::YesOrNo),
    ("compute preemption", &[90], ValueFormat::YesOrNo),
    ("cooperative launch", &[95], ValueFormat::YesOrNo),
    ("PCI domain / bus / device", &[50, 33, 34], ValueFormat::Joined(" / ")),
    ("compute mode", &[20], ValueFormat::ComputeMode),
];

pub fn format_values(values: &[i32], format: &ValueFormat) -> String {
    match (format, values) {
        (ValueFormat::Joined(between), _) => values.iter().map(ToString::to_string).collect::<Vec<_>>().join(between),
        (ValueFormat::YesOrNo, [0]) => "no".into(),
        (ValueFormat::YesOrNo, _) => "yes".into(),
        (ValueFormat::ComputeMode, [0]) => "default".into(),
        (ValueFormat::ComputeMode, [2]) => "prohibited".into(),
        (ValueFormat::ComputeMode, _) => "exclusive".into(),
    }
}

/// Whether the line with this name in a list of the devices gives the driver's version or a GPU's name.
pub fn is_heading_of_devices(name: &str) -> bool {
    name.starts_with("CUDA version") || name.strip_prefix("GPU ").is_some_and(|index| index.parse::<u32>().is_ok())
}
