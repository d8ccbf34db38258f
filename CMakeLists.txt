cmake_minimum_required(VERSION 3.25)
project(shardwork VERSION 0.1.0 LANGUAGES CXX)

set(SHARDWORK_CUDA AUTO CACHE STRING "Compile the CUDA kernels: ON, OFF, or AUTO for where nvcc is found")
set(SHARDWORK_MPI AUTO CACHE STRING "Build MPI support: ON, OFF, or AUTO for where MPI is found")
option(SHARDWORK_TESTS "Build the tests and the examples" OFF)
option(SHARDWORK_BENCHMARKS "Build the GPU benchmarks" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/toolchain.cmake)

# nvcc compiles these for the GPU and the CPU where there is one; else the C++ compiler does.
set(portable_sources
    src/device/digest.cpp
    src/device/pack.cpp
    src/flow/forcing/forcing.cpp
    src/flow/grid/ghosts.cpp
    src/flow/grid/halos.cpp
    src/flow/grid/inspect.cpp
    src/flow/grid/paint.cpp
    src/flow/grid/start.cpp
    src/flow/grid/units.cpp
    src/flow/records/gauges.cpp
    src/flow/stepping/clock.cpp
    src/graph/bfs.cpp
    src/graph/blocks.cpp
    src/graph/components.cpp
    src/graph/csr.cpp
    src/graph/edges.cpp
    src/graph/epochs.cpp
    src/graph/id_table.cpp
    src/graph/merge.cpp
    src/graph/numbering.cpp
    src/graph/pagerank.cpp
    src/graph/passes.cpp
    src/graph/rendezvous.cpp
    src/graph/rmat.cpp
    src/graph/rows.cpp
    src/graph/spilled_numbering.cpp
    src/graph/translate.cpp
    src/knn/bulk.cpp
    src/knn/cells.cpp
    src/knn/chosen_rows.cpp
    src/knn/descent.cpp
    src/knn/load.cpp
    src/knn/means.cpp
    src/knn/output.cpp
    src/knn/sample.cpp
    src/knn/search.cpp
    src/knn/shortlist.cpp
    src/knn/stragglers.cpp
    src/knn/vectors.cpp
    src/team/splitters.cpp
    src/voxels/branches.cpp
    src/voxels/leaf_table.cpp
    src/voxels/leaves.cpp
    src/voxels/lookup.cpp
    src/voxels/means.cpp
    src/voxels/modes.cpp
    src/voxels/occupancy.cpp
    src/voxels/passes.cpp
    src/voxels/point_grid.cpp
    src/voxels/queries.cpp
    src/voxels/replay.cpp
    src/voxels/topology.cpp
    src/voxels/voxel_size.cpp)
set(host_sources
    src/device/algorithms.cpp
    src/device/array.cpp
    src/device/block_cache.cpp
    src/device/cpu_threads.cpp
    src/device/device.cpp
    src/device/execution.cpp
    src/device/spill.cpp
    src/flow/cases.cpp
    src/flow/grid/partition.cpp
    src/flow/grid/subdomain.cpp
    src/flow/records/checkpoint.cpp
    src/flow/records/checkpoint_header.cpp
    src/flow/records/schedule.cpp
    src/flow/settings.cpp
    src/flow/simulation.cpp
    src/flow/stepping/advance.cpp
    src/flow/stepping/step.cpp
    src/graph/build.cpp
    src/graph/dictionary.cpp
    src/graph/graph.cpp
    src/io/atomic_file.cpp
    src/io/mapped_file.cpp
    src/io/number_lines.cpp
    src/io/text_layout.cpp
    src/io/text_reader.cpp
    src/io/word2vec.cpp
    src/knn/dedup.cpp
    src/knn/knn.cpp
    src/knn/method.cpp
    src/knn/offer.cpp
    src/knn/plan.cpp
    src/knn/request.cpp
    src/knn/scan.cpp
    src/team/collectives.cpp
    src/team/failure.cpp
    src/team/ranks.cpp
    src/team/runs.cpp
    src/team/shard_input.cpp
    src/team/shared_file.cpp
    src/team/team.cpp
    src/team/threads.cpp
    src/voxels/grid.cpp
    src/voxels/grid_file.cpp
    src/voxels/grid_part.cpp
    src/voxels/headers.cpp
    src/voxels/load.cpp
    src/voxels/point_input.cpp
    src/voxels/point_passes.cpp
    src/voxels/save.cpp
    src/voxels/voxelize.cpp)
set(cuda_sources
    src/device/algorithms.cu
    src/device/cuda_device.cpp
    src/device/cuda_resources.cpp
    src/flow/stepping/step.cu
    src/knn/dedup.cu
    src/knn/offer.cu
    src/knn/scan.cu
    src/voxels/point_passes.cu)

# Compiled once, for the shared library, the Python module and the tests.
add_library(shardwork_core STATIC ${host_sources})
target_include_directories(shardwork_core PUBLIC include src)
target_compile_definitions(shardwork_core PRIVATE SHARDWORK_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardwork_core PUBLIC shardwork_flags)
shardwork_add_portable(shardwork_core ${portable_sources})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(shardwork_core PRIVATE src/flow/stepping/step_avx2.cpp)
  set_source_files_properties(src/flow/stepping/step_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-O3")
endif()
# With these checks on each inlined access, the steppers take more than ten minutes to compile.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  set_property(SOURCE src/flow/stepping/step.cpp src/flow/stepping/step_avx2.cpp APPEND PROPERTY COMPILE_OPTIONS
               -O1 -g1 -fno-sanitize-address-use-after-scope -fno-sanitize=null,alignment,pointer-overflow,object-size)
endif()
if(with_cuda)
  target_sources(shardwork_core PRIVATE ${cuda_sources})
  target_compile_definitions(shardwork_core PUBLIC SHARDWORK_CUDA)
  target_link_libraries(shardwork_core PUBLIC CUDA::cudart_static)
else()
  target_sources(shardwork_core PRIVATE src/device/no_gpus.cpp)
endif()

if(with_nccl)
  target_sources(shardwork_core PRIVATE src/team/nccl.cpp)
  target_include_directories(shardwork_core SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
else()
  target_sources(shardwork_core PRIVATE src/team/no_nccl.cpp)
endif()

if(SKBUILD)
  add_subdirectory(python/bindings)
endif()
if(NOT SKBUILD OR SHARDWORK_TESTS)
  include(cmake/library.cmake)
endif()
if(SHARDWORK_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples)
endif()
if(SHARDWORK_BENCHMARKS AND with_cuda)
  add_subdirectory(benchmarks)
endif()
