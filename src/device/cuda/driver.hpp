// The few calls of the driver that the runtime lacks. They are looked up, so that the library loads with no
// driver.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace shardwork {

struct Driver {
  template <class Function>
  static Function* find(const char* name) {
    constexpr int cuda_12_5 = 12050;
    void* address = nullptr;
    cudaGetDriverEntryPointByVersion(name, &address, cuda_12_5, cudaEnableDefault);
    return reinterpret_cast<Function*>(address);
  }

  CUresult (*get_context)(CUcontext*) = find<CUresult(CUcontext*)>("cuCtxGetCurrent");
  CUresult (*set_context)(CUcontext) = find<CUresult(CUcontext)>("cuCtxSetCurrent");
  /// Records the work of all streams.
  CUresult (*record_context)(CUcontext, CUevent) = find<CUresult(CUcontext, CUevent)>("cuCtxRecordEvent");

  static const Driver& loaded() {
    static const Driver driver;
    return driver;
  }
};

}  // namespace shardwork
