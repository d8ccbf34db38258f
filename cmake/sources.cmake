# A source's name says how it is built:
#   x.cpp           by the C++ compiler
#   x.cu            by nvcc, for the GPU and the CPU; without CUDA, by the C++ compiler
#   x_gpu.cu, .cpp  only with CUDA
#   x_no_gpu.cpp    only without CUDA
#   x_avx2.cpp      for AVX2 and FMA, and only on x86-64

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
    elseif(source MATCHES "_gpu\\.(cpp|cu)$")
      if(with_cuda)
        target_sources(${target} PRIVATE ${source})
      endif()
    elseif(source MATCHES "_avx2\\.cpp$")
      if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        target_sources(${target} PRIVATE ${source})
        set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-O3")
      endif()
    else()
      target_sources(${target} PRIVATE ${source})
      if(NOT with_cuda)
        set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)
      endif()
    endif()
  endforeach()
endfunction()
