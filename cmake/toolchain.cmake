# Finds CUDA and MPI, and sets the flags that the same-bytes promise rests on.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

set(with_cuda ${SHARDWORK_CUDA})
if(SHARDWORK_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(with_cuda ${CMAKE_CUDA_COMPILER})
endif()
if(with_cuda)
  # This machine's GPUs. With none to ask, Hopper, and PTX from which the driver serves every GPU since Turing.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi -L OUTPUT_VARIABLE gpus ERROR_QUIET)
    if(gpus MATCHES "^GPU 0")
      set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
    else()
      set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "")
    endif()
  endif()
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which is the first to know this flag
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  find_package(CUDAToolkit REQUIRED)
endif()

# Only its header is needed: the library is loaded at run time, if it is there.
set(with_nccl OFF)
if(with_cuda)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
  if(NCCL_INCLUDE_DIR)
    set(with_nccl ON)
  endif()
endif()

set(with_mpi OFF)
if(SHARDWORK_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  if(SHARDWORK_MPI STREQUAL "AUTO")
    find_package(MPI QUIET COMPONENTS CXX)
  else()
    find_package(MPI REQUIRED COMPONENTS CXX)
  endif()
  set(with_mpi ${MPI_CXX_FOUND})
endif()
message(STATUS "Shardwork: CUDA ${with_cuda}, NCCL ${with_nccl}, MPI ${with_mpi}")

# No contraction on either compiler. Traps are off so that comparisons vectorise; no value changes by it.
# Grid buffers are written and read as several types. OpenMP's simd hints need no library.
set(host_flags -ffp-contract=off -fno-trapping-math -fno-math-errno -fno-strict-aliasing -fopenmp-simd -Wall -Wextra)
list(JOIN host_flags "," forwarded_flags)
add_library(shardwork_flags INTERFACE)
target_compile_options(shardwork_flags INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-Xcompiler=${forwarded_flags}>")
target_link_libraries(shardwork_flags INTERFACE Threads::Threads)
