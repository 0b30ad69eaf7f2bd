// Compiles only if the tracer's copy of CUPTI's numbers and offsets agrees with a toolkit's own headers.
#include "../../src/gpu/tracer/cupti_abi.h"
#include <cupti.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_OFFSET(ours, field, theirs, their_field) SAME(offsetof(struct ours, field), offsetof(theirs, their_field))
#define COUNTER(name) CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##name

SAME(STATUS_OTHER_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE);
SAME(DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(ALLOCATE_MANAGED, CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged);
SAME(STATUS_NO_MORE_RECORDS, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME(CREATE_POOL, CUPTI_DRIVER_TRACE_CBID_cuMemPoolCreate);
SAME_OFFSET(driver_call, arguments, CUpti_CallbackData, functionParams);
SAME_OFFSET(create_pool_arguments, properties, cuMemPoolCreate_params, poolProps);
SAME(0, offsetof(CUmemPoolProps, allocType));
#if CUDA_VERSION >= 13000
SAME(GET_DEFAULT_POOL, CUPTI_DRIVER_TRACE_CBID_cuMemGetDefaultMemPool);
SAME(GET_POOL, CUPTI_DRIVER_TRACE_CBID_cuMemGetMemPool);
SAME(ALLOCATION_IS_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
SAME_OFFSET(get_pool_arguments, type, cuMemGetDefaultMemPool_params, type);
SAME_OFFSET(get_pool_arguments, type, cuMemGetMemPool_params, type);
#endif
SAME(MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_LOADED);
SAME(SCOPE_ALL_DEVICES, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
SAME(RECORD_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(RECORD_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(RECORD_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(RECORD_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(RECORD_UNIFIED_MEMORY, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
SAME(BYTES_TO_GPU, COUNTER(BYTES_TRANSFER_HTOD));
SAME(BYTES_TO_HOST, COUNTER(BYTES_TRANSFER_DTOH));
SAME(BYTES_BETWEEN_GPUS, COUNTER(BYTES_TRANSFER_DTOD));
SAME(CPU_FAULT, COUNTER(CPU_PAGE_FAULT_COUNT));
SAME(GPU_FAULT, COUNTER(GPU_PAGE_FAULT));
SAME(THRASHING, COUNTER(THRASHING));

SAME_OFFSET(kernel_record, end, CUpti_ActivityKernel8, end);
SAME_OFFSET(kernel_record, static_shared_bytes, CUpti_ActivityKernel8, staticSharedMemory);
SAME_OFFSET(kernel_record, grid, CUpti_ActivityKernel8, gridId);
SAME_OFFSET(kernel_record, name, CUpti_ActivityKernel8, name);
SAME_OFFSET(kernel_record, graph_node, CUpti_ActivityKernel8, graphNodeId);
SAME_OFFSET(copy_record, end, CUpti_ActivityMemcpy5, end);
SAME_OFFSET(copy_record, end, CUpti_ActivityMemset4, end);
SAME_OFFSET(copy_record, end, CUpti_ActivityMemcpyPtoP4, end);
SAME_OFFSET(unified_memory_record, end, CUpti_ActivityUnifiedMemoryCounter2, end);
SAME_OFFSET(counter_setting, is_enabled, CUpti_ActivityUnifiedMemoryCounterConfig, enable);
SAME_OFFSET(loaded_module, cubin, CUpti_ModuleResourceData, pCubin);
SAME_OFFSET(resource_event, module, CUpti_ResourceData, resourceDescriptor);
