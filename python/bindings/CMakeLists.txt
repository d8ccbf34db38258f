find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_DOMAIN shardwork module.cpp arrays.cpp execution.cpp files.cpp
                    flow.cpp graph.cpp knn.cpp strings.cpp voxels.cpp)
target_link_libraries(_core PRIVATE shardwork_core)
# Keeps our CUDA runtime apart from the one that PyTorch or CuPy has loaded.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core DESTINATION shardwork COMPONENT python)

if(with_mpi)
  nanobind_add_module(_mpi NB_DOMAIN shardwork mpi_module.cpp ${PROJECT_SOURCE_DIR}/src/mpi/mpi.cpp)
  target_include_directories(_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _mpi DESTINATION shardwork COMPONENT python)
endif()
