cmake_minimum_required(VERSION 3.25)
project(shardwork_examples LANGUAGES CXX)

if(NOT TARGET shardwork::shardwork)
  find_package(shardwork REQUIRED)
endif()

foreach(job flow graph knn voxels)
  add_executable(${job}_example ${job}.cpp)
  target_link_libraries(${job}_example PRIVATE shardwork::shardwork)
endforeach()
