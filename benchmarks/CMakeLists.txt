foreach(job budget flow graph knn voxels)
  add_executable(${job}_benchmark ${job}_gpu.cu)
  target_link_libraries(${job}_benchmark PRIVATE shardwork_core)
endforeach()
