//! Calls the few functions of the CUDA driver that describe a GPU. None of them creates a CUDA context.

use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint};

#[derive(Debug, thiserror::Error)]
pub enum CudaDriverError {
    #[error(transparent)]
    Missing(#[from] libloading::Error),
    #[error("{0} failed with CUDA error {1}")]
    Failed(&'static str, c_int),
}

#[derive(Clone, Copy)]
pub struct CudaDevice(c_int);

/// A value of `CUdevice_attribute`.
#[derive(Clone, Copy)]
pub struct CudaDeviceAttribute(pub c_int);

pub struct CudaDriver(Library);

/// Calls a function of the driver with arguments of the given types.
macro_rules! call {
    ($driver:expr, $name:literal($($value:expr => $kind:ty),*)) => {{
        // SAFETY: the types are those that cuda.h declares, and each pointer is to a local of the size that the
        // function asks for.
        let status = unsafe { $driver.0.get::<unsafe extern "C" fn($($kind),*) -> c_int>($name.as_bytes())?($($value),*) };
        if status != 0 {
            return Err(CudaDriverError::Failed($name, status));
        }
    }};
}

impl CudaDriver {
    /// Loads libcuda and initialises it. A faulty driver can hang or crash its caller, so call this only in a process
    /// that dbgprof can abandon.
    pub fn open() -> Result<Self, CudaDriverError> {
        // SAFETY: libcuda is made to be loaded at run time; every CUDA program does so.
        let driver = Self(unsafe { Library::new(crate::cuda::libraries::DRIVER_FILE) }?);
        call!(driver, "cuInit"(0 => c_uint));
        Ok(driver)
    }

    /// Returns the newest CUDA version that the driver supports, such as 13000 for 13.0.
    pub fn version(&self) -> Result<c_int, CudaDriverError> {
        let mut version = 0;
        call!(self, "cuDriverGetVersion"(&raw mut version => *mut c_int));
        Ok(version)
    }

    pub fn devices(&self) -> Result<Vec<CudaDevice>, CudaDriverError> {
        let mut count = 0;
        call!(self, "cuDeviceGetCount"(&raw mut count => *mut c_int));
        let device = |ordinal| {
            let mut device = 0;
            call!(self, "cuDeviceGet"(&raw mut device => *mut c_int, ordinal => c_int));
            Ok(CudaDevice(device))
        };
        (0..count).map(device).collect()
    }

    pub fn name(&self, device: CudaDevice) -> Result<String, CudaDriverError> {
        let mut name = [0u8; 256];
        call!(self, "cuDeviceGetName"(name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, device.0 => c_int));
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    pub fn memory_bytes(&self, device: CudaDevice) -> Result<usize, CudaDriverError> {
        let mut bytes = 0;
        call!(self, "cuDeviceTotalMem_v2"(&raw mut bytes => *mut usize, device.0 => c_int));
        Ok(bytes)
    }

    pub fn attribute(&self, device: CudaDevice, attribute: CudaDeviceAttribute) -> Result<c_int, CudaDriverError> {
        let mut value = 0;
        call!(self, "cuDeviceGetAttribute"(&raw mut value => *mut c_int, attribute.0 => c_int, device.0 => c_int));
        Ok(value)
    }
}
