#include "providers/opencl/device/api.h"

#include <tenon/types.hpp>

namespace tenon::opencl {

void Check(cl_int status, std::string_view doing) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_INVALID_BUFFER_SIZE:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      Fail(TENON_OUT_OF_MEMORY, "cannot ", doing, ": the device is out of memory");
    case CL_OUT_OF_HOST_MEMORY:
      Fail(TENON_OUT_OF_MEMORY, "cannot ", doing, ": the driver is out of memory");
    case CL_OUT_OF_RESOURCES:
      Fail(TENON_PROVIDER_ERROR, "cannot ", doing,
           ": the device is out of resources or has failed");
    case CL_DEVICE_NOT_AVAILABLE:
      Fail(TENON_PROVIDER_ERROR, "cannot ", doing, ": the device is not available");
    case CL_COMPILER_NOT_AVAILABLE:
      Fail(TENON_PROVIDER_ERROR, "cannot ", doing, ": the driver has no compiler");
    default:
      Fail(TENON_PROVIDER_ERROR, "cannot ", doing, ": OpenCL error ", status);
  }
}

}  // namespace tenon::opencl
