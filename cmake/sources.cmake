# A source's name says how it is built:
#   x.cpp           by the C++ compiler
#   x.cu            by nvcc, for the GPU and the CPU; without CUDA, by the C++ compiler
#   x_gpu.cu, .cpp  only with CUDA
#   x_hopper_gpu.cu only with CUDA, and only for Hopper's own instructions
#   x_no_gpu.cpp    only without CUDA
#   x_simd.cpp      by the C++ compiler; again for AVX2 and FMA on x86-64; and again by nvcc, with CUDA

# Compiles `source` once more, through a generated file with this ending, whose path is left in `variant`.
function(shardwork_add_variant target source ending)
  string(REGEX REPLACE "_simd\\.cpp$" ${ending} path ${CMAKE_CURRENT_BINARY_DIR}/${source})
  string(REGEX REPLACE "^src/" "" original ${source})
  file(CONFIGURE OUTPUT ${path} CONTENT "#include \"@original@\"\n" @ONLY)
  target_sources(${target} PRIVATE ${path})
  set(variant ${path} PARENT_SCOPE)
endfunction()

function(shardwork_add_simd_source target source)
  target_sources(${target} PRIVATE ${source})
  # With these checks on each inlined access, the steppers take more than ten minutes to compile.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    set(fewer_checks -O1 -g1 -fno-sanitize-address-use-after-scope
        -fno-sanitize=null,alignment,pointer-overflow,object-size)
    set_property(SOURCE ${source} PROPERTY COMPILE_OPTIONS ${fewer_checks})
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    shardwork_add_variant(${target} ${source} _avx2.cpp)
    set_property(SOURCE ${variant} PROPERTY COMPILE_OPTIONS -DSHARDWORK_AVX2 -mavx2 -mfma -O3 ${fewer_checks})
    set_property(SOURCE ${variant} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
  if(with_cuda)
    shardwork_add_variant(${target} ${source} _gpu.cu)
  endif()
endfunction()

# Adds every source under `folder`, but for those whose path matches EXCEPT.
function(shardwork_add_sources target folder)
  cmake_parse_arguments(PARSE_ARGV 2 given "" EXCEPT "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp ${folder}/*.cu)
  if(given_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${given_EXCEPT})
  endif()
  foreach(source IN LISTS sources)
    if(source MATCHES "_no_gpu\\.cpp$")
      if(NOT with_cuda)
        target_sources(${target} PRIVATE ${source})
      endif()
    elseif(source MATCHES "_hopper_gpu\\.cu$")
      if(with_cuda)
        target_sources(shardwork_hopper PRIVATE ${source})
      endif()
    elseif(source MATCHES "_gpu\\.(cpp|cu)$")
      if(with_cuda)
        target_sources(${target} PRIVATE ${source})
      endif()
    elseif(source MATCHES "_simd\\.cpp$")
      shardwork_add_simd_source(${target} ${source})
    else()
      target_sources(${target} PRIVATE ${source})
      if(NOT with_cuda)
        set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
      endif()
    endif()
  endforeach()
endfunction()
