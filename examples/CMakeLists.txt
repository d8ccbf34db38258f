cmake_minimum_required(VERSION 3.25)
project(shardwork_examples LANGUAGES CXX)

if(NOT TARGET shardwork::shardwork)
  find_package(shardwork REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
foreach(source IN LISTS sources)
  string(REPLACE .cpp _example program ${source})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE shardwork::shardwork)
endforeach()
