cmake_minimum_required(VERSION 3.25)
project(shardwork_examples LANGUAGES CXX)

if(NOT TARGET shardwork::shardwork)
  find_package(shardwork REQUIRED)
endif()

add_executable(voxels_example voxels.cpp)
target_link_libraries(voxels_example PRIVATE shardwork::shardwork)
