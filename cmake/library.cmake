# The installed C++ library. It is shared, with the CUDA runtime inside, so that its users need no toolkit.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(shardwork_library target)
  add_library(${target} SHARED ${ARGN})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
      INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT shardwork COMPONENT library)
endfunction()

shardwork_library(shardwork $<TARGET_OBJECTS:shardwork_core> $<$<BOOL:${with_cuda}>:$<TARGET_OBJECTS:shardwork_hopper>>)
target_link_libraries(shardwork PRIVATE shardwork_flags $<$<BOOL:${with_cuda}>:CUDA::cudart_static>)
add_library(shardwork::shardwork ALIAS shardwork)

if(with_mpi)
  shardwork_library(shardwork_mpi src/mpi/mpi.cpp)
  target_link_libraries(shardwork_mpi PUBLIC shardwork PRIVATE MPI::MPI_CXX)
  set_target_properties(shardwork_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN)
  add_library(shardwork::mpi ALIAS shardwork_mpi)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardwork)
write_basic_package_version_file(shardworkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT shardwork NAMESPACE shardwork:: FILE shardworkConfig.cmake DESTINATION ${config_folder}
        COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/shardworkConfigVersion.cmake DESTINATION ${config_folder} COMPONENT library)
